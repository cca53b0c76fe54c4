"""Stands between any policy and the cell: checks its grants, bounds each UE's wait, and builds the reply."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.jit import Record, fixed_types, in_place, inner, kernel
from hetric.core.uplink.link import attenuation_in, capacity_bytes, spread_interference
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Slot

FAULTS = (
    "",
    "a grant has fewer blocks than min_grant_blocks",
    "a grant names a power level that does not exist",
    "a joint grant in a cell whose backhaul cannot take it",
    "a cell's grants add up to more than resource_blocks",
    "a cell has more grants than max_grants_per_slot",
)
"""By the number that `issue` returns."""

FREE_ROUNDS = 4


class Reply(NamedTuple):
    """Room for the columns of Grants. To copy them out is faster than to have a kernel make new arrays."""

    ue_id: NDArray[np.uint64]
    blocks: NDArray[np.uint32]
    power_dbm: NDArray[np.float32]
    joint: NDArray[np.bool_]
    expected_bytes: NDArray[np.uint32]


def new_reply() -> Reply:
    dtypes = (np.uint64, np.uint32, np.float32, np.bool_, np.uint32)
    return Reply._make(np.empty(limits.MAX_UES, dtype) for dtype in dtypes)


@inner
def _fault(radio: Record, cell: Record, ues: Table) -> int:
    blocks = grants = 0
    for ue in ues:
        if not ue.eligible:
            ue.blocks = 0
        if ue.blocks == 0:
            continue
        if ue.blocks < radio.min_blocks:
            return 1
        if not 0 <= ue.level < radio.levels:
            return 2
        if ue.joint and not cell.can_join:
            return 3
        blocks += ue.blocks
        grants += 1
    return 4 if blocks > radio.blocks else 5 if grants > radio.max_grants else 0


@inner
def _make_room(radio: Record, members: Table, ues: Table, share: int) -> None:
    """Cut the other grants until the cell can apply them beside those of overdue UEs, which are marked by -1."""
    while True:
        blocks = grants = 0
        smallest = largest = overdue = -1
        for row in range(len(ues)):
            granted = ues[row].blocks
            blocks += granted
            grants += granted > 0
            if members[row].waited < 0:
                overdue = row
            elif granted:
                smallest = row if smallest < 0 or granted < ues[smallest].blocks else smallest
                largest = row if largest < 0 or granted > ues[largest].blocks else largest
        if grants > radio.max_grants:
            ues[smallest].blocks = 0
        elif blocks > radio.blocks:
            left = ues[largest].blocks - min(blocks - radio.blocks, share)
            ues[largest].blocks = left if left >= radio.min_blocks else 0
        else:
            ues[overdue].blocks += radio.blocks - blocks
            return


@inner
def _serve_overdue(radio: Record, members: Table, ues: Table) -> int:
    """Grant the UEs that have waited longest, early enough that a whole cell of them still meets the bound."""
    places = min(radio.max_grants, len(ues))
    rounds = -(-len(ues) // places)
    patience = max(radio.max_wait - rounds, FREE_ROUNDS * rounds)
    passed_over = False
    for row in range(len(ues)):
        if ues[row].reported_bytes == 0:
            members[row].waited = 0
        passed_over |= members[row].waited >= patience and ues[row].blocks == 0
    if not passed_over:
        return 0
    forced = 0
    for _ in range(places):
        oldest = 0
        for row in range(len(ues)):
            oldest = row if members[row].waited > members[oldest].waited else oldest
        if members[oldest].waited < patience:
            break
        ue = ues[oldest]
        forced += ue.blocks == 0
        ue.blocks, ue.level, ue.joint = radio.blocks // places, radio.levels - 1, False
        members[oldest].waited = -1
    _make_room(radio, members, ues, radio.blocks // places)
    for row in range(len(ues)):
        ue = ues[row]
        if members[row].waited < 0 and ue.block_bytes:  # Any more would be padding.
            needed = (ue.reported_bytes + radio.overhead_bytes) // ue.block_bytes + 1
            ue.blocks = max(min(ue.blocks, needed), radio.min_blocks)
    return forced


@inner
def _fit(radio: Record, cell: Record, ues: Table) -> None:
    """Cut the grants to each UE's cap and to the cell's free blocks, the largest first."""
    excess = cell.taken_blocks - radio.blocks
    for ue in ues:
        ue.blocks = min(ue.blocks, ue.max_blocks or ue.blocks)
        excess += ue.blocks
    while excess > 0:
        largest = 0
        for row in range(len(ues)):
            largest = row if ues[row].blocks > ues[largest].blocks else largest
        ue = ues[largest]
        cut = min(excess, max(ue.blocks // 4, 1), ue.blocks - radio.min_blocks) or ue.blocks
        ue.blocks, excess = ue.blocks - cut, excess - cut


@fixed_types
@in_place
def issue(slot: Slot, reply: Reply) -> tuple[int, int, int]:
    """Returns a fault's number (nothing is changed then), how many grants were forced, and how many `reply` has."""
    radio, members, cells, ues, cross = slot.radio[0], slot.members, slot.cells, slot.ues, slot.cross
    fault = forced = count = 0
    for cell in cells:
        fault = fault or _fault(radio, cell, ues[cell.first : cell.stop])
    if not fault:
        for cell in cells:
            if cell.stop > cell.first:
                forced += _serve_overdue(radio, members[cell.first : cell.stop], ues[cell.first : cell.stop])
                _fit(radio, cell, ues[cell.first : cell.stop])
        spread_interference(radio, cells, ues, cross)
        for row in range(len(ues)):
            count += ues[row].blocks > 0
            members[row].waited = members[row].waited + 1 if ues[row].reported_bytes and not ues[row].blocks else 0
    ue_id, blocks, power_dbm, joint, expected = reply
    at = 0
    for row in range(len(ues) if count else 0):
        ue, cell = ues[row], cells[members[row].cell]
        if ue.blocks:
            carried = capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation_in(cell, ue.joint))
            waiting = ue.backlog_bytes + ue.unseen_bytes if ue.eligible else ue.reported_bytes
            expected[at] = min(carried, waiting, 2.0**32 - 1)
            ue.capacity_bytes, ue.delivered_bytes = carried, expected[at]
            cell.forwarded |= ue.joint
            ue_id[at], blocks[at], joint[at] = members[row].id, ue.blocks, ue.joint
            power_dbm[at] = radio.power_dbm[ue.level]
            at += 1
    return fault, forced, count


@fixed_types
@kernel
def priorities(slot: Slot) -> NDArray[np.float32]:
    """In the report's order: 1 plus its share of blocks for a granted UE, 0 with no backlog, and between by score."""
    radios, members, cells, ues, _ = slot
    ranking = np.empty(len(ues), np.float32)
    for cell in cells:
        top = 0.0
        for ue in ues[cell.first : cell.stop]:
            top = ue.score if top < ue.score < np.inf else top
        for row in range(cell.first, cell.stop):
            ue = ues[row]
            waiting = 0.01 * ue.eligible + (0.98 * ue.score / top if ue.eligible and 0 < ue.score <= top else 0.0)
            ranking[members[row].position] = 1 + ue.blocks / radios[0].blocks if ue.blocks else waiting
    return ranking
