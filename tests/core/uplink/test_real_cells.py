"""Late and missing reports, failing UEs, churn and the limits of what a cell can apply."""

import math

import numpy as np
import pytest

import hetric
from hetric import Disposition, SlotReport, UeReports, UplinkConfig, UplinkFeedback
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.scenarios import load_scenario
from support.calls import outcome

POLICIES = ["lookahead", "olius", "backpressure", "proportional-fair", "equal-share"]
SLOT_BYTES = 25_000 * 2
"""At an SNR of 3, which carries 2 bit/s/Hz."""
SNR_DB = 10 * math.log10(3.001)


def scheduler(**settings):
    return UplinkScheduler(UplinkConfig(**settings), 0)


def test_a_late_report_is_corrected_for_grants_in_flight():
    cell, sent = scheduler(policy="max-rate"), []
    for slot in range(5):
        grants = cell.schedule(SlotReport(slot, UeReports([1], [120_000], [SNR_DB], backlog_age_slots=[slot])))
        sent.append(int(grants.expected_bytes.sum()))
    assert sent == [SLOT_BYTES, SLOT_BYTES, 20_000, 0, 0]


def test_a_grant_that_failed_is_not_taken_off_a_late_report():
    cell = scheduler(policy="max-rate")
    cell.schedule(SlotReport(0, UeReports([1], [30_000], [SNR_DB])))
    late = UeReports([1], [30_000], [SNR_DB], backlog_age_slots=[1])
    assert cell.schedule(SlotReport(1, late, feedback=[UplinkFeedback(0)])).expected_bytes.tolist() == [30_000]


@pytest.mark.parametrize("snr_db", [math.nan, 1835, math.inf])
def test_an_snr_that_is_missing_or_impossible_is_estimated(snr_db):
    cell = scheduler(policy="max-rate")
    for slot, measured_db in enumerate([SNR_DB] * 20 + [snr_db]):
        grants = cell.schedule(SlotReport(slot, UeReports([1], [200_000], [measured_db])))
    assert grants.expected_bytes.tolist() == [SLOT_BYTES]
    assert cell.stats().ignored_measurements_total == (not math.isnan(snr_db))


@pytest.mark.parametrize("real_bytes", [12_000, 150_000])
def test_an_unmeasured_ue_is_rated_by_what_it_delivers(real_bytes):
    cell = scheduler(policy="max-rate")
    for slot in range(150):
        grants = cell.schedule(SlotReport(slot, UeReports([1], [250_000])))
        cell.feedback(UplinkFeedback(slot, [1], [real_bytes]))
    assert grants.expected_bytes.item() == pytest.approx(real_bytes, rel=0.02, abs=1000)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_ue_that_delivers_nothing_stops_soaking_up_grants_until_it_recovers(policy):
    cell, granted = scheduler(policy=policy), []
    for slot in range(1400):
        grants = cell.schedule(SlotReport(slot, UeReports([1, 2], [250_000, 40_000 * (slot % 2)], [20, 3])))
        granted.append(1 in grants.ue_id)
        cell.feedback(UplinkFeedback(slot) if granted[-1] and slot < 1000 else outcome(slot, grants))
    assert 0 < np.mean(granted[200:1000]) < 0.02
    assert np.mean(granted[1300:]) > 0.3


def longest_rest(snr_db, failing, lateness):
    """The most slots in a row, after the last that fails, in which a lone UE gets no grant."""
    cell, outcomes, granted = scheduler(), [], []
    for slot in range(400):
        due = outcomes[slot - lateness :][:1] if slot >= lateness else []
        grants = cell.schedule(SlotReport(slot, UeReports([1], [250_000], [snr_db(slot)]), feedback=due))
        outcomes.append(UplinkFeedback(slot) if slot in failing else outcome(slot, grants))
        granted += [slot] * len(grants)
    return np.diff([failing[-1], *(slot for slot in granted if slot > failing[-1])]).max() - 1


def test_failures_that_were_in_flight_together_count_once():
    assert longest_rest(lambda _: 5, range(20, 32), lateness=9) <= 2


def test_a_rest_ends_when_the_fade_does():
    assert longest_rest(lambda slot: 5, range(20, 200), lateness=1) > 50
    assert longest_rest(lambda slot: -3 if slot < 200 else 10, range(20, 200), lateness=1) == 0


def test_one_grant_in_a_misjudged_fade_does_not_inflate_the_rate():
    cell = scheduler(packet_bytes=1)
    for slot in range(3):
        grants = cell.schedule(SlotReport(slot, UeReports([1], [200_000], [-25 if slot == 1 else SNR_DB])))
        cell.feedback(UplinkFeedback(slot, [1], [SLOT_BYTES]))
    assert grants.expected_bytes.item() < 1.1 * SLOT_BYTES


@pytest.mark.parametrize("blocks", [1, 50])
@pytest.mark.parametrize("policy", ["lookahead", "olius", "max-rate"])
def test_no_backlogged_ue_waits_past_the_bound(policy, blocks):
    cell = scheduler(policy=policy, resource_blocks=blocks, max_grants_per_slot=2, max_wait_slots=40)
    ues, last = UeReports(range(6), [250_000] * 2 + [1000] * 4, [30] * 2 + [-30] * 4), np.full(6, -1)
    for slot in range(400):
        last[cell.schedule(SlotReport(slot, ues)).ue_id] = slot
        assert slot - last.min() <= 40


@pytest.mark.parametrize("policy", POLICIES)
def test_grants_are_only_what_the_cell_can_apply(policy):
    limits = {"policy": policy, "max_grants_per_slot": 3, "min_grant_blocks": 4, "max_wait_slots": 10}
    scenario = load_scenario("faulty-cell").updated(slots=1500, uplink=limits)
    radio, cell = EmulatedRadio(scenario), UplinkScheduler(scenario.uplink, 0)
    while report := radio.observe():
        radio.apply(grants := cell.schedule(report))
        assert len(grants) <= 3
        assert grants.resource_blocks.sum() <= 50
        assert grants.resource_blocks.min(initial=4) >= 4
        assert set(grants.power_dbm) <= {23}
        assert not grants.joint_detection.any()
        assert set(grants.ue_id) <= set(report.ues.ue_id[report.ues.backlog_bytes > 0])
    stats = cell.stats()
    assert stats.policy_faults_total == 0
    assert stats.feedback_total[Disposition.DUPLICATE] > 0
    assert stats.input_age_ms == 4


def test_the_order_of_a_report_changes_nothing():
    scenario = load_scenario("busy").override(slots=200)
    radio, rng = EmulatedRadio(scenario), np.random.default_rng(0)
    plain, shuffled = UplinkScheduler(scenario.uplink, 0), UplinkScheduler(scenario.uplink, 0)
    while report := radio.observe():
        ues, order = report.ues, rng.permutation(20)
        cross_db = ues.cross_inr_db.reshape(5, 3)[order[order < 5]].ravel()
        mixed = UeReports(ues.ue_id[order], ues.backlog_bytes[order], ues.snr_db[order], ues.cell[order], cross_db)
        radio.apply(grants := plain.schedule(report))
        assert (
            shuffled.schedule(SlotReport(report.slot, mixed, report.backhaul_backlog_bytes, report.feedback)) == grants
        )


def test_priorities_rank_granted_then_waiting_then_empty():
    ues = UeReports([9, 3, 5, 7], [0, 5000, 90_000, 20_000], [9, 9, 9, 9])
    grants = scheduler(priorities=True).schedule(SlotReport(0, ues))
    empty, short, granted, longer = grants.priorities
    assert grants.ue_id.tolist() == [5]
    assert 0 == empty < short < longer < 1 < granted


@pytest.mark.parametrize("policy", ["lookahead", "olius"])
def test_an_attach_storm_leaves_nothing_behind(policy):
    cell, sizes = scheduler(policy=policy), []
    for slot in range(600):
        grants = cell.schedule(SlotReport(slot, UeReports(range(20 * slot, 20 * slot + 30), [9000] * 30)))
        cell.feedback(outcome(slot, grants))
        if slot in (10, 599):
            sizes.append(sum(array.nbytes for array in cell.save().values()))
    assert sizes[0] == sizes[1]
    assert cell.stats().policy_faults_total == 0


@pytest.mark.parametrize("policy", ["lookahead", "olius"])
@pytest.mark.slow
def test_ues_that_keep_changing_id_are_served_from_what_their_cell_has_learned(policy):
    scenario = load_scenario("busy").updated(slots=5000, uplink={"policy": policy})
    steady, renamed = (run_uplink(scenario.updated(faults={"id_change_ms": ms})).figures for ms in (None, 4000))
    assert renamed["mean_delay_ms"] < 1.1 * steady["mean_delay_ms"]


def test_slow_mode_takes_one_decision_for_many_slots():
    scenario = load_scenario("slow-cell").override(slots=6000)
    ours, equal = (run_uplink(scenario.override(policy)) for policy in ("lookahead", "equal-share"))
    assert ours.loop["slots"] == 6000 / scenario.uplink.slots_per_decision < 1000
    assert ours.figures["mean_delay_ms"] < 1.03 * equal.figures["mean_delay_ms"]


def test_estimated_delay_is_close_to_the_delay_per_packet():
    scenario = load_scenario("busy").updated(slots=3000, warmup_slots=0, faults={"measured_delay": False})
    with hetric.Controller() as controller:
        figures = run_uplink(scenario, controller).figures
        [cells] = (reading.uplink.cells for reading in controller.reading().networks)
    estimate_ms = sum(cell.delay_ms_total for cell in cells) / sum(cell.packets_total for cell in cells)
    assert estimate_ms == pytest.approx(figures["mean_delay_ms"], rel=0.03)
