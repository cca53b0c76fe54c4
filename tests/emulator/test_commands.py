import json
import subprocess
import sys

import pytest

from hetric import Client
from hetric_emulator.scenarios import bundled_names
from support.emulator_command import emulator
from support.server import Server


def test_help_loads_nothing_heavy():
    code = "import sys, hetric_emulator.cli; print(*{'numba', 'matplotlib', 'grpc', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_run_prints_one_object_with_the_four_figures():
    outcome = emulator("run", "light", "--policy", "max-rate", "--slots", 300, "--seed", 4, "--json")
    result = json.loads(outcome.out)
    assert (result["policy"], result["slots"], result["seed"]) == ("max-rate", 300, 4)
    assert 20 <= result["mean_delay_ms"] < result["p99_delay_ms"]
    assert result["drop_rate"] == 0
    assert result["mean_power_mw"] == pytest.approx(10**2.4, rel=0.01)


def test_run_takes_pricing_scenarios():
    result = json.loads(emulator("run", "pricing-paper", "--slots", 50, "--json").out)
    assert (result["price"], result["fractions"]) == (0.8, {"sbs-1": 0.2, "sbs-2": 0.2})


@pytest.mark.slow
def test_run_gives_the_same_figures_through_a_server(tmp_path):
    command = ("run", "busy", "--slots", 200, "--json")
    with Server(tmp_path) as server, Client(server.address) as client:
        streamed = emulator(*command, "--controller", server.address).out
        unary = emulator(*command, "--controller", server.address, "--unary", "--network", "mine").out
        assert client.get("mine").learner_updates > 0
    assert streamed == unary == emulator(*command).out


def test_scenarios_lists_every_bundled_one():
    assert list(json.loads(emulator("scenarios", "--json").out)) == bundled_names()


def test_trace_tells_the_kinds_apart(tmp_path):
    (tmp_path / "a.csv").write_text("time,length\n1,100\n3,50\n")
    (tmp_path / "b.csv").write_text("when,level\n0,10\n500,20\n")
    packets = json.loads(emulator("trace", tmp_path / "a.csv", "--json").out)
    assert (packets["rows"], packets["duration_s"], packets["uplink_bytes"]) == (2, 2, 150)
    named = ("--time-column", "when", "--time-unit", "ms", "--snr-column", "level")
    channel = json.loads(emulator("trace", tmp_path / "b.csv", *named, "--json").out)
    assert (channel["duration_s"], channel["snr_samples"], channel["median_snr_db"]) == (0.5, 2, 15)


def test_a_name_is_never_terminal_markup(tmp_path):
    (tmp_path / "s.yaml").write_text('name: "[bold]x[/red]"\nues: [{}]\nslots: 20')
    for command in (("run",), ("compare", "--jobs", 1, "--seeds", 1), ("gate", "--max-drop-rate", 1)):
        assert "[bold]x[/red]" in emulator(*command, tmp_path / "s.yaml", "--policy", "max-rate").out


@pytest.mark.parametrize(
    ("traffic", "message"),
    [
        ("{kind: Bursty, on_ms: -1}", "ues[0].traffic.on_ms: should be greater than 0, got -1"),
        ("{kind: burst}", "ues[0].traffic.kind: 'burst' is unknown; did you mean 'bursty'?"),
        ("{kind: poisson, on_ms: 5}", "ues[0].traffic.on_ms: unknown key"),
        ("{kind: trace}", "ues[0].traffic.file: is required"),
        ("{file: a.csv, sped: 2}", "ues[0].traffic.sped: unknown key; did you mean 'speed'?"),
    ],
)
def test_a_scenario_error_is_about_the_kind_that_was_meant(tmp_path, traffic, message):
    (tmp_path / "s.yaml").write_text(f"ues:\n  - traffic: {traffic}\n")
    assert f"s.yaml, line 2: {message}" in emulator("run", tmp_path / "s.yaml").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run ligth", "did you mean 'light'"),
        ("run light --slots 0", "slots: should be at least 1"),
        ("run light --policy best", "unknown policy 'best'"),
        ("run light --deadline-ms nan", "--deadline-ms"),
        ("run pricing-paper --shadow", "are for uplink scenarios"),
        ("run light --controller unix:absent.sock", "absent.sock"),
        ("trace absent.csv", "absent.csv: cannot read it"),
        ("trace a.csv --snr-column a --ue-address 10.0.0.1", "ue_address is for packet traces"),
        ("compare light --seeds 0", "seeds: should be at least 1"),
        ("compare light --seeds 1000000", "limit of 100000 runs"),
        ("compare light --load 0", "load: should be above 0"),
        ("compare light --csv absent/out.csv", "its folder does not exist"),
        ("gate light", "no threshold applies to 'light'"),
        ("gate light --max-drop-rate 5", "max_drop_rate: should be at most 1"),
        ("gate pricing-paper --max-settling-slots 9 --max-drop-rate 0", "is for uplink scenarios"),
    ],
)
def test_bad_input_is_one_line_and_exit_code_2(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = emulator(*arguments.split())
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
