"""`hetric-emulator compare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hetric_emulator.cli.options import Dask, Jobs, Json, Scenarios, Slots
from hetric_emulator.cli.output import check_writable, json_text, print_table, progress_bar


def compare(
    scenarios: Scenarios,
    policy: Annotated[
        list[str] | None,
        Option(
            "--policy",
            "--policies",
            help="Repeat it, or put commas between. By default, the learners and the textbook rules.",
        ),
    ] = None,
    load: Annotated[
        list[float] | None, Option(help="Uplink: run each scenario with this multiple of its traffic. Repeat it.")
    ] = None,
    seeds: Annotated[int, Option(help="How many seeds to run.")] = 5,
    seed: Annotated[int | None, Option(help="The first seed. By default, the scenario's.")] = None,
    slots: Slots = None,
    jobs: Jobs = None,
    dask: Dask = None,
    csv: Annotated[Path | None, Option(help="Write a row for each scenario and policy here.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML report with plots here.")] = None,
    charts: Annotated[Path | None, Option(help="Write each plot as an SVG file in this folder.")] = None,
    as_json: Json = False,
) -> None:
    """Run policies by scenarios by seeds on the same random draws, with confidence intervals."""
    from hetric_emulator.compare import Experiment, at_load, csv_text
    from hetric_emulator.experiments.report.comparisons import comparison_sections
    from hetric_emulator.experiments.report.page import write_charts, write_page
    from hetric_emulator.scenarios import load_scenario

    policies = [name.strip() for names in policy or () for name in names.split(",")]
    chosen = [load_scenario(name).override(seed=seed, slots=slots) for name in scenarios]
    if load:
        chosen = [at_load(scenario, factor) for scenario in chosen for factor in load]
    experiment = Experiment(chosen, policies, seeds)
    check_writable(csv, report)
    if charts:
        charts.mkdir(parents=True, exist_ok=True)
    with progress_bar("runs", len(experiment.runs)) as progress:
        comparisons = experiment.run(jobs=jobs, dask=dask, progress=progress)
    records = [record for comparison in comparisons for record in comparison.records()]
    if as_json:
        runs = [result.summary() for each in comparisons for entry in each.entries for result in entry.results]
        print(json_text({"results": records, "runs": runs}))
    else:
        for comparison in comparisons:
            print_table(comparison.title(), *comparison.table())
            if len(comparison.classes) > 1:
                print_table("By class", *comparison.class_table(), text_columns=2)
    if csv:
        csv.write_text(csv_text(records), encoding="utf-8", newline="")
    if charts:
        write_charts(charts, comparison_sections(comparisons))
    if report:
        write_page(report, "Policies compared", comparison_sections(comparisons))
