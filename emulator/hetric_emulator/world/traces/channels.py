"""Channel traces: a UE's SINR over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from hetric.core.spelling import shown
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.numbers import read_numbers
from hetric_emulator.world.traces.table import Table
from hetric_emulator.world.traces.times import read_times
from hetric_emulator.world.traces.ues import in_direction, ue_names
lazy from hetric.core.radio.tables import CQI_BITS

_POSSIBLE = {"snr": (-60, 100), "cqi": (1, 15)}
_ANDROID_UNAVAILABLE = 2**31 - 1


@dataclass(frozen=True)
class ChannelTrace:
    """One UE's measured samples at increasing times from 0, with long gaps closed. Each holds until the next."""

    time_s: NDArray[np.float64]
    snr_db: NDArray[np.float64]
    duration_s: float
    """How long a replay takes, the last sample included."""
    recorded_s: float
    """From the file's first row to its last."""
    rows: int
    notes: tuple[str, ...]
    source: str
    ue: str

    def figures(self) -> dict[str, Any]:
        return {
            "replay_s": self.duration_s,
            "snr_samples": len(self.snr_db),
            "median_snr_db": float(np.median(self.snr_db)),
            "min_snr_db": float(self.snr_db.min()),
            "max_snr_db": float(self.snr_db.max()),
        }

    def summary(self) -> dict[str, Any]:
        about = {"kind": "channel", "source": self.source, "rows": self.rows, "duration_s": self.recorded_s}
        return about | ({"ue": self.ue} if self.ue else {}) | self.figures() | {"notes": list(self.notes)}


def channel_trace(file: TraceFile, source: str, recording: Recording, ue: str, rows: pl.DataFrame) -> ChannelTrace:
    stamps_s, repeats = np.unique(rows["time_s"].to_numpy(), return_counts=True)
    steps_s, notes = np.diff(stamps_s), [*file.notes]
    usual_s = float(np.sort(steps_s)[(len(steps_s) - 1) // 2]) if len(steps_s) else recording.step_s
    gaps = steps_s > max(file.options.max_gap_s, 5 * usual_s)
    if gaps.any():
        notes.append(
            f"Gaps without a sample, cut from a replay: {gaps.sum()}, of {steps_s[gaps].sum():.0f} s in all; "
            f"the longest is {steps_s.max():.0f} s."
        )
    if repeated := len(rows) - len(stamps_s):
        notes.append(f"Samples that repeat a timestamp, and share its step: {repeated}.")
    held_s = np.repeat(np.append(np.where(gaps, usual_s, steps_s), usual_s) / repeats, repeats)
    edges_s, snr_db = np.concatenate([[0], np.cumsum(held_s)]), rows["value"].to_numpy()
    replay_s = round(float(edges_s[-1]), 6)
    return ChannelTrace(edges_s[:-1], snr_db, replay_s, recording.span_s, recording.rows, (*notes,), source, ue)


def measured(
    table: Table,
    *,
    time_unit: str | None = None,
    sample_ms: float = 1000,
    zero_is_missing: bool = False,
    keep: pl.Series | bool = True,
) -> Recording:
    """Of a table of SINR or CQI. The keywords are what its source is known to do, where no option says otherwise."""
    file, options = table.file, table.file.options
    snr_db = _best_snr_db(table, zero_is_missing if options.zero_is_missing is None else options.zero_is_missing)
    names, told_by = ue_names(table)
    carriers = table.cells(column) if (column := table.column("carrier")) else pl.repeat("", len(table), eager=True)
    every = pl.DataFrame({"ue": names, "carrier": carriers, "value": snr_db})
    time_s, step_s = read_times(table, time_unit), (options.sample_ms or sample_ms) / 1000
    if time_s is None:
        time_s = every.select(pl.int_range(pl.len()).over("ue", "carrier") * step_s).to_series().to_numpy()
        file.notes.append(f"Without times, rows are taken to be {step_s * 1000:g} ms apart; sample_ms says otherwise.")
    samples = every.with_columns(time_s=time_s).filter(in_direction(table, either_will_do=True), keep)
    samples = samples.filter(pl.col("value").is_not_null(), pl.col("time_s").is_finite())
    if samples.is_empty():
        raise table.refuse("no row has both a time and a measurement")
    return Recording("channel", _one_carrier(file, samples), len(table), float(np.nanmax(time_s)), step_s, told_by)


def _one_carrier(file: TraceFile, samples: pl.DataFrame) -> pl.DataFrame:
    carrier, wanted = pl.col("carrier"), file.options.carrier
    known = samples["carrier"].unique().sort().head(8).to_list()
    if wanted is not None:
        if not samples["carrier"].eq(wanted).any():
            raise file.refuse(f"carrier: found nothing of {shown(wanted)}; the file has {', '.join(map(shown, known))}")
        return samples.filter(carrier == wanted)
    if len(known) > 1:
        file.notes.append(
            f"Of the carriers {', '.join(map(shown, known))}, each UE's first is read; carrier picks one."
        )
    return samples.filter(carrier == carrier.min().over("ue"))


def _best_snr_db(table: Table, zero_is_missing: bool) -> pl.Series:
    """From the best column that has any measurement."""
    options = table.file.options
    named = {"snr": options.snr_column, "cqi": options.cqi_column}
    roles = [role for role, name in named.items() if name] or list(named)
    candidates = [(role, column) for role in roles for column in table.columns(role, named[role])]
    if not candidates:
        raise table.lacks("SINR or CQI", "snr_column or cqi_column")
    for role, column in candidates:
        values = _measurements(table, column, role, zero_is_missing)
        if values.count():
            return values if role == "snr" else _cqi_as_snr_db(table, column, values)
    raise table.refuse("has no measurement in any row", column=candidates[0][1])


def _cqi_as_snr_db(table: Table, column: Heading, cqi: pl.Series) -> pl.Series:
    name = table.file.options.cqi_table
    if name is None and column.key.startswith(("nr", "5g", "csi")):
        raise table.refuse("an NR cell may use either CQI table; set cqi_table to qam64 or qam256", column=column)
    name = name or "qam64"
    table.file.notes.append(
        f"CQI is turned into the SINR at which Shannon's formula gives its spectral efficiency in the {name} table; "
        "cqi_table says otherwise."
    )
    bits = np.interp(cqi.to_numpy(), range(16), CQI_BITS[name])
    return pl.Series(10 * np.log10(2**bits - 1)).fill_nan(None)


def _measurements(table: Table, column: Heading, role: str, zero_is_missing: bool) -> pl.Series:
    values = read_numbers(table, column, role)
    values = values.set((values.abs() == _ANDROID_UNAVAILABLE).fill_null(False), None)
    counts = {"as empty": values.null_count()}
    if role == "cqi" or zero_is_missing:
        unmeasured = (values.is_between(0, 1, "left") if role == "cqi" else values == 0).fill_null(False)
        counts["as 0 for no measurement"], values = int(unmeasured.sum()), values.set(unmeasured, None)
    if role == "snr" and column.unit.startswith("lin"):
        table.file.notes.append("SINR is given as a ratio and was turned into dB.")
        values = 10 * values.clip(1e-30).log10()
    low, high = _POSSIBLE[role]
    impossible = ~values.is_between(low, high).fill_null(True)
    if impossible.sum() > values.count() / 2:
        what = "an SINR in dB" if role == "snr" else "a CQI"
        table.check(impossible, column, f"is not {what}, from {low} to {high}, nor are most others")
    counts[f"as outside {low} to {high}"], values = int(impossible.sum()), values.set(impossible, None)
    skipped = "".join(f"; skipped {count} {why}" for why, count in counts.items() if count)
    source = f"the column {column.name!r}" if column.name else "the file"
    table.file.notes.append(f"Samples in {source}: {values.count()}{skipped}.")
    return values
