"""Which slots of a TDD pattern carry uplink. A *turn* numbers those slots alone, so consecutive turns have no gap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import inlined

PHASE = np.dtype([("share", "f8"), ("turn", "i8"), ("wait", "i8")])
"""One slot of the pattern: what a block carries beside a U slot's, the latest turn so far, and the wait for one."""


def phases_of(pattern: str, special_share: float) -> NDArray[Any]:
    phases = np.zeros(len(pattern), PHASE)
    phases["share"] = [{"U": 1.0, "S": special_share, "D": 0.0}[letter] for letter in pattern]
    uplink, slots = np.flatnonzero(phases["share"]), np.arange(len(pattern))
    phases["turn"] = np.searchsorted(uplink, slots, "right") - 1
    phases["wait"] = np.append(uplink, uplink[0] + len(pattern))[np.searchsorted(uplink, slots)] - slots
    return phases


@inlined
def turn_of(phases: NDArray[Any], slot: int) -> int:
    """The turn of `slot`, or of the last uplink slot before it."""
    turn: int = slot // len(phases) * (phases[len(phases) - 1].turn + 1) + phases[slot % len(phases)].turn
    return turn


@inlined
def next_uplink(phases: NDArray[Any], slot: int) -> int:
    """The first uplink slot from `slot` on."""
    found: int = slot + phases[slot % len(phases)].wait
    return found


class Timeline:
    """The same for slot numbers of any size, outside kernels."""

    def __init__(self, pattern: str, special_share: float) -> None:
        self.pattern, self.phases = pattern, phases_of(pattern, special_share)
        self._shares: list[float] = self.phases["share"].tolist()
        self._turns: list[int] = self.phases["turn"].tolist()

    def share(self, slot: int) -> float:
        """What a block carries in this slot, beside a `U` slot's. 0 if it has no uplink."""
        return self._shares[slot % len(self._shares)]

    def turn(self, slot: int) -> int:
        patterns, phase = divmod(slot, len(self._turns))
        return patterns * (self._turns[-1] + 1) + self._turns[phase]
