"""An uplink session over ScheduleStream, with a deadline for each slot, which gRPC has only for a whole call."""

import threading
import time
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any

import grpc

from hetric.core.errors import DeadlineExceeded, HetricError, Unavailable
from hetric.core.uplink.reports import Grants, SlotReport
from hetric.service.api import LeaseApi
from hetric.service.sessions import LeasedUplink
from hetric.v1 import controller_pb2 as pb
from hetric.wire import codec, statuses

Open = Callable[[Iterator[pb.ScheduleStreamRequest]], Any]
Reply = pb.ScheduleStreamResponse | HetricError


class _Stream:
    """At most one request is unanswered, so a stalled server comes back to fresh reports and not to a backlog."""

    def __init__(self, open_call: Open, address: str) -> None:
        self._address = address
        self._requests: SimpleQueue[pb.ScheduleStreamRequest | None] = SimpleQueue()
        self._call = open_call(iter(self._requests.get, None))
        # However the call ends, gRPC's thread that waits for the next request must end too.
        self._call.add_done_callback(lambda _, requests=self._requests: requests.put(None))
        self._replies: SimpleQueue[Reply] | None = None
        self._owed = False

    def exchange(self, request: pb.ScheduleStreamRequest, deadline_s: float | None) -> Reply:
        """The reply, or why the stream has ended. Raises DeadlineExceeded."""
        if self._owed and isinstance(late := self._receive(deadline_s, sent=False), HetricError):
            return late
        self._owed = True
        self._requests.put(request)
        return self._receive(deadline_s, sent=True)

    def _receive(self, deadline_s: float | None, sent: bool) -> Reply:
        if self._replies is None:
            if deadline_s is None:
                reply = self._read()
                self._owed = False
                return reply
            # gRPC's read cannot time out, so from the first deadline on a thread does it, and can be left waiting.
            self._replies = SimpleQueue()
            threading.Thread(target=self._forward, args=(self._replies,), name="hetric-stream", daemon=True).start()
        try:
            reply = self._replies.get(timeout=None if deadline_s is None else max(deadline_s - time.monotonic(), 0))
        except Empty:
            raise DeadlineExceeded(f"the controller at {self._address} did not answer in time", sent=sent) from None
        self._owed = False
        return reply

    def _read(self) -> Reply:
        try:
            reply: pb.ScheduleStreamResponse = next(self._call)
        except grpc.RpcError as error:
            return statuses.from_rpc_error(error, self._address)
        except StopIteration, ValueError:  # ValueError: the channel was closed.
            return Unavailable(f"the stream to {self._address} has ended")
        return reply

    def _forward(self, replies: SimpleQueue[Reply]) -> None:
        while not isinstance(reply := self._read(), HetricError):
            replies.put(reply)
        replies.put(reply)

    def close(self) -> None:
        self._requests.put(None)
        self._call.cancel()


class StreamedUplink(LeasedUplink):
    def __init__(self, api: LeaseApi, name: str, take_over: bool, open_call: Open, address: str) -> None:
        super().__init__(api, name, take_over)
        self._open_call, self._address = open_call, address
        self._stream: _Stream | None = _Stream(open_call, address)

    def _send(self, report: SlotReport, timeout_s: float | None) -> Grants:
        deadline_s = None if timeout_s is None else time.monotonic() + timeout_s
        request = pb.ScheduleStreamRequest()
        codec.put_slot_report(request.request, self._lease, report)
        # A stream may have ended long ago, unnoticed. Sending the same request on a new one is safe.
        reply = self._exchange(request, deadline_s)
        if isinstance(reply, Unavailable):
            reply = self._exchange(request, deadline_s)
        if isinstance(reply, HetricError):
            raise reply
        if reply.HasField("error"):
            raise statuses.from_slot_error(reply.error)
        response = reply.response
        return codec.grants(response.grants, response.priorities)

    def _exchange(self, request: pb.ScheduleStreamRequest, deadline_s: float | None) -> Reply:
        self._stream = self._stream or _Stream(self._open_call, self._address)
        reply = self._stream.exchange(request, deadline_s)
        if isinstance(reply, HetricError):
            self._end_stream()
        return reply

    def _end_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.close()

    def close(self) -> None:
        self._end_stream()
        super().close()
