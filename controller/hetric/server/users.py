"""Which of this machine's users is calling, and who may open a Unix socket."""

import os
import pwd
import socket
import struct
import threading
from collections.abc import Collection
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from hetric.core.errors import InvalidArgument, Unavailable
from hetric.wire.addresses import TcpAddress

NOT_FOR_STRANGERS = "this server is for the user who started it, and root; see its --allow-user"

# From sock_diag(7): a netlink header and an inet_diag_req_v2, and in the answer an inet_diag_msg.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST, _ESTABLISHED = 4, 20, 1, 1
_QUESTION = struct.Struct("=IHH8x BB2xI 4s16s16s4xq")
_ANSWER = struct.Struct("=4xH10x xB2x 48x 12xII")
_NO_COOKIE = -1

# From linux/posix_acl.h.
_ACL_VERSION, _OWNER, _USER, _GROUP, _MASK, _OTHERS, _READ_WRITE = 2, 1, 2, 4, 16, 32, 6
_ACL_ENTRY = struct.Struct("<HHI")


def user_id(name: str) -> int:
    """Takes a name or a number. A container has no names for its host's users."""
    if name.isascii() and name.isdecimal() and len(name) <= 10 and int(name) < 2**32 - 1:
        return int(name)
    try:
        return pwd.getpwnam(name).pw_uid
    except KeyError, ValueError:
        raise InvalidArgument(f"--allow-user: this machine has no user {name!r:.140}") from None


def restrict(path: Path, users: Collection[int]) -> None:
    """Leave a socket open to its owner, root and these users alone."""
    path.chmod(0o600)
    if guests := sorted(set(users) - {0, os.geteuid()}):
        named = [(_USER, _READ_WRITE, user) for user in guests]
        entries = [(_OWNER, _READ_WRITE, 0), *named, (_GROUP, 0, 0), (_MASK, _READ_WRITE, 0), (_OTHERS, 0, 0)]
        access_list = _ACL_VERSION.to_bytes(4, "little") + b"".join(_ACL_ENTRY.pack(*entry) for entry in entries)
        try:
            os.setxattr(path, "system.posix_acl_access", access_list)
        except OSError as error:
            raise Unavailable(f"--allow-user: cannot open {path} to other users: {error.strerror}") from None


@lru_cache(maxsize=1024)
def _question(caller: TcpAddress, called: TcpAddress) -> bytes | None:
    source, target = ip_address(caller.host), ip_address(called.host)
    if source.version != target.version:
        return None
    head = (_QUESTION.size, _SOCK_DIAG_BY_FAMILY, _REQUEST)
    kind = (socket.AF_INET if source.version == 4 else socket.AF_INET6, socket.IPPROTO_TCP, 1 << _ESTABLISHED)
    ends = (struct.pack("!HH", caller.port, called.port), source.packed, target.packed)
    return _QUESTION.pack(*head, *kind, *ends, _NO_COOKIE)


class TcpOwners:
    """Asks the kernel who owns the other end of a connection within this machine. Thread safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        try:
            self._kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)
        except OSError, AttributeError:
            raise Unavailable(
                "this system does not say which user makes a TCP connection; listen on unix:PATH, "
                "or give --admin-token-file"
            ) from None

    def owner(self, caller: TcpAddress, called: TcpAddress) -> int | None:
        """None unless such a connection is open. The kernel lists one that was just closed as root's."""
        question = _question(caller, called)
        if question is None:
            return None
        with self._lock:
            self._kernel.send(question)
            answer = self._kernel.recv(4096)
        message, state, user, inode = _ANSWER.unpack_from(answer.ljust(_ANSWER.size, b"\0"))
        return int(user) if (message, state) == (_SOCK_DIAG_BY_FAMILY, _ESTABLISHED) and inode else None

    def close(self) -> None:
        self._kernel.close()
