"""The radio model: what a grant carries, and what it does to other cells and to the backhaul."""

import math

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.records import Table


@inner
def linear(decibels: float) -> float:
    return math.exp(decibels * (math.log(10) / 10))


@inlined
def fluid_bytes(radio: Record, sinr: float, blocks: int) -> float:
    """`slot * bandwidth * share * log2(1 + efficiency * SINR) / 8`, where `sinr` is over the whole band."""
    share = 1.0
    if blocks != radio.blocks:
        share = blocks / radio.blocks
        sinr = sinr / share if radio.power_limited else sinr
    carried: float = radio.bytes_per_bit * share * min(math.log2(1 + radio.efficiency * sinr), radio.max_bits_per_hz)
    return carried


@inlined
def capacity_bytes(radio: Record, ue: Record, level: int, blocks: int, attenuation: float) -> float:
    """The whole packets that a grant carries, in bytes, at an SINR of `power * snr / attenuation`.

    The paper's eq. 1 squares the power and its eq. 2 applies the slot length twice; neither is followed.
    """
    if ue.block_bytes:  # The base station has chosen the MCS, and its RLC cuts packets to fit.
        room: float = np.floor(max(blocks * np.float64(ue.block_bytes) - radio.overhead_bytes, 0.0))
        return room
    carried = ue.rate_scale * fluid_bytes(radio, radio.power[level] * ue.snr / attenuation, blocks)
    whole: float = np.floor(carried / radio.packet_bytes) * radio.packet_bytes
    return whole


@inner
def power_used(radio: Record, level: int, blocks: int) -> float:
    """As a fraction of the top level. A UE with a fixed power per block spends less on fewer blocks."""
    used: float = radio.power[level] * (1.0 if radio.power_limited else blocks / radio.blocks)
    return used


@inner
def leakage(macro_ue: Record, inr: float) -> float:
    """What the zero-forcing filter leaves of a macro UE's signal, over noise. Its power cancels out."""
    left: float = inr / macro_ue.snr
    return left


@inner
def attenuation_in(cell: Record, joint: bool) -> float:
    attenuation: float = 1 + (cell.leakage if joint else cell.interference)
    return attenuation


@inner
def spread_interference(radio: Record, cells: Table, ues: Table, cross: NDArray[np.float64]) -> None:
    """Set what each cell hears of the macro cell's grants, averaged over the band."""
    for cell in cells:
        cell.interference = cell.leakage = 0.0
    if radio.macro < 0:
        return
    first = cells[radio.macro].first
    for row in range(first, cells[radio.macro].stop):
        ue = ues[row]
        if ue.blocks:
            for index in range(len(cells)):
                cells[index].interference += power_used(radio, ue.level, ue.blocks) * cross[row - first, index]
                cells[index].leakage += leakage(ue, cross[row - first, index])


@inner
def set_backhaul(radio: Record, cell: Record, backlog_bytes: float, rate: float) -> None:
    """Start a slot with this much raw signal waiting. The link drains before the slot's own signal is added."""
    cell.backhaul_bytes, cell.backhaul_rate = backlog_bytes, rate
    cell.can_join = cell.forwarded = False
    cell.queued_wait = cell.joint_wait = 0.0
    if rate > 0:
        left = max(backlog_bytes - rate, 0.0)
        cell.queued_wait = left / rate
        cell.joint_wait = (left + radio.raw_bytes) / rate
        cell.can_join = left + radio.raw_bytes <= radio.backhaul_buffer_bytes


@inner
def backhaul_after(radio: Record, cell: Record) -> float:
    left: float = max(cell.backhaul_bytes - cell.backhaul_rate, 0.0) + cell.forwarded * radio.raw_bytes
    return left
