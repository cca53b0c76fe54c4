"""A bridge's Prometheus metrics. A UE's series last only while it is attached."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hetric.bridges.health import Trouble
from hetric.bridges.run import BridgeRun
from hetric.metrics import Rows, families

_BRIDGE: Rows = (
    ("apply", "bridge.steer", 1, "1 if the bridge may steer, and 0 if it only observes."),
    ("ues", "bridge.health.ues", 1, "UEs in the latest report."),
    ("uplink_backlog_bytes", "bridge.health.backlog_bytes", 1, "Bytes in the UEs' uplink buffers."),
    ("control_effect_ratio", "bridge.health.effect", 1, "How far the gNB follows control: 0 is not at all, 1 fully."),
    ("effect_checks_total", "bridge.health.counts.effect_checks", 1, "Reports that could show control's effect."),
    ("reports_total", "bridge.health.counts.reports", 1, "Reports heard."),
    ("lost_reports_total", "bridge.health.counts.lost", 1, "Reports missing between those heard."),
    ("malformed_frames_total", "bridge.health.counts.malformed", 1, "Frames in no known format."),
    ("restarts_total", "bridge.health.counts.restarts", 1, "Times that the gNB's counter or connection began anew."),
    ("commands_total", "bridge.health.counts.commands", 1, "Control messages sent."),
    ("late_decisions_total", "counts.late", 1, "Decisions that came too late to use."),
    ("input_age_seconds", "counts.input_age_ms", 1e-3, "Age of the latest report when it was decided on."),
)
_UE: Rows = (
    ("uplink_buffer_bytes", "uplink_buffer_bytes", 1, "The UE's last buffer report."),
    ("uplink_wait_seconds", "uplink_wait_ms", 1e-3, "Its mean reported buffer over its mean uplink rate."),
    ("snr_db", "snr_db", 1, "The SNR of its last uplink blocks."),
    ("uplink_mcs", "uplink_mcs", 1, "The MCS of its last uplink blocks."),
    ("uplink_bits_per_second", "uplink_bps", 1, "Its uplink rate over about a second of radio time."),
    ("downlink_bits_per_second", "downlink_bps", 1, "Its downlink rate over about a second of radio time."),
    ("uplink_bytes_total", "uplink_bytes", 1, "Bytes in its uplink blocks, padding included."),
)


class BridgeCollector(Collector):
    def __init__(self, run: BridgeRun) -> None:
        self._run = run

    def collect(self) -> Iterator[Metric]:
        name, health = self._run.bridge.name, self._run.bridge.health
        yield from families("hetric_bridge", _BRIDGE, ["network"], [([name], self._run)])
        troubles = GaugeMetricFamily("hetric_bridge_trouble", "1 while it lasts.", labels=["network", "trouble"])
        for trouble in Trouble:
            troubles.add_metric([name, trouble], trouble in health.troubles)
        yield troubles
        ues = [([name, f"{ue.rnti:#x}", ue.slice], ue) for ue in health.ue_status]
        yield from families("hetric_bridge_ue", _UE, ["network", "rnti", "slice"], ues)
        text = "Estimated share of the uplink blocks used in the latest period."
        seen = GaugeMetricFamily("hetric_bridge_slice_seen_ratio", text, labels=["network", "slice"])
        for slice_name, share in health.seen_shares.items():
            seen.add_metric([name, slice_name], share)
        yield seen
