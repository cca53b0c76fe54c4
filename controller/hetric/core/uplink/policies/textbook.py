"""The textbook schedulers. Each takes the macro cell first, then every pico cell under its interference."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types, inner, kernel
from hetric.core.uplink.allocate.costs import COST, Bids, measure_reach, new_terms
from hetric.core.uplink.allocate.sharing import macro_first, share_blocks, spread_spare_blocks
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.link import attenuation_in, capacity_bytes, spread_interference
from hetric.core.uplink.observe.roster import RosterChange
from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Slot

TURNS, RATE, BACKLOG, FAIR, SERVED, LOG = range(6)
FAIR_MEMORY = 100


@inner
def _worth(rule: int, radio: Record, ue: Record, memory: float) -> float:
    """What the rule gives for each byte. `memory` is the slots since its last turn, or its average throughput."""
    worth = 1.0
    if rule == TURNS:
        worth = 1 + memory
    elif rule == BACKLOG:
        worth = ue.backlog_bytes
    elif rule == FAIR:
        worth = 1 / max(memory, 1e-3)
    elif rule == LOG:
        worth = math.log1p(ue.backlog_bytes / max(radio.packet_bytes, 1000))
    return worth * float(ue.weight) if ue.backlog_bytes > 0 else 0.0


@inner
def _trim(radio: Record, cell: Record, ue: Record) -> None:
    attenuation = attenuation_in(cell, ue.joint)
    sent = min(capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation), ue.backlog_bytes)
    while ue.level and capacity_bytes(radio, ue, ue.level - 1, ue.blocks, attenuation) >= sent:
        ue.level -= 1


@inner
def _pick_one(rule: int, radio: Record, cell: Record, ues: Table, memory: NDArray[np.float64], may_join: bool) -> None:
    best, winner, top = -1.0, -1, radio.levels - 1
    for row in range(cell.first, cell.stop):
        ue = ues[row]
        if ue.backlog_bytes == 0:
            continue
        carried = capacity_bytes(radio, ue, top, 1, attenuation_in(cell, False))
        if may_join:
            jointly = capacity_bytes(radio, ue, top, 1, attenuation_in(cell, True))
            ue.joint = min(jointly, ue.backlog_bytes) > min(carried, ue.backlog_bytes)
            carried = jointly if ue.joint else carried
        rated = 1.0 if rule == TURNS else min(carried, ue.backlog_bytes) if rule in (SERVED, LOG) else carried
        ue.score = score = rated * _worth(rule, radio, ue, memory[row])
        if score > best:
            best, winner = score, row
    if winner >= 0:
        ues[winner].blocks, ues[winner].level = 1, top


@inner
def _split_equally(radio: Record, ues: Table, memory: NDArray[np.float64]) -> None:
    """Among the backlogged UEs, or as many as may be granted of those that have waited longest."""
    for _ in range(min(radio.max_grants, len(ues))):
        oldest = -1
        for row in range(len(ues)):
            if ues[row].backlog_bytes > 0 and not ues[row].blocks and (oldest < 0 or memory[row] > memory[oldest]):
                oldest = row
        if oldest < 0:
            break
        ues[oldest].blocks, ues[oldest].level = radio.min_blocks, radio.levels - 1
    spread_spare_blocks(ues, radio.blocks)


@inner
def _remember(rule: int, radio: Record, cells: Table, ues: Table, memory: NDArray[np.float64]) -> None:
    for cell in cells:
        for row in range(cell.first, cell.stop):
            ue = ues[row]
            if rule == TURNS:
                memory[row] = 0.0 if ue.blocks else memory[row] + 1
            elif rule == FAIR:
                carried = 0.0
                if ue.blocks:
                    carried = capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation_in(cell, ue.joint))
                memory[row] += (min(carried, ue.backlog_bytes) - memory[row]) / FAIR_MEMORY


@fixed_types
@kernel
def _decide_by_rank(rule: int, slot: Slot, memory: NDArray[np.float64], trim: bool, joint_wait: float) -> None:
    radio, cells, ues, cross = slot.radio[0], slot.cells, slot.ues, slot.cross
    for turn in range(len(cells)):
        if turn < 2:
            spread_interference(radio, cells, ues, cross)
        cell = cells[macro_first(radio, turn)]
        if radio.blocks == 1:
            _pick_one(rule, radio, cell, ues, memory, cell.can_join and cell.queued_wait <= joint_wait + 1e-9)
        else:
            _split_equally(radio, ues[cell.first : cell.stop], memory[cell.first : cell.stop])
        for ue in ues[cell.first : cell.stop]:
            if trim and ue.blocks:
                _trim(radio, cell, ue)
    _remember(rule, radio, cells, ues, memory)


@fixed_types
@kernel
def _decide_by_margin(rule: int, slot: Slot, memory: NDArray[np.float64], bids: Bids) -> None:
    radio, ues = slot.radio[0], slot.ues
    for row in range(len(ues)):
        bids.curves[row, 1] = _worth(rule, radio, ues[row], memory[row])
    measure_reach(radio, ues, bids.costs)
    share_blocks(radio, slot.cells, ues, slot.cross, bids)
    _remember(rule, radio, slot.cells, ues, memory)


class _Textbook(UplinkPolicy):
    fixed_arrays = True
    rule: ClassVar[int]
    splits_equally: ClassVar[bool] = False

    def __init__(self, config: UplinkConfig, seed: int) -> None:
        super().__init__(config, seed)
        self.memory = np.zeros(0)
        self._terms = new_terms(config, trim=config.trim_power)
        self._joint_wait = -1.0 if config.joint_wait_slots is None else float(config.joint_wait_slots)
        self._by_rank = config.resource_blocks == 1 or self.splits_equally
        self._allocate(0)

    def _allocate(self, count: int) -> None:
        self._bids = Bids(self._terms, np.zeros(count, COST), np.zeros((count, 2)))
        self._bids.costs["per_byte"] = self._bids.costs["scale"] = 1

    def rearrange(self, change: RosterChange) -> None:
        old, self.memory = self.memory, change.carry(self.memory, 0.0)
        change.hand_over(old, self.memory)
        self._allocate(len(self.memory))

    def decide(self, slot: Slot) -> None:
        if self._by_rank:
            _decide_by_rank(self.rule, slot, self.memory, self.config.trim_power, self._joint_wait)
        else:
            _decide_by_margin(self.rule, slot, self.memory, self._bids)


class RoundRobin(_Textbook):
    """The UE whose last turn is longest ago. In a shared slot, that time weighs each byte."""

    rule = TURNS


class EqualShare(RoundRobin):
    """The same number of blocks for each backlogged UE, taking turns when there are more than a slot can grant."""

    splits_equally = True


class MaxRate(_Textbook):
    """The best channel, whatever its backlog: the paper's CSIT-only scheduler."""

    rule = RATE


class Backpressure(_Textbook):
    """Backlog times rate, also known as max-weight."""

    rule = BACKLOG


class ProportionalFair(_Textbook):
    """Rate over the UE's average throughput."""

    rule = FAIR


class MaxServed(_Textbook):
    """The most bytes really sent."""

    rule = SERVED


class LogRule(_Textbook):
    """The bytes really sent, times the logarithm of the backlog."""

    rule = LOG
