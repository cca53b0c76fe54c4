"""The local transport's encoding of slots and grants."""

import random
import struct

import pytest

from hetric import Grants, HetricError, SlotReport, UeReports
from hetric.wire import tables
from support.local import decoded, full_report


def test_a_slot_is_laid_out_as_the_manual_says():
    report = SlotReport(7, UeReports([5], [900], scheduling_request=[True]), fallback_slots=2, free_blocks=[50])
    heads = struct.pack("<12I", 1, 0b1000000000011, 0, 1, 0, 1, 1, 1, 0, 0, 0, 0)
    body = struct.pack("<QQfHH", 7, 2, 0, 0, 0) + heads + struct.pack("<QI?3xI4x", 5, 900, True, 50)
    assert tables.slot_frame(report) == struct.pack("<IHH", len(body), 3, 1) + body


def test_every_column_survives():
    assert decoded(tables.slot_frame(full_report())) == full_report()
    grants = Grants([1, 2**63, 3], [4, 5, 6], [7, 8, 9], [True, False, True], [10, 11, 12], [0.5] * 5)
    assert tables.read_grants(bytearray(tables.grants_frame(9, grants)[8:])) == (9, grants)


def test_a_retry_is_known_whichever_way_it_comes():
    first, again, other = (decoded(tables.slot_frame(full_report(slot))) for slot in (9, 9, 10))
    assert first.content() == again.content() == full_report(9).content() == first.content()
    assert first.content() != other.content() and full_report(10).content() != first.content()


def test_a_reader_that_reuses_its_views_shows_each_frame_as_it_is():
    buffer, draw = bytearray(4096), random.Random(1)
    reader = tables.SlotReader(buffer)
    for slot in range(300):
        report, rows = full_report(slot), draw.randrange(3)
        report.ues = UeReports(draw.sample(range(99), rows), draw.sample(range(99), rows))
        report.feedback = draw.choices(report.feedback, k=draw.randrange(4))
        frame = tables.slot_frame(report)
        buffer[: len(frame)] = frame
        assert reader.read(len(frame)) == report


@pytest.mark.parametrize("read", [decoded, lambda frame: tables.read_grants(frame[8:])])
def test_damaged_frames_are_read_or_refused(read):
    whole = tables.slot_frame(full_report()) if read is decoded else tables.grants_frame(1, Grants(*[[1]] * 6))
    draw, refused = random.Random(2), 0
    for _ in range(500):
        frame = bytearray(whole[: draw.choice([len(whole), draw.randrange(8, len(whole))])])
        frame[draw.randrange(min(len(frame), draw.choice([80, 9999])))] = draw.choice([0, 1, 255, draw.randrange(256)])
        try:
            read(frame)
        except HetricError:
            refused += 1
    assert 200 < refused < 450
