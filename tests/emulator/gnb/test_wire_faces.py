"""The emulated gNBs misbehave as the real one was seen to."""

import json
import math
import subprocess
import sys
import time
from collections import Counter

import pytest

from hetric.bridges.edgeric.frames import Dialect, read_frame, write_weights
from hetric.bridges.srsran import frames as srsran
from hetric.core.radio.tables import SHORT_BSR_BYTES
from hetric_emulator.gnb.cell import FIRST_RNTI, EmulatedCell, gnb_scenario
from hetric_emulator.gnb.edgeric import EdgericGnb
from hetric_emulator.gnb.faults import GnbFaults
from hetric_emulator.gnb.srsran import SrsranGnb
from support.bridges import FULL_UE
from support.gnb_wire import captured, protobuf
from support.server import HETRIC

RNTIS = range(FIRST_RNTI, FIRST_RNTI + 4)


def full_cell(slices=1, pf_sched=False, **faults):
    cell = EmulatedCell(
        gnb_scenario().updated(ues=[FULL_UE] * 4), GnbFaults(**faults), slices=slices, pf_sched=pf_sched
    )
    for _ in range(100):  # Until the gNB knows of every buffer.
        cell.begin_slot()
        cell.schedule()
    return cell


def blocks_under(weights, pf_sched=False, messages=1, lead=1):
    """The uplink's and the downlink's blocks by UE, over the last 120 of 200 slots."""
    gnb, uplink, downlink = EdgericGnb(full_cell(pf_sched=pf_sched)), Counter(), Counter()
    for slot in range(200):
        frame = read_frame(gnb.step())
        message = write_weights(Dialect.FORK, max(frame.slot_index + lead, 0), dict(zip(RNTIS, weights, strict=True)))
        gnb.inbox.extend([message] * messages)
        for ue in frame.ues if slot >= 80 else ():
            uplink[ue.rnti] += ue.ul_blocks
            downlink[ue.rnti] += ue.dl_blocks
    return [*uplink.values()], [*downlink.values()]


def test_under_pf_sched_both_directions_follow_the_one_ue():
    assert blocks_under([1, 0, 0, 0], pf_sched=True) == ([36 * 51, 0, 0, 0], [84 * 51, 0, 0, 0])


@pytest.mark.parametrize(("weights", "pf_sched"), [([1, 1, 1, 0], False), ([1, 1, 1, math.nan], True)])
def test_one_bad_weight_stops_the_whole_downlink(weights, pf_sched):
    assert blocks_under(weights, pf_sched)[1] == [0, 0, 0, 0]


def test_a_negative_weight_gets_the_largest_share():
    downlink = blocks_under([0.3, -1, 0.3, 0.3])[1]
    assert downlink[1] == max(downlink)


@pytest.mark.parametrize("mistake", [{"messages": 2}, {"lead": 2}, {"lead": -2}])
def test_doubled_early_and_stale_weights_are_ignored(mistake):
    assert blocks_under([1, 0, 0, 0], pf_sched=True, **mistake)[1] == pytest.approx([21 * 51] * 4, rel=0.1)


def test_v2_normalises_weights_and_forgets_them_after_a_slot():
    gnb = EdgericGnb(full_cell(pf_sched=True), Dialect.V2)
    gnb.inbox.append(protobuf(*((2, float(v)) for pair in zip(RNTIS, [5] * 4, strict=True) for v in pair)))
    steered, own = ([ue.dl_granted_bytes for ue in read_frame(gnb.step()).ues] for _ in range(2))
    assert max(steered) / max(own) == pytest.approx(12 / 51, rel=0.01)


def test_v2_lists_no_ues_without_pf_sched():
    assert read_frame(EdgericGnb(full_cell(), Dialect.V2).step()).ues == []


def test_reports_are_rounded_bsrs_with_the_hosts_time():
    gnb, started_s = SrsranGnb(EmulatedCell(gnb_scenario()), 20), time.time()
    reports = [srsran.read_frame(frames[-1]) for _ in range(1000) if (frames := gnb.step())]
    levels = {ue.backlog_bytes for report in reports for ue in report.ues}
    assert {0} < levels <= {*SHORT_BSR_BYTES, 700_000}
    assert started_s - 0.001 <= reports[0].time_s <= reports[-1].time_s <= time.time()


def test_recorded_commands_get_the_recorded_verdicts(shared):
    lines = [json.loads(line) for line in (shared / "captures/ws_commands.jsonl").read_text().splitlines()]
    replies = [
        reply for line in lines if line["dir"] == "recv" and {"cmd", "error"} & set(reply := json.loads(line["text"]))
    ]
    gnb = SrsranGnb(full_cell(), 20)
    for line, real in zip((line for line in lines if line["dir"] == "send"), replies, strict=True):
        ours = gnb.command(line.get("text", b"binary"))
        assert (set(ours), ours.get("cmd")) == (set(real), real.get("cmd"))


def test_a_maximum_limits_a_slice_in_both_directions(shared):
    gnb = SrsranGnb(full_cell(slices=2), 100)
    gnb.command(captured(shared, "rrm_drb_4ue_2slices.jsonl", "send")[3])  # Slice 1 to at most 20%.
    ues = json.loads([gnb.step() for _ in range(300)][-1][-1])["cells"][0]["ue_list"]
    for rate in ("ul_brate", "dl_brate"):
        assert (ues[0][rate] + ues[2][rate]) / sum(ue[rate] for ue in ues) == pytest.approx(2.9 / 11, abs=0.17)


def test_reports_can_stop_for_good():
    gnb = SrsranGnb(full_cell(silent_after_ms=110), 20)
    assert sum(bool(gnb.step()) for _ in range(200)) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "address", "options"),
    [("srsran", "ws://127.0.0.1:0", []), ("edgeric", "ipc://up", ["--weights", "ipc://down"])],
)
def test_the_commands_work_together(tmp_path, kind, address, options):
    def run(*arguments):
        return subprocess.check_output([*HETRIC, *arguments], cwd=tmp_path, text=True)

    command = [sys.executable, "-m", "hetric_emulator.cli", "gnb", kind, address, "--json", *options]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as gnb:
        try:
            address = gnb.stderr.readline().split()[-1]
            (tmp_path / "gnb.yaml").write_text(run("probe", address, "--seconds", "2"))
            summary = json.loads(
                run("bridge", kind, "--config", "gnb.yaml", "--apply", "--json", "--seconds", "3", *options)
            )
        finally:
            gnb.terminate()
        assert json.loads(gnb.stdout.read())["messages"] > 0
    assert (summary["ues"], summary["commands"] > 0) == (4, True)
