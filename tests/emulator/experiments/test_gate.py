import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from hetric_emulator.experiments.settling import settling_slots
from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario
from support.emulator_command import emulator, run_json

GATE = ("gate", "light", "--policy", "backpressure", "--slots", 400)


def test_thresholds_set_the_exit_code_and_the_junit_file(tmp_path):
    assert emulator(*GATE, "--max-mean-delay-ms", 120, "--max-drop-rate", 0).code == 0
    outcome = emulator(*GATE, "--max-mean-delay-ms", 30, "--max-drop-rate", 0, "--junit", tmp_path / "j.xml", "--json")
    assert (outcome.code, json.loads(outcome.out)["passed"]) == (1, False)
    suite = ElementTree.parse(tmp_path / "j.xml").find("testsuite")
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == ("light", "2", "1")
    assert "over the limit of 30" in suite.find("testcase[@name='mean_delay_ms']/failure").get("message")


def test_what_could_not_be_measured_fails(tmp_path):
    (tmp_path / "s.yaml").write_text("name: <&>\nslots: 20\nuplink: {policy: max-rate}\nues: [{traffic: {kind: full}}]")
    outcome = emulator("gate", tmp_path / "s.yaml", "--max-mean-delay-ms", 1e6, "--junit", tmp_path / "j.xml")
    assert (outcome.code, outcome.out) == (1, "FAIL  <&>  mean_delay_ms: nothing was measured\n")
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("name") == "<&>"


def test_a_ue_that_never_delivers_fails_whatever_the_limits(tmp_path):
    ues = "[{traffic: &t {packets_per_slot: 0.1}, count: 3}, {traffic: *t, block_error_rate: 1}]"
    (tmp_path / "s.yaml").write_text(f"slots: 400\nuplink: {{policy: round-robin}}\nues: {ues}")
    outcome = emulator("gate", tmp_path / "s.yaml", "--max-drop-rate", 1)
    assert (outcome.code, outcome.out.splitlines()[1]) == (1, "FAIL  s  starved_ues: 1 is over the limit of 0")
    # Its packets came evenly over 8 s and are all still there.
    assert run_json("run", tmp_path / "s.yaml")["worst_ue_delay_ms"] == pytest.approx(4000, rel=0.25)
    assert emulator("gate", tmp_path / "s.yaml", "--max-starved-ues", 1).code == 0
    assert "starved UEs" in emulator("compare", tmp_path / "s.yaml", "--policy", "round-robin", "--seeds", 1).out


def test_limits_hold_for_a_class_or_for_each_ue():
    command = ("gate", "factory", "--policy", "genie", "--slots", 2000)
    assert (
        emulator(*command, "--limit", "control.max-late-share=0.05", "--limit", "bulk.min-throughput-mbps=20").code == 0
    )
    outcome = emulator(*command, "--limit", "bulk.min-throughput-mbps=30", "--each-ue")
    assert outcome.code == 1
    assert "bulk.throughput_mbps" in outcome.out
    assert "under the limit of 30 (UE 2" in outcome.out
    for limit, cause in (
        ("contrl.max-late-share=0", "control"),
        ("bulk.speed=1", "unknown key"),
        ("5", "should be like"),
    ):
        outcome = emulator(*command, "--limit", limit)
        assert (outcome.code, cause in outcome.err) == (2, True)


def test_pricing_is_gated_on_settling():
    command = ("gate", "pricing-paper", "--slots", 60, "--max-settling-slots", 20)
    assert emulator(*command).code == 0
    assert emulator(*command, "--policy", "hql").code == 1


@pytest.mark.parametrize(
    ("delays_ms", "changes", "expected"),
    [
        ([50] * 100, [], 0),
        ([500] * 20 + [50] * 80, [], 20),
        ([50] * 50 + [900] * 7 + [80] * 43, [{"slot": 50, "load_factor": 2}], 7),
        (range(1, 101), [], None),
    ],
)
def test_uplink_settling_on_known_curves(delays_ms, changes, expected):
    result = run_scenario(load_scenario("light").updated(slots=100, uplink={"policy": "max-rate"}, changes=changes))
    curve = replace(result, window_delay_ms=np.array(delays_ms, float), window_packets=np.ones(100))
    assert settling_slots(curve) == expected


@pytest.mark.slow
def test_the_example_passes_and_can_fail(tmp_path):
    script = Path(__file__).resolve().parents[3] / "examples" / "ci-gate" / "gate.sh"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for arguments, code in (([], 0), (["--policy", "round-robin"], 1)):
        assert subprocess.run([script, *arguments], cwd=tmp_path, env=environment).returncode == code
        assert (ElementTree.parse(tmp_path / "hetric-junit.xml").getroot().get("failures") != "0") == bool(code)
