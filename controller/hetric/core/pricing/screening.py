"""Which station reports are fit to learn from."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import in_place, inner
from hetric.core.pricing.rates import Floats, Indices
from hetric.core.pricing.reports import ABSENT, FRACTION, RATES, READINGS

POSSIBLE_DB = 150.0
POSSIBLE_BITS_PER_HZ = 50.0
"""What an SNR of 150 dB carries. No radio measures more."""


@inner
def _has(report: Floats, pair: int) -> bool:
    return bool(report[pair] != ABSENT and report[pair + 1] != ABSENT)


@inner
def has_readings(report: Floats) -> bool:
    return bool(abs(report[READINGS]) <= POSSIBLE_DB and abs(report[READINGS + 1]) <= POSSIBLE_DB)


@inner
def has_rates(report: Floats, ratio: float) -> bool:
    most = POSSIBLE_BITS_PER_HZ
    return bool(0.0 <= report[RATES] <= most * ratio and 0.0 <= report[RATES + 1] <= most)


@in_place
def screen(values: Floats, rows: Indices, ratios: Floats, first: int, second: int, possible: NDArray[np.bool_]) -> int:
    """Mark the reports that are possible, and count them. Gives -1 - index of a report to be refused.

    Each is judged by the pair of columns `first`, or if it has neither of those, by `second`.
    """
    count = 0
    for at, row in enumerate(rows):
        report = values[at]
        pair = second if report[first] == ABSENT and report[first + 1] == ABSENT else first
        if not 0.0 <= report[FRACTION] <= 1.0 or not _has(report, pair):
            return -1 - at
        possible[at] = has_readings(report) if pair == READINGS else has_rates(report, ratios[row])
        count += possible[at]
    return count
