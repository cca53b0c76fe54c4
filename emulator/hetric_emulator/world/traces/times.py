"""Finds a trace's times, in seconds."""

import re
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from hetric.core.spelling import shown
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.dates import read_dates
from hetric_emulator.world.traces.numbers import MISSING, are_numbers, read_numbers
from hetric_emulator.world.traces.table import Table

_UNIT_NAMES = {
    1.0: ("s", "sec", "secs", "seconds"),
    1e-3: ("ms", "msec", "msecs", "millis", "milliseconds"),
    1e-6: ("us", "μs", "usec", "usecs", "microseconds"),
    1e-9: ("ns", "nanoseconds"),
    60.0: ("min", "minutes"),
    3600.0: ("h", "hours"),
    86400.0: ("days",),
}
_UNIT_S = {name: seconds for seconds, names in _UNIT_NAMES.items() for name in names}
_EPOCH_S = (9e8, 5e9)
"""A count of seconds in this range is taken for a date: 1998 to 2128."""
_SPREADSHEET_DAYS = (36526, 55000)
MAX_SPAN_S = 10 * 365 * 86400


def time_column(table: Table) -> Heading | None:
    return table.column("time", table.file.options.time_column) or table.column("date") or table.column("delta")


def read_times(table: Table, unit: str | None = None) -> NDArray[np.float64] | None:
    """Each row's time from the earliest, NaN for a row without one. None if the file has no usable times.

    `unit` is the one that the source counts in, if that is known.
    """
    date, column = table.column("date"), time_column(table)
    if column is None:
        maybe = [h.name for h in table.headings if re.search("^time(?!adv|slot|out)|time$|stamp|clock|epoch", h.key)]
        if maybe and not table.file.options.sample_ms:
            raise table.refuse(f"if {shown(maybe[0])} holds the times, set time_column to it; if not, set sample_ms")
        return None
    table = table.with_cells(column, cells := table.cells(column).str.strip_suffix(column.unit).str.strip_chars())
    sample = cells.filter(~cells.str.to_lowercase().is_in(MISSING)).head(9)
    if sample.is_empty():
        raise table.refuse("has no times", column=column)
    if "e+" in sample[0].lower() and cells.n_unique() * 10 < len(cells):
        table.file.notes.append(f"A spreadsheet has rounded the times in {column.name!r} to {sample[0][:20]}.")
        return None
    if 2 * are_numbers(sample).sum() >= len(sample):
        time_s = _counted(table, column, unit)
    else:
        if date and date != column and len(sample[0].partition(":")[0].strip()) <= 2:
            table = table.with_cells(column, table.cells(date) + " " + cells.replace("", None))
        time_s = read_dates(table, column)
    known = time_s[np.isfinite(time_s)]
    if not len(known):
        raise table.refuse("has no times", column=column)
    if np.ptp(known) > MAX_SPAN_S:
        row = int(np.nanargmax(np.abs(time_s - np.median(known))))
        raise table.refuse("this time is over ten years from the others; mend it or set time_unit", row, column)
    _check_order(table, column, known)
    # A double holds an epoch to a quarter of a microsecond; what is finer is noise.
    relative_s: NDArray[np.float64] = np.round(time_s - known.min(), 6)
    return relative_s


def _counted(table: Table, column: Heading, unit: str | None) -> NDArray[np.float64]:
    values = read_numbers(table, column, "time")
    table.check(values.abs() > 1e30, column, "is not a possible time")
    counts = np.nancumsum(values.to_numpy()) if column.role == "delta" else values.to_numpy()
    distinct = np.unique(counts[np.isfinite(counts)])
    if not len(distinct):
        return counts
    return np.asarray(counts * _UNIT_S[table.file.options.time_unit or _unit(table, column, distinct, unit)])


def _unit(table: Table, column: Heading, distinct: NDArray[np.float64], of_source: str | None) -> str:
    for stated in (column.unit, column.key):
        if stated in _UNIT_S:
            return stated
    typical, span = np.median(distinct), np.ptp(distinct)
    for unit in ("s", "ms", "us", "ns"):
        if _EPOCH_S[0] < typical * _UNIT_S[unit] < _EPOCH_S[1] and span < typical / 10:
            return unit
    if _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1] and 0 < span < 1 and not of_source:
        raise table.refuse("may count seconds or a spreadsheet's days; set time_unit to s or days", 0, column)
    if of_source:
        return of_source
    step = np.median(np.diff(distinct)) if len(distinct) > 1 else 0
    if step > 60 or (step >= 5 and len(distinct) >= 10):
        problem = f"rows are {step:g} apart, which may be seconds or milliseconds; set time_unit to s, ms, us or ns"
        raise table.refuse(problem, column=column)
    table.file.notes.append(f"Times in {column.name!r} are taken to be in s, not ms; time_unit says otherwise.")
    return "s"


def _check_order(table: Table, column: Heading, known_s: NDArray[np.float64]) -> None:
    steps_s, notes = np.diff(known_s), table.file.notes
    if len(steps_s) and not steps_s.any() and table.column("snr") and not table.column("rnti"):
        raise table.refuse("every row has the same time", column=column)
    if backwards := int((steps_s < 0).sum()):
        number = table.column("number")
        in_order = number and (read_numbers(table, number, "length").diff() > 0).all()
        if in_order and max(2, len(steps_s) / 4) < backwards < len(steps_s):
            problem = "looks like the time since the previous packet; if it is, rename the column to Delta"
            raise table.refuse(problem, column=column)
        notes.append(f"Rows earlier than the one before, now sorted: {backwards}.")
    if len(known_s) < len(table):
        notes.append(f"Rows without a time, skipped: {len(table) - len(known_s)}.")
    if _EPOCH_S[0] < known_s.min() < _EPOCH_S[1]:
        start = datetime.fromtimestamp(known_s.min(), UTC)
        notes.append(f"The recording starts at {start:%Y-%m-%d %H:%M:%S}; a replay starts it at 0.")
