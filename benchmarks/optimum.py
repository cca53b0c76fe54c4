"""The least mean delay that any policy can reach on a small network, by value iteration, beside the policies'.

A macro UE interferes with a pico cell of two unequal UEs, under Rayleigh fading, with one power level.

Usage: python benchmarks/optimum.py
"""

import json
from statistics import mean

import numba
import numpy as np
from scipy.stats import poisson

from hetric.core.schema import parse
from hetric_emulator.runs import run_many
from hetric_emulator.world.scenario import UplinkScenario

PACKETS_PER_BIT, BUFFER_PACKETS = 1.5, 20
RATES = (0.5, 0.7, 0.35)
"""Packets a slot for the macro UE and the two pico UEs."""
SNR_DB, CROSS_DB = (4, 7, 2), 7
DROP_COST_SLOTS = 200
"""Without a price on drops, the least delay comes from letting a queue overflow."""
MOST = 12


def scenario() -> UplinkScenario:
    cells = [{"name": "macro", "tier": "macro"}, {"name": "pico"}]
    uplink = {"cells": cells, "bandwidth_mhz": 0.4 * PACKETS_PER_BIT, "buffer_bytes": 1000 * BUFFER_PACKETS}
    ues = [
        {"cell": cell, "traffic": {"packets_per_slot": rate}, "channel": {"gain_db": gain_db}}
        for cell, rate, gain_db in zip(("macro", "pico", "pico"), RATES, SNR_DB, strict=True)
    ]
    radio = {"macro_antennas": 1, "noise_dbm": 24, "cross_gain_db": CROSS_DB}
    return parse(UplinkScenario, {"uplink": uplink | {"power_levels_dbm": [24]}, "ues": ues, "radio": radio})


def faded(mean_db: float, points: int) -> np.ndarray:
    """Equally likely values of a Rayleigh-faded power."""
    return -np.log((np.arange(points) + 0.5) / points) * 10 ** (mean_db / 10)


def packets(sinr: np.ndarray) -> np.ndarray:
    return (PACKETS_PER_BIT * np.log2(1 + sinr)).astype(int).clip(max=MOST - 1)


def channel_states() -> tuple[np.ndarray, np.ndarray]:
    """Rows of packets (the macro UE's, then each pico UE's with the macro idle and sending), and their chances."""
    interference, given = faded(CROSS_DB, 1000), []
    for snr in (faded(mean_db, 4000) for mean_db in SNR_DB[1:]):
        pairs = (packets(snr) * MOST + packets(snr / (1 + heard)) for heard in interference)
        given.append(np.array([np.bincount(pair, minlength=MOST**2) for pair in pairs]) / len(snr))
    macro = np.bincount(packets(faded(SNR_DB[0], 100_000)), minlength=MOST) / 100_000
    chances = np.multiply.outer(macro, given[0].T @ given[1] / len(interference)).reshape((MOST,) * 5)
    likely = chances > 1e-6
    return np.argwhere(likely), chances[likely] / chances[likely].sum()


@numba.njit
def best_service(after: np.ndarray, states: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """For each backlog, the mean over channels of the least value that a grant can leave."""
    values = np.zeros_like(after)
    for macro, first, second in np.ndindex(after.shape):
        for at in range(len(chances)):
            sending, least = max(macro - states[at, 0], 0), np.inf
            for left, heard in ((macro, 0), (sending, 1)):
                least = min(least, after[left, max(first - states[at, 1 + heard], 0), second])
                least = min(least, after[left, first, max(second - states[at, 3 + heard], 0)])
            values[macro, first, second] += chances[at] * least
    return values


def optimum_ms() -> float:
    """Relative value iteration, until the bounds on the mean cost are within 0.05% of each other."""
    levels, (states, chances) = np.arange(BUFFER_PACKETS + 1), channel_states()
    arrivals, drops = [], np.zeros(())
    for rate in RATES:
        moves = poisson.pmf(np.arange(2 * BUFFER_PACKETS) - levels[:, None], rate)
        drops = np.add.outer(drops, moves[:, BUFFER_PACKETS:] @ np.arange(BUFFER_PACKETS))
        arrivals.append(np.column_stack((moves[:, :BUFFER_PACKETS], moves[:, BUFFER_PACKETS:].sum(axis=1))))
    backlog = np.add.outer(np.add.outer(levels, levels), levels)
    values = np.zeros(backlog.shape)
    while True:
        after = DROP_COST_SLOTS * drops + np.einsum("ai,bj,ck,ijk->abc", *arrivals, values, optimize=True)
        rise = backlog + best_service(np.ascontiguousarray(after), states, chances) - values
        if rise.max() < 1.0005 * rise.min():
            return float(rise.min()) / sum(RATES) * 20
        values += rise - rise[0, 0, 0]


def main() -> None:
    figures = {"optimum": {"mean_delay_ms": optimum_ms()}}
    for policy in ("lookahead", "olius", "backpressure"):
        runs = [run.figures for run in run_many([scenario().override(policy, seed) for seed in range(1, 6)], jobs=1)]
        figures[policy] = {key: mean(run[key] for run in runs) for key in ("mean_delay_ms", "drop_rate")}
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
