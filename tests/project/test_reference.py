import json
import runpy
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
BUNDLED = sorted(path for path in Path(str(files("hetric_emulator") / "bundled")).glob("*.yaml"))


def validator(name):
    return jsonschema.Draft202012Validator(json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text()))


def test_the_schemas_and_the_reference_are_current():
    generated = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["generated"]()
    stale = [path.name for path, content in generated.items() if path.read_text(encoding="utf-8") != content]
    assert not stale, "run `python scripts/reference.py`"


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.stem)
def test_bundled_scenarios_fit_their_schema(path):
    scenario = yaml.safe_load(path.read_text())
    kind = "uplink" if "pricing" not in scenario else "both-loops" if "ues" in scenario else "pricing"
    validator(f"{kind}-scenario").validate(scenario)


def test_the_network_schema_refuses_what_the_controller_refuses():
    network = validator("network")
    assert network.is_valid({"name": "lab", "uplink": {"slot_ms": 1}})
    for uplink in ({"slot": 1}, {"slot_ms": 0}, {"cells": []}):
        assert not network.is_valid({"name": "lab", "uplink": uplink})
