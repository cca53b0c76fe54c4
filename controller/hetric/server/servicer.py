"""Translates each RPC into a call on the controller."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NoReturn, cast

import grpc

from hetric.core import snapshot
from hetric.core.errors import HetricError, InvalidArgument, LimitExceeded
from hetric.core.leases import Loop
from hetric.logs import Throttle
from hetric.server.workers import Workers
from hetric.service.controller import Controller
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceServicer
from hetric.wire import admin_codec, codec, statuses

_FEW_STREAMS = 4
"""With more, what counts is the processor time for each slot, and a further switch of threads would add to it."""
_UNARY_THREADS, _KEPT_THREADS = 64, 8
"""Threads beyond the streams': at most, and those that a stream may not take when the system has no more."""
_SPARE_STREAMS = 8
"""For exports and imports, so that a full server can still be backed up."""

Context = grpc.ServicerContext


def _refusing[Handler: Callable[..., Any]](handler: Handler) -> Handler:
    @wraps(handler)
    def guarded(self: Servicer, request: object, context: Context) -> object:
        try:
            return handler(self, request, context)
        except Exception as error:
            self.abort(error, context)

    return cast(Handler, guarded)


class Servicer(ControllerServiceServicer):
    """`on_streams` is told how many streams are open, whenever that changes."""

    def __init__(self, controller: Controller, max_streams: int, on_streams: Callable[[int], None]) -> None:
        self.workers = Workers("hetric-rpc", least=_KEPT_THREADS, most=max_streams + _SPARE_STREAMS + _UNARY_THREADS)
        self._open_streams, self._on_streams = 0, on_streams
        self._refusals: Counter[str] = Counter()
        self._controller, self._max_streams = controller, max_streams
        self._lock = threading.Lock()
        self._throttle = Throttle()

    def counts(self) -> tuple[int, dict[str, int]]:
        """Open streams, and refusals by reason."""
        with self._lock:
            return self._open_streams, dict(self._refusals)

    def refusal(self, error: Exception, context: Context) -> HetricError:
        """Counts and logs it. What is not a refusal is a bug, whose details are for the log and not for the caller."""
        known = isinstance(error, HetricError)
        refusal = error if isinstance(error, HetricError) else HetricError("the controller failed; see its log")
        with self._lock:
            self._refusals[refusal.reason] += 1
        self._throttle.warn("call refused", refusal.reason, trace=not known, cause=str(error), peer=context.peer())
        return refusal

    def abort(self, error: Exception, context: Context) -> NoReturn:
        if isinstance(error, grpc.RpcError):
            raise error  # The caller has gone.
        context.abort(*statuses.status(self.refusal(error, context)))

    @contextmanager
    def stream(self, context: Context, spare: int = 0) -> Iterator[None]:
        """Each open stream holds a thread, so their number stays below the pool's."""
        with self._lock:
            self._open_streams += 1
            self._on_streams(self._open_streams)
            count = self._open_streams
        try:
            if count > self._max_streams + spare:
                raise LimitExceeded(f"streams: the limit is {self._max_streams}")
            yield
        except Exception as error:
            self.abort(error, context)
        finally:
            with self._lock:
                self._open_streams -= 1
                self._on_streams(self._open_streams)

    def _settle_afterwards(self, lease: str, context: Context) -> None:
        """gRPC runs callbacks on its one polling thread, which must never run a policy."""

        def hand_over() -> None:
            self.workers.submit(self._controller.settle, lease)

        context.add_callback(hand_over)

    @_refusing
    def Schedule(self, request: pb.ScheduleRequest, context: Context) -> pb.ScheduleResponse:
        lease, report, response = request.lease, codec.slot_report(request), pb.ScheduleResponse()
        codec.put_grants(response, report.slot, self._controller.schedule(lease, report))
        self._settle_afterwards(lease, context)
        return response

    def ScheduleStream(
        self, request_iterator: Iterator[pb.ScheduleStreamRequest], context: Context
    ) -> Iterator[pb.ScheduleStreamResponse]:
        with self.stream(context):
            if not self.workers.reserve(self._open_streams + _KEPT_THREADS):
                raise LimitExceeded("streams: the system's limit on threads or memory allows the server no more")
            reply = pb.ScheduleStreamResponse()
            for message in request_iterator:
                request = message.request
                lease = request.lease
                try:
                    report = codec.slot_report(request)
                    codec.put_grants(reply.response, report.slot, self._controller.schedule(lease, report))
                except Exception as error:
                    reply.error.CopyFrom(statuses.slot_error(request.slot, self.refusal(error, context)))
                yield reply
                # A local client is often woken on this very core. Step aside, so that it need not wait for learning.
                if self._open_streams <= _FEW_STREAMS:
                    time.sleep(1e-6)
                self._controller.settle(lease)
                # Freed and allocated now, while no slot is waiting.
                del message, request
                reply = pb.ScheduleStreamResponse()

    @_refusing
    def ReportFeedback(self, request: pb.ReportFeedbackRequest, context: Context) -> pb.ReportFeedbackResponse:
        lease, response = request.lease, pb.ReportFeedbackResponse()
        match request.WhichOneof("feedback"):
            case "uplink":
                disposition = self._controller.report_uplink(lease, codec.uplink_feedback(request.uplink))
                self._settle_afterwards(lease, context)
            case "pricing":
                disposition, offer = self._controller.report_pricing(lease, codec.pricing_feedback(request.pricing))
                codec.put_offer(response.offer, offer)
            case _:
                raise InvalidArgument("feedback: set uplink or pricing")
        response.disposition = pb.Disposition.ValueType(disposition)
        return response

    @_refusing
    def AcquireLease(self, request: pb.AcquireLeaseRequest, context: Context) -> pb.AcquireLeaseResponse:
        lease, offer = self._controller.acquire_lease(
            request.network, cast(Loop, request.loop), request.stations, take_over=request.take_over
        )
        response = pb.AcquireLeaseResponse(lease=lease)
        if offer:
            codec.put_offer(response.offer, offer)
        return response

    @_refusing
    def ReleaseLease(self, request: pb.ReleaseLeaseRequest, context: Context) -> pb.ReleaseLeaseResponse:
        self._controller.release_lease(request.lease)
        return pb.ReleaseLeaseResponse()

    @_refusing
    def ConfigureNetwork(self, request: pb.ConfigureNetworkRequest, context: Context) -> pb.ConfigureNetworkResponse:
        info = self._controller.configure(
            request.name,
            admin_codec.settings(request.config, request.exact_options),
            etag=request.etag,
            reset_learning=request.reset_learning,
        )
        message = admin_codec.network_message(info)
        return pb.ConfigureNetworkResponse(network=message.network, status=message)

    @_refusing
    def GetNetwork(self, request: pb.GetNetworkRequest, context: Context) -> pb.GetNetworkResponse:
        return admin_codec.network_message(self._controller.get(request.name, flows=request.flows))

    @_refusing
    def ListNetworks(self, request: pb.ListNetworksRequest, context: Context) -> pb.ListNetworksResponse:
        return pb.ListNetworksResponse(networks=map(admin_codec.network_message, self._controller.networks()))

    @_refusing
    def DeleteNetwork(self, request: pb.DeleteNetworkRequest, context: Context) -> pb.DeleteNetworkResponse:
        self._controller.delete(request.name)
        return pb.DeleteNetworkResponse()

    @_refusing
    def FreezeNetwork(self, request: pb.FreezeNetworkRequest, context: Context) -> pb.FreezeNetworkResponse:
        info = self._controller.freeze(request.name, request.frozen)
        return pb.FreezeNetworkResponse(status=admin_codec.network_message(info))

    @_refusing
    def SetPrice(self, request: pb.SetPriceRequest, context: Context) -> pb.SetPriceResponse:
        response = pb.SetPriceResponse()
        codec.put_price(
            response.price, self._controller.set_price(request.network, **admin_codec.price_action(request))
        )
        return response

    def ExportNetwork(self, request: pb.ExportNetworkRequest, context: Context) -> Iterator[pb.ExportNetworkResponse]:
        with self.stream(context, _SPARE_STREAMS):
            for piece in admin_codec.pieces(self._controller.export_network(request.name)):
                yield pb.ExportNetworkResponse(piece=piece)

    def ImportNetwork(
        self, request_iterator: Iterator[pb.ImportNetworkRequest], context: Context
    ) -> pb.ImportNetworkResponse:
        with self.stream(context, _SPARE_STREAMS):
            first = next(request_iterator, pb.ImportNetworkRequest())
            snapshot.check_size(first.total_bytes)
            data = bytearray(first.piece)
            while len(data) <= first.total_bytes and (request := next(request_iterator, None)) is not None:
                data += request.piece
            if len(data) != first.total_bytes:
                raise InvalidArgument(f"total_bytes: the pieces do not add up to {first.total_bytes}")
            info = self._controller.import_network(bytes(data), name=first.name, replace=first.replace)
            return pb.ImportNetworkResponse(status=admin_codec.network_message(info))
