"""The gNB under both wire faces: an NR cell in each direction, srsRAN's scheduler over them, and RNTIs."""

from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hetric.bridges.config import MAX_REPORTED_UES
from hetric.bridges.edgeric.frames import SCHEDULING_REQUEST_BYTES
from hetric.core.errors import InvalidArgument
from hetric.core.radio.tables import CQI_BITS
from hetric.core.schema import parse
from hetric.core.uplink.columns import U32, U64
from hetric.core.uplink.reports import Grants
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.gnb.faults import GnbFaults
from hetric_emulator.gnb.scheduler import Blocks, Demand, Scheduler, Weights
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import MAX_SLOTS, UplinkScenario

FIRST_RNTI, LAST_RNTI = 0x4601, 0xFFEF
RESTING = (0, 100)


class Link(NamedTuple):
    """One direction of one UE, as the scheduler saw it in the last slot that had that direction."""

    waiting_bytes: int = 0
    """What that slot's grant left. In the uplink it is the last BSR less the grants since."""
    element_bits: float = 0.0
    blocks: int = 0
    """This and the next are 0 unless the grant was made in the present slot."""
    granted_bytes: int = 0


class Ue(NamedTuple):
    rnti: int
    uplink: Link
    downlink: Link
    reported_bytes: int
    """The last BSR, which grants do not lower."""
    snr_db: float | None
    """At its last uplink grant."""

    @property
    def cqi(self) -> int:
        return max(bisect_right(CQI_BITS["qam256"], self.downlink.element_bits + 0.01) - 1, 1)


def gnb_scenario(name_or_path: str | None = None, seed: int | None = None) -> UplinkScenario:
    """The scenario with no end. One that has no `nr` section lends its UEs to srsRAN's usual cell."""
    scenario = load_scenario(name_or_path or Path(__file__).with_name("bursty.yaml"))
    if not isinstance(scenario, UplinkScenario) or len(scenario.uplink.cells) > 1:
        raise InvalidArgument("scenario: an emulated gNB needs an uplink scenario with one cell")
    if sum(group.count for group in scenario.ues) > MAX_REPORTED_UES:
        raise InvalidArgument(f"scenario: a gNB has at most {MAX_REPORTED_UES} UEs")
    if scenario.nr is None:
        data, uplink = scenario.model_dump(), scenario.uplink
        for flow in (flow for group in data["ues"] for flow in (group, *group["more_flows"])):
            if flow["traffic"].get("packet_bytes") == 0 and uplink.packet_bytes > 1:
                flow["traffic"]["packet_bytes"] = uplink.packet_bytes
        kept = {"cells", "slot_ms", "buffer_bytes", "power_levels_dbm"}
        data["uplink"] = uplink.model_dump(include=kept | {"resource_blocks"} if uplink.resource_blocks > 1 else kept)
        data |= {"nr": {"preset": "srsran"}, "faults": {"block_error_rate": scenario.faults.block_error_rate}}
        scenario = parse(UplinkScenario, data)
    return scenario.override(seed=seed, slots=MAX_SLOTS).updated(uplink={"max_grants_per_slot": None})


def _downlink_of(scenario: UplinkScenario, load: float) -> UplinkScenario:
    """The same UEs with draws of their own, in the slots that the uplink leaves. Nothing is hidden or late there."""
    pattern = scenario.uplink.tdd_pattern
    mirrored = pattern.translate(str.maketrans("DSU", "UUD")) if set(pattern) != {"U"} else pattern
    return scenario.updated(
        seed=scenario.seed ^ 2**52,
        changes=[{"slot": 0, "load_factor": load}],
        uplink={"tdd_pattern": mirrored},
        nr={"prepare_slots": 0, "k2_slots": 0},
    )


class _Direction:
    def __init__(self, scenario: UplinkScenario, slices: int, pf_sched: bool) -> None:
        assert scenario.nr is not None
        self.radio, self.lead_slots = NrRadio(scenario), scenario.nr.k2_slots
        self.overhead_bytes, self._elements = scenario.uplink.overhead_bytes, scenario.nr.block_elements
        self.scheduler = Scheduler(scenario.uplink.resource_blocks, len(self.radio.ues), slices, pf_sched)
        self.links = [Link()] * len(self.radio.ues)
        while self.radio.slot < self.lead_slots:
            self.radio.apply(Grants())

    def is_due(self, slot: int) -> bool:
        """Whether this slot makes grants. If not, the last ones are forgotten."""
        if self.radio.slot != slot + self.lead_slots:
            self.links = [Link(*link[:2]) if link.blocks else link for link in self.links]
        return self.radio.slot == slot + self.lead_slots

    def block_bytes(self) -> list[float]:
        values: list[float] = (self.radio.ues["block_bytes"] * self.radio.share).tolist()
        return values

    def grant(self, blocks: Blocks, waiting_bytes: list[int], block_bytes: list[float]) -> None:
        for place, (waiting, carried) in enumerate(zip(waiting_bytes, block_bytes, strict=True)):
            size = int((count := blocks.get(place, 0)) * carried)
            left = max(waiting - max(size - self.overhead_bytes, 0), 0)
            self.links[place] = Link(left, 8 * carried / self.radio.share / self._elements, count, size)
        self.radio.apply(Grants(np.array([place + 1 for place in blocks], U64), np.array([*blocks.values()], U32)))


class EmulatedCell:
    """The downlink has the uplink's UEs, with `downlink_load` times their traffic."""

    def __init__(
        self,
        scenario: UplinkScenario,
        faults: GnbFaults | None = None,
        *,
        downlink_load: float = 1.5,
        slices: int = 1,
        pf_sched: bool = False,
    ) -> None:
        self.faults, self.pf_sched = faults or GnbFaults(), pf_sched
        self.slot_ms, self.pattern = scenario.uplink.slot_ms, scenario.uplink.tdd_pattern
        self.ratios = [RESTING] * slices
        """Each slice's minimum and maximum percentage, in both directions. They last until the gNB restarts."""
        self.ues: list[Ue] = []
        self.slot = -1
        self.slot_index = 0
        """Counts from 1, and again after each restart."""
        self.restarts = 0
        self.ended = False
        self._uplink = _Direction(scenario, slices, pf_sched)
        self._downlink = _Direction(_downlink_of(scenario, downlink_load), slices, pf_sched)
        self._count = len(self._uplink.links)
        self._reported_bytes, self._snr_db = [0] * self._count, dict[int, float]()
        self._measured_bytes: dict[int, float] = {}
        self._rng = np.random.default_rng([scenario.seed, 1])
        self._rntis: list[int] = []
        self._next_rnti = FIRST_RNTI
        self._attach()

    @property
    def has_downlink(self) -> bool:
        return self.pattern[self.slot % len(self.pattern)] != "U" or set(self.pattern) == {"U"}

    @property
    def uplink_slot(self) -> int:
        """The slot that the present one's uplink grants are for."""
        return self.slot + self._uplink.lead_slots

    def begin_slot(self) -> None:
        self.slot += 1
        self.ended |= self.uplink_slot + len(self.pattern) >= MAX_SLOTS
        if self._is_time(self.faults.restart_every_ms):
            self.slot_index, self.restarts, self.ratios = 0, self.restarts + 1, [RESTING] * len(self.ratios)
            self._attach()
        elif self._is_time(self.faults.id_change_ms):
            while self._next_rnti in self._rntis:
                self._next_rnti = FIRST_RNTI if self._next_rnti == LAST_RNTI else self._next_rnti + 1
            self._rntis[self._rng.integers(self._count)] = self._next_rnti
        self.slot_index += 1

    def schedule(self, weights: Mapping[int, float] | None = None, *, in_uplink: bool = True) -> None:
        """Make the slot's grants, under EdgeRIC's weights by RNTI if there are any, and bring `ues` up to date."""
        attached = self._rntis if self.slot_index * self.slot_ms > self.faults.attach_after_ms else []
        obeyed, ratios = weights or {}, self.ratios
        if self.faults.ignore_control:
            obeyed, ratios = {}, [RESTING] * len(ratios)
        by_place = {place: obeyed[rnti] for place, rnti in enumerate(attached) if rnti in obeyed}
        if self._downlink.is_due(self.slot):
            waiting = self._downlink.radio.queued_bytes.tolist()
            self._serve(self._downlink, waiting, [], bool(attached), ratios, Weights(by_place, are_caps=True))
        if self._uplink.is_due(self.slot):
            ues = self._uplink.radio.ues
            waiting, snr_db = ues["known_bytes"].tolist(), ues["snr_db"].tolist()
            asking = [place for place in np.flatnonzero(ues["requested"]).tolist() if not waiting[place]]
            self._serve(self._uplink, waiting, asking, bool(attached), ratios, Weights(by_place if in_uplink else {}))
            self._snr_db |= {place: snr_db[place] for place, link in enumerate(self._uplink.links) if link.blocks}
        up, down = self._uplink.links, self._downlink.links
        self.ues = [
            Ue(rnti, up[place], down[place], self._reported_bytes[place], self._snr_db.get(place))
            for place, rnti in enumerate(attached)
        ]

    def _serve(
        self,
        side: _Direction,
        waiting: list[int],
        asking: list[int],
        attached: bool,
        ratios: list[tuple[int, int]],
        weights: Weights,
    ) -> None:
        """Scheduling requests are answered first, outside every slice's share."""
        report, block_bytes, blocks = side.radio.observe(), side.block_bytes(), Blocks()
        assert report is not None
        measured = self._measured_bytes if side is self._uplink else {}
        if side is self._uplink:
            self._reported_bytes = report.ues.backlog_bytes.tolist()
        free = int(report.free_blocks[0]) * attached
        for place in asking:
            waiting[place] = SCHEDULING_REQUEST_BYTES
            if count := min(Demand(place, waiting[place], block_bytes[place]).blocks, free):
                blocks[place], free = count, free - count
        demands = [
            Demand(place, count + side.overhead_bytes, block_bytes[place], measured.get(place))
            for place, count in enumerate(waiting)
            if count and place not in blocks
        ]
        blocks |= side.scheduler.grants(self.slot, free, demands, ratios, weights)
        measured |= {place: block_bytes[place] for place in blocks}
        side.grant(blocks, waiting, block_bytes)

    def _attach(self) -> None:
        self._rntis = list(range(FIRST_RNTI, FIRST_RNTI + self._count))
        self._next_rnti = self._rntis[-1] + 1

    def _is_time(self, every_ms: float | None) -> bool:
        return every_ms is not None and (self.slot + 1) % max(round(every_ms / self.slot_ms), 1) == 0

    def report_is_sent(self) -> bool:
        silent_ms = self.faults.silent_after_ms
        silent = silent_ms is not None and (self.slot + 1) * self.slot_ms >= silent_ms
        return not silent and self._rng.random() >= self.faults.frame_loss

    def reported_snr_db(self, snr_db: float, nonsense: float) -> float:
        share = self.faults.impossible_metrics
        return nonsense if share and self._rng.random() < share else snr_db

    def summary(self) -> dict[str, Any]:
        keys = ("mean_delay_ms", "p99_delay_ms", "worst_ue_delay_ms", "drop_rate", "arrived_bytes", "delivered_bytes")
        summary: dict[str, Any] = {"slots": self.slot + 1}
        for name, side in (("uplink", self._uplink), ("downlink", self._downlink)):
            result = side.radio.result()
            summary[name] = {key: result.figures[key] for key in keys}
            summary[name]["ue_delay_ms"] = [None if np.isnan(ms) else ms for ms in result.ue_delay_ms.tolist()]
        summary["downlink"]["failed_allocations"] = self._downlink.scheduler.failed_allocations
        return summary
