"""What a base station says outright of a slot's room: its free blocks, and what a block carries for each UE."""

import math

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import in_place
from hetric.core.uplink.link import fluid_bytes
from hetric.core.uplink.records import Table

MIN_BLOCK_BYTES, MAX_BLOCK_BYTES = 1e-3, 1e7


@in_place
def observe_links(
    radios: Table,
    members: Table,
    cells: Table,
    ues: Table,
    stated: tuple[NDArray[np.float32], NDArray[np.uint32], NDArray[np.uint32]],
    share: float,
) -> int:
    """Take the columns `block_bytes`, `max_blocks` and `free_blocks`. Returns how many values were impossible.

    With a `share`, which is what this slot carries beside a full uplink slot, every UE gets a `block_bytes`.
    """
    block_bytes, max_blocks, free_blocks = stated
    radio, ignored = radios[0], 0
    for index in range(len(cells)):
        cells[index].taken_blocks = radio.blocks - free_blocks[index] if len(free_blocks) else 0
    for row in range(len(ues)):
        ue, at = ues[row], members[row].position
        ue.max_blocks = (
            max(min(max_blocks[at], radio.blocks), radio.min_blocks) if len(max_blocks) and max_blocks[at] else 0
        )
        carried = block_bytes[at] if len(block_bytes) else np.nan
        if MIN_BLOCK_BYTES <= carried <= MAX_BLOCK_BYTES:
            ue.block_bytes = carried * (share or radio.slots)
            if not share:  # The learners reason from an SNR, so they get the one that would carry as much.
                bits = min(ue.block_bytes * radio.blocks / radio.bytes_per_bit, radio.max_bits_per_hz)
                ue.snr = math.expm1(bits * math.log(2)) / radio.efficiency
                ue.rate_scale = ue.block_bytes * radio.blocks / (radio.bytes_per_bit * bits)
        else:
            ignored += not np.isnan(carried)
            ue.block_bytes = 0.0
            if share:
                carried = ue.rate_scale * fluid_bytes(radio, ue.snr, radio.blocks) / radio.blocks
                ue.block_bytes = max(share * carried, MIN_BLOCK_BYTES)
    return ignored
