"""Brings each UE up to date for a slot: digests its blocks, and finds what no grant covers yet."""

from hetric.core.jit import Record, fixed_types_and_columns, in_place, inlined, inner
from hetric.core.uplink.flow_records import FRAMES, LOST, RHYTHMS, RING, SENT, SPARES, UNKNOWN, Flows
from hetric.core.uplink.forecast import expected_frames
from hetric.core.uplink.observe.flows.arrivals import ALL, pass_until
from hetric.core.uplink.observe.flows.blocks import Attached
from hetric.core.uplink.observe.flows.buffers import Buffer, Seen, bounds_of, digest, finish_frames
from hetric.core.uplink.observe.flows.requests import guess_request, take_request
from hetric.core.uplink.observe.flows.stated import Stated, column_time, take_column, take_stated

HARQ_MS = 30.0
"""A block that is not heard of so long after it should have been is taken to be lost."""
SILENT_MS, RETRY_MS = 25.0, 20.0
"""A UE whose grants have brought nothing back for the first gets only the smallest grant, once in the second."""
RETRY_BYTES = 64
OUTCOMES_MS = 1000.0
SPARING_CREDIT = 0.3
"""With less of the allowance for padding left, a request gets its likeliest size and no margin."""
SURE = 0.9
MAX_OWED_MS = 200.0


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
        guess_request(flows, row, sparing)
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
def _wait_quietly(flows: Flows, row: int) -> None:
    """With no block and no request, an empty buffer has stayed so until a request could last have been heard."""
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    until = clock.now - clock.lag - settings.request_slots - settings.longest_gap
    for group in range(0 if sender.last or sender.requesting else sender.width):
        flow = flows.buffers[row, group]
        if until > flow.known_at + settings.longest_gap and flow.high == 0:
            flow.known_at = until
            pass_until(flows.sources[row, group], until, True)


@inlined
def _take_report(flows: Flows, row: int, stated: Stated, at: int) -> None:
    """Take what UeReports says of the UE in that row, at the position `at`."""
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    sender.width = max(sender.width, 1)
    if sender.listed_at != clock.now:
        flows.buffers[row, 0].listed_at = clock.now
        take_stated(settings, sender, flows.buffers[row, 0], stated, at)
    sender.backlogged, empty = False, True
    for flow in flows.buffers[row, : sender.width]:
        if flow.listed_at != clock.now:
            flow.column = flow.deadline = flow.guaranteed = 0.0
        flow.known_at = flow.known_at or clock.now - clock.lag - 1.0
        sender.backlogged |= flow.column > 0
        empty &= flow.high == 0
    described = column_time(settings, clock, sender, min(int(stated.ages[at]), 2**20) if len(stated.ages) else -1)
    if described:
        take_column(flows, row, described)
    sender.changed = False
    take_request(settings, clock, sender, len(stated.requests) > 0 and stated.requests[at], empty)


@inlined
def _sum_up(flows: Flows, row: int, ue: Record, window: int) -> None:
    """Write the UE's backlog as a policy sees it, and what its guaranteed rates are owed."""
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    ue.reported_bytes = ue.backlog_bytes = ue.unseen_bytes = 0.0
    for flow in flows.buffers[row, : sender.width]:
        most_owed = flow.guaranteed * MAX_OWED_MS / settings.slot_ms
        flow.owed = min(flow.owed + flow.guaranteed * clock.step, most_owed, flow.backlog)
        ue.reported_bytes += flow.backlog
        ue.backlog_bytes += flow.left
    ue.backlog_bytes = ue.score = min(max(ue.backlog_bytes, sender.unanswered), 2.0**32 - 1)
    ue.age = min(max(clock.turn - sender.digested - 1, 0), window) * (ue.reported_bytes > 0)


@inlined
def _permit(flows: Flows, row: int, ue: Record, credit: float, hears: bool) -> None:
    """Decide whether any policy may grant the UE."""
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    waited_ms = (clock.now - clock.lag - sender.unanswered_since - 2 * settings.longest_gap) * settings.slot_ms
    sender.silent = hears and sender.unanswered_since > 0 and waited_ms > SILENT_MS
    pre_grants = settings.request_slots > 0 and settings.max_padding > 0
    sender.may_hope = pre_grants and not sender.silent and (credit > 0 or _is_sure(flows, row))
    has_data = ue.backlog_bytes > 0 and (settings.request_slots > 0 or sender.backlogged or sender.requesting)
    ue.eligible = has_data or sender.may_hope
    if sender.silent:
        retry = (clock.now - sender.granted_at) * settings.slot_ms >= RETRY_MS or sender.unanswered
        ue.eligible = retry and (has_data or (pre_grants and credit > 0))
        ue.max_blocks = max(settings.min_blocks, min(int(RETRY_BYTES / ue.block_bytes) + 1, settings.blocks))
    ue.backlog_bytes *= ue.eligible


@fixed_types_and_columns
@in_place
def observe_flows(flows: Flows, attached: Attached, stated: Stated) -> bool:
    """Finish the slot's UE records from the ledger and UeReports. Returns whether to look for a rhythm."""
    settings, clock = flows.settings[0], flows.clock[0]
    hears = clock.by_blocks or (clock.heard_at > 0 and (clock.now - clock.heard_at) * settings.slot_ms < OUTCOMES_MS)
    for row, member in enumerate(attached.members):
        ue, load = attached.history[clock.history_row, row], flows.loads[member.cell]
        _take_report(flows, row, stated, member.position)
        if flows.senders[row].last:
            _digest_ready(flows, attached, row, hears)
        if settings.request_slots:
            _wait_quietly(flows, row)
        _look_past_grants(flows, row, settings.max_padding > 0 and load.credit < SPARING_CREDIT)
        _sum_up(flows, row, ue, len(attached.history) - 2)
        _permit(flows, row, ue, load.credit, hears)
    return bool(clock.search_due)
