"""What GetNetwork says about a network. The fields are those of the proto."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hetric.core.config import NetworkConfig, network_config
from hetric.core.pricing.reports import Price
from hetric.core.uplink.stats import FlowInfo


@dataclass(frozen=True)
class FlowStatus:
    rhythms: int
    shed_flows: int
    padding_share: float
    pre_grants: int
    deadline_frames: int
    deadline_misses: int


@dataclass(frozen=True)
class UplinkStatus:
    slots: int
    idle_s: float | None
    ues: int
    backlog_bytes: float
    delay_ms: float | None
    power_mw: float
    learner_error: float
    policy_faults: int
    last_fault: str
    samples: int
    slots_without_samples: int
    flow_status: FlowStatus | None


@dataclass(frozen=True)
class PricingStatus:
    slots: int
    idle_s: float | None
    live_stations: int
    revenue: float
    slots_since_change: int
    samples: int
    slots_without_samples: int


@dataclass(frozen=True)
class NetworkInfo:
    name: str
    settings: dict[str, Any]
    """The configuration as plain data, with defaults filled in."""
    etag: str = ""
    price: Price | None = None
    learner_updates: int = 0
    frozen: bool = False
    uplink: UplinkStatus | None = None
    pricing: PricingStatus | None = None
    checkpoint_age_s: float | None = None
    problem: str = ""
    """Why the network is not served: its policy is stalled, or, in a listing only, its record was not loaded."""
    flows: tuple[FlowInfo, ...] = ()
    """Only if `get` asked for them."""

    @cached_property
    def config(self) -> NetworkConfig:
        """Parsed on first use, since a server may run a policy that is not installed beside its client."""
        return network_config(self.settings)
