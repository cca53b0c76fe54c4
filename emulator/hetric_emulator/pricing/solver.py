"""The followers' equilibria at each price, and the Stackelberg price.

A station's best response falls as its rivals' fractions rise. So if all play lies between `low` and `high`, every best
response lies between the smallest one to `high` and the largest one to `low`. Repeating that leaves a box that holds
every equilibrium, mixed ones too, and revenue rises with each fraction, so the box's corners bracket it.
Where the unlicensed rate has a ceiling or steps that reasoning fails, and `responses` searches instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from hetric.core.pricing.rates import Floats, Indices
from hetric_emulator.pricing.game import Game, chosen
from hetric_emulator.pricing.responses import TIE, respond_in_turn

MAX_LISTED = 64
"""Equilibria listed for one price. Their number can double with every pair of close neighbours."""
SEARCH_WORK = 40_000
"""Boxes searched for one price, times stations."""
MAX_MIXED_FRACTIONS = 6

Box = tuple[Indices, Indices]


@dataclass(frozen=True)
class Equilibrium:
    price: float
    fractions: list[float]
    """Each station's fraction, or its mean fraction if it mixes."""
    utilities: list[float]
    revenue: float
    policies: list[list[float]] | None = None
    """If mixed: each station's probability of each fraction on the grid."""


@dataclass(frozen=True)
class PriceOutcome:
    price: float
    revenue_bracket: tuple[float, float]
    pure_equilibria: list[Equilibrium]
    mixed_equilibria: list[Equilibrium]
    """Looked for with two stations only."""
    all_pure_listed: bool
    """False if the search met its limit, and the bracket holds all the same. Also False where the unlicensed rate has a
    ceiling or steps, and the bracket then spans the equilibria that were found."""


@dataclass(frozen=True)
class Solution:
    price: float
    """The Stackelberg price: that of `best_case`, or without one, the price with the best assured revenue."""
    revenue_bracket: tuple[float, float]
    """The Stackelberg revenue lies in it, whichever equilibria the followers play."""
    best_case: Equilibrium | None
    """The leader's best, if at each price followers play the listed equilibrium that pays it most."""
    worst_case: Equilibrium | None
    """The leader's best, if they play the listed one that pays it least."""
    per_price: list[PriceOutcome]


def _best(game: Game, price: float, rivals: Indices) -> Box:
    """Each station's smallest and largest best response."""
    utilities = game.utilities(price, rivals)
    best = utilities >= utilities.max(axis=1, keepdims=True) - TIE
    return best.argmax(axis=1), len(game.fractions) - 1 - best[:, ::-1].argmax(axis=1)


def _shrink(game: Game, price: float, low: Indices, high: Indices) -> Box:
    """The part of a box that can hold an equilibrium. If there is none, some `low` ends above its `high`."""
    while True:
        new_low = np.maximum(low, _best(game, price, high)[0])
        new_high = np.minimum(high, _best(game, price, new_low)[1])
        if (new_low > new_high).any() or (new_high == high).all():
            return new_low, new_high
        low, high = new_low, new_high


def _box(game: Game, price: float) -> Box:
    return _shrink(game, price, np.zeros(len(game), np.int64), np.full(len(game), len(game.fractions) - 1))


def _pure_choices(game: Game, price: float, box: Box) -> tuple[list[Indices], bool]:
    """Split the box at its first open station, shrink each half, and go on. Also says whether the search ended."""
    found: list[Indices] = []
    boxes = [box]
    for _ in range(SEARCH_WORK // len(game) // (10 if game.rayleigh else 1) + 1):
        if not boxes or len(found) == MAX_LISTED:
            break
        low, high = _shrink(game, price, *boxes.pop())
        if (low == high).all():
            found.append(low)
        elif (low <= high).all():
            station = (low < high).argmax()
            upper_low, lower_high = low.copy(), high.copy()
            lower_high[station] = (low[station] + high[station]) // 2
            upper_low[station] = lower_high[station] + 1
            boxes += [(upper_low, high), (low, lower_high)]
    return found, not boxes


def _levelling_policy(payoffs: Floats, own: tuple[int, ...], rivals: tuple[int, ...]) -> Floats | None:
    """The rival's mix of `rivals` under which all of `own` are best responses, for payoffs [own, rival's fraction]."""
    block = payoffs[np.ix_(own, rivals)]
    try:
        mix = np.linalg.solve(np.vstack([block[1:] - block[0], np.ones(len(own))]), np.eye(len(own))[-1])
    except np.linalg.LinAlgError:
        return None
    policy = np.zeros(len(payoffs))
    policy[list(rivals)] = mix
    values = payoffs @ policy
    return policy if (mix > TIE).all() and values[own[0]] >= values.max() - TIE else None


def _mixed_equilibria(game: Game, price: float, box: Box) -> Iterator[Equilibrium]:
    """Tries each pair of equal-sized supports in the box, which finds all unless payoffs tie."""
    spans = [range(low, high + 1) for low, high in zip(*box, strict=True)]
    if len(game) != 2 or not 1 < max(map(len, spans)) <= MAX_MIXED_FRACTIONS:
        return
    payoffs = np.stack([game.utilities(price, np.full(2, rival)) for rival in range(len(game.fractions))], axis=2)
    for size in range(2, min(map(len, spans)) + 1):
        for first, second in product(*(combinations(span, size) for span in spans)):
            one, two = _levelling_policy(payoffs[1], second, first), _levelling_policy(payoffs[0], first, second)
            if one is not None and two is not None:
                policies = np.stack([one, two])
                utilities = [float(one @ payoffs[0] @ two), float(two @ payoffs[1] @ one)]
                revenue = float(price * (policies * game.licensed_rates).sum())
                yield Equilibrium(price, (policies @ game.fractions).tolist(), utilities, revenue, policies.tolist())


def solve_price(game: Game, price: float) -> PriceOutcome:
    """The followers' game at one price, which need not be on the grid."""
    if game.unlicensed_curve.is_smooth:
        box = _box(game, price)
        found, complete = _pure_choices(game, price, box)
        extremes, mixed = list(box), list(_mixed_equilibria(game, price, box))
    else:
        found, wandering = respond_in_turn(game, price)
        extremes, mixed, complete = found or wandering, [], False
    pure = [
        Equilibrium(
            price,
            game.fractions[choices].tolist(),
            chosen(game.utilities(price, choices), choices).tolist(),
            game.revenue(price, choices),
        )
        for choices in found
    ]
    revenues = [game.revenue(price, choices) for choices in extremes]
    return PriceOutcome(price, (min(revenues), max(revenues)), pure, mixed, complete)


def revenue_bracket(game: Game) -> tuple[float, float]:
    """Bounds on the Stackelberg revenue, where possible without listing any equilibrium."""
    if not game.unlicensed_curve.is_smooth:
        return solve(game).revenue_bracket
    low, high = np.max([[game.revenue(price, corner) for corner in _box(game, price)] for price in game.prices], axis=0)
    return float(low), float(high)


def solve(game: Game) -> Solution:
    outcomes = [solve_price(game, price) for price in game.prices.tolist()]
    listed = [each.pure_equilibria + each.mixed_equilibria for each in outcomes]
    best = max((max(equilibria, key=_revenue) for equilibria in listed if equilibria), key=_revenue, default=None)
    worst = max((min(equilibria, key=_revenue) for equilibria in listed if equilibria), key=_revenue, default=None)
    assured = max(outcomes, key=lambda each: each.revenue_bracket[0])
    bracket = assured.revenue_bracket[0], max(each.revenue_bracket[1] for each in outcomes)
    if best is None or best.revenue < bracket[0]:
        # Every listed equilibrium is beaten at a price that has only unlisted ones, so none is the Stackelberg one.
        return Solution(assured.price, bracket, None, None, outcomes)
    return Solution(best.price, bracket, best, worst if worst and worst.revenue >= bracket[0] else None, outcomes)


def _revenue(equilibrium: Equilibrium) -> float:
    return equilibrium.revenue
