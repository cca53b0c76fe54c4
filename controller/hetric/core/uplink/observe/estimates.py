"""Turns late, coarse and missing measurements into the slot that a policy sees.

History is a ring: the slot numbered `clock` is row `clock % len(clocks)`, if `clocks` still holds that number there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, fixed_types, fixed_types_and_columns, in_place, inlined, inner
from hetric.core.uplink.link import backhaul_after, linear, set_backhaul
from hetric.core.uplink.records import Table

MAX_DECIBELS = 100.0
MIN_CROSS_DB = -400.0
LONG_MEMORY = 500
SHORT_MEMORY = 8
SNR_MEMORY = 100
CELL_STEP = 1 / 2000


class Ring(NamedTuple):
    """The arrays of a history. `cells`, `ues`, `clocks` and `fed` have a row for each slot."""

    radio: Table
    tracks: Table
    members: Table
    cells: Table
    ues: Table
    clocks: NDArray[np.int64]
    fed: NDArray[np.bool_]
    cross: NDArray[np.float64]
    mean_cross: NDArray[np.float64]
    cross_rows: NDArray[np.intp]
    """Where each macro UE stands among those of the latest report."""


class Measured(NamedTuple):
    """A report's columns. All but the first may be empty."""

    backlog_bytes: NDArray[np.uint32]
    backlog_age: NDArray[np.uint32]
    snr_db: NDArray[np.float32]
    snr_age: NDArray[np.uint32]
    weight: NDArray[np.float32]
    cross_db: NDArray[np.float32]
    backhaul_bytes: NDArray[np.uint64]


@inlined
def _slope(covariance: float, variance: float) -> float:
    return min(max(covariance / variance, 0.0), 1.0) if variance > 0 else 0.0


@inlined
def _sent_between(ring: Ring, row: int, start: int, stop: int) -> float:
    """What a UE sent in slots `start` to `stop - 1`. A grant with no feedback yet is taken to have been filled."""
    history, clocks, fed = ring.ues, ring.clocks, ring.fed
    sent, index = 0.0, start % len(clocks) if start < stop else 0
    for clock in range(start, stop):
        if clocks[index] == clock:
            sent += history[index, row].delivered_bytes if fed[index] else history[index, row].capacity_bytes
        index = index + 1 if index + 1 < len(clocks) else 0
    return sent


@inlined
def _take_snr(member: Record, track: Record, measured_db: float, age: int) -> None:
    """Keep a measurement that is newer than the last, and learn from the two how fast the cell's channels change."""
    member.snr_age += 1
    if not (abs(measured_db) <= MAX_DECIBELS and (age < member.snr_age or member.snr_samples == 0)):
        return
    if member.snr_samples > SHORT_MEMORY:
        last, now = member.last_snr_db - member.mean_snr_db, measured_db - member.mean_snr_db
        track.snr_covariance += (last * now - track.snr_covariance) * CELL_STEP
        track.snr_variance += (last * last - track.snr_variance) * CELL_STEP
        # Short gaps keep most of the correlation, so the mean is taken over the gaps' inverses.
        track.snr_pairs += (1 - track.snr_pairs) * CELL_STEP
        track.snr_inverse_gap += (1 / (member.snr_age - age) - track.snr_inverse_gap) * CELL_STEP
    member.snr_samples = min(member.snr_samples + 1, SNR_MEMORY)
    member.mean_snr_db += (measured_db - member.mean_snr_db) / member.snr_samples
    member.last_snr_db, member.snr_age = measured_db, age


@inner
def _snr_kept(track: Record, age: int) -> float:
    """How much of a measurement's distance from the UE's mean is left after so many slots."""
    if not (age and track.snr_pairs > 0):
        return 1.0
    kept: float = _slope(track.snr_covariance, track.snr_variance) ** (age * track.snr_inverse_gap / track.snr_pairs)
    return kept


@inner
def _track_backhaul(radio: Record, track: Record, before: Record, reported: float) -> None:
    """Follow the rate at which the link really drains, which may not be the configured one."""
    left = reported - before.forwarded * radio.raw_bytes
    drained = before.backhaul_bytes - left
    if left >= 0 and drained > 0 and (left > 1 or drained > track.backhaul_rate):
        drained = min(max(drained, track.stated_backhaul_rate / 50), track.stated_backhaul_rate * 50)
        if abs(drained - track.backhaul_rate) > 2:  # Reports are rounded to bytes.
            track.backhaul_rate += (drained - track.backhaul_rate) / 4


@inner
def _observe_ues(ring: Ring, clock: int, measured: Measured) -> int:
    radio, tracks, members, clocks = ring.radio[0], ring.tracks, ring.members, ring.clocks
    backlog_bytes, backlog_age, snr_db, snr_age, weight, _, _ = measured
    ues, ignored = ring.ues[clock % len(clocks)], 0
    known, kept = (-1, -1), 1.0
    for row in range(len(members)):
        member, ue = members[row], ues[row]
        track, at = tracks[member.cell], member.position
        measured_db = float(snr_db[at]) if len(snr_db) else np.nan
        ignored += abs(measured_db) > MAX_DECIBELS
        _take_snr(member, track, measured_db, snr_age[at] if len(snr_age) else 0)
        if (member.cell, member.snr_age) != known:  # A cell's measurements are often all of one age.
            known, kept = (member.cell, member.snr_age), _snr_kept(track, member.snr_age)
        ue.snr = linear(
            member.mean_snr_db + kept * (member.snr_samples > 0) * (member.last_snr_db - member.mean_snr_db)
        )
        ue.weight = max(weight[at], 1e-6) if len(weight) else 1.0
        ue.rate_scale = member.rate_scale
        ue.reported_bytes = backlog_bytes[at]
        ue.age = min(np.int64(backlog_age[at]), len(clocks) - 2) if len(backlog_age) else 0
        # Grants may have failed because of a fade, so a rest ends early when the channel is much better than then.
        member.resting = max(member.resting - 1, 0) * (ue.snr < 2 * member.failed_snr)
        if ue.reported_bytes == 0:
            member.failures = member.resting = 0
        ue.eligible = ue.reported_bytes > 0 and member.resting == 0
        ue.backlog_bytes = ue.unseen_bytes = 0.0
        if ue.eligible:
            left = ue.reported_bytes - _sent_between(ring, row, clock - ue.age, clock)
            ue.backlog_bytes = max(left, 0.0)
            if ue.age or radio.lead:
                persistence = _slope(track.burst_covariance, track.burst_variance)
                rate = member.arrival_rate + persistence * (member.recent_rate - member.arrival_rate)
                rate = max(rate, 0.0)
                # Sending more than was reported has used up some of the later arrivals, but never the last slot's.
                ue.unseen_bytes = max(rate * (ue.age + radio.lead) + min(left, 0.0), rate * min(ue.age, 1))
        ue.score = ue.backlog_bytes
        ue.capacity_bytes = ue.delivered_bytes = ue.arrived_bytes = 0.0
        ue.blocks = ue.level = 0
        ue.joint, ue.guessed, ue.present = False, False, True
    return ignored


@inner
def _observe_cells(ring: Ring, clock: int, consecutive: bool, measured: Measured) -> int:
    radio, tracks, cross, mean_cross, cross_rows = (
        ring.radio[0],
        ring.tracks,
        ring.cross,
        ring.mean_cross,
        ring.cross_rows,
    )
    cells, last_cells = ring.cells[clock % len(ring.cells)], ring.cells[(clock - 1) % len(ring.cells)]
    backhaul_bytes, cross_db, ignored = measured.backhaul_bytes, measured.cross_db, 0
    for index in range(len(cells)):
        track, last = tracks[index], last_cells[index]
        waiting = backhaul_after(radio, last) if consecutive else 0.0
        if len(backhaul_bytes) and track.backhaul_rate > 0:
            waiting = float(backhaul_bytes[index])
            if consecutive:
                _track_backhaul(radio, track, last, waiting)
        set_backhaul(radio, cells[index], waiting, track.backhaul_rate)
        cells[index].block_price = 0.0
    for row in range(len(cross)):
        at = cross_rows[row] * (len(cells) - 1)
        for index in range(len(cells)):
            if index == radio.macro:
                continue
            measured_db = cross_db[at] if len(cross_db) else np.nan
            at += 1
            mean = mean_cross[row, index]
            if MIN_CROSS_DB <= measured_db <= MAX_DECIBELS:
                gain = cross[row, index] = linear(float(measured_db))
                mean_cross[row, index] = mean + (gain - mean) / SHORT_MEMORY if mean > 0 else gain
            else:
                cross[row, index] = mean
                ignored += not np.isnan(measured_db)
    return ignored


@fixed_types_and_columns
@in_place
def observe(ring: Ring, clock: int, measured: Measured) -> int:
    """Start slot `clock` from a report's columns. Returns how many measurements were impossible."""
    clocks, index = ring.clocks, clock % len(ring.clocks)
    clocks[index], ring.fed[index], consecutive = clock, False, clocks[(clock - 1) % len(clocks)] == clock - 1
    return _observe_ues(ring, clock, measured) + _observe_cells(ring, clock, consecutive, measured)


@fixed_types
@in_place
def infer_arrivals(ring: Ring, clock: int) -> None:
    """Arrivals between the reports of slot `clock` and the next: the rise in backlog plus what was sent meanwhile."""
    tracks, members, history, clocks = ring.tracks, ring.members, ring.ues, ring.clocks
    before, after = history[clock % len(clocks)], history[(clock + 1) % len(clocks)]
    for row in range(len(members)):
        if not before[row].present:
            continue
        member, track = members[row], tracks[members[row].cell]
        sent = _sent_between(ring, row, clock - before[row].age, clock + 1 - after[row].age)
        # Rounded reports make this negative at times. Rates keep the sign, so that the errors cancel.
        arrived = after[row].reported_bytes - before[row].reported_bytes + sent
        after[row].arrived_bytes = max(arrived, 0.0)
        surge = member.recent_rate - member.arrival_rate
        track.burst_covariance += (surge * (arrived - member.arrival_rate) - track.burst_covariance) * CELL_STEP
        track.burst_variance += (surge * surge - track.burst_variance) * CELL_STEP
        member.arrival_samples = min(member.arrival_samples + 1, LONG_MEMORY)
        member.arrival_rate += (arrived - member.arrival_rate) / (member.arrival_samples + (member.arrival_rate != 0))
        member.recent_rate += (arrived - member.recent_rate) / SHORT_MEMORY
