"""Finds a trace's times, in seconds."""

from datetime import UTC, datetime
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.dates import read_dates
from hetric_emulator.world.traces.numbers import MISSING, is_number, read_numbers
from hetric_emulator.world.traces.options import TraceColumns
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
_MAX_SPAN_S = 10 * 365 * 86400


def read_times(table: Table, options: TraceColumns) -> NDArray[np.float64] | None:
    """Each row's time from the earliest, NaN for a row without one. None if the file has no usable times."""
    date = table.column("date")
    column = table.column("time", options.time_column) or date or table.column("delta")
    if column is None:
        return None
    cells = table.cells(column)
    sample = list(islice((cell for cell in cells if cell.strip().lower() not in MISSING), 9))
    if not sample:
        raise table.refuse("has no times", column=column)
    if "e+" in sample[0].lower() and len(set(cells)) * 10 < len(cells):
        table.notes.append(f"A spreadsheet has rounded the times in {column.name!r} to {sample[0].strip()[:20]}.")
        return None
    if 2 * sum(map(is_number, sample)) >= len(sample):
        time_s = _counted(table, column, options)
    else:
        if date and date != column and len(sample[0].partition(":")[0].strip()) <= 2:
            cells = [
                f"{day.strip()} {clock.strip()}" if clock.strip() else ""
                for day, clock in zip(table.cells(date), cells, strict=True)
            ]
        time_s = read_dates(table, column, cells, options.date_order)
    known = time_s[np.isfinite(time_s)]
    if not len(known):
        raise table.refuse("has no times", column=column)
    if (known.max() - known.min()) > _MAX_SPAN_S:
        row = int(np.nanargmax(np.abs(time_s - np.median(known))))
        raise table.refuse("this time is over ten years from the others; mend it or set time_unit", row, column)
    _check_order(table, column, known, options)
    # A double holds an epoch to a quarter of a microsecond; what is finer is noise.
    relative_s: NDArray[np.float64] = np.round(time_s - known.min(), 6)
    return relative_s


def _counted(table: Table, column: Heading, options: TraceColumns) -> NDArray[np.float64]:
    counts = read_numbers(table, column, "time", options.decimal)
    if (wrong := np.abs(counts) > 1e30).any():
        raise table.refuse("is not a possible time", int(np.argmax(wrong)), column)
    if column.role == "delta":
        counts = np.nancumsum(counts)
    if np.isnan(counts).all():
        return counts
    unit = options.time_unit or _unit(table, column, float(np.nanmedian(counts)), np.nanmax(counts) - np.nanmin(counts))
    return counts * _UNIT_S[unit]


def _unit(table: Table, column: Heading, typical: float, span: float) -> str:
    for stated in (column.unit, column.key):
        if stated in _UNIT_S:
            return stated
    for unit in ("s", "ms", "us", "ns"):
        if _EPOCH_S[0] < typical * _UNIT_S[unit] < _EPOCH_S[1] and span < typical / 10:
            return unit
    if _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1] and 0 < span < 1:
        raise table.refuse("may count seconds or a spreadsheet's days; set time_unit to s or days", 0, column)
    # The metrics files of srsRAN 4G count milliseconds without saying so.
    unit = "ms" if {"dlbrate", "ulbrate"} <= {h.key for h in table.headings} else "s"
    table.notes.append(f"Times in {column.name!r} are taken to be in {unit}; time_unit says otherwise.")
    return unit


def _check_order(table: Table, column: Heading, known_s: NDArray[np.float64], options: TraceColumns) -> None:
    steps_s = np.diff(known_s)
    if len(steps_s) and not steps_s.any() and table.column("snr"):
        raise table.refuse("every row has the same time", column=column)
    if backwards := int((steps_s < 0).sum()):
        number = table.column("number")
        in_order = number and (np.diff(read_numbers(table, number, "length", options.decimal)) > 0).all()
        if in_order and max(2, len(steps_s) / 4) < backwards < len(steps_s):
            problem = "looks like the time since the previous packet; if it is, rename the column to Delta"
            raise table.refuse(problem, column=column)
        table.notes.append(f"Rows earlier than the one before, now sorted: {backwards}.")
    if repeated := len(known_s) - len(np.unique(known_s)):
        table.notes.append(f"Rows that repeat a timestamp, all kept: {repeated}.")
    if len(known_s) < len(table):
        table.notes.append(f"Rows without a time, skipped: {len(table) - len(known_s)}.")
    if _EPOCH_S[0] < known_s.min() < _EPOCH_S[1]:
        start = datetime.fromtimestamp(known_s.min(), UTC)
        table.notes.append(f"The recording starts at {start:%Y-%m-%d %H:%M:%S}; a replay starts it at 0.")
