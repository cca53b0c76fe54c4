"""The UEs' packet queues and the backhauls: one radio slot of service and arrivals, with every packet's delay."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inner, kernel
from hetric.core.uplink.link import (
    attenuation_in,
    backhaul_after,
    capacity_bytes,
    linear,
    power_used,
    set_backhaul,
    spread_interference,
)
from hetric.core.uplink.records import Table, layout
from hetric_emulator.cells.meters import (
    Meters,
    count_arrival,
    count_bytes,
    count_drop,
    count_grant,
    count_packets,
    count_waiting,
)

BATCH = layout(("arrived", "i8"), ("flow", "i8"), ("packet_bytes", "i8"), ("left_bytes", "i8"), ("next", "i8"))
"""Like packets that arrived together. Batches are linked into one list per UE, and a list of free ones."""

QUEUE = layout(
    ("id", "u8"),
    ("cell", "i8"),
    ("head", "i8"),
    ("tail", "i8"),
    ("bytes", "i8"),
    ("error_rate", "f8"),
    ("share", "f8"),  # slow mode: blocks per slot that the decision gave
    ("credit", "f8"),  # slow mode: blocks owed
    ("delivered_bytes", "i8"),  # this and the next three: since the last feedback
    ("dropped_bytes", "i8"),
    ("packets", "i8"),
    ("delay_slots", "f8"),
    ("main_flow", "i8"),
    ("full_flow", "i8"),  # the flow that keeps the queue at `full_bytes`, if that is above 0
    ("full_bytes", "i8"),
    ("waited", "i8"),
    ("attached", "?"),
    ("granted", "?"),  # since the last feedback
)


@inner
def _take_head(queue: Record, pool: Table, tally: Record, most_bytes: int) -> tuple[int, int]:
    """Remove up to `most_bytes` from the oldest batch. Returns the bytes, and the packets that this completes."""
    index = queue.head
    batch = pool[index]
    taken = min(most_bytes, batch.left_bytes)
    packets = (taken - batch.left_bytes) // batch.packet_bytes - -batch.left_bytes // batch.packet_bytes
    batch.left_bytes -= taken
    queue.bytes -= taken
    if not batch.left_bytes:
        queue.head, batch.next, tally.free = batch.next, tally.free, index
        tally.batches -= 1
    return taken, packets


@inner
def _send(queue: Record, pool: Table, meters: Meters, capacity: int, backhaul_wait: float) -> int:
    """Returns the capacity left. A packet's delay is the slots until its last byte is sent, and the backhaul's wait."""
    tally = meters.tallies[0]
    while capacity and queue.bytes:
        batch = pool[queue.head]
        sent, packets = _take_head(queue, pool, tally, capacity)
        capacity -= sent
        queue.delivered_bytes += sent
        count_bytes(meters, batch.flow, sent)
        if not meters.flows[batch.flow].endless:
            delay = tally.slot - batch.arrived + backhaul_wait
            queue.packets += packets
            queue.delay_slots += packets * delay
            count_packets(meters, batch.flow, packets, batch.packet_bytes, batch.arrived, delay)
    return capacity


@inner
def _arrive(radio: Record, queue: Record, pool: Table, meters: Meters, flow: int, size: int, packets: int) -> None:
    tally, fitting = meters.tallies[0], min(packets, (int(radio.buffer_bytes) - queue.bytes) // size)
    count_arrival(meters, flow, packets, packets * size)
    queue.dropped_bytes += (packets - fitting) * size
    count_drop(meters, flow, packets - fitting, (packets - fitting) * size, tally.slot)
    if fitting and queue.bytes and meters.flows[flow].endless and pool[queue.tail].flow == flow:
        pool[queue.tail].left_bytes += fitting * size
    elif fitting:
        index = tally.free
        batch = pool[index]
        tally.free = batch.next
        tally.batches += 1
        batch.arrived, batch.flow, batch.packet_bytes, batch.left_bytes = tally.slot, flow, size, fitting * size
        if queue.bytes:
            pool[queue.tail].next = index
        else:
            queue.head = index
        queue.tail = index
    queue.bytes += fitting * size


@kernel
def discard_queue(queues: Table, row: int, pool: Table, meters: Meters) -> None:
    queue = queues[row]
    while queue.bytes:
        batch = pool[queue.head]
        dropped_bytes, packets = _take_head(queue, pool, meters.tallies[0], queue.bytes)
        queue.dropped_bytes += dropped_bytes
        count_drop(meters, batch.flow, packets, dropped_bytes, batch.arrived)


@kernel
def count_queued(queues: Table, pool: Table, meters: Meters) -> None:
    for queue in queues:
        index, left = queue.head, queue.bytes
        while left:
            batch = pool[index]
            packets = -(-batch.left_bytes // batch.packet_bytes)
            count_waiting(meters, batch.flow, packets, batch.left_bytes, batch.arrived)
            index, left = batch.next, left - batch.left_bytes


@kernel
def play_slot(
    radios: Table,
    cells: Table,
    ues: Table,
    cross: NDArray[np.float64],
    queues: Table,
    pool: Table,
    meters: Meters,
    at: int,
    snr_db: NDArray[np.float32],
    cross_db: NDArray[np.float32],
    error_draws: NDArray[np.float32],
    arrivals: Table,
    arrival_edges: NDArray[np.int64],
) -> None:
    """Carry out the grants in `ues` on the true channels of row `at`. Then that row's packets arrive."""
    radio, tally = radios[0], meters.tallies[0]
    measuring = tally.slot >= tally.warmup_slots
    for row in range(len(ues)):
        if ues[row].blocks:
            ues[row].snr = linear(float(snr_db[at, row]))
            if queues[row].cell == radio.macro:
                macro_row = row - cells[radio.macro].first
                for pico in range(len(cells) - 1):
                    gain = linear(float(cross_db[at, macro_row * (len(cells) - 1) + pico]))
                    cross[macro_row, pico + (pico >= radio.macro)] = gain
    spread_interference(radio, cells, ues, cross)
    for index in range(len(cells)):
        cell, idle = cells[index], True
        for row in range(cell.first, cell.stop):
            ue, queue = ues[row], queues[row]
            queue.waited = queue.waited + 1 if queue.bytes and not ue.blocks else 0
            if measuring:
                tally.backlog_byte_slots += queue.bytes
                tally.longest_wait = max(tally.longest_wait, queue.waited)
            if not ue.blocks:
                continue
            joint = ue.joint and cell.can_join
            cell.forwarded |= joint
            idle, queue.granted = False, True
            if measuring:
                tally.power += power_used(radio, ue.level, ue.blocks)
                tally.pico_grants += index != radio.macro
                tally.joint_grants += joint
            padding_blocks = 0.0
            if not len(error_draws) or error_draws[at, row] >= queue.error_rate:
                capacity = capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation_in(cell, joint))
                unused = _send(queue, pool, meters, int(capacity), joint * cell.joint_wait)
                padding_blocks = ue.blocks * unused / max(int(capacity), 1)
            count_grant(meters, queue.main_flow, ue.level, padding_blocks)
        tally.blocks += radio.blocks * measuring
        tally.idle_cells += idle and measuring
        set_backhaul(radio, cell, backhaul_after(radio, cell), cell.backhaul_rate)
    for event in arrivals[arrival_edges[at] : arrival_edges[at + 1]]:
        queue = queues[meters.flows[event.flow].ue]
        if queue.attached:
            _arrive(radio, queue, pool, meters, event.flow, max(event.bytes, 1), event.packets)
    for queue in queues:
        if queue.attached and queue.bytes < queue.full_bytes:
            size = int(radio.packet_bytes)
            _arrive(radio, queue, pool, meters, queue.full_flow, size, (queue.full_bytes - queue.bytes) // size)
    tally.slot += 1


@kernel
def collect(radios: Table, cells: Table, queues: Table) -> tuple[Table, ...]:
    """The columns of the feedback since the last call, then the UEs' and the backhauls' backlogs."""
    count = 0
    for queue in queues:
        count += queue.delivered_bytes + queue.dropped_bytes > 0
    ue_id, delay_ms = np.empty(count, np.uint64), np.empty(count, np.float32)
    delivered, packets, dropped = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint32)
    backlog, backhaul, at = np.empty(len(queues), np.uint32), np.empty(len(cells), np.uint64), 0
    for row in range(len(queues)):
        queue = queues[row]
        backlog[row] = queue.bytes
        if queue.delivered_bytes + queue.dropped_bytes > 0:
            ue_id[at], packets[at] = queue.id, min(queue.packets, 2**32 - 1)
            delivered[at], dropped[at] = min(queue.delivered_bytes, 2**32 - 1), min(queue.dropped_bytes, 2**32 - 1)
            delay_ms[at] = queue.delay_slots * radios[0].decision_ms / queue.packets if queue.packets else np.nan
            queue.delivered_bytes = queue.dropped_bytes = queue.packets = queue.delay_slots = 0
            at += 1
    for index in range(len(cells)):
        backhaul[index] = round(cells[index].backhaul_bytes)
    return ue_id, delivered, delay_ms, packets, dropped, backlog, backhaul
