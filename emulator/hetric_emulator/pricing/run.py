"""Running a pricing scenario against a controller."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import count

import numpy as np

from hetric import Controller
from hetric.core.errors import Conflict
from hetric.core.pricing.market import Market
from hetric.core.pricing.reports import Offer, PricingFeedback, StationReport
from hetric.service.api import ControllerApi
from hetric_emulator.connect import emulated_network
from hetric_emulator.pricing.game import Game
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.pricing.solver import revenue_bracket
from hetric_emulator.pricing.stations import measure
from hetric_emulator.pricing.wifi import draw_airs

PROGRESS_SLOTS = 100


def _judge(game: Game, price: float, fractions: tuple[float, ...]) -> tuple[float, float]:
    choices = np.searchsorted(game.fractions, fractions)
    return game.revenue(price, choices), game.deviation_gain(price, choices)


def play(
    scenario: PricingScenario,
    offer: Offer,
    report: Callable[[Sequence[StationReport]], Offer],
    *,
    paced: bool = False,
    progress: Callable[[int], None] | None = None,
) -> PricingResult:
    """Play `offer`, pass the stations' reports to `report`, play what it gives, and so on to the scenario's end."""
    everyone, rng = scenario.config().names, np.random.default_rng([scenario.seed, 1])
    price, revenue, gain, low, high = np.empty((5, scenario.slots))
    starts, began_s = [], time.monotonic()
    for start, stop, rows, game, wifi in scenario.phases():
        starts.append(start)
        low[start:stop], high[start:stop] = revenue_bracket(game)
        names = [everyone[row] for row in rows]
        judge = lru_cache(maxsize=256)(partial(_judge, game))
        airs = draw_airs(wifi, stop - start, np.random.default_rng([scenario.seed, 2, start]))
        for slot in range(start, stop):
            fractions = tuple(map(offer.licensed_fraction.__getitem__, names))
            price[slot] = offer.price.value
            revenue[slot], gain[slot] = judge(offer.price.value, fractions)
            if paced:
                time.sleep(max(began_s + (slot + 1) * scenario.radio.slot_ms / 1000 - time.monotonic(), 0))
            offer = report(measure(game, scenario.radio, names, np.array(fractions), rng, airs[slot - start]))
            if progress and (paced or (slot + 1) % PROGRESS_SLOTS == 0 or slot + 1 == scenario.slots):
                progress(slot + 1)
    played = dict(zip(names, fractions, strict=True))
    policy = scenario.pricing.policy
    return PricingResult(scenario.name, policy, scenario.seed, starts, price, revenue, low, high, gain, played)


def reporter(market: Market) -> tuple[Offer, Callable[[Sequence[StationReport]], Offer]]:
    """What `play` needs to run on a bare market, whose learners can then be looked into."""
    slots = count()
    return market.begin(""), lambda reports: market.report(
        "", PricingFeedback(next(slots), market.price.epoch, reports)
    )[1]


def run_pricing(
    scenario: PricingScenario,
    controller: ControllerApi | None = None,
    *,
    network: str | None = None,
    paced: bool = False,
    progress: Callable[[int], None] | None = None,
) -> PricingResult:
    """Run on `controller`, or on a new one in this process. `progress` is told how many slots are done."""
    with ExitStack() as stack:
        controller = controller or stack.enter_context(Controller())
        name = emulated_network(controller, scenario.name, scenario.network(), network)
        session = stack.enter_context(controller.pricing(name, scenario.config().names))
        present = controller.get(name).config.pricing
        if present is None or present.fractions != scenario.pricing.fractions:
            raise Conflict(f"network: {name!r} does not have the scenario's fractions")
        scenario = scenario.override(policy=present.policy)
        return play(scenario, session.offer, session.report, paced=paced, progress=progress)
