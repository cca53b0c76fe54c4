"""Times recorded reports through the C library, in a loop that is itself in C."""

import ctypes
import json
import runpy
import subprocess
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from hetric import NetworkConfig, SlotReport

CLIENT = Path(__file__).parents[1] / "clients/c"
c = SimpleNamespace(**runpy.run_path(str(CLIENT / "examples/hetric_c.py")))


class Step(ctypes.Structure):
    _fields_ = (
        ("report", c.Report),
        ("blocks", ctypes.POINTER(c.Reception)),
        ("outcomes", ctypes.POINTER(c.Outcome)),
        ("block_count", ctypes.c_uint32),
        ("outcome_count", ctypes.c_uint32),
    )


def build(folder: Path) -> Any:
    """The library and the timer, as one shared object."""
    path, sources = folder / "timer.so", [Path(__file__).with_name("slot_timer.c"), *CLIENT.glob("src/*.c")]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{CLIENT}/include", *sources, "-o", path], check=True)
    return c.load(str(path))


def _columns(kind: Any, source: object, **others: object) -> Any:
    names = (name for name, _ in kind._fields_ if isinstance(getattr(source, name, None), np.ndarray))
    return kind(**{name: getattr(source, name).tolist() for name in names}, **others)


def step(report: SlotReport) -> Step:
    parts = {"ues": _columns(c.Ues, report.ues), "buffers": _columns(c.Buffers, report.buffers)}
    made = Step(_columns(c.Report, report, slot=report.slot, cross_inr_db=report.ues.cross_inr_db.tolist(), **parts))
    outcomes = [_columns(c.Outcome, each, slot=each.slot) for each in report.feedback]
    for outcome, each in zip(outcomes, report.feedback, strict=True):
        if each.applied is not None:
            outcome.applied = ctypes.pointer(_columns(c.Grants, each.applied))
    made.outcomes, made.outcome_count = (c.Outcome * len(outcomes))(*outcomes), len(outcomes)
    if (got := report.received) is not None:
        count = len(got.ue_id)
        optional = (got.reported_bytes.tolist() or [-1] * count, got.group.tolist() or [0] * count)
        rows = zip(got.slot, got.ue_id, optional[0], got.size_bytes, got.data_bytes, optional[1], strict=True)
        made.blocks, made.block_count = (c.Reception * count)(*rows), count
    return made


class CLane:
    """One base station, which describes its own network."""

    def __init__(self, library: Any, socket: str, name: str, config: NetworkConfig) -> None:
        description = json.dumps(config.model_dump(mode="json", exclude_defaults=True))
        options = c.Options(name.encode(), description.encode(), socket.encode(), max_ues=1024, max_cells=32)
        self._library, self._handle = library, library.hetric_open(options, None, 0)
        if library.hetric_connect(self._handle, 120_000_000) != c.OK:
            raise RuntimeError(library.hetric_problem(self._handle))

    @staticmethod
    def prepare(reports: Sequence[SlotReport]) -> Any:
        return (Step * len(reports))(*map(step, reports))

    def time(self, steps: Any, pace_s: float) -> np.ndarray:
        """Microseconds for each slot: a row for submitting it, and a row for the whole round trip."""
        spent = np.zeros((2, len(steps)))
        handle, pace_ns = ctypes.c_void_p(self._handle), ctypes.c_int64(round(pace_s * 1e9))
        if self._library.time_slots(handle, steps, len(steps), pace_ns, spent[0].ctypes, spent[1].ctypes) < len(steps):
            raise RuntimeError(self._library.hetric_problem(self._handle))
        return spent

    @staticmethod
    def time_together(lanes: Sequence[CLane], steps: Any, pace_s: float) -> np.ndarray:
        """Microseconds for each slot of each lane, when all ask at once."""
        spent, pace_ns = np.zeros((len(steps), len(lanes))), ctypes.c_int64(round(pace_s * 1e9))
        handles = (ctypes.c_void_p * len(lanes))(*(lane._handle for lane in lanes))
        if lanes[0]._library.time_together(handles, len(lanes), steps, len(steps), pace_ns, spent.ctypes) < len(steps):
            raise RuntimeError("a slot was not served")
        return spent

    def close(self) -> None:
        self._library.hetric_close(self._handle)
