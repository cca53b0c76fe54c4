"""What an emulated base station tells the controller: the truth, made late, coarse and patchy as `faults` says."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hetric.core.radio.tables import SHORT_BSR_BYTES
from hetric.core.uplink.records import Table
from hetric.core.uplink.reports import UeReports, UplinkFeedback
from hetric_emulator.world.scenario import UplinkScenario

# LTE's table rises geometrically from 10 to 150,000 bytes.
BUFFER_LEVELS = {
    "lte": np.append(0, np.ceil(np.geomspace(10, 150_000, 62).round(6))).astype(np.uint32),
    "nr-short": SHORT_BSR_BYTES.astype(np.uint32),
}


class Truth(NamedTuple):
    """The start of one slot."""

    backlog_bytes: NDArray[np.uint32]
    snr_db: NDArray[np.float32]
    cross_inr_db: NDArray[np.float32]


class Reporter:
    def __init__(self, scenario: UplinkScenario, queues: Table, rng: Generator) -> None:
        self._faults, self._queues, self._rng, self._macro = scenario.faults, queues, rng, scenario.uplink.macro
        groups = [group for _, group in scenario.groups_by_cell()]
        weights = np.repeat([group.weight for group in groups], [group.count for group in groups]).astype(np.float32)
        self._weights = weights if (weights != 1).any() else None
        self._past: deque[Truth] = deque(maxlen=self._faults.report_delay_slots + 1)
        self._granted: deque[NDArray[np.bool_]] = deque(maxlen=max(self._faults.report_delay_slots, 1))
        self._last_snr_db = np.full(len(queues), np.nan, np.float32)
        self._outbox: defaultdict[int, list[UplinkFeedback]] = defaultdict(list)
        self._cells = queues["cell"].astype(np.uint32)
        self.note_attached()

    def note_attached(self) -> None:
        """Call when a UE has joined, left or changed id."""
        self._ids = self._queues["id"].copy()
        self._attached = None if self._queues["attached"].all() else self._queues["attached"].copy()

    def ues(self, now: Truth) -> UeReports:
        faults, past = self._faults, self._past
        past.append(now)
        backlog, snr_db, cross_db = past[0]
        ages = snr_ages = np.full(len(backlog), len(past) - 1, np.uint32) if len(past) > 1 else None
        if faults.buffer_reports != "exact":
            levels = BUFFER_LEVELS[faults.buffer_reports]
            backlog = levels.take(levels.searchsorted(backlog), mode="clip")
        if faults.snr_reports != "always":
            self._granted.append(self._queues["granted"] & (faults.snr_reports == "after-sending"))
            if len(past) == 1:  # Even with no delay, a slot's measurement comes with the next report.
                snr_db, self._last_snr_db, snr_ages = self._last_snr_db, snr_db, np.ones(len(backlog), np.uint32)
            snr_db, cross_db = np.where(self._granted[0], snr_db, np.float32("nan")), cross_db[:0]
        columns = [self._ids, backlog, snr_db, self._cells, ages, self._weights, snr_ages]
        if (attached := self._attached) is not None:
            columns = [None if column is None else column[attached] for column in columns]
            if len(cross_db):
                present = attached[self._cells == self._macro]
                cross_db = cross_db.reshape(len(present), -1)[present].ravel()
        return UeReports(columns[0], columns[1], columns[2], columns[3], cross_db, columns[4], columns[5], columns[6])

    def post(self, feedback: UplinkFeedback) -> None:
        faults = self._faults
        due = feedback.slot + 1 + faults.feedback_delay_slots
        if faults.feedback_loss or faults.feedback_repeat or faults.feedback_jitter_slots:
            loss, repeat, jitter = self._rng.random(3)
            if loss < faults.feedback_loss:
                return
            due += int(jitter * (faults.feedback_jitter_slots + 1))
            if repeat < faults.feedback_repeat:
                self._outbox[due + 1].append(feedback)
        self._outbox[due].append(feedback)

    def feedback_due(self, slot: int) -> list[UplinkFeedback]:
        return self._outbox.pop(slot, [])
