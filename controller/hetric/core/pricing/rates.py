"""The game's formulas. Each takes numbers or arrays, and gives bit/s per hertz of the unlicensed band."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import inner, kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Value = TypeVar("Value", float, Floats)


@kernel
def linear[Value: (float, Floats)](db: Value) -> Value:
    ratio: Value = np.exp(db * 0.23025850929940458)
    return ratio


@kernel
def band_rate[Value: (float, Floats)](share: Value | float, snr: Value, width: Value | float) -> Value:
    """width * log2(1 + share * snr / width), for `share` of the power on a band `width` times the unlicensed one."""
    rate: Value = width * np.log2(1.0 + share * snr / width)
    return rate


@inner
def add_rates(
    means: Floats, weight: float, fractions: Floats, start: float, sign: float, snr: float, width: float
) -> None:
    """Move each fraction's mean toward its rate, with the share `start + sign * fraction` of the power."""
    for choice in range(len(fractions)):
        means[choice] += weight * (band_rate(start + sign * fractions[choice], snr, width) - means[choice])
