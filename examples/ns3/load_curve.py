"""Runs the ns-3 cell over loads and seeds under each scheduler, and prints the means as a Markdown table."""

import argparse
import json
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

import hetric
from hetric.core.config import NetworkFile
from hetric.core.errors import HetricError
from hetric.files import load_model

HERE = Path(__file__).parent
PROGRAM = HERE / "build" / "uplink-cell"
STOCK = ("rr", "pf")

Run = dict[str, float]


def simulate(scheduler: str, controller: str, options: list[str]) -> Run:
    """One run. A hetric policy gets a network of its own, so that it starts with nothing learned."""
    with ExitStack() as stack:
        if scheduler in STOCK:
            options = [f"--scheduler={scheduler}", *options]
        else:
            client = stack.enter_context(hetric.Client(controller))
            network, cell = f"ns3-{uuid.uuid4().hex[:8]}", load_model(HERE / "network.yaml", NetworkFile).uplink
            client.configure(network, {"uplink": {**cell.model_dump(exclude_unset=True), "policy": scheduler}})
            stack.callback(client.delete, network)
            options = [f"--controller={controller}", f"--network={network}", *options]
        run = json.loads(subprocess.run([PROGRAM, *options], stdout=subprocess.PIPE, check=True).stdout)
    counts = run.pop("counts", None)
    if counts and counts["applied"] < counts["slots"]:
        sys.exit(f"load_curve: the fallback served part of a run, so it does not measure {scheduler}: {counts}")
    return dict(run)


def row(load_mbps: float, scheduler: str, runs: list[Run]) -> str:
    def mean(key: str) -> float:
        return fmean(run[key] for run in runs)

    means_ms = [run["mean_delay_ms"] for run in runs]
    return (
        f"| {load_mbps:g} | {scheduler} | {fmean(means_ms):.1f} ({min(means_ms):.1f} to {max(means_ms):.1f}) "
        f"| {mean('p99_delay_ms'):.0f} | {mean('worst_ue_delay_ms'):.0f} | {1 - mean('delivered') / mean('sent'):.2%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--controller", default="127.0.0.1:50051", help="a running `hetric serve`")
    parser.add_argument("--schedulers", nargs="+", default=[*STOCK, "lookahead"], help="rr, pf or hetric policies")
    parser.add_argument("--loads", nargs="+", type=float, default=[2, 4, 6, 7, 8, 9], help="Mb/s")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5], help="one run for each")
    parser.add_argument("--seconds", type=float, default=20, help="simulated time to measure")
    args = parser.parse_args()
    if not PROGRAM.exists():
        sys.exit(f"load_curve: build the simulation first, with `make -C {HERE}`")

    print("| Mb/s | Scheduler | Mean delay, ms (range of seeds) | 99th percentile, ms | Worst UE's mean, ms | Lost |")
    print("|---|---|---|---|---|---|")
    for load_mbps in args.loads:
        options = [f"--load={load_mbps}", f"--seconds={args.seconds}"]
        for scheduler in args.schedulers:
            runs = [simulate(scheduler, args.controller, [*options, f"--seed={seed}"]) for seed in args.seeds]
            print(row(load_mbps, scheduler, runs), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (HetricError, subprocess.CalledProcessError) as error:
        sys.exit(f"load_curve: {error}")
