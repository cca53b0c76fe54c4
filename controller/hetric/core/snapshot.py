"""A network at one moment, and the one format in which it is stored and exported.

The format is a line that names it and its version, a line of JSON, the arrays' bytes in the order that the JSON lists
them, and the SHA-256 of all that. Reading it runs no code and allocates nothing for the arrays.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.config import NetworkConfig, network_name
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.schema import parse

FORMAT_VERSION = 1
_FIRST_LINE = re.compile(rb"hetric-network ([0-9]{1,9})\n")
_MAX_HEADER_BYTES = 32 * limits.MAX_CONFIG_BYTES
"""JSON spends up to twelve bytes on a character, and fills in every default."""
_DIGEST_BYTES = 32

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Learned:
    """One loop's saved state."""

    updates: int
    arrays: Arrays


@dataclass(frozen=True)
class Snapshot:
    name: str
    config: NetworkConfig
    learned: dict[str, Learned] = field(default_factory=dict)
    """By the name of the configuration's section."""
    frozen: bool = False
    pin: float | None = None
    """The market's arrays hold it too. This copy lets a pin outlast a reset of the learning."""
    file_etag: str = ""
    """Of the configuration that a file last declared, which tells an edited file from an edited network."""


MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, Arrays]], None]] = {}
"""Entry n edits the header and the arrays of format n, in place, into those of format n + 1."""


def encode(snapshot: Snapshot) -> bytes:
    header = {
        "name": snapshot.name,
        "config": snapshot.config.model_dump(mode="json"),
        "frozen": snapshot.frozen,
        "pin": snapshot.pin,
        "file_etag": snapshot.file_etag,
        "updates": {loop: int(learned.updates) for loop, learned in snapshot.learned.items()},
        "arrays": [
            (loop, name, dtype_to_descr(array.dtype), array.shape)
            for loop, learned in snapshot.learned.items()
            for name, array in learned.arrays.items()
        ],
    }
    head = f"hetric-network {FORMAT_VERSION}\n{json.dumps(header)}\n".encode()
    if len(head) > _MAX_HEADER_BYTES:
        raise LimitExceeded(f"config: as it is stored, it is larger than the limit of {_MAX_HEADER_BYTES} bytes")
    parts: list[bytes | memoryview] = [head]
    for learned in snapshot.learned.values():
        parts += [np.ravel(array).view(np.uint8).data for array in learned.arrays.values()]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def check_size(size_bytes: int) -> None:
    if size_bytes > limits.MAX_EXPORT_BYTES:
        raise LimitExceeded(f"export: {size_bytes} bytes is more than the limit of {limits.MAX_EXPORT_BYTES}")


def is_intact(data: bytes) -> bool:
    return hashlib.sha256(memoryview(data)[:-_DIGEST_BYTES]).digest() == data[-_DIGEST_BYTES:]


def decode(data: bytes) -> Snapshot:
    """Raises InvalidArgument. The arrays are read-only views of `data`."""
    first = _FIRST_LINE.match(data)
    if first is None:
        raise InvalidArgument("not a saved hetric network")
    version = int(first[1])
    if version > FORMAT_VERSION:
        raise InvalidArgument(
            f"saved in format {version} by a newer hetric; this one reads up to {FORMAT_VERSION}", "NEWER_FORMAT"
        )
    body = memoryview(data)[:-_DIGEST_BYTES]
    if not is_intact(data):
        raise InvalidArgument("the saved network is damaged or cut short: its checksum does not match")
    try:
        end = data.index(b"\n", first.end(), _MAX_HEADER_BYTES)
        header = json.loads(data[first.end() : end])
        arrays = _arrays(header["arrays"], body[end + 1 :])
        for older in range(version, FORMAT_VERSION):
            MIGRATIONS[older](header, arrays)
        return Snapshot(
            network_name(header["name"]),
            parse(NetworkConfig, header["config"]),
            {loop: Learned(int(updates), arrays.get(loop, {})) for loop, updates in header["updates"].items()},
            bool(header["frozen"]),
            None if header["pin"] is None else float(header["pin"]),
            str(header["file_etag"]),
        )
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, SyntaxError) as error:
        raise InvalidArgument(f"the saved network's header is malformed: {error!r:.200}") from None


def _arrays(listed: list[Any], content: memoryview) -> dict[str, Arrays]:
    arrays: dict[str, Arrays] = {}
    offset = 0
    for loop, name, description, shape in listed:
        dtype = descr_to_dtype(description)
        if not dtype.itemsize or len(shape) > 8 or not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"{name} has an impossible shape or type")
        # frombuffer refuses object arrays, and any count that runs past the end.
        array = np.frombuffer(content, dtype, math.prod(shape), offset)
        arrays.setdefault(loop, {})[name] = array.reshape(shape)
        offset += array.nbytes
    if offset != len(content):
        raise ValueError("the arrays do not fill the file")
    return arrays
