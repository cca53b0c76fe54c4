"""Listens on the local transport's Unix socket, which only the server's own user, root and guests may enter."""

import logging
import os
import socket
import stat
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from hetric.core.errors import HetricError, LimitExceeded, PermissionDenied, Unavailable
from hetric.logs import Throttle, log
from hetric.server.local_shared import SharedThread
from hetric.server.users import NOT_FOR_STRANGERS, restrict
from hetric.service.api import Closing
from hetric.wire import addresses, sockets
lazy from hetric.server.local_peer import Peer
lazy from hetric.server.servicer import Servicer
lazy from hetric.service.controller import Controller

_SPARE_CONNECTIONS = 64
"""For calls other than slots."""
_GRACE_S = 1.0


class LocalServer(Closing):
    """Claims its path at once, but takes no connection until `start`. Each connection gets a thread."""

    def __init__(self, path: Path, users: Collection[int]) -> None:
        if sys.platform != "linux":
            raise Unavailable("the local socket needs Linux")
        self.path, self._users = path.absolute(), users
        addresses.parse_address(f"unix:{path}")
        self._peers: dict[socket.socket, threading.Thread] = {}
        self._closed = threading.Event()
        self._throttle = Throttle()
        with ExitStack() as cleanup:
            addresses.claim_socket(path, cleanup)
            self._listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            try:
                path.unlink(missing_ok=True)
                self._listener.bind(str(path))
                cleanup.callback(self.path.unlink, missing_ok=True)
                restrict(path, users)
            except OSError as error:
                raise Unavailable(f"cannot listen on {path}: {error.strerror}") from None
            self._cleanup = cleanup.pop_all()

    @classmethod
    def beside(cls, listen: str, users: Collection[int]) -> LocalServer | None:
        """At the default path for a gRPC address that is in use. If that cannot be had, gRPC goes on without it."""
        address = addresses.parse_address(listen)
        try:
            if isinstance(address, Path):
                return cls(Path(f"{address}.local"), users)
            path = sockets.default_socket(os.geteuid(), address.port)
            _make_private(path.parent)
            return cls(path, users)
        except HetricError as error:
            log(logging.WARNING, "no local socket; give it a path with --socket", cause=str(error))
            return None

    def start(self, controller: Controller, servicer: Servicer, max_streams: int) -> None:
        self._listener.listen(max_streams + _SPARE_CONNECTIONS)
        shared = self._cleanup.enter_context(SharedThread())
        arguments = (
            partial(Peer, controller=controller, servicer=servicer, shared=shared),
            max_streams + _SPARE_CONNECTIONS,
        )
        acceptor = threading.Thread(target=self._accept, args=arguments, name="hetric-socket", daemon=True)
        acceptor.start()
        self._cleanup.callback(self._stop, acceptor)

    def _accept(self, new_peer: Callable[[socket.socket, str], Peer], most: int) -> None:
        while not self._closed.is_set():
            connection = None
            try:
                connection, _ = self._listener.accept()
                process, user = sockets.peer_of(connection)
                peer = new_peer(connection, f"local:{process}")
                if user not in self._users:
                    peer.turn_away(PermissionDenied(NOT_FOR_STRANGERS))
                elif len(self._peers) >= most:
                    peer.turn_away(LimitExceeded(f"connections: the limit is {most}"))
                else:
                    self._spawn(peer, connection)
                    connection = None
            except (OSError, RuntimeError) as error:  # Out of descriptors, memory or threads, or else closing.
                if not self._closed.wait(0.1):
                    self._throttle.warn("local connection not taken", "UNAVAILABLE", cause=str(error))
            if connection:
                self._peers.pop(connection, None)
                connection.close()

    def _spawn(self, peer: Peer, connection: socket.socket) -> None:
        def serve() -> None:
            with connection:
                try:
                    peer.serve()
                finally:
                    del self._peers[connection]

        thread = self._peers[connection] = threading.Thread(target=serve, name="hetric-local", daemon=True)
        thread.start()

    def _stop(self, acceptor: threading.Thread) -> None:
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        acceptor.join()
        peers, deadline_s = self._peers.copy(), time.monotonic() + _GRACE_S
        for connection in peers:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in peers.values():
            thread.join(deadline_s - time.monotonic())

    def close(self) -> None:
        self._cleanup.close()


def _make_private(folder: Path) -> None:
    try:
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        found = folder.lstat()
    except OSError as error:
        raise Unavailable(f"cannot make {folder}: {error.strerror}") from None
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise Unavailable(f"{folder} is not a folder that this user alone may enter")
