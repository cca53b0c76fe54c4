"""What a policy would gain over a 5G cell's stock scheduler, on the uplink traffic of a capture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hetric.core.errors import InvalidArgument
from hetric.core.limits import MAX_NAME_CHARS, MAX_UES
from hetric.core.schema import parse
from hetric.core.spelling import suggestion
from hetric.files import read_document
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.compare import Comparison, Entry, Estimate, Experiment
from hetric_emulator.runs import Progress, run_many
from hetric_emulator.scenarios import bundled_names, load_scenario
from hetric_emulator.world.flows import TraceTraffic
from hetric_emulator.world.nr import PRESETS, RIVALS
from hetric_emulator.world.replays import traces_of
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traces import PacketTrace
from hetric_emulator.world.traces.rhythms import rhythm

STOCK, POLLING, NO_FORECAST = "stock", "polling", "no-forecast"
CAPTURE = "capture"
"""The class of the captured UEs. The cell's own keep their names."""
_WARMUP_S, _SHORTEST_S, _LONGEST_S = 4, 8, 60
_FIGURES = ("mean_delay_ms", "p99_delay_ms", "late_share", "drop_rate", "throughput_mbps")
_COSTS = ("padding_share", "grants_per_s")


def capture_in_cell(
    file: Path, options: Mapping[str, object], cell: str, *, seconds: float | None, deadline_ms: float | None
) -> tuple[UplinkScenario, Sequence[PacketTrace]]:
    """The cell's scenario, with the capture's UEs ahead of any of its own, and those UEs' traces."""
    traffic = parse(TraceTraffic, {"file": str(file), "ue": "all", **options})
    traces = traces_of(traffic)
    if len(traces) > MAX_UES:
        raise InvalidArgument(f"{file}: has {len(traces)} UEs, and a cell takes {MAX_UES}; name some with ue")
    group = {"name": CAPTURE, "count": len(traces), "traffic": traffic.model_dump(), "deadline_ms": deadline_ms}
    scenario = _with_group(cell, group)
    seconds = seconds or min(max(traces[0].duration_s, _SHORTEST_S), _LONGEST_S)
    warmup_slots, slots = (round(span_s * 1000 / scenario.uplink.slot_ms) for span_s in (_WARMUP_S, seconds))
    name = f"{file.name[:60]} in {Path(cell).stem}"[:MAX_NAME_CHARS]
    return scenario.updated(name=name, description="", slots=warmup_slots + slots, warmup_slots=warmup_slots), traces


def _with_group(cell: str, group: dict[str, object]) -> UplinkScenario:
    if cell.lower() in PRESETS:
        return parse(UplinkScenario, {"nr": {"preset": cell.lower()}, "ues": [group]})
    if cell.lower() not in bundled_names():
        if Path(cell).stem == cell and not Path(cell).exists():
            known = [*PRESETS, *bundled_names()]
            raise InvalidArgument(f"cell: {cell!r} is not a preset, a scenario or a file; {suggestion(cell, known)}")
        if "ues" not in (document := read_document(cell)).data:
            return parse(UplinkScenario, {"nr": {}, **document.data, "ues": [group]}, document.place)
    own = load_scenario(cell)
    if not isinstance(own, UplinkScenario) or own.nr is None:
        raise InvalidArgument(f"cell: {cell!r} is not a 5G cell, which has an `nr` section; try {', '.join(PRESETS)}")
    if any(each.flow.label == CAPTURE for each in own.flow_sets()):
        raise InvalidArgument(f"cell: {cell!r} has a class named {CAPTURE!r}, which the capture's UEs need")
    return own.updated(ues=[group, *own.model_dump()["ues"]])


class Trial:
    """The runs of the stock scheduler, of polling, and of the policy without and with its forecasts."""

    def __init__(self, scenario: UplinkScenario, policy: str, seeds: int) -> None:
        if policy.lower() in RIVALS:
            raise InvalidArgument(f"policy: {policy!r} is one of the emulator's rivals; `compare` runs those")
        blind = scenario.updated(uplink={"forecast": False})
        self._experiments = (
            Experiment([scenario], [STOCK, POLLING, policy], seeds),
            Experiment([blind], [policy], seeds),
        )
        self.runs = [run for experiment in self._experiments for run in experiment.runs]

    def run(self, jobs: int | None, progress: Progress) -> Comparison:
        (main, blind), results = self._experiments, run_many(self.runs, jobs=jobs, progress=progress)
        (comparison,), (without,) = main.collect(results), blind.collect(results[len(main.runs) :])
        comparison.entries.insert(-1, replace(without.entries[0], policy=NO_FORECAST))
        return comparison


@dataclass(frozen=True)
class Gain:
    """`comparison` has the stock scheduler first and the policy last."""

    comparison: Comparison
    traces: Sequence[PacketTrace]

    def _figures(self, entry: Entry) -> dict[str, float]:
        """Delay and throughput are the captured UEs', and costs are the whole cell's."""
        figures = {key: entry.estimate(key, CAPTURE).mean for key in _FIGURES}
        others = entry.estimate("throughput_mbps").mean - figures["throughput_mbps"]
        return figures | {key: entry.estimate(key).mean for key in _COSTS} | {"others_mbps": max(others, 0)}

    def ues(self) -> list[dict[str, Any]]:
        """Each captured UE's rhythm, and its mean delay under each scheduler."""
        rows = [{"ue": trace.ue or "1"} | rhythm(trace) for trace in self.traces]
        for entry in self.comparison.entries:
            runs = [result.ue_delay_ms for result in entry.results if isinstance(result, UplinkResult)]
            for at, row in enumerate(rows):
                row[f"{entry.policy.replace('-', '_')}_delay_ms"] = Estimate.of([float(run[at]) for run in runs]).mean
        return rows

    def summary(self) -> dict[str, Any]:
        figures = {entry.policy: self._figures(entry) for entry in self.comparison.entries}
        stock, *_, ours = figures.values()
        saved = {f"{key}_saved": stock[key] - ours[key] for key in _FIGURES[:2]}
        run = {"scenario": self.comparison.scenario.name, "source": self.traces[0].source}
        return run | saved | {"policies": figures, "ues": self.ues(), "notes": self.notes()}

    def verdict(self) -> list[str]:
        """The gain and its cost, in sentences."""
        *rivals, entry = self.comparison.entries
        ours, lines = self._figures(entry), []
        if not ours["mean_delay_ms"] >= 0:
            return ["No captured packet was delivered in the span that was run; try more seconds."]
        for rival in rivals:
            theirs = self._figures(rival)
            text = {key: f"from {theirs[key]:.3g} to {ours[key]:.3g}" for key in ours}
            change = f"{text['mean_delay_ms']} ms ({ours['mean_delay_ms'] / theirs['mean_delay_ms'] - 1:+.0%})"
            if rival.policy == NO_FORECAST:
                lines.append(f"Of that, learning the UEs' rhythms takes the mean {change}.")
                continue
            others = f" The cell's other UEs go {text['others_mbps']} Mb/s." * (len(self.comparison.classes) > 1)
            lines.append(
                f"In place of {rival.policy}, {entry.policy} takes the captured UEs' mean delay {change}, and the 99th "
                f"percentile {text['p99_delay_ms']} ms. Padding goes from {theirs['padding_share']:.1%} to "
                f"{ours['padding_share']:.1%} of the blocks.{others}"
            )
        return lines

    def notes(self) -> list[str]:
        scenario, trace = self.comparison.scenario, self.traces[0]
        assert isinstance(scenario, UplinkScenario)
        run_s = scenario.slots * scenario.uplink.slot_ms / 1000
        span = f"Its {trace.duration_s:.3g} s are repeated" if trace.duration_s < run_s else "Its start is played"
        return [
            "These figures come from the emulator, which replays the capture's times whatever the scheduler does. "
            f"{span} for {run_s:.0f} s, of which the first {_WARMUP_S} s are for learning and are not counted.",
            *trace.notes,
        ]
