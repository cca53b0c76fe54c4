"""Keeps the UE with the worst channel from paying for the others' lower delay."""

from collections.abc import Sequence
from dataclasses import dataclass

_CREDIT_MEMORY = 1000


@dataclass(slots=True)
class Account:
    """A UE's uplink, in blocks."""

    block_bytes: float = 0.0
    """What a block carries for it on average; 0 until it has had a grant."""
    waiting: float = 0.0
    granted: int = 0
    """In the latest slot."""
    lead: float = 0.0
    """How many more it has had than the default policy would have given it."""
    credit: float = 0.0
    """The lead summed over recent slots, which by Little's law is the waiting that it has been spared."""

    @property
    def behind(self) -> bool:
        return self.lead < 0 and self.credit < 0


def settle(accounts: Sequence[Account], band_blocks: int) -> None:
    """Play one uplink slot of the gNB's default policy beside the real one.

    That policy ranks UEs by their rate over the square of their mean throughput. Over many slots it gives each
    backlogged UE blocks in inverse proportion to the root of its rate.
    """
    for each in accounts:
        each.lead += each.granted
    owed = [each for each in accounts if each.waiting + each.lead > 0]
    claims = [each.block_bytes**-0.5 for each in owed]
    total = sum(claims)
    for each, claim in zip(owed, claims, strict=True):
        each.lead -= min(band_blocks * claim / total, each.waiting + each.lead)
    for each in accounts:
        each.lead = max(each.lead, -each.waiting)
        each.credit += each.lead - each.credit / _CREDIT_MEMORY
