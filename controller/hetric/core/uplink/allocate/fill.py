"""Fills a slot from bids for whole grants: thin flows by what a block is worth to them, and bulk with what is left."""

import numpy as np

from hetric.core.jit import Record, inner, kernel
from hetric.core.uplink.records import Table, layout

BID = layout(
    ("worth", "f8"),  # of a grant of `blocks`; 0 for no bid
    ("blocks", "i8"),
    ("bulk_blocks", "i8"),  # what the UE could fill in all, if it has bulk
    ("fairness", "f8"),  # bulk goes to the highest
)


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


@kernel
def fill(radio: Record, cell: Record, ues: Table, bids: Table, bulk_worth: float) -> tuple[float, int, int]:
    """Write one cell's grants. A place is kept for bulk unless a bid is worth more than `bulk_worth` a band of it.

    Returns the worth of the best bid that found no place, the blocks that bulk got, and all blocks granted.
    """
    room = free = radio.blocks - cell.taken_blocks
    rows, keys, count, wanted, has_bulk = np.empty(len(ues), np.intp), np.empty(len(ues)), 0, 0, False
    for row in range(len(ues)):
        ues[row].score = bids[row].worth
        has_bulk |= bids[row].bulk_blocks > 0
        if bids[row].worth > 0:
            rows[count], keys[count] = row, -bids[row].worth
            count += 1
    rows, places, refused = rows[:count], radio.max_grants, 0.0
    if count >= places:
        rows = rows[np.argsort(keys[:count], kind="mergesort")]
        for row in rows[: places - 1]:
            wanted += bids[row].blocks
        last = bids[rows[places - 1]]
        kept = has_bulk and places > 1 and last.worth < bulk_worth * (room - wanted - last.blocks) / radio.blocks
        if count > places - kept:
            count, refused = places - kept, bids[rows[places - kept]].worth
    for at in range(count):
        keys[at] = -bids[rows[at]].worth / bids[rows[at]].blocks
    for at in np.argsort(keys[:count], kind="mergesort"):
        taken = _grant(radio, ues[rows[at]], bids[rows[at]].blocks, free)
        free, places = free - taken, places - (taken > 0)
    thin = room - free
    while has_bulk and free:
        best = -1
        for row in range(len(ues)):
            bid = bids[row]
            if bid.bulk_blocks and bid.fairness > 0 and (places or ues[row].blocks):
                best = row if best < 0 or bid.fairness > bids[best].fairness else best
        if best < 0:
            break
        was_granted, bids[best].fairness = ues[best].blocks > 0, 0.0
        taken = _grant(radio, ues[best], bids[best].bulk_blocks, free)
        free, places = free - taken, places - (taken > 0 and not was_granted)
    return refused, room - free - thin, room - free
