"""What an uplink run measured."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hetric.core.uplink.records import Table
from hetric_emulator.world.scenario import UplinkScenario


def _ratio(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[np.float64]:
    ratio: NDArray[np.float64] = np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)
    return ratio


@dataclass
class UplinkResult:
    """Everything but the byte accounts and the windows is for the slots after the warm-up. Delays are per packet."""

    scenario: UplinkScenario
    figures: dict[str, Any]
    delay_ms: NDArray[np.float64]
    """Ascending: the mean delay in each bin of the histogram that holds a packet."""
    delay_packets: NDArray[np.float64]
    """The packets in each of those bins."""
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
    loop: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        scenario: UplinkScenario,
        tally: np.void,
        queues: Table,
        histogram: NDArray[np.float64],
        windows: NDArray[np.float64],
        sources: list[str],
    ) -> Self:
        network, slot_ms = scenario.uplink, scenario.uplink.slot_ms
        count = {name: tally[name].item() for name in tally.dtype.names or () if name != "at_level"}
        slots = max(count["slot"] - count["warmup_slots"], 1)
        packets, delay_slots = histogram[histogram[:, 0] > 0].T
        delay_ms = delay_slots / packets * slot_ms
        ue_delay_ms = _ratio(queues["measured_delay_slots"], queues["measured_packets"]) * slot_ms
        sent = len(packets) > 0
        figures = {
            "slots": count["slot"],
            "warmup_slots": count["warmup_slots"],
            "mean_delay_ms": float(delay_slots.sum() / packets.sum() * slot_ms) if sent else None,
            "p99_delay_ms": float(delay_ms[packets.cumsum().searchsorted(0.99 * packets.sum())]) if sent else None,
            "worst_ue_delay_ms": float(np.nanmax(ue_delay_ms)) if sent else None,
            "drop_rate": min(count["dropped_packets"] / max(count["arrived_packets"], 1), 1.0),
            "mean_power_mw": count["power"] * 10 ** (network.power_levels_dbm[-1] / 10) / slots / len(network.cells),
            "joint_share": count["joint_grants"] / max(count["pico_grants"], 1),
            "throughput_mbps": count["measured_bytes"] * 8e-3 / (slots * slot_ms),
            "mean_backlog_bytes": count["backlog_byte_slots"] / slots,
            "longest_wait_slots": count["longest_wait"],
            "arrived_bytes": count["arrived_bytes"],
            "delivered_bytes": count["delivered_bytes"],
            "queued_bytes": int(queues["bytes"].sum()),
            "dropped_bytes": count["dropped_bytes"],
        }
        return cls(
            scenario=scenario,
            figures=figures,
            delay_ms=delay_ms,
            delay_packets=packets,
            window_end_slot=np.minimum(np.arange(1, len(windows) + 1) * count["window_slots"], scenario.slots),
            window_packets=windows[:, 0].copy(),
            window_delay_ms=_ratio(windows[:, 1], windows[:, 0]) * slot_ms,
            level_grants=tally["at_level"][: len(network.power_levels_dbm)].copy(),
            idle_cell_slots=count["idle_cells"],
            ue_delay_ms=ue_delay_ms,
            sources=list(dict.fromkeys(sources)),
        )

    def mean_delay_ms(self, first_slot: int, stop_slot: int) -> float:
        """Over the windows that end in this span."""
        within = (first_slot < self.window_end_slot) & (self.window_end_slot <= stop_slot) & (self.window_packets > 0)
        return float(np.average(self.window_delay_ms[within], weights=self.window_packets[within]))

    def summary(self) -> dict[str, Any]:
        """Plain values. A delay is None if no packet was sent, and power is the mean for one cell."""
        run = {"scenario": self.scenario.name, "policy": self.scenario.uplink.policy, "seed": self.scenario.seed}
        return run | self.figures | {"loop": self.loop, "sources": self.sources}
