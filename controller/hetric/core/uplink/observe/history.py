"""The last few slots of one network, kept so that late feedback meets the decision that it names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.jit import kernel
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.observe.estimates import Measured, Ring, infer_arrivals, observe
from hetric.core.uplink.observe.links import observe_links
from hetric.core.uplink.observe.roster import Roster, RosterChange, empty_roster
from hetric.core.uplink.records import CELL, MEMBER, TRACK, UE, backhaul_rates, radio_of
from hetric.core.uplink.reports import SlotReport
from hetric.core.uplink.slot import Sample, Slot

MAX_WEIGHT = 1e6


@kernel
def _weights_in_range(weights: NDArray[np.float32]) -> bool:
    return bool(((weights >= 0) & (weights <= MAX_WEIGHT)).all())


class History:
    """Slots are numbered by a clock of its own, which jumps over a gap or a restart and never wraps."""

    SAVED = ("tracks", "clocks", "fed", "metered", "cells", "ues", "cross", "mean_cross")

    def __init__(self, config: UplinkConfig) -> None:
        self.radio = radio_of(config)
        self.window = config.feedback_window_slots
        self.size = self.window + 2
        self.clock = self.size
        self.roster = empty_roster()
        self.tracks = np.zeros(len(config.cells), TRACK)
        self.tracks["backhaul_rate"] = self.tracks["stated_backhaul_rate"] = backhaul_rates(config)
        self.clocks = np.full(self.size, -1)
        self.fed = np.zeros(self.size, np.bool_)
        self.metered = np.zeros(self.size, np.bool_)
        self.cells = np.zeros((self.size, len(config.cells)), CELL)
        self.ues = np.zeros((self.size, 0), UE)
        self.mean_cross = np.zeros((0, len(config.cells)))
        self._macro, self._blocks = config.macro, config.resource_blocks
        self._links_stated = False
        self.cross = self.mean_cross.copy()
        self._cross_rows = np.zeros(0, np.intp)
        self._bundle()

    def _bundle(self) -> None:
        """Gather the arrays as the kernels take them, whenever one has been replaced."""
        slots, cross = (self.cells, self.ues, self.clocks, self.fed), (self.cross, self.mean_cross, self._cross_rows)
        self._ring = Ring(self.radio, self.tracks, self.roster.members, *slots, *cross)
        self._slots: dict[int, Slot] = {}

    def holds(self, clock: int) -> bool:
        held: bool = self.clocks.item(clock % self.size) == clock
        return held

    def check(self, report: SlotReport, roster: Roster) -> None:
        """Refuse columns that do not fit the network and the roster that the report describes."""
        ues, cells = report.ues, len(self.tracks)
        if len(report.backhaul_backlog_bytes) not in (0, cells):
            raise InvalidArgument(
                f"backhaul_backlog_bytes: has {len(report.backhaul_backlog_bytes)} entries for {cells} cells"
            )
        if len(ues.cross_inr_db):
            rows = len(self.cross) if roster is self.roster else int((roster.members["cell"] == self._macro).sum())
            if len(ues.cross_inr_db) != rows * (cells - 1):
                raise InvalidArgument(
                    f"ues.cross_inr_db: has {len(ues.cross_inr_db)} entries, but {rows} macro UEs by "
                    f"{cells - (self._macro >= 0)} pico cells need {rows * (cells - 1)}"
                )
        if free := report.free_blocks.tolist():
            if len(free) != cells:
                raise InvalidArgument(f"free_blocks: has {len(free)} entries for {cells} cells")
            if max(free) > self._blocks:
                raise InvalidArgument(f"free_blocks: {max(free)} is more than the {self._blocks} of resource_blocks")
        if len(ues.weight) and not _weights_in_range(ues.weight):
            raise InvalidArgument(f"ues.weight: each must be from 0 to {MAX_WEIGHT:g}")

    def rearrange(self, roster: Roster, change: RosterChange) -> None:
        roster.catch_up(self.roster, change)
        roster.inherit_waits(self.roster, change, self.tracks["unclaimed_wait"])
        self.roster = roster
        self.ues = change.follow(self.ues, axis=1)
        edges = np.searchsorted(change.cell, np.arange(len(self.tracks) + 1))
        self.cells["first"], self.cells["stop"] = edges[:-1], edges[1:]
        was, now = change.previous_cell == self._macro, change.cell == self._macro
        previous = change.previous_row[now]
        among_macro = np.where(previous < 0, -1, previous - (change.previous_cell < self._macro).sum())
        macro_change = RosterChange(among_macro, change.cell[now], change.previous_cell[was])
        self.mean_cross = macro_change.carry(self.mean_cross, 0.0)
        self.cross = np.zeros_like(self.mean_cross)
        self._cross_rows = roster.members["position"][now].argsort().argsort()
        self._bundle()

    def observe(self, report: SlotReport, step: int, share: float) -> tuple[Slot, int]:
        """Start the slot `step` after the last. Returns it, and how many of its measurements were impossible.

        `share` is what it carries beside a full uplink slot, or 0 if the network follows no flows.
        """
        clock = self.clock = self.clock + (step if step < self.size else self.size)
        index, columns = clock % self.size, report.ues
        self.metered[index] = False
        backlogs, channels = (columns.backlog_bytes, columns.backlog_age_slots), (columns.snr_db, columns.snr_age_slots)
        measured = Measured(*backlogs, *channels, columns.weight, columns.cross_inr_db, report.backhaul_backlog_bytes)
        ignored = observe(self._ring, clock, measured)
        slot = self.slot(index)
        if (
            share
            or self._links_stated
            or len(columns.block_bytes)
            or len(columns.max_blocks)
            or len(report.free_blocks)
        ):
            self._links_stated, stated = True, (columns.block_bytes, columns.max_blocks, report.free_blocks)
            ignored += observe_links(self.radio, slot.members, slot.cells, slot.ues, stated, share)
        return slot, ignored

    def slot(self, index: int) -> Slot:
        """Views of one row of the ring."""
        if index not in self._slots:
            self._slots[index] = Slot(self.radio, self.roster.members, self.cells[index], self.ues[index], self.cross)
        return self._slots[index]

    def sample(self, clock: int) -> Sample:
        """Slot `clock`, which has its feedback, and the one after it."""
        before, after = self.slot(clock % self.size), self.slot((clock + 1) % self.size)
        infer_arrivals(self._ring, clock)
        return Sample(self.radio, before.members, before.cells, before.ues, after.cells, after.ues, self.cross)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in self.SAVED}

    def restore(self, clock: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.clock, self.roster = clock, Roster(arrays["members"])
        vars(self).update({name: arrays[name] for name in self.SAVED})
        self._bundle()
        self._links_stated = any(
            map(np.any, (self.ues["block_bytes"], self.ues["max_blocks"], self.cells["taken_blocks"]))
        )

    @staticmethod
    def memory_bytes(config: UplinkConfig, ues: int) -> int:
        cells, slots = len(config.cells), config.feedback_window_slots + 2
        cross = 16 * cells * ues * (config.macro >= 0)
        return slots * (ues * UE.itemsize + cells * CELL.itemsize) + ues * 2 * MEMBER.itemsize + cross
