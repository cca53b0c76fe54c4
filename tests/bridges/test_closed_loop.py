"""Bridges steer the emulated gNBs over real sockets, in lockstep."""

import pytest

from hetric import Controller
from hetric.bridges.config import EdgericConfig
from hetric.bridges.edgeric.frames import Dialect
from hetric.bridges.health import Trouble
from hetric_emulator.gnb.cell import EmulatedCell, gnb_scenario
from hetric_emulator.gnb.edgeric import EdgericGnb
from hetric_emulator.gnb.faults import GnbFaults
from hetric_emulator.gnb.lockstep import run_edgeric, run_srsran
from hetric_emulator.gnb.srsran import SrsranGnb
from support.bridges import srsran_config

pytestmark = pytest.mark.usefixtures("clock")

NEAR, FAR = (0x4601, 0x4603), (0x4602, 0x4604)
EVERY_FAULT = {
    "frame_loss": 0.07,
    "impossible_metrics": 0.05,
    "attach_after_ms": 50,
    "id_change_ms": 90,
    "restart_every_ms": 400,
}


def new_cell(load=1, downlink_load=2, **faults):
    scenario = gnb_scenario().updated(warmup_slots=0, changes=[{"slot": 0, "load_factor": load}])
    return EmulatedCell(scenario, GnbFaults(**faults), downlink_load)


def steer(kind, cell, slots, apply=True, **settings):
    with Controller() as controller:
        if kind == "srsran":
            gnb = SrsranGnb(cell, 20)
            return gnb, run_srsran(gnb, srsran_config(NEAR, FAR, **settings), controller, slots, steer=apply)
        gnb = EdgericGnb(cell, Dialect.V2 if kind == "v2" else Dialect.FORK, pf_sched=kind == "uplink")
        config = EdgericConfig(**{"pf_sched": kind == "uplink", **settings})
        return gnb, run_edgeric(gnb, config, controller, slots, steer=apply)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "direction"), [("uplink", "uplink"), ("downlink", "downlink"), ("v2", "downlink")])
def test_steering_beats_equal_sharing(kind, direction):
    own, steered = (steer(kind, new_cell(frame_loss=0.04), 20_000, apply)[0].cell.summary() for apply in (False, True))
    assert steered[direction]["mean_delay_ms"] < 0.97 * own[direction]["mean_delay_ms"]
    for each in ("uplink", "downlink"):
        assert steered[each]["arrived_bytes"] == own[each]["arrived_bytes"]
        # Runs end mid-burst, with a few packets more or less still queued.
        assert steered[each]["delivered_bytes"] >= 0.999 * own[each]["delivered_bytes"]
        assert steered[each]["drop_rate"] == 0


@pytest.mark.parametrize("kind", ["uplink", "downlink", "v2"])
def test_every_fault_at_once_is_ridden_out(kind):
    settings = {"other_ues": "b"} if kind == "srsran" else {}
    _, run = steer(kind, new_cell(load=2, **EVERY_FAULT), 2000, **settings)
    counts = run.bridge.health.counts
    assert (counts.restarts, counts.malformed, run.counts.applied) == (2, 0, run.counts.slots)
    assert counts.lost > 0
    assert counts.commands > 20
    assert Trouble.DOWNLINK_STALLED not in run.bridge.health.troubles
