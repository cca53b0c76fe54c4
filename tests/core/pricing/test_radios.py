"""`forecast` on radios that do not follow Shannon's formula, and beside Wi-Fi. Expected values are by brute force."""

import math

import numpy as np
import pytest

from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.market import Market
from hetric.core.pricing.policies import Follower
from hetric.core.pricing.reports import StationReport
from support.pricing import Lease

GRID = np.arange(1, 20) / 20
CURVES = {
    "ceiling": lambda sinr: np.minimum(0.8 * np.log2(1 + sinr / 2), 5.5),
    "steps": lambda sinr: np.floor(2.5 * 0.7 * np.log2(1 + sinr)) / 2.5,
    "knee": lambda sinr: 6 * np.tanh(np.log2(1 + sinr) / 7),
    "shannon": lambda sinr: np.log2(1 + sinr),
}


class Pair:
    """Two stations. `noise` is a list of the unlicensed band's levels, each as often as it occurs."""

    def __init__(self, curve, readings=True, noise=(1,)):
        self.curve, self.readings, self.noise = CURVES[curve], readings, noise
        self.ratio, self.licensed = np.array([0.7, 1.6]), np.array([9.0, 22.0])
        self.direct, self.cross = np.array([70.0, 130.0]), np.array([2.0, 4.0])

    def market(self):
        stations = [{"name": name, "bandwidth_ratio": ratio} for name, ratio in zip("ab", self.ratio, strict=True)]
        return Market(PricingConfig(stations=stations), 5)

    def rates(self, played, noise):
        sinr = self.direct / (noise + self.cross * (1 - played[..., ::-1]))
        return self.ratio * self.curve(played * self.licensed / self.ratio), self.curve((1 - played) * sinr), sinr

    def reports(self, played, noise=1):
        played = np.array([played["a"], played["b"]])
        licensed, unlicensed, sinr = self.rates(played, noise)
        readings = 10 * np.log10([self.licensed, sinr]) if self.readings else ()
        return [StationReport(*row) for row in zip("ab", played, licensed, unlicensed, *readings, strict=True)]

    def best_revenues(self):
        """The leader's best, if stations play the pure equilibrium that pays it least, and most."""
        played = np.stack(np.meshgrid(GRID, GRID, indexing="ij"), axis=-1)
        licensed, unlicensed, _ = np.mean([self.rates(played, noise) for noise in self.noise], axis=0)
        brackets = []
        for price in GRID:
            utility = unlicensed + (1 - price) * licensed
            content = [utility[..., own] >= utility[..., own].max(axis=own, keepdims=True) - 1e-12 for own in (0, 1)]
            if len(revenues := price * licensed.sum(axis=-1)[content[0] & content[1]]):
                brackets.append((revenues.min(), revenues.max()))
        return np.max(brackets, axis=0)

    def gap(self, offer):
        played = np.array([offer.licensed_fraction[name] for name in "ab"])
        revenue = offer.price.value * self.rates(played, 1)[0].sum()
        return abs(revenue / np.clip(revenue, *self.best_revenues()) - 1)


def beside_wifi(lease, game, slots, rng):
    offers, busy = [], False
    for _ in range(slots):
        busy = rng.random() < (7 / 8 if busy else 1 / 16)
        lease.send(game.reports(lease.offer.licensed_fraction, 10 if busy else 1))
        offers.append(lease.offer)
    return offers


STILL_PROBING = pytest.mark.xfail(reason="from rates alone, these stations keep shifting each other's steps")


@pytest.mark.parametrize(
    ("curve", "readings"),
    [
        pytest.param(curve, readings, marks=STILL_PROBING if (curve, readings) == ("steps", False) else ())
        for curve in CURVES
        for readings in (True, False)
    ],
)
def test_it_is_at_the_equilibrium_of_the_measured_rates_after_150_slots(curve, readings):
    game = Pair(curve, readings)
    offers = Lease(game.market()).play(game, 200)
    assert len({(each.price.value, *each.licensed_fraction.values()) for each in offers[150:]}) == 1
    assert game.gap(offers[-1]) <= 0.03


@pytest.mark.parametrize("readings", [True, False], ids=["with readings", "alone"])
def test_it_follows_a_change_in_measured_rates(readings):
    game = Pair("ceiling", readings)
    lease = Lease(game.market())
    lease.play(game, 220)
    game.licensed, game.direct = game.licensed[::-1] * 2, game.direct / 3
    assert game.gap(lease.play(game, 220)[-1]) <= 0.03


@pytest.mark.parametrize("readings", [True, False], ids=["with readings", "alone"])
def test_a_follower_alone_and_a_restored_market_learn_rates_as_the_market_does(readings):
    game = Pair("steps", readings)
    lease = Lease(game.market())
    alone = Follower(lease.market.config, "b", seed=5)
    for slot in range(120):
        if slot in (10, 50):
            saved, lease = lease.market.save(), Lease(game.market())
            lease.market.restore(saved)
            lease = Lease(lease.market)
        assert alone.choose(lease.offer.price) == lease.offer.licensed_fraction["b"]
        reports = game.reports(lease.offer.licensed_fraction)
        alone.learn(reports[1])
        lease.send(reports)


def test_a_frozen_station_does_not_probe():
    game = Pair("ceiling", readings=False)
    lease = Lease(game.market())
    lease.play(game, 30)
    lease.market.frozen = True
    assert len({tuple(each.licensed_fraction.values()) for each in lease.play(game, 30)}) == 1


def test_a_fine_grid_is_surveyed_at_some_of_its_fractions():
    lease = Lease(Market(PricingConfig(fractions=np.linspace(0, 1, 201).tolist(), prices=[0.5]), 1))
    for _ in range(200):
        fraction = lease.offer.licensed_fraction["sbs-1"]
        lease.send([StationReport("sbs-1", fraction, math.log2(1 + 50 * fraction), math.log2(51 - 50 * fraction))])
    assert lease.offer.licensed_fraction["sbs-1"] == pytest.approx(24.5 / 75, abs=0.03)


@pytest.mark.parametrize("curve", ["shannon", "ceiling"])
def test_it_stays_calm_beside_bursts_and_follows_a_lasting_change(curve):
    game, rng = Pair(curve, noise=(1, 1, 10)), np.random.default_rng(1)
    lease = Lease(game.market())
    offers = beside_wifi(lease, game, 2000, rng)
    assert np.count_nonzero(np.diff([each.price.value for each in offers])) <= 10
    assert np.mean([game.gap(each) for each in offers[1000::100]]) <= 0.03
    game.licensed = game.licensed * 8
    assert game.gap(beside_wifi(lease, game, 100, rng)[-1]) <= 0.03


def test_a_station_with_nothing_to_send_keeps_to_its_readings():
    game = Pair("shannon")
    lease = Lease(game.market())
    before = lease.play(game, 30)[-1]
    for _ in range(100):
        idle = [each._replace(licensed_rate=0, unlicensed_rate=0) for each in game.reports(before.licensed_fraction)]
        lease.send(idle)
        assert lease.offer.licensed_fraction == before.licensed_fraction


@pytest.mark.parametrize("readings", [True, False], ids=["with readings", "alone"])
def test_slots_left_to_a_neighbour_count_as_lost_airtime(readings):
    game = Pair("shannon", readings, noise=(1, 1, math.inf))
    lease, offers = Lease(game.market()), []
    for slot in range(600):
        reports = game.reports(lease.offer.licensed_fraction)
        lease.send([each._replace(unlicensed_rate=0) for each in reports] if slot % 21 >= 14 else reports)
        offers.append(lease.offer)
    assert np.count_nonzero(np.diff([each.price.value for each in offers])) <= 10
    assert np.median([game.gap(each) for each in offers[400::20]]) <= 0.03
