"""The model behind `lookahead`: what one more byte, left in a UE's queue, would add to all later delay.

That marginal cost, in slots, is a weighted sum of features with one set of coefficients for each cell. The features
are free of units and of the number of UEs, so the same ones fit any network and a new UE needs no training of its own.
"""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner, kernel
from hetric.core.uplink.allocate.costs import Curves, measure_reach, power_cost
from hetric.core.uplink.allocate.search import grant_one_per_cell
from hetric.core.uplink.allocate.sharing import share_blocks
from hetric.core.uplink.records import Table, layout

HORIZON = 200
"""Slots. The discount is `1 - 1 / HORIZON`, and a dropped byte costs as much as one that is never sent."""
FEATURES = 16
PRIOR = np.array([2, 0.5, 0, 0, 0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0, 0, 3.0])
"""Where the coefficients start: a cost that rises with the cell's work, with the UE's own, and near overflow."""
SEGMENTS = 4
RATE_MEMORY = 500
SLOW_MODE_RESERVE = 4

TRAITS = layout(
    ("service", "f8"),  # mean bytes in a slot of its own at top power
    ("samples", "f8"),
    ("round_bytes", "f8"),  # arrivals while each UE of the cell has one turn
    ("weakness", "f8"),  # about the logarithm of the cell's mean service over its own
    ("sparseness", "f8"),  # the same for arrivals
    ("offset", "f8"),  # what the cell's coefficients miss for this UE
    ("trace", "f8", FEATURES),
)

LOAD = layout(
    ("work", "f8"),  # slots needed to empty the cell
    ("bytes", "f8"),
    ("ues", "f8"),
    ("other_tier", "f8"),  # the macro cell's work, or for it the pico cells' mean
)


BATCH = 64
POINTS = layout(
    *((name, "f8", BATCH) for name in ("service", "round_bytes", "weakness", "sparseness", "counted", "left")),
    ("features", "f8", (FEATURES, BATCH)),
    ("cost", "f8", BATCH),
)
"""Backlogs in one cell at which to find the marginal cost. As columns, several are done at once."""


@inlined
def _softened(slots: float) -> float:
    """Levels off, as discounted costs do."""
    return 0.3 * HORIZON * slots / (0.3 * HORIZON + slots)


@inner
def _contrast(mean: float, own: float) -> float:
    return 3 * (mean - own) / (mean + own)


@inlined
def put_point(points: Record, at: int, traits: Record, counted_bytes: float, left_bytes: float) -> None:
    """A UE with `left_bytes`, in a cell whose load includes `counted_bytes` of that UE's."""
    points.service[at], points.round_bytes[at] = traits.service, traits.round_bytes
    points.weakness[at], points.sparseness[at], points.cost[at] = traits.weakness, traits.sparseness, traits.offset
    points.counted[at], points.left[at] = counted_bytes, left_bytes


@inner
def evaluate(radio: Record, load: Record, coefficients: NDArray[np.float64], points: Record, count: int) -> None:
    """Fill in the features and the marginal cost of the first `count` points."""
    cell_work, cell_bytes, other_tier, per_ue = load.work, load.bytes, load.other_tier, 1 / load.ues
    per_buffer, features = 1 / radio.buffer_bytes, points.features
    for at in range(min(count, BATCH)):
        per_byte, counted, left = 1 / points.service[at], points.counted[at], points.left[at]
        weakness, round_bytes = points.weakness[at], points.round_bytes[at]
        work, rivals_work = left * per_byte, max(cell_work - counted * per_byte, 0.0)
        rivals, short, weak = _softened(rivals_work), 1 / (1 + work), max(weakness, 0.0)
        full = min((left + round_bytes * per_ue) * per_buffer, 1.0)
        nearly_full = (full * full) * (full * full)
        features[0, at] = 1.0
        features[1, at] = rivals
        features[2, at] = _softened(min(max(cell_bytes - counted, 0.0) * per_byte, rivals_work))
        features[3, at] = other_tier
        features[4, at] = weakness
        features[5, at] = points.sparseness[at]
        features[6, at] = rivals * weakness
        features[7, at] = rivals * weak * weak * (2 / 3)
        features[8, at] = _softened(work)
        features[9, at] = short
        features[10, at] = short * short * short
        features[11, at] = rivals * short
        features[12, at] = rivals * work / (work + 8)
        features[13, at] = round_bytes / (round_bytes + left)
        features[14, at] = work / (work + (rivals_work * per_ue + 0.1))
        features[15, at] = 10 * nearly_full * nearly_full
    for at in range(min(count, BATCH)):
        cost = points.cost[at]
        for index in range(FEATURES):
            cost += coefficients[index] * features[index, at]
        points.cost[at] = cost


@inlined
def bounded_cost(points: Record, at: int) -> float:
    """A fit can stray where it has few samples. The floor keeps a short queue from being starved by long ones."""
    cost: float = min(max(points.cost[at], 0.5 + 0.5 * points.features[1, at]), 2.0 * HORIZON)
    return cost


@inner
def measure_load(radio: Record, cells: Table, traits: Table, left_bytes: NDArray[np.float64], loads: Table) -> None:
    picos = 0.0
    for index in range(len(cells)):
        load = loads[index]
        load.work = load.bytes = load.other_tier = 0.0
        load.ues = cells[index].stop - cells[index].first
        for row in range(cells[index].first, cells[index].stop):
            load.work += left_bytes[row] / traits[row].service
            load.bytes += left_bytes[row]
        picos += load.work * (index != radio.macro)
    for index in range(len(cells) if radio.macro >= 0 else 0):
        work = picos / max(len(cells) - 1, 1) if index == radio.macro else loads[radio.macro].work
        loads[index].other_tier = _softened(work)


@inner
def _describe(radio: Record, members: Table, ues: Table, traits: Table, costs: Table) -> float:
    """Update one cell's traits. Returns the cell's arrival rate."""
    service = arrivals = 0.0
    for row in range(len(ues)):
        own = traits[row]
        own.samples = min(own.samples + 1, RATE_MEMORY)
        own.service += (max(costs[row].reach, radio.bytes_per_bit / 100) - own.service) / own.samples
        service += own.service
        arrivals += max(members[row].arrival_rate, 0.0)
    service /= len(ues)
    least = (0.02 * arrivals + 1e-3 * service) / len(ues)
    for row in range(len(ues)):
        own, rate = traits[row], max(members[row].arrival_rate, 0.0) + least
        own.round_bytes = rate * len(ues)
        own.weakness, own.sparseness = _contrast(service, own.service), _contrast(arrivals / len(ues) + least, rate)
    return arrivals


@inner
def carried_wait(wait: float) -> float:
    """What the next slot finds of a backhaul's wait."""
    return max(wait - 1, 0.0)


@inner
def _draw_curves(
    radio: Record,
    ues: Table,
    traits: Table,
    load: Record,
    coefficients: NDArray[np.float64],
    points: Record,
    costs: Table,
    curves: Curves,
) -> None:
    """For as many of a cell's UEs as fit in a batch, sum the marginal cost over what each could send."""
    for row in range(len(ues)):
        backlog, cost = ues[row].backlog_bytes, costs[row]
        step = max(min(backlog, cost.reach), 1.0) / SEGMENTS
        cost.origin, cost.per_byte = max(backlog - SEGMENTS * step, 0.0), 1 / step
        curves[row, 1] = step
        for segment in range(SEGMENTS):
            put_point(points, row * SEGMENTS + segment, traits[row], backlog, cost.origin + (segment + 0.5) * step)
    evaluate(radio, load, coefficients, points, len(ues) * SEGMENTS)
    for row in range(len(ues)):
        ue, cost, step, total = ues[row], costs[row], curves[row, 1], 0.0
        for segment in range(SEGMENTS):
            total += step * bounded_cost(points, row * SEGMENTS + segment)
            curves[row, segment + 1] = total
        cost.scale, cost.wait, cost.unseen = ue.weight, ue.weight, ue.weight * bounded_cost(points, row * SEGMENTS)
        # In slow mode a share beyond the backlog empties it earlier in the period, so it keeps some worth.
        cost.unseen_bytes = ue.unseen_bytes + SLOW_MODE_RESERVE * radio.lead * ue.backlog_bytes


@kernel
def decide(
    radios: Table,
    members: Table,
    cells: Table,
    ues: Table,
    cross: NDArray[np.float64],
    traits: Table,
    coefficients: NDArray[np.float64],
    congestion: NDArray[np.float64],
    terms: Table,
    costs: Table,
    curves: Curves,
    power_price: float,
) -> None:
    """Sum the marginal cost over what each UE could send, and search for the grants that remove the most."""
    radio, loads, arrivals = radios[0], np.empty(len(cells), LOAD), 0.0
    points, backlog = np.empty(1, POINTS), np.empty(len(ues))
    measure_reach(radio, ues, costs)
    for cell in cells:
        if cell.stop > cell.first:
            rows = slice(cell.first, cell.stop)
            arrivals += _describe(radio, members[rows], ues[rows], traits[rows], costs[rows])
    for row in range(len(ues)):
        backlog[row] = ues[row].backlog_bytes
    measure_load(radio, cells, traits, backlog, loads)
    for index in range(len(cells)):
        cell, load = cells[index], loads[index]
        terms[index].power = power_cost(radio, power_price, arrivals / len(cells))
        terms[index].joint = congestion[index] * (
            carried_wait(cell.joint_wait) ** 2 - carried_wait(cell.queued_wait) ** 2
        )
        for first in range(cell.first, cell.stop, BATCH // SEGMENTS):
            rows = slice(first, min(first + BATCH // SEGMENTS, cell.stop))
            _draw_curves(
                radio, ues[rows], traits[rows], load, coefficients[index], points[0], costs[rows], curves[rows]
            )
    if radio.blocks == 1:
        grant_one_per_cell(radio, cells, terms, ues, costs, curves, cross)
    else:
        share_blocks(radio, cells, terms, ues, costs, curves, cross)
