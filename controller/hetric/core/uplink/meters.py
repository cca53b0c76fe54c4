"""Running totals and smoothed figures for each cell."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types, in_place, inlined
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.counts import Counts
from hetric.core.uplink.link import power_used
from hetric.core.uplink.records import Table, layout
from hetric.core.uplink.slot import Slot
from hetric.core.uplink.stats import CellStats, UplinkStats

SMOOTHING_MS = 30_000
MIN_SMOOTHING_SLOTS, MAX_SMOOTHING_SLOTS = 30, 10_000
STREAM_PACKET_BYTES = 1000
"""The packets of a byte stream are taken to be of this size, unless feedback counts them."""
MAX_DELAY_MS = 3.6e6
OUTAGE_MS = 1000

_TOTALS = ("slots", "energy_mw", "grants", "joint_grants", "packets", "delay_ms")
SLOTS, ENERGY_MW, GRANTS, JOINT_GRANTS, PACKETS, DELAY_MS = range(len(_TOTALS))

METER = layout(
    ("total", "f8", len(_TOTALS)),
    ("recent", "f8", len(_TOTALS)),  # the same sums, with old slots fading
    ("delivered_bytes", "f8"),
    ("dropped_bytes", "f8"),
    ("stalled_ms", "f8"),  # for how long there has been a backlog, and nothing was delivered
    ("last_delivered_bytes", "f8"),  # the total when the last slot was metered
    ("counted_bytes", "f8"),  # fading sums over the feedback that counts its packets
    ("counted_packets", "f8"),
    # The rest wait here until the next slot is metered.
    ("measured_packets", "f8"),
    ("measured_delay_ms", "f8"),
    ("new_packets", "f8"),
    ("new_grants", "f8"),
    ("new_power", "f8"),
    ("new_backlog_bytes", "f8"),
)


class Delivery(NamedTuple):
    """The columns of one slot's feedback. The last three may be empty."""

    ue_id: NDArray[np.uint64]
    delivered_bytes: NDArray[np.uint32]
    delay_ms: NDArray[np.float32]
    packets: NDArray[np.uint32]
    dropped_bytes: NDArray[np.uint32]


@inlined
def _packet_bytes(radio: Record, meter: Record) -> float:
    size: float = radio.packet_bytes if radio.packet_bytes > 1 else STREAM_PACKET_BYTES
    return meter.counted_bytes / meter.counted_packets if meter.counted_packets >= 1 else size


@inlined
def meter_entry(radio: Record, meter: Record, delivery: Delivery, at: int, metered: bool) -> int:
    """Count what one UE delivered, unless its slot is already `metered`. Returns how many values were impossible."""
    delivered = float(delivery.delivered_bytes[at])
    counted = len(delivery.packets) > 0 and delivery.packets[at] <= delivered
    packets = delivery.packets[at] if counted else delivered / _packet_bytes(radio, meter)
    ignored = int(len(delivery.packets) > 0 and not counted)
    if counted and not len(delivery.delay_ms):
        meter.counted_bytes += delivered
        meter.counted_packets += packets
    if not metered:
        meter.delivered_bytes += delivered
        meter.new_packets += packets
    if len(delivery.dropped_bytes):
        meter.dropped_bytes += delivery.dropped_bytes[at]
    if len(delivery.delay_ms) and not np.isnan(delivery.delay_ms[at]):
        if not 0 <= delivery.delay_ms[at] <= MAX_DELAY_MS:
            return ignored + 1
        meter.measured_packets += packets
        meter.measured_delay_ms += packets * delivery.delay_ms[at]
    return ignored


@in_place
def meter_ues(radios: Table, meter: Record, ues: Table) -> None:
    """Count the grants and backlogs of some UEs of one cell, with the next slot that is metered."""
    for ue in ues:
        meter.new_backlog_bytes += ue.reported_bytes
        if ue.blocks:
            meter.new_grants += 1
            meter.new_power += power_used(radios[0], ue.level, ue.blocks)


@fixed_types
@in_place
def _meter_slot(slot: Slot, meters: Table, fed: bool, measured: bool) -> None:
    """Count a slot whose outcome is known, or never will be. Unless delay is `measured`, Little's law gives it."""
    radio = slot.radio[0]
    kept = 1 - 1 / min(max(SMOOTHING_MS / radio.decision_ms, MIN_SMOOTHING_SLOTS), MAX_SMOOTHING_SLOTS)
    for index in range(len(meters)):
        cell, meter = slot.cells[index], meters[index]
        ues, packet_bytes = slot.ues[cell.first : cell.stop], _packet_bytes(radio, meter)
        meter_ues(slot.radio, meter, ues)
        for ue in ues[: 0 if fed else len(ues)]:
            meter.delivered_bytes += ue.delivered_bytes
            meter.new_packets += ue.delivered_bytes / packet_bytes
        packets, grants = meter.new_packets, meter.new_grants
        waits = meter.new_backlog_bytes / packet_bytes + cell.forwarded * packets * cell.joint_wait
        delay_ms = waits * radio.decision_ms
        if measured:
            packets, delay_ms = meter.measured_packets, meter.measured_delay_ms
        amounts = (
            1.0,
            meter.new_power * radio.top_mw,
            grants,
            1.0 * (cell.forwarded and grants > 0),
            packets,
            delay_ms,
        )
        for which in range(len(_TOTALS)):
            meter.total[which] += amounts[which]
            meter.recent[which] = kept * meter.recent[which] + amounts[which]
        stalled = meter.new_backlog_bytes > 0 and meter.delivered_bytes == meter.last_delivered_bytes
        meter.stalled_ms, meter.last_delivered_bytes = (
            stalled * (meter.stalled_ms + radio.decision_ms),
            meter.delivered_bytes,
        )
        meter.counted_bytes, meter.counted_packets = kept * meter.counted_bytes, kept * meter.counted_packets
        meter.measured_packets = meter.measured_delay_ms = 0.0
        meter.new_packets = meter.new_grants = meter.new_power = meter.new_backlog_bytes = 0.0


class Meters:
    def __init__(self, config: UplinkConfig) -> None:
        self._config = config
        self.cells = np.zeros(len(config.cells), METER)
        self.stated_age_ms = 0.0
        """How old the client said that its latest input was."""

    def add(self, slot: Slot, fed: bool, measured: bool) -> None:
        """What a slot with no feedback delivered is taken from its grants."""
        _meter_slot(slot, self.cells, fed, measured)

    def read(self, latest: Slot, counts: Counts, learner_error: float) -> UplinkStats:
        stated_age_ms = self.stated_age_ms if 0 <= self.stated_age_ms < math.inf else 0.0
        report_age = float(latest.ues["age"].sum()) / max(len(latest.ues), 1)
        return UplinkStats(
            cells=_cell_stats(self._config, latest.cells, latest.ues, self.cells),
            slots_total=counts.slots,
            missed_slots_total=counts.missed_slots,
            learner_updates_total=counts.updates,
            learner_error=learner_error,
            policy_faults_total=counts.policy_faults,
            client_fallback_slots_total=counts.fallback_slots,
            ignored_measurements_total=counts.ignored,
            overdue_grants_total=counts.overdue,
            feedback_total=counts.feedback(),
            input_age_ms=stated_age_ms + report_age * self._config.decision_ms,
        )


def _delay_ms(recent: list[float], stalled_ms: float) -> float:
    """In an outage no packet has a delay yet, but those that wait are at least as old as the outage."""
    delivered_ms = recent[DELAY_MS] / recent[PACKETS] if recent[PACKETS] > 1e-9 else math.nan
    return stalled_ms if stalled_ms >= OUTAGE_MS and not delivered_ms > stalled_ms else delivered_ms


def _cell_stats(config: UplinkConfig, cells: Table, ues: Table, meters: Table) -> tuple[CellStats, ...]:
    """Read the meters, beside the latest slot's backlogs."""
    backlog = np.concatenate(([0], ues["reported_bytes"].cumsum())).tolist()
    columns = zip(
        config.cells,
        cells[["first", "stop", "backhaul_bytes"]].tolist(),
        meters["total"].tolist(),
        meters["recent"].tolist(),
        meters[["delivered_bytes", "dropped_bytes", "stalled_ms"]].tolist(),
        strict=True,
    )
    return tuple(
        CellStats(
            name=cell.name,
            ues=stop - first,
            backlog_bytes=backlog[stop] - backlog[first],
            backhaul_backlog_bytes=backhaul_bytes,
            delay_ms=_delay_ms(recent, stalled_ms),
            power_mw=recent[ENERGY_MW] / max(recent[SLOTS], 1),
            joint_share=recent[JOINT_GRANTS] / recent[GRANTS] if recent[GRANTS] > 1e-9 else 0.0,
            grants_total=total[GRANTS],
            joint_grants_total=total[JOINT_GRANTS],
            delivered_bytes_total=delivered,
            dropped_bytes_total=dropped,
            packets_total=total[PACKETS],
            delay_ms_total=total[DELAY_MS],
        )
        for cell, (first, stop, backhaul_bytes), total, recent, (delivered, dropped, stalled_ms) in columns
    )
