import numpy as np
import pytest
from scipy import stats

from hetric.core.schema import parse
from hetric_emulator.runs import run_scenario
from hetric_emulator.world.channels import Channels
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traffic import Traffic


def scenario_of(*ues, **keys):
    return parse(UplinkScenario, {"uplink": {"slot_ms": 1}, "ues": ues} | keys)


def arrivals(traffic, slots=60_000, block=20_000, count=1):
    source = Traffic(scenario_of({"traffic": traffic, "count": count}), np.random.default_rng(1))
    return np.concatenate([source.draw(first, block) for first in range(0, slots, block)])


def test_frames_do_not_depend_on_the_blocks_that_they_are_drawn_in():
    traffic = {"kind": "voice", "jitter_ms": 15, "restart_ms": 500}
    np.testing.assert_equal(arrivals(traffic, 9000, 9000, 3), arrivals(traffic, 9000, 90, 3))


@pytest.mark.parametrize("deviation_ms", [2, 50])
def test_jitter_is_a_cut_gaussian(deviation_ms):
    traffic = {"kind": "video", "period_ms": 20, "phase_ms": 10, "clock_ppm": 0}
    frames = arrivals(traffic | {"jitter_ms": deviation_ms, "max_jitter_ms": 4})
    expected = stats.truncnorm(-4 / deviation_ms, 4 / deviation_ms, 10, deviation_ms)
    assert stats.kstest(frames["time"] % 20, expected.cdf).pvalue > 0.01
    assert (frames["bytes"].mean(), frames["bytes"].std()) == pytest.approx((8000, 840), rel=0.04)


def test_clocks_drift_key_frames_recur_and_restarts_move_the_phase():
    frames = arrivals({"kind": "periodic", "key_frame_every": 30, "restart_ms": 3000})
    gaps = np.diff(frames["time"])
    assert 0 < abs(np.median(gaps) / 10 - 1) <= 100e-6
    assert set(np.diff(np.flatnonzero(gaps > np.median(gaps) + 1e-6))) == {300}
    assert set(np.diff(np.flatnonzero(frames["bytes"] == 300))) == {30}


@pytest.mark.parametrize(("traffic", "per_s"), [({"kind": "voice"}, 25), ({"kind": "files"}, 5)])
def test_spurts_and_files_have_their_mean_rates(traffic, per_s):
    assert arrivals(traffic, count=20)["packets"].sum() / 60 / 20 == pytest.approx(per_s, rel=0.08)


def test_a_replay_keeps_each_packets_time_within_its_slot(tmp_path):
    (tmp_path / "t.csv").write_text("time_s,length\n0,10\n0.00125,20\n0.0039,30\n0.1,40\n")
    replayed = arrivals({"kind": "trace", "file": str(tmp_path / "t.csv")}, 50, 50)
    assert replayed["time"] == pytest.approx([0, 1.25, 3.9])


def test_a_moving_ue_follows_the_path_loss_to_the_edge_and_back():
    channel = {"kind": "geometric", "min_distance_m": 10, "max_distance_m": 100}
    snr_db = [
        Channels(scenario_of({"channel": channel | {"speed_mps": speed}}), np.random.default_rng(1)).draw(0, 2001)[0]
        for speed in (90, 0)
    ]
    gain_db = (snr_db[0] - snr_db[1]).ravel()
    assert (gain_db[0], gain_db[2000], np.ptp(gain_db)) == pytest.approx((0, 0, 35), abs=0.1)


def test_a_full_buffer_takes_the_papers_cell_and_has_no_delay():
    uplink = {"policy": "round-robin", "slot_ms": 1, "packet_bytes": 1}
    ue = {"traffic": {"kind": "full"}, "channel": {"kind": "fixed"}}
    figures = run_scenario(scenario_of(ue, uplink=uplink, slots=200)).figures
    assert figures["throughput_mbps"] == pytest.approx(10 * np.log2(1 + 10**0.4), rel=0.01)
    assert (figures["mean_delay_ms"], figures["drop_rate"], figures["starved_ues"]) == (None, 0, 0)
