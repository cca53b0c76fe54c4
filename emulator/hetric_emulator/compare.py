"""Compares policies over scenarios and seeds. For one seed, every policy meets the same traffic and channels."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.experiments.figures import figure_text
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.runs import Progress, Result, Scenario, run_many
from hetric_emulator.world.nr import RIVALS
from hetric_emulator.world.scenario import Change

MAX_RUNS = 100_000
UPLINK_POLICIES = ("lookahead", "olius", "backpressure", "proportional-fair", "max-rate", "round-robin")
NR_POLICIES = ("lookahead", *RIVALS)
PRICING_POLICIES = ("forecast", "ihql", "hql")


class Measure(NamedTuple):
    key: str
    """Its name in a run's summary."""
    label: str
    scale: float = 1
    """From the summary's unit to the label's."""


# The first of each is the one on which policies are paired.
UPLINK_MEASURES = (
    Measure("mean_delay_ms", "mean delay, ms"),
    Measure("p99_delay_ms", "p99 delay, ms"),
    Measure("drop_rate", "drops, %", 100),
    Measure("mean_power_mw", "power, mW"),
)
NR_MEASURES = (
    *UPLINK_MEASURES[:2],
    Measure("late_share", "late, %", 100),
    Measure("satisfied_share", "UEs satisfied, %", 100),
    Measure("drop_rate", "drops, %", 100),
    Measure("throughput_mbps", "Mb/s"),
    Measure("padding_share", "padding, %", 100),
    Measure("grants_per_s", "grants a second"),
)
"""Also those of each class, in either kind of cell."""
HEALTH_MEASURES = (Measure("starved_ues", "starved UEs"), Measure("policy_faults", "policy faults"))
"""Tables show these only where one is not 0."""
PRICING_MEASURES = (
    Measure("deviation", "revenue astray, slots"),
    Measure("settled_slot", "settled at slot"),
    Measure("price", "final price"),
    Measure("revenue", "final revenue"),
)


@cache
def student_95(degrees: int) -> float:
    """Student's two-sided 95% point. With t = sqrt(degrees) tan(a), the density of a is a power of its cosine."""
    edges = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(degrees)), 20_001)
    mass = np.append(0, np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees - 1)))
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * mass[-1], mass, edges))


class Estimate(NamedTuple):
    """A mean over seeds, and the half-width of its 95% confidence interval. NaN where there is none."""

    mean: float
    ci95: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Estimate:
        count = len(values)
        if count == 1:
            return cls(values[0], math.nan)
        return cls(float(np.mean(values)), float(student_95(count - 1) * np.std(values, ddof=1) / math.sqrt(count)))

    def text(self, scale: float = 1) -> str:
        mean, ci95 = self.mean * scale, self.ci95 * scale
        if math.isnan(mean):
            return figure_text(mean)
        decimals = 0 if abs(mean) >= 100 or (mean % 1 == 0 and not ci95 > 0) else 1 if abs(mean) >= 10 else 2
        return f"{mean:.{decimals}f}" + (f" ± {ci95:.{decimals + (0 < ci95 < 10**-decimals)}f}" if ci95 > 0 else "")


@dataclass(frozen=True)
class Entry:
    """One policy's runs of one scenario, a run for each seed."""

    policy: str
    seeds: list[int]
    results: list[Result]

    def values(self, key: str, flow_class: str | None = None) -> list[float]:
        """A figure of each run, or of one class in it."""
        figures = [
            result.classes[flow_class] if flow_class and isinstance(result, UplinkResult) else result.summary()
            for result in self.results
        ]
        return [math.nan if each[key] is None else float(each[key]) for each in figures]

    def estimate(self, key: str, flow_class: str | None = None) -> Estimate:
        return Estimate.of(self.values(key, flow_class))


@dataclass(frozen=True)
class Comparison:
    """Policies side by side on one scenario."""

    scenario: Scenario
    entries: list[Entry]

    @property
    def measures(self) -> tuple[Measure, ...]:
        if isinstance(self.scenario, PricingScenario):
            return PRICING_MEASURES
        return (*(UPLINK_MEASURES if self.scenario.nr is None else NR_MEASURES), *HEALTH_MEASURES)

    @property
    def classes(self) -> list[str]:
        first = self.entries[0].results[0]
        return list(first.classes) if isinstance(first, UplinkResult) else []

    def difference(self, entry: Entry) -> Estimate:
        """In the first measure, from the first policy, seed by seed: luck that both share cancels out."""
        key = self.measures[0].key
        return Estimate.of(np.subtract(entry.values(key), self.entries[0].values(key)).tolist())

    def title(self) -> str:
        seeds = self.entries[0].seeds
        spread = f"seed {seeds[0]}" if len(seeds) == 1 else f"mean of {len(seeds)} seeds ± 95% confidence"
        return f"{self.scenario.name}: {self.scenario.slots:,} slots, {spread}"

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows, as text."""
        shown = [
            m for m in self.measures if m not in HEALTH_MEASURES or any(any(e.values(m.key)) for e in self.entries)
        ]
        header = ["policy", *(measure.label for measure in shown)]
        rows = [[e.policy, *(e.estimate(m.key).text(m.scale) for m in shown)] for e in self.entries]
        if len(self.entries) > 1 and len(self.entries[0].seeds) > 1:
            header.insert(2, "difference")
            for row, entry in zip(rows, self.entries, strict=True):
                row.insert(2, "" if entry is self.entries[0] else self.difference(entry).text())
        return header, rows

    def class_table(self) -> tuple[list[str], list[list[str]]]:
        """A row for each class under each policy."""
        rows = [
            [name, entry.policy, *(entry.estimate(m.key, name).text(m.scale) for m in NR_MEASURES)]
            for name in self.classes
            for entry in self.entries
        ]
        return ["class", "policy", *(measure.label for measure in NR_MEASURES)], rows

    def records(self) -> list[dict[str, Any]]:
        """A flat record for each policy."""
        records = []
        for entry in self.entries:
            record: dict[str, Any] = {"scenario": self.scenario.name, "policy": entry.policy}
            record |= {"slots": self.scenario.slots, "seeds": len(entry.seeds)}
            estimates = {measure.key: entry.estimate(measure.key) for measure in self.measures}
            estimates[f"{self.measures[0].key}_difference"] = self.difference(entry)
            for key, estimate in estimates.items():
                record |= {key: estimate.mean, f"{key}_ci95": estimate.ci95}
            records.append(record)
        return records


class Experiment:
    """Every run of a comparison, validated before any starts. Seeds count up from each scenario's own."""

    def __init__(self, scenarios: Sequence[Scenario], policies: Sequence[str] = (), seeds: int = 5) -> None:
        if seeds < 1:
            raise InvalidArgument(f"seeds: should be at least 1, got {seeds}")
        if len(scenarios) * len(policies or UPLINK_POLICIES) * seeds > MAX_RUNS:
            raise LimitExceeded(f"scenarios by policies by seeds is more than the limit of {MAX_RUNS} runs")
        self._seeds = seeds
        self._plan = [(scenario, list(dict.fromkeys(policies or _usual_policies(scenario)))) for scenario in scenarios]
        self.runs = [
            scenario.override(policy=policy, seed=scenario.seed + step)
            for scenario, names in self._plan
            for policy in names
            for step in range(seeds)
        ]

    def run(
        self, *, jobs: int | None = None, dask: str | None = None, progress: Progress | None = None
    ) -> list[Comparison]:
        """The arguments are those of `run_many`."""
        return self.collect(run_many(self.runs, jobs=jobs, dask=dask, progress=progress))

    def collect(self, results: Sequence[Result]) -> list[Comparison]:
        """From the results of `runs`, in their order."""
        remaining, comparisons = iter(results), []
        for scenario, policies in self._plan:
            seeds = list(range(scenario.seed, scenario.seed + self._seeds))
            entries = [Entry(policy, seeds, list(islice(remaining, self._seeds))) for policy in policies]
            comparisons.append(Comparison(scenario, entries))
        return comparisons


def _usual_policies(scenario: Scenario) -> tuple[str, ...]:
    if isinstance(scenario, PricingScenario):
        return PRICING_POLICIES
    return UPLINK_POLICIES if scenario.nr is None else NR_POLICIES


def at_load(scenario: Scenario, factor: float) -> Scenario:
    """The scenario with `factor` times its traffic throughout, under a name that says so."""
    if isinstance(scenario, PricingScenario):
        raise InvalidArgument(f"load: is for uplink scenarios, and {scenario.name!r} is pricing")
    if not 0 < factor <= 1000:
        raise InvalidArgument(f"load: should be above 0 and at most 1000, got {factor:g}")
    changes = [Change(slot=0, load_factor=1), *scenario.changes]
    scaled = [
        change.model_dump() | {"load_factor": change.load_factor and change.load_factor * factor} for change in changes
    ]
    return scenario.updated(name=f"{scenario.name[:100]} x{factor:g}", changes=scaled)


def csv_text(records: Sequence[dict[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. NaN is an empty cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in record.items()} for record in records)
    return text.getvalue()


def _inert(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    if not isinstance(value, str):
        return value
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    parts = (f"'{part}" if part.lstrip(' \t\r\n"').startswith(tuple("=+-@")) else part for part in value.split(";"))
    return ";".join(parts)
