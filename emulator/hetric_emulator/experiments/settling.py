"""How long a run took to settle, after its start and after each change."""

from itertools import pairwise

import numpy as np

from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.runs import Result

TOLERANCE = 0.1
STRETCHES = 10
"""Delay is averaged over a tenth of a phase at a time."""


def settling_slots(result: Result) -> int | None:
    """The longest over the run's phases. None if one never settled."""
    phases = result.settled_after if isinstance(result, PricingResult) else _uplink_phases(result)
    settled = [slots for slots in phases if slots is not None]
    return max(settled) if len(settled) == len(phases) else None


def _uplink_phases(result: UplinkResult) -> list[int | None]:
    """For each phase, the slots until delay first comes within 10% of its mean over the phase's second half."""
    end = result.window_end_slot
    edges = sorted({0, *(change.slot for change in result.scenario.changes if change.slot < end[-1]), int(end[-1])})
    settled: list[int | None] = []
    for first, stop in pairwise(edges):
        within = (first < end) & (end <= stop)
        packets = result.window_packets[within]
        total_ms = np.nan_to_num(result.window_delay_ms[within]) * packets
        half, stretch = len(packets) // 2, np.ones(max(len(packets) // STRETCHES, 1))
        if not packets[half:].any():
            settled.append(None)
            continue
        final_ms = total_ms[half:].sum() / packets[half:].sum()
        delay_ms = np.convolve(total_ms, stretch, "valid") / np.maximum(np.convolve(packets, stretch, "valid"), 1e-9)
        # A delay that only gets there in the second half is still on its way.
        near = np.flatnonzero(np.abs(delay_ms[: half + 1] - final_ms) <= TOLERANCE * final_ms)
        settled.append(int(np.append(first, end[within])[near[0]]) - first if len(near) else None)
    return settled
