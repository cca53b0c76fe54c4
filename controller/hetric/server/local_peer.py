"""Serves one connection of the local transport. Slots go to the controller, and other calls to the gRPC servicer."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn, cast

import grpc
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1.health_pb2 import HealthCheckResponse

from hetric.core import limits
from hetric.core.config import NetworkConfig
from hetric.core.errors import Conflict, HetricError, InvalidArgument, LimitExceeded, NotFound
from hetric.core.leases import Loop
from hetric.files import Document
from hetric.logs import Throttle
from hetric.server.local_frames import Ended, FrameReader
from hetric.server.local_shared import SharedThread
from hetric.server.servicer import Context, Servicer
from hetric.service.controller import Controller
from hetric.v1 import controller_pb2 as pb
from hetric.wire import frames, statuses, tables
from hetric.wire.frames import SLOT

_SERVICE = pb.DESCRIPTOR.services_by_name["ControllerService"]
_METHODS = {f"/{_SERVICE.full_name}/{method.name}".encode(): method for method in _SERVICE.methods}
_HEALTH = b"/grpc.health.v1.Health/Check"
_throttle = Throttle()


def _error_frame(code: grpc.StatusCode, details: str) -> bytes:
    return frames.frame(frames.ERROR, frames.ERROR_HEAD.pack(code.value[0]) + details.encode(errors="replace"))


class _Context:
    """As much of gRPC's context as the servicer uses."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.callbacks: list[Callable[[], None]] = []

    def peer(self) -> str:
        return self._name

    def add_callback(self, callback: Callable[[], None]) -> None:
        self.callbacks.append(callback)

    def abort(self, code: grpc.StatusCode, details: str) -> NoReturn:
        raise Ended(_error_frame(code, details))


class Peer:
    """A refused slot leaves the connection open. Any other refusal ends it."""

    def __init__(
        self, connection: socket.socket, name: str, controller: Controller, servicer: Servicer, shared: SharedThread
    ) -> None:
        self._socket, self._controller, self._servicer = connection, controller, servicer
        self._own_context = _Context(name)
        self._context = cast(Context, self._own_context)
        self._shared, self._frames = shared, FrameReader(connection)
        self._slots = tables.SlotReader(self._frames.buffer)
        self._unsent = b""
        self._lease = ""
        self._cleanup = ExitStack()

    def turn_away(self, error: HetricError) -> None:
        with suppress(OSError):
            self._socket.sendall(self._refusal(error))

    def serve(self) -> None:
        with suppress(OSError):
            try:
                with self._cleanup:
                    try:
                        self._serve()
                    except OSError:
                        pass
                    except Exception as error:
                        self._servicer.abort(error, self._context)
            except Ended as ended:
                self._socket.sendall(ended.answer)

    def _serve(self) -> None:
        arrivals, sessions, send = self._frames, self._shared.sessions, self._socket.sendall
        while True:
            if len(sessions) > 1 and self in sessions and arrivals.filled == arrivals.end and self._is_prompt():
                self._shared.host(self)
                send(self._unsent)
                self._unsent = b""
            kind = arrivals.next()
            if kind != SLOT or self not in sessions:
                self._other(kind)
                continue
            send(self._answer())
            # The client is often woken on this very core. Step aside, so that it need not wait for learning.
            os.sched_yield()
            self.learn()

    def _is_prompt(self) -> bool:
        return not self._controller.may_hang(self._lease)

    def fileno(self) -> int:
        return self._socket.fileno()

    def serve_at_once(self) -> bool:
        with suppress(OSError):
            if self._is_prompt() and self._frames.next_is_one_slot():
                self._unsent = self._answer()
                self._unsent = self._unsent[self._socket.send(self._unsent, socket.MSG_DONTWAIT) :]
                return not self._unsent
        return False

    def _answer(self) -> bytes:
        try:
            report = self._slots.read(self._frames.end)
            return tables.grants_frame(report.slot, self._controller.schedule(self._lease, report))
        except Exception as error:
            return self._refusal(error)

    def learn(self) -> None:
        try:
            self._controller.settle(self._lease)
        except Exception as error:
            self._refusal(error)
        if self._slots.lost:
            _throttle.warn("client lost outcomes", "OUTCOMES_LOST", count=self._slots.lost, peer=self._context.peer())

    def _refusal(self, error: Exception) -> bytes:
        return _error_frame(*statuses.status(self._servicer.refusal(error, self._context)))

    def _other(self, kind: int) -> None:
        body = self._frames.body()
        if kind == frames.CALL:
            self._call(body)
        elif kind == frames.LEASE or (kind == frames.OPEN and self not in self._shared.sessions):
            if self not in self._shared.sessions:
                self._cleanup.enter_context(self._servicer.stream(self._context))
                self._shared.sessions.add(self)
                self._cleanup.callback(self._shared.sessions.remove, self)
            self._lease = body.decode(errors="replace") if kind == frames.LEASE else self._open(body)
        else:
            raise InvalidArgument(f"frame: one of kind {kind} cannot come here")

    def _open(self, body: bytes) -> str:
        if len(body) < frames.OPEN_HEAD.size:
            raise InvalidArgument("frame: too short to open a network")
        take_over, name_bytes = frames.OPEN_HEAD.unpack_from(body)
        try:
            name = body[frames.OPEN_HEAD.size :][:name_bytes].decode()
        except UnicodeDecodeError:
            raise InvalidArgument("network: the name is not UTF-8 text") from None
        if description := body[frames.OPEN_HEAD.size + name_bytes :]:
            self._describe(name, description, bool(take_over))
        lease, _ = self._controller.acquire_lease(name, Loop.UPLINK, take_over=bool(take_over))
        self._cleanup.callback(self._controller.release_lease, lease)
        self._socket.sendall(frames.frame(frames.END))
        return lease

    def _describe(self, name: str, description: bytes, take_over: bool) -> None:
        if len(description) > limits.MAX_CONFIG_BYTES:
            raise LimitExceeded(f"description: larger than the limit of {limits.MAX_CONFIG_BYTES} bytes")
        config = Document(Path("description"), description).parse(NetworkConfig)
        if config.uplink is None:
            raise InvalidArgument("description: has no uplink section")
        lease = ""
        try:
            # A second base station that has the same name by mistake must not change the first one's network.
            lease, _ = self._controller.acquire_lease(name, Loop.UPLINK, take_over=take_over)
        except (Conflict, NotFound) as error:
            if error.reason not in ("UNKNOWN_NETWORK", "LOOP_NOT_CONFIGURED"):
                raise
        try:
            self._controller.describe(name, config)
        finally:
            self._controller.release_lease(lease)

    def _call(self, path: bytes) -> None:
        replies: Any
        if path == _HEALTH:
            self._only(self._requests(pb.ListNetworksRequest))
            replies = [HealthCheckResponse(status=HealthCheckResponse.SERVING)]
        elif method := _METHODS.get(path):
            requests = self._requests(GetMessageClass(method.input_type))
            handler = getattr(self._servicer, method.name)
            replies = handler(requests if method.client_streaming else self._only(requests), self._context)
            replies = replies if method.server_streaming else [replies]
        else:
            raise InvalidArgument(f"frame: there is no call named {path!r:.140}")
        for reply in replies:
            self._socket.sendall(frames.frame(frames.MESSAGE, reply.SerializeToString()))
        self._socket.sendall(frames.frame(frames.END))
        while self._own_context.callbacks:
            self._own_context.callbacks.pop()()

    def _requests(self, message_class: type[Message]) -> Iterator[Message]:
        while (kind := self._frames.next()) == frames.MESSAGE:
            try:
                yield message_class.FromString(self._frames.body())
            except DecodeError:
                raise InvalidArgument(f"frame: not a {message_class.__name__}") from None
        if kind != frames.END:
            raise InvalidArgument(f"frame: one of kind {kind} cannot come inside a call")

    @staticmethod
    def _only(requests: Iterator[Message]) -> Message:
        request = next(requests, None)
        if request is None or next(requests, None) is not None:
            raise InvalidArgument("frame: this call takes one message")
        return request
