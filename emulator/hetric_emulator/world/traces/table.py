"""Finds the table in a text file: its separator, its header, and the rows that hold data."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, islice
from operator import itemgetter
from typing import Any
lazy from _csv import Reader

lazy import polars as pl

from hetric.core.errors import InvalidArgument
from hetric.core.spelling import shown, suggestion
from hetric_emulator.world.traces.columns import Heading, heading
from hetric_emulator.world.traces.file import TraceFile

MAX_COLUMNS = 2000
_HEADER_WITHIN_LINES = 100
_SEPARATORS = ",;\t| "
_ONLY_FIGURES = re.compile(r"\d[\d\W]*")
_FIELD_VALUE = re.compile(r"[\d.]+|0x\w+|[\da-f]*:[\da-f]*:[\da-f:]*")
_TOTALS = {"total", "totals", "sum", "mean", "average"}


@dataclass(frozen=True)
class Table:
    """`frame` has each row's `line`, and the text of the columns that have a role or that an option names."""

    file: TraceFile
    headings: list[Heading]
    frame: pl.DataFrame
    separator: str = ","

    @classmethod
    def of(cls, file: TraceFile, frame: pl.DataFrame, **columns: pl.Expr) -> Table:
        """A log's values as a table. The names of `columns` give their roles, as a header's would."""
        texts = (values.cast(pl.String).fill_null("").alias(str(at)) for at, values in enumerate(columns.values()))
        return cls(file, [heading(*item) for item in enumerate(columns)], frame.select("line", *texts))

    def __len__(self) -> int:
        return len(self.frame)

    def refuse(self, problem: str, row: int | None = None, column: Heading | None = None) -> InvalidArgument:
        named = f"column {shown(column.name)}: " if column and column.name else ""
        return self.file.refuse(named + problem, None if row is None else self.frame["line"][row])

    def check(self, wrong: pl.Series, column: Heading, problem: str) -> None:
        """Refuse the first cell that is `wrong`."""
        if wrong.any():
            row = wrong.arg_true()[0]
            raise self.refuse(f"{shown(self.cells(column)[row])} {problem}", row, column)

    def cells(self, column: Heading) -> pl.Series:
        return self.frame[str(column.position)]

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

    def keyed(self, key: str) -> Heading | None:
        """The column whose name has just these letters and digits, besides any unit."""
        return next((h for h in self.headings if h.key == key), None)

    def meaning(self, column: Heading, **changes: str) -> Table:
        """The same table, with another `role` or `unit` for a column."""
        return replace(self, headings=[replace(h, **changes) if h == column else h for h in self.headings])  # type: ignore[arg-type]

    def with_cells(self, column: Heading, cells: pl.Series) -> Table:
        return replace(self, frame=self.frame.with_columns(cells.fill_null("").alias(str(column.position))))

    def lacks(self, what: str, option: str) -> InvalidArgument:
        names = ", ".join(shown(h.name) for h in self.headings[:40] if h.name)
        return self.refuse(f"found no column of {what} among {names}; name it with {option}")


@dataclass(frozen=True)
class Header:
    headings: list[Heading]
    separator: str
    line: int

    @property
    def keys(self) -> set[str]:
        return {h.key for h in self.headings}


def _split(lines: Iterable[str], separator: str) -> Reader:
    return csv.reader(map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True)


def _named(file: TraceFile) -> set[str]:
    return {name.strip().lower() for option, name in file.options if option.endswith("_column") and name}


def find_header(file: TraceFile) -> Header | None:
    """The line and separator that give the most known names. One name alone has to be that of a trace's values."""
    best, header, named = (False, 0), None, _named(file)
    for number, line in enumerate(islice(io.StringIO(file.head[: 2**20]), _HEADER_WITHIN_LINES), 1):
        if header and _ONLY_FIGURES.fullmatch(line):
            break
        for separator in _SEPARATORS:
            try:
                names = next(_split([line.lstrip("#% ") if separator == " " else line], separator), [])
            except csv.Error:
                continue
            if len(names) > MAX_COLUMNS and separator != " ":
                raise file.refuse(f"line {number} has more than the limit of {MAX_COLUMNS} columns")
            headings = [heading(*item) for item in enumerate(names[:MAX_COLUMNS])]
            known = [h for h in headings if h.role or h.name.lower() in named]
            has_values = any(h.role in ("length", "snr", "cqi") or h.name.lower() in named for h in known)
            # Prose splits at its spaces too, so such a line has to be mostly known names.
            if separator == " " and (len(known) < 2 or (len(known) < len(names) / 2 and line.startswith("#"))):
                continue
            score = (has_values, len(known))
            if known and (score > best or (score == best and len(known) == 1)):
                best, header = score, Header(headings, separator if len(names) > 1 else ";", number)
    return header


def read_table(file: TraceFile) -> Table:
    header = find_header(file)
    if header is None:
        raise file.refuse(
            f"found no known column names; the file starts {shown(file.head.strip().partition('\n')[0])}. A trace "
            "needs a header such as time,length or time,sinr, or its own names given as time_column and "
            "length_column or snr_column, or the name of what wrote it given as source"
        )
    text = io.TextIOWrapper(io.BytesIO(file.content), "utf-8-sig", errors="replace")
    if titles := sum(bool(line.strip(' \t\n,;"')) for line in islice(text, header.line)) - 1:
        file.notes.append(f"Lines above the data, taken for titles: {titles}.")
    if unnamed := sum(not h.name for h in header.headings):
        file.notes.append(f"Unnamed columns ignored: {unnamed}.")
    named, headings = _named(file), list(header.headings)
    kept = [h.position for h in headings if h.role or h.name.lower() in named]
    pick, schema = itemgetter(-1, *kept), {"line": pl.Int64} | dict.fromkeys(map(str, kept), pl.String)
    rows = map(pick, _data_rows(file, header, text, headings))
    frames = [pl.DataFrame(batch, schema, orient="row") for batch in batched(rows, 20_000, strict=False)]
    if not frames:
        raise file.refuse("there are no rows below the header")
    frame = pl.concat(frames, rechunk=True).with_columns(pl.exclude("line").str.strip_chars())
    return Table(file, headings, frame, header.separator)


def _records(file: TraceFile, header: Header, text: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    reader, line, width = _split(text, header.separator), header.line + 1, len(header.headings)
    try:
        for row in reader:
            following = header.line + reader.line_num + 1
            # A cell that spans lines is a remark, unless it looks like rows of the table.
            if following - line > 1 and (
                len(row) != width or any(cell.partition("\n")[2].count(header.separator) >= width - 1 for cell in row)
            ):
                raise csv.Error("a quote is opened and not closed")
            yield line, row
            line = following
    except csv.Error as error:
        problem = str(error).replace("field larger than field limit", "a quote is not closed, or a cell is too long")
        raise file.refuse(problem, line) from None


def _data_rows(file: TraceFile, header: Header, text: Iterable[str], headings: list[Heading]) -> Iterator[list[Any]]:
    """Rows at least as wide as the header, each ending in its line's number. A row of units goes into `headings`."""
    width, names = len(headings), [h.name for h in headings]
    ends_in_prose, first = headings[-1].key.endswith("info"), True
    cut_line = 0 if file.content.endswith((b"\n", b"\r")) else file.content.count(b"\n") + 1
    odd_starts = {"", names[0], *_TOTALS, *map(str.title, _TOTALS), *map(str.upper, _TOTALS)}
    for line, row in _records(file, header, text):
        if len(row) != width or first or row[0] in odd_starts or row[0][0] in "#\t":
            cells = [cell.strip() for cell in row]
            if not "".join(cells).strip(",") or (row[0].startswith(("#", "```")) and not row[0].endswith(("N/A", "!"))):
                continue
            skipped = ""
            if cells[:width] == names:
                skipped = "repeats the header, so it is not data"
            elif cells[0].lower() in _TOTALS:
                skipped = "is a row of totals, so it is not data"
            elif first and len(cells) > 1 and not any(cell[:1].isdigit() or cell[-1:].isdigit() for cell in cells):
                skipped = "gives units, so it is not data"
                for column, cell in zip(headings, cells, strict=False):
                    headings[column.position] = replace(column, unit=column.unit or cell.strip("()[]-").lower())
            elif len(row) < width and line == cut_line:
                skipped = "is cut off and was skipped"
            if skipped:
                if len(file.notes) < 20:
                    file.notes.append(f"Line {line} {skipped}.")
                continue
            # With these separators, a surplus cell may be the second half of a number, a date or a tunnel's addresses.
            surplus = any(cells[width:]) and (header.separator in ", " or width == 1)
            if (surplus and not (ends_in_prose and not _FIELD_VALUE.fullmatch(cells[width - 1]))) or (
                header.separator == " " and not ends_in_prose and len(row) < width
            ):
                problem = f"has {len(row)} cells, but the header has {width}; put quotes around a value that holds the"
                raise file.refuse(f"{problem} separator, such as a decimal comma (in tshark, -E quote=d)", line)
            row += [""] * (width - len(row))
        first = False
        yield [*row, line]
