"""An environment in which one UE of each cell gets the whole band, as in the uplink paper."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink.reports import Grants, SlotReport
from hetric_emulator.gym.episodes import Observation, ScenarioEnv, ScenarioLike, as_share

Action = NDArray[np.int64]

LOWEST_DB, HIGHEST_DB = -100.0, 100.0
"""Levels are clipped to these. One that was not measured reads as the lowest."""


class UplinkEnv(ScenarioEnv[Action]):
    """The action gives each cell a UE, counted within the cell; its power level; and 1 for joint detection.

    The reward is minus the delay that the step adds, in packet-slots for each UE: what is still queued,
    plus the backhaul's wait for what was forwarded, plus `drop_cost_slots` for each dropped packet.
    """

    def __init__(
        self,
        scenario: ScenarioLike = "light",
        slots: int | None = None,
        drop_cost_slots: float = 100,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(scenario, slots, render_mode)
        if self.scenario.nr is not None:
            raise InvalidArgument(f"scenario: {self.scenario.name!r} is an NR cell, which hetric/Cell-v0 plays")
        network, self._drop_cost_slots = self.scenario.uplink, drop_cost_slots
        self._backhaul_bytes_per_slot = np.array(
            [(cell.backhaul_mbps or np.inf) * 125 * network.slot_ms for cell in network.cells]
        )
        choices = [(max(int(count), 1), len(network.power_levels_dbm), 2) for count in self._counts]
        self.action_space = spaces.MultiDiscrete(np.ravel(choices))
        boxes: dict[str, spaces.Space[Any]] = {
            "backlog": spaces.Box(0, 1, (self._ues,)),
            "snr_db": spaces.Box(LOWEST_DB, HIGHEST_DB, (self._ues,)),
            "backhaul_backlog": spaces.Box(0, 1, (len(network.cells),)),
        }
        if network.macro >= 0 and (links := self._counts[network.macro] * (len(network.cells) - 1)):
            boxes["cross_inr_db"] = spaces.Box(LOWEST_DB, HIGHEST_DB, (int(links),))
        self.observation_space = spaces.Dict(boxes)  # type: ignore[assignment]
        self._has_cross = "cross_inr_db" in boxes
        self._cell = np.repeat(np.arange(len(network.cells)), self._counts)
        self._waits: dict[int, NDArray[np.float64]] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._waits.clear()
        return self._observe(self._start(seed)), {}

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The last step's `info` is the run's summary."""
        self._running()
        network = self.scenario.uplink
        if not self.action_space.contains(np.asarray(action)):
            raise InvalidArgument(f"action: is not in {self.action_space}")
        ue, level, joint = np.reshape(action, (-1, 3)).T
        ue_id = np.where(self._counts > 0, self._ids[np.minimum(self._firsts + ue, self._ues - 1)], 0)
        sending = ue_id > 0
        power_dbm = np.take(network.power_levels_dbm, level)
        report, truncated, info = self._play(Grants(ue_id[sending], None, power_dbm[sending], joint[sending] > 0))
        self._waits[report.slot - 1] = joint * report.backhaul_backlog_bytes / self._backhaul_bytes_per_slot
        return self._observe(report), -self._cost(report), False, truncated, info

    def _cost(self, report: SlotReport) -> float:
        network = self.scenario.uplink
        byte_slots = float(report.ues.backlog_bytes.sum()) * network.slots_per_decision
        for feedback in report.feedback:
            # Feedback can come late, or twice.
            if (waits := self._waits.pop(feedback.slot, None)) is not None:
                byte_slots += float(feedback.delivered_bytes @ waits[self._cell[self._rows(feedback.ue_id)]])
                byte_slots += float(feedback.dropped_bytes.sum()) * self._drop_cost_slots
        return float(byte_slots / network.packet_bytes / self._ues)

    def _observe(self, report: SlotReport) -> Observation:
        network, ues = self.scenario.uplink, report.ues
        rows = self._rows(ues.ue_id)
        backlog, snr_db = np.zeros(self._ues), np.full(self._ues, np.nan)
        backlog[rows], snr_db[rows] = ues.backlog_bytes, ues.snr_db
        observation = {
            "backlog": as_share(backlog / network.buffer_bytes),
            "snr_db": _level(snr_db),
            "backhaul_backlog": as_share(report.backhaul_backlog_bytes / (network.backhaul_buffer_mbit * 125_000)),
        }
        if self._has_cross:
            cross_db = np.full((self._counts[network.macro], len(network.cells) - 1), np.nan)
            if len(ues.cross_inr_db):
                macro_rows = rows[ues.cell == network.macro] - self._firsts[network.macro]
                cross_db[macro_rows] = ues.cross_inr_db.reshape(len(macro_rows), -1)
            observation["cross_inr_db"] = _level(cross_db.ravel())
        return observation


def _level(values_db: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.asarray(np.fmin(np.fmax(values_db, LOWEST_DB), HIGHEST_DB), np.float32)
