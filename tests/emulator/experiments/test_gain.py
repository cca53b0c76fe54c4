import json

import pytest

from hetric.core.errors import InvalidArgument
from hetric_emulator.experiments.gain import capture_in_cell
from support.emulator_command import emulator


@pytest.fixture
def capture(tmp_path):
    """For 8 s, one UE sends 100 bytes every 10 ms and another 1000 bytes every 40 ms."""
    rows = [f"{n / 100},10.45.0.2,8.8.8.8,100" for n in range(800)]
    rows += [f"{n / 25 + 0.003},10.45.0.3,8.8.8.8,1000" for n in range(200)]
    (tmp_path / "site.csv").write_text("\n".join(["time,source,destination,length", *rows, ""]))
    return tmp_path / "site.csv"


def in_cell(capture, cell, **options):
    return capture_in_cell(capture, options, str(cell), seconds=None, deadline_ms=None)[0]


def test_the_cell_is_a_preset_a_scenario_with_its_own_ues_or_a_file_without(capture, tmp_path):
    (tmp_path / "cell.yaml").write_text("uplink: {tdd_pattern: DDDSU}")
    alone, beside, own = (in_cell(capture, cell) for cell in ("OAI", "quiet", tmp_path / "cell.yaml"))
    assert (alone.uplink.tdd_pattern, alone.slots, alone.warmup_slots) == ("DDDDDDDSUU", 24_000, 8000)
    assert [(group.label, group.count) for group in beside.ues] == [("capture", 2), ("control", 4), ("camera", 2)]
    assert (own.uplink.tdd_pattern, own.ues[0].channel.kind, own.ues[0].count) == ("DDDSU", "slow", 2)
    assert in_cell(capture, "oai", ue="10.45.0.3").ues[0].count == 1


@pytest.mark.parametrize(("cell", "message"), [("light", "is not a 5G cell"), ("srsrna", "did you mean 'srsran'")])
def test_another_cell_is_refused(capture, cell, message):
    with pytest.raises(InvalidArgument, match=message):
        in_cell(capture, cell)


def test_trace_lists_each_ue_with_its_rhythm(capture):
    ues = json.loads(emulator("trace", capture, "--json").out)["ues"]
    assert [(ue["ue"], ue["period_ms"], ue["frame_bytes"]) for ue in ues] == [
        ("10.45.0.3", 40, 1000),
        ("10.45.0.2", 10, 100),
    ]
    assert "periodic" in emulator("trace", capture).out


@pytest.mark.slow
def test_one_command_takes_a_capture_to_a_report_of_the_gain(capture, tmp_path):
    options = ("--seconds", 4, "--seeds", 1, "--jobs", 1, "--report", tmp_path / "gain.html")
    result = json.loads(emulator("gain", capture, *options, "--json").out)
    delay_ms = {name: figures["mean_delay_ms"] for name, figures in result["policies"].items()}
    assert all(each["throughput_mbps"] == pytest.approx(0.28, rel=0.01) for each in result["policies"].values())
    # A packet waits about half of the 20 ms between requests, unless a grant is waiting for it.
    assert delay_ms["stock"] > 8 > 4 > delay_ms["lookahead"]
    assert result["mean_delay_ms_saved"] == pytest.approx(delay_ms["stock"] - delay_ms["lookahead"])
    assert all(ue["lookahead_delay_ms"] < ue["stock_delay_ms"] for ue in result["ues"])
    assert "In place of stock, lookahead takes" in (tmp_path / "gain.html").read_text()
