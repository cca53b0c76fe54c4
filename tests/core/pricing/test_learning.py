"""Small seeded versions of the targets in benchmarks/pricing.py, and the ways in which readings can mislead."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetric.core.pricing.market import Market
from hetric.core.pricing.reports import StationReport
from hetric_emulator.pricing.run import play, reporter
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.scenarios import load_scenario
from support.pricing import Lease, PlainGame

FIRST_SEED = 2000


def run(scenario):
    return play(scenario, *reporter(Market(scenario.config(), scenario.seed)))


def runs(games, stations, slots, changes=(), **radio):
    common = {"slots": slots, "pricing": {}, "radio": {"random_stations": stations, **radio}, "changes": changes}
    return [run(PricingScenario(seed=FIRST_SEED + game, **common)) for game in range(games)]


def settled(results):
    return np.nan_to_num(np.array([result.settled_after[-1] for result in results], float), nan=1e9)


@pytest.mark.parametrize("policy", ["hql", "ihql"])
def test_q_learners_end_at_the_papers_equilibrium(policy):
    for seed in range(3):
        result = run(load_scenario("pricing-paper").override(policy, seed, 4000))
        assert (result.price[-1], result.final_fractions) == (0.8, {"sbs-1": 0.2, "sbs-2": 0.2})
        assert result.revenue[-1] == pytest.approx(7.027708, abs=1e-6)


@pytest.mark.parametrize("diminishing", [False, True])
def test_hql_follows_equations_17_to_20(diminishing):
    config = PlainGame().config("hql", "c", follower_temperature=2, diminishing_rates=diminishing, manual_epochs=True)
    lease = Lease(Market(config, 1))
    price, followers, row = lease.offer.price.value, lease.market.followers, np.array([0])
    lease.send([StationReport("c", 0.4, 1, 3)])
    lease.send([StationReport("c", 0.4, 3, 1)])
    first, second, rates = 3 + (1 - price), 1 + 3 * (1 - price), (1, 2**-0.6) if diminishing else (0.5, 0.5)
    value = 8 + rates[0] * (first - 8)
    value += rates[1] * ((first + second) / 2 - value)
    assert followers.utilities(row)[0] == pytest.approx([8, value, 8, 8])
    weights = np.exp(np.array([8, value, 8, 8]) / 2)
    assert followers.policies(row, followers.column)[0] == pytest.approx(weights / weights.sum())
    lease.market.end_epoch(1)
    assert lease.market.save()["leader_revenue"]["value"].sum() == pytest.approx(price * 2 * weights[1] / weights.sum())


@pytest.mark.parametrize(("stations", "games"), [(2, 40), (10, 40), (50, 20), (200, 10)])
def test_forecast_settles_in_a_few_slots(stations, games):
    slots = settled(runs(games, stations, 60))
    assert np.median(slots) <= 15
    assert np.mean(slots <= 30) >= 0.9


@pytest.mark.parametrize("stations", [2, 10, 50])
@pytest.mark.parametrize(
    "changes",
    [
        [{"slot": 50, "redraw": "all"}],
        [{"slot": 51, "redraw": "cross"}],
        [{"slot": 52, "stations_off": ["sbs-1"]}],
        [{"slot": 1, "stations_off": ["sbs-1"]}, {"slot": 53, "stations_off": []}],
    ],
    ids=["all", "cross", "leave", "join"],
)
@pytest.mark.slow
def test_forecast_settles_again_after_a_change(stations, changes):
    assert np.mean(settled(runs(20, stations, 100, changes)) <= 30) >= 0.9


@pytest.mark.parametrize("gains", ["all", "cross"])
def test_forecast_mostly_notices_a_change_in_the_middle_of_its_first_search(gains):
    assert np.mean(settled(runs(30, 10, 70, [{"slot": 3, "redraw": gains}])) <= 40) >= 0.85


@pytest.mark.parametrize("radio", [{"reading_noise_db": 0.1}, {"reading_step_db": 0.1}], ids=["noise", "rounding"])
def test_forecast_holds_the_equilibrium_with_inexact_readings(radio):
    assert np.mean(settled(runs(20, 10, 400, **radio)) <= 100) >= 0.9


@pytest.mark.slow
def test_forecast_settles_under_rayleigh_fading():
    results = runs(200, 10, 10_000, fading="rayleigh")  # A few games carry the mean, so it takes many.
    assert np.mean(settled(results) <= 9000) >= 0.8
    assert np.mean([result.deviation for result in results]) <= 40


@pytest.mark.parametrize(("error_db", "every"), [(25, 97), (1, 9)], ids=["glitch", "flicker"])
@pytest.mark.slow
def test_forecast_is_not_moved_by_a_reading_that_comes_straight_back(error_db, every):
    game = PlainGame()
    lease = Lease(Market(game.config("forecast"), 1))
    lease.play(game, 40)
    for slot in range(1, 600):
        first, *rest = game.reports(lease.offer.licensed_fraction)
        sinr_db = first.unlicensed_sinr_db - error_db * (slot % every == 0)
        lease.send([first._replace(unlicensed_sinr_db=sinr_db), *rest])
        assert (lease.offer.price.value, lease.offer.licensed_fraction) == game.stackelberg()


def test_forecast_averages_when_only_the_unlicensed_band_fluctuates():
    game, rng = PlainGame(), np.random.default_rng(1)
    lease, offers = Lease(Market(game.config("forecast"), 1)), []
    for _ in range(1500):
        reports = game.reports(lease.offer.licensed_fraction)
        lease.send([each._replace(unlicensed_sinr_db=rng.normal(each.unlicensed_sinr_db, 2)) for each in reports])
        offers.append((lease.offer.price.value, lease.offer.licensed_fraction))
    assert offers[-500:] == [game.stackelberg()] * 500


@pytest.mark.parametrize("gains", ["all", "cross"])
@pytest.mark.parametrize("seed", [1, 2, 14, 22, 43, 46])
def test_forecast_does_not_take_an_early_change_for_noise(gains, seed):
    """Before any reading is steady, a step could be either."""
    common = {"slots": 150, "pricing": {}, "radio": {"random_stations": 2}, "changes": [{"slot": 2, "redraw": gains}]}
    assert run(PricingScenario(seed=seed, **common)).gap[-1] <= 0.01


@given(
    st.lists(
        st.tuples(st.integers(1, 30), st.floats(0, 50), st.floats(0, 50), st.floats(-150, 150) | st.none()), max_size=8
    )
)
@settings(max_examples=25)
def test_any_rates_leave_a_state_that_can_be_restored(spells):
    lease = Lease(Market(PlainGame().config("forecast", "c"), 1))
    for slots, licensed, unlicensed, reading in spells:
        for _ in range(slots):
            lease.send([StationReport("c", lease.offer.licensed_fraction["c"], licensed, unlicensed, reading, reading)])
    Market(lease.market.config, 1).restore(lease.market.save())
