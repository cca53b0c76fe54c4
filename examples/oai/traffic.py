"""What the three UEs send. It depends on the seed alone, so every scheduler meets the same traffic."""

from typing import NamedTuple

import numpy as np

PACKETS, FRAMES, BULK = HOSTS = 2, 3, 4
"""Each UE is known by the last number of its address."""
JITTER_MS = 2


class Flow(NamedTuple):
    period_ms: float
    size_bytes: int
    deviation: float
    """Of the size, as a share of it. Sizes are cut at half and one and a half times the mean, as in TR 38.838."""


FLOWS = {PACKETS: Flow(20.1, 100, 0), FRAMES: Flow(33.3, 15_000, 0.105)}


def births(host: int, seed: int, seconds: float) -> np.ndarray:
    """A row for each frame: when it is born, in microseconds from the start, and its size in bytes of IP."""
    if host not in FLOWS:
        return np.empty((0, 2), dtype=int)
    flow = FLOWS[host]
    phase, jitter, size = np.random.default_rng([seed, host]).spawn(3)
    due_ms = np.arange(JITTER_MS + phase.uniform(0, flow.period_ms), seconds * 1000, flow.period_ms)
    born_us = 1000 * (due_ms + jitter.uniform(-JITTER_MS, JITTER_MS, len(due_ms)))
    sizes = flow.size_bytes * size.normal(1, flow.deviation, len(due_ms)).clip(0.5, 1.5)
    return np.column_stack([born_us, sizes]).round().astype(int)
