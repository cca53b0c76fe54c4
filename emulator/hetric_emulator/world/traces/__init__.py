"""Recorded packet and channel traces."""

from hetric_emulator.world.traces.channels import ChannelTrace, read_channel_trace
from hetric_emulator.world.traces.options import ChannelColumns, PacketColumns
from hetric_emulator.world.traces.packets import PacketTrace, read_packet_trace

__all__ = ["ChannelColumns", "ChannelTrace", "PacketColumns", "PacketTrace", "read_channel_trace", "read_packet_trace"]
