"""Whether a follower goes by its readings and Shannon's formula, or by the rates that it achieves.

The formula rates every fraction at once, so it is kept for as long as the reported rates bear it out.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, in_place, inner
from hetric.core.pricing.forecast.charts import POINTS, SINR, carries_at, has_steps, plot
from hetric.core.pricing.forecast.deferrals import airtime, note_slot
from hetric.core.pricing.forecast.readings import JUST_CHARTED, Tables
from hetric.core.pricing.forecast.survey import REPEATS, Surveys, may_carry_nothing
from hetric.core.pricing.rates import Floats, Indices, band_rate, linear
from hetric.core.pricing.reports import FRACTION, LICENSED_RATE, LICENSED_SNR_DB
from hetric.core.pricing.screening import has_rates, has_readings

ERROR = np.dtype([("mean_db", "f8"), ("square", "f8")])
"""Of a band's reported rate over the formula's."""
TRUST = np.dtype(
    [(name, "f8") for name in ("samples", "lacking", "reports", "snr_db", "strays")]
    + [("licensed", ERROR), ("unlicensed", ERROR)]
)
"""`lacking` counts the reports in a row without what the follower goes by."""

TOLERANCE_DB = 0.06
MEMORY = 128.0
SPOT_CHECK_REPORTS = 5
"""A formula that has held for MEMORY reports is checked only this often."""
FIRST_SAMPLES = 3
LACKING_REPORTS = 8
ALWAYS_CARRIES = 2.0
"""Above this SINR any radio with traffic carries some."""
STRAYS = 2.5
"""A fading count of points that did not fit the charts. Past this, readings do not fix the rates."""


@inner
def _disagrees(error: Record, rate: float, expected: float, width: float, samples: float) -> bool:
    ratio = (rate + 0.1 * width) / (expected + 0.1 * width)
    error_db = 8.686 * (ratio - 1.0) / (ratio + 1.0)  # 10 log10(ratio) near 1, and bounded far from it
    error.mean_db += (error_db - error.mean_db) / samples
    error.square += (error_db**2 - error.square) / samples
    deviation = math.sqrt(max(error.square - error.mean_db**2, 0.0) / samples)
    return bool(abs(error.mean_db) > TOLERANCE_DB + (3.5 + 12.0 / samples) * deviation)


@inner
def _is_idle(report: Floats, ratio: float) -> bool:
    """A station that carried nothing over good links had nothing to send."""
    if report[LICENSED_RATE] + report[LICENSED_RATE + 1] > 0.0:
        return False
    licensed = report[FRACTION] * linear(report[LICENSED_SNR_DB]) / ratio
    return bool(max(licensed, (1.0 - report[FRACTION]) * linear(report[LICENSED_SNR_DB + 1])) > ALWAYS_CARRIES)


@inner
def _formula_fails(trust: Record, report: Floats, ratio: float) -> bool:
    if trust.samples >= MEMORY and trust.reports % SPOT_CHECK_REPORTS != 0:
        return False
    licensed, unlicensed, fraction = report[LICENSED_RATE], report[LICENSED_RATE + 1], report[FRACTION]
    expected_licensed = band_rate(fraction, linear(report[LICENSED_SNR_DB]), ratio)
    expected_unlicensed = band_rate(1.0 - fraction, linear(report[LICENSED_SNR_DB + 1]), 1.0)
    trust.samples = min(trust.samples + 1.0, MEMORY)
    fails = _disagrees(trust.licensed, licensed, expected_licensed, ratio, trust.samples)
    if unlicensed > 0.0:
        fails |= _disagrees(trust.unlicensed, unlicensed, expected_unlicensed, 1.0, trust.samples)
    return bool(fails and trust.samples >= FIRST_SAMPLES)


@inner
def _plot(trust: Record, charts: Floats, report: Floats, ratio: float, deferred: bool) -> None:
    fraction, snr, sinr = report[FRACTION], linear(report[LICENSED_SNR_DB]), linear(report[LICENSED_SNR_DB + 1])
    fits = plot(charts[0], fraction * snr / ratio, report[LICENSED_RATE] / ratio)
    if not deferred:
        fits &= plot(charts[1], (1.0 - fraction) * sinr, report[LICENSED_RATE + 1])
    trust.strays = 0.98 * trust.strays + (not fits)


@inner
def _watch_readings(trust: Record, survey: Record, snr_db: float) -> None:
    step_db, trust.snr_db = snr_db - trust.snr_db, snr_db
    square = min(step_db**2 / 2.0, 4.0 * survey.reading_noise + 0.25) * (trust.reports > 1)
    survey.reading_noise += (square - survey.reading_noise) / min(trust.reports, 16.0)


@inner
def _is_charted(trust: Record, charts: Floats) -> bool:
    """Whether a sweep's points all fit. Noise in the readings would have put the repeats at its end out of order."""
    return bool(trust.strays == 0 and charts[0, SINR, POINTS] > 1)


@inner
def _begin_survey(trust: Record, seat: Record, survey: Record, charts: Floats) -> None:
    survey.active, survey.swept, survey.age, seat.charted = 1, 0, 0, 0
    trust.samples = trust.lacking = 0.0
    charts[:] = 0.0


@inner
def _has_deferred(tables: Tables, surveys: Surveys, row: int, report: Floats) -> bool:
    """Whether the unlicensed band carried nothing although the link could have."""
    if report[LICENSED_RATE + 1] > 0.0 or report[FRACTION] == 1.0:
        return False
    if surveys.seats[row].active:
        return not may_carry_nothing(surveys, row, report[FRACTION])
    if not has_readings(report):
        return False
    sinr, charts = (1.0 - report[FRACTION]) * linear(report[LICENSED_SNR_DB + 1]), tables.charts[row]
    if sinr > ALWAYS_CARRIES or carries_at(charts[1], sinr):
        return True
    if tables.seats[row].charted:
        return not (has_steps(charts[0]) or has_steps(charts[1]) or report[LICENSED_RATE] == 0.0)
    return bool(tables.seats[row].snr.steps >= FIRST_SAMPLES)  # the formula has held, so the radio has no steps


@in_place
def sort(trusts: NDArray[Any], tables: Tables, surveys: Surveys, rows: Indices, values: Floats) -> bool:
    """Put each follower on the footing that its report calls for. Says whether any of them surveys."""
    surveying = False
    for at, row in enumerate(rows):
        trust, seat, survey, report = trusts[row], tables.seats[row], surveys.seats[row], values[at]
        ratio, charts = tables.ratios[row], tables.charts[row]
        rates, readings = has_rates(report, ratio), has_readings(report)
        trust.reports, survey.tick = trust.reports + 1.0, survey.tick + 1
        trust.lacking = 0.0 if (rates if survey.active else readings) else trust.lacking + 1.0
        if readings:
            _watch_readings(trust, survey, report[LICENSED_SNR_DB])
        idle = rates and readings and _is_idle(report, ratio)
        deferred = rates and not idle and _has_deferred(tables, surveys, row, report)
        note_slot(seat.deferrals, deferred)
        survey.airtime, survey.deferred = airtime(seat.deferrals), deferred
        if trust.lacking >= min(trust.reports, LACKING_REPORTS):
            if survey.active:
                survey.active, trust.lacking = 0, 0.0
            else:
                _begin_survey(trust, seat, survey, charts)
        elif rates and readings and not idle:
            if survey.active and survey.swept == len(surveys.knots) + REPEATS - 1 and _is_charted(trust, charts):
                survey.active, seat.charted = 0, JUST_CHARTED
            if seat.charted or (survey.active and survey.swept < len(surveys.knots) + REPEATS):
                _plot(trust, charts, report, ratio, deferred or (survey.active and report[LICENSED_RATE + 1] == 0))
            if not survey.active and (trust.strays > STRAYS if seat.charted else _formula_fails(trust, report, ratio)):
                _begin_survey(trust, seat, survey, charts)
        surveying |= survey.active != 0
    return surveying
