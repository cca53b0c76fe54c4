"""A transport block's life: its transmissions, the delivery of its data in order, and the gNB hearing of it."""

from hetric.core.jit import Record, inner
from hetric_emulator.cells.meters import count_bytes, count_drop, count_packets
from hetric_emulator.cells.nr.link import correct_margin, error_chance
from hetric_emulator.cells.nr.state import DECODING, FAILED, IDLE, LOST, Cell

_GOLDEN = 0.6180339887498949


@inner
def _deliver(cell: Cell, buffer: Record, through: int, slot: int) -> None:
    """Hand on the buffer's bytes up to the offset `through`. A packet's delay runs to the end of this slot."""
    meters = cell.meters
    while buffer.delivered < through:
        packet = cell.pool[buffer.head]
        endless, taken = meters.flows[packet.flow].endless, min(packet.end, through) - buffer.delivered
        buffer.delivered += taken
        if endless:
            lost = min(taken, packet.lost_bytes)
            packet.lost_bytes -= lost
            count_bytes(meters, packet.flow, taken - lost)
            count_drop(meters, packet.flow, 0, lost, packet.arrived)
        if buffer.delivered < packet.end:
            return
        if not endless and packet.lost_bytes:
            count_drop(meters, packet.flow, 1, packet.bytes, packet.arrived)
        elif not endless:
            count_bytes(meters, packet.flow, packet.bytes)
            count_packets(meters, packet.flow, 1, packet.bytes, packet.arrived, slot + 1 - packet.arrived)
        tally = meters.tallies[0]
        buffer.head, packet.next, tally.free = packet.next, tally.free, buffer.head
        tally.batches -= 1


@inner
def _lose(cell: Cell, buffer: Record, start: int, stop: int) -> None:
    place = buffer.head
    while start < stop:
        packet = cell.pool[place]
        lost = max(min(packet.end, stop) - start, 0)
        packet.lost_bytes += lost
        start, place = start + lost, packet.next


@inner
def transmit(cell: Cell, row: int, process: int, slot: int) -> None:
    """Send a block once. Data is delivered as far as no block before it is still being sent again."""
    settings, ue, block = cell.settings[0], cell.ues[row], cell.harq[row, process]
    at = slot - settings.first_slot
    block.combined_snr += 10 ** (cell.snr_db[at + settings.block_lag, row] / 10)
    block.rounds += 1
    block.last_slot = slot
    # A UE has one draw in a slot. A step for each round keeps a new block's fate apart from an old one's.
    draw = (cell.error_draws[at, row] + (block.rounds - 1) * _GOLDEN) % 1
    failed = draw < error_chance(settings, ue, block)
    block.state = DECODING if not failed else FAILED if block.rounds < settings.harq_rounds else LOST
    ue.failed_blocks += failed
    ue.good_blocks += not failed
    for at, buffer in enumerate(cell.buffers[ue.first_buffer : ue.stop_buffer]):
        if block.state == LOST:
            _lose(cell, buffer, block.start[at], block.start[at] + block.data_bytes[at])
        through = buffer.sent
        for other in cell.harq[row]:
            if other.state == FAILED and other.data_bytes[at]:
                through = min(through, other.start[at])
        _deliver(cell, buffer, through, slot)


@inner
def _note_reception(cell: Cell, row: int, block: Record) -> None:
    settings, ue = cell.settings[0], cell.ues[row]
    newest, first = block.has_report and block.first_slot > ue.report_slot, settings.receptions
    if newest:
        ue.report_slot, ue.granted_at_report = block.first_slot, block.granted_bytes
    buffers = cell.buffers[ue.first_buffer : ue.stop_buffer]
    for at, buffer in enumerate(buffers):
        report = block.report[at] if block.has_report else -1
        buffer.reported = report if newest else buffer.reported
        ue.received_bytes += block.data_bytes[at]
        if block.data_bytes[at] or report > 0 or (at == len(buffers) - 1 and settings.receptions == first):
            entry = cell.receptions[settings.receptions]
            entry.slot, entry.ue, entry.size_bytes, entry.group = block.first_slot, row, block.size_bytes, buffer.group
            entry.data_bytes, entry.report = block.data_bytes[at], report
            settings.receptions += 1


@inner
def hear(cell: Cell, row: int, slot: int) -> None:
    """Take in the blocks that are decoded by the time this slot is scheduled."""
    settings, ue = cell.settings[0], cell.ues[row]
    for block in cell.harq[row]:
        if block.state in (DECODING, LOST) and slot >= block.last_slot + settings.block_lag:
            if block.state == DECODING:
                _note_reception(cell, row, block)
            if block.rounds == 1:
                correct_margin(settings, ue, block.state == LOST)
            block.state = IDLE
            ue.busy_processes -= 1


@inner
def resend(cell: Cell, row: int, slot: int) -> None:
    """Retransmissions take their blocks ahead of new grants, in a slot that is no shorter than their first."""
    settings = cell.settings[0]
    for process, block in enumerate(cell.harq[row]):
        due = block.state == FAILED and slot >= block.last_slot + settings.harq_gap
        if due and block.share <= settings.share and block.blocks <= settings.free_blocks:
            settings.free_blocks -= block.blocks
            if block.rounds == 1:
                correct_margin(settings, cell.ues[row], True)
            transmit(cell, row, process, slot)
