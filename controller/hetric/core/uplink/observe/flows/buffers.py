"""Works out what a buffer holds, and when its frames came, from its blocks in the order sent.

New bytes are the data in a block, plus its report, less the report before. Reports are rounded up, so the backlog is
kept between two bounds, and only a rise beyond them is a frame.
"""

import math
from typing import NamedTuple

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.flow_records import FRAMES, RHYTHMS, UNKNOWN
from hetric.core.uplink.observe.flows.arrivals import ALL, STRAYS, close_frame, explain, pass_until
from hetric.core.uplink.records import Table

TOP_SHORT_REPORT = 150_000
SHORT_STEP = math.log(TOP_SHORT_REPORT / 10) / 29
"""The levels of a short report (TS 38.321, table 6.1.3.1-1) rise from 10 bytes in equal ratios."""
LONG_RATIO = 1.066
HEADERS = 0.02
"""Blocks may count so much as data that reports leave out."""


class Buffer(NamedTuple):
    """The records of one flow."""

    flow: Record
    sources: Table
    frames: Table


class Seen(NamedTuple):
    """What one block says of one buffer."""

    slot: float
    data: float
    low: float
    """With `high`, the backlog afterwards. `high` is UNKNOWN if the block does not say."""
    high: float
    report: float
    at: float
    """The time that those bounds describe, or 0."""


@inlined
def bounds_of(report: float) -> tuple[float, float]:
    """The least and the most that a buffer with this report can hold."""
    if report <= 10:
        return 0.0, report
    level = 10 * math.exp(SHORT_STEP * round(math.log(report / 10) / SHORT_STEP))
    low = min(report, TOP_SHORT_REPORT) / (math.exp(SHORT_STEP) if abs(report - level) < 1.01 else LONG_RATIO)
    return low - 1, report if report < TOP_SHORT_REPORT else UNKNOWN


@inlined
def held(flow: Record) -> float:
    """The likeliest backlog."""
    likeliest: float = (flow.low + flow.high) / 2 if flow.high < UNKNOWN / 2 else flow.backlog
    return min(likeliest, flow.backlog)


@inlined
def usual_bytes(source: Record, deviations: float) -> float:
    size: float = source.next_bytes * math.exp(deviations * source.size_spread)
    return size


@inner
def _continues(flow: Record, sources: Table, latest: Record, after: float, by: float) -> bool:
    """Whether new bytes are the rest of the latest frame, whose packets came one after another."""
    if not flow.frames or after > latest.until + 1:
        return False
    if 0 <= latest.source < RHYTHMS and sources[latest.source].period:
        rhythm = sources[latest.source]
        return bool(latest.bytes < 0.9 * usual_bytes(rhythm, -2) and after < latest.at + rhythm.period / 3)
    return bool(by <= latest.by + 2 and latest.bytes > 1000)


@inner
def _open_frame(
    settings: Record, clock: Record, buffer: Buffer, times: tuple[float, float, float], size: float
) -> None:
    (flow, sources, frames), (after, by, until) = buffer, times
    latest = frames[ALL, (flow.frames - 1) % FRAMES]
    if _continues(flow, sources, latest, after, by):
        flow.finished = min(flow.finished, flow.frames - 1) if flow.high else flow.finished
        return
    if flow.frames and not flow.bulk:
        close_frame(flow, sources, frames[STRAYS], latest)
    frame = frames[ALL, flow.frames % FRAMES]
    frame.after, frame.by, frame.at, frame.bytes, frame.end = after, by, (after + by) / 2, size, latest.end + size
    frame.until, frame.source, frame.count, frame.stray, frame.late = until, -1, 1, False, False
    flow.frames += 1
    flow.finished = max(flow.finished, flow.frames - FRAMES)
    if not flow.bulk:
        pass_until(sources, after, flow.high == 0)
        explain(clock, flow, sources, frames[STRAYS], frame)
        flow.search_due &= settings.forecasts
        clock.search_due |= flow.search_due
        if flow.high - flow.low > size / 4:  # Its size will take up the error of the last report.
            frame.source = -1


@inner
def digest(settings: Record, clock: Record, buffer: Buffer, seen: Seen, request_by: float) -> bool:
    """Take in a buffer's next block. Returns whether it showed a new frame."""
    flow, sources, frames = buffer
    was_empty, before = flow.high == 0, held(flow)
    slack = 0.0 if was_empty else 4.0
    low, high = flow.low - seen.data, flow.high - (1 - HEADERS) * seen.data
    in_data = high < -slack
    fresh = in_data or seen.low > high + slack or (was_empty and seen.report > 0)
    backlog = flow.backlog - seen.data
    if seen.at and not fresh:
        low, high = max(low, seen.low), max(min(high + slack, seen.high), seen.low)
        low, backlog = min(low, high), min(high, seen.report)
    elif seen.at:
        low, high, backlog = seen.low, seen.high, seen.report
    elif fresh or (high >= UNKNOWN / 2 and backlog <= 0):  # It filled its block, and did not say what is left.
        low, high, backlog = 0.0, UNKNOWN, max(seen.data, flow.backlog)
    else:
        low, high = max(low, 0.0), max(high, 0.0)
        backlog = min(backlog if backlog > 0 else high, high)
    if fresh:
        after, by = flow.known_at, seen.slot if in_data else seen.at
        until = by
        if was_empty and settings.request_slots:
            # A frame that came any earlier would have brought a scheduling request by now.
            by = min(by, request_by) if request_by > after else by
            after = max(
                after, by - settings.request_slots - settings.longest_gap - (0 if by == request_by else clock.lag)
            )
        size = max((low + min(high, backlog)) / 2 + seen.data - before, 1.0)
        for place in range(0 if seen.at else RHYTHMS):
            if sources[place].period and usual_bytes(sources[place], 0) > size:
                size = usual_bytes(sources[place], 0)
                backlog = max(backlog, size - seen.data)
        _open_frame(settings, clock, buffer, (min(after, by - 1), by, until), size)
        if was_empty:
            flow.busy_since = frames[ALL, (flow.frames - 1) % FRAMES].at
    flow.served += seen.data
    latest = frames[ALL, (flow.frames - 1) % FRAMES]
    if 0 <= latest.source < RHYTHMS and backlog > 0 and sources[latest.source].period:
        # A short report can be 39% too high, and the rhythm may know its frames better.
        rhythm = sources[latest.source]
        typical = (
            latest.count * math.exp(rhythm.size + 2.5 * rhythm.size_spread) + latest.end - latest.bytes - flow.served
        )
        backlog = min(backlog, max(typical, 1.05 * low)) if typical > low else backlog
    flow.low, flow.high, flow.backlog = low, high, backlog
    if flow.frames:
        end = flow.served + held(flow)
        latest.bytes, latest.end = max(latest.bytes + end - latest.end, 1.0), end
    if seen.at or fresh:
        flow.known_at = max(flow.known_at, seen.slot, seen.at - 1)
        if not flow.bulk:
            pass_until(sources, flow.known_at, was_empty and high < UNKNOWN / 2)
    if high == 0 and not was_empty:
        flow.busy_slots += max(seen.slot - max(flow.busy_since, clock.reviewed_at - clock.lag), 0.0)
    return bool(fresh)


@inner
def miss(load: Record, flow: Record, frame: Record) -> None:
    if not frame.late:
        frame.late = True
        load.late_frames += frame.count
        flow.late_frames += frame.count


@inner
def finish_frames(load: Record, flow: Record, frames: Table, done_at: float) -> tuple[float, float]:
    """Close the frames that have left by that slot. Returns how many, and the sum of their delays in slots."""
    flow.done_at = max(flow.done_at, done_at)
    count = delays = 0.0
    while flow.finished < flow.frames:
        frame = frames[flow.finished % FRAMES]
        if flow.high > 0 and (frame.end > flow.served or flow.finished == flow.frames - 1):
            break
        # A frame must come a slot before the one that carries it, and has left when that one ends.
        delay = max(flow.done_at - frame.at, 0.0) + 2
        if not flow.bulk:
            count, delays = count + frame.count, delays + frame.count * delay
        if flow.deadline:
            load.deadline_frames += frame.count
            if delay > flow.deadline:
                miss(load, flow, frame)
        flow.finished += 1
    return count, delays
