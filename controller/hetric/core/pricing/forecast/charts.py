"""A band's rate against its SINR, for a station whose readings fix its rates but not by Shannon's formula.

A chart is a sorted list of the points that were met. Whatever rivals play, each slot adds a true one. Between points
the rate is read hopefully, so a station tries what might be better, and the trying ends as the gaps close.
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
def hoped_rate(chart: Floats, sinr: float, stepped: bool) -> float:
    sinrs, rates, length, at = chart[SINR], chart[RATE], _length(chart), _place(chart, sinr * (1.0 + 1e-9))
    low_sinr, low = (sinrs[at - 1], rates[at - 1]) if at > 0 else (0.0, 0.0)
    if sinr <= low_sinr * (1.0 + 1e-9):
        return float(low)
    if at == length:
        return float(low + math.log2((1.0 + sinr) / (1.0 + low_sinr)) + stepped * LARGEST_STEP)
    if stepped:
        return float(rates[at])
    # Rates bend downward, and most at a ceiling, so the truth lies above the chord, by less in a narrower gap.
    along, gap = (sinr - low_sinr) / (sinrs[at] - low_sinr), 1.0 - low_sinr / sinrs[at]
    return float(low + (rates[at] - low) * along * (1.0 + (1.0 - along) * min(3.0 * gap, 1.0)))
