"""Holds an emulated cell to real time."""

import time

_UNPACED_CALLS = 2
"""The first slot loads kernels, which a radio would not wait for."""


class Pace:
    def __init__(self, slot_ms: float) -> None:
        self._slot_s, self._calls, self._started_s = slot_ms / 1e3, 0, 0.0

    def wait(self, slot: int) -> float:
        """Wait until the slot is due. Returns how many milliseconds ago that was."""
        if self._calls < _UNPACED_CALLS:
            self._started_s = time.perf_counter() - slot * self._slot_s
        self._calls += 1
        early_s = self._started_s + slot * self._slot_s - time.perf_counter()
        time.sleep(max(early_s, 0))
        return max(-early_s, 0) * 1e3
