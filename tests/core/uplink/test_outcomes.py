"""What the scheduler takes from feedback: applied grants, totals under churn, and the delay figures."""

import math

import numpy as np
import pytest

import hetric
from hetric import Disposition, Grants, SlotReport, UeReports, UplinkConfig, UplinkFeedback
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.scenarios import load_scenario
from support.calls import outcome

SNR_DB = 10 * math.log10(3.001)
"""Carries 2 bit/s/Hz, which is 50,000 bytes in a slot."""
TWO_CELLS = [{"name": "east"}, {"name": "west"}]


def scheduler(policy_class=None, **settings):
    return UplinkScheduler(UplinkConfig(**settings), 0, policy_class)


@pytest.mark.parametrize("name", ["busy", "faulty-cell"])
def test_grants_applied_as_issued_change_nothing(name):
    scenario = load_scenario(name).override(slots=300)
    radio, issued = EmulatedRadio(scenario), {}
    plain, told = (UplinkScheduler(scenario.uplink, 0) for _ in range(2))
    while report := radio.observe():
        issued[report.slot] = plain.schedule(report)
        for feedback in report.feedback:
            feedback.applied = issued[feedback.slot]
        assert told.schedule(report) == issued[report.slot]
        for feedback in report.feedback:
            feedback.applied = None
        radio.apply(issued[report.slot])
    assert told.stats() == plain.stats()


@pytest.mark.parametrize("sized", [True, False])
def test_a_dead_ue_is_rested_when_feedback_says_what_was_applied(sized):
    cell, blocks = scheduler(resource_blocks=50, packet_bytes=1), np.zeros(3)
    for slot in range(600):
        grants = cell.schedule(SlotReport(slot, UeReports([1, 2], [250_000, 20_000], [20, 10])))
        blocks[grants.ue_id] += grants.resource_blocks * (slot >= 100)
        delivered = grants.expected_bytes * (grants.ue_id == 2)
        cell.feedback(UplinkFeedback(slot, grants.ue_id, delivered, applied=grants if sized else Grants(grants.ue_id)))
    assert blocks[1] / blocks.sum() < 0.02


@pytest.mark.parametrize(("real_bytes", "expected_bytes"), [(10_000, 50_000), (4000, 20_000)])
def test_a_rate_is_judged_by_the_applied_blocks(real_bytes, expected_bytes):
    cell = scheduler(policy="max-rate", resource_blocks=50, packet_bytes=1, power_limited=False)
    for slot in range(200):
        grants = cell.schedule(SlotReport(slot, UeReports([1], [200_000], [SNR_DB])))
        cell.feedback(UplinkFeedback(slot, [1], [real_bytes], applied=Grants([1], [10])))
    assert grants.expected_bytes.item() == pytest.approx(expected_bytes, rel=0.02)


def test_a_grant_that_was_not_applied_is_neither_a_failure_nor_metered_nor_learned():
    learned = []

    class First(hetric.UplinkPolicy):
        def decide(self, slot):
            slot.grant(0)

        def learn(self, sample):
            learned.append(sample.before[["blocks", "level"]].tolist()[1])

    cell = scheduler(First, max_wait_slots=1000)
    for slot in range(50):
        grants = cell.schedule(SlotReport(slot, UeReports([1, 2], [200_000] * 2, [SNR_DB] * 2)))
        assert (grants.ue_id.tolist(), grants.expected_bytes.tolist()) == ([1], [50_000])
        cell.feedback(UplinkFeedback(slot, [2], [9000], applied=Grants([2], power_dbm=[15])))
    assert learned == [(1, 1)] * 49
    assert cell.stats().cells[0].power_mw == pytest.approx(10**1.5)


def test_totals_keep_the_feedback_of_ues_that_have_left():
    cell, waiting = scheduler(cells=TWO_CELLS), []
    for slot in range(200):
        due = [waiting.pop(0)] if len(waiting) >= 4 else []
        grants = cell.schedule(SlotReport(slot, UeReports([slot // 3], [9000], [SNR_DB], [1]), feedback=due))
        waiting.append(UplinkFeedback(slot, grants.ue_id, grants.expected_bytes, dropped_bytes=[7]))
    for feedback in waiting:
        assert cell.feedback(feedback) is Disposition.ACCEPTED
    east, west = cell.stats().cells
    assert (west.delivered_bytes_total, west.dropped_bytes_total, west.grants_total) == (200 * 9000, 200 * 7, 200)
    assert (west.delay_ms_total / west.packets_total, east.delivered_bytes_total) == (20, 0)


@pytest.mark.parametrize("gap_slots", [0, 1])
def test_a_ue_that_keeps_changing_id_is_still_granted_within_the_bound(gap_slots):
    cell, waited, grants = scheduler(policy="max-rate", max_wait_slots=40), 0, Grants()
    for slot in range(400):
        weak = [100 + slot // 5] * (slot % 5 >= gap_slots)
        ues = UeReports([1, *weak], [200_000] * (1 + len(weak)), [20, 0][: 1 + len(weak)])
        grants = cell.schedule(SlotReport(slot, ues, feedback=[outcome(max(slot - 1, 0), grants)]))
        waited = 0 if grants.ue_id[0] >= 100 else waited + len(weak)
        assert waited <= 40


@pytest.mark.parametrize(("packets", "expected"), [(None, 6 * 50), ([30], 30 * 50)])
def test_a_byte_streams_packets_are_not_its_bytes(packets, expected):
    cell = scheduler(packet_bytes=1)
    for slot in range(50):
        cell.schedule(SlotReport(slot, UeReports([1], [12_000], [SNR_DB])))
        cell.feedback(UplinkFeedback(slot, [1], [6000], packets=packets))
    [stats] = cell.stats().cells
    assert stats.packets_total == pytest.approx(expected)
    assert stats.delay_ms == pytest.approx(2 * 20)  # By Little's law: two slots' worth is queued.


def test_an_outage_shows_as_delay():
    cell = scheduler()
    for slot in range(600):
        cell.schedule(SlotReport(slot, UeReports([1], [9000], [SNR_DB])))
        cell.feedback(UplinkFeedback(slot, [1], [9000], [20]) if slot < 100 else UplinkFeedback(slot))
    assert cell.stats().cells[0].delay_ms == 500 * 20


def test_impossible_delays_and_packet_counts_are_ignored_and_counted():
    cell, absurd = scheduler(), {3: (1e9, 5), 4: (-1, 5), 5: (math.inf, 5), 6: (math.nan, 5), 7: (20, 2**32 - 1)}
    for slot in range(20):
        cell.schedule(SlotReport(slot, UeReports([1], [5000], [SNR_DB])))
        delay_ms, packets = absurd.get(slot, (20, 5))
        cell.feedback(UplinkFeedback(slot, [1], [5000], [delay_ms], [packets]))
    stats = cell.stats()
    assert (stats.cells[0].delay_ms_total, stats.ignored_measurements_total) == (16 * 5 * 20, 4)
