"""The ledger of each UE's transport blocks: granted, really applied, and decoded. It puts them back in order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types, fixed_types_and_columns, in_place, inlined
from hetric.core.radio.timeline import turn_of
from hetric.core.uplink.flow_records import HEARD, LOST, NO_GRANT, RING, SENT, Flows
from hetric.core.uplink.observe.outcomes import MAX_RATE_SCALE, MIN_RATE_SCALE, RATE_MEMORY
from hetric.core.uplink.observe.roster import row_of
from hetric.core.uplink.records import Table

HEADER_BYTES, HEADER_SHARE = 8, 0.006
"""So much of a block's room can go unused without its being padding, where a caller does not count every header."""
MAX_AGE_SLOTS = 2**20


class Attached(NamedTuple):
    """What ties a UE's id to its row, its cell and its past slots."""

    sorted_ids: NDArray[np.uint64]
    rows_by_id: NDArray[np.intp]
    members: Table
    history: Table
    meters: Table


class Heard(NamedTuple):
    """The columns of Receptions."""

    slot: NDArray[np.uint64]
    ue_id: NDArray[np.uint64]
    size_bytes: NDArray[np.uint32]
    data_bytes: NDArray[np.uint32]
    reported_bytes: NDArray[np.int64]
    group: NDArray[np.uint32]


class Applied(NamedTuple):
    ue_id: NDArray[np.uint64]
    blocks: NDArray[np.uint32]
    room_bytes: NDArray[np.uint32]


class Delivered(NamedTuple):
    ue_id: NDArray[np.uint64]
    delivered_bytes: NDArray[np.uint32]


@inlined
def _slot_of(clock: Record, slot: np.uint64) -> int:
    """The caller's slot on our clock, or 0 if it is not in the recent past."""
    age = np.uint64(clock.slot) - np.uint64(slot)
    ours: int = clock.now - np.int64(age) if slot <= clock.slot and age < MAX_AGE_SLOTS else 0
    return ours


@inlined
def open_block(flows: Flows, row: int, turn: int, slot: int) -> bool:
    """Make sure that the ledger has an entry for this turn. False if it is too late for one."""
    sender, block = flows.senders[row], flows.blocks[row, turn % RING]
    if turn <= sender.digested or turn <= flows.clock[0].turn - RING + 1:
        return False
    if block.turn != turn:
        block.turn, block.slot, block.state, block.padded = turn, slot, NO_GRANT, False
        block.room = block.blocks = block.charged = 0.0
        block.reported_at = block.late = 0
        for part in flows.parts[row, turn % RING]:
            part.data = part.report = 0.0
    sender.first = min(sender.first, turn) if sender.last else turn
    sender.last = max(sender.last, turn)
    return True


@inlined
def _charge(load: Record, block: Record, padding_blocks: float) -> None:
    load.spent += padding_blocks - block.charged
    block.charged = padding_blocks


@inlined
def _send(sender: Record, block: Record, blocks: int, room: float) -> None:
    block.state, block.blocks, block.room = SENT, blocks, room
    sender.granted_at = max(sender.granted_at, block.slot)
    sender.unanswered_since = sender.unanswered_since or block.slot


@inlined
def _hear(clock: Record, load: Record, sender: Record, block: Record, data: float) -> None:
    block.state, sender.unanswered_since = HEARD, 0
    sender.heard_at, sender.heard_slot = clock.now, max(sender.heard_slot, block.slot)
    padding = block.blocks * max(1 - data / block.room, 0.0) if block.room > 0 else 0.0
    load.new_padding += padding
    _charge(load, block, padding)


@fixed_types
@in_place
def note_grants(flows: Flows, members: Table, ues: Table) -> None:
    """Enter the grants. Until a block is heard of, half of its room beyond the known bytes counts as padding."""
    clock = flows.clock[0]
    for row in range(len(ues)):
        ue = ues[row]
        if ue.blocks and open_block(flows, row, clock.turn, clock.now):
            sender, block, load = (
                flows.senders[row],
                flows.blocks[row, clock.turn % RING],
                flows.loads[members[row].cell],
            )
            _send(sender, block, ue.blocks, ue.capacity_bytes)
            _charge(load, block, ue.blocks * max(1 - ue.backlog_bytes / max(ue.capacity_bytes, 1.0), 0.0) / 2)
            load.pre_grants += ue.backlog_bytes == 0
            if clock.by_blocks or (flows.settings[0].request_slots and not clock.heard_at):
                ue.delivered_bytes = 0.0  # Its reception will be counted.


@inlined
def _enter(flows: Flows, attached: Attached, row: int, slot: int, size: float, data: float) -> bool:
    """Enter a decoded block. False if the ledger has it already, or has moved on."""
    clock, member, turn = flows.clock[0], attached.members[row], turn_of(flows.phases, slot)
    block, history = flows.blocks[row, turn % RING], attached.history
    if block.turn == turn and block.state == HEARD:
        return False
    attached.meters[member.cell].delivered_bytes += data
    if not open_block(flows, row, turn, slot):
        flows.senders[row].unanswered_since = 0
        return False
    then = history[(clock.history_row - clock.turn + turn) % len(history), row]
    if clock.turn - turn < len(history) - 1:
        then.delivered_bytes = data
        if block.state == SENT and size > 0:
            overhead = flows.settings[0].overhead_bytes
            seen = then.rate_scale * (size + overhead) / (block.room + overhead + 1e-9)
            scale = member.rate_scale + (min(seen, 2 * then.rate_scale) - member.rate_scale) / RATE_MEMORY
            member.rate_scale = min(max(scale, MIN_RATE_SCALE), MAX_RATE_SCALE)
    if block.state != SENT:
        latest = history[(clock.history_row - 1) % len(history), row]
        block.blocks = min(size / latest.block_bytes, flows.settings[0].blocks) if latest.block_bytes else 0.0
    age = clock.now - slot
    block.room, block.padded = size, size - data > HEADER_BYTES + HEADER_SHARE * size
    block.late = min(max(age - clock.lag - flows.settings[0].longest_gap + 1, 0), 1000)
    block.late = age - clock.lag if block.late else 0
    clock.lag = min(clock.lag, age) if clock.heard_at else age
    clock.shortest_lag, clock.heard_at = min(clock.shortest_lag or age, age), clock.now
    _hear(clock, flows.loads[member.cell], flows.senders[row], block, data)
    return True


@fixed_types_and_columns
@in_place
def receive(flows: Flows, attached: Attached, received: Heard) -> int:
    """Enter decoded blocks. UEs that have left are passed over. Returns how many blocks were impossible."""
    slots, ue_id, size_bytes, data_bytes, reported_bytes, groups = received
    clock, ignored, stop = flows.clock[0], 0, 0
    clock.by_blocks = True
    while stop < len(ue_id):
        first, data = stop, 0.0
        while stop < len(ue_id) and ue_id[stop] == ue_id[first] and slots[stop] == slots[first]:
            if stop > first and (not len(groups) or groups[stop] == groups[first]):
                break
            data += data_bytes[stop]
            stop += 1
        row, slot = row_of(attached.sorted_ids, attached.rows_by_id, ue_id[first]), _slot_of(clock, slots[first])
        if not 0 < slot < clock.now or not flows.phases[slot % len(flows.phases)].share or data > size_bytes[first]:
            ignored += 1
        elif row >= 0 and _enter(flows, attached, row, slot, float(size_bytes[first]), data):
            sender, place = flows.senders[row], turn_of(flows.phases, slot) % RING
            for at in range(first, stop):
                part = flows.parts[row, place, min(groups[at], max(sender.width, 1) - 1) if len(groups) else 0]
                part.data += data_bytes[at]
                if len(reported_bytes) and reported_bytes[at] >= 0:
                    part.report += min(reported_bytes[at], 2**32)
                    flows.blocks[row, place].reported_at, sender.told_at = slot + 1, clock.now
    return ignored


@fixed_types_and_columns
@in_place
def correct(flows: Flows, attached: Attached, fed_slot: np.uint64, applied: Applied) -> None:
    """Put what the base station really granted in a slot in place of our grants."""
    ue_id, blocks, room = applied
    ues = attached.history[flows.clock[0].history_row]
    slot = _slot_of(flows.clock[0], fed_slot)
    if not slot or not flows.phases[slot % len(flows.phases)].share:
        return
    turn = turn_of(flows.phases, slot)
    for row in range(len(flows.senders)):
        sender, block = flows.senders[row], flows.blocks[row, turn % RING]
        if block.turn == turn and block.state == SENT:
            _charge(flows.loads[attached.members[row].cell], block, 0.0)
            block.state = NO_GRANT
            sender.unanswered_since *= sender.unanswered_since != slot
    for at in range(len(ue_id)):
        row = row_of(attached.sorted_ids, attached.rows_by_id, ue_id[at])
        if row >= 0 and open_block(flows, row, turn, slot) and flows.blocks[row, turn % RING].state == NO_GRANT:
            block = flows.blocks[row, turn % RING]
            count = blocks[at] if len(blocks) else block.blocks
            _send(flows.senders[row], block, count, room[at] if len(room) else count * ues[row].block_bytes)


@fixed_types_and_columns
@in_place
def deliver(flows: Flows, attached: Attached, fed_slot: np.uint64, fed: Delivered) -> None:
    """Enter a slot's feedback. It cannot tell an empty buffer from a failed block."""
    ue_id, delivered_bytes = fed
    clock = flows.clock[0]
    slot = _slot_of(clock, fed_slot)
    if not slot or not flows.phases[slot % len(flows.phases)].share:
        return
    turn, clock.heard_at = turn_of(flows.phases, slot), clock.now
    for at in range(len(ue_id)):
        row = row_of(attached.sorted_ids, attached.rows_by_id, ue_id[at])
        if row >= 0 and delivered_bytes[at] and open_block(flows, row, turn, slot):
            block, left = flows.blocks[row, turn % RING], float(delivered_bytes[at])
            if block.state == HEARD:
                continue
            block.room = max(block.room, left)
            _hear(clock, flows.loads[attached.members[row].cell], flows.senders[row], block, left)
            for group in range(flows.senders[row].width):
                last = group == flows.senders[row].width - 1
                data = flows.parts[row, turn % RING, group].data = (
                    left if last else min(left, flows.buffers[row, group].backlog)
                )
                left -= data
    for row in range(len(flows.senders)):
        sender, block = flows.senders[row], flows.blocks[row, turn % RING]
        if block.turn == turn and block.state == SENT:
            if block.charged > 0.49 * block.blocks:  # A pre-grant that found nothing.
                _hear(clock, flows.loads[attached.members[row].cell], sender, block, 0.0)
                block.padded = True
            else:
                block.state = LOST
