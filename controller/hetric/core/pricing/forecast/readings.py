"""What a follower that goes by its readings believes: its mean rates, and its SINR at each price."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, in_place, inner
from hetric.core.pricing.forecast.bursts import BURSTS, BUSY, FOUND, LASTING, sift
from hetric.core.pricing.forecast.charts import has_steps, rate_at
from hetric.core.pricing.forecast.deferrals import DEFERRALS
from hetric.core.pricing.forecast.gauge import (
    FIRST_STEPS,
    GAUGE,
    LEVEL,
    OUTLIER,
    observe,
    restart_run,
    variance,
)
from hetric.core.pricing.rates import Floats, Indices, add_rates, linear
from hetric.core.pricing.reports import LICENSED_SNR_DB, UNLICENSED_SINR_DB
from hetric.core.pricing.screening import has_readings
from hetric.core.pricing.state import LARGEST_DB

FIRST_GUESS_DB = 20.0
DOUBT = 2.0
"""A shift at one price puts the others in doubt by this many times its size. So a rival's small move costs nothing,
and a large change reopens every price."""
RIVAL_DB = 1.0
"""How far a neighbour that moves against the trend may break a ceiling."""
REST_READINGS, REST_DB = 8, 0.3
STEADY_DB = 0.05
"""Readings that vary by less than this do not fade."""
CHARTED, JUST_CHARTED = 1, 2
"""A seat's `charted` is one of these, or 0 while it goes by Shannon's formula."""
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
        ("deferrals", DEFERRALS),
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
def charted_rate(own: Beliefs, side: int, sinr: float) -> float:
    return rate_at(own.charts[side], sinr, has_steps(own.charts[0]) or has_steps(own.charts[1]), own.hopeful)


@inner
def is_steady(own: Beliefs) -> bool:
    return bool(own.seat.snr.variance < STEADY_DB**2)


@inner
def _is_resting(gauge: Record) -> bool:
    """A long run of close readings barely moves its mean, so what follows from it is worked out only now and then."""
    return bool(min(gauge.run, gauge.stay) >= 2 * REST_READINGS and gauge.variance < REST_DB**2)


@inner
def is_bursty(seat: Record) -> bool:
    return bool(seat.bursts.counted + seat.deferrals.counted > 0)


@inner
def all_resting(seat: Record) -> bool:
    return bool(_is_resting(seat.snr) and _is_resting(seat.sinr) and not seat.charted and not is_bursty(seat))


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
    weight = 1.0 if weight > 0 and is_steady(own) else weight  # so that no mean keeps a hope that has since failed
    for choice, fraction in enumerate(fractions):
        rate = width * charted_rate(own, side, (start + sign * fraction) * snr / width)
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
    # The edges of bursts swell the SINR's own variance. Where the SNR's is of that order, it is the better guide.
    noise = (
        min(variance(gauge), 1.5 * variance(seat.snr))
        if 9.0 * variance(seat.snr) > variance(gauge)
        else variance(gauge)
    )
    kind = sift(seat.bursts, sinr_db, gauge.run_db, math.sqrt(noise), comparable)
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
    if is_bursty(seat) or seat.charted:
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
            if column >= 0 and own.seat.deferrals.spell == 0:
                _learn_sinr(own, tables.fractions, column, values[at, UNLICENSED_SINR_DB])
