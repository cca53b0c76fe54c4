"""Figures 4 to 8 of Sun and others (2015) as plain arrays, with each of their claims beside what we measure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hetric.core.pricing.market import Market
from hetric.core.pricing.qlearning import EPOCH_SLOTS, HqlFollowers
from hetric.core.pricing.rates import Floats
from hetric.core.pricing.reports import Offer, StationReport
from hetric.core.schema import parse
from hetric_emulator.pricing.run import play, reporter
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.pricing.solver import solve
from hetric_emulator.scenarios import load_scenario

LICENSED_GAINS = (0.1, 0.5, 1.0, 2.0)
CROSS_GAINS = (0.01, 0.1, 0.3, 0.6)
EPOCH_ENDS = slice(EPOCH_SLOTS - 1, None, EPOCH_SLOTS)
PLAYERS = ("MBS", "SBS 1", "SBS 2")


class Figure(NamedTuple):
    number: int
    title: str
    x_label: str
    y_label: str
    x: Floats
    curves: dict[str, Floats]


class Claim(NamedTuple):
    figure: int
    claim: str
    measured: str
    holds: bool


class _Course(NamedTuple):
    """One run of a two-station game, seen through the followers' policies after each slot."""

    policies: Floats
    """[slot, station, fraction]"""
    utilities: Floats
    """[slot, player]: each one's expected utility, in the order of PLAYERS."""
    final_fractions: Floats


def _paper(policy: str, epochs: int, seed: int, cooling: float | None = None, **radio: object) -> PricingScenario:
    data = load_scenario("pricing-paper").override(policy, seed, epochs * EPOCH_SLOTS).model_dump()
    data["radio"] |= radio
    data["pricing"]["cooling"] = cooling or data["pricing"]["cooling"]
    return parse(PricingScenario, data)


def _course(scenario: PricingScenario) -> _Course:
    market, game, both = Market(scenario.config(), scenario.seed), scenario.game(), np.arange(2)
    followers, history = market.followers, []
    assert isinstance(followers, HqlFollowers)
    offer, report = reporter(market)

    def watch(reports: Sequence[StationReport]) -> Offer:
        played = followers.column
        answer = report(reports)
        history.append(followers.policies(both, played))
        return answer

    price = play(scenario, offer, watch).price
    policies = np.array(history)
    against = np.stack([game.unlicensed_rates(np.full(2, rival)) for rival in range(len(game.fractions))], axis=2)
    unlicensed = np.einsum("tsf,sfr,tsr->ts", policies, against, policies[:, ::-1])
    licensed = (policies * game.licensed_rates).sum(axis=2)
    utilities = np.column_stack([price * licensed.sum(axis=1), unlicensed + (1 - price[:, None]) * licensed])
    return _Course(policies, utilities, policies[-1] @ game.fractions)


def _slots_to_choose(course: _Course) -> int:
    """In the first epoch, the slots after which SBS 1's policy stays within 0.1 of its last in total variation."""
    first = course.policies[:EPOCH_SLOTS, 0]
    return int(np.flatnonzero(np.abs(first - first[-1]).sum(axis=1) / 2 > 0.1).max(initial=-1)) + 2


def _travel(courses: Sequence[_Course], slots: slice = slice(None)) -> float:
    """The mean distance that the followers' expected utilities cover from each of these slots to the next."""
    return float(np.mean([np.abs(np.diff(course.utilities[slots, 1:], axis=0)).sum() for course in courses]))


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.3g}" for value in values)


def _learning(epochs: int, seeds: Sequence[int]) -> tuple[list[Figure], list[Claim]]:
    runs = {name: [_course(_paper(name, epochs, seed)) for seed in seeds] for name in ("hql", "ihql")}
    game = _paper("ihql", epochs, seeds[0]).game()
    best = solve(game).best_case
    assert best is not None
    utilities: dict[str, Floats] = {}
    early, late = {}, {}
    for name, (course, *_) in runs.items():
        utilities |= {f"{player}, {name}": course.utilities[:, at] for at, player in enumerate(PLAYERS)}
        for at, fraction in enumerate(game.fractions):
            early[f"{fraction:g}, {name}"] = course.policies[:EPOCH_SLOTS, 0, at]
            late[f"{fraction:g}, {name}"] = course.policies[EPOCH_ENDS, 0, at]
    by_epoch, by_slot = np.arange(1.0, epochs + 1), np.arange(1.0, EPOCH_SLOTS + 1)
    in_epochs = np.arange(1.0, epochs * EPOCH_SLOTS + 1) / EPOCH_SLOTS
    figures = [
        Figure(4, "Expected utilities in one run", "Epoch", "Expected utility", in_epochs, utilities),
        Figure(5, "SBS 1's choice of fraction in the first epoch", "Slot", "Probability", by_slot, early),
        Figure(6, "SBS 1's choice of fraction over epochs", "Epoch", "Probability", by_epoch, late),
    ]
    everyone = runs["hql"] + runs["ihql"]
    arrived = sum(np.allclose(each.utilities[-1], [best.revenue, *best.utilities], rtol=0.01) for each in everyone)
    slots = {name: np.mean([_slots_to_choose(course) for course in runs[name]]) for name in runs}
    sure = min(each.policies[-1, 0].max() for each in everyone)
    warm = _course(_paper("hql", epochs, seeds[0], cooling=1)).policies[-1, 0].max()
    claims = [
        Claim(
            4,
            "Both algorithms reach the Stackelberg equilibrium",
            f"{arrived} of {len(everyone)} runs end within 1% of its three utilities",
            arrived == len(everyone),
        ),
        Claim(
            4,
            "IHQL's curves are smoother than HQL's",
            f"Slot by slot, the followers' utilities travel {_travel(runs['ihql']):.3g} under ihql and "
            f"{_travel(runs['hql']):.3g} under hql. Read only at the ends of epochs, they travel "
            f"{_travel(runs['ihql'], EPOCH_ENDS):.3g} and {_travel(runs['hql'], EPOCH_ENDS):.3g}",
            _travel(runs["ihql"]) < _travel(runs["hql"]),
        ),
        Claim(
            5,
            "IHQL's followers learn sooner",
            f"SBS 1's policy is steady from slot {slots['ihql']:.0f} under ihql and slot {slots['hql']:.0f} under hql",
            bool(slots["ihql"] < slots["hql"]),
        ),
        Claim(
            6,
            "SBS 1 ends at a mixed strategy",
            f"It gives one fraction a probability of at least {sure:.2f}, as the equilibrium is pure. "
            f"With no cooling, hql stays at {warm:.2f}",
            bool(sure < 0.99),
        ),
    ]
    return figures, claims


def _sweeps(epochs: int, seed: int) -> tuple[list[Figure], list[Claim]]:
    by_h = {f"h = {h:g}": _course(_paper("ihql", epochs, seed, licensed_gain=[h, h])) for h in LICENSED_GAINS}
    by_g = {f"g = {g:g}": _course(_paper("ihql", epochs, seed, unlicensed_gain=[[1, g], [g, 1]])) for g in CROSS_GAINS}
    revenues = {label: course.utilities[EPOCH_ENDS, 0] for label, course in by_h.items()}
    utilities = {label: course.utilities[EPOCH_ENDS, 1] for label, course in by_g.items()}
    by_epoch = np.arange(1.0, epochs + 1)
    figures = [
        Figure(7, "The MBS's revenue for each licensed gain h", "Epoch", "Expected utility", by_epoch, revenues),
        Figure(8, "An SBS's utility for each cross gain g", "Epoch", "Expected utility", by_epoch, utilities),
    ]
    revenue, utility = ([curve[-1] for curve in curves.values()] for curves in (revenues, utilities))
    fraction = [course.final_fractions.mean() for course in by_h.values()]
    at_h, at_g = f"at h = {_listed(LICENSED_GAINS)}", f"at g = {_listed(CROSS_GAINS)}"
    claims = [
        Claim(7, "Revenue rises with h", f"{_listed(revenue)} {at_h}", bool((np.diff(revenue) > 0).all())),
        Claim(
            7,
            "A higher h draws the stations toward the licensed band",
            f"Their mean fraction is {_listed(fraction)} {at_h}",
            bool(fraction[-1] > fraction[0] + 0.01),
        ),
        Claim(8, "Utility falls as g rises", f"{_listed(utility)} {at_g}", bool((np.diff(utility) < 0).all())),
    ]
    return figures, claims


def paper_figures(epochs: int = 100, seeds: Sequence[int] = (1, 2, 3)) -> tuple[list[Figure], list[Claim]]:
    """Curves are from the first seed. Claims about the two algorithms are judged over all the seeds."""
    learning, sweeps = _learning(epochs, seeds), _sweeps(epochs, seeds[0])
    return learning[0] + sweeps[0], learning[1] + sweeps[1]
