"""Takes feedback into a past slot, and corrects each UE's standing by what it really delivered."""

from hetric.core.jit import Record, fixed_types_and_columns, in_place, inner
from hetric.core.uplink.meters import Delivery, meter_entry
from hetric.core.uplink.observe.roster import Index, row_of
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Slot

FAILURES_BEFORE_REST = 4
MAX_REST_DOUBLINGS = 6
RATE_MEMORY = 16
MIN_RATE_SCALE, MAX_RATE_SCALE = 0.02, 16.0
MAX_SURPRISE = 2.0
"""One grant counts for at most this many times its expected size: an SNR from a deep fade can be far off."""
MAX_BITS_PER_HZ = 1000


@inner
def _judge_grant(member: Record, ue: Record, granted_at: int, now: int) -> None:
    """Rest a UE whose grants keep failing, for twice as long each time, and follow the rate that it really gets."""
    if ue.delivered_bytes > 0:
        member.failures = member.resting = 0
    elif ue.backlog_bytes > 0 and ue.capacity_bytes > 0:
        member.failed_snr = max(member.failed_snr if member.failures else 0.0, ue.snr)
        if granted_at <= member.rested_at:  # With late feedback, this was in flight when the rest began.
            return
        member.failures += 1
        if member.failures >= FAILURES_BEFORE_REST:
            member.resting = 2 << min(member.failures - FAILURES_BEFORE_REST, MAX_REST_DOUBLINGS)
            member.rested_at = now
            return
    if ue.guessed and ue.delivered_bytes > 0:
        return
    # A UE that ran out of data says nothing about its link, unless it sent more than was thought possible.
    if ue.capacity_bytes > 0 and max(ue.backlog_bytes, ue.delivered_bytes) >= ue.capacity_bytes:
        seen = ue.rate_scale * min(ue.delivered_bytes / ue.capacity_bytes, MAX_SURPRISE)
    elif 0 < ue.delivered_bytes < ue.backlog_bytes < ue.capacity_bytes and ue.rate_scale > 1:
        # The backlog may only have been rounded up, so this can undo a raised estimate and no more.
        seen = max(ue.rate_scale * ue.delivered_bytes / ue.capacity_bytes, 1.0)
    elif ue.delivered_bytes > 0 and ue.rate_scale < 1:
        seen = ue.rate_scale if ue.delivered_bytes >= ue.backlog_bytes else 0.0
    else:
        return
    if ue.rate_scale < 1 and seen == ue.rate_scale:
        # A cell that sizes its blocks by our estimate can never exceed it, so success has to lift it.
        seen = min(2 * seen, 1.0)
    if seen > 0 or ue.delivered_bytes == 0:
        scale = member.rate_scale + (seen - member.rate_scale) / RATE_MEMORY
        member.rate_scale = min(max(scale, MIN_RATE_SCALE), MAX_RATE_SCALE)


@fixed_types_and_columns
@in_place
def take_feedback(
    slot: Slot, index: Index, meters: Table, clocks: tuple[int, int], metered: bool, delivery: Delivery
) -> int:
    """Record a slot's outcome. `clocks` are that slot's and the present one's. Counts the impossible values."""
    radio, members, ues, ignored = slot.radio[0], slot.members, slot.ues, 0
    for ue in ues:
        ue.delivered_bytes = 0.0
    for at in range(len(delivery.ue_id)):
        row = row_of(index.sorted_ids, index.rows_by_id, delivery.ue_id[at])
        cell = members[row].cell if row >= 0 else -1
        if row < 0 or not ues[row].present:  # It has left since, or moved. What it sent still counts for its cell.
            gone = row_of(index.gone_ids, index.gone_cells, delivery.ue_id[at])
            row, cell = (-1, gone) if gone >= 0 else (row, cell)
        if delivery.delivered_bytes[at] > MAX_BITS_PER_HZ * radio.bytes_per_bit:
            ignored += 1
            if row >= 0:
                ues[row].present = False
        elif cell >= 0:
            ignored += meter_entry(radio, meters[cell], delivery, at, metered)
            if row >= 0:
                ues[row].delivered_bytes = delivery.delivered_bytes[at]
    for row in range(len(ues)):
        if ues[row].blocks and ues[row].present:
            _judge_grant(members[row], ues[row], clocks[0], clocks[1])
    return ignored
