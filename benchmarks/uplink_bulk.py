"""Thin flows beside uploads that never end, under `lookahead` and `proportional-fair`: the tables in docs/uplink.md.

Usage: python benchmarks/uplink_bulk.py [FIRST_SEED [CELLS]] [CAPTURE.csv ...]
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from tables import row

from hetric.core.schema import parse
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.runs import run_many
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import UplinkScenario

KINDS: dict[str, dict[str, Any]] = {
    "Exact reports": {},
    "Late reports": {"faults": {"report_delay_slots": 4}},
    "Late, saturating, 10% errors": {
        "faults": {"report_delay_slots": 3, "buffer_reports": "nr-short", "block_error_rate": 0.1}
    },
    "Slow mode": {"uplink": {"slots_per_decision": 10}},
    "One UE a slot": {"uplink": {"resource_blocks": 1, "max_grants_per_slot": 1}},
}


def random_cell(seed: int) -> UplinkScenario:
    """1 to 5 uploads, 4 to 16 periodic UEs and up to 2 cameras, on 25 to 273 blocks."""
    rng = np.random.default_rng(seed)
    blocks = int(rng.choice((25, 50, 100, 273)))
    uplink = {"slot_ms": 1, "bandwidth_mhz": 0.18 * blocks, "resource_blocks": blocks, "packet_bytes": 1}
    uplink |= {"max_grants_per_slot": int(rng.choice((4, 8, 16))), "max_spectral_efficiency": 5.5}
    periodic = {"period_ms": float(rng.choice((20, 40, 100))), "packet_bytes": int(rng.integers(60, 500))}
    flows = [
        (rng.integers(1, 6), {"kind": "full", "backlog_bytes": int(rng.choice((60_000, 200_000, 1_000_000)))}),
        (rng.integers(4, 17), {"kind": "periodic", **periodic}),
        (rng.integers(3), {"kind": "video", "packet_bytes": 60 * blocks}),
    ]
    channel = {"kind": "geometric", "min_distance_m": 50, "max_distance_m": 500}
    ues = [{"count": int(count), "traffic": traffic, "channel": channel} for count, traffic in flows if count]
    radio = {"noise_dbm": 23, "reference_distance_m": 500, "coherence_ms": 20, "layout_seed": seed}
    scenario = {"seed": seed, "slots": 6000, "warmup_slots": 0, "uplink": uplink, "ues": ues, "radio": radio}
    return parse(UplinkScenario, scenario).updated(uplink={"buffer_bytes": 1_000_000, "power_levels_dbm": [23]})


def both(scenario: UplinkScenario) -> Sequence[Any]:
    return run_many([scenario.override(policy) for policy in ("lookahead", "proportional-fair")], jobs=1)


def uploads_mbps(result: UplinkResult) -> np.typing.NDArray[np.float64]:
    return np.array([ue["throughput_mbps"] for ue in result.ues if ue["class"] == "full"])


def span(ratios: Sequence[float]) -> str:
    return f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def random_cells(seeds: Sequence[int]) -> None:
    row("Cells", "Periodic flows' delay", "Cameras' delay", "Uploads' throughput", "The upload that fares worst")
    for kind, changes in KINDS.items():
        pairs = [both(random_cell(seed).updated(**changes)) for seed in seeds]
        delays = (
            [
                ours.classes[name]["mean_delay_ms"] / fair.classes[name]["mean_delay_ms"]
                for ours, fair in pairs
                if name in ours.classes
            ]
            for name in ("periodic", "video")
        )
        uploads = [(uploads_mbps(ours), uploads_mbps(fair)) for ours, fair in pairs]
        total, worst = [a.sum() / b.sum() for a, b in uploads], [(a / b).min() for a, b in uploads]
        row(kind, *map(span, (*delays, total, worst)))


def phones(captures: Sequence[str], seeds: Sequence[int]) -> None:
    """`shared-cell` with two uploads, and four phones for each capture, which is played at its own speed."""
    scenario = load_scenario("shared-cell")
    channel = scenario.ues[0].channel.model_dump()
    ues = [{"count": 2, "traffic": {"kind": "full"}, "channel": channel}]
    ues += [{"count": 4, "traffic": {"kind": "trace", "file": file}, "channel": channel} for file in captures]
    row("Report delay", "Seed", "Mean, ms", "Under PF", "99th percentile, ms", "Under PF", "Uploads' throughput")
    for late in (4, 0):
        for seed in seeds:
            changes = {"radio": {"layout_seed": seed}, "faults": {"report_delay_slots": late}}
            pair = both(scenario.updated(seed=seed, slots=30_000, warmup_slots=0, ues=ues, **changes))
            delays = (f"{each.figures[key]:.2f}" for key in ("mean_delay_ms", "p99_delay_ms") for each in pair)
            row(late, seed, *delays, f"{uploads_mbps(pair[0]).sum() / uploads_mbps(pair[1]).sum():.3f}")


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[1:] if argument.isdigit()]
    first, count = (*numbers, *(201, 8)[len(numbers) :])
    if files := [argument for argument in sys.argv[1:] if not argument.isdigit()]:
        phones(files, range(first, first + count))
    else:
        random_cells(range(first, first + count))
