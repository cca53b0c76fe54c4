"""What a pricing policy provides: followers that choose fractions, and a leader that chooses the price."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.draws import first_state
from hetric.core.pricing.rates import Floats, Indices
from hetric.core.pricing.state import State


class Outlook(NamedTuple):
    """Forecasts that rest on probes or on averages over bursts get better with time."""

    age: float
    """Slots since the last large change."""
    ready_age: float
    """Before this age they mean nothing."""
    stay_slots: int
    """How long they take to answer a price."""
    margin: float
    """The share by which a better forecast may be no more than chance."""


class Followers(ABC):
    """The followers of a configuration's stations, one to a row so that one kernel call serves them all.

    No row reads another. Tables have a column for each price on the grid, and a last one for a price off it.
    """

    needs: ClassVar[tuple[int, ...]]
    """The pairs of columns that it can learn from. A report must have one of them."""
    seat: ClassVar[np.dtype[np.void]]
    """A follower's scalars, with `choice` and `random` among them."""

    def __init__(self, config: PricingConfig, seed: int) -> None:
        self.fractions = np.array(config.fractions)
        self.ratios = np.array([station.bandwidth_ratio for station in config.stations], np.float64)
        self.prices = np.array([*config.prices, 0.0])
        self.seats: NDArray[Any] = np.zeros(len(config.stations), self.seat)
        self.seats["random"] = [first_state(seed, f"station/{name}") for name in config.names]
        self.choices: Indices = self.seats["choice"]
        self.column, self.frozen = 0, False
        self._columns = {price: column for column, price in enumerate(config.prices)}

    @staticmethod
    @abstractmethod
    def table_bytes(config: PricingConfig) -> int:
        """The size of one follower's largest tables."""

    def take_places(self, places: Indices, stations: int) -> None:  # noqa: B027
        """Hear where each row stands among all the network's stations, for a policy whose followers take turns."""

    def column_of(self, price: float) -> int:
        return self._columns.get(price, len(self._columns))

    def post(self, price: float) -> None:
        """Hear the price. A new one off the grid takes the place of the last such."""
        self.column = self.column_of(price)
        if self.prices[self.column] != price:
            self.prices[self.column] = price
            self.forget_off_grid(np.arange(len(self.seats)))

    @abstractmethod
    def forget_off_grid(self, rows: Indices) -> None: ...

    @abstractmethod
    def learn(self, rows: Indices, values: Floats, price: float) -> None:
        """Take in screened reports that were played under `price`, which may be an earlier one."""

    @abstractmethod
    def respond(self, rows: Indices) -> None:
        """Set `choices` for the next slot at the posted price."""

    @abstractmethod
    def end_epoch(self) -> None: ...

    @abstractmethod
    def traffic(self, rows: Indices, columns: Indices) -> Floats:
        """The licensed traffic that each follower expects to send at each of these prices, given in rising order."""

    @abstractmethod
    def utilities(self, rows: Indices) -> Floats:
        """What each follower believes each fraction is worth at the posted price."""

    def unrest(self, rows: Indices) -> float:
        """The share of licensed traffic that would move in the next slot, if the policy can tell."""
        return 1.0

    def at_rest(self, rows: Indices) -> bool:
        """Whether nearly all followers have long been measuring the same."""
        return False

    def outlook(self, rows: Indices) -> Outlook | None:
        """None, unless the followers' forecasts need time."""
        return None

    def entropy_bits(self, rows: Indices) -> float:
        return 0.0

    @abstractmethod
    def state(self) -> State: ...


class Epoch(NamedTuple):
    """All that a leader is told. It never sees a gain or a reading."""

    choice: int
    """Its last price."""
    slots: int
    held_slots: int
    """How long every station has been playing under that price, which may be many epochs."""
    live: Callable[[], Indices]
    traffic: Callable[[Indices, Indices], Floats]
    unrest: Callable[[Indices], float]
    outlook: Callable[[Indices], Outlook | None]
    at_rest: Callable[[Indices], bool]
    """With the three before it, what the followers send it: see `Followers`."""


class Leader(ABC):
    """The macro station. It names prices by their position on the grid."""

    def __init__(self, config: PricingConfig, seed: int) -> None:
        self.prices = np.array(config.prices)

    @abstractmethod
    def due(self, epoch: Epoch) -> bool:
        """Whether the epoch should end, where the configuration leaves that to the policy."""

    @abstractmethod
    def learn(self, epoch: Epoch) -> None:
        """Take in an epoch at a price of its own choosing."""

    @abstractmethod
    def choose(self, epoch: Epoch) -> int:
        """The next epoch's price."""

    def exploit(self, epoch: Epoch) -> int:
        """The price to post while frozen."""
        return epoch.choice

    def entropy_bits(self, rows: Indices) -> float:
        return 0.0

    def state(self) -> State:
        return State({}, {})
