"""The tests that every uplink policy should pass, for pytest to collect from your own test file.

class TestMine(UplinkPolicyContract):
    policy = MyPolicy
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.reports import Grants, SlotReport, UeReports
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.run import radio_for
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.generate import scaled
from hetric_emulator.world.scenario import UplinkScenario


def _play(radio: EmulatedRadio | NrRadio, scheduler: UplinkScheduler, slots: int) -> list[Grants]:
    decisions: list[Grants] = []
    while len(decisions) < slots and (report := radio.observe()) is not None:
        decisions.append(scheduler.schedule(report))
        radio.apply(decisions[-1])
    scheduler.settle()
    assert not scheduler.last_fault, f"{radio.scenario.name}: {scheduler.last_fault}"
    return decisions


class UplinkPolicyContract:
    """Each test runs on every one of `scenarios`: by default the paper's network, and a shared cell.

    A policy for 5G cells names one of those, such as `quiet`. `slots` counts uplink slots.
    """

    policy: ClassVar[type[UplinkPolicy]]
    scenarios: ClassVar[tuple[str, ...]] = ("light", "shared-cell")
    slots: ClassVar[int] = 400

    def networks(self, **changes: Any) -> Iterator[UplinkScenario]:
        for name in self.scenarios:
            scenario = load_scenario(name)
            assert isinstance(scenario, UplinkScenario), f"{name} is not an uplink scenario"
            pattern = scenario.uplink.tdd_pattern
            yield scenario.updated(slots=2 * self.slots * len(pattern) // pattern.count("U"), **changes)

    def start(self, scenario: UplinkScenario) -> tuple[EmulatedRadio | NrRadio, UplinkScheduler]:
        return radio_for(scenario), UplinkScheduler(scenario.uplink, scenario.seed, self.policy)

    def test_it_carries_a_light_load_without_help(self) -> None:
        for scenario in self.networks(uplink={"max_wait_slots": 10**6}):
            radio, scheduler = self.start(scaled(scenario, 0.2))
            _play(radio, scheduler, scenario.slots)
            figures = radio.result().figures
            assert figures["delivered_bytes"] > 0.9 * figures["arrived_bytes"], f"{scenario.name}: {figures}"

    def test_it_grants_nothing_when_there_is_nothing_to_send(self) -> None:
        for scenario in self.networks():
            _, scheduler = self.start(scenario)
            pattern = scenario.uplink.tdd_pattern
            for turn, ues in enumerate((UeReports(), UeReports([7], [0], cell=[0]), UeReports())):
                slot = turn * len(pattern) + pattern.index("U")
                assert not len(scheduler.schedule(SlotReport(slot, ues)))
            assert not scheduler.last_fault, f"{scenario.name}: {scheduler.last_fault}"

    def test_one_seed_gives_the_same_grants(self) -> None:
        for scenario in self.networks():
            first, second = (_play(*self.start(scenario), self.slots) for _ in range(2))
            assert first == second, f"{scenario.name}: draw random numbers from the policy's seed"

    def test_a_restored_policy_goes_on_as_if_it_had_not_stopped(self) -> None:
        for scenario in self.networks():
            unbroken = _play(*self.start(scenario), scenario.slots)
            (radio, scheduler), (_, restored) = self.start(scenario), self.start(scenario)
            _play(radio, scheduler, self.slots)
            restored.restore(scheduler.save())
            resumed = _play(radio, restored, self.slots)
            assert resumed == unbroken[self.slots :], f"{scenario.name}: keep all state in public numpy arrays"

    def test_it_rides_out_churn_and_bad_reports(self) -> None:
        faults = {
            "report_delay_slots": 3,
            "snr_reports": "after-sending",
            "feedback_loss": 0.1,
        }
        for scenario in self.networks(faults={"block_error_rate": 0.1}):
            stay_ms = scenario.uplink.decision_ms * self.slots / 4
            churn = {"stay_ms": stay_ms, "away_ms": stay_ms, "id_change_ms": stay_ms}
            churning = scenario if scenario.nr else scenario.updated(faults=faults | churn)
            radio, scheduler = self.start(churning)
            _play(radio, scheduler, scenario.slots)
            assert np.isfinite(scheduler.stats().learner_error), scenario.name
            self.start(churning)[1].restore(scheduler.save())
