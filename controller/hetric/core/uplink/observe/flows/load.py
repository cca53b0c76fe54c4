"""What holds for a whole cell: the clock, the allowance for padding, and which flows are bulk or must be shed."""

import numpy as np

from hetric.core.jit import Record, fixed_types, in_place, inner, kernel
from hetric.core.radio.timeline import next_uplink, turn_of
from hetric.core.uplink.flow_records import AHEAD, FRAMES, RHYTHMS, RING, UNKNOWN, Flows
from hetric.core.uplink.observe.flows.arrivals import ALL, pass_until
from hetric.core.uplink.observe.flows.buffers import held, miss
from hetric.core.uplink.ranking import sort_by
from hetric.core.uplink.records import Table, layout

BURST = 0.12
"""The share of a second's padding that may be spent at once. The rest is paid out evenly, so no second exceeds it."""
REVIEW_MS = 50.0
BULK_MS = 100.0
"""A buffer with no deadline is bulk if it has not been empty for so long, or is hardly ever empty."""
BULK_SHARE, THIN_SHARE = 0.85, 0.6
REVIEW_MEMORY = 8
MAX_LOAD = 0.92
"""The share of a cell's blocks, and of its grants, that flows are admitted to. Bulk and shed flows have the rest."""
EASY_LOAD, DISFAVOUR = 0.7, 6.0
"""Beyond this load, each further flow yields to those before it, so that a few bear all of the cell's lateness."""
MIN_POLLS = MAX_SHED_GRANTS = 0.15
LOYALTY = 0.8
"""An admitted flow counts as this much cheaper than it is, so that flows of one size do not take turns to be late."""

NEED = layout(("blocks", "f8"), ("grants", "f8"), ("requests", "f8"), ("polled", "?"))
"""One flow's shares of a cell: of its blocks, of its grants, and of its grants if it must ask for each."""


@inner
def _resume(flows: Flows) -> None:
    """Nothing is known of a long gap. Rhythms run on through it, and the next buffer reports are taken as they are."""
    clock = flows.clock[0]
    for row in range(len(flows.senders)):
        sender = flows.senders[row]
        sender.last = sender.told_at = sender.request_by = sender.unanswered_since = 0
        sender.changed = True
        for group in range(sender.width):
            flow = flows.buffers[row, group]
            flow.known_at = flow.busy_since = clock.now - clock.lag - flows.settings[0].request_slots
            flow.low, flow.finished = 0.0, flow.frames
            flows.sources[row, group, RHYTHMS].last_at += clock.step
            pass_until(flows.sources[row, group], flow.known_at, False)


@fixed_types
@in_place
def tick(flows: Flows, slot: np.uint64, step: int, history_row: int) -> None:
    """Move the clock on by `step` radio slots, to the caller's `slot`."""
    settings, clock, phases = flows.settings[0], flows.clock[0], flows.phases
    clock.slot, clock.step, clock.history_row = slot, step, history_row
    clock.now += step
    turn, clock.turn = clock.turn, turn_of(phases, clock.now)
    if clock.turn - turn > RING // 2:
        _resume(flows)
    ahead = 0
    for place in range(AHEAD):
        at = next_uplink(phases, clock.now + ahead)
        clock.ahead[place], clock.round_trip[place] = at - clock.now, next_uplink(phases, at + clock.lag) - at
        ahead = max(at - clock.now + 1, int(1.5 * (at - clock.now)))
    seconds = min(step * settings.slot_ms / 1000, 1.0)
    blocks_a_second = settings.blocks * 1000 / settings.turn_ms
    allowance = BURST * settings.max_padding * blocks_a_second
    for load in flows.loads:
        load.spent = min(
            max(load.spent - (1 - BURST) * settings.max_padding * blocks_a_second * seconds, 0.0), 2 * allowance
        )
        load.credit = 1 - load.spent / allowance if allowance else 0.0
        load.padding_share += load.new_padding / blocks_a_second - load.padding_share * seconds
        load.padding_blocks += load.new_padding
        load.slot_blocks += settings.blocks
        load.last_padding, load.new_padding = load.new_padding, 0.0


@inner
def _judge(settings: Record, clock: Record, load: Record, flow: Record, frames: Table) -> None:
    span, heard = clock.now - clock.reviewed_at, clock.now - clock.lag
    busy_slots = heard - flow.busy_since if flow.high else 0.0
    flow.busy_share += (min((flow.busy_slots + min(busy_slots, span)) / span, 1.0) - flow.busy_share) / REVIEW_MEMORY
    flow.busy_slots = 0.0
    always = flow.busy_share > (THIN_SHARE if flow.bulk else BULK_SHARE)
    flow.bulk = not flow.deadline and (always or busy_slots * settings.slot_ms > BULK_MS)
    if flow.bulk:  # What came while it was backlogged would only delay the finding of a rhythm afterwards.
        flow.strays = flow.search_at = flow.searches = 0
    offered = flow.served + held(flow)
    rate = flow.rate + (max(offered - flow.offered, 0.0) / span - flow.rate) / REVIEW_MEMORY
    # A report at its top level hides what comes, so the rate is then only known to be at least this.
    flow.rate, flow.offered = max(rate, flow.rate) if flow.high >= UNKNOWN / 2 else rate, offered
    for place in range(flow.finished if flow.deadline else flow.frames, flow.frames):
        if heard - frames[place % FRAMES].by > flow.deadline + settings.longest_gap:
            miss(load, flow, frames[place % FRAMES])


@inner
def _grants_needed(settings: Record, flow: Record, sources: Table) -> tuple[float, float]:
    """In a slot: to keep the flow on time, and only to answer its requests. Frames within one deadline share one."""
    frames, strays = 0.0, sources[RHYTHMS].flat
    for rhythm in sources[:RHYTHMS]:
        frames += (1.05 if rhythm.missed < 3 else 0.5) / rhythm.period if rhythm.period else 0.0
    least = min(frames + strays, 1 / (settings.request_slots + settings.longest_gap / 2))
    if not flow.deadline:
        return least, least
    polls = 1 / max(flow.deadline - 3 - settings.longest_gap / 2, settings.turn_ms / settings.slot_ms)
    if not frames and flow.deadline < settings.request_slots + 2 * settings.longest_gap:
        return max(min(20 * strays, 1.3 * polls), least), least
    return min(frames + strays, polls), least


@kernel
def _admit(flows: Flows, ues: Table, first: int, stop: int) -> None:
    """Rank a cell's flows, the cheapest first. Keep as many as it can carry, and shed the rest."""
    settings, width = flows.settings[0], flows.buffers.shape[1]
    needs, order = np.zeros((stop - first) * width, NEED), np.zeros((stop - first) * width)
    slots_a_turn = settings.turn_ms / settings.slot_ms
    share = flows.phases[flows.clock[0].now % len(flows.phases)].share / settings.mean_share
    wanted_blocks = wanted_grants = requests = 0.0
    for at in range(len(needs)):
        row, need = first + at // width, needs[at]
        flow, sources = flows.buffers[row, at % width], flows.sources[row, at % width]
        if flow.frames and not flow.bulk:
            grants, least = _grants_needed(settings, flow, sources)
            need.blocks = flow.rate * slots_a_turn * share / ues[row].block_bytes / settings.blocks
            need.grants = grants * slots_a_turn / settings.max_grants
            need.requests = least * slots_a_turn / settings.max_grants
            need.polled = not (sources[0].period or sources[1].period)
            order[at] = max(need.blocks, need.grants) / ues[row].weight + 1e9 * (flow.deadline == 0)
            order[at] *= (2 - LOYALTY**flow.disfavour) * (1.0 if flow.shed else LOYALTY)
            wanted_blocks, wanted_grants = wanted_blocks + need.blocks, wanted_grants + need.grants
            requests += need.requests * need.polled
    strain = min(max(10 * (max(wanted_blocks, wanted_grants) - MAX_LOAD), 0.0), 1.0)
    blocks = polls = 0.0
    grants = min(max(wanted_grants - MAX_LOAD, 0.0) / 4, MAX_SHED_GRANTS)  # Shed flows need some too.
    ranks = np.arange(len(order))
    sort_by(order, ranks)
    for rank in ranks:
        flow, need = flows.buffers[first + rank // width, rank % width], needs[rank]
        load, requests = max(blocks + need.blocks, grants + need.grants), requests - need.requests * need.polled
        # Polls may not crowd out the requests of flows further down, but some must go on, or no rhythm is found.
        crowds = need.polled and polls > MIN_POLLS and grants + need.grants + requests > MAX_LOAD
        flow.shed = order[rank] > 0 and (load > MAX_LOAD or crowds)
        flow.disfavour = strain * DISFAVOUR * max(min(load, 1.0) - EASY_LOAD, 0.0) * (order[rank] > 0)
        if not flow.shed:
            blocks, grants, polls = blocks + need.blocks, grants + need.grants, polls + need.grants * need.polled
        elif need.polled:
            requests += need.requests


@kernel
def review(flows: Flows, cells: Table, ues: Table) -> None:
    settings, clock = flows.settings[0], flows.clock[0]
    for index in range(len(cells)):
        for row in range(cells[index].first, cells[index].stop):
            for group in range(flows.senders[row].width):
                _judge(settings, clock, flows.loads[index], flows.buffers[row, group], flows.frames[row, group, ALL])
        _admit(flows, ues, cells[index].first, cells[index].stop)
    # The lag falls at once and rises slowly, since some slots of a pattern are always heard of later than others.
    clock.lag += clock.shortest_lag > clock.lag and clock.reviews % 20 == 19
    clock.lag = max(clock.lag, clock.shortest_lag - int(settings.longest_gap))
    clock.shortest_lag *= clock.reviews % 20 != 19
    clock.reviews += 1
    clock.reviewed_at = clock.now
