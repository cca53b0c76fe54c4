"""Small seeded callers for tests of the controller itself."""

import subprocess

import numpy as np
import pytest
import yaml

from hetric import StationReport, UeReports, UplinkFeedback
from hetric.core.snapshot import decode
from support.server import HETRIC

CELLS = [{"name": "macro", "tier": "macro"}, {"name": "pico", "backhaul_mbps": 80}]
STATIONS = ("a", "b", "c")
CONFIG = {"uplink": {"cells": CELLS}, "pricing": {"stations": [{"name": name} for name in STATIONS]}}


def changed(section, **keys):
    return {**CONFIG, section: {**CONFIG[section], **keys}}


def ue_reports(slot, ue_id=(1, 2, 3, 4, 5, 6)):
    """The same for the same slot, whatever was granted. The first half of the UEs are in the macro cell."""
    random, count = np.random.default_rng(slot), len(ue_id)
    return UeReports(
        ue_id,
        backlog_bytes=1000 * random.integers(1, 60, count),
        snr_db=random.uniform(0, 15, count),
        cell=np.arange(count) >= count // 2,
        cross_inr_db=random.uniform(-5, 10, count // 2),
    )


def outcome(slot, grants):
    return UplinkFeedback(slot, grants.ue_id, grants.expected_bytes)


def drive_uplink(session, slots):
    """Every slot's grants. Each is delivered in full."""
    answers = []
    for slot in slots:
        answers.append(session.schedule(ue_reports(slot), slot=slot))
        session.feedback(outcome(slot, answers[-1]))
    return answers


def station_reports(offer, slot=0):
    random = np.random.default_rng(slot)
    return [
        StationReport(name, fraction, 2 * fraction, 1 - fraction, *random.normal((8, 6), 0.5))
        for name, fraction in sorted(offer.licensed_fraction.items())
    ]


def drive_pricing(session, slots):
    return [session.report(station_reports(session.offer, slot), slot=slot) for slot in slots]


def train(controller, name, slots=range(40)):
    """Runs both loops, each under a new lease, and returns all the answers."""
    with controller.uplink(name, take_over=True) as uplink, controller.pricing(name, take_over=True) as pricing:
        return drive_uplink(uplink, slots), drive_pricing(pricing, slots)


def refused(kind, reason=None, match=None):
    return pytest.raises(kind, match=match, check=lambda error: reason in (None, error.reason))


def learned(controller, name):
    """All of a network's state, as something to compare."""
    saved = decode(controller.export_network(name))
    return {
        (loop, key): array.tobytes() for loop, state in saved.learned.items() for key, array in state.arrays.items()
    }


def run_hetric(*arguments, **options):
    return subprocess.run([*HETRIC, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def assert_one_line_refusal(result, *words):
    """Apart from the server's own log lines."""
    (line,) = (line for line in result.stderr.splitlines() if not line.startswith("{"))
    assert result.returncode == 2
    assert line.startswith("error: ")
    assert all(word in line for word in words), line


def write_network(path, config, name="lab"):
    path.write_text(yaml.safe_dump({"name": name, **config}))
    return path
