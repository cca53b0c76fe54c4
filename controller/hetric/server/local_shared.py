"""One thread that answers the slots of many local connections.

Threads would pass the interpreter to one another several times a slot, which costs more than the decision. This one
also answers every slot that is waiting before it learns from any.
"""

import os
import select
import threading
from typing import Protocol

from hetric.service.api import Closing


class Guest(Protocol):
    def fileno(self) -> int: ...

    def serve_at_once(self) -> bool:
        """Answer what has arrived. False if that needs any waiting, which is left to the guest's own thread."""

    def learn(self) -> None: ...


class SharedThread(Closing):
    def __init__(self) -> None:
        self.sessions: set[Guest] = set()
        """The connections that have a lease. One alone is faster on its own thread."""
        self._guests: dict[int, tuple[Guest, threading.Event]] = {}
        self._poller, self._stop = select.epoll(), os.eventfd(0)
        self._poller.register(self._stop, select.EPOLLIN)
        threading.Thread(target=self._serve, name="hetric-slots", daemon=True).start()

    def host(self, guest: Guest) -> None:
        """Serves `guest` until it needs its own thread again, which waits here meanwhile."""
        needed = threading.Event()
        self._guests[guest.fileno()] = (guest, needed)
        self._poller.register(guest, select.EPOLLIN)
        needed.wait()

    def _serve(self) -> None:
        unlearned: dict[Guest, None] = {}
        while True:
            ready = self._poller.poll(0 if unlearned else None)
            for descriptor, _ in ready:
                if descriptor == self._stop:
                    os.close(self._stop)
                    self._poller.close()
                    return
                guest, needed = self._guests[descriptor]
                if guest in unlearned:
                    del unlearned[guest]
                    guest.learn()
                if guest.serve_at_once():
                    unlearned[guest] = None
                else:
                    self._poller.unregister(descriptor)
                    del self._guests[descriptor]
                    needed.set()
            if unlearned and not ready:
                unlearned.popitem()[0].learn()

    def close(self) -> None:
        os.eventfd_write(self._stop, 1)
