"""Large pricing messages, against protobuf's own field-by-field reading and writing."""

import math

import numpy as np
import pytest

from hetric.core.pricing.reports import Offer, Price, PricingFeedback, StationReport
from hetric.v1 import controller_pb2 as pb
from hetric.wire import codec

NAMES = [f"sbs-é{number}" for number in range(40)]


def reports(seed, kept=range(5)):
    rows = np.random.default_rng(seed).random((len(NAMES), 5)).tolist()
    rows = [[value if at in kept else None for at, value in enumerate(row)] for row in rows]
    return [StationReport(name, *row) for name, row in zip(NAMES, rows, strict=True)]


ODDITIES = {
    "none": lambda each: each,
    "zeros": lambda each: each._replace(licensed_fraction=0.0, licensed_rate=0.0),
    "infinite": lambda each: each._replace(licensed_rate=-math.inf),
    "absent": lambda each: each._replace(unlicensed_rate=None),
    "swapped": lambda each: each._replace(unlicensed_rate=None, licensed_snr_db=3.0),
    "renamed": lambda each: each._replace(station=each.station.upper()),
}


@pytest.mark.parametrize("kept", [range(5), range(3)], ids=["both", "rates"])
@pytest.mark.parametrize("oddity", ODDITIES)
def test_reports_cross_whole_whatever_came_before(kept, oddity):
    for slot in range(125, 131):
        sent = reports(slot, kept)
        sent[7] = ODDITIES[oddity if slot in (127, 128) else "none"](sent[7])
        plain = pb.PricingFeedback(slot=slot, epoch=2, reports=[pb.StationReport(**each._asdict()) for each in sent])
        assert codec.pricing_feedback(plain).reports == sent
        codec.put_pricing_feedback(written := pb.PricingFeedback(), PricingFeedback(slot, 2, sent))
        assert written == plain


def test_an_offer_crosses_whole():
    for seed in range(3):
        fractions = dict(zip(NAMES, [0.0, *np.random.default_rng(seed).random(len(NAMES) - 1).tolist()], strict=True))
        codec.put_offer(written := pb.Offer(), Offer(Price(0.5, 3, False), fractions))
        assert written == pb.Offer(price=pb.Price(value=0.5, epoch=3), licensed_fraction=fractions)
