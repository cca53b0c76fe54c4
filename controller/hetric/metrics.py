"""Prometheus metrics, read from the live networks at each scrape, so that a deleted network's series vanish."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from operator import attrgetter
from typing import Protocol

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from hetric.core.errors import InvalidArgument, Unavailable
from hetric.core.sequencing import Disposition
from hetric.service.readings import BUCKETS_S, ControllerReading, Reading, Times
lazy from hetric.wire.addresses import TcpAddress, is_local
lazy from hetric.wire.metrics_port import Guard, MetricsPort

# Each row is a metric's name after its prefix, the attribute that it shows, the scale to base units, and its help.
Rows = Sequence[tuple[str, str, float, str]]
_NETWORK: Rows = (
    ("frozen", "network.frozen", 1, "1 while learning is stopped."),
    ("stalled", "stalled", 1, "1 while a policy has not returned. The loops' series are then absent."),
    ("memory_bytes", "network.memory_bytes", 1, "Learner memory that counts against the limit."),
    ("checkpoint_age_seconds", "checkpoint_age_s", 1, "Time since all that was learned was last known to be saved."),
)
_CELL: Rows = (
    ("ues", "ues", 1, "UEs in the latest report."),
    ("backlog_bytes", "backlog_bytes", 1, "Bytes waiting in the UEs' buffers."),
    ("backhaul_backlog_bytes", "backhaul_backlog_bytes", 1, "Raw signal waiting on the backhaul."),
    ("delay_seconds", "delay_ms", 1e-3, "Recent mean delay: measured, or else backlog over throughput."),
    ("power_watts", "power_mw", 1e-3, "Recent mean transmit power, idle slots included."),
    ("joint_detection_ratio", "joint_share", 1, "Recent share of grants that use joint detection."),
    ("grants_total", "grants_total", 1, "Grants issued."),
    ("joint_grants_total", "joint_grants_total", 1, "Grants that use joint detection."),
    ("delivered_bytes_total", "delivered_bytes_total", 1, "Bytes that left the UEs' buffers."),
    ("dropped_bytes_total", "dropped_bytes_total", 1, "Bytes that full buffers turned away, as feedback reports."),
    ("packets_total", "packets_total", 1, "Packets delivered."),
    ("packet_delay_seconds_total", "delay_ms_total", 1e-3, "Delay summed over the packets delivered."),
)
_FLOWS: Rows = (
    ("rhythms", "rhythms", 1, "Periodic patterns of arrival that are being followed."),
    ("shed_flows", "shed_flows", 1, "Flows served as bulk, because the cell cannot keep them all on time."),
    ("padding_ratio", "padding_share", 1, "Share of uplink blocks that carried padding, over about a second."),
    ("blocks_total", "blocks_total", 1, "Resource blocks that the uplink slots had."),
    ("padding_blocks_total", "padding_blocks_total", 1, "Resource blocks that carried padding."),
    ("pre_grants_total", "pre_grants_total", 1, "Grants for data that had not been reported yet."),
    ("deadline_frames_total", "deadline_frames_total", 1, "Frames with a deadline that have left."),
    ("deadline_misses_total", "deadline_misses_total", 1, "Frames that left after their deadline."),
)
_EITHER_LOOP: Rows = (
    ("slots_total", "slots_total", 1, "Slots served."),
    ("learner_updates_total", "learner_updates_total", 1, "Samples learned from."),
    ("ignored_measurements_total", "ignored_measurements_total", 1, "Impossible values that were not used."),
)
_UPLINK: Rows = (
    *_EITHER_LOOP,
    ("learner_error", "learner_error", 1, "Recent error of the learner's predictions, relative to their size."),
    ("missed_slots_total", "missed_slots_total", 1, "Slot numbers that the writer skipped."),
    ("policy_faults_total", "policy_faults_total", 1, "Slots in which the policy raised or gave an invalid grant."),
    ("fallback_slots_total", "client_fallback_slots_total", 1, "Slots that the writer says its fallback served."),
    ("overdue_grants_total", "overdue_grants_total", 1, "Grants forced by max_wait_slots."),
    ("input_age_seconds", "input_age_ms", 1e-3, "Age of the latest reports when they were sent."),
)
_PRICING: Rows = (
    *_EITHER_LOOP,
    ("price", "price.value", 1, "The posted price of licensed traffic."),
    ("pinned", "price.pinned", 1, "1 while an operator holds the price."),
    ("revenue", "revenue", 1, "Price times licensed traffic, in bit/s per hertz of the unlicensed band."),
    ("licensed_traffic_ratio", "licensed_share", 1, "Licensed traffic over all traffic."),
    ("leader_entropy", "leader_entropy_bits", 1, "Entropy in bits of the leader's choice of price."),
    ("follower_entropy", "follower_entropy_bits", 1, "Mean entropy in bits of a station's choice of fraction."),
    ("deviation_gain_ratio", "deviation_gain", 1, "The most that a station believes it could gain by moving."),
    ("slots_since_change", "slots_since_change", 1, "Slots since the price or an offered fraction moved."),
    ("stations", "stations", 1, "Stations configured."),
    ("live_stations", "live_stations", 1, "Stations that are reporting."),
    ("epochs_total", "epochs_total", 1, "Epochs ended."),
    ("price_changes_total", "price_changes_total", 1, "Times that the price moved."),
)
_CONTROLLER: Rows = (
    ("unreadable_networks", "unreadable_networks", 1, "Stored networks that could not be loaded."),
    ("checkpoint_failures_total", "checkpoint_failures_total", 1, "Checkpoints that could not be written."),
    ("memory_limit_bytes", "memory_limit_bytes", 1, "The limit on all networks' learner memory."),
)
_HUNGER_HELP = "Slots served since the learner's last sample, once feedback is overdue. Otherwise 0."
_TIMES: Rows = (("idle_seconds", "idle_s", 1, "Time since the last slot. Absent before the first."),)


def families(
    prefix: str, rows: Rows, labels: Sequence[str], sources: Iterable[tuple[Sequence[str], object]]
) -> Iterator[Metric]:
    sources = list(sources)
    for name, attribute, scale, text in rows:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family, read = kind(f"{prefix}_{name}", text, labels=labels), attrgetter(attribute)
        for values, source in sources:
            if (value := read(source)) is not None and not math.isnan(value):
                family.add_metric(values, value * scale)
        yield family


class _LoopStats(Protocol):
    @property
    def feedback_total(self) -> Mapping[Disposition, int]: ...


def _loop(prefix: str, rows: Rows, loops: Sequence[tuple[str, _LoopStats, Times]]) -> Iterator[Metric]:
    yield from families(prefix, rows, ["network"], (([name], stats) for name, stats, _ in loops))
    yield from families(prefix, _TIMES, ["network"], (([name], times) for name, _, times in loops))
    feedback = CounterMetricFamily(f"{prefix}_feedback", "Feedback, by its fate.", labels=["network", "disposition"])
    decisions = HistogramMetricFamily(
        f"{prefix}_decision_seconds", "Time to answer, less transport.", labels=["network"]
    )
    bounds = [*map(str, BUCKETS_S), "+Inf"]
    for name, stats, times in loops:
        for disposition in Disposition:
            feedback.add_metric([name, disposition.name.lower()], stats.feedback_total.get(disposition, 0))
        decisions.add_metric([name], list(zip(bounds, accumulate(times.counts), strict=True)), times.sum_s)
    yield from (feedback, decisions)


def _descriptions(networks: Sequence[Reading]) -> Metric:
    family = GaugeMetricFamily("hetric_network_info", "Always 1.", labels=["network", "loop", "policy"])
    for reading in networks:
        for loop in ("uplink", "pricing"):
            if section := getattr(reading.network.config, loop):
                family.add_metric([reading.network.name, loop, section.policy], 1)
    return family


class _Readable(Protocol):
    def reading(self) -> ControllerReading: ...


class ControllerCollector(Collector):
    """Register it with a registry of your choice. Series are labelled by network and cell, never by UE or station."""

    def __init__(self, controller: _Readable) -> None:
        self._controller = controller

    def collect(self) -> Iterator[Metric]:
        reading = self._controller.reading()
        named = [(network.network.name, network) for network in reading.networks]
        uplinks = [(name, network.uplink, network.uplink_times) for name, network in named if network.uplink]
        markets = [(name, network.pricing, network.pricing_times) for name, network in named if network.pricing]
        cells = (([name, cell.name], cell) for name, stats, _ in uplinks for cell in stats.cells)
        yield GaugeMetricFamily("hetric_networks", "Networks being served.", len(named))
        yield from families("hetric", _CONTROLLER, [], [([], reading)])
        yield _descriptions(reading.networks)
        yield from families("hetric_network", _NETWORK, ["network"], (([name], network) for name, network in named))
        yield from families("hetric_uplink", _CELL, ["network", "cell"], cells)
        flows = (
            ([name, cell.name], figures)
            for name, stats, _ in uplinks
            for cell, figures in zip(stats.cells, stats.cell_flows, strict=False)
        )
        yield from families("hetric_uplink", _FLOWS, ["network", "cell"], flows)
        for loop in ("uplink", "pricing"):
            hunger = [("slots_without_samples", f"{loop}_slots_without_samples", 1, _HUNGER_HELP)]
            served = (([name], network) for name, network in named if getattr(network, loop))
            yield from families(f"hetric_{loop}", hunger, ["network"], served)
        yield from _loop("hetric_uplink", _UPLINK, uplinks)
        yield from _loop("hetric_pricing", _PRICING, markets)


class ServerCollector(Collector):
    def __init__(self, read: Callable[[], tuple[int, Mapping[str, int]]]) -> None:
        """`read` gives the number of open streams, and of refusals by reason."""
        self._read = read

    def collect(self) -> Iterator[Metric]:
        streams, refusals = self._read()
        yield GaugeMetricFamily("hetric_open_streams", "gRPC streams that are open.", streams)
        family = CounterMetricFamily("hetric_refusals", "Calls and streamed slots refused.", labels=["reason"])
        for reason, count in refusals.items():
            family.add_metric([reason], count)
        yield family


@contextmanager
def serve_metrics(
    registry: CollectorRegistry, host: str, port: int, *, insecure: bool = False, guard: Guard | None = None
) -> Iterator[int]:
    """Serve `registry` over HTTP from a thread while the block runs. Gives the port, which is of use if `port` is 0.

    Beyond loopback it needs a `guard` with TLS, or else `insecure`.
    """
    address = TcpAddress(host, port)
    if not (insecure or (guard and guard.tls) or is_local(address)):
        raise InvalidArgument(
            f"anyone who can reach {address}, beyond loopback, could read the metrics; "
            "allow that with --insecure-metrics, or insecure=True in Python"
        )
    try:
        server = MetricsPort(registry, address.resolved()[0], guard)
    except OSError as error:
        raise Unavailable(f"cannot serve metrics on {address}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="hetric-metrics", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
