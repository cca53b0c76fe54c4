"""The report's sections for policies compared."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.compare import Comparison, Entry
from hetric_emulator.experiments.report.both_loops import BothLoops
from hetric_emulator.experiments.report.charts import Chart, Line
from hetric_emulator.experiments.report.page import Section
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.runs.joint import JointResult
from hetric_emulator.world.scenario import UplinkScenario

_CURVE_POINTS = 40
_TAIL_POINTS = 200
_MOST_CLASS_CHARTS = 12
_PRICING_POINTS = 1500


def comparison_sections(comparisons: Sequence[Comparison], *, tables_only: Sequence[Comparison] = ()) -> list[Section]:
    """A section for each scenario, and one for each network that was run at several loads."""
    sections = [
        _uplink_section(each) if isinstance(each.scenario, UplinkScenario) else _pricing_section(each)
        for each in comparisons
    ]
    for sweep in load_sweeps([*comparisons, *tables_only]):
        about = f"The scenarios {', '.join(each.scenario.name for each in sweep)} differ only in their traffic."
        loads = [_offered_mbps(each) for each in sweep]
        titles = {m.key: _LOAD_CHARTS[m.key] for m in sweep[0].measures if m.key in _LOAD_CHARTS}
        charts = [sweep_chart(title, "offered load, Mb/s", loads, sweep, key) for key, title in titles.items()]
        sections.append(Section("Delay against load", [about], charts=charts))
    return sections + [Section(each.scenario.name, [each.title()], each.table()) for each in tables_only]


_LOAD_CHARTS = {
    "mean_delay_ms": "Mean delay",
    "late_share": "Late packets",
    "drop_rate": "Drops",
    "mean_power_mw": "Power for each cell",
}


def load_sweeps(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    """The groups of uplink scenarios that differ in their traffic alone, each from light to heavy."""
    ignored: Any = {
        **dict.fromkeys(("name", "description", "slots", "warmup_slots"), True),
        "ues": {"__all__": {"traffic"}},
        "changes": {"__all__": {"load_factor"}},
    }
    groups: dict[str, list[Comparison]] = {}
    for each in comparisons:
        if isinstance(each.scenario, UplinkScenario):
            groups.setdefault(each.scenario.model_dump_json(exclude=ignored), []).append(each)
    return [sorted(group, key=_offered_mbps) for group in groups.values() if len(group) > 1]


def sweep_chart(title: str, x_label: str, x: Sequence[float], sweep: Sequence[Comparison], key: str) -> Chart:
    """One measure of each policy across scenarios, with its confidence band."""
    measure = next(measure for measure in sweep[0].measures if measure.key == key)
    lines = []
    for entries in zip(*(each.entries for each in sweep), strict=True):
        mean, ci95 = np.array([entry.estimate(key) for entry in entries]).T * measure.scale
        lines.append(Line(entries[0].policy, x, mean, ci95))
    return Chart(title, x_label, measure.label, lines, log_y=key == "mean_delay_ms")


def _uplink(entry: Entry) -> list[UplinkResult]:
    return cast("list[UplinkResult]", entry.results)


def _offered_mbps(comparison: Comparison) -> float:
    entry, scenario = comparison.entries[0], _uplink(comparison.entries[0])[0].scenario
    return entry.estimate("arrived_bytes").mean * 8e-3 / (scenario.slots * scenario.uplink.slot_ms)


def _uplink_section(comparison: Comparison) -> Section:
    first = _uplink(comparison.entries[0])[0]
    paragraphs = [
        comparison.scenario.description,
        f"{comparison.title()}. Each policy starts cold, and the first {first.figures['warmup_slots']:,} slots count "
        "only in the learning curves. Dropped packets have no delay, so read it beside the drops.",
        " ".join(dict.fromkeys(note for entry in comparison.entries for note in _uplink(entry)[0].sources)),
    ]
    classes = comparison.classes if len(comparison.classes) > 1 else []
    timed = [name for name in classes if any(len(_uplink(e)[0].class_delays[name][0]) for e in comparison.entries)]
    charts: list[Chart | BothLoops] = [
        BothLoops(f"Both loops: {entry.policy}, seed {entry.seeds[0]}", result)
        for entry in comparison.entries
        if isinstance(result := entry.results[0], JointResult)
    ]
    charts += [
        Chart(
            f"Delay distribution: {name}" if name else "Delay distribution",
            "delay, ms",
            "share of packets that took at least this long",
            [_tail(entry, name) for entry in comparison.entries],
            log_x=True,
            log_y=True,
        )
        for name in timed[:_MOST_CLASS_CHARTS] or [""]
    ]
    charts.append(learning_chart("Learning curves", comparison))
    if first.scenario.nr is None:
        charts.append(power_chart("Transmit power", comparison))
    by_class = comparison.class_table() if classes else None
    return Section(
        comparison.name, paragraphs, comparison.table(), charts, charts_first=bool(classes), class_table=by_class
    )


def _tail(entry: Entry, flow_class: str) -> Line:
    pairs = [r.class_delays[flow_class] if flow_class else (r.delay_ms, r.delay_packets) for r in _uplink(entry)]
    delay_ms, packets = np.concatenate(pairs, axis=1)
    if not len(packets):
        return Line(entry.policy, [], [])
    order = np.argsort(delay_ms)
    share = np.cumsum(packets[order][::-1])[::-1] / packets.sum()
    marks_ms = np.geomspace(delay_ms.min(), delay_ms[order][share >= 1e-4].max(), _TAIL_POINTS)
    at = np.unique(np.searchsorted(delay_ms[order], marks_ms).clip(max=len(order) - 1))
    return Line(entry.policy, delay_ms[order][at], share[at])


def learning_chart(title: str, comparison: Comparison) -> Chart:
    lines = []
    for entry in comparison.entries:
        results = _uplink(entry)
        end_slot = results[0].window_end_slot
        starts = np.arange(0, len(end_slot), -(-len(end_slot) // _CURVE_POINTS))
        packets = np.sum([result.window_packets for result in results], axis=0)
        total_ms = np.nansum([result.window_delay_ms * result.window_packets for result in results], axis=0)
        with np.errstate(invalid="ignore"):
            delay_ms = np.add.reduceat(total_ms, starts) / np.add.reduceat(packets, starts)
        lines.append(Line(entry.policy, np.maximum.reduceat(end_slot, starts), delay_ms))
    return Chart(title, "slot", "mean delay, ms", lines, log_y=True)


def power_chart(title: str, comparison: Comparison) -> Chart:
    lines = []
    for entry in comparison.entries:
        levels_dbm = _uplink(entry)[0].scenario.uplink.power_levels_dbm
        grants = np.sum([result.level_grants for result in _uplink(entry)], axis=0)
        share = np.cumsum([0, *grants, 0]) / max(grants.sum(), 1)
        lines.append(Line(entry.policy, [levels_dbm[0] - 1, *levels_dbm, levels_dbm[-1] + 1], share))
    return Chart(title, "power level, dBm", "share of grants at or below it", lines, steps=True)


def _pricing_section(comparison: Comparison) -> Section:
    runs = {entry.policy: cast("PricingResult", entry.results[0]) for entry in comparison.entries}
    first = next(iter(runs.values()))
    # With no change to show, a log axis gives room to a learner that settles in a few slots.
    log_x = len(first.phase_starts) == 1
    slots = np.unique(
        (np.geomspace if log_x else np.linspace)(1, len(first.price), _PRICING_POINTS).round().astype(int)
    )

    def line(label: str, values: NDArray[np.float64], reference: bool = False) -> Line:
        return Line(label, slots, values[slots - 1], reference=reference)

    prices = [line(policy, run.price) for policy, run in runs.items()]
    revenues = [line(policy, run.revenue) for policy, run in runs.items()]
    revenues.append(line("equilibrium", first.equilibrium_high, reference=True))
    paragraphs = [
        comparison.scenario.description,
        f"{comparison.title()}. Revenue astray is the summed gap from the equilibrium's revenue, in slots' worth of "
        f"it. A dash means that a run never settled. The plots show seed {first.seed}.",
    ]
    charts = [
        Chart("Price", "slot", "price", prices, log_x=log_x, steps=True),
        Chart("Revenue", "slot", "the leader's revenue", revenues, log_x=log_x, steps=True),
    ]
    return Section(comparison.scenario.name, paragraphs, comparison.table(), charts)
