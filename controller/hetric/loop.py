"""The one loop that drives a radio network: observe, decide, apply, report."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from hetric.core import limits
from hetric.core.errors import DeadlineExceeded, HetricError, InvalidArgument, LimitExceeded
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.reports import Grants, SlotReport
from hetric.core.uplink.scheduler import UplinkScheduler, warm_up
from hetric.service.api import Closing, UplinkSession

FIRST_RETRY_S, LONGEST_RETRY_S = 0.05, 1.0
_SLOT_REASONS = ("STALE_SLOT", "SLOT_CONFLICT")


class RadioNetwork(Protocol):
    """A base station, a simulator or the emulator."""

    def observe(self) -> SlotReport | None:
        """Wait for the next slot. Its report carries the feedback on earlier ones. None ends the run."""

    def apply(self, grants: Grants | None) -> None:
        """Carry out the slot just observed. None leaves it to the radio's own scheduler."""


@dataclass
class LoopCounts:
    """Every slot is one of `applied`, `shadow`, `late`, `unavailable` and `refused`."""

    slots: int = 0
    applied: int = 0
    shadow: int = 0
    late: int = 0
    unavailable: int = 0
    refused: int = 0
    fallback: int = 0
    """Slots that went to the fallback or to the radio's own scheduler."""
    reconnects: int = 0
    input_age_ms: float = 0.0
    """How old the latest report was when its decision was applied."""


class ControlLoop(Closing):
    """Serves every slot of `radio` from the session that `connect` opens.

    Without `deadline_s` the loop waits for each reply, and errors are raised. With it, a slot whose reply is late,
    refused or missing goes to the `fallback` configuration's policy, or to the radio if there is none, and a thread
    reconnects meanwhile. In `shadow` mode every slot goes there, while the controller still decides and learns.
    """

    def __init__(
        self,
        radio: RadioNetwork,
        connect: Callable[[], UplinkSession],
        *,
        deadline_s: float | None = None,
        fallback: UplinkConfig | None = None,
        shadow: bool = False,
    ) -> None:
        self.counts = LoopCounts()
        self.last_error = ""
        self._radio, self._connect, self._deadline_s, self._shadow = radio, connect, deadline_s, shadow
        self._fallback = None
        if fallback is not None:
            warm_up([fallback])
            self._fallback = UplinkScheduler(fallback, seed=0)
        self._substituted: dict[int, Grants] = {}
        self._unreported_fallbacks = 0
        self._closed = threading.Event()
        self._reconnecting: threading.Thread | None = None
        self._session: UplinkSession | None = connect()

    def run(self) -> None:
        while self.step():
            pass

    def step(self) -> bool:
        """Serve one slot. False once the radio has ended."""
        report = self._radio.observe()
        if report is None:
            return False
        started, counts, session = time.perf_counter(), self.counts, self._session
        counts.slots += 1
        if self._substituted:
            for feedback in report.feedback:
                if feedback.applied is None:
                    feedback.applied = self._substituted.get(feedback.slot)
        grants = self._ask(session, report, started)
        if grants is None or self._shadow:
            counts.shadow += grants is not None
            self._unreported_fallbacks += grants is None
            counts.fallback += 1
            grants = self._substitute(report)
        else:
            counts.applied += 1
        counts.input_age_ms = report.input_age_ms + (time.perf_counter() - started) * 1e3
        self._radio.apply(grants)
        if session is not None and session is self._session:
            session.settle()
        return True

    def _ask(self, session: UplinkSession | None, report: SlotReport, started: float) -> Grants | None:
        if self._deadline_s is None and session is not None:
            return session.submit(report)
        if self._deadline_s is None or session is None:
            self.counts.unavailable += 1
            return None
        report.fallback_slots = self._unreported_fallbacks
        try:
            grants = session.submit(report, self._deadline_s)
        except DeadlineExceeded as error:
            # The request is on its way all the same, with its count of fallbacks.
            self.last_error, grants = str(error), None
        except HetricError as error:
            self._ride_out(session, error)
            return None
        self._unreported_fallbacks = 0
        if grants is None or time.perf_counter() - started > self._deadline_s:
            self.counts.late += 1
            return None
        return grants

    def _ride_out(self, session: UplinkSession, error: HetricError) -> None:
        self.last_error = str(error)
        if isinstance(error, InvalidArgument | LimitExceeded) or error.reason in _SLOT_REASONS:
            self.counts.refused += 1
            return
        self.counts.unavailable += 1
        self._session = None
        self._reconnecting = threading.Thread(target=self._reconnect, args=[session], name="reconnect", daemon=True)
        self._reconnecting.start()

    def _reconnect(self, lost: UplinkSession) -> None:
        lost.close()
        pause_s = FIRST_RETRY_S
        while not self._closed.wait(pause_s):
            try:
                session = self._connect()
            except HetricError as error:
                self.last_error, pause_s = str(error), min(2 * pause_s, LONGEST_RETRY_S)
            else:
                self.counts.reconnects += 1
                self._session = session
                return

    def _substitute(self, report: SlotReport) -> Grants | None:
        """The fallback's grants, which are remembered so that their feedback is not credited to the controller's."""
        grants = None
        if self._fallback is not None:
            try:
                grants = self._fallback.schedule(report)
            except HetricError as error:
                self.last_error = str(error)
                self._fallback.begin()
        self._substituted[report.slot] = Grants() if grants is None else grants
        if len(self._substituted) > limits.MAX_WINDOW_SLOTS:
            del self._substituted[next(iter(self._substituted))]
        return grants

    def close(self) -> None:
        self._closed.set()
        if self._reconnecting is not None:
            self._reconnecting.join()
        session, self._session = self._session, None
        if session is not None:
            session.close()
