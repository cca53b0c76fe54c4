"""Shares a slot's resource blocks among a cell's UEs by marginal value."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner, kernel
from hetric.core.uplink.allocate.costs import Bids, begin, gain, set_level
from hetric.core.uplink.link import attenuation_in, capacity_bytes, spread_interference
from hetric.core.uplink.records import Table, layout

_STEP = layout(
    ("held_gain", "f8"),
    ("blocks", "i8"),  # the smallest grant that carries more than the one held
    ("gain", "f8"),
    ("per_block", "f8"),  # what that step adds; 0 when the UE wants no more
    ("next_blocks", "i8"),  # the step after it
    ("next_gain", "f8"),
    ("next_per_block", "f8"),
    ("next_capacity", "f8"),
)
_NODE = layout(("value", "f8"), ("place", "i8"))


@inlined
def _advance(radio: Record, ue: Record, bids: Bids, row: int, attenuation: float, step: Record) -> None:
    """Move on to the next step, and work out the one after it, which the auction does not have to wait for."""
    step.blocks, step.gain, step.per_block = step.next_blocks, step.next_gain, step.next_per_block
    step.next_per_block, cost = 0.0, bids.costs[row]
    if cost.bound <= step.gain:
        return
    for blocks in range(max(step.blocks + 1, radio.min_blocks), radio.blocks + 1):
        capacity = capacity_bytes(radio, ue, radio.levels - 1, blocks, attenuation)
        if capacity > step.next_capacity:
            step.next_blocks, step.next_capacity = blocks, capacity
            step.next_gain = gain(ue, cost, bids.curves, row, capacity)
            step.next_per_block = (step.next_gain - step.gain) / (blocks - step.blocks)
            return


@inner
def _play(tree: Table, count: int) -> None:
    """Build a tournament tree over the values in `tree[count:2 * count]`. Its root, `tree[1]`, is the highest."""
    tree[0].value, tree[0].place = 0.0, 0
    for place in range(count):
        tree[count + place].place = place
    for node in range(count - 1, 0, -1):
        winner = 2 * node + (tree[2 * node + 1].value > tree[2 * node].value)
        tree[node].value, tree[node].place = tree[winner].value, tree[winner].place


@inlined
def _replay(tree: Table, node: int, value: float, place: int) -> None:
    """Change one leaf. Ties go to the left."""
    while node:
        tree[node].value, tree[node].place = value, place
        rival, rival_place = tree[node ^ 1].value, tree[node ^ 1].place
        beaten = (rival > value) | ((rival == value) & (node & 1 == 1))
        place += beaten * (rival_place - place)
        value = max(value, rival)
        node >>= 1


@inner
def _auction(radio: Record, cell: Record, ues: Table, bids: Bids, steps: Table, tree: Table) -> None:
    """Give the free blocks to the highest bids in turn, and note the price that the last one paid."""
    free, count, attenuation = radio.blocks, len(steps), attenuation_in(cell, False)
    for place in range(count):
        free -= ues[cell.first + place].blocks
        tree[count + place].value = steps[place].per_block
    _play(tree, count)
    while free:
        place = tree[1].place
        row, step = cell.first + place, steps[place]
        if not step.per_block > 0:
            cell.block_price = 0.0
            return
        if step.blocks - ues[row].blocks > free:
            step.per_block = 0.0
            _replay(tree, count + place, 0.0, place)
        else:
            free -= step.blocks - ues[row].blocks
            cell.block_price = step.per_block
            ues[row].blocks, step.held_gain = step.blocks, step.gain
            _replay(tree, count + place, step.next_per_block, place)
            _advance(radio, ues[row], bids, row, attenuation, step)


@inner
def _drop_excess_grants(radio: Record, cell: Record, ues: Table, steps: Table, tree: Table) -> bool:
    """Keep the `max_grants` UEs that gain most over the price of their blocks. Returns whether any was dropped."""
    excess, count = -radio.max_grants, len(ues)
    for ue in ues:
        excess += ue.blocks > 0
    if excess <= 0:
        return False
    for place in range(count):
        loss = cell.block_price * ues[place].blocks - steps[place].held_gain
        tree[count + place].value = loss if ues[place].blocks else -np.inf
    _play(tree, count)
    for _ in range(excess):
        place = tree[1].place
        ues[place].blocks = 0
        _replay(tree, count + place, -np.inf, place)
    return True


@inner
def spread_spare_blocks(radio: Record, ues: Table) -> None:
    """Split the blocks that nobody asked for among the granted UEs, where they may catch unreported arrivals."""
    free, grants = radio.blocks, 0
    for ue in ues:
        free -= ue.blocks
        grants += ue.blocks > 0
    for ue in ues:
        if ue.blocks:
            extra = free // grants
            ue.blocks += extra
            free -= extra
            grants -= 1


@inner
def _share_cell(radio: Record, cell: Record, ues: Table, bids: Bids, steps: Table, tree: Table) -> None:
    own, attenuation = ues[cell.first : cell.stop], attenuation_in(cell, False)
    for row in range(cell.first, cell.stop):
        step = steps[row - cell.first]
        step.held_gain = step.next_gain = step.next_per_block = step.next_capacity = step.next_blocks = 0
        for _ in range(2):
            _advance(radio, ues[row], bids, row, attenuation, step)
    _auction(radio, cell, ues, bids, steps, tree)
    if _drop_excess_grants(radio, cell, own, steps, tree):
        for place in range(len(own)):
            steps[place].per_block *= own[place].blocks > 0
        _auction(radio, cell, ues, bids, steps, tree)
    spread_spare_blocks(radio, own)


@inner
def macro_first(radio: Record, turn: int) -> int:
    """The cell to decide in this turn: the macro cell, whose grants the others hear, and then the rest."""
    index: int = radio.macro if turn == 0 else turn - (turn <= radio.macro)
    return turn if radio.macro < 0 else index


@kernel
def share_blocks(radio: Record, cells: Table, ues: Table, cross: NDArray[np.float64], bids: Bids) -> None:
    """Write each cell's grants into `ues`, which hold none."""
    steps, tree = np.empty(len(ues), _STEP), np.empty(2 * len(ues), _NODE)
    for row in range(len(ues)):
        begin(ues[row], bids.costs[row], bids.curves, row)
    for turn in range(len(cells)):
        if turn < 2:
            spread_interference(radio, cells, ues, cross)
        index = macro_first(radio, turn)
        cell = cells[index]
        if cell.stop > cell.first:
            _share_cell(radio, cell, ues, bids, steps[: cell.stop - cell.first], tree)
        for row in range(cell.first, cell.stop):
            if ues[row].blocks:
                set_level(radio, cell, bids.terms[index], ues[row], bids, row)
