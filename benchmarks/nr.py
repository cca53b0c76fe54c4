"""The default policy against its rivals in emulated 5G cells, from 4 s after a cold start, judged on each target.

python benchmarks/nr.py [PART...] [--quick] [--seed N] [--seeds N] [--cells A,B] [--random N] [--tractor FOLDER]
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hetric.core.schema import parse
from hetric_emulator.cells.nr.rival_runs import best_polling
from hetric_emulator.cli.output import print_table
from hetric_emulator.compare import Entry
from hetric_emulator.experiments.capacity import find_capacity
from hetric_emulator.runs import run_many
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.flows import PeriodicTraffic
from hetric_emulator.world.generate import random_nr_cell
from hetric_emulator.world.scenario import UplinkScenario

PARTS = ("stock", "cells", "rhythmless", "capacity")
STOCK_DELAYS_MS = {
    # From the model that the design was first tried on.
    "quiet": {"control": 10.5, "camera": 20.9},
    "factory": {"control": 10.2, "camera": 20.7, "events": 15.4},
    "unsteady": {"voice": 13.3, "control": 11.1, "camera": 21.0},
    "tight": {"control": 8.4, "camera": 14.8},
    "crowd": {"control": 13.1},
    "xr": {"xr": 16.4},
    # Measured on OpenAirInterface 2025.w36, over its RF simulator.
    "oai-sample": {"packets": 13.9, "frames": 19.8},
}
STOCK_BULK_MBPS = {"factory": 33.6, "unsteady": 38.9, "tight": 18.9, "crowd": 22.7, "xr": 41.8, "oai-sample": 16.0}
CELLS = ("quiet", "factory", "unsteady", "tight", "crowd", "xr")
CAPACITIES = (("crowd", "control"), ("quiet", "control"), ("tr38838-pose", "pose"), ("tr38838-video", "video"))
POLLINGS = ("polling", "polls last")
TRACTOR_FILES = ("urll_2.csv", "embb_04_10.csv")


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.missed = options, list[str]()
        self.run_many = partial(run_many, jobs=options.jobs)

    def cell(self, scenario: str | UplinkScenario) -> UplinkScenario:
        loaded = load_scenario(scenario) if isinstance(scenario, str) else scenario
        return loaded.updated(seed=self.options.seed, slots=16_000 if self.options.quick else 24_000)

    def run(self, scenario: UplinkScenario, policy: str, seeds: int = 0, at_any_cost: bool = False) -> Entry:
        numbers = [scenario.seed + step for step in range(seeds or self.options.seeds)]
        runs = [scenario.override(policy=policy, seed=seed) for seed in numbers]
        return Entry(policy, numbers, self.run_many([best_polling(run, 1) for run in runs] if at_any_cost else runs))

    def verdict(self, what: str, value: float, limit: float, at_least: bool = False) -> str:
        """The figure, marked if it is on the wrong side of the limit."""
        if value >= limit if at_least else value <= limit:
            return f"{value:.2f}"
        self.missed.append(f"{what}: {value:.3f}, and should be at {'least' if at_least else 'most'} {limit:g}")
        return f"{value:.2f} MISS"


def mean(entry: Entry, key: str, flow_class: str | None = None) -> float:
    return entry.estimate(key, flow_class).mean


def stock(bench: Bench) -> None:
    rows = []
    for name, delays_ms in STOCK_DELAYS_MS.items():
        entry = bench.run(bench.cell(name), "stock", seeds=20)  # One UE's SNR decides much of the bulk's rate.
        figures = [(label, "mean_delay_ms", value) for label, value in delays_ms.items()]
        figures += [("bulk", "throughput_mbps", STOCK_BULK_MBPS[name])] if name in STOCK_BULK_MBPS else []
        for label, key, expected in figures:
            got = mean(entry, key, label)
            off = bench.verdict(f"{name} {label}, stock's % off", 100 * abs(got / expected - 1), 15)
            rows.append([name, label, key, f"{got:.1f}", f"{expected:.1f}", off])
    print_table("Stock, over 20 seeds", ["cell", "class", "figure", "emulated", "reference", "% off"], rows, 3)


def delay_target(scenario: UplinkScenario, label: str) -> tuple[str, float]:
    """The rival whose mean delay a class is held to, and the ratio allowed."""
    traffic = next(each.flow.traffic for each in scenario.flow_sets() if each.flow.label == label)
    if not isinstance(traffic, PeriodicTraffic):
        return "stock", 1
    if not (traffic.jitter_ms or traffic.restart_ms or traffic.on_ms):
        return "genie", 1.15
    return "stock", 0.45 if scenario.name == "tight" else 0.4


def cells(bench: Bench) -> None:
    options = bench.options
    chosen = [
        *filter(None, options.cells.split(",")),
        *(random_nr_cell(options.seed + n) for n in range(options.random)),
    ]
    for scenario in map(bench.cell, chosen):
        runs = {policy: bench.run(scenario, policy) for policy in ("stock", "configured-grant")}
        # Each order of polls suits some classes, so each class is held to the better.
        for name, last in zip(POLLINGS, (False, True), strict=True):
            runs[name] = bench.run(scenario.updated(nr={"polls_last": last}), "polling")
        if not options.quick:
            runs["polling, any cost"] = bench.run(scenario, "polling", at_any_cost=True)
        runs["forecast off"] = bench.run(scenario.updated(uplink={"forecast": False}), options.policy)
        runs["hetric"] = ours = bench.run(scenario, options.policy)
        runs["genie"] = bench.run(scenario, "genie")
        rows = list(class_rows(bench, scenario, runs))
        padding = [f"{100 * mean(entry, 'padding_share'):.1f}" for entry in runs.values()]
        grants = [f"{mean(entry, 'grants_per_s'):.0f}" for entry in runs.values()]
        share = mean(ours, "grants_per_s") / min(mean(runs[name], "grants_per_s") for name in POLLINGS)
        bench.verdict(f"{scenario.name}, policy faults", mean(ours, "policy_faults"), 0)
        rows.append(["padding, %", *padding])
        rows.append(["grants a second", *grants, "", bench.verdict(f"{scenario.name}, grants to polling's", share, 1)])
        header = ["", *runs, "target", "of polling's", "late, %", "gain from forecast, %"]
        print_table(f"{scenario.name}: {scenario.description}", header, rows)


def class_rows(bench: Bench, scenario: UplinkScenario, runs: dict[str, Entry]) -> Iterator[list[str]]:
    for label, endless in {each.flow.label: each.flow.endless for each in scenario.flow_sets()}.items():
        key, what = "throughput_mbps" if endless else "mean_delay_ms", f"{scenario.name} {label}"
        got = {name: mean(entry, key, label) for name, entry in runs.items()}
        row = [f"{label}, {'Mb/s' if endless else 'ms'}", *(f"{value:.1f}" for value in got.values())]
        if endless:
            kept = bench.verdict(f"{what}, share of stock's", got["hetric"] / got["stock"], 0.85, at_least=True)
            yield [*row, f"{kept} of stock's (0.85)"]
            continue
        rival, limit = delay_target(scenario, label)
        yield [
            *row,
            f"{bench.verdict(f'{what}, delay to {rival}', got['hetric'] / got[rival], limit)} of {rival}'s ({limit})",
            bench.verdict(f"{what}, delay to polling", got["hetric"] / min(got[name] for name in POLLINGS), 1),
            bench.verdict(f"{what}, % late", 100 * mean(runs["hetric"], "late_share", label), 1),
            f"{100 * (got['forecast off'] - got['hetric']) / (got['stock'] - got['hetric']):.0f}",
        ]


def rhythmless(bench: Bench) -> None:
    kinds = {
        f"Poisson, {size} bytes each {gap_ms} ms": {"kind": "poisson", "mean_gap_ms": gap_ms, "packet_bytes": size}
        for gap_ms, size in ((200, 300), (20, 100), (50, 3000))
    }
    for name in TRACTOR_FILES if bench.options.tractor else ():
        kinds[f"TRACTOR {name}"] = {"kind": "trace", "file": str(bench.options.tractor / name)}
    rows = []
    for name, traffic in kinds.items():
        for preset in ("reference",) if bench.options.quick else ("reference", "oai"):
            ues = [{"name": "phones", "count": 12, "traffic": traffic}, {"name": "bulk", "traffic": {"kind": "full"}}]
            scenario = bench.cell(parse(UplinkScenario, {"nr": {"preset": preset}, "ues": ues}))
            both = [bench.run(scenario, policy) for policy in ("stock", bench.options.policy)]
            delays_ms, what = [mean(entry, "mean_delay_ms", "phones") for entry in both], f"{name}, {preset}"
            paddings = [100 * mean(entry, "padding_share") for entry in both]
            rows.append(
                [
                    *(name, preset, *(f"{delay_ms:.1f}" for delay_ms in delays_ms)),
                    bench.verdict(f"{what}, delay to stock", delays_ms[1] / delays_ms[0], 1),
                    f"{paddings[0]:.2f}",
                    bench.verdict(f"{what}, % padding", paddings[1], 100 * scenario.uplink.max_padding),
                ]
            )
    header = ["traffic", "preset", "stock, ms", "hetric, ms", "ratio", "stock's padding, %", "hetric's"]
    missing = "" if bench.options.tractor else " (give --tractor for its captures)"
    print_table(f"Twelve UEs with no rhythm, beside an upload{missing}", header, rows, 2)


def capacity(bench: Bench) -> None:
    policies, rows = (bench.options.policy, "stock", "polling", "configured-grant", "genie"), []
    for name, label in CAPACITIES[:: 2 if bench.options.quick else 1]:
        found = find_capacity(bench.cell(name), label, policies, bench.options.seeds, bench.run_many)
        ratio = found[0].most_satisfied / max(found[1].most_satisfied, found[2].most_satisfied, 1)
        text = bench.verdict(f"{name}, UEs satisfied", ratio, 2, True) if label == "control" else f"{ratio:.2f}"
        rows.append([name, label, *(f"{each.most_satisfied:.1f} ({each.ues})" for each in found), text])
    title = "The most UEs satisfied, and in brackets the most UEs of which 90% are"
    print_table(title, ["cell", "class", *policies, "to the better of stock and polling"], rows, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default all")
    parser.add_argument("--quick", action="store_true", help="one seed, 8 s, and fewer cases")
    parser.add_argument("--seed", type=int, default=1000, help="the first seed, of runs and of random cells")
    parser.add_argument("--seeds", type=int, help="how many; by default 4")
    parser.add_argument("--cells", default=",".join(CELLS), help="bundled names or files, with commas between")
    parser.add_argument("--random", type=int, default=0, help="add this many random cells")
    parser.add_argument("--tractor", type=Path, help=f"a folder with TRACTOR's {' and '.join(TRACTOR_FILES)}")
    parser.add_argument("--policy", default="lookahead")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    options.seeds = options.seeds or (1 if options.quick else 4)
    bench = Bench(options)
    for name, part in zip(PARTS, (stock, cells, rhythmless, capacity), strict=True):
        if name in (options.parts or PARTS):
            part(bench)
    print(f"Targets missed: {len(bench.missed)}", *bench.missed, sep="\n  ")


if __name__ == "__main__":
    main()
