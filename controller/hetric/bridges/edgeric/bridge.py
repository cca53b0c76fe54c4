"""An EdgeRIC gNB as a radio network: one frame in and at most one message out, each slot."""

import math
import time
from typing import Protocol

from hetric.bridges.base import RESTART_GAP_SLOTS, Bridge
from hetric.bridges.config import EdgericConfig
from hetric.bridges.edgeric.downlink import DownlinkShares
from hetric.bridges.edgeric.frames import FRESH_SLOTS, INDEX_MODULUS, Dialect, Frame, read_frame, write_weights
from hetric.bridges.edgeric.steering import Steering, Weights
from hetric.bridges.edgeric.survey import V2_WITHOUT_UES, surveyed_carrier
from hetric.bridges.edgeric.uplink import UplinkChoice
from hetric.bridges.health import Trouble
from hetric.core.uplink.reports import Grants, SlotReport

SILENCE_S = 3.0
RESTART_FRAMES = 8
"""So many rising indexes behind the newest mean that the gNB counts afresh. Fewer are taken for strays."""
PAUSE_EVERY = {Dialect.FORK: 16, Dialect.V2: 64}
"""The gNB reads one message a slot, so a late one delays all that follow until the sender skips a slot."""
SURVEY_FRAMES = 200
_EMPTY_FRAMES_PER_REPORT = 200
_MAX_LOST_FRAMES = 100_000
_MAX_BRIDGED_SLOTS = 100
_MAX_INPUT_AGE_MS = 1000


class Link(Protocol):
    """What the bridge needs of `ZmqLink`."""

    def receive(self) -> bytes | None: ...
    def pending(self) -> bool: ...
    def send(self, data: bytes) -> None: ...
    def advice(self) -> str: ...
    def reconnect(self) -> None: ...
    def close(self) -> None: ...


class EdgericBridge(Bridge[EdgericConfig]):
    """Only the newest frame is decided on. The controller's slots count decisions, and one's feedback covers every
    frame up to the next. A decision that misses its slot answers the following frame at once.
    """

    def __init__(self, config: EdgericConfig, link: Link, *, steer: bool = False) -> None:
        super().__init__(config, steer)
        self._link = link
        self._steering = self._new_steering()
        self._frame = Frame(Dialect.FORK, 0, 0, [])
        self._index: int | None = None
        self._radio_slot = self._decision = self._empty_frames = self._sent_in_a_row = 0
        self._stray_index = self._strays = 0
        self._unbroken = self._overdue = False
        self._grants: Grants | None = None
        self._sent: dict[int, Weights] = {}
        """The last few messages, by the radio slot that they were for."""

    def _new_steering(self) -> Steering:
        return (UplinkChoice if self.config.pf_sched else DownlinkShares)(self.config, self.health)

    def survey(self) -> None:
        frames: list[Frame] = []
        end_s = math.inf
        while len(frames) < SURVEY_FRAMES and time.monotonic() < end_s:
            if (frame := self._next_frame()) is None:
                return
            frames.append(frame)
            self._count(frame)
            end_s = min(end_s, time.monotonic() + self.survey_s)
        self.config = self.config.model_copy(update={"carrier": surveyed_carrier(self.config.carrier, frames)})
        self._steering = self._new_steering()

    def observe(self) -> SlotReport | None:
        while (frame := self._next_frame()) is not None:
            self._frame = frame
            self._steering.hear(frame)
            if not self._link.pending():
                # v2 lists no UEs in slots without downlink, so the controller hears of an empty cell only if it lasts.
                wanted = self._steering.wants_decision(frame) and not self._empty_frames % _EMPTY_FRAMES_PER_REPORT
                if self._overdue or not wanted:
                    self._answer()
                if wanted:
                    return self._report(frame)
            self._review()
        return None

    def apply(self, grants: Grants | None) -> None:
        self._grants, self._overdue = grants, self._link.pending()
        if not self._overdue:
            self._answer()
        self._review()

    def close(self) -> None:
        # Weights expire by themselves.
        self._link.close()

    def _next_frame(self) -> Frame | None:
        while not self.stopping:
            data = self._link.receive()
            frame = None if data is None else read_frame(data)
            if frame is not None and self._advance(frame.slot_index):
                self._empty_frames = 0 if frame.ues else self._empty_frames + 1
                return frame
            if data is not None and frame is None:
                self._malformed()
            if self._fell_silent(SILENCE_S, self._link.advice):
                self._link.reconnect()
        return None

    def _advance(self, index: int) -> bool:
        """Move to the frame's slot. False for a repeated or stray frame."""
        step = 1 if self._index is None else (index - self._index) % INDEX_MODULUS
        if not 0 < step <= _MAX_LOST_FRAMES:
            self._strays = self._strays + 1 if index > self._stray_index else 1
            self._stray_index = index
            if self._strays < RESTART_FRAMES:
                return False
            self.health.counts.restarts += 1
            step = RESTART_GAP_SLOTS
        elif step > 1:
            self.health.counts.lost += step - 1
        if step > _MAX_BRIDGED_SLOTS:
            self._unbroken, self._grants = False, None
        self._index, self._strays = index, 0
        self._radio_slot += step
        return True

    def _report(self, frame: Frame) -> SlotReport:
        feedback = [self._steering.feedback(self._decision)][: self._unbroken]
        self._decision += 1 if self._unbroken else RESTART_GAP_SLOTS
        self._unbroken = True
        age_ms = time.time() * 1000 - frame.time_us / 1000
        age_ms = age_ms if 0 < age_ms < _MAX_INPUT_AGE_MS else 0.0  # Beyond that, the clocks disagree.
        return SlotReport(self._decision, self._steering.reports(frame), None, feedback, 0, age_ms)

    def _answer(self) -> None:
        frame, slot, sent = self._frame, self._radio_slot + 1, self._sent
        if not self.steer or self._grants is None or slot in sent:
            return
        weights = self._steering.weights(frame, self._grants)
        self._sent_in_a_row = self._sent_in_a_row + 1 if slot - 1 in sent else 1
        # The fork keeps weights for three slots, so saying the same again can wait, which lets its queue drain.
        needless = frame.dialect is Dialect.FORK and weights == sent.get(slot - 1)
        if weights and not needless and self._sent_in_a_row < PAUSE_EVERY[frame.dialect]:
            self._link.send(write_weights(frame.dialect, (frame.slot_index + 1) % INDEX_MODULUS, weights))
            self.health.counts.commands += 1
            sent[slot] = weights
            if len(sent) > FRESH_SLOTS + 2:
                del sent[next(iter(sent))]

    def _in_force(self, slot: int) -> Weights:
        for age in range(FRESH_SLOTS if self._frame.dialect is Dialect.FORK else 1):
            if weights := self._sent.get(slot - age):
                return weights
        return {}

    def _review(self) -> None:
        self._count(self._frame)
        self._steering.review(self._frame, (self._in_force(self._radio_slot), self._in_force(self._radio_slot - 1)))

    def _count(self, frame: Frame) -> None:
        self._heard()
        health, empty = self.health, self._empty_frames >= _EMPTY_FRAMES_PER_REPORT
        if frame.ues or empty:
            health.ues, health.backlog_bytes = len(frame.ues), sum([ue.ul_buffer_bytes for ue in frame.ues])
        if empty and frame.dialect is Dialect.V2:
            health.report(Trouble.NO_UES, V2_WITHOUT_UES)
        elif health.troubles:
            health.clear(Trouble.NO_UES, "The gNB lists UEs.")
