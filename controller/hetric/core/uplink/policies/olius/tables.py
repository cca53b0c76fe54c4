"""OLIUS (Han, Tan, Wang, Tang and Lau): a table of future cost for each UE, as if it were alone in the network."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import fixed_types, kernel
from hetric.core.uplink.allocate.costs import COST, Bids, Curves, interpolate, new_terms
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.link import capacity_bytes
from hetric.core.uplink.observe.roster import RosterChange
from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.policies.olius.lspi import Lspi, grant_by_tables
from hetric.core.uplink.records import backhaul_rates
from hetric.core.uplink.slot import Sample, Slot

MAX_TABLE_STEPS = 256
STEP_EXPONENT = 0.7
MIN_STEP = 0.002
ERROR_MEMORY = 200


@fixed_types
@kernel
def _update_tables(
    sample: Sample, tables: Curves, visits: NDArray[np.float64], step_bytes: float, discount: float, relative: bool
) -> float:
    """Eq. 14, or eq. 19 if `relative`. Returns the size of the correction relative to the tables.

    The paper updates one entry, and only while every other queue is empty, which a loaded network never is. Here one
    slot's arrivals and channel are a sample for every backlog level at once.
    """
    radio, before, after, top = sample.radio[0], sample.before, sample.after, tables.shape[1] - 1
    targets = np.empty(top + 1)
    moved = size = 0.0
    for row in range(len(tables)):
        if not before[row].present:
            continue
        arrived = after[row].arrived_bytes / step_bytes
        served = capacity_bytes(radio, after[row], radio.levels - 1, radio.blocks, 1.0) / step_bytes
        reference = tables[row, 0] if relative else 0.0
        for left in range(top + 1):
            backlog = min(left + arrived, top)
            targets[left] = backlog * step_bytes + discount * interpolate(tables, row, backlog - served) - reference
        visits[row] += 1
        step = max((1 + visits[row]) ** -STEP_EXPONENT, MIN_STEP)
        for left in range(top + 1):
            change = step * (targets[left] - tables[row, left])
            tables[row, left] += change
            moved += abs(change)
            size += abs(tables[row, left])
    return moved / size if size > 0 else 0.0


class Olius(UplinkPolicy):
    """Algorithm 1. Costs are bytes times slots, so a UE's weight counts per byte; the paper's is per UE."""

    fixed_arrays = True
    relative: ClassVar[bool] = False

    def __init__(self, config: UplinkConfig, seed: int) -> None:
        super().__init__(config, seed)
        steps = min(config.buffer_bytes // config.packet_bytes, MAX_TABLE_STEPS)
        self._step_bytes = config.buffer_bytes / steps
        self._initial = np.arange(steps + 1) * self._step_bytes
        self._terms = new_terms(config, trim=True)
        self._terms["local"] = config.local_detection | (backhaul_rates(config) == 0)
        self._costs = np.zeros(0, COST)
        self._lspi = Lspi(config, self._step_bytes, self._terms) if config.lspi and not self.relative else None
        self.tables = np.zeros((0, steps + 1))
        self.visits = np.zeros(0)
        self.weights = np.zeros(0)
        self.movement = np.zeros(1)

    def rearrange(self, change: RosterChange) -> None:
        self.tables = change.carry(self.tables, self._initial)
        self.visits = change.follow(self.visits)
        self.weights = change.carry(self.weights, 1.0)
        self._costs = np.zeros(len(self.tables), COST)
        if self._lspi and not np.array_equal(change.previous_row, np.arange(len(change.previous_cell))):
            self._lspi.restart(change.cell)

    def decide(self, slot: Slot) -> None:
        bids = Bids(self._terms, self._costs, self.tables)
        grant_by_tables(slot, bids, self.weights, self._step_bytes, float(self.config.power_price))

    def learn(self, sample: Sample) -> None:
        discount = 1.0 if self.relative else self.config.discount
        moved = _update_tables(sample, self.tables, self.visits, self._step_bytes, discount, self.relative)
        self.movement[0] += (moved - self.movement[0]) / min(ERROR_MEMORY, 1 + self.visits.max(initial=0))
        if self._lspi:
            self._lspi.learn(sample, self.tables, self.weights)

    @property
    def error(self) -> float:
        return float(self.movement[0])

    @classmethod
    def memory_bytes(cls, config: UplinkConfig, ues: int) -> int:
        return ues * 8 * (MAX_TABLE_STEPS + 16) + Lspi.memory_bytes(config, ues) * config.lspi

    def save(self) -> dict[str, NDArray[np.generic]]:
        return super().save() | (self._lspi.arrays if self._lspi else {})

    def restore(self, arrays: Mapping[str, NDArray[np.generic]]) -> None:
        for name, array in self.save().items():
            array[...] = arrays[name]


class AverageCostQ(Olius):
    """The paper's learning baseline: the same tables under the relative update of eq. 19, without LSPI."""

    relative = True
