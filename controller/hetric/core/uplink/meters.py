"""Running totals and smoothed figures for each cell."""

import math

import numpy as np

from hetric.core.jit import Record, in_place, inner
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.counts import Counts
from hetric.core.uplink.link import power_used
from hetric.core.uplink.records import Table, layout
from hetric.core.uplink.slot import Slot
from hetric.core.uplink.stats import CellStats, UplinkStats

SMOOTHING_MS = 30_000
MIN_SMOOTHING_SLOTS, MAX_SMOOTHING_SLOTS = 30, 10_000

_TOTALS = ("slots", "energy_mw", "grants", "joint_grants", "packets", "delay_ms")
SLOTS, ENERGY_MW, GRANTS, JOINT_GRANTS, PACKETS, DELAY_MS = range(len(_TOTALS))

METER = layout(
    ("total", "f8", len(_TOTALS)),
    ("recent", "f8", len(_TOTALS)),  # the same sums, with old slots fading
    ("delivered_bytes", "f8"),
    ("dropped_bytes", "f8"),
    ("measured_packets", "f8"),  # from feedback, until its slot is metered
    ("measured_delay_ms", "f8"),
)


@inner
def _add(meter: Record, which: int, amount: float, radio: Record) -> None:
    memory = min(max(SMOOTHING_MS / radio.decision_ms, MIN_SMOOTHING_SLOTS), MAX_SMOOTHING_SLOTS)
    meter.total[which] += amount
    meter.recent[which] += amount - meter.recent[which] / memory


@in_place
def _meter_slot(radios: Table, cells: Table, ues: Table, meters: Table, measured: bool) -> None:
    """Count a slot whose outcome is known, or never will be. Unless delay is `measured`, Little's law gives it."""
    radio = radios[0]
    for index in range(len(cells)):
        cell, meter = cells[index], meters[index]
        power = grants = backlog = delivered = 0.0
        for ue in ues[cell.first : cell.stop]:
            backlog += ue.reported_bytes
            delivered += ue.delivered_bytes
            if ue.blocks:
                grants += 1
                power += power_used(radio, ue.level, ue.blocks)
        packets = delivered / radio.packet_bytes
        delay_ms = (backlog / radio.packet_bytes + cell.forwarded * packets * cell.joint_wait) * radio.decision_ms
        if measured:
            packets, delay_ms = meter.measured_packets, meter.measured_delay_ms
        meter.measured_packets = meter.measured_delay_ms = 0.0
        meter.delivered_bytes += delivered
        _add(meter, SLOTS, 1.0, radio)
        _add(meter, ENERGY_MW, power * radio.top_mw, radio)
        _add(meter, GRANTS, grants, radio)
        _add(meter, JOINT_GRANTS, 1.0 * (cell.forwarded and grants > 0), radio)
        _add(meter, PACKETS, packets, radio)
        _add(meter, DELAY_MS, delay_ms, radio)


class Meters:
    def __init__(self, config: UplinkConfig) -> None:
        self._config = config
        self.cells = np.zeros(len(config.cells), METER)
        self.stated_age_ms = 0.0
        """How old the client said that its latest input was."""

    def add(self, slot: Slot, measured: bool) -> None:
        _meter_slot(slot.radio, slot.cells, slot.ues, self.cells, measured)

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


def _cell_stats(config: UplinkConfig, cells: Table, ues: Table, meters: Table) -> tuple[CellStats, ...]:
    """Read the meters, beside the latest slot's backlogs."""
    backlog = np.concatenate(([0], ues["reported_bytes"].cumsum())).tolist()
    columns = zip(
        config.cells,
        cells[["first", "stop", "backhaul_bytes"]].tolist(),
        meters["total"].tolist(),
        meters["recent"].tolist(),
        meters[["delivered_bytes", "dropped_bytes"]].tolist(),
        strict=True,
    )
    return tuple(
        CellStats(
            name=cell.name,
            ues=stop - first,
            backlog_bytes=backlog[stop] - backlog[first],
            backhaul_backlog_bytes=backhaul_bytes,
            delay_ms=recent[DELAY_MS] / recent[PACKETS] if recent[PACKETS] > 1e-9 else math.nan,
            power_mw=recent[ENERGY_MW] / max(recent[SLOTS], 1),
            joint_share=recent[JOINT_GRANTS] / recent[GRANTS] if recent[GRANTS] > 1e-9 else 0.0,
            grants_total=total[GRANTS],
            joint_grants_total=total[JOINT_GRANTS],
            delivered_bytes_total=delivered,
            dropped_bytes_total=dropped,
            packets_total=total[PACKETS],
            delay_ms_total=total[DELAY_MS],
        )
        for cell, (first, stop, backhaul_bytes), total, recent, (delivered, dropped) in columns
    )
