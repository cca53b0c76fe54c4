"""Judges runs against thresholds, for use as a gate in continuous integration."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

from pydantic import Field

from hetric.core.errors import InvalidArgument
from hetric.core.schema import Model
from hetric_emulator.experiments.figures import figure_text
from hetric_emulator.experiments.settling import settling_slots
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.runs import Result, Scenario


class Check(NamedTuple):
    """One measure of one run against its limit. NaN could not be measured, and fails."""

    measure: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.value <= self.limit

    def text(self) -> str:
        if math.isnan(self.value):
            return "never settled" if self.measure == "settling_slots" else "nothing was measured"
        return f"{figure_text(self.value)} is {'within' if self.passed else 'over'} the limit of {self.limit:g}"


class Thresholds(Model):
    """The most that a run may show. All but the last are for uplink scenarios."""

    max_mean_delay_ms: float | None = Field(default=None, ge=0)
    max_p99_delay_ms: float | None = Field(default=None, ge=0)
    max_worst_ue_delay_ms: float | None = Field(default=None, ge=0)
    max_drop_rate: float | None = Field(default=None, ge=0, le=1)
    max_mean_power_mw: float | None = Field(default=None, ge=0)
    max_settling_slots: int | None = Field(default=None, ge=0)

    def limits(self, pricing: bool) -> dict[str, float]:
        given = {name.removeprefix("max_"): limit for name, limit in self if limit is not None}
        return {measure: limit for measure, limit in given.items() if measure == "settling_slots" or not pricing}

    def require_use(self, scenarios: Sequence[Scenario]) -> None:
        """A gate must not pass because it checked nothing."""
        kinds = [isinstance(scenario, PricingScenario) for scenario in scenarios]
        for scenario, pricing in zip(scenarios, kinds, strict=True):
            if not self.limits(pricing):
                example = "--max-settling-slots" if pricing else "--max-mean-delay-ms or --max-drop-rate"
                raise InvalidArgument(f"no threshold applies to {scenario.name!r}; give one, such as {example}")
        if all(kinds) and (unused := self.limits(False).keys() - self.limits(True).keys()):
            raise InvalidArgument(f"max_{min(unused)}: is for uplink scenarios, and none was given")

    def checks(self, result: Result) -> Iterator[Check]:
        summary = result.summary()
        for measure, limit in self.limits(isinstance(result, PricingResult)).items():
            value = settling_slots(result) if measure == "settling_slots" else summary[measure]
            yield Check(measure, math.nan if value is None else value, limit)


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
