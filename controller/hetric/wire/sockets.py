"""Where the local socket is, and who may be at its other end. clients/c/src/connection.c follows the same rules."""

import os
import socket
import struct
from pathlib import Path

DEFAULT_PORT = 50051
_CREDENTIALS = struct.Struct("iII")


def default_socket(user: int, port: int = DEFAULT_PORT) -> Path:
    """Under /tmp, whatever the environment says, since a gNB that runs under sudo has another environment."""
    return Path(f"/tmp/hetric-{user}/{port}.sock")


def places(path: str = "") -> list[tuple[Path, int | None]]:
    """Where a client looks for the server, and as which user it must run there. Anyone may make a folder in /tmp."""
    if path := path or os.environ.get("HETRIC_SOCKET", ""):
        return [(Path(path), None)]
    users = [os.geteuid()]
    if users == [0] and (caller := os.environ.get("SUDO_UID", "")).isdecimal() and int(caller):
        users.append(int(caller))
    return [(default_socket(user), user) for user in users]


def peer_of(connection: socket.socket) -> tuple[int, int]:
    """The process at the other end, and its user."""
    process, user, _ = _CREDENTIALS.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    return process, user
