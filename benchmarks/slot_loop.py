"""Times a decision as a gNB gets it, through the C library, beside a bare gRPC echo that a C++ client calls.

It builds both clients, so it needs a C compiler and the packages of docs/cpp.md.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path

import c_lane
import numpy as np
import workloads
from servers import echo_server, hetric_server, scraping, time_from_cpp
from tables import row

from hetric import SlotReport

BLOCK = 250
WARM_UP = 1500
"""Requests that are not timed, so that the learners are past their start."""
SIZES = {
    "20": (lambda seed: workloads.hetnet(4, 5, seed), 1e-3),
    "200": (lambda seed: workloads.hetnet(10, 20, seed), 1e-3),
    "nr-64": (workloads.nr_cell, 5e-4),
    "1000": (lambda seed: workloads.hetnet(25, 40, seed), 1e-3),
    "shared-1": (lambda seed: workloads.shared_cells(1, seed), 1e-3),
    "shared-16": (lambda seed: workloads.shared_cells(16, seed), 1e-3),
}
"""Each one's scenario, and the time from one request to the next."""


def measure(lane: c_lane.CLane, echo: str, reports: Sequence[SlotReport], pace_s: float) -> dict[str, float]:
    """The two take turns by blocks, so both meet the same noise. The first slot of a block finds the server asleep."""
    lane.time(lane.prepare(reports[:WARM_UP]), 1e-6)
    echoed, timed = [], []
    for block in batched(reports[WARM_UP:], BLOCK, strict=False):
        steps = lane.prepare(block)
        echoed.append(time_from_cpp(echo, workloads.requests("lease", block), pace_s))
        timed.append(lane.time(steps, pace_s)[:, 1:])
    echo_us, (submit_us, ours_us) = np.concatenate(echoed), np.hstack(timed)
    return {
        "over_echo": np.median(ours_us) / np.median(echo_us),
        "echo_us": np.median(echo_us),
        "median_us": np.median(ours_us),
        "p99_us": np.percentile(ours_us, 99),
        "submit_us": np.median(submit_us),
        "late_share": np.mean(ours_us > pace_s * 1e6),
        "echo_late_share": np.mean(echo_us > pace_s * 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", choices=list(SIZES), help="By default, all.")
    parser.add_argument("--json", action="store_true", help="Print each figure by size, such as over_echo.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--slots", type=int, default=3000)
    options = parser.parse_args()
    cpp = Path(__file__).parents[1] / "examples/cpp"
    subprocess.run(["make", "-s", "-j2", "-C", cpp, "round-trips"], stdout=sys.stderr, check=True)
    figures: dict[str, dict[str, float]] = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        hetric_server(Path(folder), "--checkpoint-s", "1") as server,
        echo_server(Path(folder)) as echo,
        scraping(server),
    ):
        library = c_lane.build(Path(folder))
        if not options.json:
            row("Size", "Echo, µs", "hetric, µs", "Ratio", "99th percentile, µs", "To submit, µs", "Late", "Echo late")
        for size in options.sizes or SIZES:
            make, pace_s = SIZES[size]
            scenario = make(options.seed)
            reports = workloads.reports(scenario, WARM_UP + max(options.slots, BLOCK))
            with closing(c_lane.CLane(library, server.socket, size, scenario.network())) as lane:
                got = measure(lane, echo.address, reports, pace_s)
            for name, value in got.items():
                figures.setdefault(name, {})[size] = round(float(value), 5)
            if not options.json:
                echo_us, median_us, p99_us = (round(got[name]) for name in ("echo_us", "median_us", "p99_us"))
                late = (f"{got[name]:.2%}" for name in ("late_share", "echo_late_share"))
                row(size, echo_us, median_us, got["over_echo"], p99_us, got["submit_us"], *late)
    if options.json:
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
