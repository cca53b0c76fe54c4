"""Addresses are `host:port` or `unix:PATH`. A server claims its address before gRPC binds it."""

import errno
import os
import re
import socket
import stat
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from hetric.core.errors import Conflict, InvalidArgument, Unavailable
from hetric.locks import hold_lock

_HOST_PORT = re.compile(r"(?:\[([0-9A-Za-z:.%]+)\]|([\w.-]+)):([0-9]{1,5})")
_MAX_SOCKET_PATH_BYTES = 107


@dataclass(frozen=True)
class TcpAddress:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def resolved(self) -> list[TcpAddress]:
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise InvalidArgument(f"cannot resolve {self.host}: {error}") from None
        return list(dict.fromkeys(TcpAddress(str(place[0]), self.port) for *_, place in found))


def tcp_address(text: str, forms: str = "HOST:PORT") -> TcpAddress:
    parts = _HOST_PORT.fullmatch(text)
    if parts is None or int(parts[3]) > 65535:
        raise InvalidArgument(f"address: expected {forms}, got {text!r:.140}")
    return TcpAddress(parts[1] or parts[2], int(parts[3]))


def parse_address(text: str) -> TcpAddress | Path:
    if not text.startswith("unix:"):
        return tcp_address(text.removeprefix("dns:///"), "HOST:PORT or unix:PATH")
    path = text.removeprefix("unix:").removeprefix("//")
    if not 0 < len(os.fsencode(path)) <= _MAX_SOCKET_PATH_BYTES:
        raise InvalidArgument(f"address: a Unix socket's path takes 1 to {_MAX_SOCKET_PATH_BYTES} bytes")
    return Path(path)


def is_local(address: TcpAddress | Path) -> bool:
    return isinstance(address, Path) or all(ip_address(place.host).is_loopback for place in address.resolved())


def stays_on_this_machine(address: TcpAddress | Path) -> bool:
    """For a caller. No name but `localhost` counts, since a name may resolve differently when it is dialled."""
    if isinstance(address, Path) or address.host.lower() == "localhost":
        return True
    try:
        host = ip_address(address.host)
    except ValueError:
        return False
    return host.is_loopback or host.is_unspecified


def claim_socket(path: Path, cleanup: ExitStack) -> None:
    """gRPC replaces whatever socket is at the path, even a live one."""
    try:
        lock = hold_lock(Path(f"{path}.lock"), f"the socket {path}", "choose another with --listen")
        cleanup.callback(os.close, lock)
        if not os.path.lexists(path):
            return
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise Conflict(f"cannot listen on {path}: it exists and is not a socket", "IN_USE")
    except OSError as error:
        raise Unavailable(f"cannot listen on {path}: {error.strerror}") from None
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        if probe.connect_ex(str(path)) == 0:
            raise Conflict(f"the socket {path} is in use by another program", "IN_USE")


def free_places(address: TcpAddress) -> list[TcpAddress]:
    """The host's addresses that this machine has, if all are free. gRPC is content to bind any one of them."""
    places, problem = [], ""
    for place in address.resolved():
        try:
            with socket.socket(socket.AF_INET6 if ":" in place.host else socket.AF_INET) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((place.host, place.port))
            places.append(place)
        except OSError as error:
            problem = f"cannot listen on {address}: {error.strerror}"
            if error.errno == errno.EADDRINUSE:
                raise Conflict(f"{problem}; stop what holds it, or choose another address", "IN_USE") from None
    if not places:
        raise Unavailable(problem)
    return places
