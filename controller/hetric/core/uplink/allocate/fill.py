"""Fills a slot from bids for whole grants: thin flows by what a block is worth to them, and bulk with what is left."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inner
from hetric.core.uplink.ranking import sort_by
from hetric.core.uplink.records import Table, layout

BID = layout(
    ("worth", "f8"),  # of a grant of `blocks`; 0 for no bid
    ("blocks", "i8"),
    ("bulk_blocks", "i8"),  # what the UE could fill in all, if it has bulk
    ("fairness", "f8"),  # bulk goes to the highest; 0 with none
)


class Auction(NamedTuple):
    """A bid for each UE, and room to rank them."""

    bids: Table
    rows: NDArray[np.intp]
    keys: NDArray[np.float64]


def new_auction(ues: int) -> Auction:
    return Auction(np.zeros(ues, BID), np.zeros(ues, np.intp), np.zeros(ues))


@inner
def _grant(radio: Record, ue: Record, wanted: int, free: int) -> int:
    """Raise the UE's grant towards `wanted` blocks. Returns how many that took."""
    blocks = min(wanted, ue.max_blocks or radio.blocks, ue.blocks + free)
    if blocks < max(radio.min_blocks, ue.blocks + 1) or (
        blocks * ue.block_bytes <= radio.overhead_bytes and blocks < wanted
    ):
        return 0
    added: int = blocks - ue.blocks
    ue.blocks, ue.level = blocks, radio.levels - 1
    return added


@inner
def _choose(radio: Record, auction: Auction, count: int, free: int, bulk_worth: float) -> int:
    """Put the bids that get one of the slot's grants first among the `count` rows. Returns how many they are."""
    bids, rows, keys = auction
    if count < radio.max_grants:
        return count
    for row in rows[:count]:
        keys[row] = -bids[row].worth
    sort_by(keys, rows[:count])
    for row in rows[: radio.max_grants]:
        free -= bids[row].blocks
    kept = radio.max_grants > 1 and bids[rows[radio.max_grants - 1]].worth < bulk_worth * free / radio.blocks
    return int(radio.max_grants - kept)


@inner
def _serve_bulk(radio: Record, cell: Record, ues: Table, bids: Table, free: int, places: int) -> int:
    """The UE with the fairest claim takes all that it can fill, and so on. Returns the blocks left."""
    while free:
        best = -1
        for row in range(cell.first, cell.stop):
            bid = bids[row]
            if bid.fairness > 0 and (places or ues[row].blocks):
                best = row if best < 0 or bid.fairness > bids[best].fairness else best
        if best < 0:
            break
        was_granted, bids[best].fairness = ues[best].blocks > 0, 0.0
        taken = _grant(radio, ues[best], bids[best].bulk_blocks, free)
        free, places = free - taken, places - (taken > 0 and not was_granted)
    return free


@inner
def fill(radio: Record, cell: Record, ues: Table, auction: Auction, bulk_worth: float) -> tuple[float, int, int]:
    """Write one cell's grants. One is kept for bulk, unless a bid is worth more than `bulk_worth` a band of it.

    Returns the worth of the best bid that got no grant, the blocks that bulk got, and the blocks left.
    """
    bids, rows, keys = auction
    free, places, count, has_bulk = radio.blocks - cell.taken_blocks, radio.max_grants, 0, False
    for row in range(cell.first, cell.stop):
        ues[row].score = min(bids[row].worth, 1e30)
        has_bulk |= bids[row].fairness > 0
        if bids[row].worth > 0:
            rows[count] = row
            count += 1
    chosen = _choose(radio, auction, count, free, bulk_worth * has_bulk)
    for row in rows[:chosen]:
        keys[row] = -bids[row].worth / bids[row].blocks
    sort_by(keys, rows[:chosen])
    for row in rows[:chosen]:
        taken = _grant(radio, ues[row], bids[row].blocks, free)
        free, places = free - taken, places - (taken > 0)
    left = _serve_bulk(radio, cell, ues, bids, free, places) if has_bulk else free
    return bids[rows[chosen]].worth if chosen < count else 0.0, free - left, left
