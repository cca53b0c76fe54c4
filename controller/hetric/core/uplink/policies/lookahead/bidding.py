"""`lookahead` in a cell with flows: what each UE bids for a grant, and the prices that hold pre-grants back."""

import math

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inner, kernel
from hetric.core.uplink.allocate.fill import BID, fill
from hetric.core.uplink.flow_records import RHYTHMS, Flows
from hetric.core.uplink.policies.lookahead.plan import SCRATCH, Scratch, Terms, blocks_for, plan
from hetric.core.uplink.records import Table, layout

PRICES = layout(
    ("grant", "f8"),  # beyond the least; it follows what the best bid that got no grant was worth
    ("markup", "f8"),  # the logarithm of what too much padding has added to the price of a block
    ("bulk_share", "f8"),  # of the cell's blocks, fading
    ("busy_share", "f8"),
    ("bulk_waited", "f8"),  # uplink slots since bulk had a grant
)
"""One cell. Prices are in slots of one frame's delay."""

MIN_GRANT_MS = 0.06
BAND_MS, IDLE_BAND_MS = 1.5, 0.4
"""The least delay that a slot's whole band of padding must save, in a full cell and in an idle one."""
MAX_GRANT_MS, MAX_MARKUP = 5.0, math.log(60)
PRICE_MS, MARKUP_MS = 200.0, 150.0
PADDING_AIM = 0.75
"""The share of `max_padding` that prices steer for."""
BULK_LOSS, MIN_AIM = 0.11, 0.02
"""Padding should take no more than this share of what bulk would have had, nor be pressed below this share of all."""
FAIR_MS = 200.0
PATIENCE_MS = 100.0
"""Takes the place of a deadline in ranking a thin flow that has none."""
URGENCY = 30.0
SMALL_SHARE = 0.1
"""A shed flow that holds less than this share of a slot bids for it, more as it waits. Others queue with bulk."""
OWED_MS = 10.0
"""A guaranteed rate is served in pieces of so long."""


@inner
def _known_worth(settings: Record, clock: Record, flow: Record) -> float:
    """What it costs for reported bytes to wait one more uplink slot. It climbs as their deadline nears."""
    patience = flow.deadline or PATIENCE_MS / settings.slot_ms
    spent = (clock.now + clock.ahead[1] - flow.oldest_at + 2) / patience
    lost = flow.deadline and clock.now - flow.oldest_at > flow.deadline
    urgency = 1 + URGENCY * min(spent, 0.6 if lost else 1.2) ** 3
    return float(max(clock.ahead[1], 2.0) * urgency * math.exp(-flow.disfavour))


@inner
def _bid(flows: Flows, row: int, ue: Record, terms: Terms, bid: Record, scratch: Scratch) -> None:
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    worth = known = bulk = planned = 0.0
    for flow in flows.buffers[row, : sender.width]:
        if flow.bulk or flow.shed:
            owed = min(flow.owed - (flow.backlog - flow.left), flow.left)
            if flow.guaranteed and owed >= min(flow.guaranteed * OWED_MS / settings.slot_ms, flow.left) > 0:
                known, worth = known + owed, worth + owed / flow.guaranteed
            if flow.shed and 0 < flow.left < SMALL_SHARE * settings.blocks * ue.block_bytes:
                waited_ms = (clock.now - flow.oldest_at) * settings.slot_ms
                known, worth = (
                    known + flow.left,
                    worth + terms.grant_price + clock.ahead[1] * (0.2 + (2 * waited_ms / PATIENCE_MS) ** 2),
                )
            else:
                bulk += flow.left
        elif flow.left > 0:
            known, worth = known + flow.left, worth + _known_worth(settings, clock, flow) + terms.grant_price
    if not known and (sender.unanswered or sender.silent):
        known, worth = 1.0, 2 * clock.ahead[1]
    hoped = 0.0
    if sender.may_hope and not sender.request_by and known < terms.reach_bytes:
        for group in range(sender.width):
            flow = flows.buffers[row, group]
            for place in range(0 if flow.bulk or flow.shed else RHYTHMS + 1):
                source = flows.sources[row, group, place]
                if source.period or source.flat:
                    gain, room = plan(clock, terms, flow, source, scratch)
                    gain *= math.exp(-flow.disfavour) if flow.disfavour else 1.0
                    if gain > 0 and (known or gain + hoped > terms.grant_price / 4):
                        hoped, planned = hoped + gain, planned + room
    if not known and hoped <= terms.grant_price:
        hoped = planned = 0.0
    bid.worth = (worth + hoped) * ue.weight
    bid.blocks = blocks_for(terms, (known + planned) * 1.003 + 2 * (known > 0))
    bid.bulk_blocks = blocks_for(terms, min(known + planned + bulk, 2.0**32)) if bulk else 0
    ue.unseen_bytes = planned


@inner
def _reprice(settings: Record, load: Record, prices: Record, refused: float, bulk_blocks: int, blocks: int) -> None:
    step = min(settings.turn_ms / PRICE_MS, 1.0)
    prices.grant += step * (min(max(refused - prices.grant / 2, 0.0), MAX_GRANT_MS / settings.slot_ms) - prices.grant)
    prices.bulk_share += step * (bulk_blocks / settings.blocks - prices.bulk_share)
    prices.busy_share += step * (blocks / settings.blocks - prices.busy_share)
    prices.bulk_waited = 0 if bulk_blocks else prices.bulk_waited + 1
    aim = PADDING_AIM * settings.max_padding
    if prices.bulk_share > MIN_AIM and prices.busy_share > 0.8:
        aim = min(aim, max(BULK_LOSS / (1 - BULK_LOSS) * prices.bulk_share, MIN_AIM))
    if aim:
        excess = min(load.last_padding / settings.blocks / aim, 50.0) - 1
        prices.markup = min(max(prices.markup + excess * min(settings.turn_ms / MARKUP_MS, 1.0) / 2, 0.0), MAX_MARKUP)


@kernel
def decide_flows(
    flows: Flows, radios: Table, cells: Table, ues: Table, prices: Table, throughput: NDArray[np.float64]
) -> None:
    settings, clock = flows.settings[0], flows.clock[0]
    bids, scratch = np.zeros(len(ues), BID), np.empty(SCRATCH)
    share = flows.phases[clock.now % len(flows.phases)].share
    reach = max(np.rint(clock.lag * settings.slot_ms / settings.turn_ms), 1.0) * settings.mean_share / share
    request_wait = clock.lag + (settings.request_slots + settings.longest_gap) / 2
    longest_wait = clock.lag + settings.request_slots + settings.longest_gap + 3.0
    for index in range(len(cells)):
        cell, load, price = cells[index], flows.loads[index], prices[index]
        band_ms = IDLE_BAND_MS + (BAND_MS - IDLE_BAND_MS) * price.busy_share**2
        # As the allowance runs out only the surest pre-grants are left.
        scarcity = price.markup + 6 * min(max(0.5 - load.credit, 0.0), 0.5)
        block_price = band_ms / settings.slot_ms / settings.blocks * math.exp(scarcity) * share
        grant_price = MIN_GRANT_MS / settings.slot_ms + price.grant
        for row in range(cell.first, cell.stop):
            ue, bid = ues[row], bids[row]
            if ue.eligible:
                filled = ue.backlog_bytes > settings.blocks * ue.block_bytes  # Its own bulk would use any spare room.
                terms = Terms(
                    float(ue.block_bytes),
                    settings.overhead_bytes,
                    float(settings.min_blocks),
                    reach * (ue.max_blocks or settings.blocks) * ue.block_bytes,
                    grant_price / ue.weight,
                    block_price / ue.weight * (0.1 if filled else 1.0),
                    request_wait,
                    longest_wait,
                )
                _bid(flows, row, ue, terms, bid, scratch)
                bid.fairness = ue.weight * ue.block_bytes / (throughput[row] + 1e-3)
        own, first, stop = ues[cell.first : cell.stop], cell.first, cell.stop
        bulk_worth = 2 * max(clock.ahead[1], 2.0) * (1 + price.bulk_waited)
        refused, bulk_blocks, blocks = fill(radios[0], cell, own, bids[first:stop], bulk_worth)
        _reprice(settings, load, price, refused, bulk_blocks, blocks + cell.taken_blocks)
        for row in range(first, stop):
            served = ues[row].blocks * ues[row].block_bytes * (bids[row].bulk_blocks > 0)
            throughput[row] += (served - throughput[row]) * min(settings.turn_ms / FAIR_MS, 1.0)
