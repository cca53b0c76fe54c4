"""Which UEs are attached, and how per-UE state follows them as they join and leave."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.jit import in_place, inlined
from hetric.core.uplink.records import MEMBER, Table
from hetric.core.uplink.reports import UeReports

DEFAULT_SNR_DB = 10.0
"""Assumed for a UE that has never been measured, in a cell where no other has been."""
_NOBODY = (np.zeros(0, np.uint64), np.zeros(0, np.int64))


@dataclass(frozen=True)
class RosterChange:
    """The rows of the UEs are about to change."""

    previous_row: NDArray[np.intp]
    """For each new row, the UE's old one, or -1 if it has just joined."""
    cell: NDArray[np.int64]
    """The cell of each new row."""
    previous_cell: NDArray[np.int64]
    """The cell of each old row."""

    def left(self) -> NDArray[np.bool_]:
        """For each old row, whether its UE has left."""
        left = np.ones(len(self.previous_cell), np.bool_)
        left[self.previous_row[self.previous_row >= 0]] = False
        return left

    def carry(self, values: NDArray[Any], initial: ArrayLike) -> NDArray[Any]:
        """Per-UE `values` in the new order. A new UE starts from its cell's mean, or `initial` in an empty cell."""
        carried = self.follow(values)
        joined = self.previous_row < 0
        for cell in set(self.cell[joined].tolist()):
            peers = values[self.previous_cell == cell]
            carried[joined & (self.cell == cell)] = peers.mean(axis=0) if len(peers) else initial
        return carried

    def hand_over(self, old: NDArray[Any], new: NDArray[Any]) -> None:
        """Give each UE that joined the values of one that left its cell, if any did: it may only have changed id."""
        joined, left = self.previous_row < 0, self.left()
        for cell in set(self.cell[joined].tolist()) & set(self.previous_cell[left].tolist()):
            rows, values = np.flatnonzero(joined & (self.cell == cell)), old[left & (self.previous_cell == cell)]
            new[rows[: len(values)]] = values[: len(rows)]

    def follow(self, values: NDArray[Any], axis: int = 0) -> NDArray[Any]:
        """Per-UE `values` in the new order, with zeros for new UEs."""
        if not len(self.previous_cell):
            return np.zeros((*values.shape[:axis], len(self.cell), *values.shape[axis + 1 :]), values.dtype)
        # As raw bytes, because numpy copies structured elements a field at a time.
        raw = np.dtype((np.void, values.dtype.itemsize)) if values.dtype.names else values.dtype
        followed = values.view(raw).take(self.previous_row, axis)
        followed.swapaxes(0, axis)[self.previous_row < 0] = np.zeros((), raw)
        return followed.view(values.dtype)


@in_place
def _ascending(ids: NDArray[np.uint64]) -> bool:
    falls = 0
    for at in range(1, len(ids)):
        falls += ids[at] <= ids[at - 1]
    return not falls


def refuse_repeats(ids: NDArray[np.uint64], field: str) -> None:
    if len(ids) > limits.MAX_UES:
        raise LimitExceeded(f"{field}: has {len(ids)} entries; the limit is {limits.MAX_UES}")
    if not _ascending(ids) and len(set(ids.tolist())) < len(ids):
        values, counts = np.unique(ids, return_counts=True)
        raise InvalidArgument(f"{field}: UE {values[counts > 1][0]} is listed more than once")


class Index(NamedTuple):
    """Finds UEs by id."""

    sorted_ids: NDArray[np.uint64]
    rows_by_id: NDArray[np.intp]
    gone_ids: NDArray[np.uint64]
    """Sorted: those that left last, whose feedback may still be on its way."""
    gone_cells: NDArray[np.int64]


@inlined
def row_of(sorted_ids: NDArray[np.uint64], rows_by_id: NDArray[np.intp], ue_id: int) -> int:
    """The UE's row, or -1 if it is not attached."""
    at, span = 0, len(sorted_ids)
    while span > 1:  # A bisection with no branch to mispredict.
        half = span >> 1
        at += half * (sorted_ids[at + half] <= ue_id)
        span -= half
    return int(rows_by_id[at]) if span and sorted_ids[at] == ue_id else -1


class Roster:
    """The attached UEs. It is replaced, never edited, when they change."""

    def __init__(self, members: Table, listing: tuple[bytes, bytes] | None = None) -> None:
        self.members = members
        self._listing = listing
        self.rows_by_id = np.argsort(members["id"])
        self.sorted_ids = members["id"][self.rows_by_id]
        self._gone = _NOBODY
        self.index = Index(self.sorted_ids, self.rows_by_id, *_NOBODY)

    def following(self, ues: UeReports, count: int) -> tuple[Roster, RosterChange | None]:
        """This roster and no change, if the report lists the same UEs in the same order. Otherwise its successor."""
        ues.check()
        same = (ues.ue_id.tobytes(), ues.cell.tobytes()) == self._listing
        return (self, None) if same else self.succeeded(ues, count)

    def succeeded(self, ues: UeReports, count: int) -> tuple[Roster, RosterChange]:
        """The roster that a report describes, in a network of `count` cells. A UE that changes cell starts afresh."""
        ids, cells = ues.ue_id, ues.cell
        refuse_repeats(ids, "ues.ue_id")
        if len(cells) != len(ids):
            if count > 1:
                raise InvalidArgument(f"ues.cell: is needed, because the network has {count} cells")
            cells = np.zeros(len(ids), np.uint32)
        if len(cells) and cells.max() >= count:
            raise InvalidArgument(f"ues.cell: there is no cell {cells.max()}; the network's are 0 to {count - 1}")
        position = np.lexsort((ids, cells))
        ids, cell, old = ids[position], cells[position].astype(np.int64), self.members
        previous = np.full(len(ids), -1)
        if len(old):
            row = self.rows_by_id[np.searchsorted(self.sorted_ids, ids).clip(max=len(old) - 1)]
            previous = np.where((old["id"][row] == ids) & (old["cell"][row] == cell), row, -1)
        change = RosterChange(previous, cell, old["cell"])
        members = change.follow(old)
        members["id"], members["cell"], members["position"] = ids, cell, position
        for field, initial in (("arrival_rate", 0.0), ("mean_snr_db", DEFAULT_SNR_DB), ("rate_scale", 1.0)):
            members[field] = change.carry(old[field], initial)
        return Roster(members, (ues.ue_id.tobytes(), ues.cell.tobytes())), change

    def catch_up(self, old: Roster, change: RosterChange) -> None:
        """Take over what feedback has changed in `old` since this roster was drawn from it."""
        stayed = change.previous_row >= 0
        members = old.members[change.previous_row[stayed]]
        members["position"] = self.members["position"][stayed]
        self.members[stayed] = members
        self._gone, gone_ids, gone_cells = old._gone, *old.index[2:]
        if len(left := old.members[change.left()]):
            most = min(8 * len(old.members) + 256, 2 * limits.MAX_UES)
            ids, cells = (
                np.append(left[key], kept)[:most] for key, kept in zip(("id", "cell"), old._gone, strict=True)
            )
            self._gone, (gone_ids, latest) = (ids, cells), np.unique(ids, return_index=True)
            gone_cells = cells[latest]
        self.index = Index(self.sorted_ids, self.rows_by_id, gone_ids, gone_cells)

    def inherit_waits(self, old: Roster, change: RosterChange, unclaimed: NDArray[np.int64]) -> None:
        """A UE that joins may be one that left, under a new id. It takes over that wait, so that the bound holds.

        `unclaimed` keeps each cell's longest wait that no UE has taken over yet.
        """
        left, joined = old.members[change.left()], change.previous_row < 0
        for cell in {*left["cell"][left["waited"] > 0].tolist(), *change.cell[joined & (unclaimed[change.cell] > 0)]}:
            waits = np.sort(np.append(left["waited"][left["cell"] == cell], unclaimed[cell]))[::-1]
            rows = np.flatnonzero(joined & (change.cell == cell))[: len(waits)]
            self.members["waited"][rows] = waits[: len(rows)]
            unclaimed[cell] = waits[len(rows) :].max(initial=0)


def empty_roster() -> Roster:
    return Roster(np.zeros(0, MEMBER), (b"", b""))
