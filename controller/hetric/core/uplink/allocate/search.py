"""The factored minimisation of the paper's eq. 13: one UE per cell, with its power and where it is decoded.

It equals brute force over all joint actions, but skips what a bound rules out. A cell gains most with the macro idle,
gains less as macro power rises, and under joint detection does not depend on that power at all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inlined, inner, kernel
from hetric.core.uplink.allocate.costs import Bids, Curves, begin, gain, joint_bound, power_paid, set_level, wait_paid
from hetric.core.uplink.link import attenuation_in, capacity_bytes, leakage, spread_interference
from hetric.core.uplink.records import Table, layout

SORTED = 8
"""So many of a cell's UEs are put in order. The search seldom goes further, and a full sort would cost more."""

_RANK = layout(("bound", "f8"), ("row", "i8"))

_STAKE = layout(
    ("alone", "f8"),  # the best net gain with the macro cell idle
    ("most", "f8"),  # no interference lets it gain more
    ("most_joint", "f8"),  # the same for joint detection only
    ("kept", "f8"),  # the bound under the macro grant being tried
    ("joint", "f8"),  # the best joint gain under that grant's UE; negative until needed
)
"""What a pico cell stands to lose."""


class _Search(NamedTuple):
    """Arrays with a row for each UE."""

    ues: Table
    costs: Table
    curves: Curves
    ranks: Table


@inner
def _rank(cell: Record, costs: Table, ranks: Table) -> None:
    """Put the cell's highest bounds first, in falling order."""
    for row in range(cell.first, cell.stop):
        bound, place = costs[row].bound, min(row, cell.first + SORTED - 1)
        if place < row:
            if bound <= ranks[place].bound:
                ranks[row].bound, ranks[row].row = bound, row
                continue
            ranks[row].bound, ranks[row].row = ranks[place].bound, ranks[place].row
        while place > cell.first and ranks[place - 1].bound < bound:
            ranks[place].bound, ranks[place].row = ranks[place - 1].bound, ranks[place - 1].row
            place -= 1
        ranks[place].bound, ranks[place].row = bound, row


@inlined
def _best_ue(
    radio: Record, cell: Record, terms: Record, search: _Search, mode: tuple[float, bool], best: float
) -> tuple[float, int]:
    """The cell's best net gain and its row, or `best` and -1 if nothing beats that.

    `mode` is the attenuation, and whether detection is joint.
    """
    (ues, costs, curves, ranks), (attenuation, joint) = search, mode
    winner = -1
    wait, fixed = (cell.joint_wait, terms.joint) if joint else (0.0, 0.0)
    for place in range(cell.first, cell.stop):
        if ranks[place].bound - fixed <= best:
            if place < cell.first + SORTED:
                break
            continue
        row = ranks[place].row
        ue, cost = ues[row], costs[row]
        if joint and cost.joint_bound - fixed <= best:
            continue
        for level in range(radio.levels - 1, -1, -1):
            capacity = capacity_bytes(radio, ue, level, 1, attenuation)
            gross = gain(ue, cost, curves, row, capacity) - fixed
            if gross <= best:
                break
            paid = power_paid(radio, terms, level, 1) + wait_paid(ue, cost, capacity, wait)
            if gross - paid > best:
                best, winner = gross - paid, row
            if paid == 0:
                break
    return best, winner


@inner
def _best_grant(radio: Record, cell: Record, terms: Record, search: _Search) -> tuple[float, int, bool]:
    """Under the interference that the cell now has: the best net gain, its row or -1, and whether it is joint."""
    best, winner, jointly = 0.0, -1, False
    for joint in (False, True):
        if cell.can_join if joint else terms.local:
            best, row = _best_ue(radio, cell, terms, search, (attenuation_in(cell, joint), joint), best)
            if row >= 0:
                winner, jointly = row, joint
    return best, winner, jointly


@inner
def _gain_kept(
    radio: Record, cell: Record, terms: Record, search: _Search, stake: Record, heard: tuple[float, float]
) -> float:
    """A pico cell's best net gain under a macro grant. Joint detection does not depend on that grant's power."""
    interference, leaked = heard
    kept = 0.0
    if terms.local:
        kept, _ = _best_ue(radio, cell, terms, search, (1 + interference, False), 0.0)
    if stake.most_joint > kept:
        if stake.joint < 0:
            stake.joint, _ = _best_ue(radio, cell, terms, search, (1 + leaked, True), 0.0)
        kept = max(kept, stake.joint)
    return kept


@inner
def _grant_macro(
    radio: Record, cells: Table, terms: Table, search: _Search, cross: NDArray[np.float64], stakes: Table
) -> None:
    """Choose the macro grant whose gain most exceeds what it takes from the pico cells."""
    ues, costs, curves, ranks = search
    macro, least_lost = cells[radio.macro], 0.0
    for index in range(len(cells)):
        stake = stakes[index]
        stake.alone = stake.most = 0.0
        if index != radio.macro:
            stake.alone = _best_grant(radio, cells[index], terms[index], search)[0]
            # Without local detection, a weaker signal can gain more, by putting fewer bytes on a slow backhaul.
            stake.most = stake.alone if terms[index].local else stake.most_joint
        least_lost += stake.alone - stake.most
    best, best_row, best_level = 0.0, -1, 0
    for place in range(macro.first, macro.stop):
        row, own, lost = ranks[place].row, 0.0, least_lost
        ue, cost = ues[row], costs[row]
        if not ue.eligible or cost.bound - lost <= best:
            continue
        for stake in stakes:
            stake.kept, stake.joint = stake.most, -1.0
        for level in range(radio.levels):
            if cost.bound - lost <= best:
                break
            capacity = capacity_bytes(radio, ue, level, 1, 1.0)
            net = gain(ue, cost, curves, row, capacity)
            net -= power_paid(radio, terms[radio.macro], level, 1)
            if net <= own:
                continue
            own = net
            for index in range(len(cells)):
                if own - lost <= best:
                    break
                stake, inr = stakes[index], cross[row - macro.first, index]
                if stake.kept > max(stake.joint, 0.0):
                    heard = (radio.power[level] * inr, leakage(ue, inr))
                    kept = _gain_kept(radio, cells[index], terms[index], search, stake, heard)
                    lost += stake.kept - kept
                    stake.kept = kept
            if own - lost > best:
                best, best_row, best_level = own - lost, row, level
    if best_row >= 0:
        ues[best_row].blocks, ues[best_row].level = 1, best_level


@kernel
def grant_one_per_cell(radio: Record, cells: Table, ues: Table, cross: NDArray[np.float64], bids: Bids) -> None:
    """Write the grants of least total cost into `ues`, which hold none."""
    ranks, stakes = np.empty(len(ues), _RANK), np.empty(len(cells), _STAKE)
    terms, costs, curves = bids
    search = _Search(ues, costs, curves, ranks)
    for index in range(len(cells)):
        cell, most_joint = cells[index], 0.0
        for row in range(cell.first, cell.stop):
            begin(ues[row], costs[row], curves, row)
            if cell.can_join:
                costs[row].joint_bound = joint_bound(ues[row], costs[row], curves, row, cell.joint_wait)
                most_joint = max(most_joint, costs[row].joint_bound - terms[index].joint)
        stakes[index].most_joint = most_joint
        cell.interference = cell.leakage = 0.0
        _rank(cell, costs, ranks)
    if radio.macro >= 0:
        _grant_macro(radio, cells, terms, search, cross, stakes)
    spread_interference(radio, cells, ues, cross)
    for index in range(len(cells)):
        if index != radio.macro:
            cell = cells[index]
            _, row, joint = _best_grant(radio, cell, terms[index], search)
            if row >= 0:
                ues[row].blocks, ues[row].joint = 1, joint
                set_level(radio, cell, terms[index], ues[row], bids, row)
