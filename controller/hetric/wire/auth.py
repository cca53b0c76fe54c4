"""Certificates and bearer tokens, read from files. No message here quotes what a file holds."""

import hmac
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from hetric.core.errors import HetricError, InvalidArgument, PermissionDenied, Unauthenticated
from hetric.files import read_bytes
from hetric.logs import Throttle
from hetric.wire import statuses

_MAX_FILE_BYTES = 4 * 2**20
_HEALTH = "/grpc.health.v1.Health/"
_STATION_CALLS = ("GetNetwork", "AcquireLease", "ReleaseLease", "Schedule", "ScheduleStream", "ReportFeedback")
_STATION_METHODS = {
    *(f"/hetric.v1.ControllerService/{call}" for call in _STATION_CALLS),
    *(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo" for version in ("v1", "v1alpha")),
}


def read_token(path: Path) -> str:
    token = read_bytes(path, _MAX_FILE_BYTES).strip()
    if not re.fullmatch(rb"[!-~]{1,4096}", token):
        raise InvalidArgument(f"{path}: a token file holds one word of 1 to 4096 printable ASCII characters")
    return token.decode()


def read_authority(path: Path) -> bytes:
    """gRPC would accept anything here, and then fail each handshake without saying why."""
    content = read_bytes(path, _MAX_FILE_BYTES)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise InvalidArgument(f"{path}: holds no PEM certificate") from None
    return content


def read_identity(cert: Path | None, key: Path | None) -> tuple[bytes, bytes] | None:
    """The private key and the certificate chain, in the order that gRPC takes them."""
    if cert is None and key is None:
        return None
    if cert is None or key is None:
        raise InvalidArgument("a certificate and its key go together: give both files")
    pair = read_bytes(key, _MAX_FILE_BYTES), read_bytes(cert, _MAX_FILE_BYTES)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        raise InvalidArgument(f"{cert} and {key} are not a PEM certificate and its unencrypted key") from None
    return pair


@dataclass(frozen=True)
class Security:
    """A server's files. With no token, whoever can connect is an admin."""

    tls_cert: Path | None = None
    tls_key: Path | None = None
    client_ca: Path | None = None
    admin_token_file: Path | None = None
    station_token_file: Path | None = None
    insecure: bool = False
    """Listen beyond loopback without TLS, or without knowing who calls."""

    @property
    def keeps_strangers_out(self) -> bool:
        return bool(self.tls_cert and (self.client_ca or self.admin_token_file or self.station_token_file))

    def credentials(self) -> grpc.ServerCredentials | None:
        identity = read_identity(self.tls_cert, self.tls_key)
        if identity is None:
            if self.client_ca:
                raise InvalidArgument("--client-ca needs --tls-cert and --tls-key")
            return None
        authority = read_authority(self.client_ca) if self.client_ca else None
        return grpc.ssl_server_credentials([identity], authority, require_client_auth=authority is not None)

    def interceptors(self) -> list[grpc.ServerInterceptor]:
        files = (self.admin_token_file, self.station_token_file)
        admin, station = (read_token(path) if path else None for path in files)
        if admin and admin == station:
            raise InvalidArgument("the admin and station tokens are the same, which would make every station an admin")
        return [_TokenCheck(admin, station)] if admin or station else []


class _TokenCheck(grpc.ServerInterceptor):
    """Decides from the headers alone, before a message is read. Health is open, for probes."""

    def __init__(self, admin: str | None, station: str | None) -> None:
        self._admin, self._station = admin, station
        self._throttle = Throttle()

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        method = handler_call_details.method
        header = dict(handler_call_details.invocation_metadata).get("authorization", "")
        scheme, _, token = header.partition(" ")

        def carries(known: str | None) -> bool:
            return bool(known and scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), known.encode()))

        if method.startswith(_HEALTH) or carries(self._admin):
            return continuation(handler_call_details)
        if not carries(self._station):
            return self._refusal(Unauthenticated("a known bearer token is needed; see --token-file"), method)
        if method not in _STATION_METHODS:
            return self._refusal(PermissionDenied("this call needs the admin token"), method)
        return continuation(handler_call_details)

    def _refusal(self, error: HetricError, method: str) -> Any:
        def refuse(_: object, context: grpc.ServicerContext) -> None:
            self._throttle.warn("call refused", error.reason, method=method[:100], peer=context.peer())
            context.abort(*statuses.status(error))

        # A streaming handler runs at once. A unary one would hold a thread until the stranger sent a message.
        return grpc.stream_stream_rpc_method_handler(refuse)
