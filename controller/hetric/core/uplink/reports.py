"""What a base station and the controller say to each other about the uplink, as columns of numbers.

Constructors take any sequences and keep typed arrays. An array that already has its column's type is not copied.
Each `typed` takes fields that already have their types, in the order of `__slots__`, and checks nothing.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetric.core.errors import InvalidArgument

U64, U32, F32, BOOL = map(np.dtype, (np.uint64, np.uint32, np.float32, np.bool_))
EMPTY: dict[np.dtype[Any], NDArray[Any]] = {dtype: np.empty(0, dtype) for dtype in (U64, U32, F32, BOOL)}


def _column(values: ArrayLike | None, dtype: np.dtype[Any], field: str) -> NDArray[Any]:
    if values is None:
        return EMPTY[dtype]
    if type(values) is np.ndarray and values.dtype == dtype and values.ndim == 1 and values.flags.carray:
        return values
    try:
        with np.errstate(all="ignore"):
            column: NDArray[Any] = np.array(values, dtype, order="C")
        exact = dtype is F32 or np.array_equal(column, values)
    except TypeError, ValueError, OverflowError:
        exact = False
    if not exact or column.ndim != 1:
        kind = f"whole numbers from 0 to {np.iinfo(dtype).max}" if dtype.kind == "u" else "numbers"
        raise InvalidArgument(f"{field}: expected a flat list of {'booleans' if dtype is BOOL else kind}")
    return column


def _counter(value: int, field: str) -> int:
    if type(value) is int and 0 <= value < 2**64:
        return value
    return int(_column([value], U64, field)[0])


def _mismatch(part: object, prefix: str, count: int, required: int = 1) -> InvalidArgument:
    """Names the first column whose length is wrong. The first `required` of `_COLUMNS` may not be empty."""
    for position, name in enumerate(getattr(part, "_COLUMNS", ())):
        length = len(getattr(part, name))
        if length != count and (length or position < required):
            break
    return InvalidArgument(f"{prefix}.{name}: has {length} entries, but {prefix}.ue_id has {count}")


class _Message:
    __slots__: tuple[str, ...] = ()

    def content(self) -> object:
        """A value that is equal for equal messages, and stays so if the caller reuses its arrays."""
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.content() == other.content()

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in self.__slots__)
        shown = (f"{name}={value.tolist() if isinstance(value, np.ndarray) else value}" for name, value in values)
        return f"{type(self).__name__}({', '.join(shown)})"


class UeReports(_Message):
    """One entry per attached UE in each column. Only `ue_id` and `backlog_bytes` are required.

    `snr_db` is at the top power level over the whole band; NaN is not measured. `cross_inr_db` is flat: a row per
    macro UE in the order of `ue_id`, an entry per pico cell.
    """

    _COLUMNS = ("backlog_bytes", "cell", "snr_db", "backlog_age_slots", "weight", "snr_age_slots")
    __slots__ = ("ue_id", *_COLUMNS, "cross_inr_db")

    def __init__(
        self,
        ue_id: ArrayLike | None = None,
        backlog_bytes: ArrayLike | None = None,
        snr_db: ArrayLike | None = None,
        cell: ArrayLike | None = None,
        cross_inr_db: ArrayLike | None = None,
        backlog_age_slots: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        snr_age_slots: ArrayLike | None = None,
    ) -> None:
        self.ue_id: NDArray[np.uint64] = _column(ue_id, U64, "ues.ue_id")
        self.backlog_bytes: NDArray[np.uint32] = _column(backlog_bytes, U32, "ues.backlog_bytes")
        self.snr_db: NDArray[np.float32] = _column(snr_db, F32, "ues.snr_db")
        self.cell: NDArray[np.uint32] = _column(cell, U32, "ues.cell")
        self.cross_inr_db: NDArray[np.float32] = _column(cross_inr_db, F32, "ues.cross_inr_db")
        self.backlog_age_slots: NDArray[np.uint32] = _column(backlog_age_slots, U32, "ues.backlog_age_slots")
        self.weight: NDArray[np.float32] = _column(weight, F32, "ues.weight")
        self.snr_age_slots: NDArray[np.uint32] = _column(snr_age_slots, U32, "ues.snr_age_slots")
        self.check()

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        (
            it.ue_id,
            it.backlog_bytes,
            it.cell,
            it.snr_db,
            it.backlog_age_slots,
            it.weight,
            it.snr_age_slots,
            it.cross_inr_db,
        ) = fields
        return it

    def check(self) -> None:
        count = len(self.ue_id)
        if len(self.backlog_bytes) != count:
            raise _mismatch(self, "ues", count)
        for column in (self.cell, self.snr_db, self.weight, self.backlog_age_slots, self.snr_age_slots):
            if 0 < len(column) != count:
                raise _mismatch(self, "ues", count)

    def content(self) -> object:
        return (
            self.ue_id.tobytes(),
            self.backlog_bytes.tobytes(),
            self.snr_db.tobytes(),
            self.cell.tobytes(),
            self.cross_inr_db.tobytes(),
            self.backlog_age_slots.tobytes(),
            self.weight.tobytes(),
            self.snr_age_slots.tobytes(),
        )


class Grants(_Message):
    """One entry per granted UE in each column. The controller fills them all; `applied` feedback needs only `ue_id`.

    `priorities` is apart: if the configuration asks for it, one entry per reported UE, in the report's order.
    """

    _COLUMNS = ("resource_blocks", "power_dbm", "joint_detection", "expected_bytes")
    __slots__ = ("ue_id", *_COLUMNS, "priorities")

    def __init__(
        self,
        ue_id: ArrayLike | None = None,
        resource_blocks: ArrayLike | None = None,
        power_dbm: ArrayLike | None = None,
        joint_detection: ArrayLike | None = None,
        expected_bytes: ArrayLike | None = None,
        priorities: ArrayLike | None = None,
    ) -> None:
        self.ue_id: NDArray[np.uint64] = _column(ue_id, U64, "grants.ue_id")
        self.resource_blocks: NDArray[np.uint32] = _column(resource_blocks, U32, "grants.resource_blocks")
        self.power_dbm: NDArray[np.float32] = _column(power_dbm, F32, "grants.power_dbm")
        self.joint_detection: NDArray[np.bool_] = _column(joint_detection, BOOL, "grants.joint_detection")
        self.expected_bytes: NDArray[np.uint32] = _column(expected_bytes, U32, "grants.expected_bytes")
        self.priorities: NDArray[np.float32] = _column(priorities, F32, "priorities")
        count = len(self.ue_id)
        for column in (self.resource_blocks, self.power_dbm, self.joint_detection, self.expected_bytes):
            if len(column) not in (count, 0):
                raise _mismatch(self, "grants", count, required=0)

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        it.ue_id, it.resource_blocks, it.power_dbm, it.joint_detection, it.expected_bytes, it.priorities = fields
        return it

    def __len__(self) -> int:
        return len(self.ue_id)

    def content(self) -> object:
        return tuple(getattr(self, name).tobytes() for name in self.__slots__)


class UplinkFeedback(_Message):
    """What left each UE's queue in one slot. A UE that is not listed sent nothing.

    Optional columns: `delay_ms`, the measured mean delay of what the UE delivered (NaN: not measured); `packets`, how
    many packets that mean covers; and `dropped_bytes`. Set `applied` if the base station did not follow the grants.
    """

    _COLUMNS = ("delivered_bytes", "delay_ms", "packets", "dropped_bytes")
    __slots__ = ("slot", "ue_id", *_COLUMNS, "applied")

    def __init__(
        self,
        slot: int,
        ue_id: ArrayLike | None = None,
        delivered_bytes: ArrayLike | None = None,
        delay_ms: ArrayLike | None = None,
        packets: ArrayLike | None = None,
        dropped_bytes: ArrayLike | None = None,
        applied: Grants | None = None,
    ) -> None:
        self.slot = _counter(slot, "feedback.slot")
        self.ue_id: NDArray[np.uint64] = _column(ue_id, U64, "feedback.ue_id")
        self.delivered_bytes: NDArray[np.uint32] = _column(delivered_bytes, U32, "feedback.delivered_bytes")
        self.delay_ms: NDArray[np.float32] = _column(delay_ms, F32, "feedback.delay_ms")
        self.packets: NDArray[np.uint32] = _column(packets, U32, "feedback.packets")
        self.dropped_bytes: NDArray[np.uint32] = _column(dropped_bytes, U32, "feedback.dropped_bytes")
        self.applied = applied
        self.check()

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        it.slot, it.ue_id, it.delivered_bytes, it.delay_ms, it.packets, it.dropped_bytes, it.applied = fields
        return it

    def check(self) -> None:
        count = len(self.ue_id)
        if len(self.delivered_bytes) != count:
            raise _mismatch(self, "feedback", count)
        for column in (self.delay_ms, self.packets, self.dropped_bytes):
            if 0 < len(column) != count:
                raise _mismatch(self, "feedback", count)

    def content(self) -> object:
        return (
            self.slot,
            self.ue_id.tobytes(),
            self.delivered_bytes.tobytes(),
            self.delay_ms.tobytes(),
            self.packets.tobytes(),
            self.dropped_bytes.tobytes(),
            None if self.applied is None else self.applied.content(),
        )


class SlotReport(_Message):
    """Everything that one call to Schedule carries.

    `backhaul_backlog_bytes` has an entry per cell, or none. `feedback` is for earlier slots. The last two are only
    counted: how many slots the client's fallback has served since its last request, and how old this input is.
    """

    __slots__ = ("slot", "ues", "backhaul_backlog_bytes", "feedback", "fallback_slots", "input_age_ms")  # noqa: RUF023

    def __init__(
        self,
        slot: int,
        ues: UeReports,
        backhaul_backlog_bytes: ArrayLike | None = None,
        feedback: Sequence[UplinkFeedback] = (),
        fallback_slots: int = 0,
        input_age_ms: float = 0.0,
    ) -> None:
        self.slot = _counter(slot, "slot")
        self.ues = ues
        self.backhaul_backlog_bytes: NDArray[np.uint64] = _column(backhaul_backlog_bytes, U64, "backhaul_backlog_bytes")
        self.feedback = feedback
        self.fallback_slots = _counter(fallback_slots, "fallback_slots")
        self.input_age_ms = input_age_ms

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        it.slot, it.ues, it.backhaul_backlog_bytes, it.feedback, it.fallback_slots, it.input_age_ms = fields
        return it

    def content(self) -> object:
        feedback = tuple(map(UplinkFeedback.content, self.feedback))
        return (self.slot, self.ues.content(), self.backhaul_backlog_bytes.tobytes(), feedback)
