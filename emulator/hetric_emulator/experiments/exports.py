"""Results as CSV files with one kind of row each, which pandas, polars and spreadsheets read as they are."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.compare import Comparison

Row = Mapping[str, Any]


def _runs(comparisons: Sequence[Comparison]) -> Iterator[tuple[dict[str, Any], UplinkResult]]:
    for comparison in comparisons:
        for entry in comparison.entries:
            for seed, result in zip(entry.seeds, entry.results, strict=True):
                if isinstance(result, UplinkResult):
                    yield comparison.labels(entry) | {"seed": seed}, result


def ue_rows(comparisons: Sequence[Comparison]) -> Iterator[Row]:
    """A row for each flow of each UE in each run."""
    for labels, result in _runs(comparisons):
        yield from (labels | flow for flow in result.ues)


def packet_rows(comparisons: Sequence[Comparison]) -> Iterator[Row]:
    """A row for each packet. The scenarios must have `keep_records`."""
    for labels, result in _runs(comparisons):
        columns = result.packets()
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield labels | dict(zip(columns, values, strict=True))


def write_csv(path: Path, rows: Iterable[Row]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. NaN is an empty cell.

    The rows of a list may differ in their keys. Any other rows are streamed, and have the keys of the first.
    """
    rest = iter(rows)
    head = list(rest if isinstance(rows, list) else islice(rest, 1))
    keys = list(dict.fromkeys(key for row in head for key in row))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, keys))
        writer.writerows([_inert(row.get(key)) for key in keys] for row in chain(head, rest))


def _inert(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    return _inert_text(value) if isinstance(value, str) else value


@lru_cache(maxsize=1024)
def _inert_text(text: str) -> str:
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    parts = (f"'{part}" if part.lstrip(' \t\r\n"').startswith(tuple("=+-@")) else part for part in text.split(";"))
    return ";".join(parts)
