"""The pruned searches against plain enumeration, written from the model's equations."""

import itertools
import math

import numpy as np
import pytest

from hetric import UplinkConfig
from hetric.core.jit import kernel
from hetric.core.uplink.allocate.costs import COST, Bids, measure_reach, new_terms
from hetric.core.uplink.allocate.search import grant_one_per_cell
from hetric.core.uplink.allocate.sharing import share_blocks
from hetric.core.uplink.link import set_backhaul
from hetric.core.uplink.records import CELL, UE, radio_of

BYTES_PER_BIT = 25_000
STEP_BYTES = 20_000


@kernel
def prepare(radios, cells, ues, costs, waiting, rates):
    for index in range(len(cells)):
        set_backhaul(radios[0], cells[index], waiting[index], rates[index])
    measure_reach(radios[0], ues, costs)


class Problem:
    """One random slot. Cost curves rise, but are neither convex nor concave."""

    def __init__(self, seed, picos, most_ues, **config):
        rng = np.random.default_rng(seed)
        self.macro = int(rng.integers(picos + 1)) if picos else -1
        cells = [{"name": str(at), "tier": "macro" if at == self.macro else "pico"} for at in range(picos + 1)]
        self.config = UplinkConfig(cells=cells, power_levels_dbm=(12, 18, 24), **config)
        self.power = [10**-1.2, 10**-0.6, 1.0]
        self.radio, self.terms = radio_of(self.config), new_terms(self.config, trim=True)
        self.cells = np.zeros(len(cells), CELL)
        self.cells["stop"] = rng.integers(1 if picos == 0 else 0, most_ues + 1, len(cells)).cumsum()
        self.cells["first"][1:] = self.cells["stop"][:-1]
        self.rows = [range(first, stop) for first, stop in self.cells[["first", "stop"]].tolist()]
        count = self.rows[-1].stop
        self.ues, self.costs = np.zeros(count, UE), np.zeros(count, COST)
        self.ues["backlog_bytes"] = 1000 * rng.integers(0, 120, count) * (rng.random(count) < 0.9)
        self.ues["eligible"] = self.ues["backlog_bytes"] > 0
        self.ues["snr"], self.ues["rate_scale"] = 10 ** rng.uniform(-0.5, 2, count), 1
        self.curves = rng.exponential(2 * STEP_BYTES, (count, 8)).cumsum(axis=1)
        self.costs["per_byte"], self.costs["scale"] = 1 / STEP_BYTES, rng.uniform(0.5, 2, count)
        self.costs["wait"] = rng.uniform(0.05, 1, count)
        self.costs["unseen"], self.costs["unseen_bytes"] = 1, rng.uniform(0, 9000, count) * (seed % 3 == 0)
        self.terms["power"] = rng.uniform(0, 40_000) * (seed % 2)
        self.terms["joint"] = rng.uniform(0, 9000, len(cells))
        self.cross = 10 ** rng.uniform(-1, 1.5, (len(self.rows[self.macro]) if picos else 0, len(cells)))
        rates = rng.choice([0, 2e5, 4e5, 3e6], len(cells)) * (np.arange(len(cells)) != self.macro) * (picos > 0)
        self.terms["local"] = (rates == 0) | (seed % 5 != 0)
        prepare(self.radio, self.cells, self.ues, self.costs, rng.choice([0, 5e5, 7e6], len(cells)), rates)

    def solve(self, search):
        search(self.radio[0], self.cells, self.ues, self.cross, Bids(self.terms, self.costs, self.curves))

    def saving(self, row, capacity):
        backlog, cost = self.ues["backlog_bytes"][row], self.costs[row]
        before, after = np.interp([backlog, max(backlog - capacity, 0)], STEP_BYTES * np.arange(8), self.curves[row])
        spare = max(capacity - backlog, 0)
        return cost["scale"] * (before - after) + (
            spare and spare * cost["unseen_bytes"] / (spare + cost["unseen_bytes"])
        )

    def choices(self, cell):
        modes = [False] * int(self.terms["local"][cell]) + [True] * int(self.cells["can_join"][cell])
        backlogged = [row for row in self.rows[cell] if self.ues["eligible"][row]]
        return [None, *itertools.product(backlogged, range(3), modes)]

    def worth(self, cell, choice, macro_choice):
        if choice is None:
            return 0.0
        row, level, joint = choice
        sinr = self.power[level] * self.ues["snr"][row]
        if self.macro not in (cell, -1) and macro_choice:
            inr = self.cross[macro_choice[0] - self.rows[self.macro].start, cell]
            sinr /= 1 + (inr / self.ues["snr"][macro_choice[0]] if joint else self.power[macro_choice[1]] * inr)
        capacity = 1000 * math.floor(BYTES_PER_BIT * math.log2(1 + sinr) / 1000)
        if cell == self.macro and not capacity:
            return -math.inf
        paid = self.terms["power"][cell] * self.power[level]
        if joint:
            forwarded = min(capacity, self.ues["backlog_bytes"][row])
            paid += self.terms["joint"][cell] + forwarded * self.costs["wait"][row] * self.cells["joint_wait"][cell]
        return self.saving(row, capacity) - paid

    def total(self, action):
        return sum(self.worth(cell, choice, action[self.macro]) for cell, choice in enumerate(action))

    def chosen(self):
        action = []
        for cell, rows in enumerate(self.rows):
            granted = [(row, *self.ues[["level", "joint"]][row].item()) for row in rows if self.ues["blocks"][row]]
            assert len(granted) <= 1
            action.append(granted[0] if granted else None)
            assert action[-1] in self.choices(cell)
        return action


@pytest.mark.parametrize("first_seed", [0, 60])
def test_the_factored_search_equals_brute_force_over_joint_actions(first_seed):
    for seed in range(first_seed, first_seed + 60):
        problem = Problem(seed, picos=seed % 3, most_ues=2)
        problem.solve(grant_one_per_cell)
        best = max(map(problem.total, itertools.product(*map(problem.choices, range(len(problem.rows))))))
        assert problem.total(problem.chosen()) == pytest.approx(best, rel=1e-9), seed


@pytest.mark.parametrize("first_seed", [0, 30])
def test_pruning_loses_nothing_in_large_cells(first_seed):
    for seed in range(first_seed, first_seed + 30):
        problem = Problem(seed, picos=3, most_ues=16)
        problem.solve(grant_one_per_cell)
        picos = {cell: problem.choices(cell) for cell in range(4) if cell != problem.macro}
        best = max(
            problem.worth(problem.macro, macro, None)
            + sum(max(problem.worth(cell, choice, macro) for choice in choices) for cell, choices in picos.items())
            for macro in problem.choices(problem.macro)
        )
        assert problem.total(problem.chosen()) == pytest.approx(best, rel=1e-9), seed


def test_the_auction_finds_the_best_split_when_returns_diminish():
    blocks = 9
    for seed in range(2, 120, 6):
        problem = Problem(seed, picos=0, most_ues=4, resource_blocks=blocks, packet_bytes=1)
        problem.curves[:] = np.sort(np.diff(problem.curves, prepend=0), axis=1).cumsum(axis=1)
        problem.solve(share_blocks)
        table = [
            [
                problem.saving(row, held and BYTES_PER_BIT * held / blocks * math.log2(1 + snr * blocks / held))
                for held in range(blocks + 1)
            ]
            for row, snr in enumerate(problem.ues["snr"])
        ]
        splits = (split for split in itertools.product(range(blocks + 1), repeat=len(table)) if sum(split) <= blocks)
        best, found = (
            max(sum(savings[held] for savings, held in zip(table, split, strict=True)) for split in options)
            for options in (splits, [problem.ues["blocks"]])
        )
        assert found == pytest.approx(best, rel=1e-4), seed


def test_the_auction_keeps_to_the_cells_limits():
    for seed in range(40):
        problem = Problem(seed, picos=0, most_ues=30, resource_blocks=50, max_grants_per_slot=4, min_grant_blocks=3)
        problem.solve(share_blocks)
        granted = problem.ues["blocks"][problem.ues["blocks"] > 0]
        assert len(granted) <= 4
        assert granted.sum() == 50 * problem.ues["eligible"].any()
        assert (granted >= 3).all()
