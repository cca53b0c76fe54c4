"""Checks each gRPC call's caller before a message is read, and a station's networks in each message."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import grpc

from hetric.core.errors import HetricError, InvalidArgument, PermissionDenied
from hetric.core.leases import is_foreign, name_tags
from hetric.logs import Throttle
from hetric.server.access import ADMIN, Access, Rights
from hetric.server.users import NOT_FOR_STRANGERS, TcpOwners
from hetric.v1 import controller_pb2 as pb
from hetric.wire import statuses
from hetric.wire.addresses import TcpAddress, tcp_address
from hetric.wire.auth import bearer_token

_HEALTH = "/grpc.health.v1.Health/"
_STATION_CALLS = {
    *("GetNetwork", "AcquireLease", "ReleaseLease", "Schedule", "ScheduleStream", "ReportFeedback"),
    "ServerReflectionInfo",
}
_NAME_PROPERTIES = ("x509_common_name", "x509_subject_alternative_name")

Identify = Callable[[grpc.ServicerContext], Rights]


def by_credentials(access: Access) -> Identify:
    def identify(context: grpc.ServicerContext) -> Rights:
        header = dict(context.invocation_metadata()).get("authorization", "")
        properties: Any = context.auth_context()
        names = [name.decode(errors="replace") for key in _NAME_PROPERTIES for name in properties.get(key, ())]
        return access.rights(bearer_token(str(header)), names)

    return identify


@lru_cache(maxsize=1024)
def _address_of(peer: str) -> TcpAddress:
    return tcp_address(unquote(peer).partition(":")[2])


def by_user(access: Access, owners: TcpOwners, places: Sequence[TcpAddress]) -> Identify:
    """`places` are the addresses listened on. The kernel is asked at each call, since ports are reused."""

    def identify(context: grpc.ServicerContext) -> Rights:
        caller = _address_of(context.peer())
        users = {owners.owner(caller, place) for place in places} - {None}
        if not users or not users <= access.users:
            raise PermissionDenied(NOT_FOR_STRANGERS)
        return ADMIN

    return identify


def _within(networks: frozenset[str], requests: Iterator[Any]) -> Iterator[Any]:
    for request in requests:
        match request:
            case pb.GetNetworkRequest(name=name) | pb.AcquireLeaseRequest(network=name):
                if name not in networks:
                    raise PermissionDenied(f"network: {name!r:.140} is not named for this station's credentials")
            case _:
                leased = request.request if isinstance(request, pb.ScheduleStreamRequest) else request
                if is_foreign(getattr(leased, "lease", ""), name_tags(networks)):
                    raise PermissionDenied("lease: its network is not named for this station's credentials")
        yield request


class Gate(grpc.ServerInterceptor):
    """Health is open, for probes."""

    def __init__(self, identify: Identify) -> None:
        self._identify = identify
        self._throttle = Throttle()
        self._guarded: dict[str, Any] = {}

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        method = handler_call_details.method
        if method not in self._guarded:
            handler = continuation(handler_call_details)
            if handler is None or method.startswith(_HEALTH):
                return handler
            self._guarded[method] = self._guard(method, handler)
        return self._guarded[method]

    def _guard(self, method: str, handler: Any) -> Any:
        """Every handler takes a stream, and so runs at once. A unary one would wait for a stranger's message."""
        behaviour = handler.unary_unary or handler.unary_stream or handler.stream_unary or handler.stream_stream
        for_stations = method.rpartition("/")[2] in _STATION_CALLS

        def guarded(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            try:
                rights = self._identify(context)
                if not (rights.admin or for_stations):
                    raise PermissionDenied("this call needs the admin token")
                if rights.networks is not None:
                    requests = _within(rights.networks, requests)
                request = requests if handler.request_streaming else next(requests, None)
                if request is None:
                    raise InvalidArgument("the call has no message")
            except HetricError as error:
                self._throttle.warn("call refused", error.reason, method=method, peer=context.peer())
                context.abort(*statuses.status(error))
            return behaviour(request, context)

        guarded.experimental_thread_pool = getattr(behaviour, "experimental_thread_pool", None)  # type: ignore[attr-defined]
        wrap = (
            grpc.stream_stream_rpc_method_handler
            if handler.response_streaming
            else grpc.stream_unary_rpc_method_handler
        )
        return wrap(guarded, handler.request_deserializer, handler.response_serializer)
