"""Packet arrivals, drawn a block of slots at a time."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from hetric.core.errors import LimitExceeded
from hetric.core.jit import kernel
from hetric.core.uplink.records import Table, layout
from hetric_emulator.world.flows import (
    BurstyTraffic,
    FileTraffic,
    FullTraffic,
    PeriodicTraffic,
    PoissonTraffic,
    TraceTraffic,
)
from hetric_emulator.world.replays import shared_out
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traces import PacketTrace

MAX_PACKETS_PER_BLOCK = 20_000_000

ARRIVAL = layout(("time", "f8"), ("flow", "i8"), ("bytes", "i8"), ("packets", "i8"))
"""A batch of like packets. Time is in slots from the start of the run, with its fraction."""

Source = Callable[[int, NDArray[np.float64]], Table]
"""From the first slot and each slot's load factor to the arrivals, with flows counted from 0."""

_LAST_FRACTION = 0.999
"""An arrival stays this far inside its slot, so that rounding never moves it to the next."""


def _arrivals(time: NDArray[np.float64], flow: ArrayLike, size_bytes: ArrayLike, packets: ArrayLike) -> Table:
    table = np.empty(len(time), ARRIVAL)
    table["time"], table["flow"], table["bytes"], table["packets"] = time, flow, size_bytes, packets
    return table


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
    def __init__(
        self, traffic: PoissonTraffic | FileTraffic, count: int, scenario: UplinkScenario, rng: Generator
    ) -> None:
        network = scenario.uplink
        self._bytes = traffic.packet_bytes or (network.packet_bytes if network.packet_bytes > 1 else 1000)
        per_slot = traffic.packets_per_slot if isinstance(traffic, PoissonTraffic) else 0.0
        self._rate = network.slot_ms / traffic.mean_gap_ms if traffic.mean_gap_ms else per_slot
        self._rng, self._fraction_rng = rng, rng.spawn(1)[0]
        self._on, self._stop, self._start = np.ones(count, np.bool_), 0.0, 1.0
        if isinstance(traffic, BurstyTraffic):
            self._stop, self._start = (min(network.slot_ms / ms, 1.0) for ms in (traffic.on_ms, traffic.off_ms))
            share_on = self._start / (self._start + self._stop)
            self._on, self._rate = rng.random(count) < share_on, self._rate / share_on

    def __call__(self, first_slot: int, load: NDArray[np.float64]) -> Table:
        mean = np.outer(load * self._rate, np.ones(len(self._on)))
        if self._stop:
            mean *= two_state_chain(self._on, self._rng.random(mean.shape), self._stop, self._start)
        packets = self._rng.poisson(mean)
        slot, ue = packets.nonzero()
        time = first_slot + slot + self._fraction_rng.uniform(0, _LAST_FRACTION, len(slot))
        return _arrivals(time, ue, self._bytes, packets[slot, ue])


class _Periodic:
    """Draws a batch of frames for every UE at a time, and holds back those that are not due yet."""

    def __init__(self, traffic: PeriodicTraffic, count: int, slot_ms: float, rng: Generator) -> None:
        self._traffic, self._slot_ms, self._rng = traffic, slot_ms, rng
        self._period = traffic.period_ms / slot_ms * (1 + 1e-6 * traffic.clock_ppm * rng.uniform(-1, 1, count))
        self._next = rng.random(count) * self._period
        if traffic.phase_ms is not None:
            self._next[:] = traffic.phase_ms / slot_ms
        self._number = rng.integers(2**31, size=count)
        self._on = rng.random(count) * ((traffic.on_ms or 0) + traffic.off_ms) < (traffic.on_ms or np.inf)
        self._max_jitter_ms = 4 * traffic.jitter_ms if traffic.max_jitter_ms is None else traffic.max_jitter_ms
        self._frames, self._waiting = min(max(20_000 // count, 4), 256), np.empty(0, ARRIVAL)

    def __call__(self, first_slot: int, load: NDArray[np.float64]) -> Table:
        stop, batches = first_slot + len(load), [self._waiting]
        while self._next.min() - self._max_jitter_ms / self._slot_ms < stop:
            batches.append(self._draw())
            if len(batches) * self._frames * len(self._next) > MAX_PACKETS_PER_BLOCK:
                raise LimitExceeded(f"traffic: has over {MAX_PACKETS_PER_BLOCK} packets in {len(load)} slots")
        drawn = np.concatenate(batches, dtype=ARRIVAL)
        due, self._waiting = drawn[drawn["time"] < stop], drawn[drawn["time"] >= stop]
        due["bytes"] = np.round(due["bytes"] * load[due["time"].astype(np.int64) - first_slot])
        return due[due["bytes"] > 0]

    def _draw(self) -> Table:
        traffic, rng, shape = self._traffic, self._rng, (self._frames, len(self._next))
        number = self._number + np.arange(self._frames)[:, None]
        gaps = np.ones(shape)
        if traffic.restart_ms:
            gaps += rng.random(shape) * (number % max(round(traffic.restart_ms / traffic.period_ms), 1) == 0)
        after = self._next + gaps.cumsum(axis=0) * self._period
        time = np.vstack((self._next, after[:-1]))
        self._next, self._number = after[-1], number[-1] + 1
        time += _cut_normal(rng, traffic.jitter_ms, self._max_jitter_ms, shape) / self._slot_ms
        size = traffic.packet_bytes * (1 + _cut_normal(rng, traffic.size_deviation, 0.5, shape))
        if traffic.key_frame_every:
            size[number % traffic.key_frame_every == 0] *= traffic.key_frame_factor
        sent = time >= 0
        if traffic.on_ms:
            stop, start = (min(traffic.period_ms / ms, 1.0) for ms in (traffic.on_ms, traffic.off_ms))
            sent &= two_state_chain(self._on, rng.random(shape), stop, start)
        return _arrivals(time[sent], sent.nonzero()[1], size[sent].round(), 1)


def _cut_normal(rng: Generator, deviation: float, limit: float, shape: tuple[int, int]) -> NDArray[np.float64]:
    """A normal variable, given that it lies within `limit` of 0."""
    values, missing = np.zeros(shape), np.full(shape, deviation > 0 and limit > 0)
    while count := missing.sum():
        if limit < deviation:  # Few normal draws would fall inside, so thin out uniform ones.
            drawn = rng.uniform(-limit, limit, count)
            refused = rng.random(count) > np.exp(-0.5 * (drawn / deviation) ** 2)
        else:
            drawn = rng.normal(0, deviation, count)
            refused = np.abs(drawn) > limit
        values[missing] = drawn
        missing[missing] = refused
    return values


class _Replayed:
    def __init__(self, trace: PacketTrace, slot_s: float, count: int, rng: Generator) -> None:
        self._trace, self._slot_s, self._rng = trace, slot_s, rng
        self._period_s = trace.replay_s or slot_s
        self._offsets_s = np.arange(count) * self._period_s / count

    def __call__(self, first_slot: int, load: NDArray[np.float64]) -> Table:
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
        time_s = packet // len(trace.time_s) * self._period_s + trace.time_s.take(packet, mode="wrap")
        fraction = ((time_s - edges_s[slot, ue]) / self._slot_s).clip(0, _LAST_FRACTION)
        return _arrivals(first_slot + slot + fraction, ue, trace.length_bytes.take(packet, mode="wrap"), copies)


class Traffic:
    """Every flow's arrivals, but for full buffers, which the cell refills. `sources` says where they come from."""

    def __init__(self, scenario: UplinkScenario, rng: Generator) -> None:
        self.sources: list[str] = []
        self._sets: list[tuple[int, Source]] = []
        changes = sorted(scenario.changes, key=lambda change: change.slot)
        self._loads = [(change.slot, change.load_factor) for change in changes if change.load_factor is not None]
        sets = scenario.flow_sets()
        for (flow, first, _, count), own_rng in zip(sets, rng.spawn(len(sets)), strict=True):
            traffic, slot_ms = flow.traffic, scenario.uplink.slot_ms
            if isinstance(traffic, TraceTraffic):
                slot_s = slot_ms / 1e3 * traffic.speed
                for ues, trace in shared_out(traffic, count):
                    self._sets.append((first + ues.start, _Replayed(trace, slot_s, len(ues), own_rng)))
                repeats = ", repeated" if scenario.slots * slot_s > trace.duration_s or len(ues) > 1 else ""
                self.sources.append(" ".join((f"Recorded traffic: {traffic.file}{repeats}.", *trace.notes)))
                continue
            if isinstance(traffic, PeriodicTraffic):
                self._sets.append((first, _Periodic(traffic, count, slot_ms, own_rng)))
            elif not isinstance(traffic, FullTraffic):
                self._sets.append((first, _Synthetic(traffic, count, scenario, own_rng)))
            self.sources.append(f"Synthetic traffic: {traffic.kind}.")

    def draw(self, first_slot: int, slots: int) -> Table:
        """The next `slots` slots' arrivals, in order of time."""
        load = np.ones(slots)
        for slot, factor in self._loads:
            load[max(slot - first_slot, 0) :] = factor
        blocks = [np.empty(0, ARRIVAL)]
        for first, source in self._sets:
            blocks.append(source(first_slot, load))
            blocks[-1]["flow"] += first
        arrivals = np.concatenate(blocks, dtype=ARRIVAL)
        return arrivals[arrivals["time"].argsort(kind="stable")]
