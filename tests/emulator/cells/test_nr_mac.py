"""The NR cell's rules, driven by hand. Every slot is an uplink slot unless a test says otherwise."""

import numpy as np
import pytest

from hetric import Grants
from hetric.core.errors import InvalidArgument
from hetric.core.schema import parse
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.world.scenario import UplinkScenario

BLOCK_BYTES = 72
"""144 elements of 4 bits."""


def packet(at_ms, size, **flow):
    traffic = {"kind": "periodic", "period_ms": 1e6, "phase_ms": at_ms, "packet_bytes": size}
    return {"traffic": traffic, **flow}


def cell(ue, *, slots=200, nr=(), uplink=(), errors=0, snr_db=40):
    channel = {"kind": "slow", "min_snr_db": snr_db, "max_snr_db": snr_db, "deviation_db": 0}
    scenario = {
        "slots": slots,
        "warmup_slots": 0,
        "keep_records": True,
        "nr": {"max_element_bits": 4, "request_offset_slots": 0, **dict(nr)},
        "uplink": {"slot_ms": 1, "tdd_pattern": "U", "request_period_ms": 10, **dict(uplink)},
        "faults": {"block_error_rate": errors},
        "ues": [{"channel": channel, **ue}],
    }
    return NrRadio(parse(UplinkScenario, scenario))


def drive(radio, blocks):
    """Gives UE 1 `blocks[slot]`, or that many in every slot. Returns the reports by slot."""
    reports = {}
    while report := radio.observe():
        reports[report.slot] = report
        count = min(blocks.get(report.slot, 0) if isinstance(blocks, dict) else blocks, report.free_blocks[0])
        radio.apply(Grants([1], [count]) if count else Grants())
    return reports


def received(reports):
    columns = ("slot", "size_bytes", "data_bytes", "reported_bytes")
    return [
        (slot, *row)
        for slot, report in reports.items()
        for row in zip(*(getattr(report.received, name).tolist() for name in columns), strict=True)
    ]


def requested(reports):
    return [slot for slot, report in reports.items() if report.ues.scheduling_request[0]]


def test_a_packet_goes_by_request_then_report_then_grant():
    radio = cell(packet(3.25, 1000))
    reports = drive(radio, {18: 1, 25: 20})
    # The request leaves at its occasion in slot 10. It takes 2 slots to decode, and grants are decided 4 ahead.
    assert requested(reports) == [16, 17, 18]
    # 936 bytes are left after the first block, and the 8-bit table's next ceiling is 987.
    assert received(reports) == [(25, 18, 64, 64, 987), (32, 25, 20 * BLOCK_BYTES - 8, 936, 0)]
    ues = reports[28].ues
    assert (ues.backlog_bytes[0], ues.backlog_age_slots[0], ues.block_bytes[0]) == (987, 28 - 19, BLOCK_BYTES)
    result = radio.result()
    assert result.figures["mean_delay_ms"] == 26 - 3.25
    assert result.figures["padding_share"] == pytest.approx((1432 - 936) / BLOCK_BYTES / (200 * 106))


@pytest.mark.parametrize(("at_ms", "carried"), [(4, 100), (4.01, 0)])
def test_a_block_carries_what_came_a_slot_before(at_ms, carried):
    assert received(drive(cell(packet(at_ms, 100)), {5: 9}))[0][3] == carried


def test_only_uplink_slots_are_scheduled_and_a_special_one_carries_its_share():
    radio = cell(packet(0, 5000), slots=20, uplink={"tdd_pattern": "DDDSU", "special_slot_share": 0.25})
    reports = drive(radio, {3: 10, 4: 10})
    assert list(reports) == [3, 4, 8, 9, 13, 14, 18, 19]
    assert [row[2] for row in received(reports)] == [180 - 8, 720 - 8]


def test_standard_reports_follow_their_triggers_and_timers():
    more = {"more_flows": [packet(30, 5000)]}
    radio = cell(packet(0, 1000) | more, nr={"bsr": "standard"})
    reports = drive(radio, {20: 1, 22: 1, 30: 1})
    # A regular report, in the 5-bit table; none; then the periodic one, 10 ms after the first.
    assert [row[4] for row in received(reports)] == [1038, -1, 1038]
    # More data in a busy buffer triggers nothing, so the next request waits for the 80 ms timer.
    assert min(slot for slot in requested(reports) if slot > 30) == 110 + 6


def test_the_prohibit_timer_spaces_requests():
    radio, heard = cell(packet(0, 100), nr={"request_prohibit_ms": 32}), set()
    while radio.observe():
        heard.add(int(radio.ues["request_slot"][0]))
        radio.apply(Grants())
    assert sorted(heard - {0}) == [10, 50, 90, 130, 170]


def test_urgent_data_in_a_busy_ue_asks_again_and_goes_first():
    ue = packet(0, 50_000, buffer=3, name="file") | {"more_flows": [packet(25, 100, buffer=1, deadline_ms=9)]}
    reports = drive(cell(ue, slots=100, nr={"bsr": "standard"}), {20: 1, 40: 1})
    assert requested(reports) == [*range(16, 21), *range(36, 41)]
    block = reports[47].received
    assert (block.group.tolist(), block.data_bytes.tolist()) == ([1, 3], [64, 0])
    buffers = reports[47].buffers
    # Two busy groups make it a long report.
    assert (buffers.backlog_bytes.tolist(), reports[47].ues.backlog_bytes[0]) == ([36, 51836], 36 + 51836)
    np.testing.assert_equal(buffers.deadline_ms, [9, np.nan])


def test_a_guaranteed_rate_is_served_ahead_of_a_greedy_buffer():
    owed = {"name": "owed", "traffic": {"kind": "full"}, "buffer": 2, "guaranteed_kbps": 800}
    radio = cell({"name": "greedy", "traffic": {"kind": "full"}, "more_flows": [owed]}, slots=1000)
    drive(radio, 10)
    rates = {name: figures["throughput_mbps"] for name, figures in radio.result().classes.items()}
    assert rates == pytest.approx({"owed": 0.8, "greedy": 712 * 8e-3 - 0.8}, rel=0.01)


def test_harq_delivers_in_order_and_loses_what_fails_every_round():
    traffic = {"kind": "periodic", "period_ms": 1, "clock_ppm": 0, "phase_ms": 0}
    radio = cell({"traffic": traffic}, slots=3000, errors=0.4, nr={"harq_rounds": 2, "harq_processes": 32})
    reports, result = drive(radio, 2), radio.result()
    blocks, packets, figures = np.array(received(reports)), result.packets(), result.figures
    assert set(blocks[:, 0] - blocks[:, 1]) == {7, 7 + 8}
    assert {int(report.free_blocks[0]) for report in reports.values()} == {104, 106}
    assert figures["drop_rate"] == pytest.approx(0.4**2, abs=0.025)
    done_ms = (packets["arrived_ms"] + packets["delay_ms"])[np.argsort(packets["arrived_ms"])]
    assert (np.diff(done_ms[np.isfinite(done_ms)]) >= 0).all()
    assert figures["arrived_bytes"] == sum(figures[f"{fate}_bytes"] for fate in ("delivered", "queued", "dropped"))


def test_a_ue_with_no_free_process_wastes_its_grant():
    radio = cell({"traffic": {"kind": "full"}}, slots=70, nr={"harq_processes": 2})
    assert [row[1] for row in received(drive(radio, 1))][:6] == [0, 1, 7, 8, 14, 15]


@pytest.mark.parametrize(("snr_db", "least", "most"), [(10, 0.99, 1), (11.55, 0.4, 0.6), (14, 0, 0.001)])
def test_errors_follow_snr_and_a_second_round_combines(snr_db, least, most):
    # MCS 20 carries 3.32 bits, for which Shannon needs 9.54 dB. Half of its blocks fail 2 dB above that.
    link = {"link": "mcs", "min_mcs": 20, "max_mcs": 20}
    radio = cell({"traffic": {"kind": "full"}}, slots=1000, nr=link, snr_db=snr_db)
    blocks = np.array(received(drive(radio, 5)))
    assert least <= np.mean(blocks[:, 0] - blocks[:, 1] > 7) <= most
    assert radio.result().figures["dropped_bytes"] == 0


def test_link_adaptation_holds_its_error_rate():
    fading = {"traffic": {"kind": "full"}, "channel": {"kind": "slow", "min_snr_db": 12, "max_snr_db": 12}}
    radio = cell(fading, slots=3000, nr={"link": "mcs", "target_error_rate": 0.1})
    blocks = np.array(received(drive(radio, 20)))
    assert np.mean(blocks[:, 0] - blocks[:, 1] > 7) == pytest.approx(0.1, abs=0.015)


def test_too_much_is_refused_and_a_fallback_slot_says_what_it_applied():
    radio = cell(packet(0, 100) | {"count": 3}, uplink={"max_grants_per_slot": 2})
    for grants, cause in ((Grants([1, 2], [100, 7]), "free blocks"), (Grants([1, 2, 3], [1, 1, 1]), "max_grants")):
        with pytest.raises(InvalidArgument, match=cause):
            radio.apply(grants)
    while radio.slot <= 16:
        radio.apply(None)
    (feedback,) = radio.observe().feedback
    assert (feedback.slot, feedback.applied.resource_blocks.tolist()) == (16, [8, 8])  # 512 bytes each.
