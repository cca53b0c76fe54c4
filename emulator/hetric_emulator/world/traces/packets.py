"""Packet traces: when a UE sent how many bytes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from hetric.core.spelling import shown
from hetric_emulator.world.traces.addresses import uplink_packets
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.file import MAX_ROWS, Recording, TraceFile
from hetric_emulator.world.traces.numbers import read_numbers
from hetric_emulator.world.traces.table import Table
from hetric_emulator.world.traces.times import MAX_SPAN_S, read_times, time_column
from hetric_emulator.world.traces.ues import in_direction, ue_names

MAX_PACKET_BYTES = 2**31
_LONG_SILENCE_S = 60


@dataclass(frozen=True)
class PacketTrace:
    """One UE's uplink packets, in order. Time 0 and `duration_s` are the file's first and last packet either way."""

    time_s: NDArray[np.float64]
    length_bytes: NDArray[np.int64]
    duration_s: float
    replay_s: float
    """How long a replay takes. It is a little longer, to keep the last packet apart from the next pass's first."""
    rows: int
    notes: tuple[str, ...]
    source: str
    ue: str
    has_real_times: bool

    def figures(self) -> dict[str, Any]:
        return {"uplink_packets": len(self.time_s), "uplink_bytes": int(self.length_bytes.sum())}

    def summary(self) -> dict[str, Any]:
        about = {"kind": "packets", "source": self.source, "rows": self.rows, "duration_s": self.duration_s}
        return about | ({"ue": self.ue} if self.ue else {}) | self.figures() | {"notes": list(self.notes)}


def packet_trace(file: TraceFile, source: str, recording: Recording, ue: str, rows: pl.DataFrame) -> PacketTrace:
    time_s, length_bytes, notes = rows["time_s"].to_numpy(), rows["value"].cast(pl.Int64).to_numpy(), [*file.notes]
    if (longest_s := np.diff(time_s).max(initial=0)) > _LONG_SILENCE_S:
        notes.append(f"The UE's longest silence, kept in a replay, is {longest_s:.0f} s.")
    spans_s = recording.span_s, recording.span_s + recording.step_s
    return PacketTrace(time_s, length_bytes, *spans_s, recording.rows, (*notes,), source, ue, recording.has_real_times)


def packet_recording(file: TraceFile, every: pl.DataFrame, uplink: pl.DataFrame, told_by: str) -> Recording:
    """`every` has the `time_s` of each of the file's packets, and `uplink` those that UEs sent."""
    uplink = uplink.filter(pl.col("value") > 0, pl.col("time_s").is_finite()).select("ue", "time_s", "value")
    if uplink.is_empty():
        raise file.refuse("there are no uplink packets")
    span_s = float(np.nanmax(every["time_s"].to_numpy()))
    return Recording("packets", uplink, len(every), span_s, span_s / max(len(every) - 1, 1), told_by)


def captured(file: TraceFile, packets: pl.DataFrame) -> Recording:
    """Of IP packets in both directions, as `uplink_packets` takes them."""
    return packet_recording(file, packets, uplink_packets(file, packets), "address")


def timed_lengths(table: Table, time_unit: str | None = None) -> pl.DataFrame:
    """Each row's `time_s`, and its length as `value`."""
    column = table.column("length", table.file.options.length_column)
    if column is None:
        raise table.lacks("packet lengths", "length_column")
    length_bytes, time_s = read_lengths(table, column), read_times(table, time_unit)
    if time_s is None and (rounded := time_column(table)):
        raise table.refuse("a spreadsheet has rounded these times away; use the original file", 0, rounded)
    if time_s is None:
        raise table.lacks("times", "time_column")
    if length_bytes.null_count():
        table.file.notes.append(f"Rows without a length, skipped: {length_bytes.null_count()}.")
    return pl.DataFrame({"time_s": time_s, "value": length_bytes})


def read_lengths(table: Table, column: Heading) -> pl.Series:
    if column.unit not in ("", "b", "byte", "bytes", "octets", "bit", "bits"):
        raise table.refuse(f"lengths should be in bytes or bits, not {shown(column.unit)}", column=column)
    values = read_numbers(table, column, "length")
    values = (values / 8).ceil() if column.unit.startswith("bit") else values
    wrong = (values < 0) | (values > MAX_PACKET_BYTES) | (values > values.floor())
    table.check(wrong, column, "is not a packet's length in whole bytes")
    return values


def listed_packets(table: Table, time_unit: str | None = None, keep: pl.Series | bool = True) -> Recording:
    """Of a table without addresses, whose columns of UEs and directions say whose each packet is."""
    if table.file.options.ue_address or table.file.options.gateway_address:
        raise table.lacks("senders' addresses", "source_column")
    packets, (names, told_by) = timed_lengths(table, time_unit), ue_names(table)
    uplink = packets.with_columns(ue=names).filter(in_direction(table, either_will_do=False), keep)
    return packet_recording(table.file, packets, uplink, told_by)


def spread(file: TraceFile, intervals: pl.DataFrame, told_by: str) -> Recording:
    """Even packets of `size` bytes, from each `ue`'s total `bytes` between `start_s` and `end_s`."""
    intervals = intervals.drop_nulls().with_columns(pl.col("start_s", "end_s") - pl.col("start_s").min())
    start_s, end_s, total, size = (intervals[name].to_numpy() for name in ("start_s", "end_s", "bytes", "size"))
    if not ((start_s <= end_s) & (end_s < MAX_SPAN_S) & (total >= 0) & (total < 2**50) & (size < 2**50)).all():
        raise file.refuse("an interval ends before it starts, or has an impossible time or count of bytes")
    if not total.sum():
        raise file.refuse("there are no uplink packets")
    size = np.ceil(size.clip(max(total.sum() / MAX_ROWS, 1)))
    counts = np.ceil(total / size).astype(np.int64)
    of = np.repeat(np.arange(len(counts)), counts)
    nth = np.arange(len(of)) - (counts.cumsum() - counts)[of]
    time_s, value = (
        start_s[of] + (end_s - start_s)[of] * nth / counts[of],
        (total[of] - nth * size[of]).clip(1, size[of]),
    )
    file.notes.append("The file has totals for intervals, which are spread over them as even packets.")
    packets = pl.DataFrame({"ue": intervals["ue"].gather(of), "time_s": time_s, "value": value})
    return Recording("packets", packets, len(intervals), round(float(end_s.max()), 6), 0, told_by, has_real_times=False)
