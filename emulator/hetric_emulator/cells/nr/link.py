"""What a grant carries and whether it is decoded. The controller is never asked."""

import math

import numpy as np

from hetric.core.jit import Record, inner
from hetric.core.radio.tables import MCS_BITS, MCS_RATE, transport_block_bits

SHANNON_GAP = 2

THRESHOLD_DB = 10 * np.log10(SHANNON_GAP * (2 ** (MCS_BITS * MCS_RATE) - 1))
"""The SNR at which 1% of an MCS's blocks fail: 3 dB above Shannon's limit."""
DECADE_DB = 0.5
"""The odds of failure fall tenfold with each this much more."""

_SNR_SMOOTHING = 0.2
_MARGIN_STEP_DB = 0.5
_LEAST_MARGIN_DB, _MOST_MARGIN_DB = -2.0, 20.0


@inner
def _size_bytes(settings: Record, ue: Record, blocks: int, share: float) -> int:
    if not settings.uses_mcs:
        return int(blocks * share * ue.block_bytes)
    elements = blocks * max(round(settings.elements * share), 1)
    return transport_block_bits(elements, MCS_RATE[ue.mcs], MCS_BITS[ue.mcs]) // 8


@inner
def room_bytes(settings: Record, ue: Record, blocks: int) -> int:
    """The data that a grant of `blocks` holds in this slot. Negative if it cannot hold its own headers."""
    return int(_size_bytes(settings, ue, blocks, settings.share) - settings.overhead_bytes)


@inner
def blocks_for(settings: Record, ue: Record, data_bytes: float, most: int) -> int:
    """The smallest grant that holds the data, or `most`."""
    low, high = min(settings.min_blocks, most), most
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if room_bytes(settings, ue, middle) >= data_bytes else (middle + 1, high)
    return int(low)


@inner
def adapt(settings: Record, ue: Record, measured_db: float, true_db: float) -> None:
    """Set the UE's rate for this slot. An MCS follows old measurements; Shannon's rate follows the truth."""
    if not settings.uses_mcs:
        ue.snr_db = true_db
        ue.block_bytes = (
            settings.elements / 8 * min(settings.most_bits, math.log2(1 + 10 ** (true_db / 10) / SHANNON_GAP))
        )
        return
    ue.snr_db = measured_db if math.isnan(ue.snr_db) else ue.snr_db + _SNR_SMOOTHING * (measured_db - ue.snr_db)
    mcs = settings.max_mcs
    while mcs > settings.min_mcs and THRESHOLD_DB[mcs] > ue.snr_db - ue.margin_db:
        mcs -= 1
    if mcs != ue.mcs or not ue.block_bytes:
        ue.mcs = mcs
        ue.block_bytes = _size_bytes(settings, ue, settings.blocks, 1.0) / settings.blocks


@inner
def correct_margin(settings: Record, ue: Record, failed: bool) -> None:
    """The outer loop of link adaptation, whose steps balance at the target error rate."""
    target = settings.target_error_rate
    step_db = _MARGIN_STEP_DB * (1 if failed else -target / (1 - target))
    ue.margin_db = min(max(ue.margin_db + step_db, _LEAST_MARGIN_DB), _MOST_MARGIN_DB)


@inner
def error_chance(settings: Record, ue: Record, block: Record) -> float:
    """Of this transmission, given the SNR that the block has gathered over all its rounds."""
    if not settings.uses_mcs:
        return float(ue.error_rate)
    above_db = 10 * math.log10(block.combined_snr) - THRESHOLD_DB[block.mcs]
    by_snr = 1 / (1 + 99 * 10 ** (above_db / DECADE_DB))
    return float(1 - (1 - by_snr) * (1 - ue.error_rate))
