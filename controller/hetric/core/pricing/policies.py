"""The pricing policies by name, and a follower that runs by itself inside a station."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.pricing.config import PolicyName, PricingConfig
from hetric.core.pricing.forecast.followers import ForecastFollowers
from hetric.core.pricing.forecast.leader import ForecastLeader
from hetric.core.pricing.qlearning import HqlFollowers, IhqlFollowers, QLeader
from hetric.core.pricing.reports import Price, PricingFeedback, StationReport, checked_price
from hetric.core.pricing.roles import Followers, Leader
from hetric.core.pricing.roster import Roster
from hetric.core.pricing.state import Arrays, State, load, save

POLICIES: dict[PolicyName, tuple[type[Followers], type[Leader]]] = {
    "forecast": (ForecastFollowers, ForecastLeader),
    "hql": (HqlFollowers, QLeader),
    "ihql": (IhqlFollowers, QLeader),
}


class Follower:
    """One station's side of the game, with no controller. Call `choose` before each slot and `learn` after it."""

    def __init__(self, config: PricingConfig, station: str, seed: int = 1) -> None:
        own = tuple(entry for entry in config.stations if entry.name == station)
        if not own:
            raise InvalidArgument(f"station: {station!r} is not in the configuration")
        self._config = config.model_copy(update={"stations": own})
        self._followers = POLICIES[config.policy][0](self._config, seed)
        self._followers.take_places(np.array([config.names.index(station)]), len(config.stations))
        self._roster = Roster(self._config, self._followers.needs)
        self._epoch = np.zeros(1, np.uint64)
        self._price: float | None = None

    def choose(self, price: Price) -> float:
        """The fraction of power to put on the licensed band at the broadcast price."""
        self._price = checked_price(price.value, "price")
        if self._epoch[0] not in (0, price.epoch):
            self._followers.end_epoch()
        self._epoch[0] = price.epoch
        self._followers.post(self._price)
        self._followers.respond(self._roster.everyone)
        return float(self._followers.fractions[self._followers.choices[0]])

    def learn(self, report: StationReport) -> None:
        """Take in what the station measured. Reports are refused or ignored just as a controller would."""
        if self._price is None:
            raise InvalidArgument("report: nothing was played yet; call choose first")
        feedback = PricingFeedback(0, 0, [report])
        rows, values = self._roster.screen(self._roster.rows_of(feedback.stations, "report"), feedback)
        self._followers.learn(rows, values, self._price)

    def _state(self) -> State:
        return State.of(self._followers.state(), self._roster.state(), State({}, {"epoch": self._epoch}))

    def save(self) -> Arrays:
        return save(self._state())

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        load(self._state(), arrays, self._config)
