"""Each UE's SNR and each macro UE's interference at the pico cells, drawn a block of slots at a time."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from hetric.core.jit import kernel
from hetric.core.uplink.observe.estimates import MAX_DECIBELS
from hetric_emulator.world.propagation import GeometricChannel, SlowChannel, TraceChannel
from hetric_emulator.world.replays import shared_out
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traces import ChannelTrace

MIN_DISTANCE_M = 1.0


@kernel
def _correlate(state: NDArray[np.float64], draws: NDArray[np.float64], kept: float) -> None:
    """Turn rows of unit normal draws into a Gauss-Markov process that goes on from `state`."""
    for slot in range(len(draws)):
        for link in range(len(state)):
            state[link] = draws[slot, link] = kept * state[link] + math.sqrt(1 - kept * kept) * draws[slot, link]


class _Fading:
    """The power of Rayleigh fading with unit mean at each antenna, summed over each link's antennas."""

    def __init__(self, antennas: NDArray[np.int64], kept: float, rng: Generator) -> None:
        self._antennas, self._kept, self._rng = antennas, kept, rng
        self._state = rng.standard_normal(2 * antennas.sum())

    def draw(self, slots: int) -> NDArray[np.float64]:
        if not self._kept:
            return self._rng.standard_gamma(self._antennas, (slots, len(self._antennas)))
        parts = self._rng.standard_normal((slots, len(self._state)))
        _correlate(self._state, parts, self._kept)
        return np.add.reduceat(parts * parts / 2, 2 * (self._antennas.cumsum() - self._antennas), axis=1)


class _Shadowing:
    """Slow log-normal fading, in dB."""

    def __init__(self, channel: SlowChannel, count: int, slot_ms: float, rng: Generator) -> None:
        self._deviation_db, self._kept = channel.deviation_db, math.exp(-slot_ms / channel.coherence_ms)
        self._state, self._rng = rng.standard_normal(count), rng

    def __call__(self, slots: NDArray[np.int64]) -> NDArray[np.float64]:
        draws = self._rng.standard_normal((len(slots), len(self._state)))
        _correlate(self._state, draws, self._kept)
        return draws * self._deviation_db


class _Motion:
    """What moving to and fro across the ring adds to the gains that UEs had at their starting places, in dB."""

    def __init__(
        self, channel: GeometricChannel, offset: NDArray[np.complex128], masts: ArrayLike, scenario: UplinkScenario
    ) -> None:
        """`offset` and `masts` are places as seen from the UEs' own cell."""
        self._channel, self._exponent = channel, scenario.radio.path_loss_exponent
        self._offset, self._masts = offset, np.asarray(masts)
        # Every other UE starts inwards.
        self._step_m = channel.speed_mps * scenario.uplink.slot_ms / 1e3 * (-1) ** np.arange(len(offset))

    def __call__(self, slots: NDArray[np.int64]) -> NDArray[np.float64]:
        inner, start = self._channel.min_distance_m, np.abs(self._offset)
        width = max(self._channel.max_distance_m - inner, 1e-9)
        radius = inner + np.abs((start - inner + slots[:, None] * self._step_m + width) % (2 * width) - width)
        now, then = (np.abs(at[..., None] - self._masts) for at in (self._offset * radius / start, self._offset))
        ratio = then.clip(MIN_DISTANCE_M) / now.clip(MIN_DISTANCE_M)
        return np.asarray(10 * self._exponent * np.log10(ratio).reshape(len(slots), -1))


class Channels:
    """`sources` says where they come from, and `mean_snr_db` is each UE's SNR at one antenna before fading."""

    def __init__(self, scenario: UplinkScenario, rng: Generator) -> None:
        radio, network = scenario.radio, scenario.uplink
        places = np.array([radio.cell_positions_m.get(cell.name, (0, 0)) for cell in network.cells]) @ (1, 1j)
        picos = np.delete(places, network.macro) if network.macro >= 0 else places
        layout = np.random.default_rng(radio.layout_seed)
        own_db, cross_db, antennas = [], [], []
        fixed: list[bool] = []
        self.sources: list[str] = []
        self._traces: list[tuple[slice, ChannelTrace]] = []
        self._drifts: list[tuple[slice, Callable[[NDArray[np.int64]], NDArray[np.float64]]]] = []
        first_cross = sum(group.count for group in scenario.ues)
        for cell, group in scenario.groups_by_cell():
            channel, count, first = group.channel, group.count, len(fixed)
            gain_db = np.full((count, 1 + len(picos)), network.power_levels_dbm[-1] - radio.noise_dbm, np.float64)
            if isinstance(channel, GeometricChannel):
                radius = np.sqrt(layout.uniform(channel.min_distance_m**2, channel.max_distance_m**2, count))
                place = places[cell] + radius * np.exp(2j * np.pi * layout.random(count))
                distance = np.abs(place[:, None] - np.append(places[cell], picos)).clip(MIN_DISTANCE_M)
                gain_db -= 10 * radio.path_loss_exponent * np.log10(distance / radio.reference_distance_m)
                if channel.speed_mps:
                    offset = place - places[cell]
                    self._drifts.append((slice(first, first + count), _Motion(channel, offset, [0], scenario)))
                    if cell == network.macro and len(picos):
                        links = slice(first_cross, first_cross + count * len(picos))
                        self._drifts.append((links, _Motion(channel, offset, picos - places[cell], scenario)))
            if isinstance(channel, SlowChannel):
                (own_rng,) = rng.spawn(1)
                gain_db[:, 0] = own_rng.uniform(channel.min_snr_db, channel.max_snr_db, count)
                self._drifts.append((slice(first, first + count), _Shadowing(channel, count, network.slot_ms, own_rng)))
            if isinstance(channel, TraceChannel):
                gain_db[:, 0] = 0
                for ues, trace in shared_out(channel, count):
                    self._traces.append((slice(first + ues.start, first + ues.stop), trace))
                self.sources.append(" ".join((f"Recorded channel: {channel.file}.", *trace.notes)))
            else:
                self.sources.append(f"Synthetic channel: {channel.kind}.")
            own_db.append(gain_db[:, 0] + channel.gain_db)
            antennas += [radio.macro_antennas if cell == network.macro and channel.kind != "slow" else 1] * count
            fixed += [channel.kind in ("fixed", "slow")] * count
            if cell == network.macro and len(picos):
                cross_db.append((gain_db[:, 1:].ravel() + radio.cross_gain_db, channel.kind == "fixed"))
                self.sources.append("Synthetic cross gains.")
                first_cross += count * len(picos)
        self.mean_snr_db = np.concatenate(own_db)
        for gains_db, is_fixed in cross_db:
            antennas += [1] * len(gains_db)
            fixed += [is_fixed] * len(gains_db)
        self._mean_db = np.concatenate([self.mean_snr_db, *(gains_db for gains_db, _ in cross_db)])
        self._antennas, self._fixed, self._slot_s = np.array(antennas), np.array(fixed), network.slot_ms / 1e3
        kept = math.exp(-network.slot_ms / radio.coherence_ms) if radio.coherence_ms else 0.0
        self._fading = _Fading(self._antennas, kept, rng)
        self.links = int(self._antennas.sum())

    def add_gains(self, gains_db: NDArray[np.float64]) -> None:
        """To each UE's SNR, in the draws to come."""
        self._mean_db[: len(gains_db)] += gains_db

    def draw(self, first_slot: int, slots: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """A row per slot of SNRs in dB, and one of cross gains in dB in the order of a report."""
        if self._fixed.all():
            decibels = np.tile(10 * np.log10(self._antennas), (slots, 1))
        else:
            fading = self._fading.draw(slots)
            fading[:, self._fixed] = self._antennas[self._fixed]
            decibels = 10 * np.log10(fading + 1e-30)
        for columns, drift in self._drifts:
            decibels[:, columns] += drift(first_slot + np.arange(slots))
        for columns, trace in self._traces:
            count = columns.stop - columns.start
            time_s = (first_slot + np.arange(slots))[:, None] * self._slot_s + np.arange(
                count
            ) * trace.duration_s / count
            decibels[:, columns] = trace.snr_db[np.searchsorted(trace.time_s, time_s % trace.duration_s, "right") - 1]
        decibels = (decibels + self._mean_db).clip(-MAX_DECIBELS, MAX_DECIBELS)
        ues = len(self.mean_snr_db)
        return decibels[:, :ues].astype(np.float32, order="C"), decibels[:, ues:].astype(np.float32, order="C")
