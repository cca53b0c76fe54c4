"""A 5G slot in process, learning included, beside a shared cell of as many UEs and a cell ten times its size."""

import time

import numpy as np
import workloads

from hetric import Controller
from hetric_emulator.cli.output import print_table

SLOTS, COLD_SLOTS, ROUNDS = 3000, 1600, 5


def times_us(scenario, reports):
    """Each slot after the first 4 s. Learning is not settled apart, so it falls in the next call."""
    controller, spent = Controller(), []
    controller.configure("cell", scenario.network())
    with controller.uplink("cell") as session:
        for report in reports:
            start = time.perf_counter()
            session.submit(report)
            spent.append(time.perf_counter() - start)
    return np.array(spent[COLD_SLOTS:]) * 1e6


def main() -> None:
    small = workloads.nr_cell(31)
    large = small.updated(
        ues=[group.model_copy(update={"count": 10 * group.count}) for group in small.ues],
        uplink={"resource_blocks": 1024, "max_grants_per_slot": 160},
    )
    cells = {"shared cell, 64 UEs": workloads.shared_cells(1, 31), "5G cell, 64 UEs": small, "5G cell, 640 UEs": large}
    recorded = {name: workloads.reports(scenario, SLOTS) for name, scenario in cells.items()}
    rounds = [{name: times_us(cells[name], recorded[name]) for name in cells} for _ in range(ROUNDS)]
    # The same slot's least time over the rounds is what the work itself takes.
    least = {name: np.min([each[name] for each in rounds], axis=0) for name in cells}
    shared = least["shared cell, 64 UEs"].mean()
    rows = [
        [name, *(f"{us:.0f}" for us in (np.median(spent), spent.mean(), spent.max())), f"{spent.mean() / shared:.2f}"]
        for name, spent in least.items()
    ]
    print_table("Microseconds a slot", ["", "median", "mean", "slowest", "mean over the shared cell's"], rows)


if __name__ == "__main__":
    main()
