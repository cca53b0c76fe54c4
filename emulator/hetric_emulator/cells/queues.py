"""The UEs' packet queues and the backhauls: one radio slot of service and arrivals, with every packet's delay."""

import math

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

BINS_PER_E = 200
DELAY_BINS = 21 * BINS_PER_E
"""Delays in slots fall in logarithmic bins, each 0.5% wide."""

BATCH = layout(("arrived", "i8"), ("packet_bytes", "i8"), ("left_bytes", "i8"), ("next", "i8"))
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
    ("measured_packets", "i8"),  # this and the next: since the warm-up
    ("measured_delay_slots", "f8"),
    ("waited", "i8"),
    ("attached", "?"),
    ("granted", "?"),  # since the last feedback
)

TALLY = layout(
    ("slot", "i8"),
    ("warmup_slots", "i8"),
    ("window_slots", "i8"),
    ("free", "i8"),
    ("batches", "i8"),
    ("arrived_bytes", "i8"),  # this and the next two: over the whole run
    ("delivered_bytes", "i8"),
    ("dropped_bytes", "i8"),
    ("arrived_packets", "i8"),  # this and the rest: since the warm-up
    ("dropped_packets", "i8"),
    ("backlog_byte_slots", "f8"),
    ("measured_bytes", "i8"),
    ("power", "f8"),
    ("pico_grants", "i8"),
    ("joint_grants", "i8"),
    ("longest_wait", "i8"),
    ("at_level", "i8", 32),  # grants at each power level
    ("idle_cells", "i8"),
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
def _send(
    queue: Record,
    pool: Table,
    tally: Record,
    capacity: int,
    backhaul_wait: float,
    histogram: NDArray[np.float64],
    windows: NDArray[np.float64],
) -> None:
    """A packet's delay is the slots from its arrival to the sending of its last byte, and its wait on the backhaul."""
    while capacity and queue.bytes:
        delay = tally.slot - pool[queue.head].arrived + backhaul_wait
        sent, packets = _take_head(queue, pool, tally, capacity)
        capacity -= sent
        tally.delivered_bytes += sent
        queue.delivered_bytes += sent
        queue.packets += packets
        queue.delay_slots += packets * delay
        window = min(tally.slot // tally.window_slots, len(windows) - 1)
        windows[window, 0] += packets
        windows[window, 1] += packets * delay
        if tally.slot >= tally.warmup_slots:
            tally.measured_bytes += sent
            queue.measured_packets += packets
            queue.measured_delay_slots += packets * delay
            column = min(int(math.log(delay) * BINS_PER_E), DELAY_BINS - 1)
            histogram[column, 0] += packets
            histogram[column, 1] += packets * delay


@inner
def _drop(queue: Record, tally: Record, dropped_bytes: int, packets: int) -> None:
    queue.dropped_bytes += dropped_bytes
    tally.dropped_bytes += dropped_bytes
    tally.dropped_packets += packets * (tally.slot >= tally.warmup_slots)


@inner
def _arrive(radio: Record, queue: Record, pool: Table, tally: Record, packet_bytes: int, packets: int) -> None:
    fitting = min(packets, (int(radio.buffer_bytes) - queue.bytes) // packet_bytes)
    tally.arrived_bytes += packets * packet_bytes
    tally.arrived_packets += packets * (tally.slot >= tally.warmup_slots)
    _drop(queue, tally, (packets - fitting) * packet_bytes, packets - fitting)
    if fitting:
        index = tally.free
        batch = pool[index]
        tally.free = batch.next
        tally.batches += 1
        batch.arrived, batch.packet_bytes, batch.left_bytes = tally.slot, packet_bytes, fitting * packet_bytes
        if queue.bytes:
            pool[queue.tail].next = index
        else:
            queue.head = index
        queue.tail = index
        queue.bytes += batch.left_bytes


@kernel
def discard_queue(queues: Table, row: int, pool: Table, tallies: Table) -> None:
    while queues[row].bytes:
        dropped_bytes, packets = _take_head(queues[row], pool, tallies[0], queues[row].bytes)
        _drop(queues[row], tallies[0], dropped_bytes, packets)


@kernel
def play_slot(
    radios: Table,
    cells: Table,
    ues: Table,
    cross: NDArray[np.float64],
    queues: Table,
    pool: Table,
    tallies: Table,
    histogram: NDArray[np.float64],
    windows: NDArray[np.float64],
    at: int,
    snr_db: NDArray[np.float32],
    cross_db: NDArray[np.float32],
    error_draws: NDArray[np.float32],
    arrivals: NDArray[np.int64],
    arrival_edges: NDArray[np.int64],
) -> None:
    """Carry out the grants in `ues` on the true channels of row `at`. Then that row's packets arrive."""
    radio, tally = radios[0], tallies[0]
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
                tally.at_level[ue.level] += 1
                tally.pico_grants += index != radio.macro
                tally.joint_grants += joint
            if not len(error_draws) or error_draws[at, row] >= queue.error_rate:
                capacity = capacity_bytes(radio, ue, ue.level, ue.blocks, attenuation_in(cell, joint))
                _send(queue, pool, tally, int(capacity), joint * cell.joint_wait, histogram, windows)
        tally.idle_cells += idle and measuring
        set_backhaul(radio, cell, backhaul_after(radio, cell), cell.backhaul_rate)
    for event in range(arrival_edges[at], arrival_edges[at + 1]):
        if queues[arrivals[event, 1]].attached:
            _arrive(radio, queues[arrivals[event, 1]], pool, tally, max(arrivals[event, 2], 1), arrivals[event, 3])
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
