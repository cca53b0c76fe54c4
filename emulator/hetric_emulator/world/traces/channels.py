"""Channel traces: a UE's SINR over time."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.spelling import has_decimal_comma, shown
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.numbers import read_numbers
from hetric_emulator.world.traces.options import ChannelColumns
from hetric_emulator.world.traces.table import Table
from hetric_emulator.world.traces.times import read_times

_POSSIBLE = {"snr": (-60, 100), "cqi": (1, 15)}
_ANDROID_UNAVAILABLE = 2**31 - 1
_CQI_BITS_PER_SYMBOL = (
    *(0.1523, 0.2344, 0.3770, 0.6016, 0.8770, 1.1758, 1.4766, 1.9141),
    *(2.4063, 2.7305, 3.3223, 3.9023, 4.5234, 5.1152, 5.5547),
)
"""For CQI 1 to 15, from 3GPP TS 36.213, table 7.2.3-1."""


@dataclass(frozen=True)
class ChannelTrace:
    """Measured samples at increasing times from 0, with long gaps closed. Each holds until the next."""

    time_s: NDArray[np.float64]
    snr_db: NDArray[np.float64]
    duration_s: float
    """How long a replay takes, the last sample included."""
    recorded_s: float
    """From the file's first row to its last."""
    rows: int
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {
            "kind": "channel",
            "rows": self.rows,
            "duration_s": self.recorded_s,
            "replay_s": self.duration_s,
            "snr_samples": len(self.snr_db),
            "median_snr_db": float(np.median(self.snr_db)),
            "min_snr_db": float(self.snr_db.min()),
            "max_snr_db": float(self.snr_db.max()),
            "notes": list(self.notes),
        }


def read_channel_trace(path: str | PathLike[str], options: ChannelColumns | None = None) -> ChannelTrace:
    """Raises InvalidArgument, naming the line and column, rather than guess at a value."""
    options = options or ChannelColumns()
    return channel_trace(Table(path, options), options)


def channel_trace(table: Table, options: ChannelColumns) -> ChannelTrace:
    snr_db = _best_snr_db(table, options)
    time_s = read_times(table, options)
    sample_ms = options.sample_ms or (250 if any(map(_is_colosseum, table.headings)) else 1000)
    if time_s is None:
        time_s = np.arange(len(table)) * sample_ms / 1000
        table.notes.append(f"Without times, rows are taken to be {sample_ms:g} ms apart; sample_ms says otherwise.")
    used = np.flatnonzero(np.isfinite(snr_db) & np.isfinite(time_s) & _rows_of_ue(table, options.imsi))
    if not len(used):
        raise table.refuse("no row has both a time and a measurement")
    used = used[np.argsort(time_s[used], kind="stable")]
    replay_s = _replay_times(table, time_s[used], sample_ms, options.max_gap_s)
    return ChannelTrace(
        replay_s[:-1],
        snr_db[used],
        round(float(replay_s[-1]), 6),
        float(np.nanmax(time_s)),
        len(table),
        tuple(table.notes),
    )


def _is_colosseum(column: Heading) -> bool:
    return column.key == "ulsinr" and not column.unit.startswith("lin")


def _best_snr_db(table: Table, options: ChannelColumns) -> NDArray[np.float64]:
    """From the best column that has any measurement."""
    named = {"snr": options.snr_column, "cqi": options.cqi_column}
    roles = [role for role, name in named.items() if name] or list(named)
    candidates = [(role, column) for role in roles for column in table.columns(role, named[role])]
    if not candidates:
        raise table.lacks("SINR or CQI", "snr_column or cqi_column")
    for role, column in candidates:
        values = _measurements(table, column, role, options)
        if np.isnan(values).all():
            continue
        if role == "snr":
            return values
        table.notes.append("CQI is turned into the SINR at which Shannon's formula gives its spectral efficiency.")
        snr_db: NDArray[np.float64] = 10 * np.log10(2 ** np.interp(values, range(1, 16), _CQI_BITS_PER_SYMBOL) - 1)
        return snr_db
    raise table.refuse("has no measurement in any row", column=candidates[0][1])


def _measurements(table: Table, column: Heading, role: str, options: ChannelColumns) -> NDArray[np.float64]:
    values, cells = read_numbers(table, column, role, options.decimal), table.cells(column)
    if not column.name and not options.decimal and _may_be_two_columns(cells):
        problem = (
            f"{shown(cells[0])} may be a time and a value; add a header such as time,sinr, or set decimal to comma"
        )
        raise table.refuse(problem, 0)
    values[np.abs(values) == _ANDROID_UNAVAILABLE] = np.nan
    counts = {"as empty": int(np.isnan(values).sum())}
    if role == "cqi" or (_is_colosseum(column) if options.zero_is_missing is None else options.zero_is_missing):
        unmeasured = (values >= 0) & (values < 1) if role == "cqi" else values == 0
        counts["as 0 for no measurement"] = int(unmeasured.sum())
        values[unmeasured] = np.nan
    # ns-3's LTE statistics, whose header starts with %, give SINR as a ratio.
    is_ns3 = table.headings[0].name.startswith("%") and table.column("imsi") and not column.unit
    if role == "snr" and (column.unit.startswith("lin") or is_ns3):
        table.notes.append("SINR is given as a ratio and was turned into dB.")
        values = 10 * np.log10(np.maximum(values, 1e-30))
    low, high = _POSSIBLE[role]
    impossible = (values < low) | (values > high)
    if impossible.sum() > (~np.isnan(values)).sum() / 2:
        row, what = int(np.argmax(impossible)), "an SINR in dB" if role == "snr" else "a CQI"
        raise table.refuse(f"{shown(cells[row])} is not {what}, from {low} to {high}, nor are most others", row, column)
    counts[f"as outside {low} to {high}"] = int(impossible.sum())
    values[impossible] = np.nan
    source = f"the column {column.name!r}" if column.name else "the file"
    skipped = "".join(f"; skipped {count} {why}" for why, count in counts.items() if count)
    table.notes.append(f"Samples in {source}: {np.isfinite(values).sum()}{skipped}.")
    return values


def _may_be_two_columns(cells: list[str]) -> bool:
    """Whether lines such as `3,17` count upwards before the comma, as times would."""
    if len(cells) < 3 or not all(has_decimal_comma(cell.strip()) for cell in cells):
        return False
    return bool((np.diff([float(cell.partition(",")[0]) for cell in cells]) > 0).all())


def _rows_of_ue(table: Table, imsi: str | None) -> NDArray[np.bool_]:
    column = table.column("imsi")
    imsis = [cell.strip().lstrip("0") for cell in table.cells(column)] if column else []
    known = sorted(set(imsis) - {""})
    if imsi is not None:
        if imsi.lstrip("0") not in known:
            raise table.refuse(
                f"imsi: no row has {shown(imsi)}; the file has {', '.join(map(shown, known[:8])) or 'none'}"
            )
        return np.array([cell == imsi.lstrip("0") for cell in imsis])
    if len(known) > 1:
        table.notes.append(f"The samples of {len(known)} IMSIs are merged; imsi picks one.")
    elif (rnti := table.column("rnti")) and (count := len(set(table.cells(rnti)) - {""})) > 1:
        table.notes.append(f"The {count} RNTIs are taken to be one UE that attached again.")
    return np.ones(len(table), np.bool_)


def _replay_times(table: Table, time_s: NDArray[np.float64], sample_ms: float, max_gap_s: float) -> NDArray[np.float64]:
    """When each sample starts, and then when the last one ends."""
    stamps_s, repeats = np.unique(time_s, return_counts=True)
    steps_s = np.diff(stamps_s)
    usual_s = float(np.sort(steps_s)[(len(steps_s) - 1) // 2]) if len(steps_s) else sample_ms / 1000
    gaps = steps_s > max(max_gap_s, 5 * usual_s)
    if gaps.any():
        table.notes.append(
            f"Gaps without a sample, cut from a replay: {gaps.sum()}, of {steps_s[gaps].sum():.0f} s in all; "
            f"the longest is {steps_s.max():.0f} s."
        )
    # Samples that share a timestamp share its step.
    held_s = np.repeat(np.append(np.where(gaps, usual_s, steps_s), usual_s) / repeats, repeats)
    return np.concatenate([[0], np.cumsum(held_s)])
