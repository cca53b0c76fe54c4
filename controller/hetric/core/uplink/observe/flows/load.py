"""What holds for a whole cell: the clock, the allowance for padding, and which flows are bulk or must be shed."""

import numpy as np

from hetric.core.jit import Record, in_place, inner, kernel
from hetric.core.radio.timeline import next_uplink, turn_of
from hetric.core.uplink.flow_records import AHEAD, FRAMES, RHYTHMS, RING, UNKNOWN, Flows
from hetric.core.uplink.observe.flows.arrivals import ALL, pass_until
from hetric.core.uplink.observe.flows.buffers import held, miss
from hetric.core.uplink.records import Table

BURST = 0.12
"""The share of a second's padding that may be spent at once. The rest is paid out evenly, so no second exceeds it."""
REVIEW_MS = 50.0
BULK_MS = 100.0
"""A buffer with no deadline is bulk if it has not been empty for so long, or is hardly ever empty."""
BULK_SHARE, THIN_SHARE = 0.85, 0.6
REVIEW_MEMORY = 8
MAX_LOAD = 0.92
"""The share of a cell's blocks, and of its grants, that flows are admitted to. Bulk and shed flows have the rest."""
LOYALTY = 0.8
"""An admitted flow counts as this much cheaper than it is, so that flows of one size do not take turns to be late."""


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
    offered = flow.served + held(flow)
    rate = flow.rate + (max(offered - flow.offered, 0.0) / span - flow.rate) / REVIEW_MEMORY
    # A report at its top level hides what comes, so the rate is then only known to be at least this.
    flow.rate, flow.offered = max(rate, flow.rate) if flow.high >= UNKNOWN / 2 else rate, offered
    for place in range(flow.finished if flow.deadline else flow.frames, flow.frames):
        if heard - frames[place % FRAMES].by > flow.deadline + settings.longest_gap:
            miss(load, flow, frames[place % FRAMES])


@kernel
def _admit(flows: Flows, ues: Table, first: int, stop: int) -> None:
    """Keep as many of a cell's flows as it can carry, the cheapest first, and shed the rest."""
    settings, width = flows.settings[0], flows.buffers.shape[1]
    needs, order = np.zeros(((stop - first) * width, 2)), np.zeros((stop - first) * width)
    slots_a_turn = settings.turn_ms / settings.slot_ms
    share = flows.phases[flows.clock[0].now % len(flows.phases)].share / settings.mean_share
    for row in range(first, stop):
        for group in range(flows.senders[row].width):
            flow, at, frames = flows.buffers[row, group], (row - first) * width + group, 0.0
            if not flow.bulk:
                for source in flows.sources[row, group, : RHYTHMS + 1]:
                    frames += source.later / source.period if source.period else source.flat
                # Frames that come within one deadline, or one round trip, can share a grant.
                needs[at, 0] = flow.rate * slots_a_turn * share / ues[row].block_bytes / settings.blocks
                needs[at, 1] = (
                    min(frames, 1.5 / flow.deadline) * slots_a_turn / settings.max_grants if flow.deadline else 0.0
                )
                order[at] = max(needs[at, 0], needs[at, 1]) * (1.0 if flow.shed else LOYALTY) / ues[row].weight
                order[at] += 1e9 * (flow.deadline == 0)
            flow.shed = False
    if max(needs[:, 0].sum(), needs[:, 1].sum()) <= MAX_LOAD:
        return
    blocks = grants = 0.0
    for at in np.argsort(order, kind="mergesort"):
        if max(blocks + needs[at, 0], grants + needs[at, 1]) > MAX_LOAD:
            flows.buffers[first + at // width, at % width].shed = True
        else:
            blocks, grants = blocks + needs[at, 0], grants + needs[at, 1]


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
