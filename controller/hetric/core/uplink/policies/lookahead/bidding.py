"""`lookahead` in a cell with flows: what each UE bids for a grant, and the prices that hold pre-grants back."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types, in_place, inlined, inner
from hetric.core.uplink.allocate.fill import Auction, fill, new_auction
from hetric.core.uplink.flow_records import RHYTHMS, Flows
from hetric.core.uplink.policies.lookahead.plan import (
    SCRATCH,
    Scratch,
    Terms,
    blocks_for,
    may_pay,
    next_sure_frame,
    plan,
)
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
SPARE_DISCOUNT = 0.7
BAND_MS, IDLE_BAND_MS = 2.4, 0.4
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
HEADER_BYTES, HEADER_SHARE = 2, 0.003
"""Room for the headers that buffer reports leave out."""
OWED_MS = 10.0
"""A guaranteed rate is served in pieces of so long."""


class Bidder(NamedTuple):
    prices: Table
    throughput: NDArray[np.float64]
    """Each UE's bulk bytes in an uplink slot, fading."""
    auction: Auction
    scratch: Scratch


def new_bidder(prices: Table, throughput: NDArray[np.float64]) -> Bidder:
    return Bidder(prices, throughput, new_auction(len(throughput)), np.zeros(SCRATCH))


@inner
def _known_worth(settings: Record, clock: Record, flow: Record) -> float:
    """What it costs for reported bytes to wait one more uplink slot. It climbs as their deadline nears."""
    patience = flow.deadline or PATIENCE_MS / settings.slot_ms
    spent = (clock.now + clock.ahead[1] - flow.oldest_at + 2) / patience
    lost = flow.deadline and clock.now - flow.oldest_at > flow.deadline
    urgency = 1 + URGENCY * min(spent, 0.6 if lost else 1.2) ** 3
    return float(max(clock.ahead[1], 2.0) * urgency * math.exp(-flow.disfavour))


@inlined
def _claim(settings: Record, clock: Record, flow: Record, terms: Terms) -> tuple[float, float, float]:
    """A flow's reported bytes that bid, the worth of their bid, and its bytes that queue as bulk."""
    if not (flow.bulk or flow.shed):
        return flow.left, _known_worth(settings, clock, flow) + terms.grant_price, 0.0
    if flow.shed and flow.left < SMALL_SHARE * settings.blocks * terms.block_bytes:
        waited = (clock.now - flow.oldest_at) * settings.slot_ms / PATIENCE_MS
        return flow.left, clock.ahead[1] * (0.3 + 0.6 * waited / (1 + waited)) + terms.grant_price / 2, 0.0
    owed = min(flow.owed - (flow.backlog - flow.left), flow.left)
    if flow.guaranteed and owed >= min(flow.guaranteed * OWED_MS / settings.slot_ms, flow.left):
        return owed, owed / flow.guaranteed + terms.grant_price, flow.left - owed
    return 0.0, 0.0, flow.left


@inlined
def _hope(flows: Flows, row: int, terms: Terms, least: float, scratch: Scratch) -> tuple[float, float]:
    """The worth of a grant for a UE's unreported frames, and their bytes. Sources worth under `least` are left out."""
    worth = planned = 0.0
    for group in range(flows.senders[row].width):
        flow, sources = flows.buffers[row, group], flows.sources[row, group]
        next_grant = min(next_sure_frame(sources[0]), next_sure_frame(sources[1]))
        for place in range(0 if flow.bulk or flow.shed else RHYTHMS + 1):
            source = sources[place]
            if (source.period or source.flat) and may_pay(flows.clock[0], terms, flow, source, next_grant):
                gain, room = plan(flows.clock[0], terms, flow, source, scratch)
                gain *= math.exp(-flow.disfavour) if flow.disfavour else 1.0
                if gain > 0 and gain + worth > least:
                    worth, planned = worth + gain, planned + room
    return worth, planned


@inlined
def _bid(flows: Flows, row: int, ue: Record, terms: Terms, bid: Record, scratch: Scratch) -> None:
    settings, clock, sender = flows.settings[0], flows.clock[0], flows.senders[row]
    worth = known = bulk = 0.0
    for group in range(sender.width):
        if flows.buffers[row, group].left > 0:
            claim = _claim(settings, clock, flows.buffers[row, group], terms)
            known, worth, bulk = known + claim[0], worth + claim[1], bulk + claim[2]
    if not known and (sender.unanswered or sender.silent):
        known, worth = 1.0, 2 * clock.ahead[1] + terms.grant_price
    if sender.may_hope and not sender.request_by and known < terms.reach_bytes:
        hoped, planned = _hope(flows, row, terms, 0.0 if known else terms.least_worth / 4, scratch)
        if known or hoped > terms.least_worth:
            worth, ue.unseen_bytes = worth + hoped, planned
    if worth or bulk:
        room = (known + ue.unseen_bytes) * (1 + HEADER_SHARE) + HEADER_BYTES * (known > 0)
        bid.worth, bid.blocks = worth * ue.weight, blocks_for(terms, room)
        bid.bulk_blocks = blocks_for(terms, min(room + bulk, 2.0**32)) if bulk else 0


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


@fixed_types
@in_place
def decide_flows(flows: Flows, radios: Table, cells: Table, ues: Table, bidder: Bidder) -> None:
    settings, clock = flows.settings[0], flows.clock[0]
    prices, throughput, auction, scratch = bidder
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
            ue, bid = ues[row], auction.bids[row]
            bid.worth = bid.fairness = bid.bulk_blocks = 0
            if ue.eligible:
                filled = ue.backlog_bytes > settings.blocks * ue.block_bytes  # Its own bulk would use any spare room.
                terms = Terms(
                    float(ue.block_bytes),
                    settings.overhead_bytes,
                    float(settings.min_blocks),
                    reach * (ue.max_blocks or settings.blocks) * ue.block_bytes,
                    grant_price / ue.weight,
                    (grant_price - SPARE_DISCOUNT * price.grant) / ue.weight,
                    block_price / ue.weight * (0.1 if filled else 1.0),
                    request_wait,
                    longest_wait,
                )
                _bid(flows, row, ue, terms, bid, scratch)
                bid.fairness = ue.weight * ue.block_bytes / (throughput[row] + 1e-3) if bid.bulk_blocks else 0.0
        bulk_worth = 2 * max(clock.ahead[1], 2.0) * (1 + price.bulk_waited) + grant_price
        refused, bulk_blocks, left = fill(radios[0], cell, ues, auction, bulk_worth)
        _reprice(settings, load, price, refused, bulk_blocks, settings.blocks - left)
        for row in range(cell.first, cell.stop):
            served = ues[row].blocks * ues[row].block_bytes * (auction.bids[row].bulk_blocks > 0)
            throughput[row] += (served - throughput[row]) * min(settings.turn_ms / FAIR_MS, 1.0)
