"""The solver against exact values, brute force and sampling.

reference.json was computed apart from this code, and cross-checked with Gambit and Nashpy. In it `hU[j][i]` is the
gain from station j to station i's user, `hL` the licensed gain and `a` the bandwidth ratio.
"""

import dataclasses
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import exp1

from hetric_emulator.pricing.game import Game
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.pricing.solver import MAX_LISTED, revenue_bracket, solve, solve_price
from hetric_emulator.pricing.stations import measure
from hetric_emulator.scenarios import load_scenario
from support.pricing import GRID, PlainGame

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def game_of(name):
    given = {key: np.array(value, float) for key, value in REFERENCE[name]["game"].items()}
    power = given["p_mW"] / given["n0_mW"]
    return Game(given["prices"], given["fractions"], given["a"], power * given["hL"], power[:, None] * given["hU"])


def assert_matches(equilibrium, expected):
    for key in expected.keys() - {"indices"}:
        np.testing.assert_allclose(getattr(equilibrium, key), expected[key], rtol=0, atol=1e-6)


def assert_lists_match(found, expected):
    def order(equilibrium):
        return np.round(equilibrium.get("policies") or equilibrium["fractions"], 4).tolist()

    for one, other in zip(sorted(found, key=lambda each: order(vars(each))), sorted(expected, key=order), strict=True):
        assert_matches(one, other)


@pytest.mark.parametrize("name", sorted(REFERENCE.keys() - {"none", "fine"}))
def test_equilibria_match_the_reference(name):
    solution, expected = solve(game_of(name)), REFERENCE[name]
    for outcome, known in zip(solution.per_price, expected["per_price"], strict=True):
        assert (outcome.price, outcome.all_pure_listed) == (known["price"], True)
        assert_lists_match(outcome.pure_equilibria, known["pure_equilibria"])
        assert_lists_match(outcome.mixed_equilibria, known["mixed_equilibria"])
    assert_matches(solution.best_case, expected["stackelberg"]["strong"])
    assert_matches(solution.worst_case, expected["stackelberg"]["weak"])
    low, high = solution.revenue_bracket
    assert low <= solution.worst_case.revenue <= solution.best_case.revenue <= high


def test_the_bundled_paper_game_has_the_reference_tables():
    game = load_scenario("pricing-paper").game()
    for known, choices in itertools.product(REFERENCE["paper"]["per_price"], np.ndindex(4, 4)):
        utilities = game.utilities(known["price"], np.array(choices))
        found = [*utilities[[0, 1], choices], game.revenue(known["price"], np.array(choices))]
        tables = ("utility_sbs1", "utility_sbs2", "revenue_table")
        assert found == pytest.approx([known[table][choices[0]][choices[1]] for table in tables], abs=1e-6)


def test_the_fine_grid_matches_the_reference():
    solution, expected = solve(game_of("fine")), REFERENCE["fine"]
    for outcome, known in zip(solution.per_price, expected["per_price"], strict=True):
        assert_lists_match(outcome.pure_equilibria, known["pure_equilibria"])
    known = expected["stackelberg"]
    assert (solution.price, solution.best_case.fractions) == (known["price"], known["fractions"])
    revenues = [solution.worst_case.revenue, solution.best_case.revenue]
    assert revenues == pytest.approx(known["revenue_weak_strong"], abs=1e-6)


def test_a_game_without_pure_equilibria_says_so():
    solution = solve(game_of("none"))
    found = [[[*map(GRID.index, each.fractions)] for each in outcome.pure_equilibria] for outcome in solution.per_price]
    assert found == REFERENCE["none"]["pure_indices"]
    assert all(outcome.all_pure_listed for outcome in solution.per_price)
    assert solution.revenue_bracket[0] < solution.revenue_bracket[1]


@pytest.mark.parametrize("seed", range(12))
def test_pure_equilibria_match_brute_force(seed):
    rng, plain = np.random.default_rng(seed), PlainGame()
    ratio, licensed, unlicensed = rng.uniform(0.5, 2, 3), rng.uniform(2, 30, 3), 200 * rng.random((3, 3)) ** 2
    plain.ratio, plain.licensed = dict(zip("abc", ratio, strict=True)), dict(zip("abc", licensed, strict=True))
    plain.unlicensed = {name: dict(zip("abc", row, strict=True)) for name, row in zip("abc", unlicensed, strict=True)}
    game = Game(np.array(GRID), np.array(GRID), ratio, licensed, unlicensed)
    solution = solve(game)
    assert revenue_bracket(game) == solution.revenue_bracket
    for outcome in solution.per_price:
        expected = plain.equilibria(outcome.price)
        assert sorted(each.fractions for each in outcome.pure_equilibria) == [[*each.values()] for each in expected]
        low, high = outcome.revenue_bracket
        assert all(low - 1e-9 <= plain.revenue(outcome.price, each) <= high + 1e-9 for each in expected)


def test_a_game_with_too_many_equilibria_lists_some_and_says_so():
    pair, copies = game_of("several"), 20
    cross = np.kron(np.eye(copies), pair.unlicensed_snr)
    crowd = Game(pair.prices, pair.fractions, np.ones(2 * copies), np.tile(pair.licensed_snr, copies), cross)
    outcome = solve_price(crowd, 0.8)
    assert (len(outcome.pure_equilibria), outcome.all_pure_listed) == (MAX_LISTED, False)
    assert outcome.revenue_bracket == pytest.approx(copies * np.array(solve_price(pair, 0.8).revenue_bracket))


def test_faded_rates_match_the_closed_form_and_the_emulated_stations():
    scenario = PricingScenario(pricing={}, radio={"random_stations": 4, "fading": "rayleigh"})
    game, choices, rng = scenario.game(), np.array([0, 5, 11, 18]), np.random.default_rng(1)
    noise = game.bandwidth_ratio[:, None] / np.outer(game.licensed_snr, game.fractions)
    closed_form = game.bandwidth_ratio[:, None] * np.exp(noise) * exp1(noise) / np.log(2)
    np.testing.assert_allclose(game.licensed_rates, closed_form, atol=1e-6)
    samples = [measure(game, scenario.radio, "abcd", game.fractions[choices], rng) for _ in range(10_000)]
    mean = np.mean([[report.unlicensed_rate for report in slot] for slot in samples], axis=0)
    np.testing.assert_allclose(game.unlicensed_rates(choices)[range(4), choices], mean, atol=0.05)
    unfaded = dataclasses.replace(game, rayleigh=False).unlicensed_rates(choices)[range(4), choices]
    assert np.abs(unfaded - mean).max() > 0.2
