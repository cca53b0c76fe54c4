"""Keeps weak UEs and thin flows from paying for the others' lower delay."""

from collections.abc import Sequence
from dataclasses import dataclass

_MEMORY = 200
"""In grants for a rate, and in slots that grant the uplink for a share."""
_STEEPNESS, _MOST_WEIGHT = 3, 20
_LONG_SLOTS = 60
"""A longer buffer does not excuse a larger debt. Its report may well be saturated."""
_THIN_SHARE, _THIN_SLOTS = 0.2, 4


@dataclass(slots=True)
class Account:
    """A UE's uplink. Amounts are in blocks at its mean rate."""

    block_bytes: float = 0.0
    """What a block carries for it on average; 0 until it has had a grant."""
    grants: int = 0
    mean_blocks: float = 0.0
    """Granted in a slot, lately."""
    waiting: float = 0.0
    lead: float = 0.0
    """How much more it has sent than it would have under the default policy."""

    def enter(self, granted_bytes: int, blocks: int, waiting_bytes: int) -> None:
        """One slot's grant, if any, and what it left."""
        self.mean_blocks += (blocks - self.mean_blocks) / _MEMORY
        if granted_bytes and blocks:
            self.grants += 1
            self.block_bytes += (granted_bytes / blocks - self.block_bytes) / min(self.grants, _MEMORY)
        if self.block_bytes:
            self.lead += granted_bytes / self.block_bytes
            self.waiting = waiting_bytes / self.block_bytes

    def thin_bytes(self, band_blocks: int) -> float:
        """The buffer up to which it goes first: a few slots' worth, while it uses little of the cell."""
        return _THIN_SLOTS * band_blocks * self.block_bytes if self.mean_blocks < _THIN_SHARE * band_blocks else 0

    def weight(self, band_blocks: int) -> float:
        """What to multiply its claim by, from its debt over the buffer that the default policy would leave it.

        A weight, unlike a turn, lets the controller wait for the UE's channel to be good.
        """
        default = min(self.waiting + self.lead + band_blocks / 2, _LONG_SLOTS * band_blocks)
        return float(min((1 + max(-self.lead, 0) / default) ** _STEEPNESS, _MOST_WEIGHT))


def settle(accounts: Sequence[Account], band_blocks: int) -> None:
    """Play one uplink slot of the gNB's default policy beside the real one.

    That policy ranks UEs by their rate over the square of their mean throughput. Over many slots it gives each
    backlogged UE blocks in inverse proportion to the root of its rate.
    """
    owed = [each for each in accounts if each.waiting + each.lead > 0]
    claims = [each.block_bytes**-0.5 for each in owed]
    total = sum(claims)
    for each, claim in zip(owed, claims, strict=True):
        each.lead -= min(band_blocks * claim / total, each.waiting + each.lead)
    for each in accounts:
        each.lead = max(each.lead, -each.waiting)
