"""What a radio has said of earlier slots, kept until a request that carries it reaches the controller."""

from copy import copy, deepcopy

import numpy as np

from hetric.core import limits
from hetric.core.uplink.reports import Grants, Receptions, SlotReport, UplinkFeedback

_ABSENT = {"reported_bytes": -1, "group": 0}


def _joined(earlier: Receptions, later: Receptions) -> Receptions:
    def column(name: str) -> object:
        parts = [getattr(part, name) for part in (earlier, later)]
        if name in _ABSENT and any(map(len, parts)):
            parts = [
                values if len(values) else np.full(len(part.ue_id), _ABSENT[name], values.dtype)
                for values, part in zip(parts, (earlier, later), strict=True)
            ]
        return np.concatenate(parts)

    return Receptions.typed(*map(column, Receptions.__slots__))


def _since(received: Receptions, slot: int) -> Receptions:
    """A copy, since the radio may reuse its arrays."""
    recent = received.slot >= max(slot, 0)
    columns = (getattr(received, name) for name in Receptions.__slots__)
    return Receptions.typed(*(column[recent] if len(column) else column for column in columns))


class Unsent:
    """Holds nothing, and costs nothing, while every request gets through."""

    def __init__(self) -> None:
        self.fallback_slots = 0
        self._feedback: dict[int, UplinkFeedback] = {}
        self._received: Receptions | None = None
        self._last_sent_slot = -1
        self._hears_blocks = False

    def added_to(self, report: SlotReport) -> SlotReport:
        """The request for this slot. The radio's own report is left as it is."""
        if not (self.fallback_slots or self._feedback or self._received):
            return report
        request = copy(report)
        request.fallback_slots = min(report.fallback_slots + self.fallback_slots, 2**64 - 1)
        if self._feedback:
            told = {feedback.slot for feedback in report.feedback}
            earlier = [feedback for slot, feedback in self._feedback.items() if slot not in told]
            request.feedback = [*earlier[: max(limits.MAX_FEEDBACK_PER_REQUEST - len(told), 0)], *report.feedback]
        if (held := self._received) and report.received is None:
            request.received = held
        elif held and report.received and len(held.ue_id) + len(report.received.ue_id) <= limits.MAX_RECEPTIONS:
            request.received = _joined(held, report.received)
        return request

    def sent(self, request: SlotReport) -> None:
        self.fallback_slots, self._last_sent_slot = 0, request.slot
        if request.received is not None:
            self._hears_blocks = True
        if self._feedback or self._received:
            self.forget()

    def keep(self, request: SlotReport) -> None:
        """`request` did not leave. Feedback is of use only for slots that did."""
        for feedback in request.feedback:
            recent = 0 <= self._last_sent_slot - feedback.slot < limits.MAX_WINDOW_SLOTS
            if recent and self._feedback.get(feedback.slot) is not feedback:
                self._feedback[feedback.slot] = deepcopy(feedback)
        if request.received:
            self._received = _since(request.received, request.slot - limits.MAX_WINDOW_SLOTS)

    def overruled(self, slot: int, applied: Grants) -> None:
        """A radio that reports `received` sends no feedback, so it would never say that it did something else."""
        if self._hears_blocks and slot == self._last_sent_slot:
            self._feedback[slot] = UplinkFeedback(slot, applied=applied)

    def forget(self) -> None:
        """Drop all but the count of slots."""
        self._feedback, self._received = {}, None
