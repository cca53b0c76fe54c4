"""The ZeroMQ sockets between a bridge and an EdgeRIC gNB."""

import errno
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import zmq

from hetric.bridges.config import MAX_FRAME_BYTES
from hetric.core.errors import Conflict, InvalidArgument

_WAIT_MS = 100
# As plain ints, since arithmetic on pyzmq's enums costs more than the calls that take them.
_EVENTS, _POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)


def attach(endpoint: zmq.Socket[bytes], how: Literal["bind", "connect"], address: str) -> None:
    """Bind or connect, with an error that names the address."""
    scheme, _, path = address.partition("://")
    if scheme not in ("ipc", "tcp") or not path or not address.isprintable():
        raise InvalidArgument(f"address: expected ipc://PATH or tcp://HOST:PORT, not {address!r}")
    try:
        if how == "connect":
            if advice := access_advice(address):
                raise InvalidArgument(f"address: {advice}")
            endpoint.connect(address)
            return
        if scheme == "ipc":
            _check_free(path)
        endpoint.bind(address)
    except (zmq.ZMQError, OSError) as error:
        raise InvalidArgument(f"address: cannot {how} {address}: {error.strerror or error}") from None


def _knock(path: str) -> int:
    """The error number of a connection to a Unix socket, or 0."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(path)


def _owner(path: str) -> str:
    try:
        return Path(path).owner()
    except KeyError, OSError:
        return "another user"


def access_advice(address: str) -> str:
    """Why this user may not connect, if that is so. ZeroMQ would only retry in silence."""
    scheme, _, path = address.partition("://")
    if scheme != "ipc" or _knock(path) != errno.EACCES:
        return ""
    return (
        f"{path} belongs to {_owner(path)}, and this user has no permission to connect to it. A gNB that is started "
        f"with sudo makes it so: after each start, run sudo chown $USER {path}"
    )


def _check_free(path: str) -> None:
    """ZeroMQ deletes whatever is at the path, be it another program's live socket or a file."""
    if Path(path).exists() and not Path(path).is_socket():
        raise InvalidArgument(f"address: {path} exists and is not a socket")
    if (error := _knock(path)) == 0:
        raise Conflict(f"address: another program is bound to ipc://{path}; stop it first")
    if error == errno.EACCES:
        raise InvalidArgument(
            f"address: {path} belongs to {_owner(path)}, and this user has no permission to replace it. Stop the "
            f"program that made it, and run sudo rm {path}"
        )


class ZmqLink:
    """Hears frames at `address`. With no `weights_address` it has no socket to send on."""

    def __init__(self, address: str, weights_address: str | None = None) -> None:
        self._address = address
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        with ExitStack() as on_error:
            on_error.callback(self.close)
            self._frames = self._subscribe()
            if weights_address is not None:
                self._weights = self._context.socket(zmq.PUB)
                attach(self._weights, "bind", weights_address)
            on_error.pop_all()

    def _subscribe(self) -> zmq.Socket[bytes]:
        # Not CONFLATE: it drops the feedback in skipped frames, and does not support messages of several parts.
        frames = self._context.socket(zmq.SUB)
        frames.set(zmq.RCVTIMEO, _WAIT_MS)
        frames.set(zmq.MAXMSGSIZE, 2 * MAX_FRAME_BYTES)
        frames.subscribe(b"")
        try:
            attach(frames, "connect", self._address)
        except InvalidArgument:
            frames.close(linger=0)
            raise
        return frames

    def receive(self) -> bytes | None:
        """The next frame, or None after a short wait."""
        try:
            return self._frames.recv()
        except zmq.Again:
            return None

    def pending(self) -> bool:
        """Whether a frame is already waiting."""
        events: int = self._frames.get(_EVENTS)  # type: ignore[assignment]
        return bool(events & _POLLIN)

    def send(self, data: bytes) -> None:
        self._weights.send(data)

    def advice(self) -> str:
        """What to tell a user who hears nothing."""
        return access_advice(self._address) or "Is the gNB running, and publishing at this address?"

    def reconnect(self) -> None:
        """ZeroMQ does so by itself, except after an oversized message or when a TCP peer vanishes without a word."""
        if not access_advice(self._address):
            self._frames.close(linger=0)
            self._frames = self._subscribe()

    def close(self) -> None:
        self._context.destroy(linger=0)
