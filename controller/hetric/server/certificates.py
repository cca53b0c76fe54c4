"""The server's certificate and its clients' authority, which may be renewed while it runs."""

import logging
import ssl
from pathlib import Path
from typing import Any

import grpc

from hetric.core.errors import InvalidArgument
from hetric.logs import Throttle, log
from hetric.wire.auth import read_authority, read_identity


class _Loaded:
    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        identity = read_identity(cert, key)
        assert identity is not None
        authority = read_authority(client_ca) if client_ca else None
        self.grpc = grpc.ssl_server_certificate_configuration([identity], authority)
        self.https = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.https.load_cert_chain(cert, key)


class Certificates:
    """Looks at the files before each handshake. While they do not fit together, the last good ones stay in use."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._files = (cert, key, client_ca)
        self._throttle = Throttle()
        self._loaded = _Loaded(*self._files)
        self._seen: object = None

    def _current(self) -> _Loaded:
        try:
            seen = [path.read_bytes() for path in self._files if path]
            if seen != self._seen:
                self._loaded, first, self._seen = _Loaded(*self._files), self._seen is None, seen
                if not first:
                    log(logging.INFO, "certificates renewed")
        except (InvalidArgument, OSError) as error:
            self._throttle.warn("certificates not renewed", "INVALID_ARGUMENT", cause=str(error))
        return self._loaded

    def for_https(self) -> ssl.SSLContext:
        return self._current().https

    def for_grpc(self) -> grpc.ServerCredentials:
        """For one port. gRPC keeps each port's certificates apart, so each is told of a change."""
        given = self._current()

        def renewed() -> Any:
            nonlocal given
            before, given = given, self._current()
            return None if given is before else given.grpc

        return grpc.dynamic_ssl_server_credentials(given.grpc, renewed, self._files[2] is not None)
