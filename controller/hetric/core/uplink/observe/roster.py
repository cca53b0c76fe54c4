"""Which UEs are attached, and how per-UE state follows them as they join and leave."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.jit import in_place
from hetric.core.uplink.records import MEMBER, Table
from hetric.core.uplink.reports import UeReports

DEFAULT_SNR_DB = 10.0
"""Assumed for a UE that has never been measured, in a cell where no other has been."""


@dataclass(frozen=True)
class RosterChange:
    """The rows of the UEs are about to change."""

    previous_row: NDArray[np.intp]
    """For each new row, the UE's old one, or -1 if it has just joined."""
    cell: NDArray[np.int64]
    """The cell of each new row."""
    previous_cell: NDArray[np.int64]
    """The cell of each old row."""

    def carry(self, values: NDArray[Any], initial: ArrayLike) -> NDArray[Any]:
        """Per-UE `values` in the new order. A new UE starts from its cell's mean, or `initial` in an empty cell."""
        carried = self.follow(values)
        joined = self.previous_row < 0
        for cell in set(self.cell[joined].tolist()):
            peers = values[self.previous_cell == cell]
            carried[joined & (self.cell == cell)] = peers.mean(axis=0) if len(peers) else initial
        return carried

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


class Roster:
    """The attached UEs. It is replaced, never edited, when they change."""

    def __init__(self, members: Table, listing: tuple[bytes, bytes] | None = None) -> None:
        self.members = members
        self._listing = listing
        self.rows_by_id = np.argsort(members["id"])
        self.sorted_ids = members["id"][self.rows_by_id]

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


def empty_roster() -> Roster:
    return Roster(np.zeros(0, MEMBER), (b"", b""))
