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
from support.emulator_command import emulator

GATE = ("gate", "light", "--policy", "backpressure", "--slots", 400)


def test_thresholds_set_the_exit_code_and_the_junit_file(tmp_path):
    assert emulator(*GATE, "--max-mean-delay-ms", 120, "--max-drop-rate", 0).code == 0
    outcome = emulator(*GATE, "--max-mean-delay-ms", 30, "--max-drop-rate", 0, "--junit", tmp_path / "j.xml", "--json")
    assert (outcome.code, json.loads(outcome.out)["passed"]) == (1, False)
    suite = ElementTree.parse(tmp_path / "j.xml").find("testsuite")
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == ("light", "2", "1")
    assert "over the limit of 30" in suite.find("testcase[@name='mean_delay_ms']/failure").get("message")


def test_what_could_not_be_measured_fails(tmp_path):
    (tmp_path / "s.yaml").write_text("name: <&>\nslots: 20\nuplink: {policy: max-rate}\nues: [{block_error_rate: 1}]")
    outcome = emulator("gate", tmp_path / "s.yaml", "--max-mean-delay-ms", 1e6, "--junit", tmp_path / "j.xml")
    assert (outcome.code, outcome.out) == (1, "FAIL  <&>  mean_delay_ms: nothing was measured\n")
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("name") == "<&>"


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
