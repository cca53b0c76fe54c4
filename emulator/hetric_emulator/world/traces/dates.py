"""Turns a column of dates and times of day into seconds."""

import re
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl
lazy from dateutil import parser

from hetric.core.spelling import shown
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.numbers import MISSING
from hetric_emulator.world.traces.table import Table

_DAY_S, _HOUR_S = 86400, 3600
_NO_DATE = datetime(1970, 1, 1)
_FRACTION = r"(\d:\d\d:\d\d|[_ ]\d\d\.\d\d\.\d\d)[.,:](\d+)"
_DOTTED_CLOCK = re.compile(r"[_ ](\d\d)[.-](\d\d)[.-](\d\d)$")
_DAY_OF_YEAR = re.compile(r"\d{4}/\d{3} ")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d\d|\d{4})\b")
_MINUTES_SECONDS = re.compile(r"(\d\d?):(\d\d[.,]\d+)")
_ZONE_NAME = re.compile(r"(?<=[\dM]) (?![AP]M\b|UTC|GMT|Z$)([A-Z]{3,5}|[A-Z][A-Za-z. ]+(?:Time|zeit))$")


def read_dates(table: Table, column: Heading) -> NDArray[np.float64]:
    """Seconds since 1970, or since midnight for times without a date. NaN where a cell is empty."""
    cells, order = table.cells(column), table.file.options.date_order
    # Many rows share a second, and parsing a date is slow.
    fraction_s = ("0." + cells.str.extract(_FRACTION, 2)).cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    whole = cells.str.replace(_FRACTION, "$1")
    texts = whole.unique(maintain_order=True).to_list()
    index = whole.cast(pl.Enum(texts)).to_physical().to_numpy()
    day_first = order == "day-first" if order else _is_day_first(table, column, texts)
    zones = sorted({found[1] for text in texts if (found := _ZONE_NAME.search(text[-60:]))})
    if len(zones) > 1:
        raise table.refuse(f"mixes the time zones {zones[0]} and {zones[1]}; export the times in UTC", column=column)
    seconds = np.empty(len(texts))
    for at, text in enumerate(texts):
        try:
            seconds[at] = _seconds(text.removesuffix(zones[0]).strip() if zones else text, day_first)
        except ValueError, ArithmeticError:
            row = int(np.argmax(index == at))
            raise table.refuse(f"{shown(cells[row])} is not a date or time", row, column) from None
    time_s: NDArray[np.float64] = seconds[index] + fraction_s
    known = np.isfinite(time_s)
    if known.any() and time_s[known].max() < _DAY_S:
        period_s = _HOUR_S if any(map(_MINUTES_SECONDS.fullmatch, texts)) else _DAY_S
        time_s[known] = np.unwrap(time_s[known], period=period_s)
    elif known.any() and time_s[known].min() < _DAY_S:
        raise table.refuse("has no date, though other rows have", int(np.nanargmin(time_s)), column)
    return time_s


def _is_day_first(table: Table, column: Heading, texts: list[str]) -> bool:
    dates = {(int(found[1]), int(found[3])): found for text in texts if (found := _YEAR_LAST.match(text))}
    day_first, month_first = (any(date[part] > 12 for date in dates) for part in (0, 1))
    if day_first != month_first:
        return day_first
    # Within one day the order changes no interval, and dots are only written day first.
    if len(dates) < 2 or (not day_first and all(found[2] == "." for found in dates.values())):
        return True
    first, second, *_ = (found[0] for found in dates.values())
    problem = f"{first} and {second} may have the day or the month first; set date_order to day-first or month-first"
    raise table.refuse(problem, column=column)


def _seconds(text: str, day_first: bool) -> float:
    if text.lower() in MISSING:
        return np.nan
    if len(text) > 80 or not re.search(r"\d[-/:. ]\w", text):
        raise ValueError(text)
    if found := _MINUTES_SECONDS.fullmatch(text):
        return 60 * int(found[1]) + float(found[2].replace(",", "."))
    text = _DOTTED_CLOCK.sub(r" \1:\2:\3", text).replace("_", " ")
    text = re.sub(r"^(?=\d\d:\d\d:\d\d$)", "1970-01-01 ", text)
    try:
        moment = datetime.fromisoformat(re.sub(r"^(\d{4})[./](\d\d)[./]", r"\1-\2-", text))
    except ValueError:
        moment = _spelt_otherwise(text, day_first)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelt_otherwise(text: str, day_first: bool) -> datetime:
    if _DAY_OF_YEAR.match(text):
        return datetime.strptime(text, "%Y/%j %H:%M:%S")
    year_last = _YEAR_LAST.match(text)
    # The parser would take a bare number for a day, and swap day and month where the stated order does not fit.
    if re.fullmatch(r"[-+]?\d+\.\d+ ?\w*", text) or (year_last and int(year_last[3 if day_first else 1]) > 12):
        raise ValueError(text)
    return parser.parse(text, default=_NO_DATE, dayfirst=day_first and year_last is not None, tzinfos=_offset_s)


def _offset_s(zone: str | None, offset_s: int | None) -> int | None:
    if zone and offset_s is None:
        raise ValueError(zone)
    return offset_s
