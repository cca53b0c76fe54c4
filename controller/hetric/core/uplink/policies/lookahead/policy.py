"""`lookahead`, the default policy: learns the marginal cost of backlog by least-squares temporal differences.

One more byte costs a slot now. If the next grant does not empty its queue it goes on costing; if it does, the byte
leaves with the rest and costs the backhaul's wait or the blocks that it takes. That recursion holds for every UE in
every slot, and it counts what a backlog costs other UEs and other cells, because the grants in it were chosen for all.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.jit import Record, inner, kernel
from hetric.core.uplink import stored
from hetric.core.uplink.allocate.costs import COST, new_terms
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.link import attenuation_in, fluid_bytes
from hetric.core.uplink.observe.roster import RosterChange
from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.policies.lookahead import marginal
from hetric.core.uplink.policies.lookahead.marginal import (
    BATCH,
    FEATURES,
    HORIZON,
    LOAD,
    POINTS,
    bounded_cost,
    carried_wait,
    evaluate,
    measure_load,
    put_point,
)
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Sample, Slot

DISCOUNT = 1 - 1 / HORIZON
TRACE_DECAY = 0.9
MEMORY_SLOTS = 2000
REFIT_SLOTS = 32
CELLS_PER_REFIT = 8
MAX_COEFFICIENT = 100 * HORIZON
OFFSET_STEP, OFFSET_LEAK = 0.003, 0.05

FORWARDED, CARRIED, ERROR, SIZE = range(4)
"""The columns of a cell's fading sums."""


@inner
def _next_slot(radio: Record, cell: Record, ue: Record, cost_if_left: float) -> tuple[float, float]:
    """What one more byte costs in the slot `ue`, and the chance that it is still queued afterwards."""
    if ue.reported_bytes > radio.buffer_bytes - max(radio.packet_bytes, radio.buffer_bytes / 500):
        return float(HORIZON), 0.0
    spare = ue.capacity_bytes - ue.backlog_bytes
    if radio.blocks > 1:
        if spare < 0:
            return 1.0, 1.0
        # It is sent if that costs less, at the price that the slot's blocks went for.
        sinr, blocks = ue.snr / attenuation_in(cell, False), max(ue.blocks, 1)
        per_block = ue.rate_scale * (fluid_bytes(radio, sinr, blocks + 1) - fluid_bytes(radio, sinr, blocks))
        return 1.0, min(cell.block_price / (max(per_block, 1e-9) * ue.weight * cost_if_left), 1.0)
    if spare < 0 or not ue.blocks:
        return 1.0, 1.0
    stays = (ue.unseen_bytes / (ue.unseen_bytes + spare)) ** 2 if spare else 0.5
    return 1 + (1 - stays) * ue.joint * cell.joint_wait, stays


@inner
def _wait_left(cell: Record) -> float:
    return carried_wait(cell.joint_wait if cell.forwarded else cell.queued_wait)


@kernel
def _accumulate(
    radios: Table,
    cells_before: Table,
    before: Table,
    cells_after: Table,
    after: Table,
    traits: Table,
    coefficients: NDArray[np.float64],
    matrices: NDArray[np.float64],
    targets: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """From the backlogs really left in one slot to those that the policy's own grants would leave in the next."""
    radio, left, loads = radios[0], np.empty((2, len(traits))), np.empty((2, len(cells_after)), LOAD)
    points, difference = np.empty(2, POINTS), np.empty(FEATURES)
    now, then = points[0], points[1]
    for row in range(len(traits)):
        left[0, row] = max(before[row].backlog_bytes - before[row].delivered_bytes, 0.0)
        left[1, row] = max(after[row].backlog_bytes - after[row].capacity_bytes, 0.0)
    measure_load(radio, cells_before, traits, left[0], loads[0])
    measure_load(radio, cells_after, traits, left[1], loads[1])
    for index in range(len(cells_after)):
        cell, forwarded = cells_after[index], 0.0
        for first in range(cell.first, cell.stop, BATCH):
            count, share = min(BATCH, cell.stop - first), 1 / (cell.stop - cell.first)
            for side in range(2):
                for row in range(first, first + count):
                    put_point(points[side], row - first, traits[row], left[side, row], left[side, row])
                evaluate(radio, loads[side, index], coefficients[index], points[side], count)
            for at in range(count):
                ue, own = after[first + at], traits[first + at]
                if not before[first + at].present or (ue.reported_bytes > 0 and not ue.eligible):
                    continue
                cost, stays = _next_slot(radio, cell, ue, bounded_cost(then, at))
                stays *= DISCOUNT
                error = cost + stays * then.cost[at] - now.cost[at]
                sums[index, ERROR] += abs(error)
                sums[index, SIZE] += abs(now.cost[at])
                reward = share * (cost - (1 - stays) * own.offset)
                for column in range(FEATURES):
                    difference[column] = share * (now.features[column, at] - stays * then.features[column, at])
                for line in range(FEATURES):
                    trace = own.trace[line] + now.features[line, at]
                    targets[index, line] += trace * reward
                    for column in range(matrices.shape[2]):  # With a constant count, the compiler would not vectorise.
                        matrices[index, line, column] += trace * difference[column]
                    own.trace[line] = trace * stays * TRACE_DECAY
                if radio.blocks == 1:
                    offset = own.offset + OFFSET_STEP * (error - OFFSET_LEAK * own.offset)
                    own.offset = min(max(offset, -HORIZON), HORIZON)
                    if ue.blocks and ue.joint:
                        forwarded = ue.weight * min(ue.capacity_bytes, ue.backlog_bytes)
        # The same recursion for a backhaul, whose wait is paid by every byte forwarded until it has drained.
        if _wait_left(cells_before[index]) > 0:
            sums[index, FORWARDED] += forwarded
            sums[index, CARRIED] += 2 * (_wait_left(cells_before[index]) - 0.99 * _wait_left(cell))


class Lookahead(UplinkPolicy):
    fixed_arrays = True

    def __init__(self, config: UplinkConfig, seed: int) -> None:
        super().__init__(config, seed)
        cells = len(config.cells)
        self.coefficients = np.tile(marginal.PRIOR, (cells, 1))
        self.matrices = np.zeros((cells, FEATURES, FEATURES))
        self.targets = np.zeros((cells, FEATURES))
        self.sums = np.zeros((cells, 4))
        # A backhaul is taken to cost later slots nothing until it is seen to, so joint detection does get tried.
        self.congestion = np.zeros(cells)
        self.phase = np.zeros(1, np.uint8)
        self.traits = np.zeros(0, marginal.TRAITS)
        self._terms, self._power_price = new_terms(config, trim=True), float(config.power_price)
        self._ridge = np.eye(FEATURES)
        self._allocate()

    def _allocate(self) -> None:
        self._costs, self._curves = (
            np.zeros(len(self.traits), COST),
            np.zeros((len(self.traits), marginal.SEGMENTS + 1)),
        )

    def rearrange(self, change: RosterChange) -> None:
        self.traits = change.follow(self.traits)
        self._allocate()

    def decide(self, slot: Slot) -> None:
        learned = (self.traits, self.coefficients, self.congestion)
        marginal.decide(*slot, *learned, self._terms, self._costs, self._curves, self._power_price)

    def learn(self, sample: Sample) -> None:
        radio, _, cells_before, before, cells_after, after, _ = sample
        _accumulate(
            radio,
            cells_before,
            before,
            cells_after,
            after,
            self.traits,
            self.coefficients,
            self.matrices,
            self.targets,
            self.sums,
        )
        # Cells take turns to be refitted, so that no slot bears them all.
        self.phase[0] = phase = (self.phase.item() + 1) % REFIT_SLOTS
        first = (REFIT_SLOTS - 1 - phase) * CELLS_PER_REFIT
        if first < len(self.coefficients):
            self._refit(slice(first, first + CELLS_PER_REFIT))

    def _refit(self, cells: slice) -> None:
        """Solve with a ridge towards the prior, and go half way, since the policy moves with its own values."""
        matrices, targets, sums = self.matrices[cells], self.targets[cells], self.sums[cells]
        with suppress(np.linalg.LinAlgError):
            # When grants do not do what the policy expects, the system stops being positive definite and its solution
            # can run off. More ridge in just those directions keeps it so.
            scales, axes = np.linalg.eigh(matrices + matrices.mT)
            ridge = self._ridge - (axes * np.minimum(scales, 0)[:, None, :]) @ axes.mT
            fitted = np.linalg.solve(matrices + ridge, (targets + ridge @ marginal.PRIOR)[..., None])[..., 0]
            sound = (np.abs(fitted) < MAX_COEFFICIENT).all(axis=1, keepdims=True)
            self.coefficients[cells] += np.where(sound, fitted - self.coefficients[cells], 0) / 2
        self.congestion[cells] = sums[:, FORWARDED] / (np.maximum(sums[:, CARRIED], 0) + 5)
        for fading in (matrices, targets, sums):
            fading *= 1 - REFIT_SLOTS / MEMORY_SLOTS

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        stored.within(arrays["traits"], "traits", service=(0, 1e30), samples=(0, marginal.RATE_MEMORY))
        if np.abs(arrays["coefficients"]).max() > MAX_COEFFICIENT:
            raise InvalidArgument("uplink state: a coefficient is out of range")
        super().restore(arrays)

    @property
    def error(self) -> float:
        _, _, error, size = self.sums.sum(axis=0)
        return float(error / size) if size > 0 else 0.0

    @classmethod
    def memory_bytes(cls, config: UplinkConfig, ues: int) -> int:
        return 512 * ues + 8 * len(config.cells) * (FEATURES + 2) ** 2
