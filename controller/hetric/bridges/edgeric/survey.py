"""What an EdgeRIC gNB's frames show of its carrier, and of the slots that grant the uplink."""

from collections.abc import Sequence
from itertools import pairwise

from hetric.bridges.carrier import Carrier, Sightings
from hetric.bridges.edgeric.frames import SCHEDULING_REQUEST_BYTES, Frame

CYCLE_SLOTS = 40
"""A multiple of the length of every usual TDD pattern."""
V2_WITHOUT_UES = (
    "This EdgeRIC v2 gNB lists no UEs. If some are attached, it does not run pf_sched, without which it reports none: "
    "set cell_cfg.sched_expert_cfg.policy_sched_cfg.pf_sched in its file."
)
_MISSES = 3


class GrantingSlots:
    """Learns which slots of the TDD pattern grant the uplink. Until it knows better, every one may.

    A frame's index counts the slots that the scheduler ran, so the pattern shifts whenever the gNB skips one.
    """

    def __init__(self) -> None:
        self._misses = [0] * CYCLE_SLOTS
        self._granted_at = -(2**33)

    def grants(self, slot_index: int) -> bool:
        return self._misses[slot_index % CYCLE_SLOTS] < _MISSES

    @property
    def share(self) -> float:
        return sum(map(self.grants, range(CYCLE_SLOTS))) / CYCLE_SLOTS

    def hear(self, frame: Frame) -> bool:
        """Whether this slot made uplink grants."""
        phase = frame.slot_index % CYCLE_SLOTS
        if any(ue.ul_granted_bytes for ue in frame.ues):
            self._misses[phase], self._granted_at = 0, frame.slot_index
            return True
        waiting = any(ue.ul_buffer_bytes > SCHEDULING_REQUEST_BYTES for ue in frame.ues)
        if waiting and 0 < frame.slot_index - self._granted_at < CYCLE_SLOTS:
            self._misses[phase] += 1
        elif waiting:
            self._misses[phase] = 0
        return False


def surveyed_carrier(stated: Carrier, frames: Sequence[Frame]) -> Carrier:
    seen, granting = Sightings(), GrantingSlots()
    downlink_phases, uplink_phases = set(), set()
    for frame in frames:
        if granting.hear(frame):
            uplink_phases.add(frame.slot_index % CYCLE_SLOTS)
        down, up = sum(ue.dl_blocks for ue in frame.ues), sum(ue.ul_blocks for ue in frame.ues)
        if down:
            downlink_phases.add(frame.slot_index % CYCLE_SLOTS)
        seen.most_blocks = max(seen.most_blocks, down, up)
        seen.band_was_full |= any(
            0 < ue.dl_granted_bytes < ue.dl_buffer_bytes or 0 < ue.ul_granted_bytes < ue.ul_buffer_bytes // 4
            for ue in frame.ues
        )
    for before, after in pairwise(frames):
        if after.slot_index > before.slot_index and after.time_us > before.time_us > 0:
            seen.wall_slot_ms.append((after.time_us - before.time_us) / (after.slot_index - before.slot_index) / 1000)
    if max(len(uplink_phases), len(downlink_phases)) > 0.85 * CYCLE_SLOTS:
        seen.tdd = False
    elif granting.share < 0.8:
        seen.tdd, seen.uplink_share = True, max(len(uplink_phases), 1) / CYCLE_SLOTS
    return seen.carrier(stated)
