"""Takes feedback into a past slot, and corrects each UE's standing by what it really delivered."""

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, in_place, inner
from hetric.core.uplink.records import Table

FAILURES_BEFORE_REST = 4
MAX_REST_DOUBLINGS = 6
RATE_MEMORY = 16
MIN_RATE_SCALE, MAX_RATE_SCALE = 0.02, 16.0
MAX_SURPRISE = 2.0
"""One grant counts for at most this many times its expected size: an SNR from a deep fade can be far off."""
MAX_BITS_PER_HZ = 1000
MAX_DELAY_MS = 1e9


@inner
def row_of(sorted_ids: NDArray[np.uint64], rows_by_id: NDArray[np.intp], ue_id: int) -> int:
    """The UE's row, or -1 if it is not attached."""
    at = np.searchsorted(sorted_ids, ue_id)
    return int(rows_by_id[at]) if at < len(sorted_ids) and sorted_ids[at] == ue_id else -1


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


@in_place
def take_feedback(
    radios: Table,
    members: Table,
    sorted_ids: NDArray[np.uint64],
    rows_by_id: NDArray[np.intp],
    ues: Table,
    granted_at: int,
    now: int,
    followed: bool,
    ue_id: NDArray[np.uint64],
    delivered_bytes: NDArray[np.uint32],
    delay_ms: NDArray[np.float32],
    packets: NDArray[np.uint32],
    dropped_bytes: NDArray[np.uint32],
    meters: Table,
) -> int:
    """Record a slot's outcome. UEs that have left are passed over. Returns how many values were impossible."""
    radio, ignored = radios[0], 0
    for ue in ues:
        ue.delivered_bytes = 0.0
    for at in range(len(ue_id)):
        row = row_of(sorted_ids, rows_by_id, ue_id[at])
        if row < 0:
            continue
        if delivered_bytes[at] > MAX_BITS_PER_HZ * radio.bytes_per_bit:
            ues[row].present = False
            ignored += 1
            continue
        ues[row].delivered_bytes = delivered_bytes[at]
        meter = meters[members[row].cell]
        if len(dropped_bytes):
            meter.dropped_bytes += dropped_bytes[at]
        if len(delay_ms) and 0 <= delay_ms[at] <= MAX_DELAY_MS:
            count = packets[at] if len(packets) else delivered_bytes[at] / radio.packet_bytes
            meter.measured_packets += count
            meter.measured_delay_ms += count * delay_ms[at]
    if followed:
        for row in range(len(ues)):
            if ues[row].blocks and ues[row].present:
                _judge_grant(members[row], ues[row], granted_at, now)
    return ignored
