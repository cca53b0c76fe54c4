"""The HTTP server behind a metrics port."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from ipaddress import ip_address
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry, MetricsHandler

from hetric.wire.addresses import TcpAddress
from hetric.wire.auth import bearer_token

_CLIENT_TIMEOUT_S = 10.0


class Guard(NamedTuple):
    allows: Callable[[str], bool]
    """Whether this bearer token may read the metrics."""
    tls: Callable[[], ssl.SSLContext] | None
    """Asked for each connection, so that a renewed certificate is used."""


class _Handler(MetricsHandler):
    server: MetricsPort

    def do_GET(self) -> None:
        guard = self.server.guard
        if self.path == "/healthz":
            self._answer(HTTPStatus.OK)
        elif guard and not guard.allows(bearer_token(self.headers.get("Authorization", ""))):
            self._answer(HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})
        else:
            self.registry = self.server.registry
            super().do_GET()

    def _answer(self, status: HTTPStatus, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": "0", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()


class MetricsPort(ThreadingHTTPServer):
    """`0.0.0.0` and `::` both stand for every address of either family, as they do in gRPC."""

    def __init__(self, registry: CollectorRegistry, place: TcpAddress, guard: Guard | None) -> None:
        self.registry, self.guard = registry, guard
        host, everywhere = place.host, ip_address(place.host).is_unspecified
        both = everywhere and socket.has_dualstack_ipv6()
        if everywhere:
            host = "::" if both else "0.0.0.0"
        super().__init__((host, place.port), _Handler, bind_and_activate=False)
        self.socket.close()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.socket = socket.create_server((host, place.port), family=family, dualstack_ipv6=both)
        self.server_port = self.socket.getsockname()[1]

    def finish_request(self, request: Any, client_address: Any) -> None:
        """On the connection's own thread, so that a slow handshake holds up nobody else."""
        request.settimeout(_CLIENT_TIMEOUT_S)
        with suppress(OSError):
            if self.guard and self.guard.tls:
                with self.guard.tls().wrap_socket(request, server_side=True) as secured:
                    super().finish_request(secured, client_address)
            else:
                super().finish_request(request, client_address)
