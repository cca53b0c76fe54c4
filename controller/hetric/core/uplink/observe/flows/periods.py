"""Looks for a rhythm in a flow's last frames.

A periodogram proposes a few periods. The rhythm's own filter then runs over the frames with each, and the best is
kept if it makes them far likelier than a flow with no rhythm does. Silences count for neither.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetric.core.jit import Record, inner, kernel
from hetric.core.uplink.flow_records import FRAME, SOURCE
from hetric.core.uplink.observe.flows.rhythm import advance, expect, match, move, pass_time, skip, start, take
from hetric.core.uplink.records import Table

MIN_FRAMES = 8
MIN_PERIOD = 1.5
MIN_EVIDENCE = 10.0
"""In nats. The search itself finds about 7 in noise."""
PEAKS = 3
SILENCE = 6
"""A gap of so many median gaps."""
MAX_CYCLES = 100
LOWEST, HIGHEST = 0.15, 1.7
"""The frequencies that are tried, over the rate of frames."""

Floats = NDArray[np.float64]


@inner
def _middle(frame: Record) -> float:
    middle: float = (frame.after + frame.by) / 2
    return middle


@inner
def _median(values: Floats) -> float:
    """Sorts `values`, which are few."""
    for at in range(1, len(values)):
        value, place = values[at], at
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value
    return float(values[len(values) // 2])


@inner
def _sharpness(frame: Record, frequency: float) -> float:
    """Close to sinc: what is left of a cycle's phase when it is averaged over the frame's interval."""
    left: float = max(1 - (frequency * (frame.by - frame.after)) ** 2, 0.0) ** 2
    return left


@kernel
def _peaks(frames: Table, lowest: float, highest: float, found: Floats) -> None:
    """The frequencies of the periodogram's highest peaks."""
    step = 1 / (3 * (frames[len(frames) - 1].by - frames[0].after))
    count = int((highest - lowest) / step) + 3
    sums, heights = np.zeros(count, np.complex128), np.zeros(len(found))
    for frame in frames:
        angle = 2 * math.pi * (_middle(frame) - frames[0].after)
        phasor = complex(math.cos(angle * lowest), math.sin(angle * lowest))
        turn = complex(math.cos(angle * step), math.sin(angle * step))
        for at in range(count):
            sums[at] += _sharpness(frame, lowest + at * step) * phasor
            phasor *= turn
    before = here = 0.0
    for at in range(count):
        beyond = sums[at].real ** 2 + sums[at].imag ** 2
        weakest = 0
        for place in range(len(found)):
            weakest = place if heights[place] < heights[weakest] else weakest
        if at > 1 and before < here >= beyond and here > heights[weakest]:
            heights[weakest] = here
            found[weakest] = lowest + step * (at - 1 + (before - beyond) / (2 * (before - 2 * here + beyond)))
        before, here = here, beyond


@inner
def _begin(trial: Record, frames: Table, frequency: float) -> None:
    origin, span = frames[0].after, frames[len(frames) - 1].by - frames[0].after
    across = up = 0.0
    for frame in frames:
        angle, weight = 2 * math.pi * frequency * (_middle(frame) - origin), _sharpness(frame, frequency) + 1e-3
        across, up = across + weight * math.cos(angle), up + weight * math.sin(angle)
    cycles = max(span * frequency, 2.0)
    start(trial, 1 / frequency, origin + (math.atan2(up, across) / (2 * math.pi) + cycles // 2) / frequency, cycles)
    advance(trial, -int(np.rint((trial.next - _middle(frames[0])) * frequency)))


@inner
def _replay(trial: Record, frames: Table, rate: float, silence: float, sizes: Floats) -> tuple[float, int]:
    """The evidence for the rhythm over none, and how many frames it explains. Their sizes go to `sizes`."""
    stray_rate = max(rate - 1 / trial.period, 0.02 * rate)
    evidence = plain = plain_squares = split = split_squares = 0.0
    claimed = 0
    for at in range(len(frames)):
        frame = frames[at]
        width, empty = frame.by - frame.after, max(frame.after - frames[at - 1].until, 0.0) if at else 0.0
        anywhere = min(width / trial.period, 1.0)
        missed = trial.missed + pass_time(trial, frame.after, True)
        chance, skipped, count = match(trial, frame)
        by_chance = 1 - math.exp(-stray_rate * width)
        fits = chance > by_chance / (1 + by_chance) + 0.02 * anywhere
        if empty > silence:
            evidence += math.log(0.7 * chance / anywhere + 0.3) - 0.5
        else:
            evidence += math.log(chance if fits else by_chance) - 2.5 * fits * min(missed + skipped, 3)
            evidence += (rate - stray_rate) * empty - math.log(1 - math.exp(-rate * width))
        if fits:
            skip(trial, skipped, True)
            take(trial, frame, count, chance)
            whole = math.log(max(frame.bytes, 1.0))
            sizes[claimed] = each = whole - math.log(count)
            plain, plain_squares = plain + whole, plain_squares + whole**2
            split, split_squares = split + each, split_squares + each**2
            claimed += 1
        elif empty > silence:
            move(trial, frame.after, frame.by)
    if claimed < MIN_FRAMES:
        return -np.inf, claimed
    # Frames that were seen as one have the size of several, which only the right period explains.
    unexplained = split_squares / claimed - (split / claimed) ** 2 + 0.01
    return evidence + claimed / 2 * math.log(
        (plain_squares / claimed - (plain / claimed) ** 2 + 0.01) / unexplained
    ), claimed


@inner
def _rate(frames: Table, scratch: Floats) -> tuple[float, float, float]:
    """Frames per slot outside silences, by the likelihood of intervals that may hold several; the plain count per
    slot; and the gap that makes a silence.
    """
    for at in range(1, len(frames)):
        scratch[at - 1] = frames[at].by - frames[at - 1].by
    silence = SILENCE * max(_median(scratch[: len(frames) - 1]), 1.0)
    count = empty = wide = span = 0.0
    for at in range(1, len(frames)):
        gap = max(frames[at].after - frames[at - 1].until, 0.0)
        if gap <= silence:
            count, empty, wide = count + 1, empty + gap, wide + frames[at].by - frames[at].after
            span += frames[at].by - frames[at - 1].by
    return count / wide * math.log1p(wide / (empty + wide / count / 2)), count / max(span, 1.0), silence


@inner
def _unit_bytes(frames: Table, scratch: Floats) -> float:
    """The size of one frame: that of which all are multiples, if there is one, or else the median."""
    for at in range(len(frames)):
        scratch[at] = max(frames[at].bytes, 1.0)
    median = _median(scratch[: len(frames)])
    best, most = median, 0.4 * len(frames)
    for at in range(len(frames) - 2):
        if scratch[at + 2] < 1.01 * scratch[at]:  # A size that recurs exactly is of whole frames.
            for parts in range(1, 4):
                unit, multiples = scratch[at + 1] / parts, 0
                for size in scratch[: len(frames)]:
                    multiples += abs(size / unit - max(np.rint(size / unit), 1.0)) < 0.02
                if multiples > most:
                    best, most = unit, multiples + 1.0
            break
    return float(best)


@kernel
def fit(frames: Table, known_period: float, found: Table) -> float:
    """Fit a rhythm to `frames`, oldest first, into `found[0]`. Returns the share that it explains, or 0 for none.

    `known_period`, unless it is 0, is tried too.
    """
    sizes, frequencies, trials = np.empty(len(frames)), np.zeros(PEAKS + 2), np.zeros(1, SOURCE)
    rate, counted, silence = _rate(frames, sizes)
    while (frames[len(frames) - 1].by - frames[0].after) * counted > MAX_CYCLES and len(frames) >= MIN_FRAMES:
        frames = frames[1:]
    if len(frames) < MIN_FRAMES or not 0 < counted < 1 or frames[len(frames) - 1].by <= frames[0].until:
        return 0.0
    _peaks(frames, LOWEST * counted, min(HIGHEST * counted, 1 / MIN_PERIOD), frequencies[:PEAKS])
    unit, units = _unit_bytes(frames, sizes), 0.0
    for frame in frames[1:]:
        units += frame.bytes / unit
    # Where nearly every grant finds a frame, the periodogram sees little but the grants. The bytes still count them.
    frequencies[PEAKS] = units / (frames[len(frames) - 1].until - frames[0].until)
    frequencies[PEAKS + 1] = 1 / known_period if known_period else 0.0
    best, share, trial = MIN_EVIDENCE, 0.0, trials[0]
    for frequency in frequencies:
        if not 0 < frequency <= 1 / MIN_PERIOD:
            continue
        _begin(trial, frames, frequency)
        trial.next_bytes = unit
        evidence, claimed = _replay(trial, frames, rate, silence, sizes)
        if evidence > best and trial.period >= MIN_PERIOD:
            best, share = evidence, claimed / len(frames)
            trial.size = _median(sizes[:claimed])
            trial.size_spread = (trial.size - sizes[claimed // 6]) / 0.97  # The upper side may hold other frames too.
            trial.samples, trial.faults, trial.gap = MIN_FRAMES, 0.0, 0.0
            expect(trial, frames[len(frames) - 1].by)
            found[0] = trial
    return share


def period_of(times: ArrayLike, sizes: ArrayLike, resolution: float) -> float | None:
    """The period of frames whose times are known to within `resolution`, in the same unit. None without a rhythm."""
    by = np.asarray(times, float) / resolution
    frames, found = np.zeros(len(by), FRAME), np.zeros(1, SOURCE)
    frames["after"], frames["by"], frames["until"], frames["bytes"] = by - 1, by, by, sizes
    return float(found["period"][0]) * resolution if len(by) >= MIN_FRAMES and fit(frames, 0.0, found) else None
