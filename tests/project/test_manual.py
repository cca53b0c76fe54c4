"""The manual's tables stay in step with the code."""

import re
from pathlib import Path

import hetric
from hetric.metrics import ControllerCollector, ServerCollector

ROOT = Path(__file__).parents[2]


def test_every_guarantee_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert named
    assert named <= set(re.findall(r"def (test_\w+)", sources))


def test_exactly_the_metrics_that_exist_are_listed():
    families = [*ControllerCollector(hetric.Controller()).collect(), *ServerCollector(lambda: (0, {})).collect()]
    rows = (row for row in (ROOT / "docs/metrics.md").read_text().splitlines() if row.startswith("| `"))
    listed = {name for row in rows for name in re.findall(r"`(hetric_\w+)`", row)}
    assert listed == {family.name + "_total" * (family.type == "counter") for family in families}
