"""Matches feedback to the slot that it names, and finds the samples that are ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetric.core import limits
from hetric.core.errors import LimitExceeded
from hetric.core.radio.timeline import Timeline
from hetric.core.sequencing import Disposition
from hetric.core.uplink.counts import Counts
from hetric.core.uplink.meters import Delivery, Meters, meter_ues
from hetric.core.uplink.observe.applied import Applied, take_applied
from hetric.core.uplink.observe.history import History
from hetric.core.uplink.observe.outcomes import take_feedback
from hetric.core.uplink.observe.roster import RosterChange, refuse_repeats
from hetric.core.uplink.reports import UplinkFeedback


def check_feedback(entries: Sequence[UplinkFeedback]) -> None:
    if len(entries) > limits.MAX_FEEDBACK_PER_REQUEST:
        raise LimitExceeded(f"feedback: has more than {limits.MAX_FEEDBACK_PER_REQUEST} entries")
    for feedback in entries:
        feedback.check()
        refuse_repeats(feedback.ue_id, "feedback.ue_id")
        if feedback.applied is not None:
            feedback.applied.check()
            refuse_repeats(feedback.applied.ue_id, "feedback.applied.ue_id")


@dataclass(slots=True)
class Position:
    """Where the writer's slot numbers stand, counting uplink slots alone. Every field is saved by its name."""

    first_slot: int = 0
    last_slot: int = 0
    last_fed: int = 0
    """The history's clock when feedback last came."""
    measured: int = 0
    """1 if the writer's feedback carries delays."""


class Matcher:
    """Ties the writer's slot numbers to the history's clock. A slot is metered once, and is a sample once."""

    def __init__(self, history: History, meters: Meters, counts: Counts, timeline: Timeline) -> None:
        self._history, self._meters, self._counts, self._timeline = history, meters, counts, timeline
        self.position = Position()
        self.samples: list[int] = []
        """The clocks of slots that have their feedback and a next slot, and have not been learned from."""
        self.unmetered: list[tuple[int, bool]] = []
        """Rows of the history whose outcome is known or never will be, and whether it has measured delays."""

    def step_to(self, slot: int, new_writer: bool) -> int:
        """How far the clock must move to reach the writer's `slot`."""
        position, slot = self.position, self._timeline.turn(slot)
        step = slot - position.last_slot
        if not new_writer:
            if step > 1:
                self._counts.add_missed(step - 1)
        elif step != 1 or not self._counts.slots:
            # Only a writer that goes on from the very next slot, as after a restart, can know the earlier ones.
            step, position.first_slot, position.last_slot = self._history.size, slot, max(slot - 1, 0)
            self._history.clocks[:] = -1
        return step

    def take_all(self, entries: Sequence[UplinkFeedback]) -> None:
        """The feedback that came with a request."""
        for feedback in entries:
            self.take(feedback)
        history = self._history
        if history.clock - self.position.last_fed >= history.size and history.holds(history.clock):
            # The writer sends no feedback, so its last slot is metered by what the grants should have carried.
            self.unmetered.append((history.clock % history.size, False))

    def take(self, feedback: UplinkFeedback) -> Disposition:
        history, position = self._history, self.position
        turn = self._timeline.turn(feedback.slot)
        age = position.last_slot - turn if self._timeline.share(feedback.slot) else -1
        clock, in_window = history.clock - age, age <= history.window
        if not in_window and turn >= position.first_slot:
            disposition = Disposition.TOO_LATE
        elif not (in_window and age >= 0 and history.holds(clock)):
            disposition = Disposition.UNKNOWN_SLOT
        elif history.fed.item(clock % history.size):
            disposition = Disposition.DUPLICATE
        else:
            disposition = Disposition.ACCEPTED
            self._record(feedback, clock)
            if age and history.holds(clock + 1):
                self.samples.append(clock)
        return self._counts.add_feedback(disposition)

    def _record(self, feedback: UplinkFeedback, clock: int) -> None:
        history, position = self._history, self.position
        index, known = clock % history.size, history.roster.index
        slot, applied = history.slot(index), feedback.applied
        history.fed[index] = True
        position.last_fed = history.clock
        if applied is not None:
            columns = Applied(applied.ue_id, applied.resource_blocks, applied.power_dbm, applied.joint_detection)
            take_applied(slot, known, columns)
        if len(feedback.ue_id):
            position.measured = len(feedback.delay_ms) > 0
        delivery = Delivery(
            feedback.ue_id, feedback.delivered_bytes, feedback.delay_ms, feedback.packets, feedback.dropped_bytes
        )
        clocks, metered = (clock, history.clock), history.metered.item(index)
        self._counts.ignored += take_feedback(slot, known, self._meters.cells, clocks, metered, delivery)
        self.unmetered.append((index, bool(position.measured)))

    def served(self, slot: int, step: int) -> None:
        """The writer's `slot` is now the history's latest, which may complete a sample."""
        history = self._history
        self.position.last_slot, before = self._timeline.turn(slot), history.clock - 1
        if step == 1 and history.fed.item(before % history.size) and history.holds(before):
            self.samples.append(before)

    def served_by_blocks(self, slot: int, sampled: bool) -> None:
        """The same where outcomes come as receptions. A slot has had all of its own by the end of the window."""
        history = self._history
        self.position.last_slot, oldest = self._timeline.turn(slot), history.clock - history.window
        self.unmetered.append((history.clock % history.size, True))
        if sampled and history.holds(oldest) and history.holds(oldest + 1):
            history.fed[oldest % history.size] = True
            self.samples.append(oldest)

    def meter(self) -> None:
        history = self._history
        for index, measured in self.unmetered:
            if not history.metered.item(index):
                history.metered[index] = True
                self._meters.add(history.slot(index), history.fed.item(index), measured)
        self.unmetered.clear()

    def rearrange(self, change: RosterChange) -> None:
        """The rows of UEs that have left are about to go, so count them now in the slots that await feedback."""
        self.meter()
        history = self._history
        waiting = np.flatnonzero((history.clocks > history.clock - history.size) & ~history.metered)
        if len(waiting) and (left := change.left()).any():
            for cell in set(change.previous_cell[left].tolist()):
                ues = history.ues[np.ix_(waiting, left & (change.previous_cell == cell))]
                meter_ues(history.radio, self._meters.cells[cell], ues.ravel())
