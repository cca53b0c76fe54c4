"""Packet traces: when a UE sent how many bytes."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.spelling import shown
from hetric_emulator.world.traces.addresses import sent_by_ue
from hetric_emulator.world.traces.numbers import read_numbers
from hetric_emulator.world.traces.options import PacketColumns
from hetric_emulator.world.traces.table import Table
from hetric_emulator.world.traces.times import read_times

MAX_PACKET_BYTES = 2**31
_LONG_SILENCE_S = 60


@dataclass(frozen=True)
class PacketTrace:
    """The uplink packets of a capture, in order. Time 0 and `duration_s` are its first and last packet either way."""

    time_s: NDArray[np.float64]
    length_bytes: NDArray[np.int64]
    duration_s: float
    rows: int
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {
            "kind": "packets",
            "rows": self.rows,
            "duration_s": self.duration_s,
            "uplink_packets": len(self.time_s),
            "uplink_bytes": int(self.length_bytes.sum()),
            "notes": list(self.notes),
        }


def read_packet_trace(path: str | PathLike[str], options: PacketColumns | None = None) -> PacketTrace:
    """Raises InvalidArgument, naming the line and column, rather than guess at a value."""
    options = options or PacketColumns()
    return packet_trace(Table(path, options), options)


def packet_trace(table: Table, options: PacketColumns) -> PacketTrace:
    length_bytes = _lengths(table, options)
    time_s = read_times(table, options)
    if time_s is None and (column := table.column("time", options.time_column)):
        raise table.refuse("a spreadsheet has rounded these times away; use the original file", 0, column)
    if time_s is None:
        raise table.lacks("times", "time_column")
    if without_length := int(np.isnan(length_bytes).sum()):
        table.notes.append(f"Rows without a length, skipped: {without_length}.")
    uplink = np.flatnonzero(sent_by_ue(table, options, length_bytes) & (length_bytes > 0) & np.isfinite(time_s))
    if not len(uplink):
        raise table.refuse("there are no uplink packets")
    uplink = uplink[np.argsort(time_s[uplink], kind="stable")]
    longest_s = np.diff(time_s[uplink]).max(initial=0)
    if longest_s > _LONG_SILENCE_S:
        table.notes.append(f"The UE's longest silence, kept in a replay, is {longest_s:.0f} s.")
    duration_s = float(np.nanmax(time_s))
    return PacketTrace(
        time_s[uplink], length_bytes[uplink].astype(np.int64), duration_s, len(table), tuple(table.notes)
    )


def _lengths(table: Table, options: PacketColumns) -> NDArray[np.float64]:
    column = table.column("length", options.length_column)
    if column is None:
        raise table.lacks("packet lengths", "length_column")
    if column.unit not in ("", "b", "byte", "bytes", "octets", "bit", "bits"):
        raise table.refuse(f"lengths should be in bytes or bits, not {shown(column.unit)}", column=column)
    length_bytes = read_numbers(table, column, "length", options.decimal)
    if column.unit.startswith("bit"):
        length_bytes = np.ceil(length_bytes / 8)
    wrong = (length_bytes < 0) | (length_bytes > MAX_PACKET_BYTES) | (length_bytes > np.floor(length_bytes))
    if wrong.any():
        row = int(np.argmax(wrong))
        raise table.refuse(f"{shown(table.cells(column)[row])} is not a packet's length in whole bytes", row, column)
    return length_bytes
