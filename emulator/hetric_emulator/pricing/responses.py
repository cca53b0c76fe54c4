"""Equilibria of games whose rates have a ceiling or steps.

A better SINR can then make a station buy more, or less, so no box can be closed around the equilibria. Instead stations
take turns to play their best response, from common starts spread over the grid. What that finds is an
equilibrium, but it may not find all.
"""

from typing import NamedTuple

import numpy as np

from hetric.core.pricing.rates import Indices
from hetric_emulator.pricing.game import Game

TIE = 1e-12
MAX_STARTS = 7
MAX_ROUNDS = 60


class Found(NamedTuple):
    equilibria: list[Indices]
    wandering: list[Indices]
    """The last plays of each start that led to no equilibrium."""


def respond_in_turn(game: Game, price: float) -> Found:
    """Among fractions of equal worth a station takes the smallest."""
    rng, equilibria, wandering = np.random.default_rng(0), {}, []
    for start in np.unique(np.linspace(0, len(game.fractions) - 1, MAX_STARTS).astype(np.int64)):
        plays = [np.full(len(game), start)]
        for _ in range(MAX_ROUNDS):
            utilities = game.utilities(price, plays[-1])
            best = (utilities >= utilities.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
            if (best == plays[-1]).all():
                equilibria[best.tobytes()] = best
                break
            moves = rng.random(len(game)) < 0.5
            moves[rng.choice(np.flatnonzero(best != plays[-1]))] = True
            plays.append(np.where(moves, best, plays[-1]))
        else:
            wandering += plays[-MAX_ROUNDS // 3 :]
    return Found(list(equilibria.values()), wandering)
