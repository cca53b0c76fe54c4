"""Locks on files, which keep two controllers from sharing a folder or a socket."""

import errno
import fcntl
import os
from pathlib import Path

from hetric.core.errors import Conflict


def hold_lock(path: Path, what: str, advice: str) -> int:
    """Lock `path` until the descriptor is closed or the process dies, however it dies."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if error.errno != errno.EWOULDBLOCK:
            raise
        raise Conflict(f"{what} is in use by another hetric controller; stop that one, or {advice}", "IN_USE") from None
    return descriptor
