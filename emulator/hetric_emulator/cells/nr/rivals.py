"""The schedulers that a controller is compared with. All but the genie know only what a gNB hears."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hetric.core.jit import Record, in_place, inner
from hetric.core.uplink.records import Table, layout
from hetric_emulator.cells.nr.link import blocks_for, room_bytes
from hetric_emulator.cells.nr.slots import close_slot, open_slot
from hetric_emulator.cells.nr.state import Cell
from hetric_emulator.world.flows import PeriodicTraffic
from hetric_emulator.world.nr import RIVALS
from hetric_emulator.world.scenario import UplinkScenario

STOCK, POLLING, CONFIGURED_GRANT, GENIE = range(len(RIVALS))
DEFAULT_POLLING_MS, DEFAULT_POLLING_BYTES = 5, 150
_NO_DEADLINE_MS = 100
"""Orders a thin flow that has no deadline."""
_POLLS_LAST = 1e10

RULE = layout(
    ("kind", "i8"),
    *((name, "f8") for name in ("request_bytes", "report_margin", "idle", "period", "polling_bytes", "no_deadline")),
    ("shortest_deadline", "f8"),
    ("split", "?"),
    ("polls_last", "?"),
)
NEED = layout(("bytes", "f8"), ("order", "f8"), ("since", "f8"), ("configured_bytes", "f8"), ("packet_bytes", "f8"))
"""A UE's claim ahead of proportional fairness. The lowest order goes first, and an infinite one is no claim."""
OCCASION = layout(("ue", "i8"), ("next", "f8"), ("period", "f8"), ("bytes", "f8"))
"""A configured grant."""


class Rival(NamedTuple):
    rules: Table
    """One row."""
    needs: Table
    occasions: Table
    shared_bytes: NDArray[np.float64]
    """What each UE wants of the blocks that are shared fairly."""


def new_rival(name: str, scenario: UplinkScenario, rng: Generator) -> Rival:
    nr, slot_ms, ues = scenario.nr, scenario.uplink.slot_ms, sum(group.count for group in scenario.ues)
    assert nr is not None
    rules, needs, occasions = np.zeros(1, RULE), np.zeros(ues, NEED), [np.zeros(0, OCCASION)]
    shortest_ms = min(each.flow.deadline_ms or _NO_DEADLINE_MS for each in scenario.flow_sets())
    rules[0] = (
        *(RIVALS.index(name), nr.request_grant_bytes, nr.report_margin, (nr.idle_grant_ms or np.inf) / slot_ms),
        (nr.polling_ms or DEFAULT_POLLING_MS) / slot_ms,
        DEFAULT_POLLING_BYTES if nr.polling_bytes is None else nr.polling_bytes,
        *(_NO_DEADLINE_MS / slot_ms, shortest_ms / slot_ms, nr.split_slots, bool(nr.polls_last)),
    )
    needs["since"] = np.inf
    for flow, _, first_ue, count in scenario.flow_sets():
        traffic, sizes = flow.traffic, needs["packet_bytes"][first_ue : first_ue + count]
        sizes += (
            traffic.packet_bytes * (1 + 2 * traffic.size_deviation) if isinstance(traffic, PeriodicTraffic) else np.inf
        )
        if name == "configured-grant" and isinstance(traffic, PeriodicTraffic):
            own = np.zeros(count, OCCASION)
            own["ue"], own["period"] = first_ue + np.arange(count), traffic.period_ms / slot_ms
            own["next"] = rng.random(count) * own["period"]
            own["bytes"] = traffic.packet_bytes * (1 + 2 * traffic.size_deviation)
            occasions.append(own)
    return Rival(rules, needs, np.concatenate(occasions, dtype=OCCASION), np.zeros(ues))


@inner
def _stock_claim(rule: Record, ue: Record, need: Record, slot: int) -> float:
    """Requests are answered first. Returns what the UE wants of the rest."""
    known = ue.known_bytes
    if known:
        known += (rule.report_margin - 1) * (known + ue.granted_bytes - ue.granted_at_report)
    if ue.requested or slot - ue.last_grant >= rule.idle:
        need.bytes, need.order = rule.request_bytes * ue.requested, ue.last_grant
    return float(known)


@inner
def _deadline_claim(cell: Cell, rule: Record, ue: Record, need: Record, slot: int) -> float:
    """Thin flows go by earliest deadline, small ones first. Returns the UE's bulk."""
    bulk_bytes, deadline, due = 0.0, np.inf, np.inf
    for buffer in cell.buffers[ue.first_buffer : ue.stop_buffer]:
        backlog = buffer.arrived - buffer.sent if rule.kind == GENIE else buffer.known_bytes
        if buffer.bulk or buffer.full_bytes:
            bulk_bytes += backlog
            continue
        own_deadline = buffer.deadline if buffer.deadline < np.inf else rule.no_deadline
        deadline = min(deadline, own_deadline)
        if backlog:
            need.bytes += backlog
            since = cell.pool[buffer.head].arrived if rule.kind == GENIE else min(need.since, slot)
            due = min(due, since + own_deadline)
    # A grant for a slot after the request's has answered it, even if it was decided before the request was heard.
    if ue.requested and ue.request_slot > ue.last_grant and rule.kind != GENIE:
        need.bytes = max(need.bytes, min(rule.request_bytes, 2 * need.packet_bytes))
        due = min(due, min(need.since, slot) + rule.shortest_deadline)  # Its answer is small, and ahead of any poll.
    if need.configured_bytes:
        need.bytes, due = max(need.bytes, need.configured_bytes), min(due, slot + min(deadline, rule.no_deadline))
    need.since = min(need.since, slot) if due < np.inf else np.inf
    need.order = due + need.bytes * 1e-9
    if rule.kind == POLLING and deadline < np.inf and slot - ue.last_grant >= rule.period:
        # Behind data with the same deadline, and the longest unpolled first.
        poll_order = (_POLLS_LAST if rule.polls_last else slot + deadline) + 1 / (slot - ue.last_grant + 1)
        need.bytes, need.order = max(need.bytes, rule.polling_bytes), min(need.order, poll_order)
    return bulk_bytes


@inner
def _first_claim(cell: Cell, rival: Rival, least_blocks: float) -> int:
    """The most urgent among the claims of about this size or more. -1 if there is none."""
    first, order = -1, np.inf
    for row, need in enumerate(rival.needs):
        if need.order < order and need.bytes >= least_blocks * cell.ues[row].block_bytes * cell.settings[0].share:
            first, order = row, need.order
    return first


@inner
def _serve_claims(cell: Cell, rival: Rival, slot: int, keep_one: bool) -> tuple[int, int]:
    """Returns the blocks and the grants left.

    Unless a deadline is near, `keep_one` keeps the last grant for a large claim or for bulk, which can fill the slot.
    """
    settings = cell.settings[0]
    free, grants = settings.free_blocks, settings.max_grants
    while grants and free >= settings.min_blocks:
        row = _first_claim(cell, rival, 0.0)
        if row >= 0 and keep_one and grants == 1 and rival.needs[row].order > slot + len(cell.shares) + 1:
            row = _first_claim(cell, rival, free / 2)
        if row < 0:
            break
        ue, need = cell.ues[row], rival.needs[row]
        ue.blocks = blocks_for(settings, ue, need.bytes, min(free, ue.max_blocks))
        room = room_bytes(settings, ue, ue.blocks)
        need.order, need.configured_bytes = np.inf, max(need.configured_bytes - room, 0)
        if room >= need.bytes:
            need.since = np.inf
        free, grants = free - ue.blocks, grants - 1
    return free, grants


@inner
def _share(cell: Cell, rival: Rival, free: int, grants: int, waiting: int) -> None:
    """Proportional fairness: the UE with the best rate for what it has had takes what it needs, and so on."""
    settings, rule, wanted = cell.settings[0], rival.rules[0], rival.shared_bytes
    most = max(free // min(max(waiting // 4, 1), 8), settings.min_blocks) if rule.split and rule.kind == STOCK else free
    while free:
        row, best = -1, -1.0
        for other, ue in enumerate(cell.ues):
            can_have = ue.blocks > 0 or (grants > 0 and free >= settings.min_blocks)
            merit = ue.block_bytes / (ue.mean_bytes + 1e-3)
            if wanted[other] and can_have and merit > best:
                row, best = other, merit
        if row < 0:
            return
        ue = cell.ues[row]
        total_bytes = wanted[row] + (rival.needs[row].bytes if rule.kind != STOCK else 0)
        blocks = max(blocks_for(settings, ue, total_bytes, min(ue.blocks + free, most, ue.max_blocks)), ue.blocks)
        free, grants = free - blocks + ue.blocks, grants - (ue.blocks == 0)
        ue.blocks, wanted[row] = blocks, 0


@in_place
def decide(cell: Cell, rival: Rival) -> None:
    """Write the open slot's grants into `ues.blocks`."""
    rule, slot, waiting = rival.rules[0], cell.meters.tallies[0].slot, 0
    for occasion in rival.occasions:
        while occasion.next <= slot:
            need = rival.needs[occasion.ue]
            need.configured_bytes += occasion.bytes
            occasion.next += occasion.period
    for row, ue in enumerate(cell.ues):
        need = rival.needs[row]
        ue.blocks, need.bytes, need.order = 0, 0.0, np.inf
        if rule.kind == STOCK:
            rival.shared_bytes[row] = _stock_claim(rule, ue, need, slot)
        else:
            rival.shared_bytes[row] = _deadline_claim(cell, rule, ue, need, slot)
        waiting += rival.shared_bytes[row] > 0
    keep_one = rule.kind != STOCK and waiting > 0 and cell.settings[0].max_grants > 1
    free, grants = _serve_claims(cell, rival, slot, keep_one)
    _share(cell, rival, free, grants, waiting)


@in_place
def play(cell: Cell, rival: Rival, stop: int) -> int:
    """Serve the open slot and those after it. Returns the first uplink slot from `stop` on, which is not opened."""
    while True:
        decide(cell, rival)
        slot = close_slot(cell)
        if slot >= stop:
            return slot
        open_slot(cell, slot)
