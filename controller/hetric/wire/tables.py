"""A slot's reports and grants as tables of raw columns, which numpy reads where they lie.

A table's head is its number of rows, and a bit for each column that is present. Columns follow one another, the
widest first, so each is aligned, and a table is padded to a multiple of 8 bytes.
"""

import struct
from collections.abc import Buffer
from mmap import mmap
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.uplink.columns import BOOL, EMPTY, F32, I64, U32, U64
from hetric.core.uplink.reports import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback
from hetric.wire.frames import GRANTS, HEAD, SLOT, VERSION, frame

_TABLE_HEAD = struct.Struct("<II")
_SLOT_HEAD = struct.Struct("<QQfHH48s")
"""The slot, fallback slots, input age, entries of feedback, outcomes lost by the client, and six tables' heads."""
_PAIR_HEAD = struct.Struct("<Q16s")
"""A slot and two tables' heads: an outcome and what was applied, or grants and priorities."""
_GRANTS_HEAD = struct.Struct("<IHHQIIII")
_PADDING = [bytes(-size % 8) for size in range(8)]
_ABSENT = bytes(_TABLE_HEAD.size)
_MAX_SHAPES = 512

type Columns = dict[str, NDArray[Any]]


class _Table:
    def __init__(self, name: str, **dtypes: np.dtype[Any]) -> None:
        self._name, self._dtypes = name, dtypes
        self._bits = [(1 << at, attrgetter(column)) for at, column in enumerate(dtypes)]

    def read(self, data: Buffer, at: int, rows: int, present: int) -> tuple[Columns, int]:
        """Views of the columns that start at `at`, and where the table ends."""
        if present >> len(self._dtypes):
            raise InvalidArgument(f"{self._name}: has a column that this version does not know")
        columns = {}
        for name, dtype in self._dtypes.items():
            columns[name] = EMPTY[dtype]
            if present & 1 and rows:
                try:
                    columns[name] = np.frombuffer(data, dtype, rows, at)
                except ValueError:
                    raise InvalidArgument(f"{self._name}: {rows} rows do not fit the frame") from None
                at += rows * dtype.itemsize
            present >>= 1
        return columns, at + -at % 8

    def write(self, source: object, body: bytearray) -> bytes:
        """Adds the columns to `body`, and returns the table's head."""
        if source is None:
            return _ABSENT
        rows, present = len(self._bits[0][1](source)), 1
        for bit, column_of in self._bits:
            if length := len(column := column_of(source)):
                if length != rows:
                    raise InvalidArgument(f"{self._name}: has columns of {rows} and of {length} entries")
                present |= bit
                body += column.tobytes()
        body += _PADDING[len(body) % 8]
        return _TABLE_HEAD.pack(rows, present)


_UES = _Table(
    "ues",
    ue_id=U64,
    backlog_bytes=U32,
    cell=U32,
    snr_db=F32,
    backlog_age_slots=U32,
    weight=F32,
    snr_age_slots=U32,
    deadline_ms=F32,
    block_bytes=F32,
    guaranteed_kbps=F32,
    five_qi=U32,
    max_blocks=U32,
    scheduling_request=BOOL,
)
_CROSS = _Table("ues.cross_inr_db", cross_inr_db=F32)
_BACKHAUL = _Table("backhaul_backlog_bytes", backhaul_backlog_bytes=U64)
_FREE = _Table("free_blocks", free_blocks=U32)
_BUFFERS = _Table("buffers", ue_id=U64, group=U32, backlog_bytes=U32, deadline_ms=F32, guaranteed_kbps=F32, five_qi=U32)
_RECEIVED = _Table("received", ue_id=U64, slot=U64, reported_bytes=I64, size_bytes=U32, data_bytes=U32, group=U32)
_OUTCOME = _Table("feedback", ue_id=U64, delivered_bytes=U32, delay_ms=F32, packets=U32, dropped_bytes=U32)
_GRANTS = _Table("grants", ue_id=U64, resource_blocks=U32, expected_bytes=U32, power_dbm=F32, joint_detection=BOOL)
_PRIORITIES = _Table("priorities", priorities=F32)


def _read(tables: tuple[_Table, ...], heads: bytes, data: Buffer, at: int) -> tuple[list[Columns | None], int]:
    found: list[Columns | None] = []
    for table, (rows, present) in zip(tables, _TABLE_HEAD.iter_unpack(heads), strict=True):
        columns, at = table.read(data, at, rows, present)
        found.append(columns if present else None)
    return found, at


def slot_frame(report: SlotReport) -> bytes:
    if len(report.feedback) > limits.MAX_FEEDBACK_PER_REQUEST:
        raise LimitExceeded(f"feedback: has more than {limits.MAX_FEEDBACK_PER_REQUEST} entries")
    report.ues.check()
    body = bytearray(_SLOT_HEAD.size)
    heads = _UES.write(report.ues, body) + _CROSS.write(report.ues, body)
    heads += _BACKHAUL.write(report, body) + _FREE.write(report, body)
    heads += _BUFFERS.write(report.buffers, body) + _RECEIVED.write(report.received, body)
    age_ms = np.inf if abs(report.input_age_ms) > 1e38 else report.input_age_ms
    _SLOT_HEAD.pack_into(body, 0, report.slot, report.fallback_slots, age_ms, len(report.feedback), 0, heads)
    for feedback in report.feedback:
        feedback.check()
        at = len(body)
        body += bytes(_PAIR_HEAD.size)
        heads = _OUTCOME.write(feedback, body) + _GRANTS.write(feedback.applied, body)
        _PAIR_HEAD.pack_into(body, at, feedback.slot, heads)
    return frame(SLOT, bytes(body))


class _FramedReport(SlotReport):
    """Its content, which only a retry is ever compared with, is a copy of its frame and not of every column."""

    __slots__ = ("frame",)
    frame: bytes

    def content(self) -> object:
        return _FrameContent(self.frame)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SlotReport) and SlotReport.content(self) == SlotReport.content(other)


class _FrameContent:
    """Equal to the content of the same report, however that came."""

    __slots__ = ("_frame",)

    def __init__(self, frame: bytes) -> None:
        self._frame = frame

    def __eq__(self, other: object) -> bool:
        return other == SlotReport.content(SlotReader(bytearray(self._frame)).read(len(self._frame)))


class SlotReader:
    """Reads the SLOT frames that arrive, one after another, at the start of one buffer.

    Frames of one shape have their columns in the same places, so a report is built once and shows each later frame.
    It is good only until the next one arrives.
    """

    def __init__(self, buffer: mmap | bytearray) -> None:
        self.lost = 0
        """Receptions and feedback that the client has dropped since the frame before."""
        self._buffer = buffer
        self._reports: dict[bytes, tuple[_FramedReport, int]] = {}
        self._feedback: dict[tuple[int, bytes], tuple[UplinkFeedback, int]] = {}

    def read(self, end: int) -> SlotReport:
        """`end` is the size of the whole frame."""
        buffer = self._buffer
        if end < HEAD.size + _SLOT_HEAD.size:
            raise InvalidArgument("frame: too short for a slot")
        slot, fallback_slots, age_ms, entries, self.lost, heads = _SLOT_HEAD.unpack_from(buffer, HEAD.size)
        report, at = self._reports.get(heads) or self._new_report(heads)
        report.slot, report.fallback_slots, report.input_age_ms = slot, fallback_slots, age_ms
        report.frame = bytes(buffer[:end])
        report.feedback = outcomes = []
        if entries > limits.MAX_FEEDBACK_PER_REQUEST:
            raise LimitExceeded(f"feedback: has more than {limits.MAX_FEEDBACK_PER_REQUEST} entries")
        while entries and at + _PAIR_HEAD.size <= end:
            slot, heads = _PAIR_HEAD.unpack_from(buffer, at)
            feedback, at = self._feedback.get((at, heads)) or self._new_feedback(at, heads)
            feedback.slot = slot
            outcomes.append(feedback)
            entries -= 1
        if entries or at != end:
            raise InvalidArgument(f"frame: its tables do not add up to its {end - HEAD.size} bytes")
        return report

    def _new_report(self, heads: bytes) -> tuple[_FramedReport, int]:
        tables = (_UES, _CROSS, _BACKHAUL, _FREE, _BUFFERS, _RECEIVED)
        found, end = _read(tables, heads, self._buffer, HEAD.size + _SLOT_HEAD.size)
        ues, cross, backhaul, free, buffers, received = (columns or {} for columns in found)
        report = _FramedReport(
            0,
            UeReports(**ues, **cross),
            backhaul.get("backhaul_backlog_bytes"),
            free_blocks=free.get("free_blocks"),
            received=Receptions(**received) if received else None,
            buffers=Buffers(**buffers) if buffers else None,
        )
        return _remember(self._reports, heads, (report, end))

    def _new_feedback(self, at: int, heads: bytes) -> tuple[UplinkFeedback, int]:
        (outcome, applied), end = _read((_OUTCOME, _GRANTS), heads, self._buffer, at + _PAIR_HEAD.size)
        feedback = UplinkFeedback(0, **outcome or {}, applied=Grants(**applied) if applied else None)
        return _remember(self._feedback, (at, heads), (feedback, end))


def _remember[Key, Value](shapes: dict[Key, Value], key: Key, value: Value) -> Value:
    if len(shapes) >= _MAX_SHAPES:
        del shapes[next(iter(shapes))]
    shapes[key] = value
    return value


def grants_frame(slot: int, grants: Grants) -> bytes:
    """For the controller's own grants, which have every column."""
    rows, ranked = len(grants.ue_id), len(grants.priorities)
    first, second = 21 * rows, 4 * ranked
    size = _PAIR_HEAD.size + first + -first % 8 + second + -second % 8
    return b"".join(
        (
            _GRANTS_HEAD.pack(size, GRANTS, VERSION, slot, rows, 0b11111, ranked, 1),
            grants.ue_id.tobytes(),
            grants.resource_blocks.tobytes(),
            grants.expected_bytes.tobytes(),
            grants.power_dbm.tobytes(),
            grants.joint_detection.tobytes(),
            _PADDING[first % 8],
            grants.priorities.tobytes(),
            _PADDING[second % 8],
        )
    )


def read_grants(body: bytearray) -> tuple[int, Grants]:
    """The slot and its grants, which are views of `body`."""
    if len(body) < _PAIR_HEAD.size:
        raise InvalidArgument("frame: too short for grants")
    slot, heads = _PAIR_HEAD.unpack_from(body)
    (grants, priorities), end = _read((_GRANTS, _PRIORITIES), heads, body, _PAIR_HEAD.size)
    if end != len(body):
        raise InvalidArgument(f"frame: its tables do not add up to its {len(body)} bytes")
    return slot, Grants(**grants or {}, **priorities or {})
