"""Puts what a base station really granted in place of a past slot's own grants."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types_and_columns, inner, kernel
from hetric.core.uplink.link import attenuation_in, capacity_bytes, spread_interference
from hetric.core.uplink.observe.roster import Index, row_of
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Slot


class Applied(NamedTuple):
    """The columns of `feedback.applied`. All but the first may be empty."""

    ue_id: NDArray[np.uint64]
    resource_blocks: NDArray[np.uint32]
    power_dbm: NDArray[np.float32]
    joint_detection: NDArray[np.bool_]


UNSTATED = -1


@inner
def _level(radio: Record, ue: Record, power_dbm: float) -> int:
    """The nearest level. If the power is not stated, the one that was asked for, or else the top one."""
    if np.isnan(power_dbm):
        asked: int = ue.level if ue.blocks else radio.levels - 1
        return asked
    level = 0
    while level + 1 < radio.levels and 2 * power_dbm > radio.power_dbm[level] + radio.power_dbm[level + 1]:
        level += 1
    return level


@inner
def _set_blocks(radio: Record, ues: Table, blocks: NDArray[np.int64]) -> bool:
    """For one cell. Grants of unstated size are taken to split it equally. Returns whether any size changed."""
    grants, changed = 0, False
    for count in blocks:
        grants += count != 0
    for row in range(len(ues)):
        count = max(radio.blocks // grants, 1) if blocks[row] == UNSTATED else blocks[row]
        changed |= ues[row].blocks != count
        ues[row].blocks, ues[row].guessed = count, blocks[row] == UNSTATED and grants > 1
    return changed


@fixed_types_and_columns
@kernel
def take_applied(slot: Slot, index: Index, applied: Applied) -> None:
    """Grants that were applied as they were issued change nothing."""
    radio, members, cells, ues = slot.radio[0], slot.members, slot.cells, slot.ues
    blocks, changed = np.zeros(len(ues), np.int64), False
    for at in range(len(applied.ue_id)):
        row = row_of(index.sorted_ids, index.rows_by_id, applied.ue_id[at])
        if row < 0 or not ues[row].present:
            continue
        ue, cell = ues[row], cells[members[row].cell]
        blocks[row] = min(applied.resource_blocks[at], radio.blocks) if len(applied.resource_blocks) else UNSTATED
        level = _level(radio, ue, applied.power_dbm[at] if len(applied.power_dbm) else np.nan)
        joint = len(applied.joint_detection) > 0 and applied.joint_detection[at] and cell.backhaul_rate > 0
        changed |= level != ue.level or joint != ue.joint
        ue.level, ue.joint = level, joint
    for cell in cells:
        changed |= _set_blocks(radio, ues[cell.first : cell.stop], blocks[cell.first : cell.stop])
    if not changed:
        return
    spread_interference(radio, cells, ues, slot.cross)
    for cell in cells:
        cell.forwarded = False
        for ue in ues[cell.first : cell.stop]:
            ue.capacity_bytes, ue.joint = 0.0, ue.joint and ue.blocks > 0
            if ue.blocks:
                ue.capacity_bytes = capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation_in(cell, ue.joint))
                cell.forwarded |= ue.joint
