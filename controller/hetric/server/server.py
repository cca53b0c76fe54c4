"""Serves a controller over gRPC, with health and reflection."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from hetric.core import limits
from hetric.core.errors import InvalidArgument, Unavailable
from hetric.server.access import Access
from hetric.server.gate import Gate, by_credentials, by_user
from hetric.server.users import TcpOwners, restrict
from hetric.server.workers import Workers
from hetric.service.api import Closing
from hetric.v1 import controller_pb2, controller_pb2_grpc
from hetric.wire import addresses
lazy from hetric.server.servicer import Servicer

SERVICE = controller_pb2.DESCRIPTOR.services_by_name["ControllerService"].full_name
_GRACE_S = 1.0
_OPTIONS = (
    # Without this, a second server would share the port and half the calls would go to each.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", limits.MAX_MESSAGE_BYTES),
    # A frozen client's streams are freed after about 20 s. The keepalive options alone never time out.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
    ("grpc.server_handshake_timeout_ms", 10_000),
)


def _on_own_threads(servicer: object, method: str, cleanup: ExitStack) -> None:
    """Neither waits for the controller's threads nor takes them."""
    behaviour: Any = partial(getattr(servicer, method))
    behaviour.experimental_thread_pool = cleanup.enter_context(Workers(f"hetric-{method}", least=1, most=8))
    setattr(servicer, method, behaviour)


def _add_reflection(server: grpc.Server, cleanup: ExitStack) -> None:
    """The library has only v1alpha. Version 1 is the same messages under another name."""
    mirror = reflection.ReflectionServicer([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME])
    _on_own_threads(mirror, "ServerReflectionInfo", cleanup)
    handler = grpc.stream_stream_rpc_method_handler(
        mirror.ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    names = (f"grpc.reflection.{version}.ServerReflection" for version in ("v1", "v1alpha"))
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": handler}) for name in names]
    )


def _stop(server: grpc.Server) -> None:
    """Streams never end by themselves, so after the grace they are cancelled."""
    try:
        server.stop(_GRACE_S).wait(3 * _GRACE_S)
    except RuntimeError:  # The grace takes a thread, and there is none.
        server.stop(None)


class Server(Closing):
    """Claims its address at once, but takes no connection until `start`."""

    def __init__(self, listen: str, access: Access) -> None:
        self._address, self._access = addresses.parse_address(listen), access
        if not (access.insecure or access.keeps_strangers_out or addresses.is_local(self._address)):
            raise InvalidArgument(
                f"listening on {listen}, beyond loopback, needs --tls-cert and --tls-key, and --admin-token-file or "
                "--client-ca. --insecure lets anyone who can reach it steer the radio"
            )
        self._bound: list[addresses.TcpAddress] = []
        with ExitStack() as cleanup:
            if isinstance(self._address, Path):
                addresses.claim_socket(self._address, cleanup)
            else:
                addresses.free_places(self._address)
            self._gates = self._choose_gates(cleanup)
            self._cleanup = cleanup.pop_all()

    def _choose_gates(self, cleanup: ExitStack) -> list[grpc.ServerInterceptor]:
        access = self._access
        if access.asks_credentials:
            return [Gate(by_credentials(access))]
        if access.insecure or isinstance(self._address, Path):  # A socket's permissions keep other users out.
            return []
        return [Gate(by_user(access, cleanup.enter_context(closing(TcpOwners())), self._bound))]

    def start(self, servicer: Servicer) -> str:
        """Returns the address, with the port that was chosen if it was 0."""
        self._cleanup.enter_context(servicer.workers)
        server = grpc.server(servicer.workers, interceptors=self._gates, options=_OPTIONS)
        controller_pb2_grpc.add_ControllerServiceServicer_to_server(servicer, server)
        checks = health.HealthServicer()
        checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        _on_own_threads(checks, "Check", self._cleanup)
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        _add_reflection(server, self._cleanup)

        address = self._bind(server)
        server.start()
        self._cleanup.callback(_stop, server)
        self._cleanup.callback(checks.enter_graceful_shutdown)
        return address

    def _bind(self, server: grpc.Server) -> str:
        def bind(target: str) -> int:
            try:
                if certificates := self._access.certificates:
                    return server.add_secure_port(target, certificates.for_grpc())
                return server.add_insecure_port(target)
            except RuntimeError:
                raise Unavailable(f"cannot listen on {target}") from None

        if isinstance(self._address, Path):
            bind(f"unix:{self._address}")
            restrict(self._address, self._access.users)
            return f"unix:{self._address}"
        port = self._address.port
        for place in addresses.free_places(self._address):
            port = bind(str(replace(place, port=port)))
            self._bound.append(replace(place, port=port))
        return str(replace(self._address, port=port))

    def close(self) -> None:
        self._cleanup.close()
