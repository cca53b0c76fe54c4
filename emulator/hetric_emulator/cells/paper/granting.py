"""How an emulated base station takes up a decision."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import kernel
from hetric.core.uplink.allocate.sharing import spread_spare_blocks
from hetric.core.uplink.records import Table


@kernel
def take_grants(
    radios: Table,
    cells: Table,
    ues: Table,
    queues: Table,
    ue_id: NDArray[np.uint64],
    blocks: NDArray[np.uint32],
    power_dbm: NDArray[np.float32],
    joint: NDArray[np.bool_],
) -> bool:
    """Write a decision into `ues`. False if it gives out more blocks than a cell has.

    A UE's id is its row plus one, plus a multiple of the number of UEs. A grant to an id that is gone is wasted.
    """
    radio = radios[0]
    for row in range(len(ues)):
        ues[row].blocks, ues[row].level, ues[row].joint = 0, radio.levels - 1, False
        queues[row].share, queues[row].granted = 0.0, False
    for at in range(len(ue_id)):
        place = (ue_id[at] - np.uint64(1)) % np.uint64(len(ues))
        ue, queue = ues[place], queues[place]
        if queue.id == ue_id[at] and queue.attached:
            queue.share = ue.blocks = min(blocks[at], radio.blocks + 1) if len(blocks) else radio.blocks
            ue.joint = len(joint) > 0 and joint[at]
            while len(power_dbm) and ue.level and radio.power_dbm[ue.level] > power_dbm[at]:
                ue.level -= 1
    for cell in cells:
        given = 0
        for ue in ues[cell.first : cell.stop]:
            given += ue.blocks
        if given > radio.blocks:
            return False
    return True


@kernel
def take_turns(radios: Table, cells: Table, ues: Table, queues: Table) -> None:
    """Slow mode: one radio slot's grants. Those owed most go first, and blocks left over go to any backlog."""
    radio = radios[0]
    for cell in cells:
        for row in range(cell.first, cell.stop):
            queue = queues[row]
            queue.credit = min(queue.credit + queue.share, radio.blocks) if queue.bytes else 0.0
            ues[row].blocks = 0
        free = radio.blocks
        for _ in range(radio.max_grants):
            best = -1
            for row in range(cell.first, cell.stop):
                if queues[row].bytes and not ues[row].blocks and (best < 0 or queues[row].credit > queues[best].credit):
                    best = row
            if best < 0 or free < radio.min_blocks:
                break
            ues[best].blocks = min(max(int(queues[best].credit), radio.min_blocks), free)
            free -= ues[best].blocks
            queues[best].credit = max(queues[best].credit - ues[best].blocks, 0.0)
        spread_spare_blocks(ues[cell.first : cell.stop], radio.blocks)
