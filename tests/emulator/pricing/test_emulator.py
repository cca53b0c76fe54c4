import json

import numpy as np
import pytest
from typer.testing import CliRunner

from hetric import Client, Controller
from hetric.core.errors import Conflict, InvalidArgument
from hetric.core.schema import parse
from hetric_emulator.cli import app
from hetric_emulator.experiments.reproduce.pricing_figures import paper_figures
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.pricing.run import run_pricing
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.scenarios import load_scenario
from support.server import Server

TWO = {"stations": [{"name": "a"}, {"name": "b"}]}


def test_settling_and_deviation_count_both_directions():
    revenue = np.array([5, 10.5, 11.05, 12.1, 10, 10, 20, 20, 20, 10])
    low = np.array([10.0] * 6 + [20] * 4)
    gain = np.array([0, 0, 0, 0, 0.02, 0.005, 0, 0, 0, 0])
    result = PricingResult("", "", 0, [0, 6, 8], np.ones(10), revenue, low, 1.1 * low, gain, {})
    assert result.settled_after == [5, 0, None]
    assert result.deviation == pytest.approx(0.5 + 0.05 / 11 + 0.1 + 0.5)


def test_a_run_is_the_same_in_process_and_through_a_server(tmp_path):
    scenario, done = load_scenario("pricing-changing").override(slots=260), []
    with Server(tmp_path) as server, Client(server.address) as client:
        remote = run_pricing(scenario, client, progress=done.append)
    assert remote.summary() == run_pricing(scenario).summary()
    assert None not in remote.settled_after
    assert done == [100, 200, 260]


def test_a_named_network_must_offer_the_scenarios_fractions():
    scenario = load_scenario("pricing-paper").override(slots=5)
    with Controller() as controller:
        controller.configure("lab", {"pricing": {"stations": [{"name": "sbs-1"}, {"name": "sbs-2"}]}})
        with pytest.raises(Conflict, match="fractions"):
            run_pricing(scenario, controller, network="lab")


def test_changes_touch_only_what_they_name():
    first, everything, cross, fewer, again = (phase.game for phase in load_scenario("pricing-changing").phases())
    assert not np.isclose(first.licensed_snr, everything.licensed_snr).any()
    assert np.array_equal(everything.licensed_snr, cross.licensed_snr)
    assert np.array_equal(everything.unlicensed_snr == cross.unlicensed_snr, np.eye(10))
    assert np.array_equal(fewer.unlicensed_snr, cross.unlicensed_snr[2:, 2:])
    assert np.array_equal(again.unlicensed_snr, cross.unlicensed_snr)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"radio": {"licensed_gain": [1]}}, "radio.licensed_gain needs an entry for each of the 2"),
        ({"radio": {"unlicensed_gain": [[1, 1], [1]]}}, "radio.unlicensed_gain needs a row and a column"),
        ({"radio": {"power_dbm": [20]}}, "radio.power_dbm"),
        ({"radio": {"random_stations": 3}}, "not both"),
        ({"changes": [{"slot": 5}, {"slot": 5}]}, "changes.1.slot"),
        ({"changes": [{"slot": 5, "stations_off": ["z"]}]}, "unknown station 'z'"),
        ({"changes": [{"slot": 5, "stations_off": ["a", "b"]}]}, "no station on"),
        ({"pricing": {"prices": [0.5, 0.5]}}, "pricing.prices"),
        ({"pricing": {"stations": [{"name": "a"}] * 2}}, "two stations are named 'a'"),
    ],
)
def test_a_wrong_scenario_is_refused_by_field(data, message):
    with pytest.raises(InvalidArgument, match=message):
        parse(PricingScenario, {"pricing": TWO} | data)


def test_solve_prints_the_papers_equilibrium():
    solution = json.loads(CliRunner().invoke(app, ["solve", "pricing-paper", "--json"]).stdout)
    assert (solution["price"], solution["best_case"]["fractions"]) == (0.8, [0.2, 0.2])
    assert solution["revenue_bracket"] == pytest.approx([7.027708] * 2, abs=1e-6)


def test_solve_tells_the_best_case_from_the_worst(tmp_path):
    data = load_scenario("pricing-paper").model_dump()
    data["radio"] |= {"licensed_gain": [0.055, 0.11], "unlicensed_gain": [[1, 1.8], [2.2, 1]]}
    (tmp_path / "several.yaml").write_text(json.dumps(data))
    text = CliRunner().invoke(app, ["solve", str(tmp_path / "several.yaml")]).stdout
    assert "3 pure, 2 mixed" in text
    assert "best case: price 0.8, revenue 2.802679" in text
    assert "worst case: price 0.6, revenue 2.615726, mixed" in text


def test_the_papers_claims_are_judged():
    figures, claims = paper_figures(epochs=30, seeds=(1,))
    assert [figure.number for figure in figures] == [4, 5, 6, 7, 8]
    assert all(curve.shape == figure.x.shape for figure in figures for curve in figure.curves.values())
    assert figures[3].curves["h = 1"][-1] == pytest.approx(7.027708, abs=1e-4)
    assert [claim.figure for claim in claims if not claim.holds] == [6, 7]
