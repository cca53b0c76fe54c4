"""The lock around a network, which nobody waits for without end if a user's policy may hang under it."""

import math
import threading
from time import monotonic

from hetric.core.errors import Unavailable

STALL_S = 5.0
"""A network whose policy has run for this long in one call is stalled."""
_CROWD, _CROWDED_S = 8, 0.25
_LOOK_EVERY_S = 0.05


class NetworkLock:
    """Raises Unavailable in place of waiting, once the holder has stalled. A crowd of waiters gives up sooner,
    since each holds one of the server's threads.
    """

    __slots__ = ("_lock", "_name", "_taken_at_s", "_waiting", "may_hang")

    def __init__(self, name: str) -> None:
        self.may_hang = False
        """Built-in policies never do, though they may take long to compile."""
        self._name, self._lock = name, threading.Lock()
        self._taken_at_s = math.inf
        self._waiting: set[int] = set()

    def held_for(self, seconds: float) -> bool:
        """Whether a holder that may hang has had it for this long."""
        return self.may_hang and monotonic() - self._taken_at_s > seconds

    def take_if_free(self) -> bool:
        if taken := self._lock.acquire(False):
            self._taken_at_s = monotonic()
        return taken

    def take(self, patience_s: float = STALL_S) -> None:
        if not self._lock.acquire(False):
            self._wait(patience_s)
        self._taken_at_s = monotonic()

    def _wait(self, patience_s: float) -> None:
        self._waiting.add(me := threading.get_ident())
        try:
            while not self.held_for(_CROWDED_S if len(self._waiting) > _CROWD else patience_s):
                if self._lock.acquire(timeout=_LOOK_EVERY_S):
                    return
        finally:
            self._waiting.remove(me)
        raise Unavailable(
            f"the policy of {self._name!r} has not returned for {max(monotonic() - self._taken_at_s, 0):.1f} s; "
            "if it never does, restart the controller, delete the network or import over it",
            "NETWORK_STALLED",
        )

    def release(self, *_: object) -> None:
        self._taken_at_s = math.inf
        self._lock.release()

    __enter__, __exit__ = take, release
