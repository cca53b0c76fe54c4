"""Emulated base stations: a RadioNetwork on packet queues and fading channels."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.jit import Record, kernel
from hetric.core.uplink.link import set_backhaul
from hetric.core.uplink.records import CELL, UE, Table, backhaul_rates, radio_of
from hetric.core.uplink.reports import Grants, SlotReport, UplinkFeedback
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.meters import Meter, grown_pool
from hetric_emulator.cells.pacing import Pace
from hetric_emulator.cells.paper.granting import take_grants, take_turns
from hetric_emulator.cells.paper.queues import BATCH, QUEUE, collect, count_queued, discard_queue, play_slot
from hetric_emulator.cells.paper.reporting import Reporter, Truth
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.world.channels import Channels
from hetric_emulator.world.flows import FullTraffic
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traffic import Traffic

DRAWS_PER_BLOCK = 40_000
MIN_BLOCK_SLOTS, MAX_BLOCK_SLOTS = 4, 1024


@kernel
def _set_backhaul_rates(radios: Table, cells: Table, rates: NDArray[np.float64]) -> None:
    for index in range(len(cells)):
        set_backhaul(radios[0], cells[index], cells[index].backhaul_bytes, rates[index])


class EmulatedRadio:
    """Random draws depend on the scenario alone, never on the grants. With `paced`, a slot takes its real time."""

    def __init__(self, scenario: UplinkScenario, *, paced: bool = False) -> None:
        self.scenario, self._pace = scenario, Pace(scenario.uplink.slot_ms) if paced else None
        self.slot = 0
        """Radio slots played."""
        self._decision = 0
        traffic_rng, channel_rng, report_rng, self._error_rng, self._churn_rng = np.random.default_rng(
            scenario.seed
        ).spawn(5)
        self._traffic, self._channels = Traffic(scenario, traffic_rng), Channels(scenario, channel_rng)
        network = scenario.uplink.model_copy(update={"slots_per_decision": 1})
        self._radio, self._backhaul_rates = radio_of(network), backhaul_rates(network)
        self._queues = queues = _new_queues(scenario)
        self._reporter = Reporter(scenario, queues, report_rng)
        self._ues, self._cells = np.zeros(len(queues), UE), np.zeros(len(network.cells), CELL)
        self._ues["rate_scale"] = 1
        edges = np.searchsorted(queues["cell"], np.arange(len(network.cells) + 1))
        self._cells["first"], self._cells["stop"] = edges[:-1], edges[1:]
        self._cross = np.zeros(((queues["cell"] == network.macro).sum(), len(network.cells)))
        self._pool, self._meter = np.zeros(0, BATCH), Meter(scenario)
        changes = sorted(scenario.changes, key=lambda change: change.slot)
        self._backhauls = {0: 1.0} | {c.slot: c.backhaul_factor for c in changes if c.backhaul_factor is not None}
        self._block_slots = min(max(DRAWS_PER_BLOCK // self._channels.links, MIN_BLOCK_SLOTS), MAX_BLOCK_SLOTS)
        self._backlog, self._backhaul_backlog = collect(self._radio, self._cells, queues)[5:]
        self._prepare_slot()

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
        self._block[0][self.slot % self._block_slots :] += gains_db

    def observe(self) -> SlotReport | None:
        if self.slot >= self.scenario.slots:
            return None
        behind_ms = self._pace.wait(self.slot) if self._pace else 0.0
        at, reporter = self.slot % self._block_slots, self._reporter
        ues = reporter.ues(Truth(self._backlog, self._block[0][at], self._block[1][at]))
        feedback = reporter.feedback_due(self._decision)
        self._report = SlotReport.typed(self._decision, ues, self._backhaul_backlog, feedback, 0, behind_ms)
        return self._report

    def apply(self, grants: Grants | None) -> None:
        applied = None
        if grants is None:
            grants = applied = self._own_scheduler.schedule(self._report)
        radio, cells, ues, queues, scenario = self._radio, self._cells, self._ues, self._queues, self.scenario
        columns = (grants.ue_id, grants.resource_blocks, grants.power_dbm, grants.joint_detection)
        if not take_grants(radio, cells, ues, queues, *columns):
            raise InvalidArgument("grants.resource_blocks: add up to more than the emulated cell has")
        slots = scenario.uplink.slots_per_decision
        for _ in range(min(slots, scenario.slots - self.slot)):
            if slots > 1:
                take_turns(radio, cells, ues, queues)
            play_slot(
                *(radio, cells, ues, self._cross, queues, self._pool, self._meter.meters),
                *(self.slot % self._block_slots, *self._block),
            )
            self.slot += 1
            self._prepare_slot()
        ue_id, delivered, delay_ms, packets, dropped, self._backlog, self._backhaul_backlog = collect(
            radio, cells, queues
        )
        faults = scenario.faults
        if not faults.measured_delay:
            delay_ms, packets = delay_ms[:0], packets[:0]
        self._reporter.post(UplinkFeedback.typed(self._decision, ue_id, delivered, delay_ms, packets, dropped, applied))
        self._decision += 1
        if faults.id_change_ms or faults.stay_ms:
            self._churn()

    def result(self) -> UplinkResult:
        """Of the slots played so far."""
        sources = self._traffic.sources + self._channels.sources
        meters = self._meter.copy()
        count_queued(self._queues, self._pool, meters)
        return UplinkResult.of(self.scenario, meters, sources)

    @cached_property
    def _own_scheduler(self) -> UplinkScheduler:
        return UplinkScheduler(self.scenario.fallback(), self.scenario.seed)

    def _prepare_slot(self) -> None:
        if self.slot in self._backhauls:
            _set_backhaul_rates(self._radio, self._cells, self._backhaul_rates * self._backhauls[self.slot])
        if self.slot % self._block_slots:
            return
        slots = self._block_slots
        arrivals = self._traffic.draw(self.slot, slots)
        errors = self._error_rng.random((slots * self._queues["error_rate"].any(), len(self._queues)), np.float32)
        edges = np.searchsorted(arrivals["time"], self.slot + np.arange(slots + 1))
        self._block = (*self._channels.draw(self.slot, slots), errors, arrivals, edges)
        # A full buffer adds a batch at the start, and another behind each batch of a flow that shares it.
        self._pool = grown_pool(self._pool, self._meter.meters.tallies, 2 * len(arrivals) + 2 * len(self._queues))
        self._meter.make_room(len(self._pool) + len(arrivals) + slots * len(self._queues))

    def _churn(self) -> None:
        faults, queues, elapsed_ms = self.scenario.faults, self._queues, self.scenario.uplink.decision_ms
        moving, renaming = self._churn_rng.random((2, len(queues)))
        moves = moving < elapsed_ms / np.where(queues["attached"], faults.stay_ms or np.inf, faults.away_ms)
        changed = moves | (renaming < elapsed_ms / (faults.id_change_ms or np.inf))
        if changed.any():
            for row in np.flatnonzero(moves & queues["attached"]).tolist():
                discard_queue(queues, row, self._pool, self._meter.meters)
            queues["attached"] ^= moves
            queues["id"][changed] += len(queues)
            self._reporter.note_attached()


def _new_queues(scenario: UplinkScenario) -> Table:
    cells, groups = zip(*scenario.groups_by_cell(), strict=True)
    counts, usual = [group.count for group in groups], scenario.faults.block_error_rate
    queues = np.zeros(sum(counts), QUEUE)
    queues["id"], queues["cell"], queues["attached"] = np.arange(len(queues)) + 1, np.repeat(cells, counts), True
    rates = [usual if group.block_error_rate is None else group.block_error_rate for group in groups]
    queues["error_rate"] = np.repeat(rates, counts)
    for flow, first_flow, first_ue, count in reversed(scenario.flow_sets()):
        rows, numbers = queues[first_ue : first_ue + count], first_flow + np.arange(count)
        rows["main_flow"] = numbers
        if isinstance(flow.traffic, FullTraffic):
            wanted_bytes = max(flow.traffic.backlog_bytes, scenario.uplink.packet_bytes)
            rows["full_flow"], rows["full_bytes"] = numbers, min(wanted_bytes, scenario.uplink.buffer_bytes)
    return queues
