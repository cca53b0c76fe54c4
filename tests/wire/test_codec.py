"""What the messages carry."""

import math

import hetric
from hetric import SlotReport, UeReports, UplinkFeedback
from support.calls import changed, learned


def test_every_optional_column_crosses_the_wire(controller):
    def run(target):
        target.configure("lab", changed("uplink", priorities=True))
        optional = {"backlog_age_slots": [1, 0, 2], "weight": [1, 3, 1], "snr_age_slots": [0, 4, 1]}
        ues = UeReports([2**64 - 1, 2, 3], [9000, 50_000, 7000], [9, math.nan, 3], [0, 0, 1], [1, 2], **optional)
        applied = hetric.Grants([2], [1], [12], [False], [1000])
        feedback = UplinkFeedback(0, [2], [1000], [35], [1], [2000], applied)
        with target.uplink("lab") as session:
            grants = [
                session.submit(SlotReport(0, ues)),
                session.submit(SlotReport(1, ues, [0, 500], [feedback], 3, 7)),
            ]
        assert len(grants[1].priorities) == 3
        return grants, learned(target, "lab")

    assert run(controller) == run(hetric.Controller())
