"""What an uplink run measured."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink.records import Table
from hetric_emulator.cells.meters import BINS_PER_E, FLOW_BIN_WIDTH, Meters
from hetric_emulator.world.scenario import UplinkScenario

MOST_LATE_SHARE = 0.01
"""A UE is satisfied if none of its flows has more than this share of late packets, as in 3GPP TR 38.838."""

Columns = dict[str, NDArray[Any]]


def _ratio(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[np.float64]:
    ratio: NDArray[np.float64] = np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)
    return ratio


class _FlowFigures:
    """Works out the same figures for one flow, a class or the whole network."""

    def __init__(self, meters: Meters, slot_ms: float) -> None:
        self._meters, self._slot_ms, flows, tally = meters, slot_ms, meters.flows, meters.tallies[0]
        slots = max(int(tally["slot"] - tally["warmup_slots"]), 1)
        self._seconds, self._blocks = slots * slot_ms / 1e3, max(int(tally["blocks"]), 1)
        timed = np.isfinite(flows["deadline"])
        self._judged = (flows["packets"] + flows["dropped_packets"]) * timed
        self._late = (flows["late_packets"] + flows["dropped_packets"]) * timed
        self._unsatisfied = np.bincount(flows["ue"], self._late > MOST_LATE_SHARE * self._judged) > 0
        # A flow that had data for at least half of the measured span, and delivered none.
        self._starved = (flows["bytes"] == 0) & ((flows["oldest_age"] >= slots / 2) | (flows["dropped_packets"] > 0))

    def of(self, rows: NDArray[np.int64] | slice) -> dict[str, Any]:
        flows = self._meters.flows[rows]
        packets, judged = int(flows["packets"].sum()), int(self._judged[rows].sum())
        timed_ues = np.unique(flows["ue"][np.isfinite(flows["deadline"])])
        return {
            "packets": packets - int(flows["stuck_packets"].sum()),
            "mean_delay_ms": float(flows["delay"].sum() / packets * self._slot_ms) if packets else None,
            "p99_delay_ms": self._percentile_ms(rows) if packets else None,
            "late_share": float(self._late[rows].sum() / judged) if judged else None,
            "satisfied_share": float(1 - self._unsatisfied[timed_ues].mean()) if judged else None,
            "drop_rate": min(float(flows["dropped_packets"].sum() / max(flows["arrived_packets"].sum(), 1)), 1.0),
            "throughput_mbps": float(flows["bytes"].sum() * 8e-6 / self._seconds),
            "padding_share": float(flows["padding_blocks"].sum() / self._blocks),
            "grants_per_s": float(flows["grants"].sum() / self._seconds),
            "starved_ues": len(np.unique(flows["ue"][self._starved[rows]])),
            "queued_bytes": int(flows["queued_bytes"].sum()),
        }

    def _percentile_ms(self, rows: NDArray[np.int64] | slice) -> float:
        below = self._meters.flow_bins[rows].sum(axis=0).cumsum()
        middle = np.exp((below.searchsorted(0.99 * below[-1]) + 0.5) * FLOW_BIN_WIDTH / BINS_PER_E)
        return float(min(middle, self._meters.flows["longest_delay"][rows].max()) * self._slot_ms)


@dataclass
class UplinkResult:
    """Everything but the byte accounts and the windows is for the slots after the warm-up. Delays are per packet."""

    scenario: UplinkScenario
    figures: dict[str, Any]
    classes: dict[str, dict[str, Any]]
    """Figures by the name of the flows' class."""
    ues: list[dict[str, Any]]
    """A record for each flow of each UE."""
    delay_ms: NDArray[np.float64]
    """Ascending: the mean delay in each bin of the histogram that holds a packet."""
    delay_packets: NDArray[np.float64]
    """The packets in each of those bins."""
    class_delays: dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]]
    """The same two for each class."""
    window_end_slot: NDArray[np.int64]
    window_packets: NDArray[np.float64]
    window_delay_ms: NDArray[np.float64]
    """Of the packets sent in each window of slots, from the start. NaN where none was."""
    level_grants: NDArray[np.int64]
    """Grants at each of the configuration's power levels."""
    idle_cell_slots: int
    ue_delay_ms: NDArray[np.float64]
    """In order of cell, then of group."""
    sources: list[str]
    packet_log: Table
    grant_log: Table | None = None
    loop: dict[str, float] = field(default_factory=dict)
    last_fault: str = ""

    @classmethod
    def of(cls, scenario: UplinkScenario, meters: Meters, sources: list[str]) -> Self:
        network, slot_ms, tally, flows = scenario.uplink, scenario.uplink.slot_ms, meters.tallies[0], meters.flows
        count = {name: tally[name].item() for name in tally.dtype.names or () if name != "at_level"}
        slots = max(count["slot"] - count["warmup_slots"], 1)
        packets, delay_slots = meters.histogram[meters.histogram[:, 0] > 0].T
        delay_ms = delay_slots / packets * slot_ms
        ue_delay_ms = _ratio(*(np.bincount(flows["ue"], flows[key]) for key in ("delay", "packets"))) * slot_ms
        sent, measure, labels = len(packets) > 0, _FlowFigures(meters, slot_ms), _labels(scenario)
        whole = measure.of(slice(None))
        figures = {
            "slots": count["slot"],
            "warmup_slots": count["warmup_slots"],
            "mean_delay_ms": whole["mean_delay_ms"],
            "p99_delay_ms": float(delay_ms[packets.cumsum().searchsorted(0.99 * packets.sum())]) if sent else None,
            "worst_ue_delay_ms": float(np.nanmax(ue_delay_ms)) if sent else None,
            **{key: whole[key] for key in ("late_share", "satisfied_share", "drop_rate", "starved_ues")},
            "policy_faults": 0,
            "mean_power_mw": count["power"] * 10 ** (network.power_levels_dbm[-1] / 10) / slots / len(network.cells),
            "joint_share": count["joint_grants"] / max(count["pico_grants"], 1),
            **{key: whole[key] for key in ("throughput_mbps", "padding_share", "grants_per_s")},
            "mean_backlog_bytes": count["backlog_byte_slots"] / slots,
            "longest_wait_slots": count["longest_wait"],
            "arrived_bytes": count["arrived_bytes"],
            "delivered_bytes": count["delivered_bytes"],
            "queued_bytes": whole["queued_bytes"],
            "dropped_bytes": count["dropped_bytes"],
        }
        members = {str(label): np.flatnonzero(labels == label) for label in dict.fromkeys(labels)}
        class_bins = {label: meters.flow_bins[rows].sum(axis=0) for label, rows in members.items()}
        windows = meters.windows
        return cls(
            scenario=scenario,
            figures=figures,
            classes={k: {"ues": len(np.unique(flows["ue"][rows]))} | measure.of(rows) for k, rows in members.items()},
            ues=[
                {"ue": int(flows["ue"][row]) + 1, "class": str(labels[row])} | measure.of(slice(row, row + 1))
                for row in flows["ue"].argsort(kind="stable").tolist()
            ],
            delay_ms=delay_ms,
            delay_packets=packets,
            class_delays={
                label: (np.exp((np.flatnonzero(bins) + 0.5) * FLOW_BIN_WIDTH / BINS_PER_E) * slot_ms, bins[bins > 0])
                for label, bins in class_bins.items()
            },
            window_end_slot=np.minimum(np.arange(1, len(windows) + 1) * count["window_slots"], scenario.slots),
            window_packets=windows[:, 0].copy(),
            window_delay_ms=_ratio(windows[:, 1], windows[:, 0]) * slot_ms,
            level_grants=tally["at_level"][: len(network.power_levels_dbm)].copy(),
            idle_cell_slots=count["idle_cells"],
            ue_delay_ms=ue_delay_ms,
            sources=list(dict.fromkeys(sources)),
            packet_log=meters.log,
        )

    def mean_delay_ms(self, first_slot: int, stop_slot: int) -> float:
        """Over the windows that end in this span."""
        within = (first_slot < self.window_end_slot) & (self.window_end_slot <= stop_slot) & (self.window_packets > 0)
        return float(np.average(self.window_delay_ms[within], weights=self.window_packets[within]))

    def summary(self) -> dict[str, Any]:
        """Plain values. A delay is None if there was no packet, and power is the mean for one cell."""
        run = {"scenario": self.scenario.name, "policy": self.scenario.policy, "seed": self.scenario.seed}
        fault = {"last_fault": self.last_fault} if self.figures["policy_faults"] else {}
        return run | self.figures | fault | {"classes": self.classes, "loop": self.loop, "sources": self.sources}

    def packets(self) -> Columns:
        """Each packet that was delivered or dropped, from the start of the run. A dropped one's delay is NaN."""
        self._require_records()
        log, slot_ms = np.repeat(self.packet_log, self.packet_log["packets"]), self.scenario.uplink.slot_ms
        ues = np.concatenate([each.first_ue + 1 + np.arange(each.ues) for each in self.scenario.flow_sets()])
        return {
            "ue": ues[log["flow"]],
            "class": _labels(self.scenario)[log["flow"]],
            "arrived_ms": log["arrived"] * slot_ms,
            "bytes": log["bytes"],
            "delay_ms": log["delay"] * slot_ms,
        }

    def grants(self) -> Columns:
        """Each new transport block of an NR cell, from the start of the run."""
        self._require_records()
        if self.grant_log is None:
            raise InvalidArgument("grants: only an NR cell records them")
        log = self.grant_log
        when = {"ue": log["ue"] + 1, "sent_ms": log["slot"] * self.scenario.uplink.slot_ms}
        return when | {key: log[key] for key in ("resource_blocks", "size_bytes", "data_bytes")}

    def _require_records(self) -> None:
        if not self.scenario.keep_records:
            raise InvalidArgument("keep_records: set it in the scenario to keep each packet and grant")


def _labels(scenario: UplinkScenario) -> NDArray[np.object_]:
    sets = scenario.flow_sets()
    return np.repeat(np.array([each.flow.label for each in sets], object), [each.ues for each in sets])
