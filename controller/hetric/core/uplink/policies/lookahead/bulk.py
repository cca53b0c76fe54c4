"""Keeps uploads that never end from starving other flows.

A greedy sender refills whatever it is granted, so its backlog is not delay that a scheduler can remove, and the learned
cost does not apply. While a cell has one, its UEs bid as under proportional fairness, with a lead for the thin flows.
"""

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.records import Table, layout

FLOW = layout(
    ("level_bytes", "f8"),  # what the reports have stayed at
    ("level_sent", "f8"),  # bytes granted while they did
    ("peak_bytes", "f8"),  # the highest report since the backlog last drained
    ("peak_sent", "f8"),  # bytes granted since then
    ("undrained_ms", "f8"),
    ("recent_bytes", "f8"),  # granted per decision, over FAIR_MEMORY
    ("band_share", "f8"),  # of its cell's blocks, over SHARE_MEMORY
    ("bulk", "?"),
)

FAIR_MEMORY, SHARE_MEMORY = 100, 1000
PACKET_BYTES = 1500
DRAINED = 0.3
"""A backlog that falls to this share of its peak has drained. TCP halves its window and no more."""
LONG_RUN = 8
"""Slots of the whole band: the least that a UE must have been granted to count as bulk."""
LEVEL_REFILLS, PEAK_REFILLS, UNDRAINED_MS = 2, 8, 1000
"""And so many times its backlog, if the report stayed level or, for so long, did not drain."""
SUSPICION = 0.25
"""The share of the proof at which sparse flows are already protected."""
BULK_WORTH = 2.0
"""In the learned cost's unit, so that cells with and without bulk can weigh each other's grants."""
CHEAP_SHARE, SPARE_SHARE, MAX_LEAD = 0.1, 0.025, 100.0
"""The shares of a cell up to which thin flows get a clear lead, and room to spare; and the largest lead."""
SPARSE = 25.0
"""A UE that uses this many times less of its cell than the heaviest outbids it, whatever was learned."""


@inlined
def is_full(radio: Record, ue: Record) -> bool:
    full: bool = ue.reported_bytes > radio.buffer_bytes - max(radio.packet_bytes, radio.buffer_bytes / 500)
    return full


@inlined
def _follow_level(ue: Record, flow: Record, slot_bytes: float) -> None:
    moved = abs(ue.reported_bytes - flow.level_bytes) > min(PACKET_BYTES, flow.level_bytes / 20)
    if moved or ue.reported_bytes < slot_bytes / 2:
        flow.level_bytes, flow.level_sent = ue.reported_bytes, 0.0


@inlined
def _stays_level(radio: Record, flow: Record, slot_bytes: float, doubt: float) -> bool:
    """A full buffer, a fixed window or a saturated report: grants do not lower it. `doubt` scales the proof asked."""
    # Below the buffer's size it may be a coarse report, which a real backlog would soon leave.
    hidden = LEVEL_REFILLS * flow.level_bytes * (flow.level_bytes < radio.buffer_bytes - 2 * PACKET_BYTES)
    proof = max(LONG_RUN * slot_bytes, min(hidden, 50 * LONG_RUN * slot_bytes), 40 * PACKET_BYTES)
    if flow.level_sent == flow.peak_sent and flow.level_bytes > LONG_RUN * slot_bytes:
        proof = LONG_RUN * slot_bytes  # A large backlog that came all at once, and has not moved since.
    level: bool = flow.level_sent > doubt * proof
    return level


@inlined
def _never_drains(radio: Record, ue: Record, flow: Record, slot_bytes: float) -> bool:
    """A sender with a moving window, which refills a round trip later."""
    flow.undrained_ms += radio.decision_ms
    if ue.reported_bytes <= DRAINED * flow.peak_bytes:
        flow.peak_bytes = flow.peak_sent = flow.undrained_ms = 0.0
    flow.peak_bytes = max(flow.peak_bytes, ue.reported_bytes)
    refilled = flow.peak_sent > max(PEAK_REFILLS * flow.peak_bytes, 10 * LONG_RUN * slot_bytes)
    # Where one UE takes a whole slot, any overloaded queue looks like this, and is better served by the learned cost.
    lasting: bool = refilled and flow.undrained_ms > UNDRAINED_MS and radio.blocks > 1
    return lasting


@inner
def find_bulk(radio: Record, ues: Table, traits: Table, flows: Table) -> tuple[bool, bool]:
    """Mark a cell's bulk UEs. Returns whether one can be granted, and whether some UE may turn out to be one."""
    found = suspected = False
    for row in range(len(ues)):
        ue, flow, slot_bytes = ues[row], flows[row], traits[row].service * (1 - radio.lead)
        _follow_level(ue, flow, slot_bytes)
        flow.bulk = _stays_level(radio, flow, slot_bytes, 1.0) | _never_drains(radio, ue, flow, slot_bytes)
        found |= flow.bulk and ue.eligible
        suspected |= flow.peak_sent > LONG_RUN * slot_bytes or _stays_level(radio, flow, slot_bytes, SUSPICION)
    return found, suspected


@inlined
def note_grant(radio: Record, ue: Record, flow: Record, sent_bytes: float) -> None:
    flow.level_sent += sent_bytes
    flow.peak_sent += sent_bytes
    flow.recent_bytes += (sent_bytes - flow.recent_bytes) * (1 / FAIR_MEMORY)
    flow.band_share += (ue.blocks / radio.blocks - flow.band_share) * (1 / SHARE_MEMORY)


@inner
def bid_fairly(radio: Record, cell: Record, ues: Table, flows: Table, costs: Table) -> None:
    """Set the worth of each UE's bytes in a cell with bulk, for curves of slope 1.

        worth = weight * lead / recent_bytes

    The lead is 1 for bulk. Serving thin flows at once, even in a fade, takes blocks from bulk in proportion to their
    share of the cell, so theirs is `1 + (CHEAP_SHARE / share)**2`.
    """
    bulk_bytes = bulk_ues = 0.0
    thin_share = 1e-9
    for row in range(len(ues)):
        if flows[row].bulk:
            bulk_bytes += flows[row].recent_bytes
            bulk_ues += 1
        else:
            thin_share += flows[row].band_share
    least = 1e-7 * radio.bytes_per_bit
    typical = bulk_bytes / bulk_ues + least
    lead = min(1 + (CHEAP_SHARE / thin_share) ** 2, MAX_LEAD)
    spare_lead = min((SPARE_SHARE / thin_share) ** 2, MAX_LEAD)
    for row in range(len(ues)):
        ue, flow, cost = ues[row], flows[row], costs[row]
        worth = BULK_WORTH * typical / (flow.recent_bytes + least)
        cost.unseen = ue.weight * worth
        if not flow.bulk:
            # Room to spare catches late arrivals, and a channel that has faded since it was measured.
            cost.unseen = ue.weight * min(worth, BULK_WORTH) * spare_lead
            cost.unseen_bytes += (0.1 * ue.backlog_bytes + PACKET_BYTES / 3) * (ue.age > 0)
            worth *= lead
        if radio.blocks == 1:  # A grant takes the whole slot, however little it carries.
            worth *= max(cost.reach / max(ue.backlog_bytes, 1.0), 1.0)
        cost.scale = ue.weight * worth
        # Bulk does not mind a backhaul's wait, but may not make it longer for others.
        cost.wait = cost.scale * (1 / BULK_WORTH if not flow.bulk or cell.queued_wait > 0 else 1e-3)


@inner
def protect_sparse(
    radio: Record, members: Table, ues: Table, traits: Table, flows: Table, costs: Table, curves: Table
) -> None:
    """Raise the bids of a cell's sparse flows, so that they do not wait for an upload to be recognised, or to end."""
    top_price = heaviest = 0.0
    for row in range(len(ues)):
        if ues[row].eligible:
            looks_level = _stays_level(radio, flows[row], traits[row].service, SUSPICION)
            heaviest = max(heaviest, flows[row].recent_bytes / traits[row].service, 1.0 * looks_level)
    for row in range(len(ues)):
        needed = SPARSE * max(members[row].arrival_rate, ues[row].reported_bytes * (1 / FAIR_MEMORY))
        taken = min(heaviest, 1.0) * traits[row].service
        if ues[row].eligible and needed < taken:
            top_price = top_price or _top_price(ues, costs, curves)
            least = (taken / needed) ** 2 * top_price / traits[row].service
            costs[row].scale *= max(least / _mean_cost(costs[row], curves, row), 1.0)


@inner
def _top_price(ues: Table, costs: Table, curves: Table) -> float:
    """The highest bid for the whole band."""
    top = 1e-300
    for row in range(len(ues)):
        top = max(top, ues[row].eligible * _mean_cost(costs[row], curves, row) * costs[row].reach)
    return top


@inlined
def _mean_cost(cost: Record, curves: Table, row: int) -> float:
    """The mean cost of a byte, before the UE's weight."""
    slope: float = curves[row, -1] * cost.per_byte / (curves.shape[1] - 1)
    return slope
