"""Turns a column of text into numbers, whichever decimal mark it was saved with."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from hetric.core.spelling import may_be_thousands, shown
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.table import Table

MISSING = {"", "-", "--", "\u2013", "\u2014", "n/a", "na", "#n/a", "nan", "-nan", "null", "none"}
_UNIT_IN_CELL = {"snr": " ?db$", "length": " ?(bytes?|b)$"}


def _pattern(decimal: str) -> re.Pattern[str]:
    group = "[ ',]" if decimal == "." else "[ '.]"
    return re.compile(rf"[-+]?([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)([{decimal}]\d*)?(e[-+]?\d+)?|[-+]?inf(inity)?")


_NUMBER = {".": _pattern("."), ",": _pattern(",")}


def read_numbers(table: Table, column: Heading, role: str, decimal: str | None) -> NDArray[np.float64]:
    """The column's values, with NaN where a cell says that there is none."""
    cells = table.cells(column)
    mark = {"point": ".", "comma": ","}[decimal] if decimal else _decimal_mark(table, column, role)
    if mark == ".":
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            pass
    values: dict[str, float] = {}
    for cell in dict.fromkeys(cells):
        try:
            values[cell] = _number(_plain(cell, role), mark)
        except ValueError:
            other = " here: the column mixes decimal marks" if re.fullmatch(r"[-+]?\d+[.,]\d+", cell) else ""
            raise table.refuse(f"{shown(cell)} is not a number{other}", cells.index(cell), column) from None
    return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_plain(cell, "")) for pattern in _NUMBER.values())


def _plain(cell: str, role: str) -> str:
    text = unicodedata.normalize("NFKC", cell).strip().rstrip(",").lower().replace("\u2212", "-")
    return re.sub(_UNIT_IN_CELL[role], "", text) if role in _UNIT_IN_CELL else text


def _number(text: str, mark: str) -> float:
    if text in MISSING:
        return np.nan
    if not _NUMBER[mark].fullmatch(text):
        raise ValueError(text)
    return float(re.sub(f"[ '{',' if mark == '.' else '.'}]", "", text).replace(",", "."))


def _proven_mark(cells: list[str], role: str) -> str | None:
    """The decimal mark, from the first cell that is a number under one mark only."""
    for cell in cells:
        if "." in cell or "," in cell:
            text = _plain(cell, role)
            fits = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
            if len(fits) == 1:
                return fits[0]
    return None


def _decimal_mark(table: Table, column: Heading, role: str) -> str:
    cells = table.cells(column)
    if proven := _proven_mark(cells, role):
        return proven
    marked = [cell for cell in cells if ("." in cell or "," in cell) and may_be_thousands(_plain(cell, role))]
    if not marked:
        return "."
    # Every marked cell looks like 1,234. What the column measures often settles it.
    seen, other = (",", ".") if "," in marked[0] else (".", ",")
    if role == "length":
        all_whole = len(marked) == len(cells) and all(_plain(cell, role).endswith("000") for cell in marked)
        return seen if all_whole else other
    if role != "time":
        return seen
    for neighbour in table.columns("snr"):
        if proven := _proven_mark(table.cells(neighbour), "snr"):
            return proven
    if seen == "." and (table.separator == "," or len(marked) == len(cells)):
        return "."
    problem = f"{shown(marked[0])} may have a decimal or a thousands mark; set decimal to point or comma"
    raise table.refuse(problem, cells.index(marked[0]), column)
