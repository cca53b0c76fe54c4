"""OLIUS's Algorithm 2: least-squares policy iteration for one weight on each UE's table.

The paper runs it offline to convergence. Here a few stored samples are replayed after each slot, and each pass over
them is one iteration, so no slot waits and a run is reproducible. Each cell is fitted on its own costs. The fit has a
constant feature, a ridge towards the paper's starting weight of 1, and positive weights; without them it diverges.
"""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import fixed_types, kernel
from hetric.core.uplink.allocate.costs import COST, Bids, Curves, interpolate, measure_reach, power_cost
from hetric.core.uplink.allocate.search import grant_one_per_cell
from hetric.core.uplink.allocate.sharing import share_blocks
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.link import attenuation_in, capacity_bytes, spread_interference
from hetric.core.uplink.records import CELL, UE, Table
from hetric.core.uplink.slot import Sample, Slot

SETTLING_SLOTS = 1000
REPLAYS_PER_SLOT = 2
MAX_SAMPLES, MIN_SAMPLES, SAMPLE_BYTES = 2000, 100, 8_000_000
MAX_CELL_UES = 128
"""A larger cell keeps its weights at 1, because the fit grows with the cube of its UEs."""
RIDGE = 0.05
MIN_WEIGHT, MAX_WEIGHT = 0.1, 20.0

type Systems = NDArray[np.float64]
"""For each cell: the matrix A, then b as a last column."""


@fixed_types
@kernel
def grant_by_tables(
    slot: Slot, bids: Bids, weights: NDArray[np.float64], step_bytes: float, power_price: float
) -> None:
    """Eq. 16: a grant is worth the weighted table entry that it leads to under this slot's channels."""
    radio, members, cells, ues = slot.radio[0], slot.members, slot.cells, slot.ues
    terms, costs, arrival_rate = bids.terms, bids.costs, 0.0
    for row in range(len(ues)):
        cost = costs[row]
        cost.per_byte, cost.scale, cost.wait = 1 / step_bytes, weights[row] * ues[row].weight, ues[row].weight
        arrival_rate += members[row].arrival_rate
    for cell_terms in terms:
        cell_terms.power = power_cost(radio, power_price, arrival_rate / len(cells))
    measure_reach(radio, ues, costs)
    if radio.blocks == 1:
        grant_one_per_cell(radio, cells, ues, slot.cross, bids)
    else:
        share_blocks(radio, cells, ues, slot.cross, bids)


@kernel
def _accumulate(
    slot: Slot, left: NDArray[np.float32], tables: Curves, step_bytes: float, discount: float, systems: Systems
) -> None:
    """Lines 8 and 9 for one sample, whose slot holds the greedy grants."""
    radio, cells, ues, cross, width = slot.radio[0], slot.cells, slot.ues, slot.cross, systems.shape[1]
    features, difference = np.empty(width), np.empty(width)
    if len(cells):
        spread_interference(radio, cells, ues, cross)
    for index in range(len(cells)):
        cell = cells[index]
        count = cell.stop - cell.first
        if count >= width:
            continue
        cost = 0.0
        for row in range(cell.first, cell.stop):
            ue, sent = ues[row], 0.0
            if ue.blocks:
                sent = capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation_in(cell, ue.joint))
                sent = min(sent, ue.backlog_bytes)
            cost += ue.weight * (ue.backlog_bytes + discount * ue.joint * sent * cell.joint_wait)
            now = ue.weight * (interpolate(tables, row, left[row] / step_bytes) - tables[row, 0])
            then = ue.weight * (interpolate(tables, row, (ue.backlog_bytes - sent) / step_bytes) - tables[row, 0])
            features[row - cell.first], difference[row - cell.first] = now, now - discount * then
        features[count], difference[count] = 1.0, 1 - discount
        for i in range(count + 1):
            for j in range(count + 1):
                systems[index, i, j] += features[i] * difference[j]
            systems[index, i, width] += features[i] * cost


def _solve(system: NDArray[np.float64], count: int) -> NDArray[np.float64] | None:
    """Line 10, for a cell of `count` UEs."""
    matrix, target = system[: count + 1, : count + 1], system[: count + 1, -1]
    if not matrix[count, count] > 0:
        return None
    # The constant is eliminated first, so that the ridge is measured against how the features vary.
    factors = matrix[:count, count] / matrix[count, count]
    reduced = matrix[:count, :count] - np.outer(factors, matrix[count, :count])
    ridge = RIDGE * np.abs(reduced.diagonal()).mean() + 1e-9
    try:
        weights = np.linalg.solve(reduced + ridge * np.eye(count), target[:count] - factors * target[count] + ridge)
    except np.linalg.LinAlgError:
        return None
    return weights.clip(MIN_WEIGHT, MAX_WEIGHT) if np.isfinite(weights).all() else None


def _samples(cells: int, ues: int, macro_ues: int) -> int:
    """How many are stored. A sample's size is nominal, so that a new column leaves saved state its shape."""
    return min(max(SAMPLE_BYTES // (68 * ues + cells * (80 + 8 * macro_ues)), MIN_SAMPLES), MAX_SAMPLES)


class Lspi:
    """The stored samples, and the fit in progress."""

    def __init__(self, config: UplinkConfig, step_bytes: float, terms: Table) -> None:
        self._config, self._step_bytes, self._terms = config, step_bytes, terms
        self.restart(np.zeros(0, np.int64))

    def restart(self, cell_of_row: NDArray[np.int64]) -> None:
        """Forget the samples, which describe other UEs."""
        ues, cells = len(cell_of_row), len(self._config.cells)
        macro_ues = int((cell_of_row == self._config.macro).sum())
        samples = _samples(cells, ues, macro_ues)
        width = min(int(np.bincount(cell_of_row, minlength=1).max()), MAX_CELL_UES) + 1
        self._costs = np.zeros(ues, COST)
        self.arrays: dict[str, Table] = {
            "sample_left": np.zeros((samples, ues), np.float32),
            "sample_ues": np.zeros((samples, ues), UE),
            "sample_cells": np.zeros((samples, cells), CELL),
            "sample_cross": np.zeros((samples, macro_ues, cells)),
            "systems": np.zeros((cells, width, width + 1)),
            "progress": np.zeros(2, np.uint32),  # samples seen, and steps into the present iteration
        }

    def learn(self, sample: Sample, tables: Curves, weights: NDArray[np.float64]) -> None:
        left, ues, cells, cross, systems, progress = self.arrays.values()
        seen, step = progress.tolist()
        if sample.before["present"].all():
            at = seen % len(left)
            left[at] = np.maximum(sample.before["backlog_bytes"] - sample.before["delivered_bytes"], 0)
            ues[at], cells[at], cross[at] = sample.after, sample.cells_after, sample.cross
            seen = seen + 1 if seen < 2**31 else SETTLING_SLOTS * len(left) + at + 1
        if seen == 1:  # Replaying starts much later, so have its kernel ready now, where `warm_up` reaches it.
            slot = Slot(sample.radio, sample.members, cells[0, :0], ues[0, :0], cross[0])
            _accumulate(slot, left[0], tables, self._step_bytes, self._config.discount, systems)
        stored = min(seen, len(left))
        if seen >= SETTLING_SLOTS and step < len(left):
            for at in range(step, min(step + REPLAYS_PER_SLOT, stored)):
                self._replay(sample, at, tables, weights)
            step = step + REPLAYS_PER_SLOT if step + REPLAYS_PER_SLOT < stored else len(left)
        elif step >= len(left):
            index = (step - len(left)) % len(systems)
            first, stop = sample.cells_after[["first", "stop"]][index].item()
            if 0 < stop - first < systems.shape[1] and (fitted := _solve(systems[index], stop - first)) is not None:
                weights[first:stop] = fitted
            systems[index] = 0
            step = step + 1 if index + 1 < len(systems) else 0
        progress[:] = seen, step

    def _replay(self, sample: Sample, at: int, tables: Curves, weights: NDArray[np.float64]) -> None:
        left, ues, cells, cross = (array[at] for array in list(self.arrays.values())[:4])
        cells["first"], cells["stop"] = sample.cells_after["first"], sample.cells_after["stop"]
        ues["blocks"] = ues["joint"] = 0
        slot, config = Slot(sample.radio, sample.members, cells, ues, cross), self._config
        grant_by_tables(
            slot, Bids(self._terms, self._costs, tables), weights, self._step_bytes, float(config.power_price)
        )
        _accumulate(slot, left, tables, self._step_bytes, config.discount, self.arrays["systems"])

    @staticmethod
    def memory_bytes(config: UplinkConfig, ues: int) -> int:
        """For UEs that are spread evenly over the cells."""
        cells = len(config.cells)
        per_cell = -(-ues // cells)
        macro_ues = per_cell * (config.macro >= 0)
        sample = ues * (UE.itemsize + 4) + cells * (CELL.itemsize + 8 * macro_ues)
        return _samples(cells, ues, macro_ues) * sample + 8 * cells * (min(per_cell, MAX_CELL_UES) + 2) ** 2
