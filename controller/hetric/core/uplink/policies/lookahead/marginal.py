"""The model behind `lookahead`: what one more byte, left in a UE's queue, would add to all later delay.

That marginal cost, in slots, is `offset + coefficients . features`, with one set of coefficients for each cell. The
features are free of units and of the number of UEs, so the same ones fit any network and a new UE needs no training.
"""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.records import Table, layout

HORIZON = 200
"""Slots. The discount is `1 - 1 / HORIZON`, and a dropped byte costs as much as one that is never sent."""
RATE_MEMORY = 500

# The features. "Work" is backlog over service: the slots that it would take to send with the cell to itself.
CONSTANT = 0
RIVALS = 1  # the work of the cell's other UEs
RIVAL_BYTES = 2  # their backlog at this UE's service, if that is less
OTHER_TIER = 3  # the macro cell's work, or for it the pico cells' mean
WEAKNESS = 4  # how far this UE's service is below its cell's mean
SPARSENESS = 5  # the same for its arrivals
RIVALS_IF_WEAK = 6  # a weak UE waits for more of its rivals
RIVALS_IF_WEAKEST = 7
OWN_WORK = 8
SHORT = 9  # near 1 if one grant could empty the queue
VERY_SHORT = 10
RIVALS_IF_SHORT = 11
RIVALS_IF_LONG = 12
SOON_REFILLED = 13  # the backlog is small beside what arrives while every UE has a turn
LONGEST = 14  # near 1 if its work is far above its rivals' mean
NEARLY_FULL = 15  # the buffer is about to overflow
FEATURES = 16

PRIOR = np.zeros(FEATURES)
"""Where the coefficients start: a cost that rises with the cell's work, with the UE's own, and near overflow."""
PRIOR[[CONSTANT, RIVALS, OWN_WORK, NEARLY_FULL]] = 2, 0.5, 0.5, 3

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
    ("difference", "f8", FEATURES),  # room for the fit to work in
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
        features[CONSTANT, at] = 1.0
        features[RIVALS, at] = rivals
        features[RIVAL_BYTES, at] = _softened(min(max(cell_bytes - counted, 0.0) * per_byte, rivals_work))
        features[OTHER_TIER, at] = other_tier
        features[WEAKNESS, at] = weakness
        features[SPARSENESS, at] = points.sparseness[at]
        features[RIVALS_IF_WEAK, at] = rivals * weakness
        features[RIVALS_IF_WEAKEST, at] = rivals * weak * weak * (2 / 3)
        features[OWN_WORK, at] = _softened(work)
        features[SHORT, at] = short
        features[VERY_SHORT, at] = short * short * short
        features[RIVALS_IF_SHORT, at] = rivals * short
        features[RIVALS_IF_LONG, at] = rivals * work / (work + 8)
        features[SOON_REFILLED, at] = round_bytes / (round_bytes + left)
        features[LONGEST, at] = work / (work + (rivals_work * per_ue + 0.1))
        features[NEARLY_FULL, at] = 10 * nearly_full * nearly_full
    for at in range(min(count, BATCH)):
        cost = points.cost[at]
        for index in range(FEATURES):
            cost += coefficients[index] * features[index, at]
        points.cost[at] = cost


@inlined
def bounded_cost(points: Record, at: int) -> float:
    """A fit can stray where it has few samples. The floor keeps a short queue from being starved by long ones."""
    cost: float = min(max(points.cost[at], 0.5 + 0.5 * points.features[RIVALS, at]), 2.0 * HORIZON)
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
def describe(radio: Record, members: Table, ues: Table, traits: Table, costs: Table) -> float:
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
