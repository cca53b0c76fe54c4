"""A band's rate against its SINR, for a station whose readings fix its rates but not by Shannon's formula.

A chart is a sorted list of the points that were met. Whatever rivals play, each slot adds a true one. Between points
a station reads the rate hopefully, so it tries what might be better, and the trying ends as the gaps close.
"""

import math

from hetric.core.jit import inner
from hetric.core.pricing.rates import Floats

POINTS = 64
SINR, RATE = range(2)
"""A chart's rows. It has POINTS + 1 places, and the last holds its length and whether it has steps."""
SAME_SINR = 1e-3
SAME_RATE = 2e-3
LARGEST_STEP = 0.75
"""In bit/s/Hz."""


@inner
def _length(chart: Floats) -> int:
    return int(min(chart[SINR, POINTS], POINTS))


@inner
def _place(chart: Floats, sinr: float) -> int:
    """Of the first point above `sinr`."""
    low, high = 0, _length(chart)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if chart[SINR, middle] > sinr else (middle + 1, high)
    return low


@inner
def _drop_dullest(chart: Floats) -> None:
    """Drop the inner point that its neighbours tell most about."""
    sinrs, rates, least, dullest = chart[SINR], chart[RATE], math.inf, 1
    for at in range(1, POINTS - 1):
        before, after = sinrs[at] - sinrs[at - 1], sinrs[at + 1] - sinrs[at]
        news = ((rates[at] - rates[at - 1]) * after + (rates[at + 1] - rates[at]) * before) / (sinrs[at] + 1e-3)
        if news < least:
            least, dullest = news, at
    for at in range(dullest, POINTS - 1):
        sinrs[at], rates[at] = sinrs[at + 1], rates[at + 1]
    sinrs[POINTS] = POINTS - 1


@inner
def plot(chart: Floats, sinr: float, rate: float) -> bool:
    """Add a point. False if it cannot lie on a rising curve with the others, and then it is left out."""
    if _length(chart) == POINTS:
        _drop_dullest(chart)
    sinrs, rates, length, at = chart[SINR], chart[RATE], _length(chart), _place(chart, sinr)
    if (at > 0 and rate < rates[at - 1] - SAME_RATE) or (at < length and rate > rates[at] + SAME_RATE):
        return False
    if at > 0 and sinr - sinrs[at - 1] <= 1e-9 * sinr:
        return bool(rate <= rates[at - 1] + SAME_RATE)
    for later in range(length, at, -1):
        sinrs[later], rates[later] = sinrs[later - 1], rates[later - 1]
    sinrs[at], rates[at], sinrs[POINTS] = sinr, rate, length + 1
    for point in range(1, length):
        if rates[point - 1] == rates[point] < rates[point + 1] and sinrs[point] > (1 + SAME_SINR) * sinrs[point - 1]:
            rates[POINTS] = 1.0
    return True


@inner
def has_steps(chart: Floats) -> bool:
    return bool(chart[RATE, POINTS] > 0)


@inner
def _bend(chart: Floats, at: int) -> float:
    """Minus the second divided difference around a point, or 0 at an end. The origin counts as a point."""
    sinrs, rates = chart[SINR], chart[RATE]
    if not 0 <= at < _length(chart) - 1 or sinrs[at] == 0.0:
        return 0.0
    low_sinr, low = (sinrs[at - 1], rates[at - 1]) if at > 0 else (0.0, 0.0)
    before, after = (
        (rates[at] - low) / (sinrs[at] - low_sinr),
        (rates[at + 1] - rates[at]) / (sinrs[at + 1] - sinrs[at]),
    )
    return float((before - after) / (sinrs[at + 1] - low_sinr))


@inner
def rate_at(chart: Floats, sinr: float, stepped: bool, hopeful: bool) -> float:
    sinrs, rates, length, at = chart[SINR], chart[RATE], _length(chart), _place(chart, sinr * (1.0 + 1e-9))
    low_sinr, low = (sinrs[at - 1], rates[at - 1]) if at > 0 else (0.0, 0.0)
    if sinr <= low_sinr * (1.0 + 1e-9) or (at < length and rates[at] <= low):
        return float(low)
    if at == length:
        rising = hopeful or length < 2 or rates[at - 2] < low or sinrs[at - 2] > 0.8 * low_sinr
        return float(low + rising * math.log2((1.0 + sinr) / (1.0 + low_sinr)) + (stepped and hopeful) * LARGEST_STEP)
    before, after = sinr - low_sinr, sinrs[at] - sinr
    if stepped:
        return float(rates[at] if hopeful or after < before else low)
    one, other = _bend(chart, at - 1), _bend(chart, at)
    bend = 1.5 * max(one, other, 0.0) if hopeful else (one + other) / (2.0 if one and other else 1.0)
    return float(max(min(low + (rates[at] - low) * before / (before + after) + bend * before * after, rates[at]), low))


@inner
def carries_at(chart: Floats, sinr: float) -> bool:
    """Whether the link has carried anything at this SINR or a lower one."""
    at = _place(chart, sinr * (1.0 + 1e-9))
    return bool(at > 0 and chart[RATE, at - 1] > 0)
