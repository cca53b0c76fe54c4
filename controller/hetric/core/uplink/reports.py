"""What a base station and the controller say to each other about the uplink, as columns of numbers.

Constructors take any sequences and keep typed arrays. An array that already has its column's type is not copied.
Each `typed` takes fields that already have their types, in the order of `__slots__`, and checks nothing.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetric.core.uplink.columns import BOOL, EMPTY, F32, I64, U32, U64, Message, as_column, as_counter, mismatch


class UeReports(Message):
    """One entry per attached UE in each column. Only `ue_id` and `backlog_bytes` are required.

    `snr_db` is at the top power level over the whole band; NaN is not measured. `cross_inr_db` is flat: a row per
    macro UE in the order of `ue_id`, an entry per pico cell. The columns from `scheduling_request` on describe a
    5G cell, and the proto file explains each.
    """

    _COLUMNS = (
        "backlog_bytes",
        "cell",
        "snr_db",
        "backlog_age_slots",
        "weight",
        "snr_age_slots",
        "scheduling_request",
        "deadline_ms",
        "block_bytes",
        "guaranteed_kbps",
        "five_qi",
        "max_blocks",
    )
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
        scheduling_request: ArrayLike | None = None,
        deadline_ms: ArrayLike | None = None,
        block_bytes: ArrayLike | None = None,
        guaranteed_kbps: ArrayLike | None = None,
        five_qi: ArrayLike | None = None,
        max_blocks: ArrayLike | None = None,
    ) -> None:
        self.ue_id: NDArray[np.uint64] = as_column(ue_id, U64, "ues.ue_id")
        self.backlog_bytes: NDArray[np.uint32] = as_column(backlog_bytes, U32, "ues.backlog_bytes")
        self.snr_db: NDArray[np.float32] = as_column(snr_db, F32, "ues.snr_db")
        self.cell: NDArray[np.uint32] = as_column(cell, U32, "ues.cell")
        self.cross_inr_db: NDArray[np.float32] = as_column(cross_inr_db, F32, "ues.cross_inr_db")
        self.backlog_age_slots: NDArray[np.uint32] = as_column(backlog_age_slots, U32, "ues.backlog_age_slots")
        self.weight: NDArray[np.float32] = as_column(weight, F32, "ues.weight")
        self.snr_age_slots: NDArray[np.uint32] = as_column(snr_age_slots, U32, "ues.snr_age_slots")
        self.scheduling_request: NDArray[np.bool_] = as_column(scheduling_request, BOOL, "ues.scheduling_request")
        self.deadline_ms: NDArray[np.float32] = as_column(deadline_ms, F32, "ues.deadline_ms")
        self.block_bytes: NDArray[np.float32] = as_column(block_bytes, F32, "ues.block_bytes")
        self.guaranteed_kbps: NDArray[np.float32] = as_column(guaranteed_kbps, F32, "ues.guaranteed_kbps")
        self.five_qi: NDArray[np.uint32] = as_column(five_qi, U32, "ues.five_qi")
        self.max_blocks: NDArray[np.uint32] = as_column(max_blocks, U32, "ues.max_blocks")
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
            it.scheduling_request,
            it.deadline_ms,
            it.block_bytes,
            it.guaranteed_kbps,
            it.five_qi,
            it.max_blocks,
            it.cross_inr_db,
        ) = fields
        return it

    def check(self) -> None:
        count = len(self.ue_id)
        if len(self.backlog_bytes) != count or not {0, count}.issuperset(map(len, _UE_COLUMNS(self))):
            raise mismatch(self, "ues", count)

    def content(self) -> object:
        return (self.ue_id.tobytes(), self.cross_inr_db.tobytes(), *map(np.ndarray.tobytes, _UE_COLUMNS(self)))


_UE_COLUMNS = attrgetter(*UeReports._COLUMNS)


class Buffers(Message):
    """One entry per buffer in each column, for UEs that have several. The last three columns are optional.

    `group` is the logical channel group, from 0 to 7. A UE fills a grant from its lowest group first.
    """

    _COLUMNS = ("group", "backlog_bytes", "deadline_ms", "guaranteed_kbps", "five_qi")
    __slots__ = ("ue_id", *_COLUMNS)

    def __init__(
        self,
        ue_id: ArrayLike | None = None,
        group: ArrayLike | None = None,
        backlog_bytes: ArrayLike | None = None,
        deadline_ms: ArrayLike | None = None,
        guaranteed_kbps: ArrayLike | None = None,
        five_qi: ArrayLike | None = None,
    ) -> None:
        self.ue_id: NDArray[np.uint64] = as_column(ue_id, U64, "buffers.ue_id")
        self.group: NDArray[np.uint32] = as_column(group, U32, "buffers.group")
        self.backlog_bytes: NDArray[np.uint32] = as_column(backlog_bytes, U32, "buffers.backlog_bytes")
        self.deadline_ms: NDArray[np.float32] = as_column(deadline_ms, F32, "buffers.deadline_ms")
        self.guaranteed_kbps: NDArray[np.float32] = as_column(guaranteed_kbps, F32, "buffers.guaranteed_kbps")
        self.five_qi: NDArray[np.uint32] = as_column(five_qi, U32, "buffers.five_qi")
        self.check()

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        it.ue_id, it.group, it.backlog_bytes, it.deadline_ms, it.guaranteed_kbps, it.five_qi = fields
        return it

    def check(self) -> None:
        count = len(self.ue_id)
        optional = (len(self.deadline_ms), len(self.guaranteed_kbps), len(self.five_qi))
        if not (count == len(self.group) == len(self.backlog_bytes) and {0, count}.issuperset(optional)):
            raise mismatch(self, "buffers", count, required=2)


class Receptions(Message):
    """The transport blocks decoded since the last request, padding-only ones too, in any order.

    `slot` is that of a block's first transmission, `size_bytes` its room for data and `data_bytes` the data in it.
    Optional: `reported_bytes`, the buffer report that it carried (negative: none), and `group`. A block of a UE with
    several buffers has consecutive entries, one for each group that it has data or a report for.
    """

    _COLUMNS = ("slot", "size_bytes", "data_bytes", "reported_bytes", "group")
    __slots__ = ("slot", "ue_id", "size_bytes", "data_bytes", "reported_bytes", "group")  # noqa: RUF023

    def __init__(
        self,
        slot: ArrayLike | None = None,
        ue_id: ArrayLike | None = None,
        size_bytes: ArrayLike | None = None,
        data_bytes: ArrayLike | None = None,
        reported_bytes: ArrayLike | None = None,
        group: ArrayLike | None = None,
    ) -> None:
        self.slot: NDArray[np.uint64] = as_column(slot, U64, "received.slot")
        self.ue_id: NDArray[np.uint64] = as_column(ue_id, U64, "received.ue_id")
        self.size_bytes: NDArray[np.uint32] = as_column(size_bytes, U32, "received.size_bytes")
        self.data_bytes: NDArray[np.uint32] = as_column(data_bytes, U32, "received.data_bytes")
        self.reported_bytes: NDArray[np.int64] = as_column(reported_bytes, I64, "received.reported_bytes")
        self.group: NDArray[np.uint32] = as_column(group, U32, "received.group")
        self.check()

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        it.slot, it.ue_id, it.size_bytes, it.data_bytes, it.reported_bytes, it.group = fields
        return it

    def check(self) -> None:
        count = len(self.ue_id)
        whole = count == len(self.slot) == len(self.size_bytes) == len(self.data_bytes)
        if not (whole and len(self.reported_bytes) in (0, count) and len(self.group) in (0, count)):
            raise mismatch(self, "received", count, required=3)


class Grants(Message):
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
        self.ue_id: NDArray[np.uint64] = as_column(ue_id, U64, "grants.ue_id")
        self.resource_blocks: NDArray[np.uint32] = as_column(resource_blocks, U32, "grants.resource_blocks")
        self.power_dbm: NDArray[np.float32] = as_column(power_dbm, F32, "grants.power_dbm")
        self.joint_detection: NDArray[np.bool_] = as_column(joint_detection, BOOL, "grants.joint_detection")
        self.expected_bytes: NDArray[np.uint32] = as_column(expected_bytes, U32, "grants.expected_bytes")
        self.priorities: NDArray[np.float32] = as_column(priorities, F32, "priorities")
        self.check()

    def check(self) -> None:
        count = len(self.ue_id)
        for column in (self.resource_blocks, self.power_dbm, self.joint_detection, self.expected_bytes):
            if len(column) not in (count, 0):
                raise mismatch(self, "grants", count, required=0)

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        it.ue_id, it.resource_blocks, it.power_dbm, it.joint_detection, it.expected_bytes, it.priorities = fields
        return it

    def __len__(self) -> int:
        return len(self.ue_id)


class UplinkFeedback(Message):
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
        self.slot = as_counter(slot, "feedback.slot")
        self.ue_id: NDArray[np.uint64] = as_column(ue_id, U64, "feedback.ue_id")
        self.delivered_bytes: NDArray[np.uint32] = as_column(delivered_bytes, U32, "feedback.delivered_bytes")
        self.delay_ms: NDArray[np.float32] = as_column(delay_ms, F32, "feedback.delay_ms")
        self.packets: NDArray[np.uint32] = as_column(packets, U32, "feedback.packets")
        self.dropped_bytes: NDArray[np.uint32] = as_column(dropped_bytes, U32, "feedback.dropped_bytes")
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
            raise mismatch(self, "feedback", count)
        for column in (self.delay_ms, self.packets, self.dropped_bytes):
            if 0 < len(column) != count:
                raise mismatch(self, "feedback", count)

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


class SlotReport(Message):
    """Everything that one call to Schedule carries.

    `backhaul_backlog_bytes` has an entry per cell, or none. `feedback` is for earlier slots. The next two are only
    counted: how many slots the client's fallback has served since its last request, and how old this input is.
    `free_blocks` has an entry per cell, or none.
    """

    __slots__ = (
        "backhaul_backlog_bytes",
        "buffers",
        "fallback_slots",
        "feedback",
        "free_blocks",
        "input_age_ms",
        "received",
        "slot",
        "ues",
    )

    def __init__(
        self,
        slot: int,
        ues: UeReports,
        backhaul_backlog_bytes: ArrayLike | None = None,
        feedback: Sequence[UplinkFeedback] = (),
        fallback_slots: int = 0,
        input_age_ms: float = 0.0,
        free_blocks: ArrayLike | None = None,
        received: Receptions | None = None,
        buffers: Buffers | None = None,
    ) -> None:
        self.slot = as_counter(slot, "slot")
        self.ues = ues
        self.backhaul_backlog_bytes: NDArray[np.uint64] = as_column(
            backhaul_backlog_bytes, U64, "backhaul_backlog_bytes"
        )
        self.feedback = feedback
        self.fallback_slots = as_counter(fallback_slots, "fallback_slots")
        self.input_age_ms = input_age_ms
        self.free_blocks: NDArray[np.uint32] = as_column(free_blocks, U32, "free_blocks")
        self.received = received
        self.buffers = buffers

    @classmethod
    def typed(cls, *fields: Any) -> Self:
        it = cls.__new__(cls)
        it.slot, it.ues, it.backhaul_backlog_bytes, it.feedback, it.fallback_slots, it.input_age_ms = fields[:6]
        it.free_blocks, it.received, it.buffers = fields[6:] or (EMPTY[U32], None, None)
        return it

    def content(self) -> object:
        feedback = tuple(map(UplinkFeedback.content, self.feedback))
        cells = (self.backhaul_backlog_bytes.tobytes(), self.free_blocks.tobytes())
        parts = (self.received and self.received.content(), self.buffers and self.buffers.content())
        return (self.slot, self.ues.content(), cells, feedback, parts)
