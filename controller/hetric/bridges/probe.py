"""Listens to a gNB without steering it, and works out a starting file for its bridge."""

import json
from collections import deque
from contextlib import closing
from dataclasses import dataclass, field
from time import monotonic

from hetric.bridges.carrier import Carrier
from hetric.bridges.config import EdgericConfig, SrsranConfig
from hetric.bridges.edgeric.frames import Dialect, Frame, read_frame
from hetric.bridges.edgeric.survey import V2_WITHOUT_UES, surveyed_carrier
from hetric.bridges.srsran import frames as srsran
from hetric.bridges.srsran.survey import surveyed, wall_period_ms
from hetric.core.errors import Unavailable
lazy from hetric.bridges.edgeric.link import ZmqLink
lazy from hetric.bridges.srsran.link import WebSocketLink

_MAX_UES_KEPT = 65_536
_MAX_UES_SHOWN = 64
_FRAMES_KEPT = 1024


@dataclass(slots=True)
class UeSummary:
    """A UE's last report, with the last SNR that was measured."""

    rnti: int
    uplink_buffer_bytes: int
    snr_db: float | None


@dataclass
class Findings:
    address: str
    kind: str = ""
    """`srsran`, `edgeric-25.10` or `edgeric-v2`. Empty until a report has been heard."""
    frames: int = 0
    reports: int = 0
    malformed: int = 0
    lost: int = 0
    cells: int = 0
    period_ms: float | None = None
    """The radio time between reports."""
    can_steer: str = ""
    notes: list[str] = field(default_factory=list)
    config: str = ""
    seen: dict[tuple[int, int], UeSummary] = field(default_factory=dict)
    """By cell and RNTI."""

    def saw(self, cell: int, rnti: int, uplink_buffer_bytes: int, snr_db: float) -> None:
        ue = self.seen.get((cell, rnti))
        if ue is None:
            if len(self.seen) == _MAX_UES_KEPT:
                return
            ue = self.seen[cell, rnti] = UeSummary(rnti, 0, None)
        ue.uplink_buffer_bytes = uplink_buffer_bytes
        if 0 < abs(snr_db) <= 100:
            ue.snr_db = round(snr_db, 1)

    def note_pace(self, wall_period_ms: float) -> None:
        if self.period_ms and (slowdown := wall_period_ms / self.period_ms) > 1.25:
            self.notes.append(f"The gNB runs {slowdown:.2g} times slower than real time. The bridge counts radio time.")

    def shown_ues(self) -> list[UeSummary]:
        return list(self.seen.values())[-_MAX_UES_SHOWN:]


def probe_srsran(address: str, seconds: float) -> Findings:
    """Sends only the subscription. Ends early if the gNB closes the socket or refuses to report."""
    found, reports = Findings(address), deque[srsran.Report](maxlen=_FRAMES_KEPT)
    with closing(WebSocketLink(address)) as link:
        link.open()
        heard_at_s = monotonic()
        end_s = heard_at_s + seconds
        try:
            link.send(srsran.SUBSCRIBE_COMMAND)
            while (left_s := end_s - monotonic()) > 0 and (text := link.receive(left_s)) is not None:
                frame = srsran.read_frame(text)
                found.frames += 1
                found.malformed += frame is None
                if isinstance(frame, srsran.Report):
                    heard_at_s = monotonic()
                    reports.append(frame)
                    _take_report(found, frame)
                elif isinstance(frame, srsran.Reply) and frame.error and frame.command == srsran.SUBSCRIBE:
                    found.notes.append(frame.advice)
                    break
        except Unavailable:
            found.notes.append("The gNB closed the connection.")
    if not reports:
        if not found.notes:
            found.notes.append("No report came. Check metrics.enable_json, or listen for longer than du_report_period.")
        return found
    config = surveyed(SrsranConfig(address=address), list(reports))
    if wall_ms := wall_period_ms(reports):
        found.period_ms = config.report_period_ms
        found.note_pace(wall_ms)
        if found.period_ms < 20:
            found.notes.append("Reports this fast have been seen to stop. Keep du_report_period at 20 or more.")
        elif found.period_ms > 100:
            found.notes.append("To follow bursts, shorten metrics.periodicity.du_report_period; 20 is the least.")
        if (quiet_s := monotonic() - heard_at_s) > max(0.5, 3 * wall_ms / 1000):
            found.notes.append(f"Reports stopped {quiet_s:.1f} s before the end, though the socket stayed open.")
    if not found.seen:
        found.notes.append("No UE was listed. If some are attached, check OCUDU's metrics.layers.enable_sched_ue.")
    found.can_steer = "Nothing. The bridge shows each UE's status, and records traffic for the emulator to replay."
    found.config = _srsran_file(found, config)
    return found


def _take_report(found: Findings, report: srsran.Report) -> None:
    found.kind, found.cells = "srsran", max(found.cells, len(report.cells))
    found.reports += 1
    for cell in report.cells:
        for ue in cell.ues:
            found.saw(cell.pci, ue.rnti, ue.backlog_bytes, ue.snr_db)


def _carrier_line(carrier: Carrier) -> str:
    keys = ", ".join(
        f"{key}: {getattr(carrier, key):g}" for key in ("resource_blocks", "subcarrier_khz", "uplink_share")
    )
    return f"carrier: {{{keys}}}  # inferred, and surer under traffic: check"


def _srsran_file(found: Findings, config: SrsranConfig) -> str:
    rntis = list(dict.fromkeys(ue.rnti for ue in found.shown_ues()))
    lines = [
        f"address: {json.dumps(found.address)}",
        f"report_period_ms: {config.report_period_ms:g}" + "  # not measured" * (not found.period_ms),
        _carrier_line(config.carrier),
        "slices:  # a guess: copy them from the gNB's cell_cfg.slicing and sort the UEs, or delete them",
    ]
    for number in (1, 2):
        lines += [
            f"  - name: slice-{number}",
            '    plmn: "00101"',
            "    sst: 1",
            f"    sd: {number}",
            f"    ues: [{', '.join(f'{rnti:#x}' for rnti in rntis[number - 1 :: 2])}]",
            "    resting: {min: 0, max: 100}",
        ]
    return "\n".join(lines) + "\n"


def probe_edgeric(address: str, seconds: float) -> Findings:
    """Binds nothing and sends nothing."""
    found, frames = Findings(address), deque[Frame](maxlen=_FRAMES_KEPT)
    with closing(ZmqLink(address)) as link:
        end_s = monotonic() + seconds
        while monotonic() < end_s:
            if (data := link.receive()) is None:
                continue
            found.frames += 1
            if (frame := read_frame(data)) is None:
                found.malformed += 1
                continue
            found.kind, found.cells = f"edgeric-{frame.dialect}", 1
            found.reports += 1
            if frames:
                found.lost += max(frame.slot_index - frames[-1].slot_index - 1, 0)
            frames.append(frame)
            for ue in frame.ues:
                found.saw(0, ue.rnti, ue.ul_buffer_bytes, ue.snr_db)
        if not frames:
            found.notes.append(f"No frame came. {link.advice()}")
            return found
    first, last, carrier = frames[0], frames[-1], surveyed_carrier(Carrier(), list(frames))
    fork = last.dialect is Dialect.FORK
    if last.time_us > first.time_us and last.slot_index > first.slot_index:
        found.period_ms = carrier.slot_ms
        found.note_pace((last.time_us - first.time_us) / (last.slot_index - first.slot_index) / 1000)
    if not fork and not found.seen:
        found.notes.append(V2_WITHOUT_UES)
    found.can_steer = "Each UE's share of the downlink, each slot. " + (
        "Or the uplink's choice of UE, if the gNB runs pf_sched." if fork else "Not the uplink."
    )
    found.config = _edgeric_file(address, fork, carrier)
    return found


def _edgeric_file(address: str, fork: bool, carrier: Carrier) -> str:
    weights = EdgericConfig(address=address).control_address
    lines = [
        f"address: {json.dumps(address)}",
        f"weights_address: {json.dumps(weights)}"
        + "  # needed to steer: where the gNB looks for weights" * (not weights),
        _carrier_line(carrier),
    ]
    if fork:
        lines.append("pf_sched: false  # true steers the uplink, if the gNB runs pf_sched")
    return "\n".join(lines) + "\n"
