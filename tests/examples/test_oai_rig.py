"""The parts of the OAI rig that need no OAI."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rig(monkeypatch):
    folder = Path(__file__).resolve().parents[2] / "examples/oai"
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module
    for path in folder.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_milenage_gives_the_first_test_set_of_ts_35_208(rig):
    pytest.importorskip("cryptography")
    keys = rig("keys")
    sim = keys.Sim(bytes.fromhex("465b5ce8b199b49faa5f0a2ee238a6bc"), bytes.fromhex("cd63cb71954a9f4e48a5994e37a02baf"))
    got = keys.milenage(sim, *map(bytes.fromhex, ("23553cbe9637a89d218ae64dae47bf35", "ff9bb4d0b607", "b9b9")))
    assert [value.hex() for value in got] == [
        "4a9ffac354dfafb3",
        "b40ba9a3c58b2a05bbf0d987b21bf8cb",
        "f769bcd751044604127672711c6d3441",
        "aa689c648370",
    ]


def test_a_longer_run_starts_with_the_same_traffic(rig):
    traffic = rig("traffic")
    short, long = traffic.births(traffic.FRAMES, 3, 1), traffic.births(traffic.FRAMES, 3, 100)
    assert np.array_equal(short, long[: len(short)])
    assert np.diff(long[:, 0]).mean() == pytest.approx(33_300, abs=5)
    assert np.diff(long[:, 0]).std() == pytest.approx(2000 * (2 / 3) ** 0.5, rel=0.05)
    assert long[:, 1].std() == pytest.approx(0.105 * 15_000, rel=0.05)


def test_figures_of_a_run_worked_out_by_hand(rig, tmp_path):
    analysis = rig("analysis")
    (tmp_path / "events").write_text(
        "packet 1008 2 0 100\n"
        "packet 1008 3 0 700\npacket 1018 3 0 700\n"
        "packet 1019 3 1 700\n"  # Half a frame.
        "packet 1009 4 -1 1250\npacket 1029 4 -1 1250\n"
        "block 1008 7 1 20 106 13 6000 3000 0\nblock 1009 7 0 20 106 13 6000 0 -1\n"
        "answer 1008 1 100\nanswer 1009 0 500\npack"
    )
    births = {2: np.array([[1000, 100], [10_000, 100]]), 3: np.array([[500, 1400], [6000, 1400]])}
    figures = analysis.measure(analysis.read_events(tmp_path / "events", 1000), births, 0, 0.01)
    assert (figures["packets_ms"], figures["frames_ms"], figures["lost"]) == (3.5, 9, 1)
    assert (figures["bulk_mbps"], figures["failed_percent"], figures["late_percent"]) == (1, 50, 50)
    assert figures["padding_percent"] == pytest.approx(100 * 6.5 / 58, abs=0.01)
