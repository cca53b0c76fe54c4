"""What the C library sends and counts, against a server that the test answers for."""

import struct
import time

import pytest

from hetric import Grants, Receptions, SlotReport, UeReports, UplinkFeedback
from hetric.wire import frames
from support.local import full_report
from support.server import wait_until

pytestmark = pytest.mark.external


def report(slot, blocks=(), **others):
    received = Receptions(blocks, [1] * len(blocks), [9] * len(blocks), [5] * len(blocks))
    return SlotReport(slot, UeReports([1], [100]), received=received, **others)


def admit(mock, handle):
    """The server's end, once the handle has its lease, and whether it asked to take over."""
    handle.connect(0)
    end = mock.accept()
    kind, body = end.read()
    assert kind == frames.OPEN
    end.write(frames.END)
    assert handle.connect() == "ok"
    return end, struct.unpack_from("<I", body)[0]


@pytest.fixture
def pair(mock, open_handle):
    handle = open_handle(mock.path, max_in_flight=3, max_cells=2)
    return handle, admit(mock, handle)[0]


def test_every_column_arrives(pair):
    handle, end = pair
    assert handle.submit(full_report()) == "ok"
    heard = end.read_slot()
    assert heard == full_report()
    assert heard.input_age_ms == 1.5


def test_slots_in_flight_each_get_their_own_answer(pair):
    handle, end = pair
    assert [handle.submit(report(slot)) for slot in (4, 9, 14, 19)] == ["ok", "ok", "ok", "late"]
    assert handle.call("poll", 4) == "pending"
    end.grant(4, 41), end.refuse("INVALID_ARGUMENT: ues.weight"), end.grant(14, 43, 44)
    assert handle.call("poll", 14) == "ok"
    taken = [handle.take(slot) for slot in (4, 9, 14, 19)]
    assert [(status, grants["ue_id"]) for status, grants in taken] == [
        ("ok", [41]),
        ("refused", []),
        ("ok", [43, 44]),
        ("late", []),
    ]
    assert handle.problem == "INVALID_ARGUMENT: ues.weight"


def test_a_fallback_is_counted_once_and_its_late_grants_are_disowned(pair):
    handle, end = pair
    for slot in range(3):
        handle.submit(report(slot))
        end.read_slot()
    assert [handle.take(slot, 0)[0] for slot in (1, 1, 0)] == ["late", "invalid", "invalid"]
    handle.applied(1, ue_id=[1], resource_blocks=[5])
    end.grant(0, 1), end.grant(1, 1), end.grant(2, 1)
    assert handle.take(2)[0] == "ok"
    handle.submit(report(3)), handle.submit(report(4))
    first, second = end.read_slot(), end.read_slot()
    assert (first.fallback_slots, second.fallback_slots, handle.counts.fallback, handle.counts.served) == (2, 0, 2, 1)
    assert first.feedback == [UplinkFeedback(1, applied=Grants([1], [5])), UplinkFeedback(0, applied=Grants())]
    assert not second.feedback


def test_a_fallback_slots_outcome_is_not_credited_to_the_controller(pair):
    handle, end = pair
    handle.submit(report(1, feedback=[UplinkFeedback(0)])), handle.take(1, 0)
    handle.submit(report(2)), handle.submit(report(3, feedback=[UplinkFeedback(1, [1], [70])]))
    assert [end.read_slot().feedback for _ in range(3)][1:] == [[], [UplinkFeedback(1, [1], [70], applied=Grants())]]


def test_what_could_not_be_sent_goes_with_the_next_slot(mock, open_handle):
    handle = open_handle(mock.path)
    for slot in range(5):
        assert (handle.submit(report(slot, [slot])), handle.take(slot)[0]) == ("unavailable", "unavailable")
        handle.applied(slot, ue_id=[1], expected_bytes=[slot])
    end, _ = admit(mock, handle)
    handle.submit(report(5))
    heard = end.read_slot()
    assert (heard.fallback_slots, heard.received.slot.tolist()) == (5, [0, 1, 2, 3, 4])
    assert [each.applied.expected_bytes[0] for each in heard.feedback] == [0, 1, 2, 3, 4]
    assert (handle.counts.lost_receptions, handle.counts.lost_feedback) == (0, 0)


def test_a_long_outage_keeps_the_newest_and_counts_the_rest(mock, open_handle):
    handle = open_handle(mock.path)
    for slot in range(600):
        handle.submit(report(slot, range(10 * slot, 10 * slot + 10)))
        handle.applied(slot)
    end, _ = admit(mock, handle)
    handle.submit(report(600))
    heard, counts = end.read_slot(), handle.counts
    assert 0 < counts.lost_receptions < 6000 and 0 < counts.lost_feedback < 600
    assert heard.received.slot.tolist() == list(range(counts.lost_receptions, 6000))
    assert [each.slot for each in heard.feedback] == list(range(counts.lost_feedback, 600))


def test_a_refused_slots_fallbacks_are_sent_again_and_its_receptions_are_counted_as_lost(pair):
    handle, end = pair
    handle.submit(report(0)), handle.take(0, 0), handle.submit(report(1, [0, 0]))
    end.grant(0), end.refuse("INVALID_ARGUMENT: no")
    handle.take(1), handle.submit(report(2))
    assert [end.read_slot().fallback_slots for _ in range(3)] == [0, 1, 2]
    assert handle.counts.lost_receptions == 2


def test_a_server_that_reads_nothing_never_blocks_the_caller(mock, open_handle):
    handle = open_handle(mock.path, max_ues=4096, max_in_flight=256)
    end, _ = admit(mock, handle)
    ues = UeReports(range(4096), range(4096))
    statuses = [handle.submit(SlotReport(slot, ues)) for slot in range(60)]
    assert statuses[0] == "ok" and statuses[-1] == "late"
    for slot in range(statuses.count("ok")):
        handle.call("poll", 0), handle.submit(SlotReport(100 + slot, UeReports()))
        assert end.read_slot() == SlotReport(slot, ues)


def test_it_takes_over_only_once_and_stays_out_when_fenced(mock, open_handle):
    handle = open_handle(mock.path, take_over=1)
    end, took_over = admit(mock, handle)
    handle.submit(report(0)), handle.submit(report(1))
    end.refuse("NETWORK_DELETED: its network was deleted")
    assert [handle.take(slot)[0] for slot in (0, 1)] == ["refused", "unavailable"]
    wait_until(lambda: handle.connect(0) and mock.has_caller())
    end, took_over_again = admit(mock, handle)
    assert (took_over, took_over_again, handle.counts.connections, handle.problem) == (1, 0, 2, "")
    handle.submit(report(2)), end.refuse("LEASE_FENCED: another writer has taken over"), handle.take(2)
    time.sleep(0.6)  # Past the pause between attempts.
    assert (handle.connect(), handle.submit(report(3)), mock.has_caller()) == ("refused", "refused", False)


def test_wrong_calls_name_their_cause(mock, open_handle):
    handle = open_handle(mock.path, max_ues=1)
    assert handle.submit(SlotReport(5, UeReports([1, 2], [0, 0]))) == "invalid" and "max_ues" in handle.problem
    assert handle.submit(report(5)) == "invalid" and "later" in handle.problem
    assert (handle.take(5)[0], handle.counts.refused) == ("invalid", 1)
    for options, field in [({"network": ""}, "network"), ({"max_ues": 5000}, "max_ues")]:
        with pytest.raises(ValueError, match=field):
            open_handle(mock.path, **options)
    with pytest.raises(ValueError, match="107 bytes"):
        open_handle(mock.path + "x" * 100)
