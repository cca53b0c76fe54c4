"""Sums the marginal cost over what each UE could send, and searches for the grants that remove the most."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types, inner, kernel
from hetric.core.uplink.allocate.costs import Bids, measure_reach, power_cost
from hetric.core.uplink.allocate.search import grant_one_per_cell
from hetric.core.uplink.allocate.sharing import share_blocks
from hetric.core.uplink.link import attenuation_in, capacity_bytes
from hetric.core.uplink.policies.lookahead.bulk import bid_fairly, find_bulk, note_grant, protect_sparse
from hetric.core.uplink.policies.lookahead.marginal import (
    BATCH,
    LOAD,
    POINTS,
    bounded_cost,
    carried_wait,
    describe,
    evaluate,
    measure_load,
    put_point,
)
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Slot

SEGMENTS = 4
SLOW_MODE_RESERVE = 4


class Model(NamedTuple):
    """What `lookahead` knows."""

    traits: Table
    flows: Table
    coefficients: NDArray[np.float64]
    congestion: NDArray[np.float64]
    """For each cell, what later slots pay for the square of its backhaul's wait."""


@inner
def _draw_curves(
    radio: Record,
    ues: Table,
    traits: Table,
    load: Record,
    coefficients: NDArray[np.float64],
    points: Record,
    bids: Bids,
) -> None:
    """For as many of a cell's UEs as fit in a batch, sum the marginal cost over what each could send."""
    _, costs, curves = bids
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


@inner
def _draw_lines(ues: Table, bids: Bids) -> None:
    """Curves on which every byte costs 1."""
    for row in range(len(ues)):
        step = max(ues[row].backlog_bytes, 1.0) / SEGMENTS
        bids.costs[row].origin, bids.costs[row].per_byte = 0.0, 1 / step
        for segment in range(1, SEGMENTS + 1):
            bids.curves[row, segment] = segment * step


@kernel
def _price(radio: Record, members: Table, cells: Table, ues: Table, model: Model, bids: Bids) -> float:
    """Draw every UE's curve. Returns the network's arrival rate."""
    traits, flows, costs = model.traits, model.flows, bids.costs
    loads, points, backlog = np.empty(len(cells), LOAD), np.empty(1, POINTS), np.empty(len(ues))
    has_bulk, suspected, arrivals = np.zeros(len(cells), np.bool_), np.zeros(len(cells), np.bool_), 0.0
    for index in range(len(cells)):
        rows = slice(cells[index].first, cells[index].stop)
        if rows.stop > rows.start:
            arrivals += describe(radio, members[rows], ues[rows], traits[rows], costs[rows])
            has_bulk[index], suspected[index] = find_bulk(radio, ues[rows], traits[rows], flows[rows])
    for row in range(len(ues)):
        ue = ues[row]
        backlog[row] = 0.0 if flows[row].bulk else ue.backlog_bytes
        # In slow mode a share beyond the backlog empties it earlier in the period, so it keeps some worth.
        costs[row].unseen_bytes = ue.unseen_bytes + SLOW_MODE_RESERVE * radio.lead * ue.backlog_bytes
    measure_load(radio, cells, traits, backlog, loads)
    for index in range(len(cells)):
        cell, coefficients = cells[index], model.coefficients[index]
        rows = slice(cell.first, cell.stop)
        if has_bulk[index]:
            _draw_lines(ues[rows], Bids(bids.terms, costs[rows], bids.curves[rows]))
            bid_fairly(radio, cell, ues[rows], flows[rows], costs[rows])
            bids.terms[index].joint = 0.0
            continue
        squared_wait = carried_wait(cell.joint_wait) ** 2 - carried_wait(cell.queued_wait) ** 2
        bids.terms[index].joint = model.congestion[index] * squared_wait
        for first in range(cell.first, cell.stop, BATCH // SEGMENTS):
            batch = slice(first, min(first + BATCH // SEGMENTS, cell.stop))
            own = Bids(bids.terms, costs[batch], bids.curves[batch])
            _draw_curves(radio, ues[batch], traits[batch], loads[index], coefficients, points[0], own)
        if suspected[index]:
            protect_sparse(radio, members[rows], ues[rows], traits[rows], flows[rows], costs[rows], bids.curves[rows])
    return arrivals


@inner
def _note_grants(radio: Record, cells: Table, ues: Table, flows: Table) -> None:
    for cell in cells:
        for row in range(cell.first, cell.stop):
            ue, carried = ues[row], 0.0
            if ue.blocks:
                carried = capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation_in(cell, ue.joint))
            note_grant(radio, ue, flows[row], min(carried, ue.backlog_bytes + ue.unseen_bytes))


@fixed_types
@kernel
def decide(slot: Slot, model: Model, bids: Bids, power_price: float) -> None:
    radio, cells, ues = slot.radio[0], slot.cells, slot.ues
    measure_reach(radio, ues, bids.costs)
    arrivals = _price(radio, slot.members, cells, ues, model, bids)
    for terms in bids.terms:
        terms.power = power_cost(radio, power_price, arrivals / len(cells))
    if radio.blocks == 1:
        grant_one_per_cell(radio, cells, ues, slot.cross, bids)
    else:
        share_blocks(radio, cells, ues, slot.cross, bids)
    _note_grants(radio, cells, ues, model.flows)
