"""Gives each frame of a flow to the rhythm that explains it, or to the strays, and looks for rhythms among those."""

import math

import numpy as np

from hetric.core.jit import Record, inner, kernel
from hetric.core.uplink.flow_records import FRAME, FRAMES, RHYTHMS, SOURCE, Flows
from hetric.core.uplink.observe.flows.periods import MIN_FRAMES, fit
from hetric.core.uplink.observe.flows.rhythm import (
    MOVED,
    ON_TIME,
    expect,
    learn_frame,
    learn_size,
    match,
    move,
    odds,
    pass_time,
    skip,
    take,
)
from hetric.core.uplink.records import Table

ALL, STRAYS = range(2)
"""A flow's two rings of frames."""
MAX_FAULTS = 5.0
MISSED_PER_FRAME, MAX_MISSED = 20, 3000
"""A rhythm is kept through a silence of so many periods for each frame that it has had, and at most so many."""
SUSPECT_SPREAD = 0.2
"""Sizes that vary this much may be those of several frames at a shorter period."""
ONE_RHYTHM_SHARE = 0.96
GAP_MEMORY = 16
ERROR_MEMORY = 200
MAX_PATIENCE = 32


@inner
def pass_until(sources: Table, until: float, watched: bool) -> None:
    """Nothing new had come by `until`, or nothing that could be told if the buffer was not `watched`."""
    for place in range(RHYTHMS):
        rhythm = sources[place]
        if rhythm.period:
            pass_time(rhythm, until, watched)
            expect(rhythm, until)
            if rhythm.faults > MAX_FAULTS or rhythm.missed > min(MISSED_PER_FRAME * rhythm.samples, MAX_MISSED):
                rhythm.period = rhythm.flat = 0.0
    rest = sources[RHYTHMS]
    if rest.samples:
        # The longer the silence, the lower the rate; and sooner beside a rhythm, whose strays are mostly accidents.
        trust = min(rest.samples, 1.0 if sources[0].period or sources[1].period else 8.0)
        rest.flat = trust / (trust * rest.gap + max(until - rest.last_at, 0.0))


@inner
def _could_be(rhythm: Record, size_bytes: float) -> bool:
    """Whether there are bytes enough for one of its frames."""
    return bool(math.log(max(size_bytes, 1.0)) > rhythm.size - 3 * rhythm.size_spread - 0.5)


@inner
def _most_bytes(rhythm: Record) -> float:
    most: float = rhythm.next_bytes * math.exp(3 * rhythm.size_spread + 0.5)
    return most


@inner
def _likelihood(rhythm: Record, frame: Record) -> tuple[float, float, int, int]:
    """That the rhythm sent a frame on time in this one's interval; and the results of `match`."""
    if not (rhythm.period and _could_be(rhythm, frame.bytes)):
        return 0.0, 0.0, 0, 0
    chance, skipped, count = match(rhythm, frame)
    prior = odds(rhythm, rhythm.missed + skipped)[ON_TIME] * (0.1 if skipped else 1.0)
    return (rhythm.first if rhythm.first > 1 and not skipped else prior) * chance, chance, skipped, count


@inner
def _moved(rhythm: Record, frame: Record) -> float:
    """That the rhythm has a new phase, and this is the first frame with it."""
    if not (rhythm.period and _could_be(rhythm, frame.bytes)) or frame.bytes > 3 * _most_bytes(rhythm):
        return 0.0
    overdue = rhythm.missed or frame.after > rhythm.next + 2 * rhythm.spread
    if not overdue and rhythm.index - rhythm.moved_index < 4:
        return 0.0
    rate: float = max(rhythm.flat, odds(rhythm, rhythm.missed)[MOVED] / rhythm.period)
    return min(rate * (frame.by - frame.after), 0.5) * (20.0 if overdue and rhythm.missed < 3 else 1.0)


@inner
def _add_stray(clock: Record, flow: Record, rest: Record, strays: Table, frame: Record) -> None:
    gap = frame.by - rest.last_at if rest.last_at else 4 * (frame.by - frame.after) + 4 * clock.lag
    rest.gap += (max(min(gap, 20 * rest.gap if rest.gap else gap), 1.0) - rest.gap) / min(rest.samples + 1, GAP_MEMORY)
    if not rest.samples:
        learn_size(rest, math.log(max(frame.bytes, 1.0)))
        rest.next_bytes = frame.bytes
    rest.last_at = rest.next = frame.by
    frame.stray = True
    strays[flow.strays % FRAMES] = frame
    flow.strays += 1
    flow.search_due |= flow.strays >= max(flow.search_at, MIN_FRAMES)


@inner
def explain(clock: Record, flow: Record, sources: Table, strays: Table, frame: Record) -> None:
    """Learn from the time of a new frame. Its size is a first guess."""
    rest, width = sources[RHYTHMS], frame.by - frame.after
    one, other = _likelihood(sources[0], frame), _likelihood(sources[1], frame)
    moves = (_moved(sources[0], frame), _moved(sources[1], frame))
    by_chance = 1 - math.exp(-rest.flat * width)
    owners, explained = 0, 0.0
    for place in range(RHYTHMS):
        likelihood, chance, skipped, count = other if place else one
        rival = min((one if place else other)[0], 1.0)
        elsewise = 1 - (1 - rival) * (1 - by_chance) * (1 - min(max(moves[0], moves[1]) / 20, 0.5))
        rhythm = sources[place]
        if likelihood > (1 - likelihood) * elsewise and chance > 0.002 * min(width / rhythm.period, 1.0):
            skip(rhythm, skipped, True)
            explained += count * _most_bytes(rhythm)
            frame.source, frame.index, frame.count = -1 if owners else place, rhythm.index % 2**30, count
            frame.at = take(rhythm, frame, count, chance)
            owners += 1
    clock.frames += 1
    clock.forecast_error += ((owners == 0) - clock.forecast_error) / min(clock.frames, ERROR_MEMORY)
    likelier = int(moves[1] > moves[0])
    if not owners and moves[likelier] > by_chance * 0.1:
        move(sources[likelier], frame.after, frame.by)
        frame.source = -1
    elif frame.bytes > explained:
        _add_stray(clock, flow, rest, strays, frame)


@inner
def close_frame(flow: Record, sources: Table, strays: Table, frame: Record) -> None:
    """Learn from the size of the latest frame, which is final now that another has come."""
    if frame.stray and flow.strays:
        strays[(flow.strays - 1) % FRAMES].bytes = frame.bytes
        rest = sources[RHYTHMS]
        learn_size(rest, math.log(max(frame.bytes, 1.0)))
        rest.next_bytes = math.exp(rest.size)
    if 0 <= frame.source < RHYTHMS and sources[frame.source].period:
        rhythm = sources[frame.source]
        learn_frame(rhythm, frame.bytes / frame.count, rhythm.index - (rhythm.index - frame.index) % 2**30)
        flow.search_due |= rhythm.size_spread > SUSPECT_SPREAD and flow.frames % FRAMES == 0


@kernel
def _search(flow: Record, sources: Table, rings: Table) -> None:
    found, rest = np.zeros(1, SOURCE), sources[RHYTHMS]
    known, place = sources[0].period or sources[1].period, int(sources[0].period > 0)
    # A rhythm may have been found at a multiple of its period, so now and then all frames are tried as one.
    as_one = known > 0 and (flow.searches % 2 == 1 or flow.strays < max(flow.search_at, MIN_FRAMES))
    ring, count = (ALL, flow.frames) if as_one else (STRAYS, flow.strays)
    frames, share = np.empty(min(count, FRAMES), FRAME), 0.0
    for at in range(len(frames)):
        frames[at] = rings[ring, (count - len(frames) + at) % FRAMES]
    if len(frames) >= MIN_FRAMES and (as_one or not sources[place].period):
        share = fit(frames, known * as_one, found)
    is_new = share > 0 and (
        not known or abs(found[0].period / known - 1) > 0.05 or sources[0].period * sources[1].period
    )
    if as_one and is_new and share > ONE_RHYTHM_SHARE:
        place, sources[1].period, sources[1].flat = 0, 0.0, 0.0
    elif as_one or not share:
        flow.searches += 1
        flow.search_at = flow.strays + min(2 + flow.searches**2 // 4, MAX_PATIENCE)
        return
    sources[place] = found[0]
    rest.gap /= max(1 - share, 0.002)
    rest.samples = min(rest.samples, 2.0)
    flow.strays, flow.search_at, flow.searches = 0, 0, 1
    latest = rings[ALL, (flow.frames - 1) % FRAMES]
    latest.source, latest.stray = -1, False
    pass_until(sources, flow.known_at, False)


@kernel
def search_one(flows: Flows) -> None:
    """Look for a rhythm in the next flow that has gathered strays enough. Flows take turns, one in a slot."""
    clock, rows = flows.clock[0], len(flows.senders)
    for step in range(1, rows + 1):
        row = (clock.searched_row + step) % rows
        for group in range(flows.senders[row].width):
            flow = flows.buffers[row, group]
            if flow.search_due:
                flow.search_due = False
                _search(flow, flows.sources[row, group], flows.frames[row, group])
                clock.searched_row = row
                return
    clock.search_due = False
