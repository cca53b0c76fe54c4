"""Whether to grant now for frames that may have come unreported, and how much room.

Dynamic programming over the next few uplink slots minimises

    the frames' waiting + a penalty for late ones + grant_price * grants + block_price * wasted blocks

where each grant is either a probe, whose buffer report earns the frame a grant one round trip later, or has room for
the frame. A frame that gets no grant asks for one. Only the first step is taken.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.flow_records import AHEAD, SPARES
from hetric.core.uplink.forecast import below, expected_frames

LATE_PENALTY = 8.0
"""A late frame costs as much as waiting for so many deadlines."""
DEVIATIONS = (0.0, 1.0, 1.7, 2.4, 3.1)
"""The sizes that are tried, above the median."""
DEADLINE_MARGIN = 3
"""Slots: a frame needs one to be ready and one to be sent, and its time is a guess."""
LESSON_FRAMES = 1.5
NEGLIGIBLE = 1e-3
MIN_SIZE_SPREAD = 0.003

DUE, LATE, COST, MASS, COVER, SAVING = range(6)
SCRATCH = (6, max(AHEAD, SPARES + 1))
Scratch = NDArray[np.float64]


class Terms(NamedTuple):
    """What a grant carries and costs for one UE. Costs are in slots of one frame's delay."""

    block_bytes: float
    overhead_bytes: float
    min_blocks: float
    reach_bytes: float
    """The most that can be granted before a report comes back. No more than this is ever wasted on one frame."""
    grant_price: float
    least_worth: float
    """Of a bid in this slot. It is below the price, since a slot that is not crowded has grants to spare."""
    block_price: float
    request_wait: float
    """The mean time that a frame takes to earn its own grant."""
    longest_request_wait: float


@inlined
def blocks_for(terms: Terms, room: float) -> float:
    blocks: float = max(np.ceil((room + terms.overhead_bytes) / terms.block_bytes), terms.min_blocks)
    return blocks


@inlined
def _late_cost(terms: Terms, flow: Record) -> float:
    """What a frame costs that no grant meets in time, given that its own request may."""
    if not flow.deadline:
        return 0.0
    unsaved = (terms.longest_request_wait - flow.deadline) / (terms.longest_request_wait - terms.request_wait) / 2
    cost: float = LATE_PENALTY * flow.deadline * min(max(unsaved, 0.0), 1.0)
    return cost


@inlined
def next_sure_frame(rhythm: Record) -> float:
    """The time by which the rhythm will have called for a grant, if it is running."""
    by: float = rhythm.next + 2 * rhythm.spread if rhythm.period and rhythm.first > 0.5 else np.inf
    return by


@inlined
def _last_grant(flow: Record) -> float:
    at: float = flow.spare_at[flow.spares - 1] if flow.spares else flow.seen_at
    return at


@inlined
def may_pay(clock: Record, terms: Terms, flow: Record, source: Record, next_grant: float) -> bool:
    """False if no frame is due, and a poll would save less than its price before `next_grant`. Most slots end here."""
    since, margin = _last_grant(flow), 3.5 * source.spread
    if source.period and clock.now > source.next - margin:
        covered = flow.spares and flow.spare_bytes[flow.spares - 1] >= source.next_bytes * (1 + 4 * source.size_spread)
        if not (covered and since > source.next + margin and clock.now < source.next + source.period - margin):
            return True
        next_grant = source.next + source.period + 2 * source.spread
    next_grant = min(max(next_grant - clock.now, 0.0) + clock.ahead[1], clock.ahead[AHEAD - 1])
    waited, allowed = clock.now - since, flow.deadline - DEADLINE_MARGIN
    saved = (clock.now - flow.seen_at) * min(next_grant, terms.request_wait + terms.block_price)
    if waited + next_grant > allowed > 0:
        saved += _late_cost(terms, flow) * min(waited + next_grant - allowed, waited)
    return bool(source.flat * saved > terms.least_worth * (1.0 if flow.left == 0 else 0.5))


@inner
def _worth_of_now(clock: Record, terms: Terms, flow: Record, source: Record, since: float, scratch: Scratch) -> float:
    """What it saves to serve now the frames that came after `since`, over the best plan that does not."""
    room = min(source.next_bytes * math.exp(1.5 * source.size_spread), terms.reach_bytes)
    full_blocks, probe_blocks = blocks_for(terms, room), blocks_for(terms, 0.0)
    frame_blocks = min(source.next_bytes, room) / terms.block_bytes
    late_cost, due, late, cost = _late_cost(terms, flow), scratch[DUE], scratch[LATE], scratch[COST]
    allowed = flow.deadline - DEADLINE_MARGIN - (clock.round_trip[0] if frame_blocks > 4 * probe_blocks + 16 else 0.0)
    allowed = max(allowed, 1.0)  # A large frame may need a second grant, one round trip later.
    start = expected_frames(source, since)
    mass = expected_frames(source, clock.now) - start
    if mass > 0.97 and source.period > clock.ahead[2] + 4 * terms.grant_price + 6 * source.spread:
        # A frame has come and the next is far off, so the best other plan serves it in the next uplink slot.
        newly_late = expected_frames(source, max(clock.now + clock.ahead[1] - allowed, since))
        newly_late -= expected_frames(source, max(clock.now - allowed, since))
        waste = min(terms.block_price * max(full_blocks - min(mass, 1.0) * frame_blocks, 0.0), clock.round_trip[1])
        return float(mass * clock.ahead[1] + terms.grant_price + waste + late_cost * newly_late)
    for place in range(AHEAD):
        at = clock.now + clock.ahead[place]
        due[place] = expected_frames(source, at)
        late[place] = expected_frames(source, at - allowed) if late_cost and at - allowed > since else start
    request_cost = terms.request_wait + terms.grant_price + terms.block_price * (full_blocks - frame_blocks)
    best = 0.0
    # `cost[served]` is of the best plan after a grant in that slot; -1 stands for the last grant before this slot.
    for served in range(AHEAD - 1, -2, -1):
        base = due[served] if served >= 0 else start
        too_old = base if served >= 0 else max(base, late[0])
        best = (due[AHEAD - 1] - base) * request_cost
        best += late_cost * max(late[AHEAD - 1] - too_old, 0.0)
        waiting = 0.0
        for place in range(max(served, 0) + 1, AHEAD):
            waiting += (due[place - 1] - base) * (clock.ahead[place] - clock.ahead[place - 1])
            mass = due[place] - base
            full = terms.block_price * max(full_blocks - min(mass, 1.0) * frame_blocks, 0.0)
            probe = terms.block_price * probe_blocks + mass * clock.round_trip[place]
            plan = min(waiting, mass * terms.request_wait) + terms.grant_price + min(full, probe) + cost[place]
            best = min(best, plan + late_cost * max(late[place] - too_old, 0.0))
        if served >= 0:
            cost[served] = best
    return float(best - cost[0])


@inlined
def _frames_in(source: Record, mass: float) -> float:
    """How many frames to leave room for. The sizes of strays already count those that came together."""
    frames: float = max(np.ceil(mass - 0.15), 1.0) if source.period else 1.0
    return frames


@inlined
def _fits(source: Record, size: float, room: float) -> float:
    return below(math.log(room / size) / max(source.size_spread, MIN_SIZE_SPREAD)) if room > 0 else 0.0


@inner
def _net_of(terms: Terms, source: Record, scratch: Scratch, spans: int, room: float) -> float:
    """The round trips that this room saves, less the blocks that it wastes."""
    saved = used = 0.0
    capped = min(room, terms.reach_bytes)
    for span in range(spans):
        mass, cover = scratch[MASS, span], scratch[COVER, span]
        if mass > NEGLIGIBLE:
            size = source.next_bytes * _frames_in(source, mass)
            saved += mass * scratch[SAVING, span] * (_fits(source, size, cover + room) - _fits(source, size, cover))
            used += min(mass, 1.0) * min(max(size - cover, 0.0), capped)
    return float(saved - terms.block_price * max(blocks_for(terms, capped) - used / terms.block_bytes, 0.0))


@inlined
def _split(clock: Record, flow: Record, source: Record, scratch: Scratch) -> int:
    """Grants on their way split the time since the last report into spans. A frame has the room of those after it.

    Returns the span with the most frames that may not fit in that room, or -1 if there is none.
    """
    before = expected_frames(source, flow.seen_at)
    for span in range(flow.spares + 1):
        until = flow.spare_at[span] if span < flow.spares else clock.now
        due = expected_frames(source, until)
        scratch[MASS, span], before = max(due - before, 0.0), due
        scratch[SAVING, span] = max(until + clock.round_trip[0] - clock.now, clock.ahead[1])
    scratch[COVER, flow.spares] = 0.0
    most, heaviest = NEGLIGIBLE, -1
    largest = source.next_bytes * math.exp(DEVIATIONS[-1] * source.size_spread) if flow.spares else 0.0
    for span in range(flow.spares - 1, -1, -1):
        scratch[COVER, span] = scratch[COVER, span + 1] + flow.spare_bytes[span]
        if scratch[COVER, span] >= largest * _frames_in(source, scratch[MASS, span]):
            scratch[MASS, span] = 0.0
        elif scratch[MASS, span] > most:
            most, heaviest = scratch[MASS, span], span
    return heaviest


@inlined
def _best_room(terms: Terms, source: Record, scratch: Scratch, spans: int, span: int) -> tuple[float, float]:
    """The net worth of the best room for the frames of one span, and that room."""
    best, best_room = -np.inf, 0.0
    size = source.next_bytes * _frames_in(source, scratch[MASS, span])
    for deviations in DEVIATIONS:
        if deviations == DEVIATIONS[-1] or size * source.size_spread > terms.block_bytes / 4:
            room = size * math.exp(deviations * max(source.size_spread, MIN_SIZE_SPREAD)) - scratch[COVER, span]
            net = _net_of(terms, source, scratch, spans, room) if room > 0 else -np.inf
            if net > best:
                best, best_room = net, room
    return best, best_room


@inner
def plan(clock: Record, terms: Terms, flow: Record, source: Record, scratch: Scratch) -> tuple[float, float]:
    """What a grant now is worth before its own price, and the room that it should have. 0 bytes is a probe."""
    heaviest, latest, since = _split(clock, flow, source, scratch), flow.spares, _last_grant(flow)
    new, worth = scratch[MASS, latest], 0.0
    too_old = clock.now + clock.round_trip[0] - flow.deadline + DEADLINE_MARGIN
    late_cost = _late_cost(terms, flow) if since < too_old + clock.ahead[1] else 0.0
    if new * (terms.request_wait + terms.block_price + late_cost) > terms.least_worth / 2:
        worth = _worth_of_now(clock, terms, flow, source, since, scratch)
        if source.period and new < 0.5:
            # Where the doubt is about the phase and not jitter, an early grant also teaches it for the frames to come.
            unsure = source.next_variance / source.spread**2
            worth += (
                LESSON_FRAMES * unsure * max(new - source.flat * (clock.now - since), 0.0) * min(clock.ahead[1], 5.0)
            )
    if heaviest < 0 and worth < terms.least_worth / 4:
        return 0.0, 0.0
    # That worth is of frames that fit. One that does not waits for its report, and may be late for it.
    if late_cost and new > 0 and since < too_old:
        late = expected_frames(source, min(too_old, clock.now)) - expected_frames(source, since)
        scratch[SAVING, latest] += late_cost * late / new / 2
    best = (-terms.block_price * blocks_for(terms, 0.0), 0.0)
    for span in (latest, heaviest):
        if span >= 0:
            choice = _best_room(terms, source, scratch, latest + 1, span)
            best = choice if choice[0] > best[0] else best
    return max(worth - new * scratch[SAVING, latest] + best[0], 0.0), min(best[1], terms.reach_bytes)
