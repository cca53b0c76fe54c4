"""What each uplink call gets, in process and from a server."""

import math

import pytest

import hetric
from hetric import Conflict, Disposition, InvalidArgument, Loop, NotFound, SlotReport, UeReports
from hetric.core.leases import ACTIVE_S
from support.calls import CELLS, CONFIG, changed, drive_uplink, learned, outcome, refused, train, ue_reports


@pytest.fixture
def session(lab):
    with lab.uplink("lab") as opened:
        yield opened


def test_one_seed_gives_the_same_answers_through_every_interface(lab):
    reference = hetric.Controller()
    reference.configure("other", CONFIG)
    grants, offers = train(lab, "lab", range(100))
    assert (grants, offers) == train(reference, "other", range(100))
    assert len({tuple(each.ue_id) for each in grants}) > 3
    assert learned(lab, "lab") == learned(reference, "other")


def test_the_last_request_again_gets_the_same_reply_and_teaches_nothing(lab, session):
    first = session.schedule(ue_reports(0))
    report = SlotReport(1, ue_reports(1), feedback=[outcome(0, first)])
    grants, before = session.submit(report), learned(lab, "lab")
    assert session.submit(report) == grants
    assert learned(lab, "lab") == before
    assert lab.get("lab").learner_updates == 1


@pytest.mark.parametrize(("slot", "reason"), [(5, "SLOT_CONFLICT"), (4, "STALE_SLOT")])
def test_a_slot_that_was_served_is_refused_and_the_session_goes_on(session, slot, reason):
    session.schedule(ue_reports(5), slot=5)
    with refused(Conflict, reason):
        session.schedule(ue_reports(6), slot=slot)
    assert len(session.schedule(ue_reports(6)))


def test_a_gap_is_served_and_nothing_is_learned_across_it(lab, session):
    assert all(drive_uplink(session, [0, 1, 2, 10, 11]))
    assert lab.get("lab").learner_updates == 3


def test_each_fate_of_feedback(lab, session):
    grants = [session.schedule(ue_reports(slot)) for slot in range(50)]
    assert lab.get("lab").learner_updates == 0, "feedback that never comes is no sample"
    fates = [session.feedback(outcome(slot, grants[slot % 50])) for slot in (40, 40, 3, 70)]
    assert fates == [Disposition.ACCEPTED, Disposition.DUPLICATE, Disposition.TOO_LATE, Disposition.UNKNOWN_SLOT]
    assert lab.get("lab").learner_updates == 1


@pytest.mark.parametrize(
    ("ues", "field"),
    [
        (UeReports([1, 1], [5, 5], cell=[0, 1]), "ue_id"),
        (UeReports([1, 2], [5, 5], cell=[0, 2]), "cell"),
        (UeReports([1, 2], [5, 5]), "cell"),
        (UeReports([1, 2], [5, 5], cell=[0, 1], cross_inr_db=[1, 2, 3]), "cross_inr_db"),
    ],
)
def test_a_bad_request_names_the_field_and_changes_nothing(lab, session, ues, field):
    grants = session.schedule(ue_reports(0))
    before = learned(lab, "lab")
    with refused(InvalidArgument, match=field):
        session.schedule(ues, feedback=[outcome(0, grants)])
    assert learned(lab, "lab") == before
    assert len(session.schedule(ue_reports(1), slot=1))


@pytest.mark.parametrize("snr_db", [1835, math.inf, -math.inf])
def test_an_impossible_measurement_counts_as_not_measured(controller, snr_db):
    def grants(name, value):
        controller.configure(name, CONFIG)
        with controller.uplink(name) as session:
            return session.schedule(UeReports([1, 2], [9000, 9000], [value, 10], [0, 1]))

    assert grants("impossible", snr_db) == grants("unmeasured", math.nan)


def test_no_ues_or_no_backlog_gets_no_grants(session):
    assert not session.schedule(UeReports())
    assert not session.schedule(UeReports([1], [0], cell=[0]))


def test_an_active_writer_is_replaced_only_on_request_and_is_then_fenced(lab, session):
    session.schedule(ue_reports(0), slot=100)
    with refused(Conflict, "LEASE_HELD"):
        lab.uplink("lab")
    with lab.uplink("lab", take_over=True) as usurper:
        with refused(Conflict, "LEASE_FENCED"):
            session.schedule(ue_reports(1))
        session.close()
        assert len(usurper.schedule(ue_reports(0), slot=0))
    lab.uplink("lab").close()


@pytest.mark.parametrize(("slot_ms", "active_s"), [(20, ACTIVE_S), (5000, 15)])
def test_a_silent_writer_is_replaced_without_asking(slot_ms, active_s):
    now_s = 0.0
    controller = hetric.Controller(clock=lambda: now_s)
    controller.configure("lab", changed("uplink", slot_ms=slot_ms))
    first = controller.uplink("lab")
    now_s = 100
    first.schedule(ue_reports(0))
    now_s += active_s - 0.1
    with refused(Conflict, "LEASE_HELD"):
        controller.uplink("lab")
    now_s += 0.2
    controller.uplink("lab")
    with refused(Conflict, "LEASE_FENCED"):
        first.schedule(ue_reports(1))


def test_each_kind_of_dead_lease_has_its_own_reason(lab):
    report = SlotReport(0, ue_reports(0))
    elsewhere = hetric.Controller()
    elsewhere.configure("lab", CONFIG)
    with refused(Conflict, "LEASE_BEFORE_RESTART"):
        lab.schedule(elsewhere.acquire_lease("lab", Loop.UPLINK)[0], report)
    with refused(NotFound, "UNKNOWN_LEASE"):
        lab.schedule("made up", report)
    with refused(InvalidArgument, "WRONG_LOOP"):
        lab.schedule(lab.acquire_lease("lab", Loop.PRICING)[0], report)
    lease, _ = lab.acquire_lease("lab", Loop.UPLINK)
    lab.release_lease(lease)
    lab.release_lease(lease)
    with refused(Conflict, "LEASE_RELEASED"):
        lab.schedule(lease, report)
    with lab.uplink("lab") as session:
        lab.delete("lab")
        with refused(NotFound, "NETWORK_DELETED"):
            session.submit(report)


def test_a_lease_outlasts_a_change_unless_the_cells_move(lab, session):
    drive_uplink(session, range(5))
    info = lab.configure("lab", changed("uplink", power_price=1), etag=lab.get("lab").etag)
    drive_uplink(session, range(5, 10))
    assert lab.get("lab").learner_updates == 9
    lab.configure("lab", changed("uplink", cells=CELLS[::-1]), etag=info.etag, reset_learning=True)
    with refused(Conflict, "NETWORK_CHANGED"):
        session.schedule(ue_reports(10))


def test_a_change_to_pricing_does_not_disturb_the_uplink(lab, session):
    grants = session.schedule(ue_reports(0))
    lab.configure("lab", changed("pricing", policy="hql"), etag=lab.get("lab").etag)
    with refused(Conflict, "SLOT_CONFLICT"):
        session.schedule(ue_reports(1), slot=0)
    assert session.feedback(outcome(0, grants)) is Disposition.ACCEPTED


def test_a_loop_that_is_not_configured_has_no_lease(controller):
    controller.configure("bare", {})
    for call in (controller.uplink, controller.pricing):
        with refused(Conflict, "LOOP_NOT_CONFIGURED"):
            call("bare")
        with refused(NotFound, "UNKNOWN_NETWORK", "nowhere"):
            call("nowhere")
