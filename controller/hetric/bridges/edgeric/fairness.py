"""Keeps the UE with the worst channel from paying for the others' lower delay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

RATE_MEMORY = 200
LEAD_MEMORY = 1000
"""In slots that grant the uplink."""
MEAN_LEAD_WEIGHT = 2
DEBT_SLOTS = 6
"""A UE that is this many slots' blocks behind has e times the claim."""
MOST_WEIGHT = 20
MARGIN = 1.05
"""The default policy also picks each UE's better moments, which is worth about this much."""


@dataclass(slots=True)
class Account:
    """A UE's uplink. Amounts are in blocks at its mean rate."""

    block_bytes: float = 0.0
    """What a block carries for it on average; 0 until it has had a grant."""
    grants: int = 0
    waiting: float = 0.0
    lead: float = 0.0
    """How much more it has sent than it would have under the default policy."""
    mean_lead: float = 0.0
    """By Little's law, this is in proportion to the waiting that it has lately been spared."""

    def enter(self, granted_bytes: int, blocks: int, waiting_bytes: int) -> None:
        """One slot's grant, if any, and what it left."""
        if granted_bytes and blocks:
            self.grants += 1
            self.block_bytes += (granted_bytes / blocks - self.block_bytes) / min(self.grants, RATE_MEMORY)
        if self.block_bytes:
            self.lead += granted_bytes / self.block_bytes
            self.waiting = waiting_bytes / self.block_bytes

    def weight(self, band_blocks: int) -> float:
        """What to multiply its claim by. A weight, unlike a turn, lets the policy wait for its channel to be good."""
        debt = -(self.lead + MEAN_LEAD_WEIGHT * self.mean_lead) / (DEBT_SLOTS * band_blocks)
        return math.exp(min(max(debt, 0), math.log(MOST_WEIGHT)))


def settle(accounts: Sequence[Account], band_blocks: int) -> None:
    """Play one uplink slot of the gNB's default policy beside the real one.

    That policy ranks UEs by their rate over the square of their mean throughput. Over many slots it gives each
    backlogged UE blocks in inverse proportion to the root of its rate.
    """
    owed = [each for each in accounts if each.waiting + each.lead > 0]
    claims = [each.block_bytes**-0.5 for each in owed]
    total = sum(claims)
    for each, claim in zip(owed, claims, strict=True):
        each.lead -= min(MARGIN * band_blocks * claim / total, each.waiting + each.lead)
    for each in accounts:
        each.lead = max(each.lead, -each.waiting)
        each.mean_lead += (each.lead - each.mean_lead) / LEAD_MEMORY
