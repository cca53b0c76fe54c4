"""Recorded packets and channels. Every function raises InvalidArgument, naming the line, rather than guess."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import cast

from hetric.core.errors import InvalidArgument
from hetric.core.schema import parse
from hetric_emulator.world.traces.channels import ChannelTrace, channel_trace
from hetric_emulator.world.traces.file import Kind, TraceFile
from hetric_emulator.world.traces.options import ChannelColumns, PacketColumns, TraceColumns, TraceOptions
from hetric_emulator.world.traces.packets import PacketTrace, packet_trace
from hetric_emulator.world.traces.sources import read_recording
from hetric_emulator.world.traces.ues import chosen_ues, too_many

__all__ = [
    "ChannelColumns",
    "ChannelTrace",
    "PacketColumns",
    "PacketTrace",
    "read_channel_trace",
    "read_channel_traces",
    "read_packet_trace",
    "read_packet_traces",
    "read_traces",
]

type File = str | PathLike[str]


def read_packet_trace(path: File, options: PacketColumns | None = None) -> PacketTrace:
    """The file's only UE, or the one that `options` names."""
    return cast(PacketTrace, _read(path, options, "packets", only_one=True)[0])


def read_channel_trace(path: File, options: ChannelColumns | None = None) -> ChannelTrace:
    """The file's only UE, or the one that `options` names."""
    return cast(ChannelTrace, _read(path, options, "channel", only_one=True)[0])


def read_packet_traces(path: File, options: PacketColumns | None = None) -> list[PacketTrace]:
    """The UEs that `options` names, or else all, the busiest first. They share one clock."""
    return cast(list[PacketTrace], _read(path, options, "packets"))


def read_channel_traces(path: File, options: ChannelColumns | None = None) -> list[ChannelTrace]:
    """The UEs that `options` names, or else all."""
    return cast(list[ChannelTrace], _read(path, options, "channel"))


def read_traces(path: File, options: Mapping[str, object]) -> list[PacketTrace | ChannelTrace]:
    """An option that only one kind of trace has settles the kind. Otherwise the file does."""
    not_packets = options.keys() - PacketColumns.model_fields
    not_channel = options.keys() - ChannelColumns.model_fields
    if not_packets and not_channel:
        raise InvalidArgument(f"{min(not_channel)} is for packet traces and {min(not_packets)} for channel traces")
    return _read(path, parse(TraceOptions, options), "channel" if not_packets else "packets" if not_channel else None)


def _read(
    path: File, options: TraceColumns | None, kind: Kind | None, only_one: bool = False
) -> list[PacketTrace | ChannelTrace]:
    given = {name: value for name, value in options or () if name in TraceOptions.model_fields}
    file = TraceFile(Path(path), TraceOptions(**given), kind)
    source, recording = read_recording(file)
    if kind and kind != recording.kind:
        held = {"packets": "packets, not a channel", "channel": "a channel, not packets"}[recording.kind]
        raise file.refuse(f"as its source is {source}, it holds {held}")
    ues = chosen_ues(file, recording)
    if only_one and len(ues) > 1:
        raise too_many(file, recording, list(ues))
    make = packet_trace if recording.kind == "packets" else channel_trace
    return [make(file, source, recording, ue, rows) for ue, rows in ues.items()]
