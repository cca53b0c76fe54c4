"""A pricing scenario: the controller's configuration, the stations' radio, and what changes during the run."""

from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from hetric.core import limits
from hetric.core.config import NetworkConfig
from hetric.core.pricing.config import PricingConfig, StationConfig
from hetric.core.pricing.rates import Indices, linear
from hetric.core.schema import Model, Name, parse
from hetric_emulator.pricing.curves import SHANNON, RateCurve
from hetric_emulator.pricing.game import Game
from hetric_emulator.pricing.generate import Layout, random_layout
from hetric_emulator.pricing.wifi import MAX_NEIGHBOURS, WifiNeighbour, airs

MAX_SLOTS = 10_000_000
MAX_CHANGES = 1000

Dbm = Annotated[float, Field(ge=-200, le=100)]
Gains = Annotated[tuple[Annotated[float, Field(ge=0, le=1e6)], ...], Field(max_length=limits.MAX_STATIONS)]


class _Gains(Model):
    licensed_gain: Gains | None = None
    """From each station to its own user, as a ratio of powers."""
    unlicensed_gain: tuple[Gains, ...] | None = Field(default=None, max_length=limits.MAX_STATIONS)
    """Row j, column i: from station j to station i's user."""
    wifi: tuple[WifiNeighbour, ...] | None = Field(default=None, max_length=MAX_NEIGHBOURS)
    """The Wi-Fi networks on the unlicensed band. In a change, they take the place of those before."""

    def check(self, where: str, names: set[str]) -> None:
        count = len(names)
        for index, neighbour in enumerate(self.wifi or ()):
            if unknown := set(neighbour.stations or ()) - names:
                raise ValueError(f"{where}.wifi.{index}.stations: unknown station {min(unknown)!r}")
        if self.licensed_gain is not None and len(self.licensed_gain) != count:
            raise ValueError(f"{where}.licensed_gain needs an entry for each of the {count} stations")
        if self.unlicensed_gain is not None and {len(self.unlicensed_gain), *map(len, self.unlicensed_gain)} != {count}:
            raise ValueError(f"{where}.unlicensed_gain needs a row and a column for each of the {count} stations")

    def over(self, layout: Layout) -> Layout:
        if self.licensed_gain is not None:
            layout = layout._replace(licensed_gain=np.array(self.licensed_gain))
        if self.unlicensed_gain is not None:
            layout = layout._replace(unlicensed_gain=np.array(self.unlicensed_gain))
        return layout


class StationRadio(_Gains):
    """What the stations meet. A gain or power that is left out is drawn at random from the scenario's seed."""

    random_stations: int | None = Field(default=None, ge=1, le=limits.MAX_STATIONS)
    """Make this many stations, sbs-1 onward, with random bandwidth ratios, instead of listing `pricing.stations`."""
    power_dbm: Dbm | Annotated[tuple[Dbm, ...], Field(max_length=limits.MAX_STATIONS)] | None = None
    """One for all stations, or one each."""
    noise_dbm: Dbm = 0
    """Over the unlicensed band."""
    fading: Literal["none", "rayleigh"] = "none"
    """Rayleigh fading draws every link afresh in each slot."""
    reading_noise_db: float = Field(default=0, ge=0, le=30)
    """Standard deviation of the error in each SNR and SINR that a station reads."""
    reading_step_db: float = Field(default=0, ge=0, le=30)
    """Readings are rounded to a multiple of this."""
    slot_ms: float = Field(default=20, ge=0.01, le=60_000)
    """For paced runs."""
    rates: RateCurve | None = None
    """What a link carries. With null, stations work out Shannon's rate from their readings, errors included."""
    unlicensed_rates: RateCurve | None = None
    """Where the unlicensed band's curve differs from `rates`."""
    rate_noise: float = Field(default=0, ge=0, le=0.5)
    """Standard deviation of each reported rate, as a share of it."""
    reports: Literal["both", "rates", "readings"] = "both"
    """Whether stations report their rates, their SNR and SINR readings, or both."""

    @property
    def curves(self) -> tuple[RateCurve, RateCurve]:
        """The licensed band's, then the unlicensed one's."""
        return self.rates or SHANNON, self.unlicensed_rates or self.rates or SHANNON

    @model_validator(mode="after")
    def _can_be_solved(self) -> Self:
        if self.fading != "none" and not all(curve.is_smooth for curve in self.curves):
            raise ValueError("under fading the solver has no mean for rates with max_bits_per_hz or steps")
        return self


class PricingChange(_Gains):
    """Takes effect at the start of `slot`."""

    slot: int = Field(ge=1, le=MAX_SLOTS)
    """Later than that of the change before."""
    redraw: Literal["all", "cross"] | None = None
    """Draw all gains at random again, or only those to other stations' users."""
    stations_off: tuple[Name, ...] | None = Field(default=None, max_length=limits.MAX_STATIONS)
    """From now on, just these stations neither send nor report. An empty list brings all back."""


class Phase(NamedTuple):
    """A stretch of slots with one game, played by the stations in `rows`."""

    start: int
    stop: int
    rows: Indices
    game: Game
    wifi: tuple[WifiNeighbour, ...]


class PricingScenario(Model):
    """An emulated network for the pricing loop."""

    name: Name = "pricing"
    """Names the run in results."""
    description: str = Field(default="", max_length=1000)
    """One line for lists of scenarios."""
    seed: int = Field(default=1, ge=0, lt=2**53)
    """Of the learners, and of everything that is drawn at random."""
    slots: int = Field(default=1000, ge=1, le=MAX_SLOTS)
    """Length of the run."""
    pricing: PricingConfig
    """As in a network's configuration."""
    radio: StationRadio = StationRadio()
    """Gains, fading and errors of measurement. The controller never sees them."""
    changes: tuple[PricingChange, ...] = Field(default=(), max_length=MAX_CHANGES)
    """In order of slot."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.radio.random_stations and self.pricing.stations != PricingConfig().stations:
            raise ValueError("give radio.random_stations or pricing.stations, not both")
        names = set(self._names())
        self.radio.check("radio", names)
        if isinstance(self.radio.power_dbm, tuple) and len(self.radio.power_dbm) != len(names):
            raise ValueError(f"radio.power_dbm needs one number, or one for each of the {len(names)} stations")
        for index, change in enumerate(self.changes):
            change.check(f"changes.{index}", names)
            if index and change.slot <= self.changes[index - 1].slot:
                raise ValueError(f"changes.{index}.slot is not after that of the change before")
            if unknown := set(change.stations_off or ()) - names:
                raise ValueError(f"changes.{index}.stations_off: unknown station {min(unknown)!r}")
            if names == set(change.stations_off or ()):
                raise ValueError(f"changes.{index}.stations_off leaves no station on")
        return self

    def _names(self) -> tuple[str, ...]:
        return tuple(f"sbs-{index + 1}" for index in range(self.radio.random_stations or 0)) or self.pricing.names

    def _draw(self, number: int) -> Layout:
        return random_layout(len(self._names()), np.random.default_rng([self.seed, 0, number]))

    def config(self) -> PricingConfig:
        """The `pricing` section, with any random stations filled in."""
        if not self.radio.random_stations:
            return self.pricing
        pairs = zip(self._names(), self._draw(0).bandwidth_ratio.tolist(), strict=True)
        stations = tuple(StationConfig(name=name, bandwidth_ratio=ratio) for name, ratio in pairs)
        return self.pricing.model_copy(update={"stations": stations})

    def network(self) -> NetworkConfig:
        return NetworkConfig(seed=self.seed, pricing=self.config())

    def override(self, policy: str | None = None, seed: int | None = None, slots: int | None = None) -> Self:
        """A validated copy with these changed."""
        data = self.model_dump()
        data |= {key: value for key, value in (("seed", seed), ("slots", slots)) if value is not None}
        if policy is not None:
            data["pricing"]["policy"] = policy
        return parse(type(self), data)

    def game(self) -> Game:
        """The game at the start of the run."""
        return next(self.phases()).game

    def phases(self) -> Iterator[Phase]:
        config, layout = self.config(), self.radio.over(self._draw(0))
        names, ratios = config.names, np.array([station.bandwidth_ratio for station in config.stations], np.float64)
        given = self.radio.power_dbm
        power = linear((layout.power_dbm if given is None else np.full(len(names), given)) - self.radio.noise_dbm)
        rows, start, wifi = np.arange(len(names)), 0, self.radio.wifi or ()
        grids, rayleigh = (np.array(config.prices), np.array(config.fractions)), self.radio.fading != "none"
        for number, change in enumerate([*(each for each in self.changes if each.slot < self.slots), None], 1):
            snrs = power * layout.licensed_gain, power[:, None] * layout.unlicensed_gain
            game = Game(*grids, ratios, *snrs, rayleigh, *self.radio.curves, airs(wifi, names))
            yield Phase(start, change.slot if change else self.slots, rows, game.among(rows), wifi)
            if change is None:
                return
            if change.redraw:
                fresh = self._draw(number)
                if change.redraw == "cross":
                    np.fill_diagonal(fresh.unlicensed_gain, layout.unlicensed_gain.diagonal())
                    fresh = fresh._replace(licensed_gain=layout.licensed_gain)
                layout = fresh
            if change.stations_off is not None:
                rows = np.flatnonzero(~np.isin(names, change.stations_off))
            if change.wifi is not None:
                wifi = change.wifi
            layout, start = change.over(layout), change.slot
