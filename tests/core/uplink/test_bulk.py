"""`lookahead` beside uploads that never end, against `proportional-fair` on the same draws."""

import numpy as np
import pytest

from hetric import SlotReport, UeReports, UplinkConfig, UplinkFeedback
from hetric.core.uplink.policies.lookahead.algebra import add_shortfall
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.scenarios import load_scenario

PERIODIC = [(8, {"kind": "periodic", "period_ms": 20, "packet_bytes": 200})]


def both(uploads, thin, slots=2500, **changes):
    scenario = load_scenario("shared-cell").updated(
        uplink={"resource_blocks": 100, "bandwidth_mhz": 18}, faults={"report_delay_slots": 0}
    )
    groups = [(uploads, {"kind": "full"}), *thin]
    ues = [scenario.ues[0].model_dump() | {"count": count, "traffic": traffic} for count, traffic in groups]
    scenario = scenario.updated(slots=slots, warmup_slots=0, ues=ues, **changes)
    return [run_uplink(scenario.override(policy)) for policy in ("lookahead", "proportional-fair")]


def uploads_mbps(result):
    return np.array([ue["throughput_mbps"] for ue in result.ues if ue["class"] == "full"])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"faults": {"report_delay_slots": 4, "buffer_reports": "nr-short"}},
        {"uplink": {"slots_per_decision": 10}, "slots": 10_000},
        {"uplink": {"resource_blocks": 1, "max_grants_per_slot": 1}},
    ],
    ids=["exact", "late and saturating", "slow mode", "one UE a slot"],
)
def test_thin_flows_lose_nothing_and_each_upload_keeps_its_share(changes):
    ours, fair = both(3, PERIODIC, **changes)
    assert ours.figures["mean_delay_ms"] <= 1.01 * fair.figures["mean_delay_ms"]
    assert (uploads_mbps(ours) >= 0.95 * uploads_mbps(fair)).all()


@pytest.mark.slow
def test_real_phones_wait_less_than_under_proportional_fair(shared):
    files = (shared / "traces/tractor" / name for name in ("embb_04_10.csv", "urll_2.csv"))
    phones = [(4, {"kind": "trace", "file": str(file)}) for file in files]
    tails_ms = []
    for seed in (1, 2, 3):
        ours, fair = both(2, phones, 30_000, faults={"report_delay_slots": 4}, uplink={"bandwidth_mhz": 9}, seed=seed)
        assert ours.figures["mean_delay_ms"] < 0.9 * fair.figures["mean_delay_ms"]
        assert (uploads_mbps(ours) >= 0.95 * uploads_mbps(fair)).all()
        tails_ms.append(fair.figures["p99_delay_ms"] - ours.figures["p99_delay_ms"])
    assert min(tails_ms) >= 0 and sum(tails_ms) > 0  # Delays are whole slots, so one seed can tie.


def test_senders_with_a_moving_window_share_the_band_and_starve_nobody():
    config = UplinkConfig(slot_ms=1, resource_blocks=50, packet_bytes=1, buffer_bytes=10**6, power_limited=False)
    cell, blocks = UplinkScheduler(config, 0), np.zeros(3)
    for slot in range(3000):
        windows = [100_000 + (slot + shift) % 500 * 200 for shift in (0, 250)]
        grants = cell.schedule(SlotReport(slot, UeReports(range(3), [*windows, 100 * (slot % 20 == 19)], [25, 8, 5])))
        cell.feedback(UplinkFeedback(slot, grants.ue_id, grants.expected_bytes))
        assert 2 in grants.ue_id or slot % 20 != 19 or slot < 20
        blocks[grants.ue_id] += grants.resource_blocks * (slot >= 2000)
    assert blocks[0] == pytest.approx(blocks[1], rel=0.05)


@pytest.mark.parametrize("policy", ["lookahead", "proportional-fair"])
def test_a_greedy_ue_gains_nothing_and_loses_nothing_by_changing_id(policy):
    cell, granted = UplinkScheduler(UplinkConfig(policy=policy), 0), 0
    for slot in range(600):
        grants = cell.schedule(SlotReport(slot, UeReports([1, 2, 100 + slot // 5], [250_000] * 3, [15, 15, 3])))
        granted += slot >= 300 and grants.ue_id[0] >= 100
    assert granted == pytest.approx(100, abs=10)


def test_an_idle_spell_leaves_the_learner_no_worse_than_a_cold_one():
    scenario = load_scenario("heavy").updated(warmup_slots=0)
    changes = [{"slot": 0, "load_factor": 0}, {"slot": 1500, "load_factor": 1}]
    cold, woken = (
        run_uplink(scenario.updated(**each)) for each in ({"slots": 1500}, {"slots": 3000, "changes": changes})
    )
    assert woken.figures["mean_delay_ms"] < 1.04 * cold.figures["mean_delay_ms"]


@pytest.mark.parametrize("seed", range(3))
def test_the_fits_extra_ridge_is_the_negative_part_of_the_spectrum(seed):
    matrix = 100 * np.random.default_rng(seed).normal(size=(16, 16))
    scales, axes = np.linalg.eigh(matrix + matrix.T)
    add_shortfall(matrix + matrix.T, total := np.zeros((16, 16)))
    np.testing.assert_allclose(total, -(axes * np.minimum(scales, 0)) @ axes.T, atol=0.05)


def test_a_grant_is_cut_to_the_ues_cap_and_others_get_the_free_blocks():
    cell = UplinkScheduler(UplinkConfig(resource_blocks=100, packet_bytes=1), 0)
    ues = UeReports([1, 2], [200_000] * 2, [20, 20], max_blocks=[10, 0])
    assert cell.schedule(SlotReport(0, ues, free_blocks=[70])).resource_blocks.tolist() == [10, 60]
