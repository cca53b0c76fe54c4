"""What a follower that learns from rates plays: its sweep, the split that it holds, and its probes."""

import math

import numpy as np

from hetric.core.jit import Record, in_place, inner
from hetric.core.pricing.draws import scrambled, uniform
from hetric.core.pricing.forecast.curves import gap_covariance, loosen
from hetric.core.pricing.forecast.survey import (
    LICENSED,
    SEARCH_SLOTS,
    UNLICENSED,
    Survey,
    Surveys,
    curves_of,
    is_restless,
    is_stepped,
    is_sweeping,
    nearest,
    probe_noise,
)
from hetric.core.pricing.rates import Floats, Indices

MAX_TURNS = 10
FIRST_FRACTION = 0.25
SAME_RATE = 2e-4
"""In units of the band."""
WORTH_A_PROBE = 5e-5
"""The least expected gain, in units of the unlicensed band."""
NEAR_PRICES = ((0.0, 1.0), (-0.07, 0.4), (0.07, 0.4), (-0.16, 0.1), (0.16, 0.1), (1.0, 0.5))
"""Probes also serve the forecasts at these offsets from the price, with these weights. The last stands for
the top price, which can be best where rates have steps: a station then buys whatever costs it no unlicensed step."""
TOP_PRICE = 0.95
HOPE, HOPEFUL_SLOTS = 0.6, 90
"""A young follower with steps forecasts the most that it might buy within this many standard deviations."""
REACH = 0.21
"""How far from its split a station may probe to learn a slope."""
SLOTS_PER_PRICE = 250.0
"""A move of the price allows this many slots of probing for each unit."""


@inner
def utility(own: Survey, knot: int, price: float) -> float:
    return float(own.seat.airtime * own.unlicensed.mean[knot] + (1.0 - price) * own.licensed.mean[knot])


@inner
def _buys_more(own: Survey, knot: int) -> bool:
    """More power for the same licensed rate never pays."""
    rates = own.licensed.mean
    return bool(knot == 0 or abs(rates[knot] - rates[knot - 1]) > SAME_RATE * own.bands[LICENSED].unit)


@inner
def best_knot(own: Survey, price: float) -> int:
    best = 0
    for knot in range(len(own.licensed.mean)):
        if utility(own, knot, price) > utility(own, best, price) and _buys_more(own, knot):
            best = knot
    return best


@inner
def _doubt(own: Survey, knot: int, base: int, price: float) -> float:
    """The standard deviation of one knot's utility less another's."""
    licensed = (1.0 - price) ** 2 * gap_covariance(own.licensed, knot, knot, base)
    return math.sqrt(max(own.seat.airtime**2 * gap_covariance(own.unlicensed, knot, knot, base) + licensed, 1e-18))


@inner
def _contest(own: Survey, price: float) -> tuple[float, int, int]:
    """The open question with the largest expected gain: that gain, the challenger, and the knot that it might beat."""
    largest, challenger, holder = 0.0, 0, 0
    for offset, weight in NEAR_PRICES:
        if offset == 1.0 and not is_stepped(own.bands[UNLICENSED]):
            continue
        near = min(max(price + offset, 0.0), max(price, TOP_PRICE))
        best = best_knot(own, near)
        for knot in range(len(own.licensed.mean)):
            doubt = _doubt(own, knot, best, near)
            score = (utility(own, knot, near) - utility(own, best, near)) / doubt
            if score > -4.0 and knot != best and _buys_more(own, knot):
                chance = 0.5 * math.erfc(-score / math.sqrt(2.0))
                gain = weight * doubt * (score * chance + math.exp(-(score**2) / 2.0) / math.sqrt(2.0 * math.pi))
                if gain > largest:
                    largest, challenger, holder = gain, knot, best
    return largest, challenger, holder


@inner
def _probe(own: Survey, surveys: Surveys, price: float) -> int:
    """The knot whose sample would do most to settle the contest, or the base if none is worth it."""
    base = best = int(own.seat.base)
    gain, challenger, holder = _contest(own, price)
    if gain < WORTH_A_PROBE * own.bands[UNLICENSED].unit * max(own.seat.age / SEARCH_SLOTS, 1.0) ** 2:
        return base
    most, noises = 0.0, (own.bands[LICENSED].noise + 1e-12, probe_noise(own, surveys.crowded))
    for knot in range(len(surveys.knots)):
        if knot != base and (knot in (challenger, holder) or abs(surveys.knots[knot] - surveys.knots[base]) < REACH):
            learned = 0.0
            for curve, worth, noise in ((own.licensed, 1.0 - price, noises[0]), (own.unlicensed, 1.0, noises[1])):
                shared = gap_covariance(curve, challenger, knot, base) - gap_covariance(curve, holder, knot, base)
                learned += (worth * shared) ** 2 / (abs(gap_covariance(curve, knot, knot, base)) + 2.0 * noise)
            if learned > most:
                most, best = learned, knot
    return best


@inner
def _is_probing(own: Survey, player: Record) -> bool:
    """Noise and bursts take long to average, so there probes go on, ever more seldom."""
    seat = own.seat
    if seat.age < SEARCH_SLOTS or seat.tick < SLOTS_PER_PRICE * seat.move:
        return True
    noisy = seat.stillness < 0.15 or own.bands[LICENSED].noise > (0.01 * own.bands[LICENSED].unit) ** 2
    return (noisy or is_restless(own) or seat.airtime < 1) and uniform(player) < max(
        2.0 * SEARCH_SLOTS / seat.age, 0.05
    )


@inner
def _has_turn(surveys: Surveys, place: int, tick: int) -> bool:
    """Stations that must share turns are dealt afresh in each cycle, so that no two neighbours always clash."""
    cycle, phase = divmod(tick, surveys.turns + 1)
    deal = scrambled(np.uint64((place // surveys.turns) * 1_000_003 + cycle + 1)) % np.uint64(surveys.turns)
    return bool((place + np.int64(deal)) % surveys.turns == phase - 1)


@inner
def _move(own: Survey, price: float, player: Record) -> None:
    seat, best = own.seat, best_knot(own, price)
    if seat.tick > 0 and best != seat.base:
        # Neighbours that answer each other in step can swing for ever. A coin breaks the step.
        lead = utility(own, best, price) - utility(own, seat.base, price)
        if uniform(player) < 0.25 or (seat.age > SEARCH_SLOTS and 0 < lead < 0.3 * _doubt(own, best, seat.base, price)):
            return
    seat.base = best


@inner
def _choose(own: Survey, surveys: Surveys, price: float, place: int, player: Record) -> int:
    seat, knots = own.seat, len(surveys.knots)
    if is_sweeping(own):
        seat.base = nearest(surveys.knots, FIRST_FRACTION)
        return int(knots - seat.swept if 0 < seat.swept <= knots else seat.base)
    if seat.tick % (surveys.turns + 1) == 0:
        _move(own, price, player)
    elif _has_turn(surveys, place, seat.tick) and own.bands[UNLICENSED].last_knot and _is_probing(own, player):
        return _probe(own, surveys, price)
    return int(seat.base)


@in_place
def respond(surveys: Surveys, players: Record, rows: Indices, prices: Floats, column: int, places: Indices) -> None:
    """Set each active player's `choice` to a knot. A place of -1 means that it must not probe."""
    for row in rows:
        seat = surveys.seats[row]
        if seat.column != column:
            seat.move, seat.tick = abs(prices[column] - prices[min(seat.column, len(prices) - 1)]), 0
            seat.column = column
        if not seat.active:
            continue
        own, price = (
            Survey(surveys.seats[row], surveys.bands[row], surveys.sweeps[row], *curves_of(surveys, row)),
            prices[column],
        )
        seat.base = min(seat.base, len(surveys.knots) - 1)
        if seat.tick == 0 and seat.move > 0 and not is_sweeping(own):
            # Rivals move with the price, which can shift a step without touching the rate that is held.
            rough = min(4.0 * seat.move, 1.0) * own.bands[UNLICENSED].rough
            loosen(own.unlicensed, surveys.priors[UNLICENSED], 0.0, 0.0, rough)
        if places[row] >= 0:
            players[row].choice = _choose(own, surveys, price, places[row], players[row])
        else:
            players[row].choice = nearest(surveys.knots, FIRST_FRACTION) if is_sweeping(own) else best_knot(own, price)


@inner
def _purchase(own: Survey, price: float, hope: float) -> float:
    best = most = best_knot(own, price)
    for knot in range(best + 1, len(own.licensed.mean) * (hope > 0)):
        if utility(own, knot, price) + hope * _doubt(own, knot, best, price) > utility(own, best, price):
            most = knot
    return float(own.licensed.mean[most])


@in_place
def forecast(surveys: Surveys, rows: Indices, prices: Floats, traffic: Floats) -> None:
    """Fill in the active followers' rows of `traffic`. One that is still sweeping promises nothing."""
    for at, row in enumerate(rows):
        if surveys.seats[row].active:
            own = Survey(surveys.seats[row], surveys.bands[row], surveys.sweeps[row], *curves_of(surveys, row))
            for column in range(traffic.shape[1]):
                hopeful = is_stepped(own.bands[UNLICENSED]) and own.seat.age < HOPEFUL_SLOTS
                rate = _purchase(own, prices[column], HOPE * (hopeful and column > own.seat.column))
                traffic[at, column] = 0.0 if is_sweeping(own) else max(rate, 0.0)
