"""Judges runs against thresholds, for use as a gate in continuous integration."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple
from xml.etree import ElementTree

from pydantic import Field

from hetric.core.errors import InvalidArgument
from hetric.core.schema import Model, Name
from hetric.core.spelling import suggestion
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.experiments.figures import figure_text
from hetric_emulator.experiments.settling import settling_slots
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.runs import Result, Scenario
from hetric_emulator.world.scenario import UplinkScenario


class Check(NamedTuple):
    """One measure of one run against its limit. NaN could not be measured, and fails."""

    measure: str
    value: float
    limit: float
    is_floor: bool = False
    note: str = ""

    @property
    def passed(self) -> bool:
        return self.value >= self.limit if self.is_floor else self.value <= self.limit

    def text(self) -> str:
        if math.isnan(self.value):
            return "never settled" if self.measure == "settling_slots" else "nothing was measured"
        side = "within" if self.passed else "under" if self.is_floor else "over"
        return f"{figure_text(self.value)} is {side} the limit of {self.limit:g}" + (self.note and f" ({self.note})")


class FlowLimits(Model):
    """Limits on a set of flows: a class, or the whole network."""

    max_mean_delay_ms: float | None = Field(default=None, ge=0)
    max_p99_delay_ms: float | None = Field(default=None, ge=0)
    max_late_share: float | None = Field(default=None, ge=0, le=1)
    max_drop_rate: float | None = Field(default=None, ge=0, le=1)
    max_padding_share: float | None = Field(default=None, ge=0, le=1)
    max_grants_per_s: float | None = Field(default=None, ge=0)
    min_throughput_mbps: float | None = Field(default=None, ge=0)
    min_satisfied_share: float | None = Field(default=None, ge=0, le=1)

    def given(self) -> dict[str, float]:
        return {name: limit for name, limit in self if name.startswith(("max_", "min_")) and limit is not None}


class Thresholds(FlowLimits):
    """What a run must keep to. Only `max_settling_slots` is for pricing scenarios too."""

    max_worst_ue_delay_ms: float | None = Field(default=None, ge=0)
    max_mean_power_mw: float | None = Field(default=None, ge=0)
    max_settling_slots: int | None = Field(default=None, ge=0)
    max_policy_faults: int | None = Field(default=None, ge=0)
    """This and the next hold at 0 unless they are given."""
    max_starved_ues: int | None = Field(default=None, ge=0)
    classes: dict[Name, FlowLimits] = Field(default_factory=dict)
    each_ue: bool = False
    """Hold every flow of every UE to the limits on flows, and not only their total."""

    def limits(self, pricing: bool) -> dict[str, float]:
        return {name: limit for name, limit in self.given().items() if name == "max_settling_slots" or not pricing}

    def require_use(self, scenarios: Sequence[Scenario]) -> None:
        """A gate must not pass because it checked nothing."""
        kinds = [isinstance(scenario, PricingScenario) for scenario in scenarios]
        known: set[str] = set()
        for scenario, pricing in zip(scenarios, kinds, strict=True):
            own = {each.flow.label for each in scenario.flow_sets()} if isinstance(scenario, UplinkScenario) else set()
            known |= own
            if not self.limits(pricing) and not self.classes.keys() & own:
                example = "--max-settling-slots" if pricing else "--max-mean-delay-ms or --max-drop-rate"
                classes = f". Its classes are {', '.join(sorted(own))}" if self.classes and own else ""
                raise InvalidArgument(
                    f"no threshold applies to {scenario.name!r}; give one, such as {example}{classes}"
                )
        if all(kinds) and (unused := self.limits(False).keys() - self.limits(True).keys()):
            raise InvalidArgument(f"{min(unused)}: is for uplink scenarios, and none was given")
        for name in self.classes.keys() - known:
            raise InvalidArgument(f"classes: no scenario has a class {name!r}; {suggestion(name, sorted(known))}")

    def checks(self, result: Result) -> Iterator[Check]:
        if not isinstance(result, UplinkResult):
            for name, limit in self.limits(True).items():
                yield _check(name, limit, {"settling_slots": settling_slots(result)})
            return
        figures = result.summary() | {"settling_slots": settling_slots(result)}
        for name, limit in self.given().items():
            yield _check(name, limit, figures, result.ues if self.each_ue else ())
        for label in filter(result.classes.__contains__, self.classes):
            ues = [flow for flow in result.ues if flow["class"] == label and self.each_ue]
            for name, limit in self.classes[label].given().items():
                check = _check(name, limit, result.classes[label], ues)
                yield check._replace(measure=f"{label}.{check.measure}")
        for name in ("max_policy_faults", "max_starved_ues"):
            if name not in self.given() and not (check := _check(name, 0, figures)).passed:
                yield check


def _check(name: str, limit: float, figures: Mapping[str, Any], ues: Sequence[Mapping[str, Any]] = ()) -> Check:
    """With `ues`, a limit on flows is checked on the worst of those that have the figure."""
    measure, is_floor, note = name[len("max_") :], name.startswith("min_"), ""
    if name in FlowLimits.model_fields and (measured := [flow for flow in ues if flow[measure] is not None]):
        figures = (min if is_floor else max)(measured, key=itemgetter(measure))
        note = f"UE {figures['ue']}, {figures['class']}"
    elif measure == "policy_faults":
        note = figures.get("last_fault", "")
    return Check(measure, math.nan if figures[measure] is None else figures[measure], limit, is_floor, note)


@dataclass(frozen=True)
class Verdict:
    """One run's checks."""

    name: str
    checks: list[Check]
    elapsed_s: float

    @property
    def failures(self) -> int:
        return sum(not check.passed for check in self.checks)


def junit_xml(verdicts: Sequence[Verdict]) -> bytes:
    """A test suite for each run, and a test case for each threshold."""

    def counts(group: Sequence[Verdict]) -> dict[str, str]:
        return {
            "tests": str(sum(len(verdict.checks) for verdict in group)),
            "failures": str(sum(verdict.failures for verdict in group)),
            "errors": "0",
            "time": f"{sum(verdict.elapsed_s for verdict in group):.3f}",
        }

    root = ElementTree.Element("testsuites", counts(verdicts), name="hetric")
    for verdict in verdicts:
        suite = ElementTree.SubElement(root, "testsuite", counts([verdict]), name=verdict.name)
        for check in verdict.checks:
            case = ElementTree.SubElement(suite, "testcase", classname=verdict.name, name=check.measure)
            if check.passed:
                ElementTree.SubElement(case, "system-out").text = check.text()
            else:
                ElementTree.SubElement(case, "failure", message=check.text()).text = check.text()
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml
