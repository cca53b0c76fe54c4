"""Bridges against the emulated gNBs, in lockstep."""

import pytest

from hetric import Controller
from hetric.bridges.config import EdgericConfig, SrsranConfig
from hetric.bridges.edgeric.frames import Dialect
from hetric.bridges.health import Trouble
from hetric.bridges.srsran.recording import Recording
from hetric.core.errors import InvalidArgument
from hetric_emulator.gnb.cell import EmulatedCell, gnb_scenario
from hetric_emulator.gnb.edgeric import EdgericGnb
from hetric_emulator.gnb.faults import GnbFaults
from hetric_emulator.gnb.lockstep import run_edgeric, run_srsran
from hetric_emulator.gnb.srsran import SrsranGnb
from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario
from support.bridges import FULL_UE

pytestmark = pytest.mark.usefixtures("clock")

EVERY_FAULT = {
    "frame_loss": 0.07,
    "impossible_metrics": 0.05,
    "attach_after_ms": 50,
    "id_change_ms": 90,
    "restart_every_ms": 250,
}


def new_cell(ues=None, pf_sched=True, downlink_load=1.5, **faults):
    scenario = gnb_scenario() if ues is None else gnb_scenario().updated(ues=ues)
    return EmulatedCell(scenario, GnbFaults(**faults), downlink_load=downlink_load, pf_sched=pf_sched)


def steer(kind, cell, slots, apply=True, **settings):
    with Controller() as controller:
        gnb = EdgericGnb(cell, Dialect.V2 if kind == "v2" else Dialect.FORK)
        return run_edgeric(gnb, EdgericConfig(pf_sched=kind == "uplink", **settings), controller, slots, steer=apply)


def summary(kind, cell, slots, apply=True, **settings):
    steer(kind, cell, slots, apply, **settings)
    return cell.summary()


@pytest.mark.slow
def test_uplink_steering_beats_the_default_policy_and_spares_the_downlink():
    own = summary("uplink", new_cell(pf_sched=False, downlink_load=0.5), 14_000, apply=False)
    steered = summary("uplink", new_cell(downlink_load=0.5, frame_loss=0.02), 14_000, negative_weights=True)
    assert steered["uplink"]["mean_delay_ms"] < own["uplink"]["mean_delay_ms"]
    assert steered["downlink"]["mean_delay_ms"] < own["downlink"]["mean_delay_ms"] + 1
    assert steered["downlink"]["failed_allocations"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["downlink", "v2"])
def test_downlink_steering_beats_the_gnb_alone(kind):
    own, steered = (summary(kind, new_cell(downlink_load=2.5), 4000, apply)["downlink"] for apply in (False, True))
    assert steered["mean_delay_ms"] < 0.97 * own["mean_delay_ms"]


@pytest.mark.parametrize("kind", ["uplink", "downlink", "v2"])
def test_an_obedient_gnb_shows_an_effect(kind):
    cell = new_cell([FULL_UE] * 3, downlink_load=0 if kind == "uplink" else 1)
    health = steer(kind, cell, 1500 if kind == "uplink" else 400).bridge.health
    assert (health.effect > 0.5, health.troubles) == (True, {})


@pytest.mark.slow
def test_a_gnb_without_pf_sched_is_found_out_and_keeps_its_downlink():
    cells = [new_cell([FULL_UE] * 3, pf_sched=False, downlink_load=0.002) for _ in range(2)]
    health = steer("uplink", cells[0], 8000).bridge.health
    assert list(health.troubles) == [Trouble.NO_EFFECT]
    assert "pf_sched" in health.troubles[Trouble.NO_EFFECT]
    untouched = summary("uplink", cells[1], 8000, apply=False)["downlink"]
    assert cells[0].summary()["downlink"]["mean_delay_ms"] < untouched["mean_delay_ms"] + 0.1


@pytest.mark.parametrize("kind", ["uplink", "downlink", "v2"])
def test_every_fault_at_once_is_ridden_out(kind):
    run = steer(kind, new_cell(**EVERY_FAULT), 1200)
    counts = run.bridge.health.counts
    assert (counts.restarts, counts.malformed, run.counts.applied) == (2, 0, run.counts.slots)
    assert counts.lost > 0
    assert counts.commands > 20
    assert Trouble.DOWNLINK_STALLED not in run.bridge.health.troubles


def test_a_recording_replays_each_ues_traffic(tmp_path):
    cell = new_cell(pf_sched=False)
    with Controller() as controller:
        run_srsran(SrsranGnb(cell, 20), SrsranConfig(), controller, 5000, Recording(tmp_path))
    scenario = load_scenario(tmp_path / "scenario.yaml")
    replay, real = run_scenario(scenario.override(policy="stock")), cell.summary()["uplink"]
    assert (len(replay.ues), scenario.uplink.tdd_pattern, scenario.uplink.resource_blocks) == (4, "DDDDDDSUUU", 51)
    # The survey's reports are not recorded, and padding counts as traffic.
    assert replay.figures["arrived_bytes"] == pytest.approx(real["arrived_bytes"], rel=0.15)
    with pytest.raises(InvalidArgument, match="not empty"):
        Recording(tmp_path)
