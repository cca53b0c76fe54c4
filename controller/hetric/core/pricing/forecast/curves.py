"""A band's rate at each of a station's fractions, learned from samples by a Kalman filter.

The state is the rate at each knot. The prior says that rates vary smoothly with the band's power in dB, so that one
sample also tells of its neighbours. A rough part is added for radios whose rates come in steps.
"""

from typing import NamedTuple

import numpy as np

from hetric.core.jit import inner
from hetric.core.pricing.rates import Floats

SMOOTH_DB, SMOOTH_BITS = 14.0, 1.5
SLOPE_BITS_PER_DB = 0.25
STEP_DB = 1.0
"""About how far a step's effect reaches."""
SMOOTH, ROUGH = range(2)


class Curve(NamedTuple):
    mean: Floats
    covariance: Floats


def priors(shares: Floats) -> Floats:
    """The SMOOTH and the ROUGH covariance of the rates at these shares of the power, for a band like Shannon's."""
    share_db = 10 * np.log10(shares + 0.005)
    apart_db, centred_db = np.abs(share_db[:, None] - share_db), share_db - share_db.mean()
    reach = np.sqrt(3) * apart_db / SMOOTH_DB
    matern = SMOOTH_BITS**2 * (1 + reach) * np.exp(-reach)
    return np.array([matern + SLOPE_BITS_PER_DB**2 * np.outer(centred_db, centred_db), np.exp(-apart_db / STEP_DB)])


@inner
def loosen(curve: Curve, prior: Floats, level: float, smooth: float, rough: float) -> None:
    """Add doubt: a variance of the whole curve's level, and multiples of each part of the prior."""
    for one in range(len(curve.mean)):
        for other in range(len(curve.mean)):
            shape = smooth * prior[SMOOTH, one, other] + rough * prior[ROUGH, one, other]
            curve.covariance[one, other] += level + shape


@inner
def update(curve: Curve, knot: int, rate: float, noise: float) -> None:
    """Take in a sample whose error has the variance `noise`."""
    mean, covariance = curve
    own = max(covariance[knot, knot], 0.0)
    total, surprise = own + noise + 1e-9 * own, rate - mean[knot]
    for one in range(len(mean)):
        if one != knot:
            gain = covariance[one, knot] / total
            mean[one] += gain * surprise
            for other in range(len(mean)):
                if other != knot:
                    covariance[one, other] -= gain * covariance[knot, other]
    mean[knot] += own / total * surprise
    for one in range(len(mean)):
        covariance[one, knot] = covariance[knot, one] = covariance[one, knot] * (1.0 - own / total)


@inner
def gap_covariance(curve: Curve, one: int, other: int, base: int) -> float:
    """Of the rates at two knots, each less that at `base`."""
    covariance = curve.covariance
    return float(covariance[one, other] - covariance[one, base] - covariance[base, other] + covariance[base, base])
