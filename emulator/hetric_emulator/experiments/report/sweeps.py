"""The report's sections for a swept key, and for a search for capacity."""

from collections.abc import Sequence

import numpy as np

from hetric_emulator.compare import HEALTH_MEASURES, NR_MEASURES, Comparison, Measure, value_text
from hetric_emulator.experiments.capacity import SATISFIED_SHARE, Capacity
from hetric_emulator.experiments.report.charts import Chart, Line
from hetric_emulator.experiments.report.page import Section

_MOST_LINEAR_RATIO = 20
_USUAL_FOR_A_CLASS = ("mean_delay_ms", "p99_delay_ms", "late_share")


def sweep_sections(comparisons: Sequence[Comparison], plotted: Sequence[str] = ()) -> list[Section]:
    """Figures against the first swept key: a section for each scenario and each setting of the other keys."""
    groups: dict[str, list[Comparison]] = {}
    for each in comparisons:
        others = (f"{key} {value_text(value)}" for key, value in list(each.swept.items())[1:])
        groups.setdefault(", ".join([each.scenario.name, *others]), []).append(each)
    return [_section(name, group, plotted) for name, group in groups.items()]


def _section(name: str, sweep: list[Comparison], plotted: Sequence[str]) -> Section:
    first, key = sweep[0], next(iter(sweep[0].swept))
    classes = [label for label in first.classes if all(label in each.classes for each in sweep)]
    charts = []
    for label in classes if len(classes) > 1 else ():
        has_delay = np.isfinite([entry.estimate("mean_delay_ms", label).mean for entry in first.entries]).any()
        keys = plotted or (_USUAL_FOR_A_CLASS if has_delay else ("throughput_mbps",))
        charts += [_chart(sweep, key, measure, label) for measure in NR_MEASURES if measure.key in keys]
    overall = {measure.key: measure for measure in (*first.measures, *(NR_MEASURES if first.classes else ()))}
    usual = ("padding_share", "grants_per_s") if charts else [m.key for m in first.measures if m not in HEALTH_MEASURES]
    charts += [_chart(sweep, key, measure, None) for measure in overall.values() if measure.key in (plotted or usual)]
    tables = [each.table(with_health=any(each.has_ill_health for each in sweep)) for each in sweep]
    rows = [[value_text(each.swept[key]), *row] for each, table in zip(sweep, tables, strict=True) for row in table[1]]
    about = f"{first.title().removeprefix(first.name).removeprefix(': ')}. The table is for all classes together."
    drawn = [chart for chart in charts if any(np.isfinite(line.y).any() for line in chart.lines)]
    table = ([key, *tables[0][0]], rows)
    return Section(f"{name}: against {key}", [first.scenario.description, about], table, drawn, charts_first=True)


def _chart(sweep: list[Comparison], key: str, measure: Measure, label: str | None) -> Chart:
    values = [each.swept[key] for each in sweep]
    numeric = all(type(value) in (int, float) for value in values)
    order = np.argsort(values) if numeric else np.arange(len(values))
    lines = []
    for entries in zip(*(each.entries for each in sweep), strict=True):
        mean, ci95 = np.array([entry.estimate(measure.key, label) for entry in entries])[order].T * measure.scale
        lines.append(Line(entries[0].policy, np.array(values)[order] if numeric else order, mean, ci95))
    ticks = () if numeric else [value_text(value) for value in values]
    title = f"{label}: {measure.label}" if label else measure.label
    drawn = np.array([line.y for line in lines])
    drawn = drawn[np.isfinite(drawn)]
    log_y = measure.key.endswith("delay_ms") and len(drawn) > 0 and drawn.max() > _MOST_LINEAR_RATIO * drawn.min()
    return Chart(title, key, measure.label, lines, log_y=bool(log_y), from_zero=not log_y, x_ticks=ticks)


def capacity_table(searches: Sequence[Capacity]) -> tuple[list[str], list[list[str]]]:
    header = ["policy", f"most UEs with {SATISFIED_SHARE:.0%} satisfied", "most satisfied at any number tried"]
    return header, [[each.policy, str(each.ues), f"{each.most_satisfied:.1f}"] for each in searches]


def capacity_section(name: str, flow_class: str, searches: Sequence[Capacity]) -> Section:
    lines = [
        Line(each.policy, counts := sorted(each.shares), [100 * each.shares[count] for count in counts])
        for each in searches
    ]
    span = [1, max(max(each.shares) for each in searches)]
    lines.append(Line(f"{SATISFIED_SHARE:.0%}", span, [100 * SATISFIED_SHARE] * 2, reference=True))
    chart = Chart("UEs satisfied", f"UEs that send {flow_class}", "UEs satisfied, %", lines)
    about = "A UE is satisfied if at least 99% of each of its flows' packets are on time."
    return Section(f"{name}: capacity for {flow_class}", [about], capacity_table(searches), [chart])
