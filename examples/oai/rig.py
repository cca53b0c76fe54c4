"""Measures uplink delay on OpenAirInterface, with and without hetric. See docs/oai.md."""

import json
import os
import shutil
import signal
import subprocess
from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from statistics import mean
from typing import Annotated

import numpy as np
import typer
from analysis import measure, read_events
from rich.console import Console
from rich.table import Table
from traffic import BULK, FRAMES, HOSTS, births
lazy from cell import Cell, Programs, RigError

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)

FIXED_MCS = {"ul_min_mcs": 20, "ul_max_mcs": 20}
POLLING = {"ulsch_max_frame_inactivity": 0, "min_grant_prb": 10}
LEARNING_S, SETTLING_S, DRAINING_S = 4, 0.5, 0.2
RAMP_S = 2
"""OAI's link adaptation takes so long to climb from MCS 0, and the cell is overloaded meanwhile."""
NOISE = 40.0
"""In the units of OAI's samples. At MCS 20 about a tenth of blocks fail."""


class Scheduler(StrEnum):
    STOCK = "stock"
    BEST_STOCK = "best-stock"
    OBSERVE = "observe"
    NO_FORECAST = "no-forecast"
    HETRIC = "hetric"


class Trial(StrEnum):
    PLAIN = "plain"
    ERRORS = "errors"
    ADAPTATION = "adaptation"
    TCP = "tcp"
    RETURN = "return"
    KILL = "kill"
    FREEZE = "freeze"


def _start(cell: Cell, scheduler: Scheduler, trial: Trial, folder: Path) -> None:
    stock = scheduler in (Scheduler.STOCK, Scheduler.BEST_STOCK)
    if not stock:
        forecast = scheduler != Scheduler.NO_FORECAST
        (folder / "oai.yaml").write_text(json.dumps({"name": "oai", "uplink": {"forecast": forecast}}))
        cell.start_hetric("--config", "oai.yaml", "--state-dir", "state")
    settings = ({} if trial == Trial.ADAPTATION else FIXED_MCS) | (POLLING if scheduler == Scheduler.BEST_STOCK else {})
    cell.start_gnb(settings, steer=None if stock else scheduler != Scheduler.OBSERVE)
    if not stock:
        cell.wait(lambda: cell.board.answered > 0, "hetric to answer")
        cell.give_hetric_a_core()
    for host in HOSTS:
        cell.start_ue(host, bulk=host == BULK and trial != Trial.TCP)
    cell.wait_for_ues()
    cell.board.start_slot = cell.board.slot + 100


def _disturb(cell: Cell, scheduler: Scheduler, trial: Trial) -> float:
    """Runs the start of a trial, and returns the time from which it is measured."""
    settle_s = {Scheduler.HETRIC: LEARNING_S, Scheduler.NO_FORECAST: 2 * SETTLING_S}.get(scheduler, SETTLING_S)
    cell.run_until(0)
    match trial:
        case Trial.ERRORS:
            cell.board.noise = NOISE
        case Trial.ADAPTATION:
            cell.board.noise = NOISE
            return RAMP_S + LEARNING_S
        case Trial.TCP:
            cell.upload(BULK)
            return max(settle_s, 2 * SETTLING_S)
        case Trial.RETURN:
            cell.run_until(0.5)
            cell.send_signal(f"ue-{FRAMES}", signal.SIGKILL)
            cell.run_until(1)
            cell.start_ue(FRAMES)
            cell.wait_for_ues()
            return cell.now_s + settle_s
        case Trial.KILL | Trial.FREEZE:
            cell.run_until(2)
            cell.send_signal("hetric", signal.SIGKILL if trial == Trial.KILL else signal.SIGSTOP)
            return cell.now_s
    return settle_s


def _run(programs: Programs, scheduler: Scheduler, trial: Trial, seed: int, seconds: float, folder: Path) -> dict:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    born = {host: births(host, seed, seconds + 60) for host in HOSTS}
    for host, rows in born.items():
        np.savetxt(folder / f"births-{host}.txt", rows, fmt="%d")
    with Cell(programs, folder) as cell:
        cell.board.seed = seed
        _start(cell, scheduler, trial, folder)
        start_s = _disturb(cell, scheduler, trial)
        cell.run_until(start_s + seconds + DRAINING_S)
    figures = measure(read_events(folder / "events.txt", cell.board.start_slot), born, start_s, start_s + seconds)
    return {"trial": trial, "scheduler": scheduler, "seed": seed, **figures, "released": cell.core.releases}


def _build(oai: Path, folder: Path) -> Programs:
    configure = ["cmake", "-S", Path(__file__).with_name("probes"), "-B", folder, f"-DOAI_BUILD={oai}"]
    for command in (configure, ["cmake", "--build", folder]):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Programs(oai, folder)


@app.command()
def run(
    oai: Annotated[Path, typer.Argument(exists=True, resolve_path=True, help="The folder that holds nr-softmodem.")],
    scheduler: Annotated[list[Scheduler] | None, typer.Option(help="Repeatable. Default: stock and hetric.")] = None,
    seed: Annotated[list[int] | None, typer.Option(min=0, help="Repeatable. Default: 1.")] = None,
    trial: Annotated[Trial, typer.Option(help="What disturbs the cell.")] = Trial.PLAIN,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="Radio time to measure.")] = 4,
    output: Annotated[Path, typer.Option(resolve_path=True, help="A folder for logs and results.")] = Path("oai-runs"),
) -> None:
    """Runs each scheduler on each seed, and prints the table. It needs root."""
    schedulers = scheduler or [Scheduler.STOCK, Scheduler.HETRIC]
    if trial in (Trial.KILL, Trial.FREEZE):
        if {Scheduler.STOCK, Scheduler.BEST_STOCK} & set(scheduler or ()):
            raise typer.BadParameter(f"a stock gNB has no hetric to {trial}", param_hint="--scheduler")
        schedulers = scheduler or [Scheduler.HETRIC]
    try:
        if os.geteuid():
            raise RigError("the rig makes network namespaces, so it needs root")
        programs = _build(oai, output / "probes")
        for each_seed in seed or [1]:
            for each in schedulers:
                folder = output / f"{trial}-{each}-{each_seed}"
                result = json.dumps(_run(programs, each, trial, each_seed, seconds, folder))
                (folder / "result.json").write_text(result)
                typer.echo(result, err=True)
    except (RigError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"error: {error}") from None
    table(output)


@app.command()
def table(output: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path("oai-runs")) -> None:
    """Prints the mean over seeds of every run in a folder."""
    groups = defaultdict(list)
    for path in output.glob("*/result.json"):
        result = json.loads(path.read_text())
        groups[Trial(result["trial"]), Scheduler(result["scheduler"])].append(result)
    columns = {
        "packets_ms": "Packets, ms",
        "packets_p99_ms": "p99",
        "frames_ms": "Frames, ms",
        "frames_p99_ms": "p99",
        "bulk_mbps": "Bulk, Mb/s",
        "padding_percent": "Padding, %",
        "failed_percent": "Failed blocks, %",
        "late_percent": "Late answers, %",
        "lost": "Lost",
    }
    shown = Table("Trial", "Scheduler", "Seeds", *columns.values(), box=None)
    for key in [(trial, scheduler) for trial in Trial for scheduler in Scheduler if (trial, scheduler) in groups]:
        runs = groups[key]
        means = (f"{mean(run[name] for run in runs):.2f}" if name in runs[0] else "" for name in columns)
        shown.add_row(*key, str(len(runs)), *means)
    Console(width=140).print(shown)


if __name__ == "__main__":
    app()
