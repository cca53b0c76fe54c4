"""Wi-Fi networks that use the unlicensed band in bursts."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from hetric.core import limits
from hetric.core.pricing.rates import Floats, Indices
from hetric.core.schema import Model, Name

MAX_NEIGHBOURS = 4
"""The mean game weighs every combination of them."""


class WifiNeighbour(Model):
    """Bursts and the gaps between them have geometric lengths."""

    noise_rise_db: float = Field(default=10, ge=0, le=60)
    """How far a burst raises the unlicensed noise at the users of the stations that hear it."""
    busy_share: float = Field(default=1 / 3, gt=0, le=1)
    """The share of slots in which it sends."""
    burst_slots: float = Field(default=8, ge=1, le=1e6)
    """The mean length of a burst."""
    listen_before_talk: bool = False
    """A station that hears a burst sends nothing on the unlicensed band until it ends."""
    stations: tuple[Name, ...] | None = Field(default=None, max_length=limits.MAX_STATIONS)
    """Those that hear it. Null is all."""

    @model_validator(mode="after")
    def _gaps_last_a_slot(self) -> Self:
        if self.busy_share < 1 and self.start_chance > 1:
            raise ValueError("burst_slots is too short for busy_share: the gaps would be under one slot")
        return self

    @property
    def start_chance(self) -> float:
        return self.busy_share / (1 - self.busy_share) / self.burst_slots if self.busy_share < 1 else 1.0

    @property
    def stay_chance(self) -> float:
        return 1 - 1 / self.burst_slots if self.busy_share < 1 else 1.0


class Air(NamedTuple):
    """The unlicensed band while some of the neighbours send. Arrays have an entry for each station."""

    share: float
    """Of all slots."""
    noise: Floats
    """Over that of a quiet band."""
    sending: Floats
    """0 for a station that defers, or else 1."""

    def among(self, stations: Indices) -> Air:
        return Air(self.share, self.noise[stations], self.sending[stations])


def airs(neighbours: Sequence[WifiNeighbour], names: Sequence[str]) -> tuple[Air, ...]:
    """Every combination, numbered in binary with the first neighbour as the highest bit."""
    result = []
    for busy in product((False, True), repeat=len(neighbours)):
        share, noise, sending = 1.0, np.ones(len(names)), np.ones(len(names))
        for neighbour, sends in zip(neighbours, busy, strict=True):
            share *= neighbour.busy_share if sends else 1 - neighbour.busy_share
            heard = np.isin(names, names if neighbour.stations is None else neighbour.stations) & sends
            noise[heard] += 10 ** (neighbour.noise_rise_db / 10) - 1
            sending[heard & neighbour.listen_before_talk] = 0
        result.append(Air(share, noise, sending))
    return tuple(result)


def draw_airs(neighbours: Sequence[WifiNeighbour], slots: int, rng: np.random.Generator) -> Indices:
    """Each slot's place in `airs`."""
    drawn = np.zeros(slots, np.int64)
    for neighbour in neighbours:
        chance, after = neighbour.busy_share, (neighbour.start_chance, neighbour.stay_chance)
        for slot, luck in enumerate(rng.random(slots).tolist()):
            drawn[slot] = 2 * drawn[slot] + (luck < chance)
            chance = after[luck < chance]
    return drawn
