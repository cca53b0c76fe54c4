"""`hetric-emulator reproduce`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hetric_emulator.cli.options import Dask, Jobs, Json
from hetric_emulator.cli.output import check_writable, json_text, print_table, progress_bar


class Paper(StrEnum):
    BOTH = "both"
    UPLINK = "uplink"
    PRICING = "pricing"


def reproduce(
    paper: Annotated[Paper, Argument(case_sensitive=False, help="Whose figures to redraw.")] = Paper.BOTH,
    seeds: Annotated[int, Option(min=1, max=100, help="How many seeds to run.")] = 3,
    slots: Annotated[int, Option(min=100, help="Uplink: the length of each run.")] = 8000,
    epochs: Annotated[int, Option(min=2, max=10_000, help="Pricing: the length of each run.")] = 100,
    jobs: Jobs = None,
    dask: Dask = None,
    report: Annotated[Path, Option(help="Where to write the figures.")] = Path("hetric-papers.html"),
    as_json: Json = False,
) -> None:
    """Redraw the two papers' figures, and set each of their claims beside what is measured."""
    from hetric_emulator.experiments.report.page import write_page
    from hetric_emulator.experiments.reproduce.pricing import reproduce_pricing
    from hetric_emulator.experiments.reproduce.uplink import UplinkStudy
    from hetric_emulator.runs import run_many

    check_writable(report)
    papers = {}
    if paper != Paper.PRICING:
        study = UplinkStudy(slots, seeds)
        with progress_bar("uplink runs", len(study.runs)) as progress:
            papers["uplink"] = study.findings(run_many(study.runs, jobs=jobs, dask=dask, progress=progress))
    if paper != Paper.UPLINK:
        papers["pricing"] = reproduce_pricing(epochs, seeds)
    write_page(report, "The papers' figures, redrawn", [findings.section() for findings in papers.values()])
    if as_json:
        print(json_text({name: findings.summary() for name, findings in papers.items()}))
        return
    for findings in papers.values():
        print_table(findings.title, *findings.table(), text_columns=4)
    print(f"Figures: {report.absolute()}")
