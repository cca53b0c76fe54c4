"""Reads the traces that a scenario names, and shares a file's UEs out among a group's."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from hetric.core.errors import InvalidArgument
from hetric_emulator.world.traces import (
    ChannelTrace,
    PacketColumns,
    PacketTrace,
    read_channel_trace,
    read_channel_traces,
    read_packet_trace,
    read_packet_traces,
)


class Replay(Protocol):
    """A scenario's `traffic` or `channel` of kind `trace`."""

    @property
    def file(self) -> str: ...

    @property
    def ue(self) -> str | None: ...

    def __hash__(self) -> int: ...


def takes_several(part: Replay) -> bool:
    return part.ue is not None and (part.ue.lower() == "all" or "," in part.ue)


def traces_of(part: Replay) -> Sequence[Any]:
    """A PacketTrace or a ChannelTrace for each UE that `part` takes from its file."""
    try:
        about = Path(part.file).stat()
        version = (about.st_mtime_ns, about.st_size)
    except OSError, ValueError:
        version = (0, 0)  # The reader says what is wrong.
    return _read(part, version)


def shared_out(part: Replay, count: int) -> list[tuple[range, Any]]:
    """Each trace, after the places in a group of `count` UEs that replay it."""
    traces = traces_of(part)
    copies, left_over = divmod(count, len(traces))
    if left_over:
        raise InvalidArgument(f"count: should be {len(traces)}, the UEs taken from {part.file}, or a multiple of that")
    return [(range(at * copies, (at + 1) * copies), trace) for at, trace in enumerate(traces)]


# Every run of a comparison replays the same files.
@lru_cache(8)
def _read(part: Any, version: tuple[int, int]) -> Sequence[PacketTrace | ChannelTrace]:
    readers: tuple[Callable[..., Any], Callable[..., Any]] = (read_channel_trace, read_channel_traces)
    one, several = (read_packet_trace, read_packet_traces) if isinstance(part, PacketColumns) else readers
    return several(part.file, part) if takes_several(part) else [one(part.file, part)]
