"""An environment in which UEs share each slot, and may be granted before they ask."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink.reports import Grants, SlotReport
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.gym.episodes import Observation, ScenarioEnv, ScenarioLike, as_share

Action = NDArray[np.float32]

LOWEST_DB, HIGHEST_DB = -20, 40
LONGEST_AGE_MS = 100
_LEAST_ACTION = 1e-6


class CellEnv(ScenarioEnv[Action]):
    """The action has a number from -1 to 1 for each UE. Above 0 it asks for its square's share of the free blocks.

    If a cell cannot issue all that is asked, the largest numbers win its grants, and their blocks shrink in proportion.
    The reward for a step is `bulk_value` for each megabit from a full buffer, less the milliseconds that it adds to
    the packets' delays, `drop_cost_ms` for each dropped packet and `padding_cost_ms` for a slot's worth of padding,
    all over the number of UEs.
    """

    def __init__(
        self,
        scenario: ScenarioLike = "quiet",
        slots: int | None = None,
        drop_cost_ms: float = 100,
        padding_cost_ms: float = 5,
        bulk_value: float = 100,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(scenario, slots, render_mode)
        network = self.scenario.uplink
        self._values = {
            "endless_bytes": bulk_value * 8e-6,
            "dropped_packets": -drop_cost_ms,
            "padding_blocks": -padding_cost_ms / network.resource_blocks,
        }
        self.action_space = spaces.Box(-1, 1, (self._ues,))
        sizes = dict.fromkeys(("backlog", "snr", "since_grant", "since_data"), self._ues)
        if self.scenario.nr is not None:
            sizes |= {"requested": self._ues, "free_blocks": 1, "tdd_slot": len(network.tdd_pattern)}
        self.observation_space = spaces.Dict({key: spaces.Box(0, 1, (size,)) for key, size in sizes.items()})  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        report = self._start(seed)
        self._granted_slot, self._data_slot = np.zeros((2, self._ues), np.int64)
        self._snr_db, self._earned = np.full(self._ues, float(LOWEST_DB)), 0.0
        return self._observe(report), {}

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The last step's `info` is the run's summary."""
        radio, wishes = self._running(), np.asarray(action, np.float64)
        if wishes.shape != (self._ues,) or np.isnan(wishes).any():
            raise InvalidArgument(f"action: should be {self._ues} numbers from -1 to 1, one for each UE")
        blocks, slot = self._blocks(wishes.clip(0, 1) * (self._ids > 0)), radio.slot
        rows = np.flatnonzero(blocks)
        self._granted_slot[rows] = slot
        report, over, info = self._play(Grants(self._ids[rows], blocks[rows]))
        tally, before = radio.tally, self._earned
        self._earned = sum(value * float(tally[key]) for key, value in self._values.items())
        delay_ms = int(tally["waiting_packets"]) * (radio.slot - slot) * self.scenario.uplink.slot_ms
        return self._observe(report), (self._earned - before - delay_ms) / self._ues, False, over, info

    def _blocks(self, wishes: NDArray[np.float64]) -> NDArray[np.uint32]:
        network, blocks = self.scenario.uplink, np.zeros(self._ues, np.uint32)
        least, free = network.min_grant_blocks, self._free_blocks
        for first, count in zip(self._firsts, self._counts, strict=True):
            rows = first + np.argsort(-wishes[first : first + count], kind="stable")
            rows = rows[wishes[rows] > _LEAST_ACTION][: min(network.max_grants_per_slot or count, free // least)]
            above_least = np.maximum(np.ceil(wishes[rows] ** 2 * free) - least, 0)
            spare = free - least * len(rows)
            blocks[rows] = least + above_least * min(spare, above_least.sum()) // max(above_least.sum(), 1)
        return blocks

    def _observe(self, report: SlotReport) -> Observation:
        network, ues, radio = self.scenario.uplink, report.ues, self._radio
        assert radio is not None
        rows, backlog, more = self._rows(ues.ue_id), np.zeros(self._ues), {}
        measured = ~np.isnan(ues.snr_db)
        backlog[rows], self._snr_db[rows[measured]] = ues.backlog_bytes, ues.snr_db[measured]
        self._free_blocks = network.resource_blocks
        for feedback in report.feedback:
            sent = self._rows(feedback.ue_id[feedback.delivered_bytes > 0])
            np.maximum.at(self._data_slot, sent, feedback.slot * network.slots_per_decision)
        if isinstance(radio, NrRadio) and (received := report.received) is not None:
            backlog, self._free_blocks, had_data = (
                radio.ues["known_bytes"],
                int(report.free_blocks[0]),
                received.data_bytes > 0,
            )
            np.maximum.at(
                self._data_slot, self._rows(received.ue_id[had_data]), received.slot[had_data].astype(np.int64)
            )
            more = {
                "requested": as_share(ues.scheduling_request),
                "free_blocks": as_share(report.free_blocks / network.resource_blocks),
                "tdd_slot": as_share(np.arange(len(network.tdd_pattern)) == radio.slot % len(network.tdd_pattern)),
            }
        return more | {
            "backlog": as_share(np.log1p(backlog) / np.log1p(network.buffer_bytes)),
            "snr": as_share(np.maximum(self._snr_db - LOWEST_DB, 0) / (HIGHEST_DB - LOWEST_DB)),
            "since_grant": as_share((radio.slot - self._granted_slot) * network.slot_ms / LONGEST_AGE_MS),
            "since_data": as_share((radio.slot - self._data_slot) * network.slot_ms / LONGEST_AGE_MS),
        }
