"""What a lease remembers through changes and restarts."""

import pytest

import hetric
from hetric import Conflict, Disposition, Loop, PricingFeedback, SlotReport
from support.calls import CELLS, CONFIG, changed, outcome, refused, station_reports, ue_reports


def test_a_fence_outlasts_restarts_for_a_client_that_remembers_nothing(tmp_path):
    crashed = hetric.Controller(tmp_path)
    crashed.configure("lab", CONFIG)
    leases = {loop: [crashed.acquire_lease("lab", loop, take_over=True)[0] for _ in range(2)] for loop in Loop}
    crashed._archive.close()  # With no last checkpoint.
    for _ in range(2):
        with hetric.Controller(tmp_path) as controller:
            for place, reason in enumerate(("LEASE_FENCED", "LEASE_BEFORE_RESTART")):
                with refused(Conflict, reason):
                    controller.schedule(leases[Loop.UPLINK][place], SlotReport(0, ue_reports(0)))
                with refused(Conflict, reason):
                    controller.report_pricing(leases[Loop.PRICING][place], PricingFeedback(0, 1))


def test_a_session_remembers_a_fence_that_a_controller_with_no_state_forgets():
    first, second = hetric.Controller(), hetric.Controller()
    for controller in (first, second):
        controller.configure("lab", CONFIG)
    session = first.uplink("lab")
    first.uplink("lab", take_over=True)
    for session._api in (first, second):
        with refused(Conflict, "LEASE_FENCED"):
            session.schedule(ue_reports(0))


@pytest.mark.parametrize(
    ("cells", "reason"), [(CELLS[::-1], "NETWORK_CHANGED"), ([*CELLS, {"name": "new"}], "LEASE_BEFORE_RESTART")]
)
def test_a_writer_is_told_of_cells_that_moved_during_a_restart(tmp_path, cells, reason):
    with hetric.Controller(tmp_path) as controller:
        controller.declare("lab", CONFIG)
        lease, _ = controller.acquire_lease("lab", Loop.UPLINK)
    with hetric.Controller(tmp_path) as controller:
        controller.declare("lab", changed("uplink", cells=cells))
        with refused(Conflict, reason):
            controller.schedule(lease, SlotReport(0, ue_reports(0)))


def test_a_pricing_session_refuses_slot_numbers_that_wrap(lab):
    with lab.pricing("lab") as session:
        for slot in (0, 99, 100):
            session.report(station_reports(session.offer), slot=slot)
        for slot in (0, 99):
            with refused(Conflict, "STALE_SLOT"):
                session.report(station_reports(session.offer), slot=slot)
        session.report(station_reports(session.offer), slot=98)
    assert lab.get("lab").learner_updates == 4 * 3


@pytest.mark.parametrize("change", [changed("uplink", max_wait_slots=99), changed("pricing", silent_slots=7)])
def test_calls_repeated_after_a_change_are_not_learned_again(change):
    controller = hetric.Controller()
    etag = controller.configure("lab", CONFIG).etag
    (radio, _), (station, offer) = (controller.acquire_lease("lab", loop) for loop in Loop)
    report = PricingFeedback(0, offer.price.epoch, station_reports(offer))
    controller.report_pricing(station, report)
    slots = [SlotReport(slot, ue_reports(slot)) for slot in range(3)]
    grants = [controller.schedule(radio, slot) for slot in slots]
    controller.report_uplink(radio, outcome(0, grants[0]))
    controller.configure("lab", change, etag=etag)

    assert controller.report_pricing(station, report)[0] is Disposition.DUPLICATE
    assert controller.schedule(radio, slots[2]) == grants[2]
    with refused(Conflict, "STALE_SLOT"):
        controller.schedule(radio, slots[1])
    fates = [controller.report_uplink(radio, outcome(slot, grants[slot])) for slot in (0, 1)]
    assert fates == [Disposition.DUPLICATE, Disposition.ACCEPTED]
    assert controller.get("lab").learner_updates == 3 + 2
