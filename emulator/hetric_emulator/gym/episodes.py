"""What both environments do alike: a scenario's run as an episode."""

from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink.reports import Grants, SlotReport
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.run import radio_for
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import UplinkScenario

Observation = dict[str, NDArray[np.float32]]
ScenarioLike = str | PathLike[str] | UplinkScenario


class ScenarioEnv[Action](gymnasium.Env[Observation, Action]):
    """A step is one decision, and an episode is the scenario's slots. UEs are in order of cell, then of group."""

    def __init__(self, scenario: ScenarioLike, slots: int | None, render_mode: str | None) -> None:
        if render_mode is not None:
            raise InvalidArgument(f"render_mode: there is nothing to draw, so it should be None, got {render_mode!r}")
        loaded = scenario if isinstance(scenario, UplinkScenario) else load_scenario(scenario)
        if not isinstance(loaded, UplinkScenario):
            raise InvalidArgument(f"scenario: {loaded.name!r} is not an uplink scenario")
        self.scenario = loaded.override(slots=slots)
        self._counts = np.zeros(len(loaded.uplink.cells), np.int64)
        for cell, group in loaded.groups_by_cell():
            self._counts[cell] += group.count
        self._firsts, self._ues = self._counts.cumsum() - self._counts, int(self._counts.sum())
        self._radio: EmulatedRadio | NrRadio | None = None

    def _start(self, seed: int | None) -> SlotReport:
        """With a seed, traffic and channels are those that `hetric-emulator run --seed` meets."""
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(2**53)) if seed is None else seed % 2**53
        scenario = self.scenario
        warmup_slots = min(scenario.warmup_slots, scenario.slots // 2)
        # The last step's observation is of a slot beyond the episode.
        beyond = scenario.slots + scenario.uplink.slots_per_decision * len(scenario.uplink.tdd_pattern)
        self._radio = radio_for(scenario.updated(seed=drawn, slots=beyond, warmup_slots=warmup_slots))
        return self._next_report(self._radio)

    def _running(self) -> EmulatedRadio | NrRadio:
        if self._radio is None or self._radio.slot >= self.scenario.slots:
            raise gymnasium.error.ResetNeeded("call reset() to start an episode")
        return self._radio

    def _play(self, grants: Grants) -> tuple[SlotReport, bool, dict[str, Any]]:
        """The next report, whether the episode is over, and if so the run's summary."""
        radio = self._running()
        radio.apply(grants)
        over = radio.slot >= self.scenario.slots
        return self._next_report(radio), over, radio.result().summary() | {"policy": "agent"} if over else {}

    def _next_report(self, radio: EmulatedRadio | NrRadio) -> SlotReport:
        report = radio.observe()
        assert report is not None
        self._ids = np.zeros(self._ues, np.uint64)
        """By row. 0 while a UE is away."""
        self._ids[self._rows(report.ues.ue_id)] = report.ues.ue_id
        return report

    def _rows(self, ue_id: NDArray[np.uint64]) -> NDArray[np.int64]:
        """An id gives its UE's place, however often the id has changed."""
        return (ue_id.astype(np.int64) - 1) % self._ues


def as_share(values: ArrayLike) -> NDArray[np.float32]:
    return np.asarray(np.minimum(values, 1), np.float32)
