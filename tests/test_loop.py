"""The control loop and the emulator against a server in a process of its own."""

import json
import signal
from copy import deepcopy

import numpy as np
import pytest

import hetric
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.scenarios import load_scenario
from support.calls import CELLS, CONFIG, changed, refused, ue_reports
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
@pytest.mark.slow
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
            server.kill() if trouble == "killed" else server.freeze()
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


@pytest.mark.slow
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


class Radio:
    """Numbers its slots with `number`, and hears one block in each."""

    def __init__(self, number=lambda step: step):
        self.number, self.step, self.applied = number, -1, []
        self.block_slot = np.zeros(1, np.uint64)  # Reused, as a radio may.

    def observe(self):
        self.step += 1
        slot = self.block_slot[0] = self.number(self.step)
        received = hetric.Receptions(self.block_slot, [1], [100], [self.step], [7] if self.step % 2 else None)
        return hetric.SlotReport(slot, ue_reports(0), received=received)

    def apply(self, grants):
        self.applied.append(grants is not None)


@pytest.fixture
def embedded():
    controller = hetric.Controller()
    controller.configure("lab", CONFIG)
    return controller


@pytest.mark.parametrize("reason", ["LEASE_FENCED", "NETWORK_CHANGED"])
@pytest.mark.parametrize("out_of_reach", [False, True])
def test_the_loop_stops_steering_once_it_is_fenced_or_the_cells_move(embedded, monkeypatch, reason, out_of_reach):
    def unreachable(*_):
        raise hetric.Unavailable("no route")

    radio, fallback = Radio(), hetric.UplinkConfig(policy="round-robin", cells=CELLS)
    with hetric.ControlLoop(radio, lambda: embedded.uplink("lab"), deadline_s=600, fallback=fallback) as loop:
        steps(loop, 3)
        if reason == "LEASE_FENCED":
            embedded.uplink("lab", take_over=True).close()
        else:
            swapped = changed("uplink", cells=CELLS[::-1])
            embedded.configure("lab", swapped, etag=embedded.get("lab").etag, reset_learning=True)
        if out_of_reach:
            monkeypatch.setattr(embedded, "schedule", unreachable)
        for _ in range(2):
            with refused(hetric.Conflict, reason):
                wait_until(lambda: not loop.step())
            assert not radio.applied[-1]
    assert (loop.counts.applied, loop.counts.reconnects) == (3, 0)


@pytest.mark.parametrize("number", [lambda step: step - 3 if step > 2 else 99 + step, lambda step: step or 2**40])
def test_the_loop_takes_a_new_lease_when_the_radio_counts_afresh(embedded, number):
    with hetric.ControlLoop(Radio(number), lambda: embedded.uplink("lab"), deadline_s=600) as loop:
        wait_until(lambda: loop.step() and loop.counts.applied == 10)
    assert (loop.counts.refused, loop.counts.reconnects) == (1, 1)
    assert embedded.reading().networks[0].uplink.client_fallback_slots_total == loop.counts.fallback


class Stalling:
    """A session that answers late, and sends nothing more, in the slots of `late`."""

    def __init__(self, late):
        self.late, self.requests = late, []

    def submit(self, report, timeout_s):
        sent = report.slot - 1 not in self.late or report.slot not in self.late
        if sent:
            self.requests.append(deepcopy(report))
        if report.slot in self.late:
            raise hetric.DeadlineExceeded("late", sent=sent)
        return hetric.Grants()

    def settle(self):
        pass

    close = settle


def test_every_block_received_reaches_the_controller_once_past_slots_that_were_not_sent():
    session = Stalling(late={2, 3, 4, 5, 8})
    with hetric.ControlLoop(Radio(), lambda: session, deadline_s=600) as loop:
        steps(loop, 10)
    assert [request.slot for request in session.requests] == [0, 1, 2, 6, 7, 8, 9]
    for column in ("slot", "data_bytes"):
        assert [value for each in session.requests for value in getattr(each.received, column)] == list(range(10))
    assert session.requests[3].received.reported_bytes.tolist() == [7, -1, 7, -1]
    assert [request.fallback_slots for request in session.requests] == [0, 0, 0, 4, 0, 0, 1]
    overruled = [(each.slot, len(each.applied)) for request in session.requests for each in request.feedback]
    assert overruled == [(2, 0), (8, 0)], "the controller's late grants were not followed"


@pytest.mark.parametrize(("field", "carried"), [("ues.cell", [1, 2]), ("received.slot", [2])])
def test_blocks_outlast_a_refusal_unless_they_are_its_cause(field, carried):
    class Refusing(Stalling):
        def submit(self, report, timeout_s):
            if report.slot == 1:
                raise hetric.InvalidArgument(f"{field}: is wrong")
            return super().submit(report, timeout_s)

    session = Refusing(late=())
    with hetric.ControlLoop(Radio(), lambda: session, deadline_s=600) as loop:
        steps(loop, 3)
    assert session.requests[-1].received.slot.tolist() == carried


@pytest.mark.parametrize("controller", ["unary", "streamed", "local"], indirect=True)
def test_each_slot_that_a_frozen_server_missed_is_counted_once(server, lab):
    with hetric.ControlLoop(Radio(), lambda: lab.uplink("lab"), deadline_s=0.02) as loop:
        wait_until(lambda: loop.step() and loop.counts.applied)
        server.freeze()
        try:
            steps(loop, 8)
        finally:
            server.process.send_signal(signal.SIGCONT)
        before = loop.counts.applied
        wait_until(lambda: loop.step() and loop.counts.applied > before)
    assert server.metric("hetric_uplink_fallback_slots_total") == loop.counts.fallback >= 7
