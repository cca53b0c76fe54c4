"""The `pricing` section of a network's configuration."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field, field_validator

from hetric.core import limits
from hetric.core.schema import Model, Name

Share = Annotated[float, Field(ge=0, le=1)]
PolicyName = Literal["forecast", "hql", "ihql"]
FINE_GRID = tuple(step / 20 for step in range(1, 20))


class StationConfig(Model):
    """One small base station."""

    name: Name
    """Names the station in leases, reports and offers."""
    bandwidth_ratio: float = Field(default=1, ge=1e-3, le=1e3)
    """Width of the station's licensed band over that of the shared unlicensed band."""


class PricingConfig(Model):
    """The stations, the choices open to each side, and the policy that learns among them."""

    policy: PolicyName = "forecast"
    """`hql` needs each station's two rates. `ihql` needs its SNR and SINR, and `forecast` takes either or both."""
    prices: tuple[Share, ...] = Field(default=FINE_GRID, min_length=1, max_length=limits.MAX_GRID_POINTS)
    """The prices that the leader may post, as a share of the value of licensed traffic."""
    fractions: tuple[Share, ...] = Field(default=FINE_GRID, min_length=1, max_length=limits.MAX_GRID_POINTS)
    """The shares of its power that a station may put on its licensed band."""
    stations: tuple[StationConfig, ...] = Field(
        default=(StationConfig(name="sbs-1"),), min_length=1, max_length=limits.MAX_STATIONS
    )
    """Adding or removing one loses no learning: a station that comes back goes on where it left off."""
    epoch_slots: int | None = Field(default=None, ge=1, le=10**9)
    """Slots between the leader's decisions. Null is 100 for `hql` and `ihql`, and as few as needed for `forecast`."""
    manual_epochs: bool = False
    """An epoch ends only when SetPrice ends it."""
    silent_slots: int = Field(default=8, ge=1, le=10**6)
    """A station that misses this many slots in a row is left out of the leader's sums until it reports again."""
    follower_temperature: float | None = Field(default=None, ge=1e-9, le=1e6)
    """`hql` and `ihql`: a follower's first Boltzmann temperature. Null is 0.1 for `hql` and 0.01 for `ihql`."""
    leader_temperature: float = Field(default=0.01, ge=1e-9, le=1e6)
    """`hql` and `ihql`: the leader's first temperature, as a share of the most licensed traffic that it has seen."""
    cooling: float = Field(default=0.9, gt=0, le=1)
    """`hql` and `ihql`: each epoch multiplies the temperatures by this."""
    diminishing_rates: bool = False
    """`hql` and `ihql`: learn at rates n^-0.6 (followers) and 1/n (leader), for fading, instead of 0.5 and 1."""

    @field_validator("prices", "fractions")
    @classmethod
    def _ascending(cls, grid: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(grid)) < len(grid):
            raise ValueError("a value is repeated")
        return tuple(sorted(grid))

    @field_validator("stations")
    @classmethod
    def _distinct_stations(cls, stations: tuple[StationConfig, ...]) -> tuple[StationConfig, ...]:
        name, count = Counter(station.name for station in stations).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two stations are named {name!r}")
        return stations

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(station.name for station in self.stations)
