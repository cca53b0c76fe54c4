"""Turns a column of text into numbers, whichever decimal mark it was saved with."""

lazy import polars as pl

from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.table import Table

MISSING = ["", "-", "--", "\u2013", "\u2014", "n/a", "na", "#n/a", "nan", "-nan", "null", "none"]
_MAY_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPS = {".": "[ ',]", ",": "[ '.]"}
_NUMBER = {
    mark: rf"^[-+]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)?|inf(inity)?)$"
    for mark, group in _GROUPS.items()
}


def read_numbers(table: Table, column: Heading, role: str) -> pl.Series:
    """The column's values, null where a cell says that there is none."""
    cells, decimal = table.cells(column), table.file.options.decimal
    values = cells.cast(pl.Float64, strict=False)
    # Most columns are plain, and no mark in them can be one for thousands.
    if not values.null_count() and decimal != "comma" and not cells.str.contains(_MAY_BE_THOUSANDS).any():
        return values.fill_nan(None)
    text = _plain(cells)
    mark = {"point": ".", "comma": ","}[decimal] if decimal else _decimal_mark(table, column, role, text)
    values = text.str.replace_all(_GROUPS[mark], "").str.replace(",", ".").cast(pl.Float64, strict=False)
    wrong = ~text.is_in(MISSING) & (values.is_null() | ~text.str.contains(_NUMBER[mark]))
    table.check(wrong & ~text.str.contains(r"^[-+]?\d+[.,]\d+$"), column, "is not a number")
    table.check(wrong, column, "is not a number here: the column mixes decimal marks")
    return values.fill_nan(None)


def are_numbers(cells: pl.Series) -> pl.Series:
    return _plain(cells).str.contains("|".join(_NUMBER.values()))


def _plain(cells: pl.Series) -> pl.Series:
    text = cells.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(",").str.replace("\u2212", "-")
    return text.str.replace(r"(\d) ?(db|bytes?|b)$", "$1")


def _proven_mark(text: pl.Series) -> str | None:
    """The decimal mark, from the first cell that is a number under one mark only."""
    point, comma = (text.str.contains(_NUMBER[mark]) for mark in ".,")
    return next((",."[is_point] for is_point in point.filter(point != comma).head(1)), None)


def _decimal_mark(table: Table, column: Heading, role: str, text: pl.Series) -> str:
    if proven := _proven_mark(text):
        return proven
    is_marked = text.str.contains(_MAY_BE_THOUSANDS)
    if not is_marked.any():
        return "."
    # Every marked cell looks like 1,234. What the column measures often settles it.
    seen, other = ",." if "," in text.filter(is_marked)[0] else ".,"
    if role == "length":
        return seen if (is_marked & text.str.ends_with("000")).all() else other
    if role != "time":
        return seen
    for neighbour in table.columns("snr"):
        if proven := _proven_mark(_plain(table.cells(neighbour))):
            return proven
    if seen == "," or not (table.separator == "," or is_marked.all()):
        table.check(is_marked, column, "may have a decimal or a thousands mark; set decimal to point or comma")
    return "."
