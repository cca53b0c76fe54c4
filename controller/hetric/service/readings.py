"""What a controller shows of itself at one moment, for metrics and status."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

from hetric.core.pricing.reports import Price
from hetric.core.pricing.stats import PricingStats
from hetric.core.uplink.stats import UplinkStats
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


@dataclass(frozen=True)
class Reading:
    """One network. Of `network`, read only what is not a learner's."""

    network: Network
    uplink: UplinkStats | None
    pricing: PricingStats | None
    price: Price | None
    updates: int
    uplink_times: Times
    pricing_times: Times
    checkpoint_age_s: float | None


@dataclass(frozen=True)
class ControllerReading:
    networks: list[Reading]
    unreadable_networks: int
    checkpoint_failures_total: int
    memory_limit_bytes: int
