"""What a policy is given: a slot to decide, and a sample to learn from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import kernel
from hetric.core.uplink.link import capacity_bytes
from hetric.core.uplink.records import Table


@kernel
def _capacities(radios: Table, ues: Table, level: int, blocks: int, attenuation: float) -> NDArray[np.float64]:
    carried = np.empty(len(ues))
    for row in range(len(ues)):
        carried[row] = capacity_bytes(radios[0], ues[row], level, blocks, attenuation)
    return carried


class Slot(NamedTuple):
    """One slot, as structured arrays with the layouts in `records`. A UE has the same row in `members` and `ues`."""

    radio: Table
    members: Table
    cells: Table
    ues: Table
    cross: NDArray[np.float64]
    """Linear interference over noise: a row per macro UE, a column per cell."""

    def backlogged(self, cell: int) -> NDArray[np.intp]:
        """The rows of a cell's UEs that have something to send."""
        first, stop = self.cells["first"][cell], self.cells["stop"][cell]
        rows: NDArray[np.intp] = first + np.flatnonzero(self.ues["backlog_bytes"][first:stop])
        return rows

    def capacity_bytes(
        self, level: int = -1, blocks: int | None = None, interference: float = 0
    ) -> NDArray[np.float64]:
        """What a grant would carry for each UE: by default at top power, on the whole band, with the macro idle."""
        level = range(self.radio["levels"][0])[level]
        return _capacities(self.radio, self.ues, level, int(blocks or self.radio["blocks"][0]), 1.0 + interference)

    def grant(self, row: int, *, level: int = -1, blocks: int | None = None, joint: bool = False) -> None:
        """Grant a UE: by default at top power, on the whole band, decoded locally. `level` indexes the power levels."""
        ue = self.ues[row]
        ue["level"] = level + self.radio["levels"][0] if level < 0 else level
        ue["blocks"] = self.radio["blocks"][0] if blocks is None else blocks
        ue["joint"] = joint


class Sample(NamedTuple):
    """Two consecutive slots, the first with its feedback. Skip the rows where `before["present"]` is false."""

    radio: Table
    members: Table
    cells_before: Table
    before: Table
    cells_after: Table
    after: Table
    cross: NDArray[np.float64]
    """Of the latest slot, which is later than `after` if the feedback was late."""
