"""Reads a trace whose kind is not known beforehand."""

from collections.abc import Mapping
from os import PathLike

from hetric.core.errors import InvalidArgument
from hetric.core.schema import parse
from hetric_emulator.world.traces.channels import ChannelTrace, channel_trace
from hetric_emulator.world.traces.options import ChannelColumns, PacketColumns
from hetric_emulator.world.traces.packets import PacketTrace, packet_trace
from hetric_emulator.world.traces.table import Table


def read_trace(path: str | PathLike[str], options: Mapping[str, object]) -> PacketTrace | ChannelTrace:
    """An option that only one kind of trace has settles the kind. Otherwise the file's columns do."""
    not_packets = options.keys() - PacketColumns.model_fields
    not_channel = options.keys() - ChannelColumns.model_fields
    if not_packets and not_channel:
        raise InvalidArgument(f"{min(not_channel)} is for packet traces and {min(not_packets)} for channel traces")
    if not_packets:
        channel = parse(ChannelColumns, options)
        return channel_trace(Table(path, channel), channel)
    packets = parse(PacketColumns, options)
    table = Table(path, packets)
    has_channel = table.column("snr") or table.column("cqi")
    if not_channel or (table.column("length") and (table.column("source") or not has_channel)):
        return packet_trace(table, packets)
    if not has_channel:
        raise table.lacks("packet lengths, SINR or CQI", "length_column, snr_column or cqi_column")
    return channel_trace(table, parse(ChannelColumns, options))
