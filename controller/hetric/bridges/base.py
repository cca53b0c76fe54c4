"""What the two bridges have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from hetric.bridges.config import BridgeConfig
from hetric.bridges.health import Health, Trouble
from hetric.core.uplink.reports import Grants, SlotReport, UplinkFeedback

RESTART_GAP_SLOTS = 1000
"""The jump in slot numbers that keeps the controller from learning across a restart of the gNB."""


class Bridge[Config: BridgeConfig](ABC):
    """A gNB as a `hetric.loop.RadioNetwork`. Without `steer` it sends no control, whatever it is told to apply."""

    def __init__(self, config: Config, steer: bool) -> None:
        self.name = config.name
        self.config = config
        """The file, and after `survey` also what the frames showed."""
        self.steer = steer
        self.health = Health()
        self.deadline_s = 0.01
        """How long a decision is worth waiting for."""
        self.survey_s = 0.3
        """How long the survey may go on for more frames, once it has the least that it needs."""
        self.stopping = False
        """Set it, from a signal handler or another thread, to end the run."""
        self._heard_at_s = time.monotonic()

    @abstractmethod
    def survey(self) -> None:
        """Wait for the gNB's first frames, and fill in from them what the file leaves out."""

    @abstractmethod
    def observe(self) -> SlotReport | None:
        """Wait for the next report, through any silence. None once `stopping` is set."""

    @abstractmethod
    def apply(self, grants: Grants | None) -> None:
        """Steer towards `grants`. None leaves the gNB's own scheduler in charge."""

    @abstractmethod
    def close(self) -> None:
        """Leave the gNB as it was found."""

    def _heard(self) -> None:
        self._heard_at_s = time.monotonic()
        self.health.counts.reports += 1
        if self.health.troubles:
            self.health.clear(Trouble.SILENT, "Reports are arriving.")
            self.health.clear(Trouble.MALFORMED)

    def _forget_ues(self) -> None:
        self.health.ues = self.health.backlog_bytes = 0
        self.health.ue_status = ()

    def _malformed(self) -> None:
        self.health.counts.malformed += 1
        self.health.report(Trouble.MALFORMED, "Ignoring frames that are in no known format.")

    def _fell_silent(self, silence_s: float, advice: Callable[[], str]) -> bool:
        """True once in each `silence_s` without a report."""
        if time.monotonic() - self._heard_at_s < silence_s:
            return False
        self._heard_at_s = time.monotonic()
        self._forget_ues()
        self.health.report(Trouble.SILENT, f"The gNB is silent: no report for {silence_s:g} s. {advice()}")
        return True


def outcome(slot: int, sent_bytes: dict[int, int], blocks: list[int] | None = None) -> UplinkFeedback:
    """Feedback from the bytes that each RNTI sent. Always `applied`: a steered gNB still makes its own grants."""
    feedback = UplinkFeedback(slot, list(sent_bytes), [min(count, 2**32 - 1) for count in sent_bytes.values()])
    feedback.applied = Grants(feedback.ue_id, blocks)
    return feedback
