"""The radio model and the emulator's accounts, against closed forms."""

import math

import numpy as np
import pytest

import hetric
from hetric.core.schema import parse
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.paper.reporting import BUFFER_LEVELS
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.channels import Channels
from hetric_emulator.world.scenario import UplinkScenario
from support.calls import CELLS


def decibels(ratio):
    return 10 * math.log10(ratio)


def pico_sinr(snr, macro_snr, inr, macro_level, joint):
    """Read back from the bytes that the controller expects of a grant at top power."""

    class Fixed(hetric.UplinkPolicy):
        def decide(self, slot):
            if macro_level is not None:
                slot.grant(0, level=macro_level)
            slot.grant(1, joint=joint)

    config = hetric.UplinkConfig(cells=CELLS, packet_bytes=1, bandwidth_mhz=1000, backhaul_buffer_mbit=1e4)
    ues = hetric.UeReports([1, 2], [2**31] * 2, [decibels(macro_snr), decibels(snr)], [0, 1], [decibels(inr)])
    grants = UplinkScheduler(config, 0, Fixed).schedule(hetric.SlotReport(0, ues))
    return 2 ** (grants.expected_bytes[-1] * 8 / (0.02 * 1e9)) - 1


@pytest.mark.parametrize("seed", range(10))
def test_joint_detection_is_the_pseudo_inverse_of_the_papers_matrix(seed):
    rng = np.random.default_rng(seed)
    *to_macro, cross, own = 3 * (rng.normal(size=6) + 1j * rng.normal(size=6))
    level = int(rng.integers(5))
    amplitude = 10 ** (-3 * (4 - level) / 20)
    # Rows are the macro cell's four antennas and the pico cell's one; columns are the macro UE and the pico UE.
    channel = np.array([[amplitude * gain, 0] for gain in to_macro] + [[amplitude * cross, own]])
    expected = 1 / np.linalg.norm(np.linalg.pinv(channel)[1]) ** 2
    gains = (abs(own) ** 2, np.linalg.norm(to_macro) ** 2, abs(cross) ** 2)
    assert pico_sinr(*gains, level, joint=True) == pytest.approx(expected, rel=1e-4)


def test_local_detection_hears_the_macro_ue_at_its_power():
    assert pico_sinr(20, 5, 8, None, joint=False) == pytest.approx(20, rel=1e-4)
    assert pico_sinr(20, 5, 8, 4, joint=False) == pytest.approx(20 / 9, rel=1e-4)
    assert pico_sinr(20, 5, 8, 2, joint=False) == pytest.approx(20 / (1 + 8 * 10**-0.6), rel=1e-4)


def test_delay_per_packet_obeys_littles_law():
    scenario = load_scenario("light").updated(slots=6000, uplink={"policy": "backpressure", "joint_wait_slots": None})
    figures = run_uplink(scenario).figures
    bytes_per_ms = figures["throughput_mbps"] * 125
    assert figures["mean_delay_ms"] == pytest.approx(figures["mean_backlog_bytes"] / bytes_per_ms, rel=0.005)


@pytest.mark.slow
def test_a_slotted_queue_has_the_delay_of_its_closed_form():
    """Poisson arrivals and one packet a slot: a mean of 1 + load / (2 (1 - load)) slots."""
    ues = [{"traffic": {"packets_per_slot": 0.6}, "channel": {"kind": "fixed"}}]
    uplink = {"policy": "max-rate", "max_spectral_efficiency": 0.05}
    result = run_uplink(parse(UplinkScenario, {"slots": 40_000, "uplink": uplink, "ues": ues}))
    assert result.figures["mean_delay_ms"] == pytest.approx(20 * (1 + 0.6 / 0.8), rel=0.03)


def test_a_joint_grant_waits_for_its_raw_signal_and_never_overflows_the_backhaul():
    groups = [{"cell": cell["name"], "traffic": {"packets_per_slot": 5}} for cell in CELLS]
    uplink = {"cells": CELLS, "policy": "backpressure", "joint_wait_slots": 1000}
    scenario = parse(UplinkScenario, {"slots": 600, "uplink": uplink, "ues": groups, "radio": {"cross_gain_db": 20}})
    radio, scheduler, waiting = EmulatedRadio(scenario), UplinkScheduler(scenario.uplink, 0), 0
    raw_bytes, drained_bytes, longest = 2 * 0.02 * 10e6 * 8 / 8, 80e6 * 0.02 / 8, 0
    while report := radio.observe():
        assert report.backhaul_backlog_bytes[1] == waiting <= 50e6 / 8
        radio.apply(grants := scheduler.schedule(report))
        waiting = max(waiting - drained_bytes, 0) + raw_bytes * grants.joint_detection.sum()
        longest = max(longest, waiting)
    assert longest > 50e6 / 8 - raw_bytes


@pytest.mark.parametrize("coherence_ms", [None, 100])
def test_fading_is_rayleigh_with_the_stated_memory(coherence_ms):
    scenario = load_scenario("light").updated(radio={"coherence_ms": coherence_ms})
    snr_db, cross_db = Channels(scenario, np.random.default_rng(1)).draw(0, 20_000)
    macro, pico, cross = (10 ** ((part - 4) / 10) for part in (snr_db[:, :5], snr_db[:, 5:], cross_db))
    assert [macro.mean(), pico.mean(), cross.mean(), pico.var()] == pytest.approx([4, 1, 1, 1], rel=0.04)
    kept = np.corrcoef(pico[1:].ravel(), pico[:-1].ravel())[0, 1]
    assert kept == pytest.approx(math.exp(-2 * 20 / coherence_ms) if coherence_ms else 0, abs=0.01)


def test_buffer_reports_use_the_levels_of_the_standards():
    lte, nr = BUFFER_LEVELS["lte"].tolist(), BUFFER_LEVELS["nr-short"].tolist()
    assert lte[:9] + lte[-3:] == [0, 10, 12, 14, 17, 19, 22, 26, 31, 109_439, 128_125, 150_000]
    assert nr[:9] + nr[-3:] == [0, 10, 14, 20, 28, 38, 53, 74, 102, 77_284, 107_669, 150_000]


@pytest.mark.parametrize("name", ["edge", "geometric", "faulty-cell", "slow-cell"])
def test_every_byte_is_delivered_queued_or_dropped(name):
    figures = run_uplink(load_scenario(name).updated(slots=3000, uplink={"buffer_bytes": 8000})).figures
    assert figures["dropped_bytes"] > 0
    assert figures["arrived_bytes"] == figures["delivered_bytes"] + figures["queued_bytes"] + figures["dropped_bytes"]


def test_every_policy_meets_the_same_draws():
    scenario = load_scenario("busy").override(slots=300)
    first, second = (run_uplink(scenario.override(policy=name)).figures for name in ("max-rate", "lookahead"))
    assert first["arrived_bytes"] == second["arrived_bytes"]
    assert first["delivered_bytes"] != second["delivered_bytes"]
