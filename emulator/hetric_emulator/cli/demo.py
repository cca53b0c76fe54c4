"""`hetric-emulator demo`."""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from textwrap import fill
from typing import Annotated

from typer import Option

from hetric_emulator.cli.output import check_writable, print_table, progress_bar
lazy from hetric.core.uplink.reports import Grants
lazy from hetric.service.api import ControllerApi
lazy from hetric_emulator.cells.result import UplinkResult
lazy from hetric_emulator.cells.run import radio_for
lazy from hetric_emulator.compare import Comparison, Experiment
lazy from hetric_emulator.experiments.local_server import local_server
lazy from hetric_emulator.experiments.report.charts import POLICY_COLOURS
lazy from hetric_emulator.experiments.report.comparisons import comparison_sections
lazy from hetric_emulator.experiments.report.page import Section, write_page
lazy from hetric_emulator.experiments.report.timeline import timeline
lazy from hetric_emulator.runs import run_many, run_scenario
lazy from hetric_emulator.scenarios import load_scenario
lazy from hetric_emulator.world.scenario import UplinkScenario

NR_SCENARIO, NR_CLASS, NR_SLOTS = "factory", "control", 16_000
UPLINK_SCENARIO, PRICING_SCENARIO = "heavy", "pricing-random"
OTHER_LOADS = ("light", "busy", "edge")


def _uplink(name: str) -> UplinkScenario:
    scenario = load_scenario(name)
    assert isinstance(scenario, UplinkScenario)
    return scenario


def _prepare() -> None:
    """Compile the emulator's kernels on one core while the server compiles its own on another."""
    for name in (NR_SCENARIO, UPLINK_SCENARIO):
        radio = radio_for(_uplink(name))
        radio.observe()
        radio.apply(Grants())
        radio.result()
    import_module("matplotlib.figure")


def _serve(experiment: Experiment, client: ControllerApi) -> list[Comparison]:
    results = []
    with progress_bar("runs over gRPC", len(experiment.runs)) as progress:
        for scenario in experiment.runs:
            results.append(run_scenario(scenario, client))
            progress(len(results))
    return experiment.collect(results)


def _opening(comparison: Comparison) -> Section:
    """Prints the 5G cell's time line and results, and returns the same for the report."""
    runs = {entry.policy: run for entry in comparison.entries if isinstance(run := entry.results[0], UplinkResult)}
    shown = ("stock", "lookahead")
    title = f"One UE that sends 100 bytes every 10 ms, among {len(runs['stock'].ues)}"
    picture = timeline(title, [runs[name] for name in shown], NR_CLASS, [POLICY_COLOURS[name] for name in shown])
    about = (
        "A gNB cannot see its UEs' buffers. Under its stock scheduler a packet waits for the UE's next scheduling "
        "request, and then for a grant. hetric's default policy, lookahead, learns when each flow's packets come, and "
        "has a grant waiting. Until it knows the rhythm it probes, with grants that often find nothing."
    )
    print(f"\n{fill(about, 100)}\n\n{title}:\n{picture.text()}\n\n{comparison.scenario.description}")
    print_table(f"{comparison.title()}, from a cold start", *comparison.class_table(), text_columns=2)
    return Section("The grant is waiting when the packet comes", [about], charts=[picture])


def demo(
    report: Annotated[Path, Option(help="Where to write the report.")] = Path("hetric-report.html"),
    slots: Annotated[int, Option(help="The length of each run but the 5G cell's.")] = 3000,
) -> None:
    """Start a server, drive it with emulated cells under each policy, and write a report."""

    def experiment(*names: str) -> Experiment:
        return Experiment([load_scenario(name).override(slots=slots) for name in names], seeds=1)

    served, swept = experiment(UPLINK_SCENARIO, PRICING_SCENARIO), experiment(*OTHER_LOADS)
    check_writable(report)
    # Credentials in the environment are meant for the user's own server.
    for variable in [name for name in os.environ if name.startswith("HETRIC_")]:
        del os.environ[variable]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    print("Starting `hetric serve`. The first start compiles its kernels.", file=sys.stderr)
    nr_cell = Experiment([_uplink(NR_SCENARIO).updated(slots=NR_SLOTS, keep_records=True)], seeds=1)
    with local_server(_prepare) as client:
        (nr_comparison,) = _serve(nr_cell, client)
        opening = _opening(nr_comparison)
        comparisons = _serve(served, client)
    for comparison in comparisons:
        print(f"\n{comparison.scenario.description}")
        print_table(f"{comparison.title()}, from a cold start, over gRPC", *comparison.table())
    with progress_bar("other loads", len(swept.runs)) as progress:
        other_loads = swept.collect(run_many(swept.runs, progress=progress))
    sections = comparison_sections([nr_comparison, *comparisons], tables_only=other_loads)
    write_page(report, "hetric demo", [opening, *sections])
    print(f"The time line as a picture, more plots, and three more loads: {report.absolute()}")
