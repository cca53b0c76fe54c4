"""The stage of a slot that follows flows. It is idle until a network's configuration or a report calls for it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.jit import kernel
from hetric.core.radio.timeline import Timeline
from hetric.core.uplink.columns import BOOL, EMPTY, U32, U64
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.flow_records import Flows, new_flows, ue_bytes
from hetric.core.uplink.meters import Meters
from hetric.core.uplink.observe.flows import blocks, load
from hetric.core.uplink.observe.flows.arrivals import search_one
from hetric.core.uplink.observe.flows.picture import observe_flows
from hetric.core.uplink.observe.flows.stated import Stated, take_buffers
from hetric.core.uplink.observe.history import History
from hetric.core.uplink.observe.roster import Roster, RosterChange, row_of
from hetric.core.uplink.reports import Buffers, SlotReport, UeReports, UplinkFeedback
from hetric.core.uplink.slot import Slot
from hetric.core.uplink.stored import Arrays, within

MAX_GAP_MS = 600_000
"""After a longer gap, or slot numbers that go back, the phases of rhythms are taken to be lost."""
_BY_UE = ("senders", "blocks", "parts", "buffers", "sources", "frames")
_GROUP_AXES = {"parts": 2, "buffers": 1, "sources": 1, "frames": 1}
_PROBLEMS = (
    "",
    "deadline_ms: each must be above 0, or NaN for none",
    "guaranteed_kbps: each must be 0 or more",
    f"group: each must be from 0 to {limits.MAX_GROUPS - 1}",
    "ue_id: names a UE that is not in ues.ue_id",
    "group: a UE's group is listed more than once",
)


@kernel
def _demands_problem(deadline_ms: NDArray[np.float32], guaranteed_kbps: NDArray[np.float32]) -> int:
    problem = 0
    for kbps in guaranteed_kbps:
        problem = 2 if kbps < 0 else problem
    for deadline in deadline_ms:
        problem = 1 if deadline <= 0 else problem
    return problem


@kernel
def _width(
    sorted_ids: NDArray[np.uint64], rows_by_id: NDArray[np.intp], ue_id: NDArray[np.uint64], groups: NDArray[np.uint32]
) -> int:
    """The highest group plus 1, or minus the number of a problem."""
    listed, width = np.zeros(len(sorted_ids), np.uint8), 1
    for at in range(len(ue_id)):
        row = row_of(sorted_ids, rows_by_id, ue_id[at])
        if groups[at] >= limits.MAX_GROUPS or row < 0 or listed[row] >> groups[at] & 1:
            return -3 if groups[at] >= limits.MAX_GROUPS else -4 if row < 0 else -5
        listed[row] |= 1 << groups[at]
        width = max(width, groups[at] + 1)
    return width


def _by_ue(ues: UeReports) -> Stated:
    demands = (ues.backlog_bytes, ues.deadline_ms, ues.guaranteed_kbps, ues.five_qi)
    return Stated(*demands, ues.backlog_age_slots, ues.scheduling_request, EMPTY[U64], EMPTY[U32])


def _by_buffer(buffers: Buffers) -> Stated:
    demands = (buffers.backlog_bytes, buffers.deadline_ms, buffers.guaranteed_kbps, buffers.five_qi)
    return Stated(*demands, EMPTY[U32], EMPTY[BOOL], buffers.ue_id, buffers.group)


class Tracker:
    def __init__(self, config: UplinkConfig, timeline: Timeline, history: History, meters: Meters) -> None:
        self._config, self._timeline, self._history, self._meters = config, timeline, history, meters
        self.width = 0
        """The groups that each UE has room for. 0 while the stage is idle."""
        self.flows: Flows | None = None
        self.by_blocks = False
        """Whether outcomes come as receptions, and not as feedback."""
        self._slot = self._now = self._reviewed_at = 0
        self._review_slots = load.REVIEW_MS / config.slot_ms
        self._search_due = self._informed = False

    @staticmethod
    def least_width(config: UplinkConfig) -> int:
        return int(config.is_5g)

    @staticmethod
    def memory_bytes(ues: int, width: int) -> int:
        return ues * ue_bytes(width) if width else 0

    def check(self, report: SlotReport, roster: Roster) -> int:
        """Refuse what cannot be taken. Returns the width that the report needs."""
        ues, received, buffers, width = report.ues, report.received, report.buffers, self.width
        if len(ues.deadline_ms) or len(ues.guaranteed_kbps):
            width = width or 1
            if problem := _demands_problem(ues.deadline_ms, ues.guaranteed_kbps):
                raise InvalidArgument(f"ues.{_PROBLEMS[problem]}")
        if received is not None:
            received.check()
            if len(received.ue_id) > limits.MAX_RECEPTIONS:
                raise LimitExceeded(f"received: has more than {limits.MAX_RECEPTIONS} entries")
        if buffers is not None and len(buffers.ue_id):
            buffers.check()
            needed = _width(roster.sorted_ids, roster.rows_by_id, buffers.ue_id, buffers.group)
            if problem := max(-needed, 0) or _demands_problem(buffers.deadline_ms, buffers.guaranteed_kbps):
                raise InvalidArgument(f"buffers.{_PROBLEMS[problem]}")
            width = max(width, needed)
        if not self.width:
            heard = received is not None and len(received.ue_id)
            width = width or int(bool(heard or len(ues.five_qi) or len(ues.scheduling_request)))
            if width and self._config.slots_per_decision > 1:
                raise InvalidArgument(
                    "ues: deadlines, guaranteed rates, scheduling requests, buffers and receptions need a decision "
                    "for every slot, but slots_per_decision is above 1"
                )
        return width

    def widen(self, width: int) -> None:
        """Start the stage, or make room for more groups."""
        old, history = self.flows, self._history
        self.flows = new_flows(self._config, self._timeline.phases, history.radio, len(history.roster.members), width)
        if old is None:
            self._now = self._reviewed_at = self.flows.clock["now"].item()
        else:
            for name in _GROUP_AXES:
                np.moveaxis(getattr(self.flows, name), _GROUP_AXES[name], 0)[: self.width] = np.moveaxis(
                    getattr(old, name), _GROUP_AXES[name], 0
                )
            self.flows = old._replace(**{name: getattr(self.flows, name) for name in _GROUP_AXES})
        self.width = width
        self._attach()

    def rearrange(self, change: RosterChange) -> None:
        if self.flows is not None:
            self.flows = self.flows._replace(**{name: change.follow(getattr(self.flows, name)) for name in _BY_UE})
            self._attach()

    def _attach(self) -> None:
        history, roster = self._history, self._history.roster
        self._attached = blocks.Attached(
            roster.sorted_ids, roster.rows_by_id, roster.members, history.ues, self._meters.cells
        )

    def observe(self, flows: Flows, report: SlotReport) -> int:
        """Finish the history's latest slot. Returns how many of the report's values were impossible."""
        history, attached, ues, ignored = self._history, self._attached, report.ues, 0
        step, pattern = report.slot - self._slot, len(flows.phases)
        if not 0 < step * self._config.slot_ms <= MAX_GAP_MS or (self._now + step - report.slot) % pattern:
            step = (
                math.ceil(MAX_GAP_MS / self._config.slot_ms / pattern) * pattern + (report.slot - self._now) % pattern
            )
        self._slot, self._now = report.slot, self._now + step
        load.tick(flows, np.uint64(report.slot), step, history.clock % history.size)
        if (buffers := report.buffers) is not None and len(buffers.ue_id):
            take_buffers(flows, attached, _by_buffer(buffers))
        if (heard := report.received) is not None and len(heard.ue_id):
            self.by_blocks = self._informed = True
            columns = (heard.slot, heard.ue_id, heard.size_bytes, heard.data_bytes, heard.reported_bytes, heard.group)
            ignored = blocks.receive(flows, attached, blocks.Heard(*columns))
        if report.feedback:
            self.take(flows, report.feedback)
        self._search_due = observe_flows(flows, attached, _by_ue(ues))
        return ignored

    def take(self, flows: Flows, entries: Sequence[UplinkFeedback]) -> None:
        for feedback in entries:
            slot, applied = np.uint64(feedback.slot), feedback.applied
            if applied is not None:
                blocks.correct(
                    flows,
                    self._attached,
                    slot,
                    blocks.Applied(applied.ue_id, applied.resource_blocks, applied.expected_bytes),
                )
            if not self.by_blocks and (applied is None or len(feedback.ue_id)):
                self._informed = True
                blocks.deliver(flows, self._attached, slot, blocks.Delivered(feedback.ue_id, feedback.delivered_bytes))

    def settle(self, flows: Flows, slot: Slot, learns: bool) -> bool:
        """What can wait until the slot's reply is sent. Returns whether the slot had outcomes to learn from."""
        blocks.note_grants(flows, slot.members, slot.ues)
        if self._now - self._reviewed_at >= self._review_slots:
            self._reviewed_at = self._now
            load.review(flows, slot.cells, slot.ues)
        elif self._search_due and learns:
            search_one(flows)
        informed, self._informed = self._informed, False
        return informed and learns

    def warm_up(self, flows: Flows) -> None:
        """Run the kernels that only some slots need."""
        slot = self._history.slot(0)
        load.review(flows, slot.cells, slot.ues)
        search_one(flows)

    def arrays(self) -> Arrays:
        saved = ("clock", "loads", *_BY_UE) if self.flows is not None else ()
        return {f"flows.{name}": getattr(self.flows, name) for name in saved}

    @staticmethod
    def stored_width(arrays: Mapping[str, NDArray[Any]]) -> int:
        shape = arrays["flows.buffers"].shape if "flows.buffers" in arrays else (0, 0)
        if len(shape) != 2 or shape[1] > limits.MAX_GROUPS:
            raise InvalidArgument("uplink state: 'flows.buffers' does not have the shape that the network needs")
        return int(shape[1])

    def restore(self, stored: Arrays) -> None:
        if self.flows is None:
            return
        flows = self.flows._replace(**{name.removeprefix("flows."): stored[name] for name in self.arrays()})
        clock, senders, buffers, count = flows.clock[0], flows.senders, flows.buffers, (0, 2**60)
        within(flows.clock, "flows.clock", now=count, turn=count, lag=(1, blocks.MAX_AGE_SLOTS), searched_row=count)
        within(flows.clock, "flows.clock", history_row=(0, self._history.size - 1), reviewed_at=(0, clock["now"]))
        turns = (0, self._timeline.turn(int(clock["now"])))
        within(senders, "flows.senders", width=(0, self.width), digested=turns, first=(0, turns[1] + 1), last=turns)
        within(senders[senders["last"] > 0], "flows.senders", first=(turns[1] - 4 * flows.blocks.shape[1], turns[1]))
        within(buffers, "flows.buffers", frames=count, strays=count, finished=(0, 2**60), backlog=(0, 1e13))
        if (buffers["frames"] - buffers["finished"] > flows.frames.shape[-1]).any():
            raise InvalidArgument("uplink state: flows.buffers.finished is out of range")
        self.flows, self.by_blocks = flows, bool(clock["by_blocks"])
        self._slot, self._now, self._reviewed_at = (int(clock[name]) for name in ("slot", "now", "reviewed_at"))
        self._attach()
