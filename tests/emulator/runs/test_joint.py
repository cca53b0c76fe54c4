"""Both loops in one scenario."""

import numpy as np
import pytest

from hetric import Controller
from hetric.core.errors import InvalidArgument
from hetric.core.schema import parse
from hetric_emulator.compare import Experiment
from hetric_emulator.experiments.report.comparisons import comparison_sections
from hetric_emulator.experiments.report.page import write_charts
from hetric_emulator.pricing.joint import JointScenario
from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario

FULL = {"traffic": {"kind": "full"}, "channel": {"kind": "fixed"}}
PAPER = {
    "slots": 60,
    "uplink": {
        "slot_ms": 10,
        "bandwidth_mhz": 2,
        "packet_bytes": 1,
        "power_levels_dbm": [20],
        "policy": "round-robin",
        "cells": [{"name": "sold"}, {"name": "free"}],
    },
    "radio": {"noise_dbm": 0},
    "ues": [FULL | {"cell": "free"}, FULL | {"cell": "sold"}],
    "pricing": {"stations": [{"name": "sold", "bandwidth_ratio": 2}]},
    "offload": {"slots_per_report": 3, "power_dbm": 10, "unlicensed_gain": [[3]]},
}


def test_a_cell_carries_what_its_split_allows_and_reports_that():
    scenario = parse(JointScenario, PAPER)
    with Controller() as controller:
        result = run_scenario(scenario, controller, network="lab")
        status = controller.get("lab")
    fractions, efficiency = result.fractions[1:, 0], scenario.uplink.efficiency
    assert len(set(fractions)) > 10
    assert result.licensed_rate[1:, 0] == pytest.approx(2 * np.log2(1 + efficiency * 100 * fractions), rel=1e-3)
    assert result.unlicensed_rate[1:, 0] == pytest.approx(np.log2(1 + 30 * (1 - fractions)))
    assert result.ues[1]["throughput_mbps"] == pytest.approx(2 * np.log2(1 + efficiency * 100), rel=1e-3)
    assert (status.uplink.slots, status.pricing.slots) == (60, 20)
    assert status.pricing.revenue == pytest.approx(status.price.value * result.licensed_rate[-1, 0])


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["lookahead", "stock"])
def test_an_nr_cell_carries_more_with_more_power(policy):
    def carried_mbps(fraction):
        data = {
            "slots": 600,
            "nr": {},
            "ues": [FULL | {"channel": {"kind": "slow"}}],
            "pricing": {"fractions": [fraction]},
        }
        result = run_scenario(parse(JointScenario, data).override(policy))
        uplink, slots = result.scenario.uplink, np.diff(result.report_end_slot, prepend=0)
        reported_bits = result.licensed_rate[:, 0] @ slots * uplink.slot_ms * uplink.bandwidth_mhz * 1e3
        assert reported_bits == pytest.approx(8 * result.figures["delivered_bytes"])
        return result.figures["throughput_mbps"]

    assert 0 < carried_mbps(0.05) < 0.6 * carried_mbps(1)


@pytest.mark.slow
def test_a_comparison_of_either_loops_policies_draws_one_time_line_each(tmp_path):
    scenario = load_scenario("both-loops").override(slots=400)
    experiment = Experiment([scenario], ["proportional-fair", "hql"], 1)
    experiment.run(jobs=1, resume=tmp_path / "runs")
    (comparison,) = experiment.run(jobs=1, resume=tmp_path / "runs")
    summaries = [entry.results[0].summary() for entry in comparison.entries]
    policies = [(each["policy"], each["pricing_policy"]) for each in summaries]
    assert policies == [("proportional-fair", "forecast"), ("lookahead", "hql")]
    write_charts(tmp_path, comparison_sections([comparison]))
    (picture,) = tmp_path.glob("*both-loops-hql*.svg")
    assert all(
        label in picture.read_text() for label in ("price", "licensed fraction", "revenue", "mean delay", "north")
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pricing": {"stations": [{"name": "roof"}]}}, "one of the cells sold, free, got 'roof'"),
        ({"pricing": {}}, "offload.unlicensed_gain needs a row and a column for each of the 2 stations"),
        ({"pricing": PAPER["pricing"] | {"policy": "ihql"}}, "ihql needs SNR readings"),
    ],
)
def test_sections_that_do_not_fit_are_refused(change, message):
    with pytest.raises(InvalidArgument, match=message):
        parse(JointScenario, PAPER | change)
