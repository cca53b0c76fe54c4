"""The frames of the local transport. docs/c.md has the format, and clients/c/src/wire.h is its twin in C."""

import struct
from typing import Final

VERSION: Final = 1
HEAD: Final = struct.Struct("<IHH")
"""The size of the body that follows, the frame's kind, and the version."""

OPEN: Final = 1
"""Describe a network and take its lease, for as long as the connection lasts. Answered by END."""
LEASE: Final = 2
"""Later slots are under this lease, which the client acquired itself. Not answered."""
SLOT: Final = 3
"""Answered by GRANTS."""
GRANTS: Final = 4
CALL: Final = 5
"""Names a gRPC method. Its requests follow as MESSAGE frames and then END, and its replies come in the same way."""
MESSAGE: Final = 6
END: Final = 7
ERROR: Final = 8
"""Takes the place of any answer: a gRPC status code, and then "REASON: text"."""

OPEN_HEAD: Final = struct.Struct("<II")
"""Whether to take over, and the size of the name. The name follows, and then the description."""
ERROR_HEAD: Final = struct.Struct("<I")


def frame(kind: int, body: bytes = b"") -> bytes:
    return HEAD.pack(len(body), kind, VERSION) + body
