import numpy as np
import pytest

from hetric.core.errors import InvalidArgument
from hetric.core.schema import parse
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.cells.nr.rival_runs import bulk_mbps
from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import UplinkScenario


def delays_ms(scenario, policy, seeds=6):
    results = [run_scenario(scenario.updated(slots=5000, warmup_slots=500).override(policy, s)) for s in range(seeds)]
    timed = [name for name, figures in results[0].classes.items() if figures["packets"]]
    return [np.mean([result.classes[name]["mean_delay_ms"] for result in results]) for name in timed]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # From an independent model of the same cells.
        ("quiet", [10.5, 20.9]),
        ("factory", [10.2, 20.7, 15.4]),
        ("unsteady", [13.3, 11.1, 21.0]),
        ("tight", [8.4, 14.8]),
        ("crowd", [13.1]),
        ("xr", [16.4]),
        # Measured on OpenAirInterface.
        ("oai-sample", [13.9, 19.8]),
    ],
)
def test_stock_has_the_delays_found_elsewhere(name, expected):
    assert delays_ms(load_scenario(name), "stock") == pytest.approx(expected, rel=0.15)


def test_light_loads_have_their_closed_forms():
    # A period that is no multiple of the pattern visits every phase. Delay includes a slot to prepare and one to send.
    flow = {"traffic": {"kind": "periodic", "period_ms": 10.37}, "deadline_ms": 10}
    data = {"nr": {"polling_ms": 5, "polling_bytes": 150}, "uplink": {"tdd_pattern": "DDDSU"}, "ues": [flow]}
    scenario = parse(UplinkScenario, data | {"faults": {"block_error_rate": 0}})
    assert delays_ms(scenario, "genie", 1) == pytest.approx([2.5 / 2 + 1], rel=0.02)
    assert delays_ms(scenario, "polling", 1) == pytest.approx([5 / 2 + 1], rel=0.04)


def test_polling_finds_a_setting_that_beats_the_usual_one_within_its_cost():
    scenario = load_scenario("xr").updated(slots=3000, warmup_slots=300)
    stock, best = (run_scenario(scenario.override(policy)) for policy in ("stock", "polling"))
    usual = run_scenario(scenario.override("polling").updated(nr={"polling_ms": 5, "polling_bytes": 150}))
    assert best.figures["mean_delay_ms"] < usual.figures["mean_delay_ms"]
    assert bulk_mbps(best) >= 0.85 * bulk_mbps(stock)


def test_a_rival_as_the_fallback_gives_the_same_run():
    scenario = load_scenario("unsteady").updated(slots=3000, fallback_policy="configured-grant")
    radio = NrRadio(scenario)
    while radio.observe():
        radio.apply(None)
    assert radio.result().ues == run_scenario(scenario.override("configured-grant")).ues


def test_keys_in_any_case_sit_on_top_of_the_preset(tmp_path):
    (tmp_path / "s.yaml").write_text("NR: {Preset: OAI}\nUplink: {Policy: Stock, Resource_Blocks: 51}\nUEs: [{}]")
    scenario = load_scenario(tmp_path / "s.yaml")
    assert (scenario.uplink.resource_blocks, scenario.uplink.min_grant_blocks, scenario.policy) == (51, 5, "stock")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"uplink": {"policy": "genie"}}, "needs an NR cell"),
        ({"uplink": {"tdd_pattern": "DU"}}, "needs an NR cell"),
        ({"nr": {}, "uplink": {"packet_bytes": 100}}, "should be 1"),
        ({"nr": {}, "faults": {"feedback_loss": 0.1}}, "not for an NR cell"),
        ({"nr": {"preset": "ocudo"}}, "nr.preset"),
    ],
)
def test_what_a_cell_would_ignore_is_refused(data, cause):
    with pytest.raises(InvalidArgument, match=cause):
        parse(UplinkScenario, data | {"ues": [{}]})
