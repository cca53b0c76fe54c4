"""One uplink slot, in two halves: what the gNB knows as it schedules, and what the UEs then send."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import in_place, inner, kernel
from hetric.core.uplink.records import Table
from hetric_emulator.cells.meters import count_grant, count_waiting, is_measuring
from hetric_emulator.cells.nr.harq import hear, resend, transmit
from hetric_emulator.cells.nr.link import adapt, room_bytes
from hetric_emulator.cells.nr.state import IDLE, NEVER, Cell
from hetric_emulator.cells.nr.ue import build_block, enqueue, maybe_request, waiting_bytes

_FAIRNESS_SLOTS = 100


@in_place
def admit(cell: Cell, until: float) -> None:
    """Let in the packets that have come by then, and refill the full buffers."""
    settings = cell.settings[0]
    while settings.next_arrival < len(cell.arrivals) and cell.arrivals[settings.next_arrival].time <= until:
        arrival = cell.arrivals[settings.next_arrival]
        for _ in range(arrival.packets):
            enqueue(cell, arrival.flow, max(arrival.bytes, 1), arrival.time)
        settings.next_arrival += 1
    for buffer in cell.buffers:
        missing = buffer.full_bytes - buffer.arrived + buffer.sent
        if missing > 0:
            enqueue(cell, buffer.full_flow, missing, until)


@in_place
def open_slot(cell: Cell, slot: int) -> None:
    """Bring the cell to the point where only this slot's new grants are missing."""
    settings = cell.settings[0]
    cell.meters.tallies[0].slot = slot
    settings.share, settings.free_blocks, settings.receptions = cell.shares[slot % len(cell.shares)], settings.blocks, 0
    admit(cell, float(slot - settings.prepare))
    at = slot - settings.first_slot
    for row, ue in enumerate(cell.ues):
        if ue.busy_processes:
            hear(cell, row, slot)
            resend(cell, row, slot)
        if ue.request_on_air != NEVER and slot >= ue.request_on_air + settings.request_lag:
            ue.requested, ue.request_slot, ue.request_on_air = True, ue.request_on_air, NEVER
        adapt(settings, ue, float(cell.snr_db[at, row]), float(cell.snr_db[at + settings.block_lag, row]))
        in_flight, ue.known_bytes, ue.blocks = ue.granted_bytes - ue.granted_at_report, 0, 0
        for buffer in cell.buffers[ue.first_buffer : ue.stop_buffer]:
            buffer.known_bytes = max(buffer.reported - in_flight, 0)
            in_flight -= buffer.reported - buffer.known_bytes
            ue.known_bytes += buffer.known_bytes


@inner
def _use_grant(cell: Cell, row: int, slot: int) -> None:
    settings, ue = cell.settings[0], cell.ues[row]
    room, wasted_blocks, data_bytes = room_bytes(settings, ue, ue.blocks), float(ue.blocks), 0
    ue.requested, ue.last_grant = False, slot
    if room >= 0 and ue.busy_processes < cell.harq.shape[1]:
        process = 0
        while cell.harq[row, process].state != IDLE:
            process += 1
        block = cell.harq[row, process]
        ue.busy_processes += 1
        ue.granted_bytes += room
        ue.mean_bytes += room / _FAIRNESS_SLOTS
        block.first_slot, block.rounds, block.combined_snr = slot, 0, 0.0
        block.blocks, block.share, block.mcs = ue.blocks, settings.share, ue.mcs
        block.size_bytes, block.granted_bytes = room, ue.granted_bytes
        data_bytes = room - build_block(cell, ue, block, slot)
        wasted_blocks *= (room - data_bytes) / max(room + settings.overhead_bytes, 1)
        transmit(cell, row, process, slot)
    count_grant(cell.meters, ue.main_flow, 0, wasted_blocks)
    if settings.logged_grants < len(cell.grant_log):
        entry = cell.grant_log[settings.logged_grants]
        entry.slot, entry.ue, entry.resource_blocks = slot, row, ue.blocks
        entry.size_bytes, entry.data_bytes = max(room, 0), data_bytes
        settings.logged_grants += 1


@in_place
def close_slot(cell: Cell) -> int:
    """Carry out the grants in `ues.blocks`. Returns the next slot that has an uplink."""
    settings, tally = cell.settings[0], cell.meters.tallies[0]
    slot = following = tally.slot
    while following == slot or not cell.shares[following % len(cell.shares)]:
        following += 1
    measuring, used_blocks = is_measuring(cell.meters), settings.blocks - settings.free_blocks
    for row, ue in enumerate(cell.ues):
        ue.mean_bytes *= 1 - 1 / _FAIRNESS_SLOTS
        if ue.blocks:
            _use_grant(cell, row, slot)
        left_bytes = waiting_bytes(cell, ue)
        maybe_request(cell, ue, slot, left_bytes > 0)
        ue.waited = ue.waited + following - slot if left_bytes and not ue.blocks else 0
        used_blocks += ue.blocks
        if measuring:
            tally.backlog_byte_slots += left_bytes * (following - slot)
            tally.longest_wait = max(tally.longest_wait, ue.waited)
    if measuring:
        tally.blocks += settings.blocks
        tally.power += used_blocks / settings.blocks * settings.share
        tally.idle_cells += not used_blocks
    return int(following)


ACCEPTED, TOO_MANY_BLOCKS, TOO_MANY_GRANTS = range(3)


@in_place
def take_grants(settings: Table, ues: Table, ue_id: NDArray[np.uint64], blocks: NDArray[np.uint32]) -> int:
    """Write a decision into `ues.blocks`. A UE's id is its row plus one, and a grant to any other id is wasted."""
    free, given, grants = settings[0].free_blocks, 0, 0
    for ue in ues:
        ue.blocks = 0
    for at in range(len(ue_id)):
        wanted = int(blocks[at]) if len(blocks) else free
        given, grants = given + wanted, grants + (wanted > 0)
        if 1 <= ue_id[at] <= len(ues):
            ue = ues[np.int64(ue_id[at]) - 1]
            ue.blocks = min(ue.blocks + wanted, ue.max_blocks)
    return TOO_MANY_BLOCKS if given > free else TOO_MANY_GRANTS if grants > settings[0].max_grants else ACCEPTED


@kernel
def report_columns(settings: Table, ues: Table, buffers: Table, receptions: Table, slot: int) -> tuple[Table, ...]:
    """Five columns about the UEs, each buffer's report, and the six columns of the blocks just decoded."""
    backlog, age = np.empty(len(ues), np.uint32), np.empty(len(ues), np.uint32)
    requested, reported = np.empty(len(ues), np.bool_), np.empty(len(buffers), np.uint32)
    block_bytes, snr_db = np.empty(len(ues), np.float32), np.empty(len(ues), np.float32)
    for row, ue in enumerate(ues):
        backlog[row], age[row], requested[row] = 0, slot - ue.report_slot - 1, ue.requested
        block_bytes[row], snr_db[row] = ue.block_bytes, ue.snr_db
        for index in range(ue.first_buffer, ue.stop_buffer):
            reported[index] = buffers[index].reported
            backlog[row] += reported[index]
    count = settings[0].receptions
    sent, ue_id, report = np.empty(count, np.uint64), np.empty(count, np.uint64), np.empty(count, np.int64)
    size, data, group = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint32)
    for at, entry in enumerate(receptions[:count]):
        sent[at], ue_id[at], report[at] = entry.slot, entry.ue + 1, entry.report
        size[at], data[at], group[at] = entry.size_bytes, entry.data_bytes, entry.group
    return backlog, age, requested, block_bytes, snr_db, reported, sent, ue_id, size, data, report, group


@in_place
def count_queued(cell: Cell) -> None:
    for buffer in cell.buffers:
        place, offset = buffer.head, buffer.delivered
        while offset < buffer.arrived:
            packet = cell.pool[place]
            # A full buffer's bytes count as they are delivered, and any other packet's when it is whole.
            left_bytes = packet.end - offset if cell.meters.flows[packet.flow].endless else packet.bytes
            count_waiting(cell.meters, packet.flow, 1, left_bytes, packet.arrived)
            place, offset = packet.next, packet.end
