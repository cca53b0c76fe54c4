"""`hetric-emulator compare`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hetric.core.errors import InvalidArgument
from hetric.core.spelling import suggestion
from hetric_emulator.cli.options import Dask, Jobs, Json, Scenarios, Settings, Slots, chosen_scenario
from hetric_emulator.cli.output import check_writable, json_text, print_table, progress_bar
lazy from hetric_emulator.compare import (
    NR_MEASURES,
    Comparison,
    Experiment,
    at_load,
    measures_of,
    name_of,
    swept_labels,
)
lazy from hetric_emulator.experiments import exports, keys
lazy from hetric_emulator.experiments.capacity import find_capacity
lazy from hetric_emulator.experiments.report.comparisons import comparison_sections
lazy from hetric_emulator.experiments.report.page import Section, write_charts, write_page
lazy from hetric_emulator.experiments.report.sweeps import capacity_section, capacity_table, sweep_sections
lazy from hetric_emulator.runs import Result, Scenario, run_many
lazy from hetric_emulator.world.scenario import UplinkScenario


def compare(
    scenarios: Scenarios,
    policy: Annotated[
        list[str] | None,
        Option(
            "--policy",
            "--policies",
            help="A name or a .py file. Repeat it, or put commas between. By default, the learners and their rivals.",
        ),
    ] = None,
    settings: Settings = None,
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B,C", help="Run each of these values of a key, such as control.count=4..20:4. Repeat it."
        ),
    ] = None,
    plot: Annotated[
        list[str] | None, Option(metavar="FIGURE", help="What a sweep plots, such as p99_delay_ms. Repeat it.")
    ] = None,
    capacity: Annotated[
        str | None, Option(metavar="CLASS", help="Find the most UEs of this class that each policy satisfies.")
    ] = None,
    load: Annotated[
        list[float] | None, Option(help="Uplink: run each scenario with this multiple of its traffic. Repeat it.")
    ] = None,
    seeds: Annotated[int, Option(help="How many seeds to run.")] = 5,
    seed: Annotated[int | None, Option(help="The first seed. By default, the scenario's.")] = None,
    slots: Slots = None,
    jobs: Jobs = None,
    dask: Dask = None,
    resume: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep each run's result here, and skip the runs that it has.")
    ] = None,
    csv: Annotated[Path | None, Option(help="Write a row for each scenario and policy here.")] = None,
    class_csv: Annotated[Path | None, Option(help="Write a row for each scenario, policy and class here.")] = None,
    ue_csv: Annotated[Path | None, Option(help="Write a row for each flow of each UE in each run here.")] = None,
    packet_csv: Annotated[Path | None, Option(help="Write a row for each packet in each run here.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML report with plots here.")] = None,
    charts: Annotated[Path | None, Option(help="Write each plot as an SVG file in this folder.")] = None,
    as_json: Json = False,
) -> None:
    """Run policies by scenarios by seeds on the same random draws, with confidence intervals."""
    policies = [name.strip() for names in policy or () for name in names.split(",")]
    chosen = [chosen_scenario(name, settings).override(seed=seed, slots=slots) for name in scenarios]
    if load:
        chosen = [at_load(scenario, factor) for scenario in chosen for factor in load]
    has_flows = not capacity and any(isinstance(scenario, UplinkScenario) for scenario in chosen)
    if (class_csv or ue_csv or packet_csv) and not has_flows:
        raise InvalidArgument("--class-csv, --ue-csv and --packet-csv are for uplink scenarios, without --capacity")
    if packet_csv:
        chosen = [each.updated(keep_records=True) if isinstance(each, UplinkScenario) else each for each in chosen]
    swept = dict(map(keys.read_sweep, sweep or ()))
    if len(swept) < len(sweep or ()):
        raise InvalidArgument("--sweep: a key is given twice; put its values in one option, with commas between")
    plotted = _plotted(plot or [], chosen, bool(swept and not capacity))
    experiment = keys.sweep(chosen, swept, policies, seeds)
    check_writable(csv, class_csv, ue_csv, packet_csv, report)
    if charts:
        charts.mkdir(parents=True, exist_ok=True)
    run = partial(_run, jobs=jobs, dask=dask, resume=resume)
    if capacity:
        records, sections = _capacities(experiment, capacity, policies, seeds, run, as_json)
    else:
        comparisons = experiment.collect(run(experiment.runs))
        records = [record for comparison in comparisons for record in comparison.records()]
        by_class = [record for comparison in comparisons for record in comparison.class_records()]
        _show(comparisons, {"results": records, "classes": by_class} if as_json else None)
        rows = (by_class, exports.ue_rows(comparisons), exports.packet_rows(comparisons))
        for path, own_rows in zip((class_csv, ue_csv, packet_csv), rows, strict=True):
            if path:
                exports.write_csv(path, own_rows)
        sections = sweep_sections(comparisons, plotted) if swept else comparison_sections(comparisons)
    if csv:
        exports.write_csv(csv, records)
    if charts:
        write_charts(charts, sections)
    if report:
        write_page(report, "Policies compared", sections)


def _run(scenarios: Sequence[Scenario], **options: Any) -> list[Result]:
    with progress_bar("runs", len(scenarios)) as progress:
        return run_many(scenarios, progress=progress, **options)


def _plotted(options: list[str], scenarios: list[Scenario], sweeping: bool) -> list[str]:
    names = [name.strip().lower().replace("-", "_") for option in options for name in option.split(",")]
    if names and not sweeping:
        raise InvalidArgument("--plot: chooses the figures of a --sweep")
    measures = [measure for each in scenarios for measure in measures_of(each)]
    measures += NR_MEASURES if any(isinstance(each, UplinkScenario) for each in scenarios) else ()
    known = list(dict.fromkeys(measure.key for measure in measures))
    for name in set(names) - set(known):
        raise InvalidArgument(f"--plot: {name!r} is unknown; {suggestion(name, known)}")
    return names


def _show(comparisons: list[Comparison], json_records: dict[str, Any] | None) -> None:
    if json_records is not None:
        runs = [result.summary() for each in comparisons for entry in each.entries for result in entry.results]
        print(json_text(json_records | {"runs": runs}))
        return
    for comparison in comparisons:
        print_table(comparison.title(), *comparison.table())
        if len(comparison.classes) > 1:
            print_table("By class", *comparison.class_table(), text_columns=2)


def _capacities(
    experiment: Experiment,
    flow_class: str,
    policies: list[str],
    seeds: int,
    run: Callable[[Sequence[Scenario]], list[Result]],
    as_json: bool,
) -> tuple[list[dict[str, Any]], list[Section]]:
    records, tried, sections = [], [], []
    for scenario, swept in experiment.points:
        searches, name = find_capacity(scenario, flow_class, policies, seeds, run), name_of(scenario, swept)
        labels = {"scenario": scenario.name, "class": flow_class} | swept_labels(swept)
        for search in searches:
            records.append(labels | search.record())
            own = labels | {"policy": search.policy}
            tried += [own | {"ues": ues, "satisfied_share": share} for ues, share in sorted(search.shares.items())]
        sections.append(capacity_section(name, flow_class, searches))
        if not as_json:
            print_table(sections[-1].title, *capacity_table(searches))
    if as_json:
        print(json_text({"results": records, "tried": tried}))
    return records, sections
