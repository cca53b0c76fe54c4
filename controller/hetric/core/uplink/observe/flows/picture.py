"""Brings each UE up to date for a slot: digests its blocks, and finds what no grant covers yet."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types_and_columns, in_place, inlined, inner
from hetric.core.radio.qos import BUDGET_MS
from hetric.core.radio.timeline import turn_of
from hetric.core.uplink.flow_records import FRAMES, LOST, RHYTHMS, RING, SENT, SPARES, UNKNOWN, Flows
from hetric.core.uplink.forecast import expected_frames
from hetric.core.uplink.observe.flows.arrivals import ALL, pass_until
from hetric.core.uplink.observe.flows.blocks import Attached, open_block
from hetric.core.uplink.observe.flows.buffers import Buffer, Seen, bounds_of, digest, finish_frames, usual_bytes
from hetric.core.uplink.observe.roster import row_of

HARQ_MS = 30.0
"""A block that is not heard of so long after it should have been is taken to be lost."""
SILENT_MS, RETRY_MS = 25.0, 20.0
"""A UE whose grants have brought nothing back for the first gets only the smallest grant, once in the second."""
OUTCOMES_MS = 1000.0
REQUEST_BYTES = 512.0
"""What a scheduling request gets unless a rhythm says what it is for. It is what srsRAN gives."""
SPARING_CREDIT = 0.3
"""With less of the allowance for padding left, a request gets its likeliest size and no margin."""
SURE = 0.9
MAX_OWED_MS = 200.0


class Stated(NamedTuple):
    """A request's columns about buffers, by UE or by buffer."""

    backlog_bytes: NDArray[np.uint32]
    deadline_ms: NDArray[np.float32]
    guaranteed_kbps: NDArray[np.float32]
    five_qi: NDArray[np.uint32]
    ages: NDArray[np.uint32]
    """This and the next are by UE alone."""
    requests: NDArray[np.bool_]
    ue_id: NDArray[np.uint64]
    """This and the next are by buffer alone."""
    groups: NDArray[np.uint32]


@inlined
def _take_stated(settings: Record, sender: Record, flow: Record, stated: Stated, at: int) -> None:
    deadline_ms = stated.deadline_ms[at] if len(stated.deadline_ms) else np.nan
    if np.isnan(deadline_ms) and len(stated.five_qi):
        deadline_ms = BUDGET_MS[min(stated.five_qi[at], len(BUDGET_MS) - 1)]
    flow.deadline = deadline_ms / settings.slot_ms if deadline_ms < 1e9 else 0.0
    kbps = stated.guaranteed_kbps[at] if len(stated.guaranteed_kbps) else 0.0
    flow.guaranteed = min(kbps, 1e9) * settings.slot_ms / 8 if kbps > 0 else 0.0
    sender.changed |= flow.column != stated.backlog_bytes[at]
    flow.column = stated.backlog_bytes[at]


@fixed_types_and_columns
@in_place
def take_buffers(flows: Flows, attached: Attached, stated: Stated) -> None:
    """Take the columns of Buffers. A group that a UE no longer lists is empty."""
    settings, now, ue_id, groups = flows.settings[0], flows.clock[0].now, stated.ue_id, stated.groups
    for at in range(len(ue_id)):
        row = row_of(attached.sorted_ids, attached.rows_by_id, ue_id[at])
        sender, flow = flows.senders[row], flows.buffers[row, groups[at]]
        sender.width, sender.listed_at, flow.listed_at = max(sender.width, groups[at] + 1), now, now
        _take_stated(settings, sender, flow, stated, at)


@inlined
def _column_time(settings: Record, clock: Record, sender: Record, age: int) -> int:
    """The time that `backlog_bytes` describes, or 0 if it is no news. `age` is -1 if it is not stated."""
    at: int = clock.now - max(age, 0)
    if sender.told_at:
        news = sender.changed and sender.told_at != clock.now
        at = at if age > 0 else clock.now - clock.lag + 1
    elif age > 0 or not settings.request_slots:
        news = sender.changed or at > sender.column_at
    elif clock.by_blocks:
        news = sender.changed or sender.heard_at == clock.now
        at = sender.heard_slot + 1 if sender.heard_at == clock.now else clock.now - clock.lag + 1
    else:
        news = sender.changed or sender.backlogged
    return at if news else 0


@inner
def _take_column(flows: Flows, row: int, at: int) -> None:
    """Enter `backlog_bytes` as the report of the last block before the time `at`."""
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    sender.column_at = at
    if not clock.by_blocks:
        age = clock.now - at + 1
        clock.lag, clock.shortest_lag = min(clock.lag, age), min(clock.shortest_lag or age, age)
    turn = max(turn_of(flows.phases, at - 1), clock.turn - RING + 2)
    if open_block(flows, row, turn, at - 1):
        flows.blocks[row, turn % RING].reported_at = at
        for group in range(sender.width):
            flows.parts[row, turn % RING, group].report = flows.buffers[row, group].column
        return
    for group in range(sender.width):
        buffer, since = Buffer(flows.buffers[row, group], flows.sources[row, group], flows.frames[row, group]), 0.0
        if sender.changed or at - 1 > buffer.flow.known_at:
            for later in range(turn + 1, sender.digested + 1):
                if flows.blocks[row, later % RING].turn == later:
                    since += flows.parts[row, later % RING, group].data
            low, high = bounds_of(buffer.flow.column)
            left = max(buffer.flow.column - since, 0.0)
            seen = Seen(at - 1.0, 0.0, max(low - since, 0.0), max(high - since, 0.0), left, float(at))
            digest(settings, clock, buffer, seen, float(sender.request_by))


@inlined
def _digest_block(flows: Flows, attached: Attached, row: int, place: int, hears: bool) -> None:
    settings, clock, sender, block = flows.settings[0], flows.clock[0], flows.senders[row], flows.blocks[row, place]
    cell, room, fresh = attached.members[row].cell, block.room, False
    for group in range(sender.width):
        buffer, part = (
            Buffer(flows.buffers[row, group], flows.sources[row, group], flows.frames[row, group]),
            flows.parts[row, place, group],
        )
        flow = buffer.flow
        if block.state == SENT and not hears:
            part.data = min(room, flow.backlog)
            room -= part.data
        elif block.state in (SENT, LOST):  # It may or may not have taken its bytes, or a report of new ones.
            flow.low = max(flow.low - room, 0.0)
        low, high, at = 0.0, UNKNOWN, 0.0
        if block.reported_at:
            (low, high), at = bounds_of(part.report), float(block.reported_at)
        elif block.padded:
            high, at = 0.0, block.slot + 1.0
        if at or part.data:
            seen = Seen(float(block.slot), float(part.data), low, high, float(part.report), at)
            fresh |= digest(settings, clock, buffer, seen, float(sender.request_by))
            flow.owed = max(flow.owed - part.data, 0.0)
        if part.data or (flow.finished < flow.frames and flow.high == 0):
            count, delays = finish_frames(flows.loads[cell], flow, buffer.frames[ALL], float(block.slot + block.late))
            if clock.by_blocks:
                attached.meters[cell].measured_packets += count
                attached.meters[cell].measured_delay_ms += delays * settings.slot_ms
    if fresh:
        sender.framed_at = block.slot
    if fresh or (block.room > 0 and block.slot >= sender.request_by - 1):
        sender.request_by = 0


@inlined
def _digest_ready(flows: Flows, attached: Attached, row: int, hears: bool) -> None:
    """Digest blocks up to the first that may still be on its way."""
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    lost_at = clock.now - clock.lag - HARQ_MS / settings.slot_ms - settings.longest_gap
    while sender.last:
        turn = sender.first
        block = flows.blocks[row, turn % RING]
        if block.turn == turn:
            expired = block.slot < lost_at or turn <= clock.turn - RING + 8
            if block.state == SENT and not expired and (hears or block.slot >= sender.column_at):
                return
            _digest_block(flows, attached, row, turn % RING, hears)
            sender.digested = turn
        sender.first += 1
        sender.last *= turn < sender.last


@inner
def _requested_bytes(flows: Flows, row: int, sparing: bool) -> None:
    """Guess which buffer a scheduling request is for, and how much it holds."""
    sender, likeliest, size, chosen = flows.senders[row], 0.0, REQUEST_BYTES, flows.senders[row].width - 1
    for group in range(sender.width):
        flow = flows.buffers[row, group]
        for place in range(RHYTHMS + 1):
            source = flows.sources[row, group, place]
            if source.period or source.flat:
                frames = expected_frames(source, sender.request_by) - expected_frames(source, flow.known_at)
                if frames > likeliest:
                    likeliest, chosen = frames, group
                    if source.period:
                        size = max(frames + 0.5, 1.0) // 1 * usual_bytes(source, 0.0 if sparing else 1.5)
                    elif sparing and source.samples >= 2:
                        size = usual_bytes(source, 0.0)
                    elif source.samples >= 8 and source.size_spread < 0.3:
                        size = max(usual_bytes(source, 1.5), min(2 * source.next_bytes, REQUEST_BYTES))
                    else:
                        size = min(max(usual_bytes(source, 0.5), REQUEST_BYTES), 4 * REQUEST_BYTES)
    flow = flows.buffers[row, chosen]
    if flow.left == 0:
        flow.left, flow.oldest_at = size, sender.request_by - flows.settings[0].request_slots / 2


@inlined
def _look_past_grants(flows: Flows, row: int, sparing: bool) -> None:
    """Set what each buffer will still hold after the blocks that wait to be digested, and what room those spare."""
    sender = flows.senders[row]
    for group in range(sender.width):
        flow = flows.buffers[row, group]
        flow.left, flow.seen_at, flow.spares = flow.backlog, flow.known_at, 0
        waiting = flow.finished < flow.frames
        flow.oldest_at = flows.frames[row, group, ALL, flow.finished % FRAMES].at if waiting else flow.known_at
    if sender.request_by:
        _requested_bytes(flows, row, sparing)
    for turn in range(sender.first, sender.last + 1):
        block = flows.blocks[row, turn % RING]
        if block.turn != turn:
            continue
        room = block.room if block.state == SENT else 0.0
        sender.unanswered &= block.state != SENT or block.slot < flows.clock[0].now - flows.clock[0].lag
        for group in range(sender.width):
            flow, part = flows.buffers[row, group], flows.parts[row, turn % RING, group]
            covered = min(flow.left, room + part.data)
            flow.left -= covered
            room = max(room - covered, 0.0)
            if block.reported_at or block.padded:
                flow.left, flow.seen_at, flow.spares = part.report, max(block.slot, block.reported_at - 1), 0
            elif block.state == SENT:
                place = min(flow.spares, SPARES - 1)
                flow.spare_bytes[place] = room + (flow.spare_bytes[place] if place < flow.spares else 0.0)
                flow.spare_at[place], flow.spares = block.slot, place + 1


@inner
def _is_sure(flows: Flows, row: int) -> bool:
    """Whether a frame has all but surely come. A grant for it pads no more than the one that it would ask for."""
    sender = flows.senders[row]
    for group in range(sender.width):
        since = max(flows.buffers[row, group].seen_at, sender.granted_at)
        for rhythm in flows.sources[row, group, :RHYTHMS]:
            if rhythm.period and expected_frames(rhythm, flows.clock[0].now) - expected_frames(rhythm, since) > SURE:
                return True
    return False


@inlined
def _take_request(settings: Record, clock: Record, sender: Record, requesting: bool, empty: bool) -> None:
    sent_by = clock.now - clock.lag + 1
    # A request that was sent just before a pre-grant is for the frame that the pre-grant has carried.
    if requesting and not sender.requesting and empty and sender.framed_at < sent_by - settings.longest_gap:
        sender.request_by = sender.request_by or sent_by
    if requesting and not sender.requesting:
        sender.requested_at = clock.now
    sender.requesting = requesting
    # A block that was sent after the request has answered it, though the gNB keeps its flag up until the next grant.
    # That flag can hide a new request only once the UE has had another occasion.
    carried = sender.heard_slot > sender.requested_at - clock.lag
    sender.unanswered = requesting and not (carried and clock.now < sender.requested_at + settings.request_slots)


@inlined
def _wait_quietly(settings: Record, clock: Record, sender: Record, buffer: Buffer) -> None:
    """With no block and no request, an empty buffer has stayed so until a request could last have been heard."""
    flow = buffer.flow
    until = clock.now - clock.lag - settings.request_slots - settings.longest_gap
    if until > flow.known_at + settings.longest_gap and flow.high == 0 and not (sender.last or sender.requesting):
        flow.known_at = until
        pass_until(buffer.sources, until, True)


@fixed_types_and_columns
@in_place
def observe_flows(flows: Flows, attached: Attached, stated: Stated) -> bool:
    """Finish the slot's UE records from the ledger and UeReports. Returns whether to look for a rhythm."""
    settings, clock = flows.settings[0], flows.clock[0]
    ues, ages, requests = attached.history[clock.history_row], stated.ages, stated.requests
    hears = clock.by_blocks or (clock.heard_at > 0 and (clock.now - clock.heard_at) * settings.slot_ms < OUTCOMES_MS)
    for row in range(len(ues)):
        ue, member, sender = ues[row], attached.members[row], flows.senders[row]
        at, sender.width = member.position, max(sender.width, 1)
        if sender.listed_at != clock.now:
            flows.buffers[row, 0].listed_at = clock.now
            _take_stated(settings, sender, flows.buffers[row, 0], stated, at)
        sender.backlogged, empty = False, True
        for flow in flows.buffers[row, : sender.width]:
            if flow.listed_at != clock.now:
                flow.column = flow.deadline = flow.guaranteed = 0.0
            flow.known_at = flow.known_at or clock.now - clock.lag - 1.0
            sender.backlogged |= flow.column > 0
            empty &= flow.high == 0
        described = _column_time(settings, clock, sender, min(int(ages[at]), 2**20) if len(ages) else -1)
        if described:
            _take_column(flows, row, described)
        sender.changed = False
        _take_request(settings, clock, sender, len(requests) > 0 and requests[at], empty)
        if sender.last:
            _digest_ready(flows, attached, row, hears)
        for group in range(sender.width if settings.request_slots else 0):
            _wait_quietly(
                settings,
                clock,
                sender,
                Buffer(flows.buffers[row, group], flows.sources[row, group], flows.frames[row, group]),
            )
        _look_past_grants(flows, row, settings.max_padding > 0 and flows.loads[member.cell].credit < SPARING_CREDIT)

        ue.reported_bytes = ue.backlog_bytes = ue.unseen_bytes = 0.0
        for flow in flows.buffers[row, : sender.width]:
            most_owed = flow.guaranteed * MAX_OWED_MS / settings.slot_ms
            flow.owed = (
                min(flow.owed + flow.guaranteed * clock.step, most_owed, flow.backlog) if flow.guaranteed else 0.0
            )
            ue.reported_bytes += flow.backlog
            ue.backlog_bytes += flow.left
        ue.backlog_bytes = ue.score = min(max(ue.backlog_bytes, sender.unanswered), 2.0**32 - 1)
        ue.age = min(max(clock.turn - sender.digested - 1, 0), len(attached.history) - 2) * (ue.reported_bytes > 0)
        waited_ms = (clock.now - clock.lag - sender.unanswered_since - 2 * settings.longest_gap) * settings.slot_ms
        sender.silent = hears and sender.unanswered_since > 0 and waited_ms > SILENT_MS
        if settings.request_slots:
            credit = flows.loads[member.cell].credit
            sender.may_hope = not sender.silent and settings.max_padding > 0 and (credit > 0 or _is_sure(flows, row))
            ue.eligible = ue.backlog_bytes > 0 or sender.may_hope
        else:
            ue.eligible = ue.backlog_bytes > 0 and (sender.backlogged or sender.requesting)
        if sender.silent:
            retry = (clock.now - sender.granted_at) * settings.slot_ms >= RETRY_MS or sender.unanswered
            ue.eligible &= retry and ue.backlog_bytes > 0
            ue.max_blocks = max(settings.min_blocks, min(int(64 / ue.block_bytes) + 1, settings.blocks))
        ue.backlog_bytes *= ue.eligible
    return bool(clock.search_due)
