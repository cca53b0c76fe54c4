"""`hetric-emulator gain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from hetric_emulator.cli import trace
from hetric_emulator.cli.options import Jobs, Json
from hetric_emulator.cli.output import check_writable, json_text, print_fields, print_table, progress_bar
lazy from hetric_emulator.experiments.gain import Gain, Trial, capture_in_cell
lazy from hetric_emulator.experiments.report.comparisons import comparison_sections
lazy from hetric_emulator.experiments.report.page import Section, write_page


def gain(
    context: Context,
    file: Annotated[Path, Argument(help="A capture, or any other trace of packets.")],
    cell: Annotated[
        str,
        Option(
            help="The 5G cell: srsran, oai or reference, alone with the capture; or a bundled scenario or a YAML "
            "file, whose own UEs stay in the cell."
        ),
    ] = "reference",
    policy: Annotated[str, Option(help="The policy to try.")] = "lookahead",
    deadline_ms: Annotated[float | None, Option(help="A captured packet that takes longer is late.")] = None,
    seconds: Annotated[
        float | None, Option(min=4, max=86_400, help="How long to measure. By default the capture's length, 8 to 60.")
    ] = None,
    seeds: Annotated[int, Option(help="How many draws of the channels to run.")] = 3,
    report: Annotated[Path | None, Option(help="Write an HTML report with plots here.")] = None,
    source: trace.Source = None,
    ue: trace.Ue = None,
    ue_address: trace.UeAddress = None,
    gateway_address: trace.GatewayAddress = None,
    imsi: trace.Imsi = None,
    direction: trace.Direction = None,
    time_column: trace.Column = None,
    length_column: trace.Column = None,
    source_column: trace.Column = None,
    ue_column: trace.Column = None,
    time_unit: trace.TimeUnit = None,
    date_order: trace.DateOrder = None,
    decimal: trace.DecimalMark = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Replay a capture's UEs in a 5G cell, and say what hetric would gain over the stock scheduler and polling."""
    check_writable(report)
    options = trace.trace_options(context)
    scenario, traces = capture_in_cell(file, options, cell, seconds=seconds, deadline_ms=deadline_ms)
    trial = Trial(scenario, policy, seeds)
    with progress_bar("runs", len(trial.runs)) as progress:
        comparison = trial.run(jobs, progress)
    result = Gain(comparison, traces)
    summary = result.summary()
    if as_json:
        print(json_text(summary))
    else:
        print_table(comparison.title(), *comparison.class_table(), text_columns=2)
        print_table("The capture's UEs", *trace.ue_table(summary["ues"]), text_columns=2)
        print_fields({"gain": result.verdict(), "notes": summary["notes"]})
    if report:
        first = Section("The gain", [*result.verdict(), *summary["notes"]], trace.ue_table(summary["ues"]))
        write_page(report, scenario.name, [first, *comparison_sections([comparison])])
