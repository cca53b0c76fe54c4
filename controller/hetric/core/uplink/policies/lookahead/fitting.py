"""Learns the marginal cost by least-squares temporal differences, LSTD(lambda).

With `m(s)` the marginal cost of the backlog that a UE is left with in state `s`, and `s'` the state a slot later:

    m(s) = cost(s') + DISCOUNT * stays(s') * m(s')

One more byte costs a slot. It `stays` if the next grant does not empty its queue; otherwise it leaves with the rest,
and costs the backhaul's wait or the blocks that it takes. That holds for every UE in every slot, and it counts what a
backlog costs other UEs and other cells, because the grants in it were chosen for all. With `m = offset + w . features`,
a cell's coefficients `w` solve `matrix w = target`, where each sample adds

    trace  = features(s) + TRACE_DECAY * DISCOUNT * stays(s) * trace
    matrix += trace (features(s) - DISCOUNT * stays(s') * features(s'))^T
    target += trace (cost(s') - (1 - DISCOUNT * stays(s')) * offset)
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types, inlined, inner, kernel
from hetric.core.uplink.link import attenuation_in, fluid_bytes
from hetric.core.uplink.policies.lookahead.algebra import add_shortfall, solve
from hetric.core.uplink.policies.lookahead.bulk import is_full
from hetric.core.uplink.policies.lookahead.deciding import Model
from hetric.core.uplink.policies.lookahead.marginal import (
    BATCH,
    FEATURES,
    HORIZON,
    LOAD,
    POINTS,
    PRIOR,
    RIVALS,
    bounded_cost,
    carried_wait,
    evaluate,
    measure_load,
    put_point,
)
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Sample

DISCOUNT = 1 - 1 / HORIZON
TRACE_DECAY = 0.9
MEMORY_SLOTS = 2000
REFIT_SLOTS = 32
MAX_COEFFICIENT = 100 * HORIZON
OFFSET_STEP, OFFSET_LEAK = 0.003, 0.05

FORWARDED, CARRIED, ERROR, SIZE = range(4)
"""The columns of a cell's `sums`."""


class Fit(NamedTuple):
    """Sums over recent samples, with a row for each cell."""

    matrices: NDArray[np.float64]
    targets: NDArray[np.float64]
    sums: NDArray[np.float64]
    fresh: NDArray[np.float64]
    """The samples since the cell was last refitted."""
    phase: NDArray[np.uint8]
    """One number, which says whose turn it is."""


@inner
def _next_slot(radio: Record, cell: Record, ue: Record, cost_if_left: float, contended: bool) -> tuple[float, float]:
    """`cost` and `stays` of the slot `ue`."""
    if is_full(radio, ue):
        return float(HORIZON), 0.0
    spare = ue.capacity_bytes - ue.backlog_bytes
    if spare < 0:
        return 1.0, 1.0
    if radio.blocks > 1:
        if cell.block_price == 0:
            return 1.0, 0.0
        # It is sent if that costs less, at the price that the slot's blocks went for.
        sinr, blocks = ue.snr / attenuation_in(cell, False), max(ue.blocks, 1)
        per_block = ue.rate_scale * (fluid_bytes(radio, sinr, blocks + 1) - fluid_bytes(radio, sinr, blocks))
        return 1.0, min(cell.block_price / (max(per_block, 1e-9) * ue.weight * cost_if_left), 1.0)
    if not ue.blocks:
        # An empty queue is passed over anyway. A byte in it would have had to wait only if others had to.
        return 1.0, 1.0 * (ue.reported_bytes > 0 or contended)
    stays = (ue.unseen_bytes / (ue.unseen_bytes + spare)) ** 2 if spare else 0.5
    return 1 + (1 - stays) * ue.joint * cell.joint_wait, stays


@inlined
def _add_step(points: Table, at: int, traits: Record, step: tuple[float, float, float], fit: Fit, index: int) -> float:
    """Add one UE's step from `points[0]` to `points[1]` to the sums of cell `index`. Returns the model's error."""
    (now, then), (cost, stays, share) = (points[0], points[1]), step
    reward = share * (cost - (1 - stays) * traits.offset)
    error: float = cost + stays * then.cost[at] - now.cost[at]
    fit.sums[index, ERROR] += abs(error)
    fit.sums[index, SIZE] += abs(now.cost[at])
    difference = now.difference
    for column in range(FEATURES):
        difference[column] = share * (now.features[column, at] - stays * then.features[column, at])
    for line in range(FEATURES):
        trace = traits.trace[line] + now.features[line, at]
        fit.targets[index, line] += trace * reward
        for column in range(fit.matrices.shape[2]):  # With a constant count, the compiler would not vectorise.
            fit.matrices[index, line, column] += trace * difference[column]
        traits.trace[line] = trace * stays * TRACE_DECAY
    return error


@inner
def _add_batch(sample: Sample, index: int, first: int, points: Table, traits: Table, fit: Fit) -> None:
    """The steps of a cell's UEs from row `first`, whose points have been evaluated."""
    radio, cell = sample.radio[0], sample.cells_after[index]
    share = 1 / (cell.stop - cell.first)
    for row in range(first, min(first + BATCH, cell.stop)):
        ue, own = sample.after[row], traits[row]
        if not sample.before[row].present or (ue.reported_bytes > 0 and not ue.eligible):
            continue
        contended = points[1].features[RIVALS, row - first] > 0
        cost, stays = _next_slot(radio, cell, ue, bounded_cost(points[1], row - first), contended)
        error = _add_step(points, row - first, own, (cost, DISCOUNT * stays, share), fit, index)
        if radio.blocks == 1:
            offset = own.offset + OFFSET_STEP * (error - OFFSET_LEAK * own.offset)
            own.offset = min(max(offset, -HORIZON), HORIZON)


@inner
def _wait_left(cell: Record) -> float:
    return carried_wait(cell.joint_wait if cell.forwarded else cell.queued_wait)


@inner
def _add_backhaul(before: Record, after: Record, ues: Table, sums: NDArray[np.float64]) -> None:
    """The same recursion for a backhaul, whose wait is paid by every byte forwarded until it has drained."""
    if _wait_left(before) > 0:
        for ue in ues:
            if ue.blocks and ue.joint:
                sums[FORWARDED] += ue.weight * min(ue.capacity_bytes, ue.backlog_bytes)
        sums[CARRIED] += 2 * (_wait_left(before) - 0.99 * _wait_left(after))


@inner
def _teaches(ues: Table, flows: Table) -> bool:
    """An idle cell shows nothing of what backlog costs. Nor does one with bulk, which the model does not schedule."""
    busy = False
    for row in range(len(ues)):
        if flows[row].bulk and ues[row].eligible:
            return False
        busy |= ues[row].eligible
    return busy


@kernel
def _accumulate(sample: Sample, model: Model, fit: Fit) -> None:
    """From the backlogs really left in one slot to those that the next slot's grants leave."""
    radio, before, after, traits = sample.radio[0], sample.before, sample.after, model.traits
    left, loads = np.empty((2, len(traits))), np.empty((2, len(sample.cells_after)), LOAD)
    points = np.empty(2, POINTS)
    for row in range(len(traits)):
        counted = not model.flows[row].bulk
        left[0, row] = counted * max(before[row].backlog_bytes - before[row].delivered_bytes, 0.0)
        left[1, row] = counted * max(after[row].backlog_bytes - after[row].capacity_bytes, 0.0)
    measure_load(radio, sample.cells_before, traits, left[0], loads[0])
    measure_load(radio, sample.cells_after, traits, left[1], loads[1])
    for index in range(len(sample.cells_after)):
        cell = sample.cells_after[index]
        rows = slice(cell.first, cell.stop)
        if not _teaches(after[rows], model.flows[rows]):
            continue
        fit.fresh[index] += 1
        for first in range(cell.first, cell.stop, BATCH):
            count = min(BATCH, cell.stop - first)
            for side in range(2):
                for row in range(first, first + count):
                    put_point(points[side], row - first, traits[row], left[side, row], left[side, row])
                evaluate(radio, loads[side, index], model.coefficients[index], points[side], count)
            _add_batch(sample, index, first, points, traits, fit)
        _add_backhaul(sample.cells_before[index], cell, after[rows], fit.sums[index])


@kernel
def _solution(matrix: NDArray[np.float64], target: NDArray[np.float64]) -> NDArray[np.float64]:
    """The coefficients that fit one cell's sums, with a ridge towards the prior."""
    system, ridge, fitted = np.empty((FEATURES, FEATURES)), np.zeros((FEATURES, FEATURES)), target.copy()
    for row in range(FEATURES):
        ridge[row, row] = 1.0
        for column in range(FEATURES):
            system[row, column] = matrix[row, column] + matrix[column, row]
    # When grants do not do what the policy expects, the system stops being positive definite and its solution can run
    # off. More ridge in just those directions keeps it so.
    add_shortfall(system, ridge)
    for row in range(FEATURES):
        for column in range(FEATURES):
            system[row, column] = matrix[row, column] + ridge[row, column]
            fitted[row] += ridge[row, column] * PRIOR[column]
    solve(system, fitted)
    return fitted


@kernel
def _refit(model: Model, fit: Fit, index: int) -> None:
    """Go half way to the solution, since the policy moves with its own values."""
    matrix, target, sums = fit.matrices[index], fit.targets[index], fit.sums[index]
    fitted, sound = _solution(matrix, target), True
    for coefficient in fitted:
        sound &= abs(coefficient) < MAX_COEFFICIENT
    model.congestion[index] = sums[FORWARDED] / (max(sums[CARRIED], 0.0) + 5)
    # Old samples fade only as new ones come, so an idle spell forgets nothing.
    kept, fit.fresh[index] = max(1 - fit.fresh[index] / MEMORY_SLOTS, 0.0), 0.0
    for row in range(FEATURES):
        if sound:
            model.coefficients[index, row] += (fitted[row] - model.coefficients[index, row]) / 2
        target[row] *= kept
        for column in range(FEATURES):
            matrix[row, column] *= kept
    for column in range(len(sums)):
        sums[column] *= kept


@fixed_types
@kernel
def learn(sample: Sample, model: Model, fit: Fit) -> None:
    """Cells take turns to be refitted, so that no slot bears them all."""
    _accumulate(sample, model, fit)
    fit.phase[0] = (fit.phase[0] + 1) % REFIT_SLOTS
    for index in range(REFIT_SLOTS - 1 - fit.phase[0], len(fit.fresh), REFIT_SLOTS):
        if fit.fresh[index]:
            _refit(model, fit, index)
