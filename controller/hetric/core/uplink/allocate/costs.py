"""How a policy tells the searches what a grant is worth: for each UE, the cost of the backlog that it leaves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.link import attenuation_in, capacity_bytes, power_used
from hetric.core.uplink.records import Table, layout

Curves = NDArray[np.float64]
"""A row per UE: the cost of leaving `origin + k / per_byte` bytes, for each column k. It must never fall."""

COST = layout(
    ("origin", "f8"),
    ("per_byte", "f8"),
    ("scale", "f8"),  # multiplies the curve
    ("wait", "f8"),  # per byte and slot on the backhaul
    ("unseen", "f8"),  # per byte that the report does not show
    ("unseen_bytes", "f8"),  # how many of those are expected
    ("idle", "f8"),  # the cost with no grant; set by `begin`
    ("reach", "f8"),  # no grant carries more; set by `measure_reach`
    ("bound", "f8"),  # no grant gains more; set by `begin`
    ("joint_bound", "f8"),  # the same after the backhaul's wait; set by the search
)

TERMS = layout(
    ("power", "f8"),  # the cost of top power for a slot
    ("joint", "f8"),  # what one more raw block on the backhaul costs later slots
    ("local", "?"),  # local detection is allowed
    ("trim", "?"),  # among equal gains, take the lowest power
)
"""One per cell."""


class Bids(NamedTuple):
    """What a policy hands to a search."""

    terms: Table
    costs: Table
    curves: Curves


def new_terms(config: UplinkConfig, *, trim: bool) -> NDArray[np.void]:
    terms = np.zeros(len(config.cells), TERMS)
    terms["local"], terms["trim"] = True, trim
    return terms


@inner
def power_cost(radio: Record, price_ms_per_100_mw: float, arrival_rate: float) -> float:
    """The configured price in the learners' unit of cost, bytes times slots. By Little's law it scales with traffic."""
    cost: float = price_ms_per_100_mw / radio.decision_ms * max(arrival_rate, 0.0) * radio.top_mw / 100
    return cost


@inlined
def interpolate(curves: Curves, row: int, position: float) -> float:
    """Linear between columns, and beyond the last one."""
    position = max(position, 0.0)
    column = int(min(position, curves.shape[1] - 2))
    low: float = curves[row, column]
    high: float = curves[row, column + 1]
    return low + (position - column) * (high - low)


@inlined
def gain(ue: Record, cost: Record, curves: Curves, row: int, capacity: float) -> float:
    """The cost that a grant of this capacity removes. It never falls as the capacity grows."""
    spare = capacity - ue.backlog_bytes
    removed: float = cost.idle - cost.scale * interpolate(curves, row, (max(-spare, 0.0) - cost.origin) * cost.per_byte)
    if spare > 0 and cost.unseen_bytes > 0:
        # Unseen arrivals are heavy-tailed, so spare capacity keeps some chance of being filled.
        removed += cost.unseen * spare * cost.unseen_bytes / (spare + cost.unseen_bytes)
    return removed


@inner
def measure_reach(radio: Record, ues: Table, costs: Table) -> None:
    """What each UE could send on the whole band at top power with no interference. A search needs this first."""
    for row in range(len(ues)):
        costs[row].reach = capacity_bytes(radio, ues[row], radio.levels - 1, radio.blocks, 1.0)


@inlined
def begin(ue: Record, cost: Record, curves: Curves, row: int) -> None:
    """Prepare a UE for `gain`, and bound it."""
    cost.idle = cost.bound = 0.0
    if ue.eligible:
        cost.idle = cost.scale * interpolate(curves, row, (ue.backlog_bytes - cost.origin) * cost.per_byte)
        cost.bound = gain(ue, cost, curves, row, cost.reach)
    ue.score = cost.bound


@inlined
def joint_bound(ue: Record, cost: Record, curves: Curves, row: int, wait: float) -> float:
    """No joint grant nets more: even at the steepest slope a gain takes so many bytes, and each one waits."""
    if not cost.bound > 0:
        return 0.0
    last = curves.shape[1] - 2
    low = int(min(max((ue.backlog_bytes - cost.reach - cost.origin) * cost.per_byte, 0.0), last))
    high = int(min(max((ue.backlog_bytes - cost.origin) * cost.per_byte, 0.0), last))
    steepest = 1e-300
    for column in range(low, high + 1):
        steepest = max(steepest, curves[row, column + 1] - curves[row, column])
    seen = max(cost.bound - cost.unseen * cost.unseen_bytes, 0.0)
    bound: float = cost.bound - wait * cost.wait * seen / (steepest * cost.scale * cost.per_byte)
    return max(bound, cost.bound - seen)


@inner
def set_level(radio: Record, cell: Record, terms: Record, ue: Record, bids: Bids, row: int) -> None:
    """Give a granted UE the level with the best net gain. Ties go to the lower one."""
    best, cost = -np.inf, bids.costs[row]
    attenuation, wait = attenuation_in(cell, ue.joint), ue.joint * cell.joint_wait
    for level in range(radio.levels - 1, -1 if terms.trim else radio.levels - 2, -1):
        capacity = capacity_bytes(radio, ue, level, ue.blocks, attenuation)
        net = gain(ue, cost, bids.curves, row, capacity)
        net -= power_paid(radio, terms, level, ue.blocks) + wait_paid(ue, cost, capacity, wait)
        if net >= best:
            best, ue.level = net, level
        elif terms.power == wait == 0:  # Nothing is saved further down, and the gain only falls.
            return


@inlined
def power_paid(radio: Record, terms: Record, level: int, blocks: int) -> float:
    paid: float = terms.power * power_used(radio, level, blocks)
    return paid


@inlined
def wait_paid(ue: Record, cost: Record, capacity: float, wait: float) -> float:
    """By the bytes that a grant forwards over a backhaul."""
    paid: float = wait * cost.wait * min(capacity, ue.backlog_bytes)
    return paid
