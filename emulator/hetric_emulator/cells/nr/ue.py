"""A UE's MAC, after TS 38.321: its buffers, prioritisation, buffer reports and scheduling requests."""

import numpy as np

from hetric.core.jit import Record, inner
from hetric.core.radio.tables import LONG_BSR_BYTES, SHORT_BSR_BYTES
from hetric_emulator.cells.meters import count_arrival, count_drop
from hetric_emulator.cells.nr.state import NEVER, Cell

ABOVE_TABLE_BYTES = 550_000
"""A report's top index is read as the last ceiling and this much, as srsRAN reads it."""
_SHORT_REPORT_BYTES = 2


@inner
def enqueue(cell: Cell, flow: int, size_bytes: int, arrived: float) -> None:
    """A packet reaches its buffer. It triggers a regular report if nothing as urgent is waiting."""
    index, tally, endless = cell.flow_buffers[flow], cell.meters.tallies[0], cell.meters.flows[flow].endless
    buffer = cell.buffers[index]
    count_arrival(cell.meters, flow, 1, size_bytes)
    if buffer.arrived - buffer.sent + size_bytes > cell.settings[0].buffer_bytes:
        count_drop(cell.meters, flow, 1, size_bytes, arrived)
        return
    ue, first_waiting = cell.ues[buffer.ue], True
    for other in cell.buffers[ue.first_buffer : index + 1]:
        first_waiting &= other.arrived == other.sent
    ue.regular_bsr |= first_waiting
    empty = buffer.arrived == buffer.delivered
    buffer.arrived += size_bytes
    if endless and not empty and cell.pool[buffer.tail].flow == flow:
        cell.pool[buffer.tail].bytes += size_bytes
        cell.pool[buffer.tail].end = buffer.arrived
        return
    place = tally.free
    packet = cell.pool[place]
    tally.free = packet.next
    tally.batches += 1
    packet.arrived, packet.flow, packet.bytes, packet.end = arrived, flow, size_bytes, buffer.arrived
    packet.lost_bytes = 0
    if empty:
        buffer.head = place
    else:
        cell.pool[buffer.tail].next = place
    buffer.tail = place


@inner
def waiting_bytes(cell: Cell, ue: Record) -> int:
    total = 0
    for buffer in cell.buffers[ue.first_buffer : ue.stop_buffer]:
        total += buffer.arrived - buffer.sent
    return total


@inner
def _fill(cell: Cell, ue: Record, block: Record, slot: int) -> int:
    """Guaranteed rates go first, as far as their buckets allow, and then strict priority. Returns the padding."""
    room, buffers = block.size_bytes, cell.buffers[ue.first_buffer : ue.stop_buffer]
    for at, buffer in enumerate(buffers):
        refill = buffer.rate * (slot - buffer.bucket_slot)
        buffer.bucket, buffer.bucket_slot = min(buffer.bucket + refill, buffer.rate * cell.settings[0].bucket), slot
        block.start[at] = buffer.sent
        owed = min(room, buffer.arrived - buffer.sent, int(buffer.bucket))
        buffer.bucket -= owed
        buffer.sent += owed
        room -= owed
    for at, buffer in enumerate(buffers):
        taken = min(room, buffer.arrived - buffer.sent)
        buffer.sent += taken
        room -= taken
        block.data_bytes[at] = buffer.sent - block.start[at]
    return int(room)


@inner
def _ceiling(left_bytes: int, long: bool) -> int:
    top = LONG_BSR_BYTES[-1] if long else SHORT_BSR_BYTES[-1]
    if left_bytes > top:
        return int(top + ABOVE_TABLE_BYTES)
    if long:
        return int(LONG_BSR_BYTES[np.searchsorted(LONG_BSR_BYTES, left_bytes)])
    return int(SHORT_BSR_BYTES[np.searchsorted(SHORT_BSR_BYTES, left_bytes)])


@inner
def build_block(cell: Cell, ue: Record, block: Record, slot: int) -> int:
    """Put data, and a report of what is left if one is due, in a block of `block.size_bytes`. Returns the padding."""
    settings, buffers = cell.settings[0], cell.buffers[ue.first_buffer : ue.stop_buffer]
    busy_groups = 0
    for buffer in buffers:
        busy_groups += buffer.arrived > buffer.sent
    padding = _fill(cell, ue, block, slot)
    due = ue.regular_bsr or slot >= ue.periodic_due or padding >= _SHORT_REPORT_BYTES
    block.has_report = settings.always_report or due
    if block.has_report:
        for at, buffer in enumerate(buffers):
            block.report[at] = _ceiling(buffer.arrived - buffer.sent, settings.always_long or busy_groups > 1)
        ue.regular_bsr, ue.prohibited_until, ue.periodic_due = False, 0, slot + settings.periodic_bsr
    ue.retx_due = slot + settings.retx_bsr
    return padding


@inner
def maybe_request(cell: Cell, ue: Record, slot: int, has_data: bool) -> None:
    """After this slot's block, if it had one: send a scheduling request if a regular report still waits for a grant."""
    settings = cell.settings[0]
    if slot >= ue.retx_due:
        ue.regular_bsr, ue.retx_due = ue.regular_bsr or has_data, np.inf
    if slot < ue.next_occasion:
        return
    ue.next_occasion += settings.request_period * (1 + (slot - ue.next_occasion) // settings.request_period)
    if ue.regular_bsr and slot >= ue.prohibited_until and ue.request_on_air == NEVER:
        ue.request_on_air, ue.prohibited_until = slot, slot + settings.request_prohibit
