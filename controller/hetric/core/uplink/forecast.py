"""Reads the forecast: the frames that a flow should hold by some time, beyond those that it has reported."""

import math
from statistics import NormalDist

import numpy as np

from hetric.core.jit import Record, inlined, kernel
from hetric.core.uplink.flow_records import RHYTHMS, Flows
from hetric.core.uplink.records import Table, layout

FORECAST = layout(
    ("frames", "f8"),  # expected since the UE's last grant; below 1 it is about the chance of one
    ("frame_bytes", "f8"),  # nine frames in ten are no larger; 0 if nothing is known
    ("period_ms", "f8"),  # of the rhythm that most of them belong to; NaN if none
    ("deadline_ms", "f8"),  # the UE's shortest; NaN if none
    ("bulk", "?"),  # one of its buffers never empties
)
"""One UE."""
NINE_IN_TEN = 1.28

_REACH, _STEPS = 5, 64
_CURVE = np.array([NormalDist().cdf(at / _STEPS - _REACH) for at in range(2 * _REACH * _STEPS + 1)])
_NORMAL = np.column_stack((_CURVE[:-1], np.diff(_CURVE)))
"""The normal distribution function at each step of a deviation, and its rise to the next."""


@inlined
def below(z: float) -> float:
    """The normal distribution function, to within 1e-5. A slot needs hundreds, so they come from a table."""
    place = (z + _REACH) * _STEPS
    if not 0 < place < 2 * _REACH * _STEPS:
        return 1.0 if z > 0 else 0.0
    at = np.uintp(place)
    share: float = _NORMAL[at, 0] + (place - at) * _NORMAL[at, 1]
    return share


@inlined
def expected_frames(source: Record, by: float) -> float:
    """How many frames the source should have sent by that time, from an arbitrary start. Use differences."""
    frames: float = source.flat * (by - source.next)
    ahead = by - source.next
    if source.period and ahead > -4 * source.spread:
        frames += source.first * below(ahead / source.spread)
        # Only the two frames on either side of `by` are in doubt.
        past = np.floor(ahead / source.period)
        if past >= 1:
            frames += source.later * (past - 1 + below((ahead - past * source.period) / source.spread))
        frames += source.later * below((ahead - max(past + 1, 1.0) * source.period) / source.spread)
    return frames


@kernel
def by_ue(flows: Flows, ahead_slots: float) -> Table:
    table, slot_ms = np.zeros(len(flows.senders), FORECAST), flows.settings[0].slot_ms
    for row in range(len(table)):
        ue, sender, most = table[row], flows.senders[row], -1.0
        ue.period_ms = ue.deadline_ms = np.nan
        for group in range(sender.width):
            flow = flows.buffers[row, group]
            ue.bulk |= flow.bulk
            if flow.deadline and not ue.deadline_ms < flow.deadline * slot_ms:
                ue.deadline_ms = flow.deadline * slot_ms
            for place in range(0 if flow.bulk else RHYTHMS + 1):
                source = flows.sources[row, group, place]
                if source.period or source.flat:
                    frames = expected_frames(source, flows.clock[0].now + ahead_slots)
                    frames = max(frames - expected_frames(source, max(flow.seen_at, sender.granted_at)), 0.0)
                    ue.frames += frames
                    if frames > most:
                        most, ue.period_ms = frames, source.period * slot_ms if source.period else np.nan
                        ue.frame_bytes = source.next_bytes * math.exp(NINE_IN_TEN * source.size_spread)
    return table
