"""What an uplink policy is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import kernel
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.link import capacity_bytes
from hetric.core.uplink.observe.roster import RosterChange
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


class UplinkPolicy(ABC):
    """Decides slots, and may learn from them. Only `decide` is required.

    Every numpy array in a public attribute is saved and restored with the network.
    """

    def __init__(self, config: UplinkConfig, seed: int) -> None:
        self.config = config
        self.seed = seed

    @abstractmethod
    def decide(self, slot: Slot) -> None:
        """Write the grants into `slot`. The network checks them, and drops any for a UE with no backlog."""

    def learn(self, sample: Sample) -> None:  # noqa: B027
        """Called once for each slot that got feedback and was followed by the next, after the reply is sent."""

    def rearrange(self, change: RosterChange) -> None:  # noqa: B027
        """UEs have joined or left: move per-UE arrays to their new rows with `change.carry`."""

    @property
    def error(self) -> float:
        """How wrong recent predictions were, relative to their size."""
        return 0.0

    @classmethod
    def memory_bytes(cls, config: UplinkConfig, ues: int) -> int:
        """An upper estimate of the policy's arrays, for the controller's memory limit."""
        return 1024 * ues

    def save(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray) and name[0] != "_"}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take back what `save` gave. The rows are already arranged, and names, types and shapes are checked."""
        vars(self).update(arrays)
