"""An NR cell as a RadioNetwork: one report and one decision for each slot that has an uplink."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.jit import Record
from hetric.core.uplink.columns import EMPTY, F32, U32, U64
from hetric.core.uplink.records import Table
from hetric.core.uplink.reports import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.meters import Meter, grown_pool, with_room
from hetric_emulator.cells.nr import rivals, slots, state
from hetric_emulator.cells.pacing import Pace
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.world.channels import Channels
from hetric_emulator.world.nr import RIVALS
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traffic import ARRIVAL, Traffic

MAX_PACKETS = 4_000_000
DRAWS_PER_BLOCK = 40_000
MIN_BLOCK_SLOTS, MAX_BLOCK_SLOTS = 64, 2048

_REFUSALS = {
    slots.TOO_MANY_BLOCKS: "grants.resource_blocks: add up to more than the slot's free blocks",
    slots.TOO_MANY_GRANTS: "grants: are more than max_grants_per_slot",
}


class NrRadio:
    """Random draws depend on the scenario alone, never on the grants. With `paced`, a slot takes its real time.

    UE ids count from 1 in the order of the scenario's groups.
    """

    def __init__(self, scenario: UplinkScenario, *, paced: bool = False) -> None:
        if scenario.nr is None:
            raise InvalidArgument(f"nr: {scenario.name!r} has no such section")
        self.scenario, self._pace = scenario, Pace(scenario.uplink.slot_ms) if paced else None
        seeds = np.random.default_rng(scenario.seed).spawn(5)
        traffic_rng, channel_rng, request_rng, self._error_rng, self._rival_rng = seeds
        self._traffic, self._channels = Traffic(scenario, traffic_rng), Channels(scenario, channel_rng)
        self._block_slots = min(max(DRAWS_PER_BLOCK // self._channels.links, MIN_BLOCK_SLOTS), MAX_BLOCK_SLOTS)
        self._meter, self._drawn_slots = Meter(scenario), 0
        ues, buffers, flow_buffers = state.new_ues(scenario, request_rng)
        no_draws = np.zeros((0, len(ues)), np.float32)
        self._cell = state.Cell(
            *(state.new_settings(scenario), state.slot_shares(scenario), ues, buffers, flow_buffers),
            harq=np.zeros((len(ues), scenario.nr.harq_processes), state.BLOCK),
            receptions=np.zeros(len(buffers) * scenario.nr.harq_processes, state.RECEPTION),
            pool=np.zeros(0, state.PACKET),
            grant_log=np.zeros(0, state.GRANT_LOG),
            arrivals=np.zeros(0, ARRIVAL),
            snr_db=no_draws,
            error_draws=no_draws,
            meters=self._meter.meters,
        )
        self._describe_ues(scenario.nr.tell_deadlines)
        self._feedback: list[UplinkFeedback] = []
        self._open(int(np.flatnonzero(self._cell.shares)[0]))

    @property
    def ues(self) -> Table:
        """A row for each UE, to be read only. `state.UE` says which of its fields a gNB could know."""
        return self._cell.ues

    @property
    def queued_bytes(self) -> NDArray[np.int64]:
        """What each UE truly has waiting, which a gNB does not know."""
        buffers = self._cell.buffers
        return np.add.reduceat(buffers["arrived"] - buffers["sent"], self._cell.ues["first_buffer"])

    @property
    def share(self) -> float:
        """What a block carries in the present slot, as a share of what it carries in a `U` slot."""
        return float(self._cell.settings["share"][0])

    @property
    def tally(self) -> Record:
        """The run's counts so far, to be read only. `meters.TALLY` lists them."""
        return self._meter.meters.tallies[0]

    @property
    def delivered_bytes(self) -> NDArray[np.float64]:
        """By each UE so far."""
        return self._meter.delivered_bytes()

    def add_gains(self, gains_db: NDArray[np.float64]) -> None:
        """Raise each UE's SNR from now on."""
        self._channels.add_gains(gains_db)
        settings = self._cell.settings[0]
        self._cell.snr_db[self.slot + 1 - settings["first_slot"] + settings["block_lag"] :] += gains_db

    def observe(self) -> SlotReport | None:
        """What the gNB knows as it schedules the next uplink slot. None once the scenario's slots have run."""
        if self.slot >= self.scenario.slots:
            return None
        behind_ms, cell = self._pace.wait(self.slot) if self._pace else 0.0, self._cell
        backlog, age, requested, block_bytes, snr_db, reported, *received = slots.report_columns(
            cell.settings, cell.ues, cell.buffers, cell.receptions, self.slot
        )
        none, buffers = EMPTY[U32], None
        ues = UeReports.typed(
            *(self._ids, backlog, none, snr_db, age, self._weights, none, requested),
            *(self._deadlines_ms, block_bytes, self._rates_kbps, none, self._max_blocks, EMPTY[F32]),
        )
        if len(self._listed):
            ue_id, group, deadlines_ms, rates_kbps = self._buffer_columns
            buffers = Buffers.typed(ue_id, group, reported[self._listed], deadlines_ms, rates_kbps, none)
        else:
            received[-1] = none
        free = cell.settings["free_blocks"].astype(np.uint32)
        self._report = SlotReport.typed(
            self.slot, ues, EMPTY[U64], self._feedback, 0, behind_ms, free, Receptions.typed(*received), buffers
        )
        return self._report

    def apply(self, grants: Grants | None) -> None:
        """Only `ue_id` and `resource_blocks` count. None leaves the slot to the scenario's `fallback_policy`."""
        cell, followed = self._cell, grants is not None
        if grants is None and isinstance(own := self._fallback, UplinkScheduler):
            grants = own.schedule(self._report)
        if grants is None:
            assert isinstance(self._fallback, rivals.Rival)
            rivals.decide(cell, self._fallback)
        elif refusal := slots.take_grants(cell.settings, cell.ues, grants.ue_id, grants.resource_blocks):
            raise InvalidArgument(_REFUSALS[refusal])
        self._feedback = []
        if not followed:
            rows = np.flatnonzero(cell.ues["blocks"])
            self._feedback = [UplinkFeedback(self.slot, applied=Grants(self._ids[rows], cell.ues["blocks"][rows]))]
        self._open(slots.close_slot(cell))

    def play(self, rival: str, progress: Callable[[int], None] | None = None) -> None:
        """Leave all the remaining slots to one of the rivals."""
        scheduler = rivals.new_rival(rival, self.scenario, self._rival_rng)
        while self.slot < self.scenario.slots:
            self._open(rivals.play(self._cell, scheduler, min(self._drawn_slots, self.scenario.slots)))
            if progress:
                progress(self.slot)

    def result(self) -> UplinkResult:
        """Of the slots played so far."""
        cell = self._cell._replace(meters=self._meter.copy())
        slots.count_queued(cell)
        result = UplinkResult.of(self.scenario, cell.meters, self._traffic.sources + self._channels.sources)
        result.grant_log = cell.grant_log[: cell.settings["logged_grants"][0]].copy()
        return result

    @cached_property
    def _fallback(self) -> rivals.Rival | UplinkScheduler:
        config = self.scenario.fallback()
        if config.policy in RIVALS:
            return rivals.new_rival(config.policy, self.scenario, self._rival_rng)
        return UplinkScheduler(config, self.scenario.seed)

    def _describe_ues(self, tell_deadlines: bool) -> None:
        """The columns of a report that never change."""
        ues, buffers, uplink, groups = self._cell.ues, self._cell.buffers, self.scenario.uplink, self.scenario.ues
        self._ids = np.arange(1, len(ues) + 1, dtype=np.uint64)
        self._weights = _unless(1, np.repeat([group.weight for group in groups], [group.count for group in groups]))
        self._max_blocks = _unless(uplink.resource_blocks, ues["max_blocks"]).astype(np.uint32)
        told = np.isfinite(buffers["deadline"]) & tell_deadlines
        deadlines_ms = np.where(told, buffers["deadline"] * uplink.slot_ms, np.nan)
        rates_kbps = buffers["rate"] * 8 / uplink.slot_ms
        alone = ues["stop_buffer"] - ues["first_buffer"] == 1
        self._deadlines_ms = _unless(np.nan, np.where(alone, deadlines_ms[ues["first_buffer"]], np.nan))
        self._rates_kbps = _unless(0, rates_kbps[ues["first_buffer"]] * alone)
        self._listed = listed = np.flatnonzero(~alone[buffers["ue"]])
        self._buffer_columns = (
            *(self._ids[buffers["ue"][listed]], buffers["group"][listed].astype(np.uint32)),
            *(_unless(np.nan, deadlines_ms[listed]), _unless(0, rates_kbps[listed])),
        )

    def _open(self, slot: int) -> None:
        self.slot = min(slot, self.scenario.slots)
        """The uplink slot that is being scheduled, or the scenario's length once it has ended."""
        if slot >= self.scenario.slots:
            self._meter.meters.tallies["slot"] = self.slot
            return
        while slot >= self._drawn_slots:
            self._draw()
        slots.open_slot(self._cell, slot)

    def _draw(self) -> None:
        """The next block of traffic, channels and luck, and room for what may come of them."""
        cell, first, count = self._cell, self._drawn_slots, self._block_slots
        settings, lag = cell.settings[0], int(cell.settings["block_lag"][0])
        waiting = cell.arrivals[settings["next_arrival"] :]
        arrivals = np.concatenate((waiting, self._traffic.draw(first, count)), dtype=ARRIVAL)
        packets = int(arrivals["packets"].sum())
        if packets + cell.meters.tallies["batches"][0] > MAX_PACKETS:
            raise LimitExceeded(f"traffic: over {MAX_PACKETS} packets are queued or come in the next {count} slots")
        snr_db = self._channels.draw(first, count)[0]
        before = cell.snr_db[-lag:] if first else snr_db[:1].repeat(lag, axis=0)
        # A full buffer adds a packet at the start, and another behind each packet of a flow that shares it.
        pool = grown_pool(cell.pool, cell.meters.tallies, 2 * packets + 2 * len(cell.buffers))
        self._meter.make_room(len(pool))
        most_grants = count * min(len(cell.ues), settings["max_grants"]) * self.scenario.keep_records
        self._cell = cell._replace(
            pool=pool,
            grant_log=with_room(cell.grant_log, settings["logged_grants"] + most_grants),
            arrivals=arrivals,
            snr_db=np.concatenate((before, snr_db)),
            error_draws=self._error_rng.random(snr_db.shape, np.float32),
            meters=self._meter.meters,
        )
        settings["first_slot"], settings["next_arrival"], self._drawn_slots = first, 0, first + count


def _unless(usual: float, values: NDArray[Any]) -> NDArray[np.float32]:
    """An optional column, which is left empty if it would say nothing."""
    says_nothing = np.array_equal(values, np.full(len(values), usual), equal_nan=True)
    return EMPTY[F32] if says_nothing else values.astype(np.float32)
