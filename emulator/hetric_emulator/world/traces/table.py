"""Finds the table in a text file: its separator, its header, and the rows that hold data."""

import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
lazy from _csv import Reader

from hetric.core.errors import InvalidArgument
from hetric.core.spelling import shown, suggestion
from hetric.files import read_bytes
from hetric_emulator.world.traces.columns import Heading, heading
from hetric_emulator.world.traces.options import TraceColumns

MAX_TRACE_BYTES = 256 * 2**20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2000
_HEADER_WITHIN_LINES = 100
_SEPARATORS = ",;\t| "
_LONE_VALUE = re.compile(
    r"""[\s"]*([-+\u2212]?(?:\d*[.,])?\d+(?:e[-+]?\d+)?(?: ?db)?|-|#?n/?a|nan|-?inf\w*)[\s",;]*""", re.IGNORECASE
)
_ONLY_FIGURES = re.compile(r"\d[\d\W]*")
_TOTALS = {"total", "totals", "sum", "mean", "average"}


def _split(lines: Iterable[str], separator: str) -> Reader:
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


class Table:
    """The cells, as text, of the columns that have a known role or that `options` names."""

    def __init__(self, path: str | PathLike[str], options: TraceColumns) -> None:
        self.path = Path(path)
        self.notes: list[str] = []
        self.lines = array("l")
        self.separator = ";"
        self.headings: list[Heading] = []
        self._named = {name.strip().lower() for option, name in options if option.endswith("_column") and name}
        content = read_bytes(self.path, MAX_TRACE_BYTES)
        if b"\0" in content[:1024]:
            raise self.refuse("not UTF-8 text; export a capture or a spreadsheet as CSV in UTF-8")
        # Only numbers, names of columns and addresses are read, so a stray byte in a remark does no harm.
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace")
        top = list(islice(text, _HEADER_WITHIN_LINES))
        start = self._find_header(top)
        if titles := sum(bool(line.strip(' \t\n,;"')) for line in top[:start]) - any(h.name for h in self.headings):
            self.notes.append(f"Lines above the data, taken for titles: {titles}.")
        self._cells: dict[int, list[str]] = {h.position: [] for h in self.headings if self._is_wanted(h)}
        text.seek(0)
        self._read_rows(islice(text, start, None), start, cut_off=not content.endswith((b"\n", b"\r")))
        if not self.lines:
            raise self.refuse("there are no rows below the header")

    def __len__(self) -> int:
        return len(self.lines)

    def refuse(self, problem: str, row: int | None = None, column: Heading | None = None) -> InvalidArgument:
        place = "" if row is None else f", line {self.lines[row]}"
        return InvalidArgument(
            f"{self.path}{place}: {f'column {shown(column.name)}: ' if column and column.name else ''}{problem}"
        )

    def cells(self, column: Heading) -> list[str]:
        return self._cells[column.position]

    def columns(self, role: str, name: str | None = None) -> list[Heading]:
        """The column called `name`, or else those that could play `role`, best first."""
        if name is None:
            return sorted((h for h in self.headings if h.role == role), key=lambda h: h.rank)
        found = [h for h in self.headings if h.name.lower() == name.strip().lower()]
        if not found:
            names = [h.name for h in self.headings if h.name]
            raise self.refuse(f"{role}_column: there is no column {shown(name)}; {suggestion(name, names)}")
        return found[:1]

    def column(self, role: str, name: str | None = None) -> Heading | None:
        return next(iter(self.columns(role, name)), None)

    def lacks(self, what: str, option: str) -> InvalidArgument:
        names = ", ".join(shown(h.name) for h in self.headings[:40] if h.name)
        return self.refuse(f"found no column of {what} among {names}; name it with {option}")

    def _is_wanted(self, column: Heading) -> bool:
        return bool(column.role) or column.name.lower() in self._named

    def _find_header(self, top: list[str]) -> int:
        """Choose the line and separator that give the most known names. Returns how many lines precede the data."""
        best, start = (0, 0), 0
        for number, line in enumerate(top, 1):
            if self.headings and _ONLY_FIGURES.fullmatch(line):
                break
            for separator in _SEPARATORS:
                try:
                    names = next(_split([line.lstrip("#% ") if separator == " " else line], separator), [])
                except csv.Error:
                    continue
                if len(names) > MAX_COLUMNS and separator != " ":
                    raise self.refuse(f"line {number} has more than the limit of {MAX_COLUMNS} columns")
                headings = [heading(*item) for item in enumerate(names[:MAX_COLUMNS])]
                known = [h for h in headings if self._is_wanted(h)]
                has_values = any(h.role in ("length", "snr", "cqi") or h.name.lower() in self._named for h in known)
                # Prose splits at its spaces too, so such a line has to be mostly known names.
                if separator == " " and (len(known) < 2 or (len(known) < len(names) / 2 and line.startswith("#"))):
                    continue
                score = (int(has_values), len(known))
                if known and (score > best or (score == best and number > start and len(known) == 1)):
                    best, start, self.headings = score, number, headings
                    self.separator = separator if len(names) > 1 else ";"
        if not best[0] and best[1] < 2 and (first := self._first_lone_value(top)) is not None:
            self.separator, self.headings = ";", [Heading(0, "", "", "", "snr", 0)]
            self.notes.append("One value a line, taken as SINR in dB.")
            return first
        if not self.headings:
            first_line = next((line.strip() for line in top if line.strip()), None)
            if first_line is None:
                raise self.refuse("the file is empty")
            raise self.refuse(
                f"found no known column names; the file starts {shown(first_line)}. A trace needs a header such as "
                "time,length or time,sinr, or its own names given as time_column and length_column or snr_column"
            )
        if unnamed := sum(not h.name for h in self.headings):
            self.notes.append(f"Unnamed columns ignored: {unnamed}.")
        return start

    @staticmethod
    def _first_lone_value(top: list[str]) -> int | None:
        """Where the values start, in a file that is one value a line below any titles."""
        lines = [(at, line) for at, line in enumerate(top) if line.strip(' \t\n,;"') and not line.startswith("#")]
        values = [at for at, line in lines if _LONE_VALUE.fullmatch(line[:100])]
        if not values or len(values) < sum(at >= values[0] for at, _ in lines) / 2:
            return None
        # A title has words in it. Anything else above the first value is a value written wrongly.
        return next(at for at, line in lines if at == values[0] or not re.search(r"[^\W\d]{2}", line))

    def _records(self, lines: Iterator[str], start: int) -> Iterator[tuple[int, list[str]]]:
        reader, line = _split(lines, self.separator), start + 1
        try:
            for row in reader:
                following = start + reader.line_num + 1
                if following - line > 1 and self._swallowed_rows(row):
                    raise csv.Error("a quote is opened and not closed")
                yield line, row
                line = following
        except csv.Error as error:
            problem = str(error).replace(
                "field larger than field limit", "a quote is not closed, or a cell is too long"
            )
            raise InvalidArgument(f"{self.path}, line {line}: {problem}") from None

    def _swallowed_rows(self, row: list[str]) -> bool:
        """Whether a cell that spans lines looks like rows of the table, not like a remark."""
        spans = (cell.partition("\n")[2].count(self.separator) for cell in row if "\n" in cell)
        return len(row) != len(self.headings) or any(count >= len(self.headings) - 1 for count in spans)

    def _read_rows(self, lines: Iterator[str], start: int, cut_off: bool) -> None:
        width, names = len(self.headings), [h.name for h in self.headings]
        keep = [(position, cells.append) for position, cells in self._cells.items()]
        # With these separators, a surplus cell may be the second half of a number or a date.
        strict = self.separator in ", " and not self.headings[-1].key.endswith("info")
        short = False
        odd_starts = {"", names[0], *_TOTALS, *map(str.title, _TOTALS), *map(str.upper, _TOTALS)}
        for line, row in self._records(lines, start):
            if len(row) != width or not self.lines or row[0] in odd_starts or row[0][0] in "#\t":
                if not "".join(row).strip(" \t,") or (
                    row[0].startswith(("#", "```")) and not row[0].endswith(("N/A", "!"))
                ):
                    continue
                if self._is_not_data(row, names, line):
                    continue
                surplus = (strict or width == 1) and any(cell.strip() for cell in row[width:])
                if surplus or (self.separator == " " and strict and len(row) < width):
                    raise InvalidArgument(
                        f"{self.path}, line {line}: has {len(row)} cells, but the header has {width}; "
                        "put quotes around a value that holds the separator, such as a decimal comma"
                    )
            short = len(row) < width
            if short:
                row += [""] * width
            if len(self.lines) == MAX_ROWS:
                raise self.refuse(f"more than the limit of {MAX_ROWS} rows")
            self.lines.append(line)
            for position, append in keep:
                append(row[position])
        if short and cut_off:
            self.notes.append(f"Line {self.lines.pop()} is cut off and was skipped.")
            for cells in self._cells.values():
                cells.pop()

    def _is_not_data(self, row: list[str], names: list[str], line: int) -> bool:
        cells = [cell.strip() for cell in row]
        if any(names) and cells[: len(names)] == names:
            what = "repeats the header"
        elif cells[0].lower() in _TOTALS:
            what = "is a row of totals"
        elif not self.lines and self._take_units(cells):
            what = "gives units"
        else:
            return False
        if len(self.notes) < 20:
            self.notes.append(f"Line {line} {what}, so it is not data.")
        return True

    def _take_units(self, cells: list[str]) -> bool:
        if len(cells) < 2 or any(cell[:1].isdigit() or cell[-1:].isdigit() for cell in cells):
            return False
        for column, cell in zip(self.headings, cells, strict=False):
            self.headings[column.position] = replace(column, unit=column.unit or cell.strip("()[]-").lower())
        return True
