"""A follower that goes by its readings: it plays its best response, and can say what it would buy at any price.

A higher price sends rivals to the unlicensed band, which lowers a station's SINR there and makes it buy more. So the
SINR seen at one price puts a ceiling on what the station would buy at each lower price.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, in_place, inner, kernel
from hetric.core.pricing.draws import uniform
from hetric.core.pricing.forecast.bursts import BURSTS, BUSY, FOUND, LASTING, busy_share, sift, suspicion
from hetric.core.pricing.forecast.charts import has_steps, rate_at
from hetric.core.pricing.forecast.gauge import (
    FIRST_STEPS,
    GAUGE,
    LEVEL,
    OUTLIER,
    observe,
    restart_run,
    uncertainty,
    variance,
)
from hetric.core.pricing.rates import Floats, Indices, add_rates, linear
from hetric.core.pricing.reports import LICENSED_SNR_DB, UNLICENSED_SINR_DB
from hetric.core.pricing.screening import has_readings
from hetric.core.pricing.state import LARGEST_DB

FIRST_GUESS_DB = 20.0
DB_PER_PRICE = 2.5
"""How fast SINR is expected to vary with price. It sets how much a noisy level borrows from its neighbours."""
HOPE = 0.3
FIRST_HOPE = 1.5
"""A forecast lowers the SINR by HOPE + FIRST_HOPE / sqrt(readings) standard errors, so that a price seen briefly and
unluckily is tried again, yet the trying ends."""
DOUBT = 2.0
"""A shift at one price puts the others in doubt by this many times its size. So a rival's small move costs nothing,
and a large change reopens every price."""
MISJUDGED_PER_DB = 0.06
"""The share by which a follower misjudges the worth of licensed traffic, for each dB of standard error."""
CAUTION = 0.8
"""Where that could tip a follower either way, the weight of its smaller purchase, lest the leader chase errors."""
RELUCTANCE = 1 / 3
"""A follower moves only if the move would still pay after this much of its misjudgement."""
RIVAL_DB = 1.0
"""How far a neighbour that moves against the trend may break a ceiling."""
CURIOSITY, CURIOUS_SLOTS = 0.04, 70
REST_READINGS, REST_DB = 8, 0.3
STEADY_DB = 0.05
CHARTED, JUST_CHARTED = 1, 2
SETTLED_READINGS = 8
LASTING_DB = 2.0
"""Beside bursts, a shift of the quiet level beyond this is more than rivals' moves."""

SEAT = np.dtype(
    [
        *[(name, "i8") for name in ("choice", "former_choice", "column", "measured_column", "charted")],
        ("random", "u8"),
        ("snr_level", LEVEL),
        ("snr", GAUGE),
        ("sinr", GAUGE),
        ("bursts", BURSTS),
    ]
)


class Tables(NamedTuple):
    """All followers' beliefs, a row each, and the grids."""

    seats: NDArray[Any]
    levels: NDArray[Any]
    rates: Floats
    charts: Floats
    bought: Floats
    """The licensed rate that a charted follower had at each price."""
    fractions: Floats
    prices: Floats
    ratios: Floats
    surveying: Indices
    """Not 0 for a follower that goes by its rates instead."""


class Beliefs(NamedTuple):
    """One follower's. The rates are means over each gauge's run, so under fading they are long-run rates."""

    seat: Record
    levels: NDArray[Any]
    """Its SINR at each price."""
    licensed: Floats
    unlicensed: Floats
    charts: Floats
    """The licensed band's and the unlicensed one's. They stand in for Shannon's formula once it is `charted`."""
    hopeful: bool
    """How to read the charts: hopefully when choosing what to play, and plainly in forecasts."""


@inner
def _charted_rate(own: Beliefs, side: int, sinr: float) -> float:
    return rate_at(own.charts[side], sinr, has_steps(own.charts[0]) or has_steps(own.charts[1]), own.hopeful)


@inner
def _is_steady(own: Beliefs) -> bool:
    return bool(own.seat.snr.variance < STEADY_DB**2)


@inner
def _is_resting(gauge: Record) -> bool:
    """A long run of close readings barely moves its mean, so what follows from it is worked out only now and then."""
    return bool(min(gauge.run, gauge.stay) >= 2 * REST_READINGS and gauge.variance < REST_DB**2)


@inner
def _all_resting(seat: Record) -> bool:
    return bool(_is_resting(seat.snr) and _is_resting(seat.sinr) and not seat.charted and seat.bursts.counted == 0)


@inner
def _add_rates(own: Beliefs, side: int, weight: float, fractions: Floats, snr: float, width: float) -> None:
    """Move each fraction's mean on the licensed band (side 0) or the unlicensed one toward its rate in this slot."""
    means, start, sign = (own.unlicensed, 1.0, -1.0) if side else (own.licensed, 0.0, 1.0)
    if not own.seat.charted:
        gauge = own.seat.sinr if side else own.seat.snr
        if not _is_resting(gauge):
            add_rates(means, weight, fractions, start, sign, snr, width)
        elif gauge.stay % REST_READINGS == 0:
            add_rates(means, 1.0, fractions, start, sign, linear(gauge.run_db), width)
        return
    weight = 1.0 if weight > 0 and _is_steady(own) else weight  # so that no mean keeps a hope that has since failed
    for choice, fraction in enumerate(fractions):
        rate = width * _charted_rate(own, side, (start + sign * fraction) * snr / width)
        means[choice] += weight * (rate - means[choice])


@inner
def _doubt_other_prices(own: Beliefs, column: int, shift_db: float, doubt: float) -> None:
    for other, level in enumerate(own.levels):
        if other != column and level.count > 0:
            level.mean_db = min(max(level.mean_db + shift_db, -LARGEST_DB), LARGEST_DB)
            level.doubt = min(level.doubt + doubt, LARGEST_DB)


@inner
def _doubt_broken_ceilings(own: Beliefs, column: int, sinr_db: float) -> None:
    """An SINR well below that of a higher price shows a change that came while no level was steady."""
    excess_db = 0.0
    for level in own.levels[column + 1 : -1]:
        if level.count > 0 and level.doubt == 0:
            excess_db = max(excess_db, level.mean_db - sinr_db - OUTLIER * math.sqrt(variance(own.seat.sinr)))
    if excess_db > RIVAL_DB:
        _doubt_other_prices(own, column, 0.0, (DOUBT * excess_db) ** 2)


@inner
def _start_over(own: Beliefs) -> None:
    """Drop the SINR at every price, since none of them describes the band as it is now."""
    for level in own.levels:
        level.count = level.doubt = 0.0
    own.seat.sinr.stay = own.seat.sinr.pending_db = 0.0
    restart_run(own.seat.sinr)


@inner
def _undo_bursts(own: Beliefs, column: int, quiet_db: float) -> None:
    """What passed for changes were bursts. Move the levels to the quiet band, and keep those that still bound it."""
    shift_db = quiet_db - own.levels[column].mean_db if own.levels[column].count > 0 else 0.0
    for other, level in enumerate(own.levels):
        level.mean_db, level.doubt = max(min(level.mean_db + shift_db, quiet_db), -LARGEST_DB), 0.0
        level.count *= column < other < len(own.levels) - 1
    own.seat.sinr.stay = own.seat.sinr.pending_db = 0.0
    restart_run(own.seat.sinr)


@inner
def _learn_sinr(own: Beliefs, fractions: Floats, column: int, sinr_db: float) -> None:
    seat, gauge, level = own.seat, own.seat.sinr, own.levels[column]
    comparable = seat.measured_column == column and seat.bursts.slots > 0
    if seat.measured_column != column:
        seat.measured_column, gauge.stay = column, 0.0
        # If the price has moved in the middle of a change, not even the level just left can be trusted.
        _doubt_other_prices(own, -1, 0.0, (DOUBT * gauge.pending_db) ** 2)
    if seat.snr.steps <= FIRST_STEPS:
        # Rivals move most in the first slots, and that would pass for noise. They cannot move the licensed SNR.
        gauge.variance, gauge.steps = seat.snr.variance, 16.0
    kind = sift(seat.bursts, sinr_db, gauge.run_db, math.sqrt(variance(gauge)), comparable)
    if kind == BUSY:
        return
    if kind == FOUND:
        sinr_db = seat.bursts.spell_top_db
        _undo_bursts(own, column, sinr_db)
    elif kind == LASTING:
        sinr_db = seat.bursts.spell_top_db
        _start_over(own)
    settled = min(gauge.stay, gauge.run) > SETTLED_READINGS
    weight, shift_db = observe(gauge, level, sinr_db)
    _add_rates(own, 1, weight, fractions, linear(sinr_db), 1.0)
    if seat.bursts.counted > 0 or seat.charted:
        # Rivals keep adjusting to their estimates of the bursts, and that is no reason to look at other prices.
        if abs(shift_db) > LASTING_DB and settled:
            seat.bursts.age = 0.0
            _doubt_other_prices(own, column, shift_db, (DOUBT * shift_db) ** 2)
    elif shift_db != 0.0:
        _doubt_other_prices(own, column, shift_db, (DOUBT * shift_db) ** 2 + 4.0 * variance(gauge))
    elif level.count == 1 and weight > 0:
        _doubt_broken_ceilings(own, column, sinr_db)


@inner
def _learn_snr(own: Beliefs, column: int, snr_db: float) -> float:
    """Gives the reading's weight. No rival moves the SNR, so any shift in it is a change, however early."""
    gauge, level, bursts = own.seat.snr, own.seat.snr_level, own.seat.bursts
    before_db, before, noise = level.mean_db, level.count, gauge.variance
    weight, _ = observe(gauge, level, snr_db)
    if gauge.variance < 0.01 * noise:
        # What passed for noise was a change, and the first readings of both bands were averaged across it.
        level.mean_db, level.count, gauge.run_db, gauge.run, weight = snr_db, 1.0, snr_db, 1.0, 1.0
        _start_over(own)
    elif before > 0 and level.count == 1 and weight > 0:
        _doubt_other_prices(own, column, 0.0, (DOUBT * (snr_db - before_db)) ** 2)
        bursts.edge_db, bursts.suspect_db, bursts.step_db, bursts.age = 0.0, 0.0, LARGEST_DB, 0.0
        if bursts.counted > 0:
            _start_over(own)
            own.seat.sinr.run_db, bursts.spell, bursts.depths = -LARGEST_DB, 0.0, 0.0
    return weight


@in_place
def learn(tables: Tables, rows: Indices, values: Floats, column: int) -> None:
    for at, row in enumerate(rows):
        if not tables.surveying[row] and has_readings(values[at]):
            own = Beliefs(
                tables.seats[row],
                tables.levels[row],
                tables.rates[row, 0],
                tables.rates[row, 1],
                tables.charts[row],
                True,
            )
            snr_db = values[at, LICENSED_SNR_DB]
            own.seat.bursts.wariness = 2.0 * (own.seat.charted and has_steps(own.charts[1]))
            if own.seat.charted == JUST_CHARTED:
                own.seat.charted, own.seat.snr.run, own.seat.bursts.slots = CHARTED, 0.0, 0.0
                own.seat.bursts.counted = own.seat.bursts.share = own.seat.bursts.edge_db = own.seat.bursts.age = 0.0
                _start_over(own)
            weight = _learn_snr(own, column, snr_db)
            _add_rates(own, 0, weight, tables.fractions, linear(snr_db), tables.ratios[row])
            if column >= 0:
                _learn_sinr(own, tables.fractions, column, values[at, UNLICENSED_SINR_DB])
                if own.seat.charted:
                    # Where rates have steps, rivals may never come to rest, and then only a mean will do.
                    weight = 1.0 if own.seat.bursts.calm >= 2 else max(3.0 / (own.seat.sinr.stay + 2.0), 0.05)
                    bought = own.licensed[_wanted(own, tables.fractions, tables.prices, column)]
                    tables.bought[row, column] += min(weight, 1.0) * (bought - tables.bought[row, column])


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
        rate = _charted_rate(own, 1, share * sinr)
        if busy > 0:
            rate += busy * (_charted_rate(own, 1, share * sinr * linear(-own.seat.bursts.depth_db)) - rate)
        if not _is_steady(own):
            rate += own.unlicensed[choice] - _charted_rate(own, 1, share * run_sinr)
        return float(rate + worth * own.licensed[choice])
    carried = math.log2((1.0 + share * sinr) / (1.0 + share * run_sinr))
    if busy > 0:
        carried += busy * math.log2((1.0 + share * sinr * linear(-own.seat.bursts.depth_db)) / (1.0 + share * sinr))
    return float(own.unlicensed[choice] + carried + worth * own.licensed[choice])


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
    if seat.charted and _is_steady(own) and seat.measured_column == column and own.levels[column].count > 0:
        sinr_db = seat.sinr.last_db  # a hope is put to the test only at the very SINR that it was held for
    wanted = _best_response(own, fractions, seat.choice, worth, sinr_db)
    if wanted == seat.choice or seat.column != column or (seat.charted and _is_steady(own)):
        return wanted
    against = min(RELUCTANCE * MISJUDGED_PER_DB * error_db, 0.5) * (1.0 if wanted < seat.choice else -1.0)
    cautious = _best_response(own, fractions, seat.choice, worth * (1.0 + against), sinr_db)
    return wanted if (cautious - seat.choice) * (wanted - seat.choice) > 0 else int(seat.choice)


@kernel
def respond(tables: Tables, rows: Indices, column: int) -> None:
    for row in rows:
        seat = tables.seats[row]
        if tables.surveying[row] or (seat.column == column and _all_resting(seat) and seat.snr.stay % 4 != 0):
            continue
        own = Beliefs(
            tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1], tables.charts[row], True
        )
        wanted = _wanted(own, tables.fractions, tables.prices, column)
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
                curiosity = CURIOSITY * (own.seat.bursts.age < CURIOUS_SLOTS and own.seat.bursts.counted == 0)
                traffic[at, column] = (1.0 + curiosity) * max(traffic[at, column], own.licensed[other])
            elif own.seat.charted and has_steps(own.charts[1]) and own.seat.bursts.counted == 0:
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
        if tables.surveying[row]:
            surveying += 1
        elif bursts.counted > 0 or tables.seats[row].charted:
            bursty, ages[at] = bursty + 1, bursts.age
        if not tables.surveying[row]:
            rises, falls = rises + (suspicion(bursts) > 0), falls + (suspicion(bursts) < 0)
    return surveying, bursty, rises, falls


@in_place
def count_resting(tables: Tables, rows: Indices) -> int:
    count = 0
    for row in rows:
        count += _all_resting(tables.seats[row]) and not tables.surveying[row]
    return count
