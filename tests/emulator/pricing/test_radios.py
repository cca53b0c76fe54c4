"""Rate curves and Wi-Fi neighbours, against their tables and against long runs."""

import itertools

import numpy as np
import pytest

from hetric.core.errors import InvalidArgument
from hetric.core.schema import parse
from hetric_emulator.pricing.curves import RateCurve
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.pricing.solver import solve_price
from hetric_emulator.pricing.stations import measure
from hetric_emulator.pricing.wifi import WifiNeighbour, draw_airs


def scenario(**radio):
    return parse(PricingScenario, {"seed": 3, "pricing": {}, "radio": {"random_stations": 2, **radio}})


def test_steps_are_those_of_the_standard():
    sinr = 2 ** np.array([0.1, 0.2, 1.5, 2.5, 9]) - 1
    assert RateCurve(steps="cqi").bits_per_hz(sinr) == pytest.approx([0, 0.1523, 1.4766, 2.4063, 5.5547], abs=1e-4)
    assert RateCurve(steps="mcs").bits_per_hz(sinr) == pytest.approx([0, 0, 1.4766, 2.4063, 5.5547], abs=1e-4)


def test_bursts_have_the_given_share_and_length():
    busy = draw_airs([WifiNeighbour(busy_share=0.25, burst_slots=5)], 40_000, np.random.default_rng(1))
    assert busy.mean() == pytest.approx(0.25, abs=0.02)
    assert busy.sum() / (np.diff(busy) == 1).sum() == pytest.approx(5, rel=0.07)


def test_the_mean_game_is_the_mean_of_what_stations_measure():
    wifi = [
        {"listen_before_talk": True, "stations": ["sbs-1"], "burst_slots": 2},
        {"busy_share": 0.5, "burst_slots": 2},
    ]
    chosen, rng = scenario(wifi=wifi, rates={"gap_db": 3, "max_bits_per_hz": 9}), np.random.default_rng(1)
    game, choices = chosen.game(), np.array([3, 8])
    by_air = [measure(game, chosen.radio, "ab", game.fractions[choices], rng, air) for air in range(4)]
    rates = np.array([[each.unlicensed_rate for each in reports] for reports in by_air])
    assert (rates[2:, 0] == 0).all()
    assert rates[2, 1] > rates[0, 1] > rates[1, 1]
    mean = rates[draw_airs(chosen.radio.wifi, 20_000, rng)].mean(axis=0)
    assert game.unlicensed_rates(choices)[[0, 1], choices] == pytest.approx(mean, rel=0.02)


@pytest.mark.parametrize("rates", [{"max_bits_per_hz": 2}, {"steps": "cqi"}])
def test_what_the_search_lists_are_equilibria(rates):
    game = scenario(rates=rates).game()
    profiles = map(np.array, itertools.product(range(19), repeat=2))
    everything = [game.fractions[each].tolist() for each in profiles if game.deviation_gain(0.6, each) < 1e-12]
    listed = [each.fractions for each in solve_price(game, 0.6).pure_equilibria]
    assert listed
    assert all(each in everything for each in listed)


@pytest.mark.parametrize(
    ("radio", "message"),
    [
        ({"wifi": [{"stations": ["roof"]}]}, "unknown station 'roof'"),
        ({"wifi": [{"busy_share": 0.9, "burst_slots": 2}]}, "too short"),
        ({"fading": "rayleigh", "rates": {"steps": "mcs"}}, "under fading"),
    ],
)
def test_an_impossible_radio_is_refused(radio, message):
    with pytest.raises(InvalidArgument, match=message):
        scenario(**radio)
