"""Runs both loops of one network: the split that a station buys sets what its cell's uplink can carry."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hetric.core.pricing.rates import Floats
from hetric.service.api import ControllerApi, PricingSession
from hetric.service.controller import Controller
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.cells.run import policy_faults, radio_for
from hetric_emulator.connect import emulated_network
from hetric_emulator.pricing.joint import JointScenario
from hetric_emulator.pricing.stations import measure
from hetric_emulator.pricing.wifi import draw_airs
from hetric_emulator.world.nr import RIVALS

FAINTEST_FRACTION = 1e-6


@dataclass(kw_only=True)
class JointResult(UplinkResult):
    """The arrays of pricing have a row for each report, and where they have columns, one for each station."""

    scenario: JointScenario
    report_end_slot: Floats
    price: Floats
    fractions: Floats
    licensed_rate: Floats
    """What each cell's uplink delivered, in bit/s per hertz of the unlicensed band."""
    unlicensed_rate: Floats

    @property
    def revenue(self) -> Floats:
        revenue: Floats = self.price * self.licensed_rate.sum(axis=1)
        return revenue

    def summary(self) -> dict[str, Any]:
        """Also the last price and split, and the mean revenue after the warm-up."""
        pricing = self.scenario.pricing_config()
        return super().summary() | {
            "pricing_policy": pricing.policy,
            "price": float(self.price[-1]),
            "price_changes": int(np.count_nonzero(np.diff(self.price))),
            "mean_revenue": float(self.revenue[self.report_end_slot > self.figures["warmup_slots"]].mean()),
            "fractions": dict(zip(pricing.names, self.fractions[-1].tolist(), strict=True)),
        }


class _Stations:
    """Give each cell the power that its station bought, and report what it delivered with it."""

    def __init__(self, scenario: JointScenario, radio: EmulatedRadio | NrRadio, session: PricingSession) -> None:
        self._scenario, self._radio, self._session = scenario, radio, session
        self._band = scenario.unlicensed_band()
        self._game, self._names = self._band.game(), self._band.pricing.names
        reports = scenario.slots // scenario.offload.slots_per_report + 1
        self._rng = np.random.default_rng([scenario.seed, 1])
        self._airs = draw_airs(scenario.offload.wifi, reports, np.random.default_rng([scenario.seed, 2]))
        cells, groups = zip(*scenario.groups_by_cell(), strict=True)
        names = np.repeat([scenario.uplink.cells[cell].name for cell in cells], [group.count for group in groups])
        self._members = (np.array(self._names)[:, None] == names).astype(np.float64)
        self._start_slot, self._delivered_bytes = 0, np.zeros(len(self._names))
        self._gains_db = np.zeros(len(names))
        self.rows: list[tuple[int, float, Floats, Floats, Floats]] = []
        self._play()

    def _play(self) -> None:
        self._fractions = np.array([self._session.offer.licensed_fraction[name] for name in self._names])
        gains_db = 10 * np.log10(np.maximum(self._fractions, FAINTEST_FRACTION)) @ self._members
        self._radio.add_gains(gains_db - self._gains_db)
        self._gains_db = gains_db

    def report_if_due(self) -> bool:
        slot, uplink = self._radio.slot, self._scenario.uplink
        if slot < min(self._start_slot + self._scenario.offload.slots_per_report, self._scenario.slots):
            return False
        delivered_bytes = self._members @ self._radio.delivered_bytes
        hertz_seconds = (slot - self._start_slot) * uplink.slot_ms * uplink.bandwidth_mhz * 1e3
        licensed = 8 * (delivered_bytes - self._delivered_bytes) * self._game.bandwidth_ratio / hertz_seconds
        self._start_slot, self._delivered_bytes = slot, delivered_bytes
        air = self._airs[len(self.rows)]
        measured = measure(self._game, self._band.radio, self._names, self._fractions, self._rng, air)
        unlicensed = np.array([report.unlicensed_rate for report in measured])
        self.rows.append((slot, self._session.offer.price.value, self._fractions, licensed, unlicensed))
        self._session.report([each._replace(licensed_rate=rate) for each, rate in zip(measured, licensed, strict=True)])
        self._play()
        return True


def run_joint(
    scenario: JointScenario,
    controller: ControllerApi | None = None,
    *,
    network: str | None = None,
    paced: bool = False,
    progress: Callable[[int], None] | None = None,
) -> JointResult:
    """In lockstep, on `controller` or on a new one in this process. `progress` is told how many slots are done."""
    is_rival = scenario.uplink.policy in RIVALS
    radio = radio_for(scenario.updated(fallback_policy=scenario.uplink.policy) if is_rival else scenario, paced=paced)
    with ExitStack() as stack:
        api = controller or stack.enter_context(Controller())
        name = emulated_network(api, scenario.name, scenario.network(), network)
        stations = _Stations(scenario, radio, stack.enter_context(api.pricing(name, scenario.pricing_config().names)))
        uplink = None if is_rival else stack.enter_context(api.uplink(name))
        faults_before = policy_faults(api, name)[0]
        while (report := radio.observe()) is not None:
            radio.apply(uplink.submit(report) if uplink else None)
            if stations.report_if_due() and progress:
                progress(radio.slot)
        cell = radio.result()
        faults, cell.last_fault = policy_faults(api, name)
        cell.scenario, cell.figures["policy_faults"] = scenario, faults - faults_before
    ends, price, fractions, licensed, unlicensed = map(np.array, zip(*stations.rows, strict=True))
    of_uplink: dict[str, Any] = {each.name: getattr(cell, each.name) for each in fields(cell)}
    return JointResult(
        **of_uplink,
        report_end_slot=ends,
        price=price,
        fractions=fractions,
        licensed_rate=licensed,
        unlicensed_rate=unlicensed,
    )
