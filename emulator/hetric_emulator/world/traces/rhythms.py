"""Whether a UE's recorded uplink has a rhythm, by the period search that the controller runs on a live cell."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric_emulator.world.traces.packets import PacketTrace
lazy from hetric.core.uplink.observe.flows.periods import period_of

_FRAME_GAPS_S = (0.004, 0.001, 0.00025)
"""Packets that follow one another this closely may be one frame."""
_WINDOW_FRAMES, _MIN_FRAMES, _MAX_WINDOWS = 48, 12, 32
_SAME_PERIOD = 0.02
_MIN_SHARE = 0.25


def rhythm(trace: PacketTrace) -> dict[str, Any]:
    """`rhythm` in a word. A periodic UE also has a period, a usual frame, and a share of frames in that rhythm."""
    if not trace.has_real_times or len(trace.time_s) < _MIN_FRAMES:
        return {"rhythm": "unknown"}
    best: dict[str, Any] = {"rhythm": "none"}
    for gap_s in _FRAME_GAPS_S:
        starts = np.flatnonzero(np.diff(trace.time_s, prepend=-np.inf) > gap_s)
        found = _periodic(trace.time_s[starts], np.add.reduceat(trace.length_bytes, starts))
        # The packets of a paced frame have a rhythm too, so a finer one has to be clearly steadier.
        if found and found["periodic_share"] > best.get("periodic_share", 0) + _MIN_SHARE - 1e-9:
            best = found
        if len(starts) == len(trace.time_s) or best.get("periodic_share", 0) > 1 - _MIN_SHARE:
            break
    return best


def _periodic(time_s: NDArray[np.float64], size_bytes: NDArray[np.int64]) -> dict[str, Any] | None:
    """The period that most windows of frames agree on. The windows are spread evenly over the trace."""
    if len(time_s) < _MIN_FRAMES:
        return None
    count = int(np.clip(len(time_s) // _WINDOW_FRAMES, 1, _MAX_WINDOWS))
    windows = [slice(at, at + _WINDOW_FRAMES) for at in np.arange(count) * len(time_s) // count]
    periods_s = np.array([_period_s(time_s[window], size_bytes[window]) for window in windows])
    agree = np.abs(periods_s[:, None] / periods_s - 1) < _SAME_PERIOD
    if not (members := agree[agree.sum(axis=1).argmax()]).any():
        return None
    frames = np.concatenate([size_bytes[window] for window, member in zip(windows, members, strict=True) if member])
    return {
        "rhythm": "periodic",
        "period_ms": float(f"{np.median(periods_s[members]) * 1000:.4g}"),
        "frame_bytes": int(np.median(frames)),
        "periodic_share": round(float(members.mean()), 2),
    }


def _period_s(time_s: NDArray[np.float64], size_bytes: NDArray[np.int64]) -> float:
    # The search counts in slots, and expects a few dozen of them in a period.
    slot_s = float(np.median(np.diff(time_s))) / 40
    return period_of(time_s - time_s[0], size_bytes, slot_s) or np.nan
