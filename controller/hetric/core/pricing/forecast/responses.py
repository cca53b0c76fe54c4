"""A follower that goes by its readings: it plays its best response, and can say what it would buy at any price.

A higher price sends rivals to the unlicensed band, which lowers a station's SINR there and makes it buy more. So the
SINR seen at one price puts a ceiling on what the station would buy at each lower price.
"""

import math

import numpy as np

from hetric.core.jit import in_place, inner, kernel
from hetric.core.pricing.draws import uniform
from hetric.core.pricing.forecast.bursts import busy_share, suspicion
from hetric.core.pricing.forecast.charts import has_steps
from hetric.core.pricing.forecast.deferrals import airtime
from hetric.core.pricing.forecast.gauge import (
    uncertainty,
)
from hetric.core.pricing.forecast.readings import (
    SETTLED_READINGS,
    Beliefs,
    Tables,
    all_resting,
    charted_rate,
    is_bursty,
    is_steady,
)
from hetric.core.pricing.rates import Floats, Indices, linear

DB_PER_PRICE = 2.5
"""How fast SINR is expected to vary with price. It sets how much a noisy level borrows from its neighbours."""
HOPE = 0.3
FIRST_HOPE = 1.5
"""A forecast lowers the SINR by HOPE + FIRST_HOPE / sqrt(readings) standard errors, so that a price seen briefly and
unluckily is tried again, yet the trying ends."""
MISJUDGED_PER_DB = 0.06
"""The share by which a follower misjudges the worth of licensed traffic, for each dB of standard error."""
CAUTION = 0.8
"""Where that could tip a follower either way, the weight of its smaller purchase, lest the leader chase errors."""
RELUCTANCE = 1 / 3
"""A follower moves only if the move would still pay after this much of its misjudgement."""
CURIOSITY, CURIOUS_SLOTS = 0.04, 70
"""For its first slots, a charted follower promises this share more at a price that it has not seen."""


@inner
def _expected_sinr(own: Beliefs, prices: Floats, column: int) -> tuple[float, float]:
    """The SINR at a price and its standard error, in dB: a mean of the levels, by how sure and how near each is."""
    total = weights = 0.0
    for other, level in enumerate(own.levels):
        if level.count > 0:
            weight = 1.0 / (uncertainty(own.seat.sinr, level) + (DB_PER_PRICE * (prices[other] - prices[column])) ** 2)
            total += weight * level.mean_db
            weights += weight
    return (total / weights, math.sqrt(1.0 / weights)) if weights > 0 else (own.seat.sinr.run_db, 0.0)


@inner
def _utility(own: Beliefs, fractions: Floats, choice: int, worth: float, sinr: float, run_sinr: float) -> float:
    """With the unlicensed rate carried from the run's SINR to `sinr`. Licensed traffic is `worth` 1 - price."""
    share, busy = 1.0 - fractions[choice], busy_share(own.seat.bursts)
    if own.seat.charted:
        rate = charted_rate(own, 1, share * sinr)
        if busy > 0:
            rate += busy * (charted_rate(own, 1, share * sinr * linear(-own.seat.bursts.depth_db)) - rate)
        if not is_steady(own):
            rate += own.unlicensed[choice] - charted_rate(own, 1, share * run_sinr)
        return float(airtime(own.seat.deferrals) * rate + worth * own.licensed[choice])
    carried = math.log2((1.0 + share * sinr) / (1.0 + share * run_sinr))
    if busy > 0:
        carried += busy * math.log2((1.0 + share * sinr * linear(-own.seat.bursts.depth_db)) / (1.0 + share * sinr))
    return float(airtime(own.seat.deferrals) * (own.unlicensed[choice] + carried) + worth * own.licensed[choice])


@inner
def _best_response(own: Beliefs, fractions: Floats, choice: int, worth: float, sinr_db: float) -> int:
    """By Shannon's formula utility is concave in the fraction, so it climbs from `choice`."""
    sinr, run_sinr = linear(sinr_db), linear(own.seat.sinr.run_db)
    if own.seat.charted:
        best = -math.inf
        for other in range(len(fractions)):
            if other == 0 or own.licensed[other] > own.licensed[other - 1]:
                utility = _utility(own, fractions, other, worth, sinr, run_sinr)
                choice, best = (other, utility) if utility > best + 1e-9 else (choice, best)
        return choice
    start, best = choice, _utility(own, fractions, choice, worth, sinr, run_sinr)
    for step in (1, -1):
        while 0 <= choice + step < len(fractions):
            utility = _utility(own, fractions, choice + step, worth, sinr, run_sinr)
            if utility <= best:
                break
            choice, best = choice + step, utility
        if choice != start:
            break
    return choice


@inner
def _wanted(own: Beliefs, fractions: Floats, prices: Floats, column: int) -> int:
    seat, worth = own.seat, 1.0 - prices[column]
    sinr_db, error_db = _expected_sinr(own, prices, column)
    if seat.charted and is_steady(own) and seat.measured_column == column and own.levels[column].count > 0:
        sinr_db = seat.sinr.last_db  # a hope is put to the test only at the very SINR that it was held for
    wanted = _best_response(own, fractions, seat.choice, worth, sinr_db)
    if wanted == seat.choice or seat.column != column or (seat.charted and is_steady(own)):
        return wanted
    against = min(RELUCTANCE * MISJUDGED_PER_DB * error_db, 0.5) * (1.0 if wanted < seat.choice else -1.0)
    cautious = _best_response(own, fractions, seat.choice, worth * (1.0 + against), sinr_db)
    return wanted if (cautious - seat.choice) * (wanted - seat.choice) > 0 else int(seat.choice)


@kernel
def respond(tables: Tables, rows: Indices, column: int) -> None:
    for row in rows:
        seat = tables.seats[row]
        if tables.surveying[row] or (seat.column == column and all_resting(seat) and seat.snr.stay % 4 != 0):
            continue
        own = Beliefs(
            tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1], tables.charts[row], True
        )
        wanted = _wanted(own, tables.fractions, tables.prices, column)
        if seat.charted and seat.measured_column == column:
            # Where rates have steps, rivals may never come to rest, and then only a mean will do.
            weight = 1.0 if seat.bursts.calm >= 2 else min(max(3.0 / (seat.sinr.stay + 2.0), 0.05), 1.0)
            tables.bought[row, column] += weight * (own.licensed[wanted] - tables.bought[row, column])
        if seat.column != column:
            seat.column, seat.choice, seat.former_choice = column, wanted, wanted
        elif wanted != seat.choice:
            # Neighbours that answer each other in step can swing for ever. A coin breaks the step.
            undoes = (wanted - seat.choice) * (seat.former_choice - seat.choice) > 0
            if not undoes or uniform(seat) < 0.5:
                seat.former_choice, seat.choice = seat.choice, wanted


@kernel
def unrest(tables: Tables, rows: Indices, column: int) -> float:
    moving = total = 0.0
    for row in rows:
        if tables.surveying[row]:
            continue
        own = Beliefs(
            tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1], tables.charts[row], True
        )
        wanted = _wanted(own, tables.fractions, tables.prices, column)
        moving += abs(own.licensed[wanted] - own.licensed[own.seat.choice])
        total += own.licensed[own.seat.choice]
    return moving / total if total > 0 else moving


@inner
def _lowest_sinrs(own: Beliefs, prices: Floats, span_db: float, lowest_db: Floats) -> None:
    """How low the SINR may be at each price of the grid. Above every known price, rivals may yet take `span_db` off."""
    above_db = -math.inf
    for column, level in enumerate(own.levels):
        lowest_db[column] = -math.inf
        if level.count > 0:
            sinr_db, error_db = _expected_sinr(own, prices, column)
            stale_db = level.mean_db - math.sqrt(uncertainty(own.seat.sinr, level))
            hope = HOPE + FIRST_HOPE / math.sqrt(level.count)
            lowest_db[column] = stale_db if level.doubt > 0 else sinr_db - hope * error_db
            above_db = max(above_db, lowest_db[column] - span_db)
    if above_db == -math.inf:
        above_db = own.seat.sinr.run_db
    for column in range(len(prices) - 2, -1, -1):
        level = own.levels[column]
        if level.count == 0 or level.doubt > 0:
            lowest_db[column] = max(lowest_db[column], above_db)
        above_db = lowest_db[column]


@inner
def _likely_sinrs(own: Beliefs, prices: Floats, likely_db: Floats) -> None:
    """Beside bursts a visit to a price is dear and tells little, so each is judged from the one that is posted."""
    posted = own.seat.measured_column
    sinr_db = _expected_sinr(own, prices, posted)[0]
    for column, level in enumerate(own.levels):
        likely_db[column] = sinr_db - DB_PER_PRICE * (prices[column] - prices[posted])
        if level.count >= SETTLED_READINGS and level.doubt == 0:
            likely_db[column] = level.mean_db


@kernel
def forecast(tables: Tables, rows: Indices, hopeful: bool) -> Floats:
    span_db = 10.0 * math.log10(max(1.0 - tables.fractions[0], 1e-3) / max(1.0 - tables.fractions[-1], 1e-3))
    traffic, lowest_db = np.empty((len(rows), len(tables.prices) - 1)), np.empty(len(tables.prices))
    for at, row in enumerate(rows):
        own = Beliefs(
            tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1], tables.charts[row], False
        )
        choice = 0
        if tables.surveying[row]:
            continue
        if hopeful:
            _lowest_sinrs(own, tables.prices, span_db, lowest_db)
        else:
            _likely_sinrs(own, tables.prices, lowest_db)
        error = min(MISJUDGED_PER_DB * math.sqrt(own.seat.snr.variance / max(own.seat.snr.run, 1.0)), 0.5)
        for column in range(len(tables.prices) - 2, -1, -1):
            worth = 1.0 - tables.prices[column]
            less = choice = _best_response(own, tables.fractions, choice, worth * (1.0 - error), lowest_db[column])
            if error > 1e-4:
                choice = _best_response(own, tables.fractions, less, worth * (1.0 + error), lowest_db[column])
            traffic[at, column] = CAUTION * own.licensed[less] + (1 - CAUTION) * own.licensed[choice]
            if own.seat.charted and (own.levels[column].count == 0 or own.levels[column].doubt > 0):
                # Near a ceiling or a step, a better SINR can also make it buy more, so there is no sure bound.
                other = _best_response(own, tables.fractions, 0, worth, _expected_sinr(own, tables.prices, column)[0])
                curiosity = CURIOSITY * (own.seat.bursts.age < CURIOUS_SLOTS and not is_bursty(own.seat))
                traffic[at, column] = (1.0 + curiosity) * max(traffic[at, column], own.licensed[other])
            elif own.seat.charted and has_steps(own.charts[1]) and not is_bursty(own.seat):
                traffic[at, column] = tables.bought[row, column]
    return traffic


@kernel
def utilities(tables: Tables, rows: Indices, column: int) -> Floats:
    utilities = np.empty((len(rows), len(tables.fractions)))
    for at, row in enumerate(rows):
        own = Beliefs(
            tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1], tables.charts[row], True
        )
        sinr, run_sinr = linear(_expected_sinr(own, tables.prices, column)[0]), linear(own.seat.sinr.run_db)
        for choice in range(len(tables.fractions)):
            utilities[at, choice] = _utility(own, tables.fractions, choice, 1.0 - tables.prices[column], sinr, run_sinr)
    return utilities


@in_place
def census(tables: Tables, rows: Indices, ages: Floats) -> tuple[int, int, int, int]:
    """How many followers survey their rates, know of bursts, and suspect them from a rise and from a fall.

    `ages` gets the age of each one's bursts, or -1.
    """
    surveying = bursty = rises = falls = 0
    for at, row in enumerate(rows):
        bursts, ages[at] = tables.seats[row].bursts, -1.0
        deferrals = tables.seats[row].deferrals
        if tables.surveying[row]:
            surveying += 1
        elif deferrals.counted > 0:
            bursty, ages[at] = bursty + 1, min(deferrals.age, bursts.age)
        elif bursts.counted > 0 or tables.seats[row].charted:
            bursty, ages[at] = bursty + 1, bursts.age
        if not tables.surveying[row]:
            rises, falls = rises + (suspicion(bursts) > 0), falls + (suspicion(bursts) < 0)
    return surveying, bursty, rises, falls


@in_place
def count_resting(tables: Tables, rows: Indices) -> int:
    count = 0
    for row in rows:
        count += all_resting(tables.seats[row]) and not tables.surveying[row]
    return count
