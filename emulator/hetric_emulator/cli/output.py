"""How the commands show results on standard output, and progress on standard error."""

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from hetric.cli.errors import printable
from hetric.core.errors import InvalidArgument
from hetric_emulator.experiments.figures import figure_text

_UNLIMITED_WIDTH = 10_000


def _finite(value: Any) -> Any:
    """JSON has no NaN, so a figure that could not be measured becomes null."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_text(result: Mapping[str, Any]) -> str:
    return json.dumps(_finite(result), indent=2)


def print_fields(fields: Mapping[str, Any], indent: str = "") -> None:
    """A result under the same names as in its JSON form."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        if isinstance(value, Mapping):
            print(printable(f"{indent}{name}"))
            print_fields(value, f"{indent}  ")
        elif isinstance(value, list | tuple) and any(isinstance(item, str | Mapping) for item in value):
            print(printable(f"{indent}{name}"))
            for item in value:
                print(printable(f"{indent}  {figure_text(item)}"))
        elif value not in ([], ()):
            print(printable(f"{indent}{name:{width}}  {figure_text(value)}"))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Cells are plain text, never markup. Columns after the first `text_columns` hold figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(Text(name), justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    print(printable(title))
    console.print(table)


def print_records(title: str, records: Sequence[Mapping[str, Any]], text_columns: int = 1) -> None:
    """A row for each record, under the same names as in its JSON form."""
    print()
    print_table(title, list(records[0]), ([*map(figure_text, record.values())] for record in records), text_columns)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with how much is done. Draws nothing unless standard error is a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda _: None
        return
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda done: bar.update(task, completed=done)


def check_writable(*paths: Path | None) -> None:
    """Refuse a path before the long run whose results it is meant for."""
    for path in filter(None, paths):
        if path.is_dir() or not path.parent.is_dir():
            raise InvalidArgument(f"{path}: {'is a folder' if path.is_dir() else 'its folder does not exist'}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InvalidArgument(f"{path}: no permission to write it")
