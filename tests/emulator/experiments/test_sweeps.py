import csv
import json

import numpy as np
import pytest

from hetric.core.errors import InvalidArgument
from hetric_emulator.experiments.capacity import Capacity
from hetric_emulator.experiments.keys import read_setting, read_sweep, with_key
from hetric_emulator.scenarios import load_scenario
from support.emulator_command import emulator, run_json

QUICK = ("--seeds", 1, "--jobs", 1, "--slots", 2000)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def changed(text, scenario="factory"):
    return with_key(load_scenario(scenario), *read_setting(text))


def test_a_key_is_found_by_its_path_its_class_or_its_name_alone():
    assert changed("uplink.max_padding=0,25").uplink.max_padding == 0.25
    assert changed("Request_Period_ms=5").uplink.request_period_ms == 5
    for key in ("ues[1].count", "ues.1.count", "ues.camera.count", "camera.count"):
        assert [group.count for group in changed(f"{key}=7").ues] == [12, 7, 4, 2]
    assert changed("control.traffic={kind: voice}").ues[0].traffic.period_ms == 20
    assert changed("options.empty={}").uplink.options == {"empty": {}}
    assert changed("events.deadline_ms=null").ues[2].deadline_ms is None
    assert changed("pricing.policy=hql", "pricing-paper").pricing.policy == "hql"


def test_another_preset_brings_its_defaults_and_keeps_what_the_scenario_said():
    cell = changed("preset=oai", "crowd")
    assert (cell.uplink.tdd_pattern, cell.uplink.request_period_ms) == ("DDDSU", 5)
    assert (cell.nr.k2_slots, cell.faults.block_error_rate) == (3, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_paddin=1", "max_padding"),
        ("uplink.max_padding=2", "at most 1"),
        ("ues.contrl.count=1", "control"),
        ("ues[9].count=1", "a list of 4"),
        ("slots.x=1", "has no 'x'"),
        ("slots", "KEY=VALUE"),
        ("slots=[", "not YAML"),
    ],
)
def test_a_bad_setting_names_its_cause(text, cause):
    with pytest.raises(InvalidArgument, match=cause):
        changed(text)


def test_a_range_includes_its_end():
    assert read_sweep("k=1,10..30:10,0..0.3:0.1") == ("k", ["1", "10", "20", "30", "0", "0.1", "0.2", "0.3"])


def test_a_sweep_exports_rows_that_agree_and_plots_each_class(tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in ("class", "ue", "packet")}
    options = [part for name, path in files.items() for part in (f"--{name}-csv", path)]
    sweep = ("--sweep", "request_period_ms=5,40", "--plot", "mean_delay_ms", "--set", "warmup_slots=0")
    outcome = emulator("compare", "quiet", "--policy", "stock", *QUICK, *sweep, *options, "--charts", tmp_path)
    assert outcome.code == 0, outcome.err
    assert (tmp_path / "quiet-against-request-period-ms-camera-mean-delay-ms.svg").exists()
    control = {row["request_period_ms"]: row for row in rows(files["class"]) if row["class"] == "control"}
    assert float(control["5.0"]["mean_delay_ms"]) < float(control["40.0"]["mean_delay_ms"]) - 5
    packets = rows(files["packet"])
    for ue in rows(files["ue"]):
        own = [float(p["delay_ms"]) for p in packets if all(p[key] == ue[key] for key in ("ue", "request_period_ms"))]
        assert len(own) == int(ue["packets"])
        assert float(ue["mean_delay_ms"]) == pytest.approx(np.mean(own), rel=0.03)


@pytest.mark.parametrize("limit", [0, 1, 5, 37, 300])
def test_the_search_finds_a_known_limit(limit):
    search = Capacity("any", 4096)
    while count := search.next_count():
        search.shares[count] = float(count <= limit)
    assert 0.95 * limit <= search.ues <= limit


def test_capacity_is_what_the_grants_of_a_slot_allow(tmp_path):
    # One grant each 1 ms serves five UEs that each need one every 5 ms.
    flow = {"name": "loop", "traffic": {"kind": "periodic", "period_ms": 5, "clock_ppm": 0}, "deadline_ms": 6}
    cell = {"tdd_pattern": "DU", "max_grants_per_slot": 1}
    scenario = {"nr": {"prepare_slots": 0}, "uplink": cell, "faults": {"block_error_rate": 0}, "ues": [flow]}
    (tmp_path / "s.json").write_text(json.dumps(scenario))
    found = run_json("compare", tmp_path / "s.json", "--policy", "genie,stock", "--capacity", "loop", *QUICK)["results"]
    assert found[0]["capacity_ues"] in (5, 6)
    assert found[1]["capacity_ues"] == 0
