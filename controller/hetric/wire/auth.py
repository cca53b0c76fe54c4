"""Certificates and bearer tokens, read from files. No message here quotes what a file holds."""

import re
import ssl
from pathlib import Path

from hetric.core.errors import InvalidArgument
from hetric.files import read_bytes

_MAX_FILE_BYTES = 4 * 2**20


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


def bearer_token(header: str) -> str:
    """The token in an `authorization` header, or nothing."""
    scheme, _, token = header.partition(" ")
    return token if scheme.lower() == "bearer" else ""
