"""Packet arrivals, drawn a block of slots at a time."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hetric.core.errors import LimitExceeded
from hetric.core.jit import kernel
from hetric_emulator.world.scenario import BurstyTraffic, PoissonTraffic, TraceTraffic, UplinkScenario
from hetric_emulator.world.traces import PacketTrace, read_packet_trace

MAX_PACKETS_PER_BLOCK = 20_000_000

Arrivals = NDArray[np.int64]
"""A row per batch of like packets: slot within the block, UE, bytes in each packet, packets."""


@kernel
def two_state_chain(on: NDArray[np.bool_], draws: NDArray[np.float64], stop: float, start: float) -> NDArray[np.bool_]:
    """Step each column's state through a row of uniform draws per slot, and leave the last state in `on`."""
    states = np.empty(draws.shape, np.bool_)
    for slot in range(len(draws)):
        for column in range(len(on)):
            on[column] = states[slot, column] = (
                draws[slot, column] >= stop if on[column] else draws[slot, column] < start
            )
    return states


class _Synthetic:
    def __init__(self, traffic: PoissonTraffic, count: int, scenario: UplinkScenario, rng: Generator) -> None:
        network = scenario.uplink
        self._bytes = traffic.packet_bytes or (network.packet_bytes if network.packet_bytes > 1 else 1000)
        self._rate, self._rng = traffic.packets_per_slot, rng
        self._on, self._stop, self._start = np.ones(count, np.bool_), 0.0, 1.0
        if isinstance(traffic, BurstyTraffic):
            self._stop, self._start = (min(network.slot_ms / ms, 1.0) for ms in (traffic.on_ms, traffic.off_ms))
            share_on = self._start / (self._start + self._stop)
            self._on, self._rate = rng.random(count) < share_on, self._rate / share_on

    def __call__(self, first_slot: int, load: NDArray[np.float64]) -> Arrivals:
        mean = np.outer(load * self._rate, np.ones(len(self._on)))
        if self._stop:
            mean *= two_state_chain(self._on, self._rng.random(mean.shape), self._stop, self._start)
        packets = self._rng.poisson(mean)
        slot, ue = packets.nonzero()
        return np.column_stack((slot, ue, np.full(len(ue), self._bytes), packets[slot, ue]))


class _Replayed:
    def __init__(self, trace: PacketTrace, slot_s: float, count: int, rng: Generator) -> None:
        self._trace, self._slot_s, self._rng = trace, slot_s, rng
        # One mean gap after the last packet keeps it apart from the first one of the next pass.
        self._period_s = trace.duration_s * (1 + 1 / max(trace.rows - 1, 1)) or slot_s
        self._offsets_s = np.arange(count) * self._period_s / count

    def __call__(self, first_slot: int, load: NDArray[np.float64]) -> Arrivals:
        trace = self._trace
        edges_s = (first_slot + np.arange(len(load) + 1))[:, None] * self._slot_s + self._offsets_s
        passes, within_s = np.divmod(edges_s, self._period_s)
        played = passes.astype(np.int64) * len(trace.time_s) + np.searchsorted(trace.time_s, within_s)
        counts = np.diff(played, axis=0).ravel()
        if counts.sum() > MAX_PACKETS_PER_BLOCK:
            raise LimitExceeded(f"traffic: the replay has over {MAX_PACKETS_PER_BLOCK} packets in {len(load)} slots")
        slot, ue = np.divmod(np.repeat(np.arange(len(counts)), counts), len(self._offsets_s))
        packet = np.repeat(played[:-1].ravel() - (counts.cumsum() - counts), counts) + np.arange(len(slot))
        copies = (load[slot] + self._rng.random(len(slot))).astype(np.int64)
        return np.column_stack((slot, ue, trace.length_bytes.take(packet, mode="wrap"), copies))


class Traffic:
    """Every UE's arrivals. `sources` says where they come from."""

    def __init__(self, scenario: UplinkScenario, rng: Generator) -> None:
        self.sources: list[str] = []
        self._groups: list[tuple[int, Callable[[int, NDArray[np.float64]], Arrivals]]] = []
        read, first = cache(lambda traffic: read_packet_trace(traffic.file, traffic)), 0
        for (_, group), own_rng in zip(scenario.groups_by_cell(), rng.spawn(len(scenario.ues)), strict=True):
            traffic = group.traffic
            if isinstance(traffic, TraceTraffic):
                trace, slot_s = read(traffic), scenario.uplink.slot_ms / 1e3 * traffic.speed
                self._groups.append((first, _Replayed(trace, slot_s, group.count, own_rng)))
                repeats = ", repeated" if scenario.slots * slot_s > trace.duration_s or group.count > 1 else ""
                self.sources.append(" ".join((f"Recorded traffic: {traffic.file}{repeats}.", *trace.notes)))
            else:
                self._groups.append((first, _Synthetic(traffic, group.count, scenario, own_rng)))
                self.sources.append(f"Synthetic traffic: {traffic.kind}.")
            first += group.count

    def draw(self, first_slot: int, load: NDArray[np.float64]) -> Arrivals:
        """For as many slots as `load` has factors, in order of slot."""
        blocks = [group(first_slot, load) + np.array((0, first, 0, 0)) for first, group in self._groups]
        arrivals: Arrivals = np.concatenate(blocks)
        return arrivals[arrivals[:, 0].argsort(kind="stable")]
