"""What a follower learns from the rates that it achieves, when no formula gives them.

It first sweeps its fractions once. Rivals cannot touch the licensed band, so that curve is then known. The unlicensed
curve depends on what they play, so it is measured by probes: in each cycle of a few slots, all stations hold their
split for one slot, and then take turns to try another fraction. A probe counts as its difference from that hold, which
cancels whatever moves slowly. `probes` chooses them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, in_place, inner
from hetric.core.pricing.forecast.curves import Curve, loosen, update
from hetric.core.pricing.rates import Floats, Indices
from hetric.core.pricing.reports import FRACTION, LICENSED_RATE, UNLICENSED_SINR_DB
from hetric.core.pricing.screening import has_rates, has_readings

MAX_KNOTS = 40
"""A finer grid is thinned to this many fractions, since a curve's covariance grows with their square."""
LICENSED, UNLICENSED, SAMPLES = range(3)

BAND = np.dtype([(name, "f8") for name in ("unit", "rough", "noise", "repeats", "last_rate", "last_knot")])
"""`unit` is what a bit/s/Hz of Shannon's is worth on this band. `noise` is the variance between like samples."""
SURVEY = np.dtype(
    [(name, "i8") for name in ("active", "base", "tick", "age", "swept", "column", "deferred")]
    + [(name, "f8") for name in ("alarm", "disturbance", "reading_disturbance", "reading_noise", "hold_db")]
    + [(name, "f8") for name in ("edges", "stillness", "move", "airtime")]
)
"""`base` is the knot that the station holds. `tick` counts slots since the price moved, by `move`, so all stations
share it. `age` counts those since the last large change, and `swept` those of the sweep. `disturbance` is the variance
that other stations' probes add. `edges` is a fading count of large jumps between holds, and `stillness` the share of
holds that repeat the one before."""

REPEATS = 5
"""The sweep has this many more slots at one fraction, which show the noise."""
SEARCH_SLOTS = 136
"""Where holds repeat exactly, probing ends at this age."""
EXACT = 1e-8
STEPPED, SMOOTH = 0.05, 1e-5
"""The variance of a curve's rough part, in units squared, if it has steps and if it has none."""
LOWEST_STEPS = 0.65
LARGE_JUMP = 0.9
RESHAPING = 0.3
"""The share of the prior that comes back when the level moves by a unit."""
RESTLESS_EDGES, SETTLING_SLOTS = 3.5, 6
NOISE_MEMORY = 24.0
DRIFT = 2e-7
"""The share of the prior that comes back with each hold, so that no belief is for ever."""


class Surveys(NamedTuple):
    """Every follower's survey, a row each, and what they share."""

    seats: NDArray[Any]
    bands: NDArray[Any]
    sweeps: Floats
    """The LICENSED and UNLICENSED rates that the sweep met at each knot, and its number of SAMPLES there."""
    means: Floats
    covariances: Floats
    priors: Floats
    knots: Floats
    """The fractions that are surveyed."""
    turns: int
    """In a cycle, after the hold."""
    crowded: bool
    """Whether stations must share a turn."""


class Survey(NamedTuple):
    """One follower's."""

    seat: Record
    bands: NDArray[Any]
    sweep: Floats
    licensed: Curve
    unlicensed: Curve


@inner
def curves_of(surveys: Surveys, row: int) -> tuple[Curve, Curve]:
    """Only for kernels that count no references, as it counts none for the arrays that it gives."""
    means, covariances = surveys.means[row], surveys.covariances[row]
    return Curve(means[LICENSED], covariances[LICENSED]), Curve(means[UNLICENSED], covariances[UNLICENSED])


@inner
def is_sweeping(own: Survey) -> bool:
    return bool(own.seat.swept < len(own.licensed.mean) + REPEATS)


@inner
def is_restless(own: Survey) -> bool:
    """Whether the unlicensed band jumps to and fro, as beside Wi-Fi."""
    return bool(own.seat.edges > RESTLESS_EDGES)


@inner
def nearest(knots: Floats, fraction: float) -> int:
    best = 0
    for knot in range(len(knots)):
        if abs(knots[knot] - fraction) < abs(knots[best] - fraction):
            best = knot
    return best


@inner
def is_stepped(band: Record) -> bool:
    return bool(band.rough > 10.0 * SMOOTH * band.unit**2)


@inner
def may_carry_nothing(surveys: Surveys, row: int, fraction: float) -> bool:
    """Whether the unlicensed link may be below its lowest step. During the sweep there is no telling."""
    if surveys.seats[row].swept < len(surveys.knots) + REPEATS:
        return True
    believed = surveys.means[row, UNLICENSED, nearest(surveys.knots, fraction)]
    return bool(is_stepped(surveys.bands[row, UNLICENSED]) and believed < LOWEST_STEPS)


@inner
def _watch_noise(band: Record, knot: int, rate: float, floor: float) -> None:
    """A step is clipped, lest a change pass for noise. `floor` is the smallest clip."""
    if band.last_knot == knot + 1:
        band.repeats = min(band.repeats + 1.0, NOISE_MEMORY)
        band.noise += (min((rate - band.last_rate) ** 2 / 2.0, 4.0 * band.noise + floor) - band.noise) / band.repeats
    band.last_knot, band.last_rate = knot + 1, rate


@inner
def _has_stairs(rates: Floats) -> bool:
    """Whether the sweep met a flat between two rises. A ceiling alone is a flat at one end."""
    rose = flat = False
    for knot in range(1, len(rates)):
        if rates[knot] == rates[knot - 1]:
            flat = rose and rates[knot] > 0
        elif flat:
            return True
        else:
            rose = True
    return False


@inner
def _jaggedness(rates: Floats) -> float:
    """The variance of the sweep about a smooth line, over the upper fractions, which lie close in dB."""
    total = largest = count = 0.0
    for knot in range(len(rates) // 3 + 1, len(rates) - 1):
        square = (rates[knot] - (rates[knot - 1] + rates[knot + 1]) / 2.0) ** 2 / 1.5
        total, largest, count = total + square, max(largest, square), count + 1.0
    return (total - largest) / count if count >= 6 else 0.0


@inner
def _fit(own: Survey, curve: Curve, prior: Floats, side: int, noise: float) -> None:
    """Turn one band's sweep into a belief."""
    band, rates, samples = own.bands[side], own.sweep[side], own.sweep[SAMPLES]
    curve.mean[:], curve.covariance[:] = rates[len(rates) // 2], 0.0
    loosen(curve, prior, 4.0 * band.unit**2, band.unit**2, band.rough)
    for knot in range(len(rates)):
        if samples[knot] > 0 and (side == LICENSED or rates[knot] > 0):  # a 0 may be a deferral
            update(curve, knot, rates[knot], noise / samples[knot] + EXACT * band.unit**2)


@inner
def _unit(rates: Floats, width: float) -> float:
    """A weak band's rates move less with the power."""
    highest = 0.3 * width
    for rate in rates:
        highest = max(highest, rate)
    return max(min(highest, width), highest / 7.0)


@inner
def _end_sweep(own: Survey, priors: Floats, ratio: float) -> None:
    licensed, unlicensed = own.bands[LICENSED], own.bands[UNLICENSED]
    licensed.unit, unlicensed.unit = _unit(own.sweep[LICENSED], ratio), _unit(own.sweep[UNLICENSED], 1.0)
    jagged = _jaggedness(own.sweep[LICENSED])
    if licensed.noise > 0.01 * jagged:
        licensed.noise = max(licensed.noise, jagged / 2.0)  # three repeats can understate it by far
    stepped = _has_stairs(own.sweep[LICENSED]) or _has_stairs(own.sweep[UNLICENSED])
    stepped |= jagged - 3.0 * licensed.noise > 2e-3 * licensed.unit**2
    for band in own.bands:
        band.rough = (STEPPED if stepped else SMOOTH) * band.unit**2
    unlicensed.noise, unlicensed.repeats = licensed.noise * (unlicensed.unit / licensed.unit) ** 2, float(REPEATS)
    _fit(own, own.licensed, priors[LICENSED], LICENSED, licensed.noise)
    # Rivals were sweeping too, so the unlicensed samples give no more than an outline.
    _fit(own, own.unlicensed, priors[UNLICENSED], UNLICENSED, unlicensed.noise + (0.3 * unlicensed.unit) ** 2)
    loosen(own.unlicensed, priors[UNLICENSED], unlicensed.unit**2, 0.3 * unlicensed.unit**2, unlicensed.rough)
    own.seat.disturbance, own.seat.stillness = (0.03 * unlicensed.unit) ** 2, 0.5


@inner
def _sweep(own: Survey, knot: int, licensed: float, unlicensed: float) -> None:
    if own.seat.swept == 0:
        own.sweep[:] = 0.0
        for band in own.bands:
            band.noise = band.repeats = band.last_knot = 0.0
        own.seat.age, own.seat.alarm = 0, 0.0
    sweep = own.sweep[:, knot]
    sweep[SAMPLES] += 1.0
    sweep[LICENSED] += (licensed - sweep[LICENSED]) / sweep[SAMPLES]
    sweep[UNLICENSED] += (unlicensed - sweep[UNLICENSED]) / sweep[SAMPLES]
    _watch_noise(own.bands[LICENSED], knot, licensed, math.inf)
    own.seat.swept += 1


@inner
def _learn_licensed(own: Survey, prior: Floats, knot: int, rate: float) -> None:
    """Rates that keep off the curve start a new sweep."""
    band, curve = own.bands[LICENSED], own.licensed
    _watch_noise(band, knot, rate, (0.01 * band.unit) ** 2)
    score = abs(rate - curve.mean[knot]) / math.sqrt(
        max(curve.covariance[knot, knot], 0.0) + band.noise + (0.03 * band.unit) ** 2
    )
    own.seat.alarm = max(own.seat.alarm + min(score, 4.0) - 1.6, 0.0)
    if own.seat.alarm > 9.0:
        own.seat.swept = own.seat.age = 0
    elif score < 4.0:
        if own.seat.tick % 8 == 0:
            loosen(curve, prior, 0.0, DRIFT * band.unit**2, 0.0)
        update(curve, knot, rate, band.noise + EXACT * band.unit**2)


@inner
def _learn_hold(own: Survey, prior: Floats, knot: int, rate: float) -> None:
    """A hold sets the curve's level. The further that moves, the less the curve's shape is trusted."""
    seat, band, curve = own.seat, own.bands[UNLICENSED], own.unlicensed
    moved = band.last_knot != knot + 1
    shift = math.sqrt(max((rate - curve.mean[knot]) ** 2 - 6.0 * band.noise, 0.0)) / band.unit
    if not moved:
        seat.stillness += ((abs(rate - band.last_rate) < 1e-4 * band.unit) - seat.stillness) / 16.0
        restless, level_bits = is_restless(own), max(rate, band.last_rate) / band.unit
        large = LARGE_JUMP if is_stepped(band) else min(max(0.2 * level_bits, 0.05), LARGE_JUMP)
        seat.edges = 0.99 * seat.edges + (shift > large and seat.tick > SETTLING_SLOTS)
        if is_restless(own) and not restless:
            loosen(curve, prior, 0.0, RESHAPING * band.unit**2, 0.0)  # its shape was that of one state of the band
    _watch_noise(band, knot, rate, (0.003 * band.unit) ** 2)
    shape = 0.0 if is_restless(own) else min(shift, 3.0)
    if shape > 0.1 and not moved:
        seat.age = min(seat.age, int(SEARCH_SLOTS - 30.0 * shape))
    # Rivals may have moved when it did, so a hold at a new knot says nothing of the shape.
    level = 100.0 * (shift**2 + moved) * band.unit**2
    loosen(curve, prior, level, (DRIFT + RESHAPING * shape**2) * band.unit**2, min(3.0 * shape, 1.0) * band.rough)
    update(curve, knot, rate, band.noise + EXACT * band.unit**2)


@inner
def probe_noise(own: Survey, crowded: bool) -> float:
    band = own.bands[UNLICENSED]
    return float(max(band.noise, crowded * (own.seat.disturbance - band.noise)) + EXACT * band.unit**2)


@inner
def _learn_probe(own: Survey, knot: int, rate: float, moved_db: float, surveys: Surveys) -> None:
    """`moved_db` is how far the SINR reading is from the hold's, which tells a disturbed probe from a clean one."""
    seat, band, curve = own.seat, own.bands[UNLICENSED], own.unlicensed
    prior, crowded, held = surveys.priors[UNLICENSED], surveys.crowded, min(int(band.last_knot), len(curve.mean)) - 1
    most = 1.1 * max(band.unit, 1.0) * math.log2((1.001 - surveys.knots[knot]) / (1.001 - surveys.knots[held]))
    usual = 2.0 * seat.reading_noise + 1e-6
    noise = band.noise + EXACT * band.unit**2
    noise += (probe_noise(own, crowded) - noise) * min((moved_db**2 + usual) / (seat.reading_disturbance + usual), 50.0)
    if moved_db**2 > 4.0 + 9.0 * usual:
        return
    surprise, expected = rate - curve.mean[knot], max(curve.covariance[knot, knot], 0.0) + noise
    if seat.edges > 0.5:
        # A rate cannot fall with more power, nor rise faster than it. If it seems to, a burst began or ended.
        slack = 3.0 * math.sqrt(noise) + is_stepped(band) * LARGE_JUMP
        if not min(most, 0.0) - slack <= rate - band.last_rate <= max(most, 0.0) + slack:
            return
    if is_restless(own):
        noise += (0.25 * min(abs(most), abs(curve.mean[knot] - curve.mean[seat.base]) + 0.1 * band.unit)) ** 2
    elif surprise**2 > 12.0 * expected:
        # Either the sample or the belief is wrong. Doubt both, and the next probe tells.
        loosen(curve, prior, 0.0, min(surprise**2, band.unit**2), band.rough)
        noise += 0.5 * surprise**2
    update(curve, knot, rate, noise)


@inner
def _note_disturbance(own: Survey, rate: float, moved_db: float) -> None:
    """While a station waits for its turn, it meets the same kind of rivals' probes as its own probes do."""
    seat, band = own.seat, own.bands[UNLICENSED]
    square = min((rate - band.last_rate) ** 2, 4.0 * seat.disturbance + (0.2 * band.unit) ** 2)
    seat.disturbance += (square - seat.disturbance) / 12.0
    seat.reading_disturbance += (min(moved_db**2, 4.0) - seat.reading_disturbance) / 12.0


@in_place
def learn(surveys: Surveys, ratios: Floats, rows: Indices, values: Floats) -> None:
    for at, row in enumerate(rows):
        if not surveys.seats[row].active or not has_rates(values[at], ratios[row]):
            continue
        own = Survey(surveys.seats[row], surveys.bands[row], surveys.sweeps[row], *curves_of(surveys, row))
        knot = nearest(surveys.knots, values[at, FRACTION])
        seat, licensed, unlicensed = own.seat, values[at, LICENSED_RATE], values[at, LICENSED_RATE + 1]
        reading_db = values[at, UNLICENSED_SINR_DB] if has_readings(values[at]) else seat.hold_db
        seat.age, seat.base = seat.age + 1, min(seat.base, len(surveys.knots) - 1)
        if is_sweeping(own):
            _sweep(own, knot, licensed, unlicensed)
            if not is_sweeping(own):
                _end_sweep(own, surveys.priors, ratios[row])
                own.bands[UNLICENSED].last_knot = 0.0
            continue
        _learn_licensed(own, surveys.priors[LICENSED], knot, licensed)
        if seat.deferred:
            continue
        held = own.bands[UNLICENSED].last_knot
        if (seat.tick - 1) % (surveys.turns + 1) == 0 or held == 0:
            _learn_hold(own, surveys.priors[UNLICENSED], knot, unlicensed)
            seat.hold_db = reading_db
        elif held == knot + 1:
            _note_disturbance(own, unlicensed, reading_db - seat.hold_db)
        else:
            _learn_probe(own, knot, unlicensed, reading_db - seat.hold_db, surveys)
