"""One direction of srsRAN's scheduler: the order of its slices' turns, and how a turn is shared among UEs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Blocks = dict[int, int]
"""By a UE's place in the scenario."""

_KEPT = 0.99
_MOST_SKIPPED_SLOTS, _MOST_WAITED_SLOTS = 20, 255
_UES_PER_GRANT, _MOST_GRANTS, _LEAST_BLOCKS = 4, 8, 4


class Demand(NamedTuple):
    place: int
    waiting_bytes: int
    block_bytes: float
    measured_bytes: float | None = None
    """What a block carried at the UE's last grant. The gNB ranks the uplink by it, since it hears nothing since."""

    @property
    def blocks(self) -> int:
        return math.ceil(self.waiting_bytes / max(self.block_bytes, 1e-3))


class Weights(NamedTuple):
    """EdgeRIC's, by place."""

    values: Mapping[int, float] = {}
    are_caps: bool = False
    """In the downlink a weight also limits a grant to its share of the band."""


@dataclass(slots=True)
class _Slice:
    used_blocks: int = 0
    mean_blocks: float = 0.0
    granted_at: int = -_MOST_WAITED_SLOTS
    ranked_at: int = 0
    mean_bytes: dict[int, float] = field(default_factory=dict)


class Scheduler:
    """UEs are dealt to the slices in turn. A UE gets one grant in a slot, however many turns its slice has."""

    def __init__(self, band_blocks: int, ues: int, slices: int, pf_sched: bool) -> None:
        self._band_blocks, self._pf_sched = band_blocks, pf_sched
        self._slices = [_Slice() for _ in range(min(slices, ues))]
        self.failed_allocations = 0
        """UEs that were picked for a grant and then had no blocks."""

    def grants(
        self, slot: int, free: int, demands: Sequence[Demand], ratios: Sequence[tuple[int, int]], weights: Weights
    ) -> Blocks:
        """`ratios` has each slice's minimum and maximum in percent."""
        granted: Blocks = {}
        for each in self._slices:
            each.mean_blocks += 0.1 * (each.used_blocks - each.mean_blocks)
            each.used_blocks = 0
        for number, start, stop in self._turns(slot, ratios) if demands else ():
            own = self._slices[number]
            waiting = [ue for ue in demands if ue.place % len(self._slices) == number and ue.place not in granted]
            if not (waiting and free and start <= own.used_blocks < stop):
                continue
            ranked = self._ranked(own, slot, waiting, weights)
            for ue, blocks in self._share(ranked, min(stop - own.used_blocks, free), weights):
                granted[ue.place], own.granted_at = blocks, slot
                own.used_blocks, free = own.used_blocks + blocks, free - blocks
                own.mean_bytes[ue.place] += (1 - _KEPT) * blocks * ue.block_bytes
        return granted

    def _turns(self, slot: int, ratios: Sequence[tuple[int, int]]) -> list[tuple[int, int, int]]:
        """Each slice has a turn up to its minimum and one for the rest, which join only if they are neighbours.

        Minimums go first, and among equals the slice that has waited longest, even if it has nothing to send.
        """
        queue = []
        for number, (own, percents) in enumerate(zip(self._slices, ratios, strict=False)):
            least, most = (percent * self._band_blocks // 100 for percent in percents)
            rank = -min(slot - own.granted_at, _MOST_WAITED_SLOTS), round(own.mean_blocks)
            spans = ((0, least), (least, most))
            queue += [(rest, rank, number, *span) for rest, span in enumerate(spans) if span[0] < span[1]]
        turns: list[tuple[int, int, int]] = []
        for _, _, number, start, stop in sorted(queue):
            turns.append((number, turns.pop()[1] if turns and turns[-1][0] == number else start, stop))
        return turns

    def _ranked(self, own: _Slice, slot: int, waiting: list[Demand], weights: Weights) -> list[Demand]:
        """A mean throughput fades only while its UE waits."""
        kept, own.ranked_at = _KEPT ** min(slot - own.ranked_at, _MOST_SKIPPED_SLOTS), slot

        def priority(ue: Demand) -> float:
            mean = own.mean_bytes[ue.place] = kept * own.mean_bytes.get(ue.place, 0)
            if not self._pf_sched:
                return (ue.measured_bytes or ue.block_bytes) / max(mean, 1e-9) ** 2
            return 0 if weights.values.get(ue.place, 1) <= 0 else ue.waiting_bytes / max(mean, 1)

        return sorted(waiting, key=priority, reverse=True)

    def _share(self, ranked: list[Demand], room: int, weights: Weights) -> Iterator[tuple[Demand, int]]:
        """Pick UEs until their needs fill the turn. Then split it equally, each passing on what it does not use."""
        usual = max(room // min(max(len(ranked) // _UES_PER_GRANT, 1), _MOST_GRANTS), _LEAST_BLOCKS)
        caps = weights.values if weights.are_caps else {}
        picked, claimed = list[Demand](), 0
        for ue in ranked[:room]:
            weight = caps.get(ue.place, 0)
            picked.append(ue)
            claimed += min(ue.blocks, usual, _cap(weight, room) if weight > 0 else room)
            if claimed >= room:
                break
        left, passed_on = room, 0
        for ue in picked:
            offered = left if ue is picked[-1] else room // len(picked) + passed_on
            if blocks := min(offered, ue.blocks, _cap(caps.get(ue.place, 1), self._band_blocks)):
                yield ue, blocks
                left, passed_on = left - blocks, offered - blocks
            else:
                self.failed_allocations += 1


def _cap(weight: float, band_blocks: int) -> int:
    """The gNB turns the product into an unsigned number, which on x86 makes a negative one huge and NaN nothing."""
    if weight < 0:
        return band_blocks
    return max(int(min(weight, 1) * band_blocks), 1) if weight > 0 else 0
