"""Compares policies over scenarios and seeds. For one seed, every policy meets the same traffic and channels."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.pricing.joint import JointScenario
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.runs import Progress, Result, Scenario, run_many
from hetric_emulator.world.nr import RIVALS
from hetric_emulator.world.policy_files import is_policy_file, policy_label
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
JOINT_MEASURES = (Measure("price", "final price"), Measure("mean_revenue", "mean revenue"))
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
            return "-"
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
    swept: dict[str, Any] = field(default_factory=dict)
    """The values that a sweep gave its keys here."""

    @property
    def name(self) -> str:
        return name_of(self.scenario, self.swept)

    @property
    def measures(self) -> tuple[Measure, ...]:
        return measures_of(self.scenario)

    @property
    def has_ill_health(self) -> bool:
        checked = [measure for measure in self.measures if measure in HEALTH_MEASURES]
        return any(any(entry.values(measure.key)) for measure in checked for entry in self.entries)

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
        return f"{self.name}: {self.scenario.slots:,} slots, {spread}"

    def table(self, with_health: bool = False) -> tuple[list[str], list[list[str]]]:
        """A header and rows, as text."""
        shown = [m for m in self.measures if m not in HEALTH_MEASURES or with_health or self.has_ill_health]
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

    def labels(self, entry: Entry) -> dict[str, Any]:
        """The first columns of any record about the entry."""
        return {"scenario": self.scenario.name, "policy": entry.policy} | swept_labels(self.swept)

    def records(self) -> list[dict[str, Any]]:
        """A flat record for each policy."""
        first = self.measures[0].key
        return [
            self._record(entry, {}, {m.key: entry.estimate(m.key) for m in self.measures})
            | _with_intervals({f"{first}_difference": self.difference(entry)})
            for entry in self.entries
        ]

    def class_records(self) -> list[dict[str, Any]]:
        """A flat record for each class under each policy."""
        return [
            self._record(entry, {"class": name}, {m.key: entry.estimate(m.key, name) for m in NR_MEASURES})
            for entry in self.entries
            for name in self.classes
        ]

    def _record(self, entry: Entry, more: dict[str, str], estimates: dict[str, Estimate]) -> dict[str, Any]:
        size = {"slots": self.scenario.slots, "seeds": len(entry.seeds)}
        return self.labels(entry) | more | size | _with_intervals(estimates)


def _with_intervals(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {key + end: value for key, each in estimates.items() for end, value in zip(("", "_ci95"), each, strict=True)}


def measures_of(scenario: Scenario) -> tuple[Measure, ...]:
    if isinstance(scenario, PricingScenario):
        return PRICING_MEASURES
    priced = JOINT_MEASURES if isinstance(scenario, JointScenario) else ()
    return (*(UPLINK_MEASURES if scenario.nr is None else NR_MEASURES), *priced, *HEALTH_MEASURES)


def name_of(scenario: Scenario, swept: dict[str, Any]) -> str:
    return ", ".join([scenario.name, *(f"{key} {value_text(value)}" for key, value in swept.items())])


def swept_labels(swept: dict[str, Any]) -> dict[str, Any]:
    """As columns. `seed` and `slots` are columns already, so they get a prefix."""
    return {
        f"swept.{key}" if key in ("seed", "slots") else key: value
        if isinstance(value, int | float)
        else value_text(value)
        for key, value in swept.items()
    }


def value_text(value: object) -> str:
    """A swept value as it would be written in a scenario."""
    return value if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else json.dumps(value)


class Experiment:
    """Every run of a comparison, validated before any starts. Seeds count up from each scenario's own.

    `swept` says, for each scenario, which values a sweep gave it.
    """

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        policies: Sequence[str] = (),
        seeds: int = 5,
        swept: Sequence[dict[str, Any]] = (),
    ) -> None:
        if seeds < 1:
            raise InvalidArgument(f"seeds: should be at least 1, got {seeds}")
        if len(scenarios) * len(policies or UPLINK_POLICIES) * seeds > MAX_RUNS:
            raise LimitExceeded(f"scenarios by policies by seeds is more than the limit of {MAX_RUNS} runs")
        self._seeds = seeds
        self.points = list(zip(scenarios, swept or [{} for _ in scenarios], strict=True))
        self._plan = [(scenario, list(dict.fromkeys(policies or usual_policies(scenario)))) for scenario in scenarios]
        self.runs = [
            scenario.override(policy=policy, seed=scenario.seed + step)
            for scenario, names in self._plan
            for policy in names
            for step in range(seeds)
        ]
        for run in self.runs[::seeds]:
            run.network()  # A policy's file that does not load is refused here.

    def run(
        self,
        *,
        jobs: int | None = None,
        dask: str | None = None,
        progress: Progress | None = None,
        resume: str | PathLike[str] | None = None,
    ) -> list[Comparison]:
        """The arguments are those of `run_many`."""
        return self.collect(run_many(self.runs, jobs=jobs, dask=dask, progress=progress, resume=resume))

    def collect(self, results: Sequence[Result]) -> list[Comparison]:
        """From the results of `runs`, in their order."""
        remaining, comparisons = iter(results), []
        for (scenario, policies), (_, swept) in zip(self._plan, self.points, strict=True):
            seeds, labels = list(range(scenario.seed, scenario.seed + self._seeds)), policy_labels(policies)
            entries = [Entry(label, seeds, list(islice(remaining, self._seeds))) for label in labels]
            comparisons.append(Comparison(scenario, entries, swept))
        return comparisons


def policy_labels(policies: Sequence[str]) -> list[str]:
    """Files go by their names, unless two share one."""
    labels = [policy_label(policy) for policy in policies]
    return labels if len(set(labels)) == len(labels) else list(policies)


def usual_policies(scenario: Scenario) -> tuple[str, ...]:
    if isinstance(scenario, PricingScenario):
        return PRICING_POLICIES
    own = (scenario.uplink.policy,) if is_policy_file(scenario.uplink.policy) else ()
    return (*own, *(UPLINK_POLICIES if scenario.nr is None else NR_POLICIES))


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
