"""Takes what a request says of each buffer: its last report, its deadline and its rate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types_and_columns, in_place, inlined, inner
from hetric.core.radio.qos import BUDGET_MS
from hetric.core.radio.timeline import turn_of
from hetric.core.uplink.flow_records import RING, Flows
from hetric.core.uplink.observe.flows.blocks import Attached, open_block
from hetric.core.uplink.observe.flows.buffers import Buffer, Seen, bounds_of, digest
from hetric.core.uplink.observe.roster import row_of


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
def take_stated(settings: Record, sender: Record, flow: Record, stated: Stated, at: int) -> None:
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
        take_stated(settings, sender, flow, stated, at)


@inlined
def column_time(settings: Record, clock: Record, sender: Record, age: int) -> int:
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
def take_column(flows: Flows, row: int, at: int) -> None:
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
