"""Observes an srsRAN gNB. Slice ratios are its only lever, and no way of moving them beats leaving them alone."""

import math
import time
from typing import Protocol

from hetric.bridges.base import RESTART_GAP_SLOTS, Bridge, outcome
from hetric.bridges.carrier import equivalent_snr_db
from hetric.bridges.config import SrsranConfig
from hetric.bridges.health import Trouble, log
from hetric.bridges.srsran.frames import SUBSCRIBE, SUBSCRIBE_COMMAND, Reply, Report, read_frame, write_ratios
from hetric.bridges.srsran.recording import Recording
from hetric.bridges.srsran.status import CellStatus, block_bytes, sent_bytes
from hetric.bridges.srsran.survey import surveyed
from hetric.core.errors import InvalidArgument, Unavailable
from hetric.core.uplink.reports import Grants, SlotReport, UeReports

_WAIT_S = 0.1
_RETRY_S = 0.25
_LEAST_SILENCE_S = 3.0
_SURVEY_REPORTS = range(3, 11)


class Link(Protocol):
    """What the bridge needs of `WebSocketLink`."""

    def open(self) -> None: ...
    def receive(self, timeout_s: float) -> str | bytes | None: ...
    def send(self, text: str) -> None: ...
    def close(self) -> None: ...


class SrsranBridge(Bridge[SrsranConfig]):
    """Each report is one period of radio time, whatever its timestamp says.

    With `restore` it also sets the file's resting ratios, once. They never expire in the gNB, so others may be in
    force.
    """

    def __init__(
        self,
        config: SrsranConfig,
        link: Link,
        *,
        restore: bool = False,
        recording: Recording | None = None,
    ) -> None:
        super().__init__(config, steer=False)
        self._link, self._recording = link, recording
        self._commands = [write_ratios(each, each.resting) for each in config.slices if each.resting and restore]
        if restore and not self._commands:
            raise InvalidArgument("slices: --apply only puts back slices' resting ratios, and the file gives none")
        self._status = CellStatus(config, self.health)
        self.deadline_s = 1.0
        self._connected = self._unbroken = False
        self._slot = 0
        self._silence_s = max(_LEAST_SILENCE_S, 3 * config.report_period_ms / 1000)

    def survey(self) -> None:
        reports: list[Report] = []
        end_s = math.inf
        while len(reports) < _SURVEY_REPORTS[0] or (len(reports) < _SURVEY_REPORTS[-1] and time.monotonic() < end_s):
            if (report := self._next_report()) is None:
                return
            reports.append(report)
            end_s = min(end_s, time.monotonic() + self.survey_s)
        stated, self.config = self.config, surveyed(self.config, reports)
        self._status, self._unbroken = CellStatus(self.config, self.health), False
        if stated.states("report_period_ms") and stated.report_period_ms != self.config.report_period_ms:
            self.health.report(
                Trouble.WRONG_PERIOD,
                f"Reports are {self.config.report_period_ms:g} ms apart, but report_period_ms is "
                f"{stated.report_period_ms:g}. The bridge goes by the reports.",
            )

    def observe(self) -> SlotReport | None:
        if (report := self._next_report()) is None:
            return None
        ues, config, feedback = report.ues, self.config, []
        if self._unbroken:
            sent = {ue.rnti: sent_bytes(ue, config.report_period_ms) for ue in ues if ue.uplink_bps}
            feedback.append(outcome(self._slot, sent))
        self._slot += 1 if self._unbroken else RESTART_GAP_SLOTS
        self._unbroken = True
        self._status.update(ues)
        if self._recording:
            self._recording.add(config, ues)
        snr_db = [equivalent_snr_db(block_bytes(ue, config)) for ue in ues]
        columns = [ue.rnti for ue in ues], [ue.backlog_bytes for ue in ues], snr_db
        return SlotReport(self._slot, UeReports(*columns), feedback=feedback)

    def apply(self, grants: Grants | None) -> None:
        pass

    def close(self) -> None:
        self._link.close()
        if self._recording:
            self._recording.close()

    def _next_report(self) -> Report | None:
        while not self.stopping:
            try:
                if not self._connected:
                    self._connect()
                if report := self._read():
                    # A slow radio stretches the time between reports, and so what counts as silence.
                    gap_s = time.monotonic() - self._heard_at_s
                    self._silence_s = max(_LEAST_SILENCE_S, round(3 * gap_s), 3 * self.config.report_period_ms / 1000)
                    self._heard()
                    self.health.ues = len(ues := report.ues)
                    self.health.backlog_bytes = sum(ue.backlog_bytes for ue in ues)
                    return report
                if self._fell_silent(
                    self._silence_s, lambda: "If it is still running, only its restart brings them back."
                ):
                    self._silence_s *= 2
            except Unavailable as error:
                self._connected = self._unbroken = False
                self._forget_ues()
                self.health.report(Trouble.DISCONNECTED, f"{error} Trying again.")
                time.sleep(_RETRY_S)
        return None

    def _connect(self) -> None:
        self._link.open()
        self._heard_at_s = time.monotonic()
        self._link.send(SUBSCRIBE_COMMAND)
        if self._commands:
            log.warning("This bridge does not steer. --apply puts back the file's resting ratios once, and no more.")
        while self._commands:
            self._link.send(self._commands[0])
            del self._commands[0]
            self.health.counts.commands += 1
        self._connected = True
        self.health.counts.restarts += self.health.counts.reports > 0
        self.health.clear(Trouble.DISCONNECTED, "Connected to the gNB.")

    def _read(self) -> Report | None:
        if (text := self._link.receive(_WAIT_S)) is None:
            return None
        frame = read_frame(text)
        if frame is None:
            self._malformed()
        elif isinstance(frame, Reply) and frame.error:
            self.health.report(Trouble.REFUSED, frame.advice)
        elif isinstance(frame, Reply) and frame.command == SUBSCRIBE:
            self.health.clear(Trouble.REFUSED)
        return frame if isinstance(frame, Report) else None
