"""Delay, drops and power against the figures of an independent implementation, and against the optimum."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import mean

import pytest

from hetric_emulator.cells.run import run_uplink
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.generate import random_network, scaled

TEXTBOOK = ("round-robin", "max-rate", "backpressure", "proportional-fair")
REFERENCE_MS = {
    "light": (303, 110, 82.6, 105),
    "busy": (618, 166, 126, 149),
    "heavy": (607, 210, 217, 194),
    "edge": (592, 254, 323, 255),
    "interference": (833, 274, 387, 259),
    "thin-backhaul": (681, 238, 218, 214),
    "fat-backhaul": (498, 116, 90.4, 108),
}
BEST_KNOWN_MS = dict(zip(REFERENCE_MS, (64.1, 79.5, 89.9, 108.4, 82.5, 79.4, 78.3), strict=True))
TOP_POWER_MW = 10**2.4


def measure(scenario, seeds=(1,), **uplink):
    runs = [run_uplink(scenario.updated(seed=seed, uplink=uplink)).figures for seed in seeds]
    keys = ("mean_delay_ms", "worst_ue_delay_ms", "drop_rate", "mean_power_mw")
    return {key: mean(run[key] for run in runs) for key in keys}


def mostly_slow(names):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("light", "edge"))) for name in names]


@pytest.mark.parametrize("name", mostly_slow(REFERENCE_MS))
@pytest.mark.slow
def test_textbook_rules_match_the_reference(name):
    delays = [measure(load_scenario(name), (1, 2), policy=policy)["mean_delay_ms"] for policy in TEXTBOOK]
    assert delays == pytest.approx(REFERENCE_MS[name], rel=0.04)


@pytest.mark.parametrize(("name", "most_ms"), [("light", 67), ("busy", 86), ("heavy", 103), ("edge", 140)])
@pytest.mark.slow
def test_olius_learns_from_a_cold_start(name, most_ms):
    figures = measure(load_scenario(name).updated(warmup_slots=6000, slots=16_000), policy="olius")
    assert figures["mean_delay_ms"] <= most_ms
    assert figures["mean_power_mw"] < 0.9 * TOP_POWER_MW


@pytest.mark.parametrize("name", mostly_slow(BEST_KNOWN_MS))
@pytest.mark.slow
def test_lookahead_reaches_the_best_known_delay(name):
    figures = measure(load_scenario(name), range(1, 6))
    assert figures["mean_delay_ms"] <= 1.02 * BEST_KNOWN_MS[name]
    assert figures["drop_rate"] < 0.001
    assert figures["mean_power_mw"] <= 0.85 * TOP_POWER_MW


@pytest.mark.slow
def test_lookahead_is_close_to_the_exact_optimum():
    figures = json.loads(subprocess.check_output([sys.executable, Path(__file__).parents[3] / "benchmarks/optimum.py"]))
    assert 0.98 < figures["lookahead"]["mean_delay_ms"] / figures["optimum"]["mean_delay_ms"] < 1.03
    assert figures["lookahead"]["drop_rate"] < 0.001


@pytest.mark.parametrize("seed", [101, 102])
@pytest.mark.slow
def test_lookahead_on_a_random_network(seed):
    scenario = random_network(seed).override(slots=5000)
    ours, usual = measure(scenario), measure(scenario, policy="backpressure")
    assert ours["mean_delay_ms"] < measure(scenario, policy="log-rule", trim_power=True)["mean_delay_ms"]
    assert ours["worst_ue_delay_ms"] <= usual["worst_ue_delay_ms"]
    overloaded = scaled(scenario, 3)
    assert 0 < measure(overloaded)["drop_rate"] <= measure(overloaded, policy="backpressure")["drop_rate"]


@pytest.mark.parametrize(("name", "shift"), [("light", {"load_factor": 2}), ("edge", {"backhaul_factor": 0.5})])
@pytest.mark.slow
def test_lookahead_follows_a_change(name, shift):
    def delay_ms(slot, seed):
        scenario = load_scenario(name).updated(seed=seed, slots=8800, changes=[shift | {"slot": slot}])
        return run_uplink(scenario).mean_delay_ms(6000, 8800)

    changed, fresh = (mean(delay_ms(slot, seed) for seed in (1, 2, 3)) for slot in (5000, 0))
    assert changed < 1.05 * fresh


@pytest.mark.parametrize("policy", ["lookahead", "olius"])
def test_a_power_price_trades_delay_for_power(policy):
    free, priced = (measure(load_scenario("light").override(policy, slots=4000), power_price=p) for p in (0, 20))
    assert priced["mean_power_mw"] < 0.8 * free["mean_power_mw"]
    assert priced["mean_delay_ms"] > free["mean_delay_ms"]


@pytest.mark.parametrize("policy", ["lookahead", "olius", "backpressure"])
def test_a_heavier_ue_waits_less(policy):
    scenario = load_scenario("light").updated(slots=4000, uplink={"policy": policy})
    first, *others = (group.model_dump() for group in scenario.ues)
    delays_ms = run_uplink(scenario.updated(ues=[first | {"count": 1, "weight": 8}, first, *others])).ue_delay_ms
    assert delays_ms[0] < 0.6 * delays_ms[1:6].min()


@pytest.mark.parametrize(("load", "most"), [(0.2, 1.03), (1, 1.03), (1.4, 0.8)])
@pytest.mark.slow
def test_lookahead_in_a_shared_cell(load, most):
    scenario = scaled(load_scenario("shared-cell"), load)
    rules = (measure(scenario, policy=policy) for policy in ("equal-share", "max-weight", "proportional-fair"))
    assert measure(scenario)["mean_delay_ms"] <= most * min(rule["mean_delay_ms"] for rule in rules)
