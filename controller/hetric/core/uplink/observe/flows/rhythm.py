"""Follows one rhythm: frames at `next + k * period`, each off by a normal jitter, seen only as "after a, by b".

The belief about `next` and `period` is normal. A frame weighs it by `Z = Phi((b - next) / s) - Phi((a - next) / s)`,
where `s^2` is the variance of `next` plus the jitter's, and the mean and the covariance are matched to the product
through the first two derivatives of `log Z`. The jitter is one of ten levels, each with its own chance.

A frame that is only known to have come *by* a slot pushes the belief earlier, until an earlier grant is worth trying.
So the rhythm explores by itself, and follows a drifting clock either way.
"""

import math

import numpy as np

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.flow_records import JITTERS
from hetric.core.uplink.forecast import below

LEVELS = 0.1 * 1.8 ** np.arange(JITTERS)
"""Deviations of the jitter, in slots."""
JITTER_FORGETTING = 0.002
PHASE_WANDER = 2e-5
"""The variance that a phase gains in a slot."""
PERIOD_WANDER = 1.5e-5
"""The share by which a period may change in a frame."""

ON_TIME, MOVED, ABSENT = range(3)
PRIOR_TALLY = np.array([50, 0.1, 0.5, 1, 0.5, 1, 0.3, 0.3, 20])
TALLY_MEMORY = 1000
FAULT_MEMORY = 16
BIAS_MEMORY, MAX_BIAS = 10, 0.6
SIZE_MEMORY = 32
MIN_KEY_GAP, MAX_KEY_RATIO = 4, 20


@inlined
def _density(z: float) -> float:
    return 0.0 if abs(z) > 5 else math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@inner
def start(rhythm: Record, period: float, at: float, frames: float) -> None:
    """A rough belief, from a fit over so many `frames` with one at the time `at`, in their middle."""
    rhythm.period, rhythm.next = period, at
    rhythm.next_variance, rhythm.covariance = (period / 6) ** 2, 0.0
    rhythm.period_variance = (period / frames / 5) ** 2
    rhythm.index = rhythm.missed = rhythm.key_gap = rhythm.key_doubts = rhythm.odd_sizes = 0
    rhythm.moved_index = rhythm.key_index = -(2**30)
    rhythm.bias = rhythm.doubt = rhythm.faults = rhythm.key_bytes = 0.0
    for level in range(JITTERS):
        rhythm.jitters[level] = level == 0 or LEVELS[level] < period / 4
    for entry in range(len(PRIOR_TALLY)):
        rhythm.tally[entry] = 0.0
    _settle_jitter(rhythm)


@inner
def _settle_jitter(rhythm: Record) -> None:
    total = variance = 0.0
    for level in range(JITTERS):
        total += rhythm.jitters[level]
    for level in range(JITTERS):
        if rhythm.jitters[level] > 0 or LEVELS[level] < rhythm.period / 4:
            rhythm.jitters[level] = rhythm.jitters[level] / total + JITTER_FORGETTING / JITTERS
            variance += rhythm.jitters[level] * LEVELS[level] ** 2
    rhythm.jitter = variance
    rhythm.spread = math.sqrt(rhythm.next_variance + variance)


@inner
def advance(rhythm: Record, frames: int) -> None:
    rhythm.next += frames * rhythm.period
    rhythm.index += frames
    grown = frames * (2 * rhythm.covariance + frames * rhythm.period_variance)
    rhythm.next_variance = max(rhythm.next_variance + grown + abs(frames) * rhythm.period * PHASE_WANDER, 1e-6)
    rhythm.covariance += frames * rhythm.period_variance
    rhythm.period_variance += abs(frames) * (rhythm.period * PERIOD_WANDER) ** 2
    if frames > 0 and rhythm.next_variance > rhythm.period**2 / 4:  # The phase is lost, and cannot be more so.
        rhythm.next_variance, rhythm.covariance = rhythm.period**2 / 4, 0.0
    rhythm.spread = math.sqrt(rhythm.next_variance + rhythm.jitter)


@inlined
def _state(missed: int) -> int:
    """Where the tally starts for what follows so many misses."""
    return 0 if missed == 0 else 3 if missed < 3 else 6


@inner
def odds(rhythm: Record, missed: int) -> tuple[float, float, float]:
    """The chances that a frame is on time, comes with a new phase, or does not come, after so many that did not."""
    at = _state(missed)
    on_time = rhythm.tally[at] + PRIOR_TALLY[at]
    moved = rhythm.tally[at + MOVED] + PRIOR_TALLY[at + MOVED]
    absent = rhythm.tally[at + ABSENT] + PRIOR_TALLY[at + ABSENT]
    total = on_time + moved + absent
    return on_time / total, moved / total, absent / total


@inner
def _tally(rhythm: Record, outcome: int, times: int) -> None:
    at = _state(rhythm.missed)
    for entry in range(at, at + 3):
        rhythm.tally[entry] *= max(1 - times / TALLY_MEMORY, 0.0)
    rhythm.tally[at + outcome] += min(times, TALLY_MEMORY)
    if outcome != ABSENT:
        rhythm.faults += (outcome == MOVED) + (0 < rhythm.missed < 3) * 0.7 - rhythm.faults / FAULT_MEMORY
    rhythm.missed = rhythm.missed + times if outcome == ABSENT else 0


@inner
def skip(rhythm: Record, frames: int, watched: bool) -> None:
    """Pass over frames that were not seen. They count as absent only if the buffer was `watched`."""
    if watched:
        for _ in range(min(frames, 3)):
            _tally(rhythm, ABSENT, 1)
        if frames > 3:
            _tally(rhythm, ABSENT, frames - 3)
    advance(rhythm, frames)


@inner
def pass_time(rhythm: Record, until: float, watched: bool) -> int:
    """Give up the frames that would have come by `until`. Returns how many."""
    grace = min(max(3.5 * rhythm.spread, rhythm.period / 2), rhythm.period) if watched else rhythm.spread
    frames = int(max((until - rhythm.next - grace) // rhythm.period + 1, 0.0))
    if frames:
        skip(rhythm, frames, watched)
    return frames


@inner
def _within(rhythm: Record, after: float, by: float) -> float:
    """The chance that the next frame comes in that time, with a heavier tail than the belief's own."""
    after, by, spread = after - rhythm.next, by - rhythm.next, rhythm.spread
    wide = 2.5 * spread
    return 0.97 * (below(by / spread) - below(after / spread)) + 0.03 * (below(by / wide) - below(after / wide))


@inlined
def _first_by(rhythm: Record, frame: Record, count: int) -> float:
    """The latest time of the first of `count` frames that were seen as one."""
    by: float = min(frame.by, frame.until - (count - 1) * rhythm.period)
    return by


@inner
def match(rhythm: Record, frame: Record) -> tuple[float, int, int]:
    """How well a frame fits: the chance, the rhythm's frames that were skipped first, and how many of them it is."""
    period, margin, after = rhythm.period, min(3 * rhythm.spread, rhythm.period / 2), frame.after
    skipped = int(0.3 * _within(rhythm, after - period, frame.by - period) > _within(rhythm, after, frame.by))
    skipped = skipped if after > rhythm.next else 0
    span = frame.until - rhythm.next - skipped * period
    surely, possibly = (span - margin) // period + 1, (span + margin) // period + 1
    count = int(max(min(np.rint(frame.bytes / rhythm.next_bytes), possibly, 1000.0), 1.0))
    if surely > count:
        skipped += int(surely) - count
    chance = _within(rhythm, after - skipped * period, _first_by(rhythm, frame, count) - skipped * period)
    return max(chance, 0.0), skipped, count


@inner
def _weigh(rhythm: Record, after: float, by: float) -> None:
    total = slope = curvature = 0.0
    for level in range(JITTERS):
        weight = rhythm.jitters[level]
        if weight > 0:
            spread = math.sqrt(rhythm.next_variance + LEVELS[level] ** 2)
            low, high = (after - rhythm.next) / spread, (by - rhythm.next) / spread
            at_low, at_high = _density(low), _density(high)
            rhythm.jitters[level] = weight * (below(high) - below(low) + 1e-5)
            total += rhythm.jitters[level]
            slope += weight * (at_low - at_high) / spread
            curvature += weight * (low * at_low - high * at_high) / spread**2
    slope /= total
    variance, covariance = rhythm.next_variance, rhythm.covariance
    curvature = min(max(curvature / total - slope**2, -0.98 / variance), 1 / variance)
    rhythm.next += variance * slope
    rhythm.period += min(max(covariance * slope, -rhythm.period / 20), rhythm.period / 20)
    rhythm.next_variance += curvature * variance**2
    rhythm.covariance += curvature * variance * covariance
    rhythm.period_variance = max(rhythm.period_variance + curvature * covariance**2, 0.0)
    # Frames that keep falling to one side are not jitter: the belief is wrong, and too sure of itself.
    rhythm.bias += (min(max(slope * rhythm.spread, -2.0), 2.0) - rhythm.bias) / BIAS_MEMORY
    if abs(rhythm.bias) > MAX_BIAS:
        rhythm.next_variance += rhythm.spread**2
        rhythm.period_variance += (rhythm.spread / 100) ** 2
        rhythm.bias /= 2
    _settle_jitter(rhythm)


@inner
def take(rhythm: Record, frame: Record, count: int, chance: float) -> float:
    """Learn from `count` frames on time, the first of them the next. Returns the likely time of that one."""
    after, by = frame.after, _first_by(rhythm, frame, count)
    if count > 1:
        after = max(after, frame.until - count * rhythm.period)
    if by > after:
        _weigh(rhythm, after, by)
    anywhere = rhythm.doubt * min(max(by - after, 0.0) / rhythm.period, 1.0)
    rhythm.doubt = anywhere / (anywhere + (1 - rhythm.doubt) * chance + 1e-12)
    _tally(rhythm, ON_TIME, 1)
    rhythm.doubt = min(rhythm.doubt + odds(rhythm, 0)[MOVED], 0.3)
    at: float = min(max(rhythm.next, after), by)
    advance(rhythm, count)
    return at


@inner
def move(rhythm: Record, after: float, by: float) -> None:
    """Take a frame as the first with a new phase. The period, the jitter and the sizes stay."""
    after = max(after, by - rhythm.period)
    _tally(rhythm, MOVED, 1)
    rhythm.next, rhythm.next_variance = (after + by) / 2, (by - after) ** 2 / 10 + rhythm.jitter
    rhythm.covariance = rhythm.doubt = 0.0
    # A period that is a little wrong shows as one move after another.
    rhythm.period_variance += min((by - after) / max(rhythm.index - rhythm.moved_index, 50), rhythm.period) ** 2 / 16
    rhythm.moved_index = rhythm.index
    advance(rhythm, 1)


@inner
def learn_size(source: Record, size: float) -> None:
    """`size` is a logarithm."""
    source.samples += 1
    step = 1 / min(source.samples, SIZE_MEMORY)
    deviation = size - source.size
    source.size += step * deviation
    source.size_spread = math.sqrt((1 - step) * (source.size_spread**2 + step * deviation**2))


@inner
def learn_frame(rhythm: Record, size_bytes: float, index: int) -> None:
    """Learn the size of a rhythm's frame. One that is far too large is a key frame, and three odd ones are a change."""
    size = math.log(max(size_bytes, 1.0))
    deviation, usual = size - rhythm.size, 3 * rhythm.size_spread + 0.05
    is_key = max(usual, math.log(1.5)) < deviation < math.log(MAX_KEY_RATIO)
    rhythm.odd_sizes = rhythm.odd_sizes + 1 if abs(deviation) > usual else 0
    gap = index - rhythm.key_index
    if rhythm.odd_sizes >= 3:
        rhythm.size, rhythm.samples, rhythm.odd_sizes = size, 4, 0
    elif deviation >= math.log(MAX_KEY_RATIO):  # It came with a frame of another kind.
        return
    elif not is_key:
        learn_size(rhythm, rhythm.size + min(max(deviation, -usual), usual))
        if rhythm.key_gap and gap % rhythm.key_gap == 0:
            rhythm.key_doubts = min(rhythm.key_doubts + 1, 2)
    elif gap >= MIN_KEY_GAP:
        if rhythm.key_gap and gap % rhythm.key_gap == 0:
            rhythm.key_doubts = 0
        elif rhythm.key_bytes:
            rhythm.key_gap, rhythm.key_doubts = gap, 2 * (rhythm.key_gap > 0)
        rhythm.key_bytes += (size_bytes - rhythm.key_bytes) / (3 if rhythm.key_bytes else 1)
        rhythm.key_index = index


@inner
def expect(rhythm: Record, known_at: float) -> None:
    """Renew the forecast, given that the next frame had not come by `known_at`."""
    on_time, moved, absent = odds(rhythm, rhythm.missed)
    moved += rhythm.doubt
    waiting = on_time * below((rhythm.next - known_at) / rhythm.spread)
    total = waiting + moved + absent
    rhythm.first, rhythm.flat = on_time / total, moved / total / rhythm.period
    after_one, after_none = odds(rhythm, 0)[ON_TIME], odds(rhythm, rhythm.missed + 1)[ON_TIME]
    rhythm.later = (waiting * after_one + (moved + absent) * after_none) / total
    key_due = rhythm.key_gap and rhythm.key_doubts < 2 and (rhythm.index - rhythm.key_index) % rhythm.key_gap == 0
    rhythm.next_bytes = rhythm.key_bytes if key_due else math.exp(rhythm.size)
