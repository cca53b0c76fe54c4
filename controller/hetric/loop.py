"""The one loop that drives a radio network: observe, decide, apply, report."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from hetric.core import limits
from hetric.core.errors import Conflict, DeadlineExceeded, HetricError, InvalidArgument, LimitExceeded, NotFound
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.reports import Grants, SlotReport, UplinkFeedback
from hetric.core.uplink.scheduler import UplinkScheduler, warm_up
from hetric.service.api import Closing, UplinkSession
from hetric.service.unsent import Unsent

FIRST_RETRY_S, LONGEST_RETRY_S = 0.05, 1.0
_FINAL_REASONS = ("LEASE_FENCED", "NETWORK_CHANGED")
_NO_SUCH_SLOT = 2**64 - 1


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

    Once another writer has taken over, or the cells have moved, each slot is left to the radio and Conflict is raised.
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
        self.last_reason = ""
        """The reason code of the last slot that failed."""
        self._radio, self._connect, self._deadline_s, self._shadow = radio, connect, deadline_s, shadow
        self._fallback = None
        if fallback is not None:
            warm_up([fallback])
            self._fallback = UplinkScheduler(fallback, seed=0)
        self._substituted: dict[int, Grants] = {}
        self._unsent = Unsent()
        self._ending: HetricError | None = None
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
        if self._ending:
            counts.fallback += 1
            self._radio.apply(None)
            raise Conflict(str(self._ending), self._ending.reason)
        if grants is None or self._shadow:
            counts.shadow += grants is not None
            self._unsent.fallback_slots += grants is None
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
        unsent, deadline_s = self._unsent, self._deadline_s
        request = unsent.added_to(report)
        if session is None or self._ending:
            unsent.keep(request)
            self.counts.unavailable += 1
            return None
        try:
            grants = session.submit(request, deadline_s)
        except HetricError as error:
            if deadline_s is None:
                raise
            self._ride_out(session, request, error)
            return None
        unsent.sent(request)
        if deadline_s is not None and time.perf_counter() - started > deadline_s:
            self.counts.late += 1
            return None
        return grants

    def _ride_out(self, session: UplinkSession, request: SlotReport, error: HetricError) -> None:
        self.last_error, self.last_reason = str(error), error.reason
        if isinstance(error, DeadlineExceeded):
            self.counts.late += 1
            (self._unsent.sent if error.sent else self._unsent.keep)(request)
        elif isinstance(error, InvalidArgument | LimitExceeded) or error.reason in ("SLOT_CONFLICT", "STALE_SLOT"):
            self.counts.refused += 1
            if isinstance(error, Conflict) or self.last_error.startswith(("received", "feedback")):
                self._unsent.forget()
            else:  # What it says of earlier slots is not what was wrong.
                self._unsent.keep(request)
            if error.reason == "STALE_SLOT":  # The radio counts afresh, which only a new lease allows.
                self._substituted.clear()
                self._start_reconnecting(session, in_doubt=False)
        else:
            self.counts.unavailable += 1
            self._unsent.keep(request)
            if error.reason in _FINAL_REASONS:
                self._ending = error
            else:
                self._start_reconnecting(session, in_doubt=True)

    def _start_reconnecting(self, lost: UplinkSession, in_doubt: bool) -> None:
        self._session = None
        self._reconnecting = threading.Thread(
            target=self._reconnect, args=(lost, in_doubt), name="reconnect", daemon=True
        )
        self._reconnecting.start()

    def _reconnect(self, lost: UplinkSession, in_doubt: bool) -> None:
        """`in_doubt`: the lease may have been taken over while the controller was out of reach."""
        pause_s = FIRST_RETRY_S if in_doubt else 0
        while not (self._closed.wait(pause_s) or self._ending):
            pause_s = min(max(2 * pause_s, FIRST_RETRY_S), LONGEST_RETRY_S)
            try:
                in_doubt = in_doubt and not self._answers(lost)
                if not in_doubt:
                    lost.close()
                self._session = self._connect()
            except HetricError as error:
                self.last_error = str(error)
                if error.reason in _FINAL_REASONS:
                    self._ending = error
            else:
                self.counts.reconnects += 1
                break
        if in_doubt:
            lost.close()

    @staticmethod
    def _answers(lost: UplinkSession) -> bool:
        """Asks with feedback that changes nothing. Raises if a new lease must not be taken, for now or for good."""
        try:
            lost.feedback(UplinkFeedback(_NO_SUCH_SLOT))
        except HetricError as error:
            if isinstance(error, DeadlineExceeded) or error.reason in _FINAL_REASONS:
                raise
            return isinstance(error, Conflict | NotFound)
        return True

    def _substitute(self, report: SlotReport) -> Grants | None:
        """The fallback's grants, which are remembered so that their feedback is not credited to the controller's."""
        grants = self._fall_back(self._fallback, report) if self._fallback else None
        applied = self._substituted[report.slot] = Grants() if grants is None else grants
        self._unsent.overruled(report.slot, applied)
        if len(self._substituted) > limits.MAX_WINDOW_SLOTS:
            del self._substituted[next(iter(self._substituted))]
        return grants

    def _fall_back(self, fallback: UplinkScheduler, report: SlotReport) -> Grants | None:
        try:
            try:
                return fallback.schedule(report)
            except Conflict:  # The radio counts afresh.
                fallback.begin()
                return fallback.schedule(report)
        except HetricError as error:
            self.last_error = str(error)
            return None

    def close(self) -> None:
        self._closed.set()
        if self._reconnecting is not None:
            self._reconnecting.join()
        session, self._session = self._session, None
        if session is not None:
            session.close()
