"""What both kinds of cell count as they run. Times are in slots."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import inner
from hetric.core.uplink.records import Table, layout
from hetric_emulator.world.scenario import UplinkScenario

WINDOWS = 440
BINS_PER_E = 200
DELAY_BINS = 21 * BINS_PER_E
"""Delays fall in logarithmic bins, each 0.5% wide."""
FLOW_BIN_WIDTH = 2
"""Each flow's own bins are this many times wider."""

TALLY = layout(
    ("slot", "i8"),
    ("warmup_slots", "i8"),
    ("window_slots", "i8"),
    ("free", "i8"),  # this and the next: the pool of queued packets
    ("batches", "i8"),
    ("logged", "i8"),
    ("arrived_bytes", "i8"),  # this and the next five: over the whole run
    ("delivered_bytes", "i8"),
    ("dropped_bytes", "i8"),
    ("endless_bytes", "i8"),  # delivered from full buffers
    ("padding_blocks", "f8"),
    ("dropped_packets", "i8"),
    ("waiting_packets", "i8"),  # now
    ("backlog_byte_slots", "f8"),  # this and the rest: since the warm-up
    ("blocks", "i8"),  # on offer in the uplink
    ("power", "f8"),
    ("pico_grants", "i8"),
    ("joint_grants", "i8"),
    ("longest_wait", "i8"),
    ("at_level", "i8", 32),  # grants at each power level
    ("idle_cells", "i8"),
    ("mean_delay", "f8"),  # of delivered packets; set at the end
)

FLOW = layout(
    ("ue", "i8"),
    ("deadline", "f8"),  # infinite if it has none
    ("endless", "?"),
    ("delivered_bytes", "i8"),  # over the whole run
    ("arrived_packets", "i8"),  # this and the rest: since the warm-up
    ("packets", "i8"),  # those that have a delay
    ("delay", "f8"),
    ("longest_delay", "f8"),
    ("late_packets", "i8"),
    ("dropped_packets", "i8"),
    ("bytes", "i8"),
    ("grants", "i8"),  # this and the next: a UE's are counted on its main flow
    ("padding_blocks", "f8"),
    ("queued_bytes", "i8"),  # this and the next two: at the end
    ("stuck_packets", "i8"),
    ("oldest_age", "f8"),
)

PACKET_LOG = layout(("flow", "i8"), ("arrived", "f8"), ("delay", "f8"), ("bytes", "i8"), ("packets", "i8"))
"""Like packets with one fate. The delay is NaN if they were dropped."""


class Meters(NamedTuple):
    tallies: Table
    """One row."""
    flows: Table
    flow_bins: NDArray[np.float64]
    """Packets by flow and delay."""
    histogram: NDArray[np.float64]
    """Packets, and the sum of their delays, by delay."""
    windows: NDArray[np.float64]
    """The same by the time of delivery, from the start."""
    log: Table
    """Empty unless the scenario keeps records."""


class Meter:
    """Owns a run's `meters`, and grows the log between blocks of slots."""

    def __init__(self, scenario: UplinkScenario) -> None:
        self._keeps_records, sets = scenario.keep_records, scenario.flow_sets()
        tallies, flows = np.zeros(1, TALLY), np.zeros(sets[-1].rows.stop, FLOW)
        tallies["warmup_slots"] = min(scenario.warmup_slots, scenario.slots // 2)
        tallies["window_slots"] = window = -(-scenario.slots // WINDOWS)
        for each in sets:
            rows = flows[each.rows]
            rows["ue"], rows["endless"] = each.first_ue + np.arange(each.ues), each.flow.endless
            rows["deadline"] = (each.flow.deadline_ms or np.inf) / scenario.uplink.slot_ms
        bins, windows = np.zeros((len(flows), DELAY_BINS // FLOW_BIN_WIDTH)), -(-scenario.slots // window)
        self.meters = Meters(
            tallies, flows, bins, np.zeros((DELAY_BINS, 2)), np.zeros((windows, 2)), np.zeros(0, PACKET_LOG)
        )

    def delivered_bytes(self) -> NDArray[np.float64]:
        """By each UE so far."""
        flows = self.meters.flows
        return np.bincount(flows["ue"], flows["delivered_bytes"]).astype(np.float64)

    def make_room(self, rows: int) -> None:
        if self._keeps_records:
            log = with_room(self.meters.log, int(self.meters.tallies["logged"][0]) + rows)
            self.meters = self.meters._replace(log=log)

    def copy(self) -> Meters:
        """For the end of a run, to which `count_waiting` adds."""
        packets, delay = self.meters.histogram.sum(axis=0)
        self.meters.tallies["mean_delay"] = delay / max(packets, 1)
        meters = self.meters._replace(log=self.meters.log[: self.meters.tallies["logged"][0]])
        return Meters(*(array.copy() for array in meters))


def with_room(table: Table, rows: int) -> Table:
    """`table` if it has this many rows, or else a longer copy."""
    if rows <= len(table):
        return table
    return np.concatenate((table, np.zeros(2 * rows - len(table), table.dtype)), dtype=table.dtype)


def grown_pool(pool: Table, tallies: Table, more: int) -> Table:
    """A pool of linked rows, at least `more` of which are on its free list."""
    grown = with_room(pool, int(tallies["batches"][0]) + more)
    if grown is not pool:
        grown["next"][len(pool) :] = np.append(np.arange(len(pool) + 1, len(grown)), tallies["free"])
        tallies["free"] = len(pool)
    return grown


@inner
def is_measuring(meters: Meters) -> bool:
    return bool(meters.tallies[0].slot >= meters.tallies[0].warmup_slots)


@inner
def _log(meters: Meters, flow: int, packets: int, size_bytes: int, arrived: float, delay: float) -> None:
    tally = meters.tallies[0]
    if packets and tally.logged < len(meters.log):
        row = meters.log[tally.logged]
        row.flow, row.arrived, row.delay, row.bytes, row.packets = flow, arrived, delay, size_bytes, packets
        tally.logged += 1


@inner
def _count_delay(meters: Meters, flow: int, packets: int, delay: float) -> None:
    row, column = meters.flows[flow], min(int(math.log(max(delay, 1)) * BINS_PER_E), DELAY_BINS - 1)
    row.packets += packets
    row.delay += packets * delay
    row.longest_delay = max(row.longest_delay, delay)
    row.late_packets += packets * (delay > row.deadline)
    meters.flow_bins[flow, column // FLOW_BIN_WIDTH] += packets
    meters.histogram[column, 0] += packets
    meters.histogram[column, 1] += packets * delay


@inner
def count_arrival(meters: Meters, flow: int, packets: int, total_bytes: int) -> None:
    meters.tallies[0].arrived_bytes += total_bytes
    if not meters.flows[flow].endless:
        meters.tallies[0].waiting_packets += packets
        meters.flows[flow].arrived_packets += packets * is_measuring(meters)


@inner
def count_grant(meters: Meters, flow: int, level: int, padding_blocks: float) -> None:
    meters.tallies[0].padding_blocks += padding_blocks
    if is_measuring(meters):
        meters.tallies[0].at_level[level] += 1
        meters.flows[flow].grants += 1
        meters.flows[flow].padding_blocks += padding_blocks


@inner
def count_bytes(meters: Meters, flow: int, delivered_bytes: int) -> None:
    meters.tallies[0].delivered_bytes += delivered_bytes
    meters.tallies[0].endless_bytes += delivered_bytes * meters.flows[flow].endless
    meters.flows[flow].delivered_bytes += delivered_bytes
    meters.flows[flow].bytes += delivered_bytes * is_measuring(meters)


@inner
def count_packets(meters: Meters, flow: int, packets: int, size_bytes: int, arrived: float, delay: float) -> None:
    """These were delivered whole."""
    tally = meters.tallies[0]
    window = min(tally.slot // tally.window_slots, len(meters.windows) - 1)
    tally.waiting_packets -= packets
    meters.windows[window, 0] += packets
    meters.windows[window, 1] += packets * delay
    _log(meters, flow, packets, size_bytes, arrived, delay)
    if packets and is_measuring(meters):
        _count_delay(meters, flow, packets, delay)


@inner
def count_drop(meters: Meters, flow: int, packets: int, total_bytes: int, arrived: float) -> None:
    meters.tallies[0].dropped_bytes += total_bytes
    if not meters.flows[flow].endless:
        meters.tallies[0].waiting_packets -= packets
        meters.tallies[0].dropped_packets += packets
        meters.flows[flow].dropped_packets += packets * is_measuring(meters)
        _log(meters, flow, packets, total_bytes // max(packets, 1), arrived, np.nan)


@inner
def count_waiting(meters: Meters, flow: int, packets: int, total_bytes: int, arrived: float) -> None:
    """These are still queued at the end. Leaving them out would reward a scheduler for never serving a UE.

    Their age is a floor under their delay. It counts if it is past their deadline or above the run's mean delay.
    """
    row, age = meters.flows[flow], meters.tallies[0].slot - arrived
    row.queued_bytes += total_bytes
    row.oldest_age = max(row.oldest_age, age)
    if not row.endless and (age > row.deadline or age > meters.tallies[0].mean_delay):
        row.stuck_packets += packets
        _count_delay(meters, flow, packets, age)
