"""What a controller shows of itself at one moment, for metrics and status."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hetric.core.pricing.reports import Price
from hetric.core.pricing.stats import PricingStats
from hetric.core.status import FlowStatus, NetworkInfo, PricingStatus, UplinkStatus
from hetric.core.uplink.stats import CellFlowStats, FlowInfo, UplinkStats
lazy from hetric.core.network import Network

BUCKETS_S = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 1e-2, 2.5e-2, 0.1)


class Times(NamedTuple):
    counts: list[int]
    """One per bucket and one for the rest; not cumulative."""
    sum_s: float
    idle_s: float | None


class CallTimes:
    """A histogram with no lock of its own: the slot path already holds its network's."""

    __slots__ = ("_counts", "_last_s", "_sum_s")

    def __init__(self) -> None:
        self._counts = [0] * (len(BUCKETS_S) + 1)
        self._sum_s = 0.0
        self._last_s: float | None = None

    def add(self, started_s: float, ended_s: float) -> None:
        took_s = ended_s - started_s
        self._counts[bisect_left(BUCKETS_S, took_s)] += 1
        self._sum_s += took_s
        self._last_s = ended_s

    def read(self, now_s: float) -> Times:
        return Times(self._counts.copy(), self._sum_s, None if self._last_s is None else now_s - self._last_s)


_NO_TIMES = CallTimes().read(0)


class Hunger:
    """Counts the slots that a learner has been served since its last sample."""

    __slots__ = ("_slots", "_updates")

    def __init__(self) -> None:
        self._slots = self._updates = 0

    def add(self, updates_before: int) -> None:
        if updates_before == self._updates:
            self._slots += 1
        else:
            self._slots, self._updates = 1, updates_before

    def read(self, updates: int, window_slots: int) -> int:
        """0 while feedback may still be on its way. A sample takes a slot's feedback and the slot after it."""
        overdue = self._slots > 2 + (window_slots if updates else 0)
        return self._slots if overdue and updates == self._updates else 0


@dataclass(frozen=True)
class Reading:
    """One network. Of `network`, read only what is not a learner's."""

    network: Network
    checkpoint_age_s: float | None
    stall: str = ""
    """Why the learners cannot be read, which leaves the rest unknown."""
    uplink: UplinkStats | None = None
    pricing: PricingStats | None = None
    price: Price | None = None
    updates: int = 0
    uplink_times: Times = _NO_TIMES
    pricing_times: Times = _NO_TIMES
    uplink_slots_without_samples: int = 0
    pricing_slots_without_samples: int = 0
    last_fault: str = ""
    flows: tuple[FlowInfo, ...] = ()
    """Only if they were asked for."""

    @property
    def stalled(self) -> bool:
        return bool(self.stall)

    def info(self) -> NetworkInfo:
        return NetworkInfo(
            name=self.network.name,
            settings=self.network.config.model_dump(mode="json"),
            etag=self.network.etag,
            price=self.price,
            learner_updates=self.updates,
            frozen=self.network.frozen,
            uplink=self._uplink_status(self.uplink) if self.uplink else None,
            pricing=self._pricing_status(self.pricing) if self.pricing else None,
            checkpoint_age_s=self.checkpoint_age_s,
            problem=self.stall,
            flows=self.flows,
        )

    def _uplink_status(self, stats: UplinkStats) -> UplinkStatus:
        delays_ms = [cell.delay_ms for cell in stats.cells if not math.isnan(cell.delay_ms)]
        return UplinkStatus(
            slots=stats.slots_total,
            idle_s=self.uplink_times.idle_s,
            ues=sum(cell.ues for cell in stats.cells),
            backlog_bytes=sum(cell.backlog_bytes for cell in stats.cells),
            delay_ms=sum(delays_ms) / len(delays_ms) if delays_ms else None,
            power_mw=sum(cell.power_mw for cell in stats.cells),
            learner_error=stats.learner_error,
            policy_faults=stats.policy_faults_total,
            last_fault=self.last_fault,
            samples=stats.learner_updates_total,
            slots_without_samples=self.uplink_slots_without_samples,
            flow_status=_flow_status(stats.cell_flows) if stats.cell_flows else None,
        )

    def _pricing_status(self, stats: PricingStats) -> PricingStatus:
        return PricingStatus(
            slots=stats.slots_total,
            idle_s=self.pricing_times.idle_s,
            live_stations=stats.live_stations,
            revenue=stats.revenue,
            slots_since_change=stats.slots_since_change,
            samples=stats.learner_updates_total,
            slots_without_samples=self.pricing_slots_without_samples,
        )


def _flow_status(cells: Sequence[CellFlowStats]) -> FlowStatus:
    return FlowStatus(
        rhythms=sum(cell.rhythms for cell in cells),
        shed_flows=sum(cell.shed_flows for cell in cells),
        padding_share=sum(cell.padding_share for cell in cells) / len(cells),
        pre_grants=round(sum(cell.pre_grants_total for cell in cells)),
        deadline_frames=round(sum(cell.deadline_frames_total for cell in cells)),
        deadline_misses=round(sum(cell.deadline_misses_total for cell in cells)),
    )


@dataclass(frozen=True)
class ControllerReading:
    networks: list[Reading]
    unreadable_networks: int
    checkpoint_failures_total: int
    memory_limit_bytes: int
