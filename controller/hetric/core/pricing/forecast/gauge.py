"""Telling noise from change in one station's readings, with no setting for how noisy they are.

A gauge follows one kind of reading, in dB. It measures the noise from the steps between readings. A level is the mean
of the readings under one condition, such as one price. Two CUSUM tests, for large shifts and for small, decide when a
level has moved. They ask for more evidence the more readings a restart would throw away, so exact readings are followed
at once and fading ones are averaged for as long as they allow.
"""

import math

import numpy as np

from hetric.core.jit import Record, inner

LEVEL = np.dtype([("mean_db", "f8"), ("count", "f8"), ("doubt", "f8")])
"""`doubt` is a variance in dB squared, for changes seen elsewhere since the level was last measured."""
GAUGE = np.dtype(
    [(name, "f8") for name in ("variance", "steps", "last_db", "step_db", "pending_db", "run_db", "run", "stay")]
    + [(name, "f8") for name in ("rise", "fall", "slow_rise", "slow_fall")]
)
"""The run is the readings since the last shift, under any condition. `stay` counts those under the present one.
`pending_db` is a shift that has yet to play out: an outlier awaiting a second reading, or a change just seen."""

FLOOR_DB = 0.002
"""Readings are never taken to be more exact than this."""
OUTLIER = 6.0
"""In standard deviations. Rayleigh fading goes past it once in 4,000 readings."""
STEADY_READINGS = 4
LARGE_DB = 6.0
"""A shift beyond this is taken for a change even if the level was not yet steady."""
FIRST_STEPS = 6
NOISE_MEMORY = 100.0
LEVEL_MEMORY = 50_000.0
FAST_SHIFT, SLOW_SHIFT = 0.6, 0.15
"""What each CUSUM forgives in a reading, in standard deviations."""


@inner
def variance(gauge: Record) -> float:
    return float(max(gauge.variance, FLOOR_DB**2))


@inner
def uncertainty(gauge: Record, level: Record) -> float:
    """The variance of a level's mean, which must have been measured."""
    return float(variance(gauge) / level.count + level.doubt)


@inner
def _watch_noise(gauge: Record, reading_db: float) -> None:
    step_db = reading_db - gauge.last_db if gauge.stay > 0 else 0.0
    if gauge.stay > 0:
        gauge.steps += 1.0
        sample = step_db**2 / 2.0
        if gauge.steps > 3:
            # Clipping keeps a real shift from passing for noise. A steady reading that steps out and straight back is
            # noise all the same: a rounded one does that, too seldom to get past the clip.
            flicker = min(-step_db * gauge.step_db, 2.0) if gauge.run >= STEADY_READINGS else 0.0
            sample = max(min(sample, 9.0 * variance(gauge)), flicker)
        gauge.variance += (sample - gauge.variance) / min(gauge.steps, NOISE_MEMORY)
        quiet = max(step_db**2, gauge.step_db**2)
        if 2 <= gauge.steps <= FIRST_STEPS and 100.0 * quiet < gauge.variance:
            gauge.variance = quiet  # one of the first steps, which are not clipped, was a change and not noise
    gauge.last_db, gauge.step_db = reading_db, step_db
    gauge.stay += 1.0


@inner
def _has_shifted(gauge: Record, score: float) -> bool:
    evidence = 1.5 + 3.0 * math.log(max(gauge.run, 1.0))
    if gauge.run >= STEADY_READINGS:
        score = min(max(score, -0.6 * evidence - FAST_SHIFT), 0.6 * evidence + FAST_SHIFT)  # one glitch is not enough
    gauge.rise = max(gauge.rise + score - FAST_SHIFT, 0.0)
    gauge.fall = max(gauge.fall - score - FAST_SHIFT, 0.0)
    gauge.slow_rise = max(gauge.slow_rise + score - SLOW_SHIFT, 0.0)
    gauge.slow_fall = max(gauge.slow_fall - score - SLOW_SHIFT, 0.0)
    slow = max(gauge.slow_rise, gauge.slow_fall) * SLOW_SHIFT / FAST_SHIFT
    return bool(max(gauge.rise, gauge.fall, slow) > evidence)


@inner
def restart_run(gauge: Record) -> None:
    gauge.run = gauge.rise = gauge.fall = gauge.slow_rise = gauge.slow_fall = 0.0


@inner
def observe(gauge: Record, level: Record, reading_db: float) -> tuple[float, float]:
    """Take in a reading. Gives its weight in the run's mean, and the shift in dB if a steady level has just moved."""
    _watch_noise(gauge, reading_db)
    deviation = math.sqrt(variance(gauge))
    if gauge.stay == 1 and abs(reading_db - gauge.run_db) > OUTLIER * deviation:
        restart_run(gauge)
    shift_db = 0.0
    gauge.pending_db *= 0.4 if abs(gauge.pending_db) > 0.05 else 0.0
    if level.count > 0 and level.doubt > 0:
        level.count = variance(gauge) / uncertainty(gauge, level)
    elif level.count > 0:
        score = (reading_db - level.mean_db) / (deviation * math.sqrt(1.0 + 1.0 / level.count))
        if _has_shifted(gauge, score):
            if max(gauge.run, gauge.stay - 2) >= STEADY_READINGS or (abs(score) - OUTLIER) * deviation > LARGE_DB:
                shift_db = gauge.pending_db = reading_db - level.mean_db
            level.count = 0.0
            restart_run(gauge)
        elif abs(score) > OUTLIER:
            gauge.pending_db = reading_db - level.mean_db
            return 0.0, 0.0
    level.doubt = 0.0
    level.count = min(level.count + 1.0, LEVEL_MEMORY)
    level.mean_db += (reading_db - level.mean_db) / level.count
    gauge.run = min(gauge.run + 1.0, LEVEL_MEMORY)
    gauge.run_db += (reading_db - gauge.run_db) / gauge.run
    return 1.0 / gauge.run, shift_db
