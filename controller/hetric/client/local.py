"""The calling side of the local transport: a channel for gRPC's stubs, and an uplink session."""

import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError

from hetric.core import limits
from hetric.core.errors import DeadlineExceeded, HetricError, InvalidArgument, LimitExceeded, Unavailable
from hetric.core.uplink.reports import Grants, SlotReport
from hetric.service.api import LeaseApi
from hetric.service.sessions import LeasedUplink
from hetric.v1 import controller_pb2 as pb
from hetric.wire import frames, sockets, statuses, tables
from hetric.wire.frames import HEAD

_READ_BYTES = 2**16
_IDLE_CONNECTIONS = 2


def _deadline_s(timeout_s: float | None) -> float | None:
    return None if timeout_s is None else time.monotonic() + timeout_s


class _Connection:
    """Raises Unavailable once it has ended, and DeadlineExceeded. A late answer can still be read afterwards."""

    def __init__(self, path: str) -> None:
        self._arrived = bytearray()
        problem = ""
        for place, user in sockets.places(path):
            self._address, self._socket = f"local:{place}", socket.socket(socket.AF_UNIX)
            try:
                self._socket.setblocking(False)
                self._socket.connect(str(place))
                if user in (None, sockets.peer_of(self._socket)[1]):
                    return
                cause = "another user is listening there"
            except OSError as error:
                cause = error.strerror or str(error)
            self.close()
            problem = f"cannot reach a controller at {self._address}: {cause}"
        raise Unavailable(problem)

    def _until(self, deadline_s: float | None) -> None:
        if deadline_s is not None:
            self._socket.settimeout(min(max(deadline_s - time.monotonic(), 0), 1e9))
        elif self._socket.gettimeout() is not None:
            self._socket.settimeout(None)

    def send(self, frame: bytes, deadline_s: float | None) -> None:
        try:
            self._until(deadline_s)
            self._socket.sendall(frame)
        except TimeoutError, BlockingIOError:
            self.close()  # Half a frame may have gone.
            raise self._late() from None
        except OSError:
            pass  # The server's reason for hanging up, if it gave one, is there to be read.

    def receive(self, deadline_s: float | None) -> tuple[int, bytearray]:
        arrived = self._arrived
        while True:
            if len(arrived) >= HEAD.size:
                size, kind, version = HEAD.unpack_from(arrived)
                if version != frames.VERSION and kind != frames.ERROR:
                    raise self.garbled()
                if len(arrived) >= (end := HEAD.size + size):
                    body = arrived[HEAD.size : end]
                    del arrived[:end]
                    return kind, body
            try:
                self._until(deadline_s)
                more = self._socket.recv(_READ_BYTES)
            except TimeoutError, BlockingIOError:
                raise self._late() from None
            except OSError:
                more = b""
            if not more:
                raise Unavailable(f"the connection to {self._address} has ended")
            arrived += more

    def refusal(self, kind: int, body: bytearray) -> HetricError:
        """What to raise for a frame that is not the answer."""
        if kind != frames.ERROR or len(body) < frames.ERROR_HEAD.size:
            return self.garbled()
        (code,) = frames.ERROR_HEAD.unpack_from(body)
        reason, _, message = body[frames.ERROR_HEAD.size :].decode(errors="replace").partition(": ")
        return statuses.from_slot_error(pb.SlotError(reason=reason, message=message, code=code))

    def garbled(self) -> Unavailable:
        return Unavailable(f"{self._address} does not speak version {frames.VERSION} of hetric's local transport")

    def _late(self) -> DeadlineExceeded:
        return DeadlineExceeded(f"the controller at {self._address} did not answer in time")

    def is_quiet(self) -> bool:
        """False if the server has hung up."""
        with suppress(OSError):
            self._socket.setblocking(False)
            try:
                self._socket.recv(1, socket.MSG_PEEK)
            except BlockingIOError:
                return True
        return False

    def close(self) -> None:
        self._socket.close()


def _bounded(frame: bytes) -> bytes:
    if len(frame) > HEAD.size + limits.MAX_MESSAGE_BYTES:
        raise LimitExceeded(f"request: larger than the limit of {limits.MAX_MESSAGE_BYTES} bytes")
    return frame


class LocalChannel:
    """As much of a `grpc.Channel` as generated stubs use. Its calls raise hetric's own errors. Thread safe."""

    def __init__(self, path: str) -> None:
        self._path, self._closed = path, False
        self._idle: list[_Connection] = []

    def connect(self) -> _Connection:
        if self._closed:
            raise Unavailable("the client is closed")
        return _Connection(self._path)

    def _method(self, many_in: bool, many_out: bool, path: str, **codecs: Any) -> Callable[..., Any]:
        def call(request: Any, timeout: float | None = None, metadata: object = None) -> Any:
            requests = map(codecs["request_serializer"], request if many_in else [request])
            return self._call(path, requests, codecs["response_deserializer"], many_out, _deadline_s(timeout))

        return call

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """`unary_unary`, `unary_stream`, `stream_unary` and `stream_stream`."""
        requests, _, replies = name.partition("_")
        if not {requests, replies} <= {"unary", "stream"}:
            raise AttributeError(name)
        return partial(self._method, requests == "stream", replies == "stream")

    def _call(
        self, path: str, requests: Iterable[bytes], parse: Callable[[bytes], Any], many: bool, deadline_s: float | None
    ) -> Any:
        connection, replies = self._borrow(), []
        try:
            waiting = frames.frame(frames.CALL, path.encode())
            for request in requests:
                if len(waiting) > _READ_BYTES:
                    connection.send(waiting, deadline_s)
                    waiting = b""
                waiting += _bounded(frames.frame(frames.MESSAGE, request))
            connection.send(waiting + frames.frame(frames.END), deadline_s)
            while (frame := connection.receive(deadline_s))[0] == frames.MESSAGE:
                try:
                    replies.append(parse(bytes(frame[1])))
                except DecodeError:
                    raise connection.garbled() from None
            if frame[0] != frames.END or not (many or len(replies) == 1):
                raise connection.refusal(*frame)
        except BaseException:
            connection.close()
            raise
        if self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
            connection.close()
        else:
            self._idle.append(connection)
        return replies if many else replies[0]

    def _borrow(self) -> _Connection:
        with suppress(IndexError):
            while not (connection := self._idle.pop()).is_quiet():
                connection.close()
            return connection
        return self.connect()

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


class LocalUplink(LeasedUplink):
    """At most one slot is unanswered, so a stalled server comes back to fresh reports and not to a backlog."""

    def __init__(self, api: LeaseApi, name: str, take_over: bool, channel: LocalChannel) -> None:
        super().__init__(api, name, take_over)
        self._channel = channel
        self._connection: _Connection | None = None
        self._named_lease, self._owed = "", False

    def _send(self, report: SlotReport, timeout_s: float | None) -> Grants:
        deadline_s, request = _deadline_s(timeout_s), _bounded(tables.slot_frame(report))
        # A connection may have ended long ago, unnoticed. Sending the same request on a new one is safe.
        if self._connection:
            with suppress(Unavailable):
                return self._exchange(report.slot, request, deadline_s)
        return self._exchange(report.slot, request, deadline_s)

    def _exchange(self, slot: int, request: bytes, deadline_s: float | None) -> Grants:
        connection = self._connection = self._connection or self._channel.connect()
        try:
            if self._owed:
                try:
                    connection.receive(deadline_s)
                except DeadlineExceeded as late:
                    raise DeadlineExceeded(str(late), sent=False) from None
            if self._named_lease != self._lease:
                self._named_lease, request = self._lease, frames.frame(frames.LEASE, self._lease.encode()) + request
            self._owed = True
            connection.send(request, deadline_s)
            kind, body = connection.receive(deadline_s)
            self._owed = False
            if kind != frames.GRANTS:
                raise connection.refusal(kind, body)
            with suppress(InvalidArgument):
                answered, grants = tables.read_grants(body)
                if answered == slot:
                    return grants
            raise connection.garbled()
        except Unavailable:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._named_lease, self._owed = None, "", False

    def close(self) -> None:
        self._disconnect()
        super().close()
