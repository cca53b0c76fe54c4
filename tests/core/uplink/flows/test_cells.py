"""The default policy in emulated 5G cells, against the emulator's rivals and its own record of each packet."""

import numpy as np
import pytest

import hetric
from hetric.core.schema import parse
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import UplinkScenario

BULK = {"name": "bulk", "traffic": {"kind": "full"}}


def group(name, count, deadline_ms=None, kind="periodic", **traffic):
    return {"name": name, "count": count, "deadline_ms": deadline_ms, "traffic": {"kind": kind, **traffic}}


def cell(*ues, nr=(), seconds=4, **uplink):
    keys = {"slots": 2000 * seconds, "warmup_slots": 1000 * seconds, "seed": 77, "keep_records": True}
    return parse(UplinkScenario, keys | {"nr": dict(nr), "uplink": uplink, "ues": ues})


def play(scenario, each_slot=None, policy=None):
    radio, scheduler = NrRadio(scenario), UplinkScheduler(scenario.uplink, 0, policy)
    while report := radio.observe():
        scheduler = (each_slot and each_slot(scheduler, report)) or scheduler
        radio.apply(scheduler.schedule(report))
    assert scheduler.stats().policy_faults_total == 0
    return radio.result(), scheduler


def rival(scenario, name):
    return run_scenario(scenario.override(policy=name))


def delay(result, name):
    return result.classes[name]["mean_delay_ms"]


@pytest.mark.parametrize("nr", [{}, {"bsr": "standard", "tell_deadlines": False}, {"preset": "oai"}], ids=str)
def test_it_finds_each_period_and_has_the_grant_waiting(nr):
    scenario = cell(group("control", 3, 10, period_ms=13.7), group("camera", 1, 30, "video"), BULK, nr=nr)
    (result, scheduler), stock = play(scenario), rival(scenario, "stock")
    flows = scheduler.flows()
    assert [flow.periods_ms for flow in flows[:4]] == [
        pytest.approx([ms], rel=0.005) for ms in (13.7, 13.7, 13.7, 33.33)
    ]
    assert [flow.kind for flow in flows] == ["thin"] * 4 + ["bulk"]
    assert delay(result, "control") < 1.15 * delay(rival(scenario, "genie"), "control")
    assert delay(result, "camera") < 0.45 * delay(stock, "camera")
    assert result.classes["bulk"]["throughput_mbps"] > 0.9 * stock.classes["bulk"]["throughput_mbps"]


def test_its_own_figures_agree_with_the_emulator_s():
    scenario = cell(group("tight", 4, 4, period_ms=7.1), group("camera", 2, 30, "video"), BULK).updated(warmup_slots=0)
    result, scheduler = play(scenario)
    stats, figures = scheduler.stats(), result.figures
    flows, totals = stats.cell_flows[0], stats.cells[0]
    assert flows.padding_blocks_total / flows.blocks_total == pytest.approx(figures["padding_share"], rel=0.1)
    assert flows.deadline_misses_total / flows.deadline_frames_total == pytest.approx(figures["late_share"], rel=0.2)
    assert totals.delay_ms_total / totals.packets_total == pytest.approx(figures["mean_delay_ms"], rel=0.15)
    assert totals.delivered_bytes_total == pytest.approx(figures["delivered_bytes"], rel=0.01)
    assert stats.learner_updates_total > 0.3 * stats.slots_total  # The three slots of a pattern are heard of together.


@pytest.mark.parametrize("max_padding", [0, 0.02, 0.1])
def test_with_no_rhythm_it_is_no_worse_than_stock_and_every_second_is_within_max_padding(max_padding):
    scenario = cell(group("events", 10, 20, "poisson", mean_gap_ms=150, packet_bytes=400), max_padding=max_padding)
    result, scheduler = play(scenario)
    assert delay(result, "events") <= 1.001 * delay(rival(scenario, "stock"), "events")
    grants, stats = result.grants(), scheduler.stats().cell_flows[0]
    padding = grants["resource_blocks"] * (1 - grants["data_bytes"] / grants["size_bytes"])
    each_second = np.bincount((grants["sent_ms"] // 1000).astype(int), padding) / (106 * 600)
    assert stats.rhythms == 0
    assert each_second.max() <= max_padding if max_padding else stats.pre_grants_total == 0


def test_what_was_learned_is_saved_whole():
    scenario = cell(
        group("voice", 3, 20, "voice"), group("camera", 1, 30, "video", key_frame_every=10), BULK, seconds=2
    )

    def restart(scheduler, report):
        if report.slot % 500 == 7:
            restored = UplinkScheduler(scenario.uplink, 0)
            restored.restore(scheduler.save())
            return restored
        return None

    (kept, first), (restarted, second) = play(scenario), play(scenario, restart)
    assert all(np.array_equal(kept.grants()[name], column) for name, column in restarted.grants().items())
    assert first.stats().cell_flows[0].rhythms > 0
    assert np.array_equal(first.save()["flows.sources"], second.save()["flows.sources"])


class Eager(hetric.UplinkPolicy):
    def decide(self, slot):
        forecast = self.forecast()
        for row in np.flatnonzero((forecast["frames"] > 0.05) | (slot.ues["backlog_bytes"] > 0)):
            wanted = slot.ues["backlog_bytes"][row] + forecast["frame_bytes"][row] + self.config.overhead_bytes
            slot.grant(row, blocks=min(int(wanted // slot.ues["block_bytes"][row]) + 1, 25))


def test_a_policy_of_one_s_own_can_pre_grant_from_the_forecast():
    scenario = cell(group("control", 4, period_ms=31.3))
    assert delay(play(scenario, policy=Eager)[0], "control") < 0.3 * delay(rival(scenario, "stock"), "control")


class Spendthrift(hetric.UplinkPolicy):
    def decide(self, slot):
        slot.grant(0)


def test_and_cannot_spend_more_than_max_padding():
    result, _ = play(cell(group("rare", 1, kind="poisson", mean_gap_ms=5000)), policy=Spendthrift)
    assert 0.05 < result.figures["padding_share"] <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["quiet", "factory", "unsteady", "tight", "crowd", "xr"])
def test_the_reference_cells(name):
    scenario = load_scenario(name).updated(seed=77)
    result, stock, genie = play(scenario)[0], rival(scenario, "stock"), rival(scenario, "genie")
    for label, figures in result.classes.items():
        if label == "bulk":
            assert figures["throughput_mbps"] >= 0.85 * stock.classes[label]["throughput_mbps"]
            continue
        assert figures["late_share"] <= 0.01
        if label == "control" and name != "unsteady":
            assert delay(result, label) <= 1.15 * delay(genie, label)
        else:
            assert delay(result, label) <= (1 if label == "events" else 0.45 if name == "tight" else 0.4) * delay(
                stock, label
            )


@pytest.mark.slow
@pytest.mark.parametrize("buffer", [0, 1])
def test_two_rhythms_in_one_ue(buffer):
    frames = {"name": "frames", "buffer": buffer, "traffic": {"kind": "video", "packet_bytes": 6000}}
    scenario = cell(group("control", 3) | {"more_flows": [frames]}, BULK, seconds=8)
    result, scheduler = play(scenario)
    periods = [period for flow in scheduler.flows() for period in flow.periods_ms]
    assert periods == pytest.approx([10, 33.33] * 3, rel=0.005)
    assert delay(result, "frames") < 0.45 * delay(rival(scenario, "stock"), "frames")


@pytest.mark.slow
def test_key_frames_are_expected():
    scenario = cell(
        group("camera", 1, 30, "video", packet_bytes=3000, key_frame_every=12, key_frame_factor=4), seconds=8
    )
    packets = [result.packets() for result in (play(scenario)[0], rival(scenario, "genie"))]
    ours, best = (each["delay_ms"][(each["bytes"] > 6000) & (each["arrived_ms"] > 4000)].mean() for each in packets)
    assert ours < best + 3  # A surprise costs a round trip, which is 5 ms.


@pytest.mark.slow
def test_a_rhythm_outlasts_a_silence_and_follows_a_fast_clock():
    scenario = cell(group("voice", 4, 20, "voice", jitter_ms=0, on_ms=300, off_ms=1500, clock_ppm=2000), seconds=16)
    assert delay(play(scenario)[0], "voice") < 1.15 * delay(rival(scenario, "genie"), "voice")


@pytest.mark.slow
def test_under_overload_most_flows_stay_on_time_and_none_starves():
    scenario = cell(group("control", 4, 10), group("camera", 30, 30, "video"), BULK, seconds=8)
    result, _ = play(scenario)
    fits = result.figures["throughput_mbps"] / (8000 * 8 * 30e-6)
    on_time = [ue["class"] for ue in result.ues if ue["class"] != "bulk" and ue["late_share"] <= 0.01]
    assert result.classes["control"]["late_share"] <= 0.01 and on_time.count("camera") >= 0.65 * fits
    assert min(ue["throughput_mbps"] for ue in result.ues if ue["class"] != "control") > 0.1


@pytest.mark.slow
def test_a_guaranteed_rate_is_met_and_other_bulk_shares_the_blocks_equally():
    result, _ = play(cell(BULK | {"name": "owed", "guaranteed_kbps": 12_000}, BULK | {"count": 6}))
    assert result.classes["owed"]["throughput_mbps"] == pytest.approx(12, rel=0.05)
    grants = result.grants()
    blocks = np.bincount(grants["ue"], grants["resource_blocks"])[2:]
    assert blocks.min() > 0.9 * blocks.max()
