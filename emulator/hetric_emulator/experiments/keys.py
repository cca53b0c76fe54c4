"""Changes any key of a scenario by its dotted name, as `--set` and `--sweep` do."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.schema import Unquoted, parse
from hetric.core.spelling import folded, shown, suggestion
from hetric_emulator.compare import MAX_RUNS, Experiment, value_text
from hetric_emulator.runs import Scenario
from hetric_emulator.world.scenario import UplinkScenario

_NUMBER = r"(-?\d{1,12}(?:\.\d{1,12})?)"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?::{_NUMBER})?")
_MAX_TEXT_CHARS = 20_000


def read_setting(text: str, option: str = "--set", form: str = "{}") -> tuple[str, Any]:
    """The key and value of `KEY=VALUE`. The value is YAML, whose words are left for their field to read."""

    def words(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: words(item) for key, item in value.items()}
        if isinstance(value, list):
            return [words(item) for item in value]
        return None if value is None or value.lower() in ("null", "~") else Unquoted(value)

    key, _, value = map(str.strip, text.partition("="))
    if not key or not value or len(value) > _MAX_TEXT_CHARS:
        raise InvalidArgument(f"{option}: should be KEY=VALUE, such as uplink.max_padding=0.2, got {shown(text)}")
    try:
        return key, words(yaml.load(form.format(value), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidArgument(
            f"{option}: {key}: {shown(value)} is not YAML: {getattr(error, 'problem', error)}"
        ) from None


def read_sweep(text: str) -> tuple[str, list[Any]]:
    """The key and values of `KEY=A,B,C`. A value `FIRST..LAST:STEP` stands for a range, which includes its end."""
    key, items = read_setting(text, "--sweep", "[{}]")
    if not isinstance(items, list):
        raise InvalidArgument(f"--sweep: {key}: should be values with commas between")
    values = []
    for item in items:
        if not (isinstance(item, str) and (ends := _RANGE.fullmatch(item))):
            values.append(item)
            continue
        first, last, step = map(Decimal, ends.groups("1"))
        if step <= 0 or not 0 <= (last - first) / step < MAX_RUNS:
            raise InvalidArgument(f"--sweep: {key}: {item} should rise, in fewer than {MAX_RUNS} steps above 0")
        values += [Unquoted(f"{(first + at * step).normalize():f}") for at in range(int((last - first) / step) + 1)]
    return key, values


def _label(flow: Mapping[str, Any]) -> str:
    return str(flow["name"] or flow["traffic"]["kind"])


def _steps(data: dict[str, Any], key: str) -> list[str]:
    """A key may leave out its section, if only one has it."""
    steps = re.sub(r"\[(\d+)\]", r".\1", key).split(".")
    if (first := folded(steps[0])) in data:
        return steps
    owners = [name for name, section in data.items() if isinstance(section, dict) and first in section]
    if "ues" in data and any(folded(_label(flow)) == first for flow in _flows(data["ues"])):
        owners.append("ues")
    if len(owners) > 1:
        raise InvalidArgument(f"{key}: is ambiguous; write {' or '.join(f'{owner}.{key}' for owner in owners)}")
    if not owners:
        known = [*data, *(name for section in data.values() if isinstance(section, dict) for name in section)]
        known += map(_label, _flows(data.get("ues", [])))
        raise InvalidArgument(f"{key}: unknown key; {suggestion(first, known)}")
    return [*owners, *steps]


def _flows(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [flow for group in groups for flow in (group, *group["more_flows"])]


def _places(data: dict[str, Any], key: str) -> list[tuple[Any, Any]]:
    """Each container, with the index in it, that the key names. A class's name picks every flow of that class."""
    steps, nodes = _steps(data, key), list[Any]([data])
    for position, step in enumerate(steps):
        is_last, places = position == len(steps) - 1, list[tuple[Any, Any]]()
        for node in nodes:
            if isinstance(node, dict):
                name = step if step in node or "options" in map(folded, steps[:position]) else folded(step)
                if not is_last and name not in node:
                    if "options" not in map(folded, steps[:position]):
                        raise InvalidArgument(f"{key}: unknown key {shown(step)}; {suggestion(step, list(node))}")
                    node[name] = {}
                places.append((node, name))
            elif isinstance(node, list) and step.isdecimal() and int(step[:9]) < len(node):
                places.append((node, int(step)))
            elif "ues" in data and node is data["ues"] and not step.isdecimal():
                places += _class_places(node, step, steps[position + 1 :], key)
            else:
                found = f"a list of {len(node)}" if isinstance(node, list) else value_text(node)
                raise InvalidArgument(f"{key}: {'.'.join(steps[:position])} is {found}, which has no {shown(step)}")
        if is_last:
            break
        nodes = [node[index] for node, index in places]
    return places


def _class_places(groups: list[dict[str, Any]], label: str, rest: list[str], key: str) -> list[tuple[Any, Any]]:
    """A key of a group, such as `count`, picks the whole group when one of its further flows is of the class."""
    places: list[tuple[Any, Any]] = []
    for at, group in enumerate(groups):
        further = [((group["more_flows"], index), flow) for index, flow in enumerate(group["more_flows"])]
        for place, flow in [((groups, at), group), *further]:
            if folded(_label(flow)) == folded(label):
                places.append((groups, at) if rest and folded(rest[0]) in group.keys() - flow.keys() else place)
    if not places:
        known = list(dict.fromkeys(map(_label, _flows(groups))))
        raise InvalidArgument(f"{key}: no class is named {shown(label)}; {suggestion(label, known)}")
    return places


def with_key(scenario: Scenario, key: str, value: object) -> Scenario:
    """A validated copy. `key` is such as `uplink.max_padding`, `max_padding`, `ues[0].count` or `control.count`."""
    before, data = scenario.model_dump(mode="json"), scenario.model_dump(mode="json")
    for node, index in _places(data, key):
        node[index] = value
    if not isinstance(scenario, UplinkScenario):
        return parse(type(scenario), data)
    changes = {name: section for name, section in data.items() if section != before[name]}
    if isinstance(changes.get("nr"), dict) and before["nr"]:
        changes["nr"] = {name: item for name, item in data["nr"].items() if item != before["nr"].get(name)}
    # Files that the value names are found from the working folder.
    return scenario.updated(**changes).found_in(Path(scenario.name.replace("/", "-")))


def key_value(scenario: Scenario, key: str) -> Any:
    node, index = _places(scenario.model_dump(mode="json"), key)[0]
    return node[index]


def sweep(
    scenarios: Sequence[Scenario], values: Mapping[str, Sequence[Any]], policies: Sequence[str] = (), seeds: int = 5
) -> Experiment:
    """An experiment that runs each scenario with every combination of these keys' values."""
    if len(scenarios) * math.prod(map(len, values.values())) * max(len(policies), 1) * seeds > MAX_RUNS:
        raise LimitExceeded(f"scenarios by values by policies by seeds is more than the limit of {MAX_RUNS} runs")
    varied, swept = [], []
    for scenario, combination in product(scenarios, product(*values.values())):
        for key, value in zip(values, combination, strict=True):
            if folded(key.rpartition(".")[2]) == "policy" and "options" not in key:
                raise InvalidArgument(f"{key}: name the policies to compare with --policy")
            scenario = with_key(scenario, key, value)
        varied.append(scenario)
        swept.append({key: _as_read(scenario, key, value) for key, value in zip(values, combination, strict=True)})
    return Experiment(varied, policies, seeds, swept)


def _as_read(scenario: Scenario, key: str, value: object) -> object:
    """A word as its field read it. A table stays as it was written, without the defaults that it has gained."""
    if isinstance(value, Mapping) or folded(key.rpartition(".")[2]) in ("name", "kind"):
        return value
    return key_value(scenario, key)
