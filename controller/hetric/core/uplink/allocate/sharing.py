"""Shares a slot's resource blocks among a cell's UEs by marginal value."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner, kernel
from hetric.core.uplink.allocate.costs import Bids, begin, gain, set_level
from hetric.core.uplink.link import attenuation_in, capacity_bytes, spread_interference
from hetric.core.uplink.records import Table, layout

FINE_BLOCKS = 32
"""A step of the auction is at most one in so many of a cell's blocks, so a cell of under 64 goes block by block."""
STEPS_PER_GRANT = 2

_STEP = layout(
    ("held_gain", "f8"),
    ("blocks", "i8"),  # the grant that the UE bids for next
    ("capacity", "f8"),
    ("gain", "f8"),
    ("per_block", "f8"),  # what that step adds; 0 when the UE wants no more
    ("stride", "i8"),  # the blocks that a step asks for, unless fewer empty the queue
    ("attenuation", "f8"),
)
_NODE = layout(("value", "f8"), ("place", "i8"))


@inlined
def _advance(radio: Record, ue: Record, bids: Bids, row: int, step: Record) -> None:
    """Work out the step after the one that the UE holds: a grant that carries more."""
    step.held_gain, step.per_block, cost = step.gain, 0.0, bids.costs[row]
    if cost.bound <= step.gain:
        return
    held, most, wanted = ue.blocks, ue.max_blocks or radio.blocks, ue.backlog_bytes - step.capacity
    stride = step.stride if wanted > 0 else min(step.stride, 1 + held // 4)
    for blocks in range(max(min(held + stride, most), held + 1, radio.min_blocks), most + 1):
        capacity = capacity_bytes(radio, ue, radio.levels - 1, blocks, step.attenuation)
        if capacity > step.capacity:
            if stride > 1 and 0 < wanted < capacity - step.capacity:
                blocks, capacity = _just_enough(radio, ue, step, blocks, capacity)
            step.blocks, step.capacity = blocks, capacity
            step.gain = gain(ue, cost, bids.curves, row, capacity)
            step.per_block = (step.gain - step.held_gain) / (blocks - held)
            return


@inner
def _just_enough(radio: Record, ue: Record, step: Record, blocks: int, capacity: float) -> tuple[int, float]:
    """Shorten a step that overshoots the backlog, to the fewest blocks that still empty the queue."""
    too_few = max(ue.blocks, radio.min_blocks - 1)
    while blocks - too_few > 1:
        middle = (too_few + blocks) // 2
        carried = capacity_bytes(radio, ue, radio.levels - 1, middle, step.attenuation)
        if carried >= ue.backlog_bytes:
            blocks, capacity = middle, carried
        else:
            too_few = middle
    return blocks, capacity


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
    free, count = radio.blocks - cell.taken_blocks, len(steps)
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
        ue = ues[row]
        if step.blocks - ue.blocks <= free:
            free -= step.blocks - ue.blocks
            cell.block_price, ue.blocks = step.per_block, step.blocks
            _advance(radio, ue, bids, row, step)
        elif step.stride > 1 and ue.blocks + free >= radio.min_blocks:
            # The highest bid takes what is left, short of a whole step.
            cell.block_price, step.held_gain = step.per_block, step.held_gain + free * step.per_block
            ue.blocks += free
            return
        else:
            step.per_block = 0.0
        _replay(tree, count + place, step.per_block, place)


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
def spread_spare_blocks(ues: Table, blocks: int) -> None:
    """Split what is left of `blocks` among the granted UEs, where it may catch unreported arrivals."""
    free, grants = blocks, 0
    for ue in ues:
        free -= ue.blocks
        grants += ue.blocks > 0
    for ue in ues:
        if ue.blocks and free > 0:
            extra = min(free // grants, (ue.max_blocks or blocks) - ue.blocks)
            ue.blocks += extra
            free -= extra
            grants -= 1


@inner
def _share_cell(radio: Record, cell: Record, ues: Table, bids: Bids, steps: Table, tree: Table) -> None:
    own, bidders = ues[cell.first : cell.stop], 0
    for ue in own:
        bidders += ue.eligible
    grants = max(min(bidders, radio.max_grants), 1)
    stride = max(radio.blocks // max(STEPS_PER_GRANT * grants, FINE_BLOCKS), 1)
    for row in range(cell.first, cell.stop):
        step = steps[row - cell.first]
        step.gain = step.capacity = 0.0
        step.stride, step.attenuation = stride, attenuation_in(cell, False)
        _advance(radio, ues[row], bids, row, step)
    _auction(radio, cell, ues, bids, steps, tree)
    if _drop_excess_grants(radio, cell, own, steps, tree):
        for place in range(len(own)):
            steps[place].per_block *= own[place].blocks > 0
        _auction(radio, cell, ues, bids, steps, tree)
    spread_spare_blocks(own, radio.blocks - cell.taken_blocks)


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
