"""`hql` and `ihql`: Algorithms 1 and 2 of Sun and others (2015). Equation numbers are that paper's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inner, kernel
from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.draws import boltzmann, draw, first_state
from hetric.core.pricing.rates import Floats, Indices, band_rate, linear
from hetric.core.pricing.reports import (
    FRACTION,
    LICENSED_RATE,
    LICENSED_SNR_DB,
    RATES,
    READINGS,
    UNLICENSED_RATE,
    UNLICENSED_SINR_DB,
)
from hetric.core.pricing.roles import Epoch, Followers, Leader
from hetric.core.pricing.state import State

EPOCH_SLOTS = 100
OPTIMISM = 2.0
"""A table starts at this many times the station's whole traffic, which no utility reaches. The paper gives no start."""
SAME_FRACTION = 0.011
"""How far a reported fraction may lie from a grid point and still count as a sample of it."""

SEAT = np.dtype([("choice", "i8"), ("random", "u8"), ("temperature", "f8")])
ENTRY = np.dtype([("value", "f8"), ("updates", "f8")])
ACTION = np.dtype([("utility", "f8"), ("samples", "f8"), ("licensed_rate", "f8")])
LEADER = np.dtype([("random", "u8"), ("temperature", "f8"), ("bound", "f8")])


@inner
def _update(entry: Record, action: Record, licensed: float, utility: float, late: bool, diminishing: bool) -> None:
    """Eq. 19's mean over the epoch, then eq. 18. A late sample belongs to no running epoch, so it stands alone."""
    if not late:
        action.samples += 1.0
        action.utility += (utility - action.utility) / action.samples
        action.licensed_rate += (licensed - action.licensed_rate) / action.samples
        utility = action.utility
    entry.updates += 1.0
    entry.value += (entry.updates**-0.6 if diminishing else 0.5) * (utility - entry.value)


@inner
def _start_optimistic(table: NDArray[Any], traffic: float) -> None:
    if table[0].updates == 0.0 and table[0].value == 0.0:
        for entry in table:
            if entry.updates == 0.0:
                entry.value = OPTIMISM * traffic


@kernel
def _learn_played(
    tables: NDArray[Any],
    actions: NDArray[Any],
    fractions: Floats,
    rows: Indices,
    values: Floats,
    price: float,
    late: bool,
    diminishing: bool,
) -> None:
    for at, row in enumerate(rows):
        licensed, unlicensed = values[at, LICENSED_RATE], values[at, UNLICENSED_RATE]
        _start_optimistic(tables[row], licensed + unlicensed)
        played = np.abs(fractions - values[at, FRACTION]).argmin()
        if abs(fractions[played] - values[at, FRACTION]) <= SAME_FRACTION:
            utility = unlicensed + (1.0 - price) * licensed
            _update(tables[row, played], actions[row, played], licensed, utility, late, diminishing)


@kernel
def _learn_all(
    tables: NDArray[Any],
    actions: NDArray[Any],
    fractions: Floats,
    ratios: Floats,
    rows: Indices,
    values: Floats,
    price: float,
    late: bool,
    diminishing: bool,
) -> None:
    """Eq. 21, with the interference as measured. As printed, it has every rival play the station's own fraction."""
    for at, row in enumerate(rows):
        snr, sinr = linear(values[at, LICENSED_SNR_DB]), linear(values[at, UNLICENSED_SINR_DB])
        _start_optimistic(tables[row], band_rate(0.5, snr, ratios[row]) + band_rate(0.5, sinr, 1.0))
        for choice, fraction in enumerate(fractions):
            licensed = band_rate(fraction, snr, ratios[row])
            utility = band_rate(1.0 - fraction, sinr, 1.0) + (1.0 - price) * licensed
            _update(tables[row, choice], actions[row, choice], licensed, utility, late, diminishing)


@kernel
def _policies(seats: NDArray[Any], values: Floats, rows: Indices) -> Floats:
    policies = np.empty((len(rows), values.shape[1]))
    for at, row in enumerate(rows):
        boltzmann(values[row], seats[row].temperature, policies[at])
    return policies


@kernel
def _respond(seats: NDArray[Any], values: Floats, rows: Indices) -> None:
    policies = _policies(seats, values, rows)
    for at, row in enumerate(rows):
        seats[row].choice = draw(seats[row], policies[at])


@kernel
def _draw_price(leaders: NDArray[Any], policy: Floats) -> int:
    return draw(leaders[0], policy)


def _entropy_bits(policies: Floats) -> float:
    return float(np.mean(np.sum(policies * np.log2(1 / np.maximum(policies, 1e-300)), axis=-1)))


class HqlFollowers(Followers):
    """Each learns from the rates of the one fraction that it played. Unlike the paper's, it has a table per price."""

    needs = (RATES,)
    seat = SEAT
    first_temperature = 0.1

    def __init__(self, config: PricingConfig, seed: int) -> None:
        super().__init__(config, seed)
        self.seats["temperature"] = config.follower_temperature or self.first_temperature
        self._cooling, self._diminishing = config.cooling, config.diminishing_rates
        self._tables = np.zeros((len(self.seats), len(self.prices), len(self.fractions)), ENTRY)
        self._values: Floats = self._tables["value"]
        self._actions = np.zeros((len(self.seats), len(self.fractions)), ACTION)

    @staticmethod
    def table_bytes(config: PricingConfig) -> int:
        return ENTRY.itemsize * (len(config.prices) + 1) * len(config.fractions)

    def forget_off_grid(self, rows: Indices) -> None:
        self._tables[rows, -1] = 0

    def learn(self, rows: Indices, values: Floats, price: float) -> None:
        column = self.column_of(price)
        if self.prices[column] == price:
            self._learn(self._tables[:, column], rows, values, price, column != self.column)

    def _learn(self, tables: NDArray[Any], rows: Indices, values: Floats, price: float, late: bool) -> None:
        _learn_played(tables, self._actions, self.fractions, rows, values, price, late, self._diminishing)

    def respond(self, rows: Indices) -> None:
        _respond(self.seats, self._values[:, self.column], rows)

    def end_epoch(self) -> None:
        # A station that was silent all epoch stays warm, so that one that joins late still explores.
        self.seats["temperature"][self._actions["samples"].any(axis=1)] *= self._cooling
        self._actions["samples"] = 0

    def policies(self, rows: Indices, column: int) -> Floats:
        """Each follower's probability of each fraction."""
        return _policies(self.seats, self._values[:, column], rows)

    def traffic(self, rows: Indices, columns: Indices) -> Floats:
        rates = self._actions["licensed_rate"][rows]
        traffic: Floats = np.transpose([(self.policies(rows, column) * rates).sum(axis=1) for column in columns])
        return traffic

    def utilities(self, rows: Indices) -> Floats:
        return self._values[:, self.column].take(rows, axis=0)

    def entropy_bits(self, rows: Indices) -> float:
        return _entropy_bits(self.policies(rows, self.column))

    def state(self) -> State:
        return State(
            {"seats": self.seats, "tables": self._tables, "actions": self._actions},
            {"off_grid_price": self.prices[-1:]},
        )


class IhqlFollowers(HqlFollowers):
    """Each rates every fraction in every slot, from its licensed SNR and unlicensed SINR."""

    needs = (READINGS,)
    first_temperature = 0.01

    def _learn(self, tables: NDArray[Any], rows: Indices, values: Floats, price: float, late: bool) -> None:
        _learn_all(tables, self._actions, self.fractions, self.ratios, rows, values, price, late, self._diminishing)


class QLeader(Leader):
    """Eq. 20, kept as a sum over stations, so that it holds as they come and go. Untried prices come first."""

    def __init__(self, config: PricingConfig, seed: int) -> None:
        super().__init__(config, seed)
        self._cooling, self._diminishing = config.cooling, config.diminishing_rates
        self._own = np.array([(first_state(seed, "leader"), config.leader_temperature, 0)], LEADER)
        self._revenue = np.zeros((len(config.stations), len(self.prices)), ENTRY)

    def due(self, epoch: Epoch) -> bool:
        return epoch.slots >= EPOCH_SLOTS

    def learn(self, epoch: Epoch) -> None:
        played, rows = epoch.choice, epoch.live()
        traffic = epoch.traffic(rows, np.array([played]))[:, 0]
        entries = self._revenue[rows, played]
        entries["updates"] += 1
        rate = 1 / entries["updates"] if self._diminishing else 1
        entries["value"] += rate * (self.prices[played] * traffic - entries["value"])
        self._revenue[rows, played] = entries
        self._own["bound"] = max(self._own["bound"][0], traffic.sum())
        self._own["temperature"] *= self._cooling

    def _values(self, rows: Indices) -> tuple[Floats, NDArray[np.bool_]]:
        """Each price's revenue, and whether some station has yet to play under it."""
        entries = self._revenue[rows]
        return entries["value"].sum(axis=0), np.asarray((entries["updates"] == 0).any(axis=0) | (len(rows) == 0))

    def _policy(self, rows: Indices) -> Floats:
        values, untried = self._values(rows)
        policy: Floats = untried / max(int(untried.sum()), 1)
        if not untried.any():
            boltzmann(values, self._own["temperature"][0] * self._own["bound"][0], policy)
        return policy

    def choose(self, epoch: Epoch) -> int:
        return _draw_price(self._own, self._policy(epoch.live()))

    def exploit(self, epoch: Epoch) -> int:
        values, _ = self._values(epoch.live())
        return int(values.argmax()) if values.any() else epoch.choice

    def entropy_bits(self, rows: Indices) -> float:
        return _entropy_bits(self._policy(rows))

    def state(self) -> State:
        return State({"leader_revenue": self._revenue}, {"leader": self._own})
