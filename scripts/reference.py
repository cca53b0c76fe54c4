"""Writes schemas/ and the tables of docs/configuration.md from the pydantic models. Run it after changing a model."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from hetric.bridges.config import EdgericConfig, SrsranConfig
from hetric.core.config import NetworkFile
from hetric_emulator.pricing.joint import JointScenario
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.world.scenario import UplinkScenario

ROOT = Path(__file__).resolve().parents[1]
MARKER = "<!-- scripts/reference.py writes everything below this line. -->"
DOCUMENTED = {"Network": NetworkFile, "Uplink scenario": UplinkScenario, "Pricing scenario": PricingScenario}
OTHERS = {"srsran-bridge": SrsranConfig, "edgeric-bridge": EdgericConfig, "both-loops-scenario": JointScenario}

Schema = dict[str, Any]
_TYPES = {"boolean": "true or false", "integer": "whole number", "string": "text"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def schema_of(model: type[BaseModel]) -> Schema:
    # Versions of pydantic differ in whether a whole bound is written 1 or 1.0.
    schema = json.loads(json.dumps(model.model_json_schema()), parse_float=_whole_if_possible)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _whole_if_possible(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)


def _number(value: float) -> str:
    return f"{value:,}" if abs(value) >= 10_000 else f"{value:g}"


class Reference:
    """A table for each model, headed by the key under which the model first appears."""

    def __init__(self) -> None:
        self.sections: list[str] = []
        self._headings: dict[str, str] = {}
        self._definitions: Schema = {}

    def add(self, title: str, schema: Schema) -> None:
        self._definitions = schema["$defs"]
        self._table(f"## {title}", "", schema)

    def _table(self, heading: str, path: str, schema: Schema) -> None:
        position = len(self.sections)
        self.sections.append("")
        lines = [heading, "", *([schema["description"], ""] if "description" in schema else [])]
        lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
        for key, field in schema["properties"].items():
            default = "required" if key in schema.get("required", ()) else _default(field)
            meaning = field.get("description", "Picks this table." if key == "kind" else "")
            cells = (f"`{key}`", self._value(field, f"{path}.{key}".lstrip(".")), default, meaning)
            lines.append(f"| {' | '.join(' '.join(cell.split()).replace('|', '&#124;') for cell in cells)} |")
        self.sections[position] = "\n".join(lines)

    def _link(self, reference: str, path: str) -> str:
        name = reference.rpartition("/")[2]
        definition = self._definitions[name]
        tag = " or ".join(_words(definition["properties"].get("kind", {})))
        if name not in self._headings:
            heading = f"{path} ({tag})" if tag else path
            self._headings[name] = f"{heading} of a pricing scenario" if heading in self._headings.values() else heading
            self._table(f"### {self._headings[name]}", path, definition)
        anchor = "".join(char for char in self._headings[name].replace(" ", "-") if char.isalnum() or char in "-_")
        return f"[{tag or 'mapping'}](#{anchor})"

    def _value(self, field: Schema, path: str) -> str:
        if "$ref" in field:
            return self._link(field["$ref"], path)
        if members := field.get("anyOf") or field.get("oneOf"):
            return " or ".join(self._value(member, path) for member in members)
        if words := _words(field):
            return ", ".join(f"`{word}`" for word in words)
        if field["type"] == "array":
            item = field.get("items") or field["prefixItems"][0]
            most = field.get("maxItems")
            size = "" if most is None else f" of {most}" if most == field.get("minItems") else f" of up to {most}"
            return f"list{size}: {self._value(item, path)}"
        if field["type"] == "object":
            return "mapping"
        bounds = ", ".join(f"{sign} {_number(field[bound])}" for bound, sign in _BOUNDS.items() if bound in field)
        return f"{_TYPES.get(field['type'], field['type'])} {bounds}".strip()


def _words(field: Schema) -> list[str]:
    return list(field.get("enum", [field["const"]] if "const" in field else []))


def _default(field: Schema) -> str:
    if "default" not in field:
        return "empty"
    text = json.dumps(field["default"])
    return f"`{text}`" if len(text) <= 40 else "see `schemas/`" if "$ref" not in field else "its defaults"


def generated() -> dict[Path, str]:
    """What each generated file should hold."""
    models = {title.lower().replace(" ", "-"): model for title, model in DOCUMENTED.items()} | OTHERS
    files = {
        ROOT / "schemas" / f"{name}.schema.json": json.dumps(schema_of(model), indent=2) + "\n"
        for name, model in models.items()
    }
    reference = Reference()
    for title, model in DOCUMENTED.items():
        reference.add(title, schema_of(model))
    both = schema_of(JointScenario)
    own = {key: field for key, field in both["properties"].items() if key not in UplinkScenario.model_fields}
    reference.add("Scenario with both loops", both | {"properties": own})
    page = ROOT / "docs" / "configuration.md"
    introduction = page.read_text(encoding="utf-8").partition(MARKER)[0]
    return files | {page: "\n\n".join([introduction + MARKER, *reference.sections]) + "\n"}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
