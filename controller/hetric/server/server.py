"""Serves a controller over gRPC, with health and reflection."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from hetric.core import limits
from hetric.core.errors import InvalidArgument, Unavailable
from hetric.service.api import Closing
from hetric.v1 import controller_pb2, controller_pb2_grpc
from hetric.wire import addresses
from hetric.wire.auth import Security
lazy from hetric.server.servicer import Servicer

SERVICE = controller_pb2.DESCRIPTOR.services_by_name["ControllerService"].full_name
_UNARY_THREADS = 64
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
    pool = ThreadPoolExecutor(8, f"hetric-{method}")
    cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
    behaviour: Any = partial(getattr(servicer, method))
    behaviour.experimental_thread_pool = pool
    setattr(servicer, method, behaviour)


class Server(Closing):
    """Checks its files and claims its address at once, but takes no connection until `start`."""

    def __init__(self, listen: str, security: Security) -> None:
        self._address = addresses.parse_address(listen)
        self._credentials, self._interceptors = security.credentials(), security.interceptors()
        if not (security.insecure or security.keeps_strangers_out or addresses.is_local(self._address)):
            raise InvalidArgument(
                f"listening on {listen}, beyond loopback, needs --tls-cert and --tls-key, and --admin-token-file or "
                "--client-ca. --insecure lets anyone who can reach it steer the radio"
            )
        with ExitStack() as cleanup:
            if isinstance(self._address, Path):
                addresses.claim_socket(self._address, cleanup)
            else:
                addresses.free_places(self._address)
            self._cleanup = cleanup.pop_all()

    def start(self, servicer: Servicer, max_streams: int) -> str:
        """Returns the address, with the port that was chosen if it was 0."""
        pool = ThreadPoolExecutor(max_streams + _UNARY_THREADS, "hetric-rpc")
        self._cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
        server = grpc.server(pool, interceptors=self._interceptors, options=_OPTIONS)
        controller_pb2_grpc.add_ControllerServiceServicer_to_server(servicer, server)

        checks = health.HealthServicer()
        checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        _on_own_threads(checks, "Check", self._cleanup)
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)

        mirror = reflection.ReflectionServicer([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME])
        _on_own_threads(mirror, "ServerReflectionInfo", self._cleanup)
        reflection_pb2_grpc.add_ServerReflectionServicer_to_server(mirror, server)  # type: ignore[no-untyped-call]

        address = self._bind(server)
        server.start()
        # Streams never end by themselves, so after the grace they are cancelled.
        self._cleanup.callback(lambda: server.stop(_GRACE_S).wait())
        self._cleanup.callback(checks.enter_graceful_shutdown)
        return address

    def _bind(self, server: grpc.Server) -> str:
        def bind(target: str) -> int:
            try:
                if self._credentials:
                    return server.add_secure_port(target, self._credentials)
                return server.add_insecure_port(target)
            except RuntimeError:
                raise Unavailable(f"cannot listen on {target}") from None

        if isinstance(self._address, Path):
            bind(f"unix:{self._address}")
            self._address.chmod(0o600)
            return f"unix:{self._address}"
        port = self._address.port
        for place in addresses.free_places(self._address):
            port = bind(str(replace(place, port=port)))
        return str(replace(self._address, port=port))

    def close(self) -> None:
        self._cleanup.close()
