"""What an uplink policy must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.flow_records import Flows
from hetric.core.uplink.forecast import by_ue
from hetric.core.uplink.observe.roster import RosterChange
from hetric.core.uplink.records import Table
from hetric.core.uplink.slot import Sample, Slot


class UplinkPolicy(ABC):
    """Decides slots, and may learn from them. Only `decide` is required.

    Every numpy array in a public attribute is saved and restored with the network. An array or a named column that
    the saved state lacks keeps the value that `__init__` and `rearrange` gave it.
    """

    fixed_arrays: ClassVar[bool] = False
    """True refuses a saved state whose arrays have other shapes or types than a new policy's, or are not finite."""

    learns_beside_flows = True
    """False spares a cell with flows the work of making samples."""
    tracked_flows: Flows | None = None
    """All that is known of the network's flows, if it follows any. The network sets it. Only read it."""

    def __init__(self, config: UplinkConfig, seed: int) -> None:
        self.config = config
        self.seed = seed

    @abstractmethod
    def decide(self, slot: Slot) -> None:
        """Write the grants into `slot`. The network checks them, and drops any for a UE that is not `eligible`."""

    def forecast(self, ahead_slots: float = 0) -> Table:
        """What each UE should hold unreported, now or so many radio slots on. `forecast.FORECAST` has the columns."""
        if self.tracked_flows is None:
            raise InvalidArgument("forecast: the network follows no flows; set uplink.request_period_ms")
        return by_ue(self.tracked_flows, float(ahead_slots))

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
        """Take back what `save` gave. The rows are already arranged."""
        vars(self).update(arrays)
