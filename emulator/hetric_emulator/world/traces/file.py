"""A trace file as its readers see it, and what they make of it."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

lazy import polars as pl

from hetric.core.errors import InvalidArgument
from hetric.files import read_bytes
from hetric_emulator.world.traces.options import TraceOptions

MAX_TRACE_BYTES = 256 * 2**20
MAX_ROWS = 5_000_000
MAX_UES = 10_000
_HEAD_BYTES = 16 * 2**20
_JSON_START = re.compile(r"[^\s,]")

type Kind = Literal["packets", "channel"]


@dataclass(frozen=True)
class Recording:
    """What any source holds, once its own columns, units and directions are dealt with."""

    kind: Kind
    frame: pl.DataFrame
    """`ue`, `time_s` from the file's earliest row, and `value`: an uplink packet's bytes, or an SINR in dB."""
    rows: int
    span_s: float
    """From the file's first row to its last."""
    step_s: float
    """The pause between two passes of packets, or how long a channel's lone sample holds."""
    told_by: str
    """What the names in `ue` are, such as `RNTI`."""
    has_real_times: bool = True
    """False for packets that were made from totals or from a link's capacity."""


class TraceFile:
    """`kind` is what the caller needs, or None if either will do."""

    def __init__(self, path: Path, options: TraceOptions, kind: Kind | None) -> None:
        self.path, self.options, self.kind = path, options, kind
        self.notes: list[str] = []
        self.content = read_bytes(path, MAX_TRACE_BYTES)

    def refuse(self, problem: str, line: int | None = None) -> InvalidArgument:
        return InvalidArgument(f"{self.path}{'' if line is None else f', line {line}'}: {problem}")

    @cached_property
    def head(self) -> str:
        """The start of the text, by which its source is recognised."""
        if b"\0" in self.content[:1024]:
            raise self.refuse("not UTF-8 text, pcap or pcapng; unpack it, or save a spreadsheet as CSV in UTF-8")
        if max(self.content.count(b"\n"), self.content.count(b"\r")) > MAX_ROWS:
            raise self.refuse(f"more than the limit of {MAX_ROWS} rows")
        if not (head := _decoded(self.content[:_HEAD_BYTES])).strip():
            raise self.refuse("the file is empty")
        return head

    def has(self, pattern: str, within_chars: int = _HEAD_BYTES) -> bool:
        """Whether the start of the text has the pattern, in which ^ and $ are the ends of a line."""
        return bool(pl.Series([self.head[:within_chars]]).str.contains(f"(?m){pattern}").item())

    def lines(self) -> pl.DataFrame:
        """Each `line`'s number and `text`, without a terminal's colours."""
        text = pl.Series("text", [self.head and _decoded(self.content)]).str.split("\n").explode()
        return text.str.replace_all(r"\x1b\[[0-9;]*m", "").str.normalize("NFKC").to_frame().with_row_index("line", 1)

    def matches(self, pattern: str, what: str, lines: pl.DataFrame | None = None) -> pl.DataFrame:
        """The lines that match, with a column for each of the pattern's named groups."""
        found = (self.lines() if lines is None else lines).filter(pl.col("text").str.contains(pattern))
        if found.is_empty():
            raise self.refuse(f"found no {what}")
        return found.with_columns(pl.col("text").str.extract_groups(pattern).struct.unnest())

    def json_values[T](self, pick: Callable[[Any], Iterator[T]], what: str) -> list[T]:
        """What `pick` finds in each of the JSON values that follow one another in the file."""
        text, decode, at = self.head and _decoded(self.content), json.JSONDecoder().raw_decode, 0
        picked: list[T] = []
        while start := _JSON_START.search(text, at):
            try:
                value, at = decode(text, start.start())
                picked += pick(value)
            except json.JSONDecodeError as error:
                cut_off = "\n" not in text[error.pos :].strip()
                if not (cut_off and picked):
                    raise self.refuse(f"the JSON is cut off or damaged: {error.msg}", error.lineno) from None
                self.notes.append(f"The JSON is cut off at line {error.lineno}, so its last value was skipped.")
                break
            except InvalidArgument:
                raise
            except LookupError, TypeError, ValueError, AttributeError, RecursionError, OverflowError:
                raise self.refuse(f"this JSON is not {what}", text.count("\n", 0, start.start()) + 1) from None
        return picked


def _decoded(content: bytes) -> str:
    # Only numbers, names of columns and addresses are read, so a stray byte in a remark does no harm.
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
