"""The control loop and the emulator against a server in a process of its own."""

import json
import signal

import pytest

import hetric
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.scenarios import load_scenario
from support.emulator_command import run_json
from support.server import Server, wait_until


class WatchedRadio(EmulatedRadio):
    def apply(self, grants):
        assert grants is not None
        assert len(grants) or self.slot == 0
        super().apply(grants)


def steps(loop, count):
    for _ in range(count):
        assert loop.step()


@pytest.mark.parametrize("trouble", ["killed", "frozen"])
def test_every_slot_is_served_while_the_server_is_away_and_then_it_takes_over_again(tmp_path, trouble):
    scenario = load_scenario("light")
    radio = WatchedRadio(scenario)
    with Server(tmp_path) as server, hetric.Client(server.address) as client:
        client.configure("lab", scenario.network())
        deadline_s = 5 if trouble == "killed" else 0.02
        with hetric.ControlLoop(
            radio, lambda: client.uplink("lab"), deadline_s=deadline_s, fallback=scenario.fallback()
        ) as loop:
            wait_until(lambda: loop.step() and loop.counts.applied >= 5)
            server.kill() if trouble == "killed" else server.process.send_signal(signal.SIGSTOP)
            steps(loop, 5)
            before = loop.counts.applied
            steps(loop, 30)
            assert loop.counts.applied == before
            assert getattr(loop.counts, "unavailable" if trouble == "killed" else "late") >= 30
            server.start() if trouble == "killed" else server.process.send_signal(signal.SIGCONT)
            wait_until(lambda: loop.step() and loop.counts.applied >= before + 5)
        assert loop.counts.reconnects == (trouble == "killed")
        assert loop.counts.applied + loop.counts.fallback == radio.slot
    assert radio.result().figures["dropped_bytes"] == 0


def test_shadow_mode_learns_and_applies_nothing():
    scenario = load_scenario("light").override(slots=500)
    with hetric.Controller() as controller:
        shadowed = run_uplink(scenario, controller, shadow=True)
        [network] = controller.networks()
    assert shadowed.figures == run_uplink(scenario.override(scenario.fallback_policy)).figures
    assert (shadowed.loop["shadow"], shadowed.loop["applied"], network.learner_updates) == (500, 0, 499)


def test_one_seed_gives_one_result_in_process_unary_and_streamed(tmp_path):
    with Server(tmp_path) as server, hetric.Client(server.address) as client:
        for scenario in (load_scenario(name).override(slots=300) for name in ("busy", "faulty-cell")):
            embedded = run_uplink(scenario).summary()
            assert run_uplink(scenario, client, stream=True).summary() == embedded
            assert run_uplink(scenario, client, stream=False).summary() == embedded


def test_recorded_traffic_over_a_recorded_channel_through_a_server(tmp_path, shared):
    def recorded(name):
        return {"kind": "trace", "file": str(shared / "traces/tractor" / name)}

    captures = ("embb_04_10.csv", "urll_2.csv")
    traces = [run_json("trace", recorded(name)["file"]) for name in captures]
    # Each capture is sped up to end just inside the last of 3,000 slots.
    ues = [
        {"traffic": recorded(name) | {"speed": trace["duration_s"] / 59.99}, "channel": recorded("kpi_urllc4_005.csv")}
        for name, trace in zip(captures, traces, strict=True)
    ]
    path = tmp_path / "replay.yaml"
    path.write_text(json.dumps({"slots": 3000, "uplink": {"packet_bytes": 1, "bandwidth_mhz": 0.1}, "ues": ues}))
    with Server(tmp_path, metrics=True) as server:
        run = run_json("run", path, "--controller", server.address)
        assert server.metric("hetric_uplink_delivered_bytes_total") == pytest.approx(run["delivered_bytes"], rel=0.01)
    assert run["arrived_bytes"] == pytest.approx(sum(trace["uplink_bytes"] for trace in traces), rel=1e-3)
    assert run["arrived_bytes"] == run["delivered_bytes"] + run["queued_bytes"] + run["dropped_bytes"]
    assert sum(source.startswith("Recorded") for source in run["sources"]) == 3
