"""What every pricing policy must do."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.recfunctions import repack_fields

from hetric.core.errors import Conflict, InvalidArgument
from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.market import Market
from hetric.core.pricing.policies import POLICIES, Follower
from hetric.core.pricing.reports import PricingFeedback, StationReport
from hetric.core.sequencing import Disposition
from support.pricing import GRID, Lease, PlainGame, same_arrays

GAME = PlainGame()
ENOUGH_SLOTS = {"forecast": 40, "hql": 5000, "ihql": 4000}
pytestmark = pytest.mark.parametrize("policy", POLICIES)


def started(policy, slots=30, **settings):
    lease = Lease(Market(GAME.config(policy, **settings), seed=3))
    lease.play(GAME, slots)
    return lease.market, lease


def outcome(offer, names="abc"):
    return offer.price.value, {name: offer.licensed_fraction[name] for name in names}


def test_ends_at_the_interior_equilibrium_and_reports_it(policy):
    market, lease = started(policy, ENOUGH_SLOTS[policy])
    price, played = GAME.stackelberg()
    assert price < max(GRID)
    assert outcome(lease.offer) == (price, played)
    stats, reports = market.stats(), GAME.reports(played)
    licensed, unlicensed = sum(each.licensed_rate for each in reports), sum(each.unlicensed_rate for each in reports)
    assert stats.revenue == pytest.approx(price * licensed)
    assert stats.licensed_share == pytest.approx(licensed / (licensed + unlicensed))
    assert (stats.deviation_gain, stats.live_stations, stats.slots_total) == (0, 3, ENOUGH_SLOTS[policy])
    assert stats.leader_entropy_bits + stats.follower_entropy_bits < 0.01
    assert stats.slots_since_change > 20
    assert stats.epochs_total == lease.offer.price.epoch - 1 > 5


def test_separate_clients_find_the_same_equilibrium(policy):
    market = Market(GAME.config(policy), seed=3)
    leases = {name: Lease(market, [name], writer=name) for name in "abc"}
    for _ in range(ENOUGH_SLOTS[policy]):
        played = {name: lease.offer.licensed_fraction[name] for name, lease in leases.items()}
        for name, lease in leases.items():
            assert lease.send(GAME.reports(played, [name])) is Disposition.ACCEPTED
    assert (market.price.value, played) == GAME.stackelberg()
    assert market.stats().slots_total == ENOUGH_SLOTS[policy]


def test_a_silent_station_stalls_nobody_and_can_join_later(policy):
    market, lease = started(policy, 0)
    lease.play(GAME, ENOUGH_SLOTS[policy], names="ac")
    assert outcome(lease.offer, "ac") == GAME.stackelberg("ac")
    assert market.stats().live_stations == 2
    assert market.stats().slots_total >= ENOUGH_SLOTS[policy] - 1
    lease.play(GAME, ENOUGH_SLOTS[policy])
    assert market.stats().live_stations == 3
    assert outcome(lease.offer) == GAME.stackelberg()


def test_a_retry_gets_the_same_offer_and_teaches_nothing(policy):
    market, lease = started(policy)
    feedback = PricingFeedback(31, lease.offer.price.epoch, GAME.reports(lease.offer.licensed_fraction))
    _, offer = market.report("writer", feedback)
    before = market.save()
    assert market.report("writer", feedback) == (Disposition.DUPLICATE, offer)
    assert same_arrays(market.save() | {"dispositions": 0}, before | {"dispositions": 0})
    with pytest.raises(Conflict, match="already reported slot 31") as refusal:
        market.report("writer", PricingFeedback(31, feedback.epoch, [feedback.reports[0]._replace(licensed_rate=9)]))
    assert refusal.value.reason == "SLOT_CONFLICT"


def test_late_reports_are_used_once_inside_the_window(policy):
    market, _ = started(policy, 0, manual_epochs=True)
    reports = GAME.reports(dict.fromkeys("abc", 0.4))

    def fate(slot, epoch, reports=reports):
        before = market.updates
        return market.report("writer", PricingFeedback(slot, epoch, reports))[0].name, market.updates - before

    assert fate(100, 1, reports[:1]) == ("ACCEPTED", 1)
    assert fate(100, 1, reports[1:]) == ("ACCEPTED", 2)
    assert fate(69, 1) == ("ACCEPTED", 3)
    assert fate(69, 1) == ("DUPLICATE", 0)
    assert fate(68, 1) == ("TOO_LATE", 0)
    assert fate(101, 2) == fate(101, 0) == ("UNKNOWN_SLOT", 0)
    for epoch in range(1, 33):
        market.end_epoch(epoch)
    assert fate(101, 1) == ("TOO_LATE", 0)
    assert fate(101, 2) == ("ACCEPTED", 3)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (StationReport("stranger", 0.2, 1, 1, 9, 9), "unknown station 'stranger'"),
        (StationReport("c", 0.2, 1, 1, 9, 9), "'c' is not in this lease"),
        (StationReport("a", 0.2, 1, 1, 9, 9), "'a' is listed twice"),
        (StationReport("b", 1.01, 1, 1, 9, 9), "'b': licensed_fraction is 1.01"),
        (StationReport("b", -0.1, 1, 1, 9, 9), "'b': licensed_fraction is -0.1"),
        (StationReport("b", math.nan, 1, 1, 9, 9), "'b': licensed_fraction is nan"),
        (
            StationReport("b", 0.2, 1, None, 9, None),
            "'b': policy .* needs unlicensed_(rate|sinr_db)$",
        ),
        (StationReport("b", 0.2), "'b': policy .* needs licensed_.* and unlicensed_"),
    ],
)
def test_a_bad_report_is_refused_by_name_and_changes_nothing(policy, bad, message):
    market, _ = started(policy)
    lease, before = Lease(market, ["a", "b"]), market.save()
    good = StationReport("a", 0.2, 1, 1, 9, 9)
    with pytest.raises(InvalidArgument, match=message):
        market.report("writer", PricingFeedback(1, lease.offer.price.epoch, [good, bad]))
    assert same_arrays(market.save(), before)
    assert lease.send([good]) is Disposition.ACCEPTED


@pytest.mark.parametrize("reading", [math.nan, math.inf, -math.inf, 1835, -1e300])
def test_an_impossible_reading_is_as_if_the_station_had_not_reported(policy, reading):
    (market, lease), (twin, twin_lease) = started(policy), started(policy)
    first, *rest = GAME.reports(lease.offer.licensed_fraction)
    assert lease.send([first._replace(unlicensed_rate=reading, unlicensed_sinr_db=reading), *rest]).name == "ACCEPTED"
    twin_lease.send(rest)
    assert lease.play(GAME, 20) == twin_lease.play(GAME, 20)
    assert (market.stats().ignored_measurements_total, market.updates) == (1, twin.updates)


def test_followers_answer_a_pin_off_the_grid_and_the_leader_learns_nothing(policy):
    market, lease = started(policy)
    leader = {name: array for name, array in market.save().items() if name.startswith("leader")}
    for price in (0.07, 0.93):
        assert market.pin(price) == market.pin(price) == (price, market.price.epoch, True)
        lease.play(GAME, ENOUGH_SLOTS[policy])
        assert [outcome(lease.offer)] == [(price, played) for played in GAME.equilibria(price)]
    assert market.end_epoch(market.price.epoch).pinned
    assert same_arrays(leader, {name: market.save()[name] for name in leader})
    released = market.release()
    assert (released.pinned, released.value in GRID, market.release()) == (False, True, released)


@pytest.mark.parametrize("price", [-0.1, 1.5, math.nan, "0.5"])
def test_a_pin_must_be_a_price(policy, price):
    with pytest.raises(InvalidArgument, match="pin: a price is a number between 0 and 1"):
        started(policy, 0)[0].pin(price)


def test_manual_epochs_end_once_for_each_request(policy):
    market, lease = started(policy, 250, manual_epochs=True)
    assert lease.offer.price.epoch == 1
    assert market.end_epoch(1) == market.end_epoch(1) == market.end_epoch(7)
    assert market.price.epoch == 2


def test_epochs_can_have_a_fixed_length(policy):
    assert started(policy, 70, epoch_slots=7)[0].stats().epochs_total == 10


@pytest.mark.parametrize(("slots", "pin"), [(0, None), (2, None), (157, None), (57, 0.33)])
def test_a_restored_market_decides_as_one_that_never_stopped(policy, slots, pin):
    market, lease = started(policy, slots)
    if pin:
        market.pin(pin)
        lease = Lease(market)
    copy = Market(market.config, seed=99)
    copy.restore(market.save())
    assert copy.stats() == market.stats()
    assert Lease(copy).play(GAME, 300) == lease.play(GAME, 300)
    assert same_arrays(copy.save(), market.save())


def test_stations_can_come_and_go_without_the_others_forgetting(policy):
    market = Market(GAME.config(policy, "ab"), seed=3)
    offer = Lease(market).play(GAME, 450)[-1]
    config = GAME.config(policy, "cb")
    assert Market.keeps_learning(market.config, config)
    changed = Market(config, seed=3)
    changed.restore(market.save())
    assert outcome(Lease(changed).offer, "b") == outcome(offer, "b")
    assert np.array_equal(*(each.followers.utilities(np.array([1])) for each in (market, changed)))
    assert not Market.keeps_learning(config, config.model_copy(update={"prices": GRID[1:]}))
    assert not Market.keeps_learning(config, PricingConfig(**config.model_dump() | {"stations": [{"name": "b"}]}))


def test_damaged_state_is_refused(policy):
    market, _ = started(policy)
    saved = market.save()
    far, not_a_number = saved["seats"].copy(), saved["attendance"].copy()
    far["choice"], not_a_number["licensed_rate"] = len(GRID), math.nan
    damaged = {"seats.choice": {"seats": far}, "licensed_rate": {"attendance": not_a_number}}
    damaged |= {"seats has the wrong": {"seats": far[:2]}, "extra is unknown": {"extra": far}}
    for message, change in damaged.items():
        with pytest.raises(InvalidArgument, match=message):
            market.restore(saved | change)
    with pytest.raises(InvalidArgument, match="is missing"):
        market.restore({})
    assert same_arrays(market.save(), saved)


def test_a_frozen_market_serves_and_keeps_its_beliefs(policy):
    market, lease = started(policy, 650)
    market.frozen, other, everyone = True, PlainGame(), np.arange(3)
    other.licensed["a"] = 500.0
    lease.play(other, 100)
    updates, beliefs = market.updates, market.followers.utilities(everyone)
    offers = lease.play(other, 300)
    assert {offer.price.value for offer in offers} == {GAME.stackelberg()[0]}
    assert market.updates == updates == 3 * 650
    assert np.array_equal(market.followers.utilities(everyone), beliefs)


def test_a_follower_alone_plays_as_it_does_in_the_market(policy):
    market, lease = started(policy, 0)
    alone = Follower(market.config, "b", seed=3)
    for slot in range(350):
        if slot == 120:
            saved, alone = alone.save(), Follower(market.config, "b", seed=99)
            alone.restore(saved)
        assert alone.choose(lease.offer.price) == lease.offer.licensed_fraction["b"]
        reports = GAME.reports(lease.offer.licensed_fraction)
        alone.learn(reports[1])
        lease.send(reports)


def test_stated_memory_covers_the_arrays(policy):
    config = PricingConfig(policy=policy, stations=[{"name": str(number)} for number in range(100)])
    held = sum(array.nbytes for array in Market(config, 1).save().values())
    assert held <= Market.memory_bytes(config) < 4 * held


READINGS = st.one_of(st.floats(), st.floats(-150, 150), st.sampled_from([0, 1e-300, 50, 150, -150]))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([0, 0.3, 1]), READINGS, READINGS), max_size=40))
def test_any_readings_leave_a_sound_state(policy, readings):
    grid = {"prices": (0, 0.3, 1), "fractions": (0, 0.3, 1), "epoch_slots": 2}
    lease = Lease(Market(PricingConfig(**GAME.config(policy).model_dump() | grid), 1))
    for name, fraction, one, other in readings:
        one, other = max(one, -1e308), max(other, -1e308)
        lease.send([StationReport(name, fraction, one, other, one, other)])
    Market(lease.market.config, 1).restore(lease.market.save())
    assert all(math.isfinite(value) for value in dataclasses.astuple(lease.market.stats()) if isinstance(value, float))


def test_a_removed_station_comes_back_with_what_it_learned(policy):
    market, lease = started(policy, 450)
    renamed = Market(PricingConfig(**market.config.model_dump() | {"stations": [{"name": "A"}, {"name": "c"}]}), 3)
    renamed.restore(market.save())
    restarted = Market(renamed.config, 3)
    restarted.restore(renamed.save())
    back = Market(market.config, 3)
    back.restore(restarted.save())
    assert Lease(back).play(GAME, 200) == lease.play(GAME, 200)


def test_a_station_that_returns_on_another_band_starts_afresh(policy):
    market, _ = started(policy, 450)
    without = Market(GAME.config(policy, "ac"), 3)
    without.restore(market.save())
    config = PricingConfig(**market.config.model_dump() | {"stations": [{"name": "b", "bandwidth_ratio": 3}]})
    back, cold = Market(config, 3), Market(config, 3)
    back.restore(without.save())
    cold.followers.post(back.price.value)
    assert np.array_equal(*(each.followers.utilities(np.array([0])) for each in (back, cold)))


def test_state_is_matched_by_field_name_and_may_lack_a_field(policy):
    market, lease = started(policy, 157)
    saved, copy = market.save(), Market(market.config, 99)
    seats, attendance = saved["seats"], saved["attendance"]
    saved["seats"] = repack_fields(seats[list(reversed(seats.dtype.names))])
    saved["attendance"] = repack_fields(attendance[["unlicensed_rate", "missed"]])
    copy.restore(saved)
    assert Lease(copy).play(GAME, 100) == lease.play(GAME, 100)
