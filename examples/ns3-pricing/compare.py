"""Runs the small cells under each policy and each fixed split, and prints a table of what ns-3 measured.

Usage: python compare.py --controller ADDRESS [--seeds 102 103 ...]

It makes the networks ns3-pricing-forecast and ns3-pricing-ihql on that controller, and deletes them afterwards.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

import hetric

HERE = Path(__file__).parent
PRICING = yaml.safe_load((HERE / "network.yaml").read_text())["pricing"]
POLICIES = {"forecast": {}, "ihql": {"policy": "ihql", "epoch_slots": 10, "diminishing_rates": True}}
"""With the paper's epochs of 100 slots, ihql would not have tried every price by the end of the run."""
SPLITS = {"even split": 0.5, "licensed alone": 1.0, "unlicensed alone": 0.0}
LEARNING_SLOTS, MEASURED_SLOTS = 200, 50
PINNED_SLOTS, SCREENING_SLOTS, CHECKING_SLOTS = 40, 3, 20


class Run(NamedTuple):
    """A row for each slot, and a column for each cell."""

    price: np.ndarray
    wifi_mbps: np.ndarray
    fraction: np.ndarray
    licensed: np.ndarray
    unlicensed: np.ndarray

    def last(self, slots: int) -> Run:
        return Run(*(column[-slots:] for column in self))

    def at(self, price: float) -> Run:
        return self._replace(price=np.full_like(self.price, price))

    @property
    def revenue(self) -> float:
        return float(np.mean(self.price * self.licensed.sum(axis=1)))

    @property
    def utilities(self) -> np.ndarray:
        return np.mean(self.unlicensed + (1 - self.price[:, None]) * self.licensed, axis=0)


def simulate(seed: int, slots: int, *options: str) -> Run:
    command = [HERE / "build/small-cells", f"--seed={seed}", f"--slots={slots}", *options]
    rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["slots"]
    price, wifi_mbps, cells = (np.array([row[key] for row in rows], float) for key in ("price", "wifi_mbps", "cells"))
    return Run(price, wifi_mbps, *np.moveaxis(cells, 2, 0)[:3])


def fixed(seed: int, slots: int, fractions: Sequence[float], price: float) -> Run:
    return simulate(seed, slots, f"--fractions={','.join(map(str, fractions))}").at(price)


def usual(values: np.ndarray) -> float:
    choices, counts = np.unique(values, return_counts=True)
    return float(choices[counts.argmax()])


def deviation_gain(seed: int, run: Run) -> float:
    """The most that one cell gains by leaving the split that it mostly played. Every trial meets the same Wi-Fi."""
    price, held = usual(run.price), [usual(column) for column in run.fraction.T]
    staying, gains = fixed(seed, CHECKING_SLOTS, held, price).utilities, [0.0]

    def utility(cell: int, fraction: float, slots: int) -> float:
        return fixed(seed, slots, [*held[:cell], fraction, *held[cell + 1 :]], price).utilities[cell]

    for cell, own in enumerate(held):
        others = {each: utility(cell, each, SCREENING_SLOTS) for each in PRICING["fractions"] if each != own}
        best_two = sorted(others, key=others.get)[-2:]
        gains += [utility(cell, each, CHECKING_SLOTS) / staying[cell] - 1 for each in best_two]
    return max(gains)


@contextmanager
def network(client: hetric.Client, policy: str, seed: int) -> Iterator[tuple[str, str, str]]:
    """Its name, and the simulation's options for it."""
    name = f"ns3-pricing-{policy}"
    client.configure(name, {"seed": seed, "pricing": PRICING | POLICIES[policy]})
    try:
        yield name, f"--controller={client.address}", f"--network={name}"
    finally:
        client.delete(name)


def compare(client: hetric.Client, seed: int) -> Iterator[Sequence[object]]:
    runs, swept = {}, []
    for policy in POLICIES:
        with network(client, policy, seed) as (name, *options):
            runs[policy] = simulate(seed, LEARNING_SLOTS, *options).last(MEASURED_SLOTS)
            for price in PRICING["prices"][::-1] if policy == "forecast" else ():
                client.set_price(name, pin=price)
                swept.append(simulate(seed, PINNED_SLOTS, *options).last(PINNED_SLOTS // 2))
    runs["best fixed price"] = best = max(swept, key=lambda run: run.revenue)
    runs |= {label: fixed(seed, CHECKING_SLOTS, [each] * 3, best.price[0]) for label, each in SPLITS.items()}
    for label, run in runs.items():
        gain = f"{deviation_gain(seed, run):.1%}" if label == "forecast" else ""
        split = " ".join(f"{usual(column):.2f}" for column in run.fraction.T)
        revenue, utility = f"{run.revenue / best.revenue:.1%}", f"{run.utilities.mean():.2f}"
        yield seed, label, usual(run.price), split, revenue, utility, gain, f"{run.wifi_mbps.mean():.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controller", required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(102, 107))
    options = parser.parse_args()
    print(
        "| Seed | Run | Price | Fractions | Revenue | Mean utility | Gain by moving | Wi-Fi, Mb/s |\n"
        + "|---" * 8
        + "|"
    )
    with hetric.Client(options.controller) as client:
        for seed in options.seeds:
            for row in compare(client, seed):
                print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
