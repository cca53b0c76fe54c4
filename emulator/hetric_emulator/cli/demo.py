"""`hetric-emulator demo`."""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option

from hetric_emulator.cli.output import check_writable, print_table, progress_bar

UPLINK_SCENARIO, PRICING_SCENARIO = "heavy", "pricing-random"
OTHER_LOADS = ("light", "busy", "edge")


def _prepare() -> None:
    """Compile the emulator's kernels on one core while the server compiles its own on another."""
    from hetric.core.uplink.reports import Grants
    from hetric_emulator.cells.paper.radio import EmulatedRadio
    from hetric_emulator.scenarios import load_scenario
    from hetric_emulator.world.scenario import UplinkScenario

    scenario = load_scenario(UPLINK_SCENARIO)
    assert isinstance(scenario, UplinkScenario)
    radio = EmulatedRadio(scenario)
    radio.observe()
    radio.apply(Grants())
    import_module("matplotlib.figure")


def demo(
    report: Annotated[Path, Option(help="Where to write the report.")] = Path("hetric-report.html"),
    slots: Annotated[int, Option(help="The length of each run.")] = 3000,
) -> None:
    """Start a server, drive it with emulated cells under each policy, and write a report."""
    from hetric_emulator.compare import Experiment
    from hetric_emulator.experiments.local_server import local_server
    from hetric_emulator.experiments.report.comparisons import comparison_sections
    from hetric_emulator.experiments.report.page import write_page
    from hetric_emulator.runs import run_many, run_scenario
    from hetric_emulator.scenarios import load_scenario

    def experiment(*names: str) -> Experiment:
        return Experiment([load_scenario(name).override(slots=slots) for name in names], seeds=1)

    served, swept = experiment(UPLINK_SCENARIO, PRICING_SCENARIO), experiment(*OTHER_LOADS)
    check_writable(report)
    # Credentials in the environment are meant for the user's own server.
    for variable in [name for name in os.environ if name.startswith("HETRIC_")]:
        del os.environ[variable]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    print("Starting `hetric serve`. The first start compiles its kernels.", file=sys.stderr)
    results = []
    with local_server(_prepare) as client, progress_bar("runs over gRPC", len(served.runs)) as progress:
        for scenario in served.runs:
            results.append(run_scenario(scenario, client))
            progress(len(results))
    comparisons = served.collect(results)
    for comparison in comparisons:
        print(f"\n{comparison.scenario.description}")
        print_table(f"{comparison.title()}, from a cold start, over gRPC", *comparison.table())
    with progress_bar("other loads", len(swept.runs)) as progress:
        other_loads = swept.collect(run_many(swept.runs, progress=progress))
    write_page(report, "hetric demo", comparison_sections(comparisons, tables_only=other_loads))
    print(f"Plots, and three more loads: {report.absolute()}")
