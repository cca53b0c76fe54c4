"""The cell under both emulated gNBs: the emulator's queues and channels in each direction, RNTIs, and a TDD frame."""

import math
import time
from bisect import bisect_right
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hetric.bridges.config import MAX_REPORTED_UES
from hetric.core.errors import InvalidArgument
from hetric.core.radio.tables import CQI_BITS
from hetric.core.uplink.columns import U32, U64
from hetric.core.uplink.reports import Grants
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.gnb.faults import GnbFaults
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import MAX_SLOTS, UplinkScenario

Blocks = dict[int, int]

FIRST_RNTI, LAST_RNTI = 0x4601, 0xFFEF
TDD_SLOTS, DOWNLINK_SLOTS, UPLINK_GRANT_SLOTS = 10, range(7), range(3, 6)
"""srsRAN's default frame: seven slots carry downlink, and three of those grant the three uplink slots."""


class Ue(NamedTuple):
    """At the start of a slot."""

    rnti: int
    uplink_bytes: int
    downlink_bytes: int
    snr_db: float
    cqi: int


class Served(NamedTuple):
    """One slot's grants, by RNTI."""

    uplink_blocks: Blocks
    uplink_bytes: dict[int, int]
    downlink_blocks: Blocks
    downlink_bytes: dict[int, int]


def gnb_scenario(name_or_path: str | None = None, seed: int | None = None) -> UplinkScenario:
    """The scenario's UEs and carrier, with no end, and of its faults only block errors: the gNB has its own."""
    scenario = load_scenario(name_or_path or Path(__file__).with_name("bursty.yaml"))
    if not isinstance(scenario, UplinkScenario) or len(scenario.uplink.cells) > 1:
        raise InvalidArgument("scenario: an emulated gNB needs an uplink scenario with one cell")
    if sum(group.count for group in scenario.ues) > MAX_REPORTED_UES:
        raise InvalidArgument(f"scenario: a gNB has at most {MAX_REPORTED_UES} UEs")
    faults = type(scenario.faults)(block_error_rate=scenario.faults.block_error_rate)
    return scenario.override(seed=seed, slots=MAX_SLOTS).updated(faults=faults, uplink={"slots_per_decision": 1})


def share_equally(blocks: int, needs: Blocks, turn: int) -> Blocks:
    """Equal shares, with what one does not need going to the rest. `turn` rotates who gets the odd blocks."""
    wanting = [key for key, need in needs.items() if need]
    start = turn % max(len(wanting), 1)
    shares = {}
    for place, key in enumerate(sorted(wanting[start:] + wanting[:start], key=lambda key: min(needs[key], blocks))):
        if share := min(needs[key], -(-blocks // (len(wanting) - place))):
            shares[key] = share
            blocks -= share
    return shares


class _Direction:
    """Queues by position in the scenario."""

    def __init__(self, scenario: UplinkScenario) -> None:
        self.radio, self._config = EmulatedRadio(scenario), scenario.uplink
        self._look()

    def _look(self) -> dict[int, int]:
        report = self.radio.observe()
        assert report is not None
        self.backlog_bytes: list[int] = report.ues.backlog_bytes.tolist()
        self.snr_db: list[float] = report.ues.snr_db.tolist()
        sent = (zip(each.ue_id.tolist(), each.delivered_bytes.tolist(), strict=True) for each in report.feedback)
        return {ue_id - 1: count for pairs in sent for ue_id, count in pairs}

    def bits_per_hz(self, place: int) -> float:
        sinr = self._config.efficiency * 10 ** (self.snr_db[place] / 10)
        return min(math.log2(1 + sinr), self._config.max_spectral_efficiency or math.inf)

    def needed_blocks(self, place: int) -> int:
        config = self._config
        block_bytes = self.bits_per_hz(place) * config.bandwidth_mhz * config.slot_ms * 125 / config.resource_blocks
        return min(math.ceil(self.backlog_bytes[place] / max(block_bytes, 1e-9)), config.resource_blocks)

    def serve(self, blocks: Blocks) -> dict[int, int]:
        """Play a slot, and return the bytes sent."""
        self.radio.apply(Grants(np.array([place + 1 for place in blocks], U64), np.array([*blocks.values()], U32)))
        return self._look()


class EmulatedCell:
    """The downlink has the uplink's UEs with draws of its own, and `downlink_load` times their traffic."""

    def __init__(self, scenario: UplinkScenario, faults: GnbFaults | None = None, downlink_load: float = 2) -> None:
        self.faults = faults or GnbFaults()
        self.blocks, self.slot_ms = scenario.uplink.resource_blocks, scenario.uplink.slot_ms
        self.ues: list[Ue] = []
        self.slot_index = 0
        """Counts from 1, and again after each restart."""
        self.restarts = self.turn = 0
        self.ended = False
        self._uplink = _Direction(scenario)
        changes = [{"slot": 0, "load_factor": downlink_load}]
        self._downlink = _Direction(scenario.updated(seed=scenario.seed ^ 2**52, changes=changes))
        self._rng = np.random.default_rng([scenario.seed, 1])
        self._slots, self._started_s = 0, time.time()
        self._attach()

    @property
    def unix_time_s(self) -> float:
        return self._started_s + self._slots * self.slot_ms / 1000

    @property
    def has_downlink(self) -> bool:
        return self._slots % TDD_SLOTS in DOWNLINK_SLOTS

    def _attach(self) -> None:
        self._rntis = list(range(FIRST_RNTI, FIRST_RNTI + len(self._uplink.snr_db)))
        self._next_rnti = self._rntis[-1] + 1

    def _due(self, every_ms: float | None) -> bool:
        return every_ms is not None and self._slots % max(round(every_ms / self.slot_ms), 1) == 0

    def begin_slot(self) -> None:
        self._slots += 1
        self.ended |= self._slots >= MAX_SLOTS - 1
        # Each frame starts one later, or else a fixed TDD phase would always favour the same UE.
        self.turn = self._slots + self._slots // TDD_SLOTS
        if self._due(self.faults.restart_every_ms):
            self.slot_index, self.restarts = 0, self.restarts + 1
            self._attach()
        elif self._due(self.faults.id_change_ms):
            while self._next_rnti in self._rntis:
                self._next_rnti = FIRST_RNTI if self._next_rnti == LAST_RNTI else self._next_rnti + 1
            self._rntis[self._rng.integers(len(self._rntis))] = self._next_rnti
        self.slot_index += 1
        up, down = self._uplink, self._downlink
        attached = self._rntis if self.slot_index * self.slot_ms > self.faults.attach_after_ms else ()
        self.ues = [
            Ue(rnti, up.backlog_bytes[place], down.backlog_bytes[place], up.snr_db[place], self._cqi(place))
            for place, rnti in enumerate(attached)
        ]

    def _cqi(self, place: int) -> int:
        return max(bisect_right(CQI_BITS["qam256"], self._downlink.bits_per_hz(place)) - 1, 1)

    def needs(self) -> tuple[Blocks, Blocks]:
        """The blocks that would empty each queue that this slot can grant: the uplink's, then the downlink's."""

        def of(direction: _Direction, granting: bool) -> Blocks:
            waiting = enumerate(self.ues if granting else ())
            return {ue.rnti: direction.needed_blocks(place) for place, ue in waiting if direction.backlog_bytes[place]}

        return of(self._uplink, self._slots % TDD_SLOTS in UPLINK_GRANT_SLOTS), of(self._downlink, self.has_downlink)

    def serve(self, uplink_blocks: Blocks, downlink_blocks: Blocks) -> Served:
        def sent(direction: _Direction, blocks: Blocks) -> dict[int, int]:
            by_place = {place: blocks[ue.rnti] for place, ue in enumerate(self.ues) if ue.rnti in blocks}
            return {self._rntis[place]: count for place, count in direction.serve(by_place).items() if count}

        return Served(
            uplink_blocks, sent(self._uplink, uplink_blocks), downlink_blocks, sent(self._downlink, downlink_blocks)
        )

    def report_is_sent(self) -> bool:
        silent = self.faults.silent_after_ms is not None and self._slots * self.slot_ms >= self.faults.silent_after_ms
        return not silent and self._rng.random() >= self.faults.frame_loss

    def reported_snr_db(self, ue: Ue, nonsense: float) -> float:
        share = self.faults.impossible_metrics
        return nonsense if share and self._rng.random() < share else ue.snr_db

    def summary(self) -> dict[str, Any]:
        keys = ("mean_delay_ms", "p99_delay_ms", "worst_ue_delay_ms", "drop_rate", "arrived_bytes", "delivered_bytes")
        results = {"uplink": self._uplink.radio.result().summary(), "downlink": self._downlink.radio.result().summary()}
        return {"slots": self._slots} | {name: {key: each[key] for key in keys} for name, each in results.items()}
