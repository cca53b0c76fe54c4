"""What the two ways of steering an EdgeRIC gNB have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from hetric.bridges.base import outcome
from hetric.bridges.config import EdgericConfig
from hetric.bridges.edgeric.frames import Frame
from hetric.bridges.health import Health
from hetric.core.uplink.columns import F32, U32, U64
from hetric.core.uplink.reports import Grants, UeReports, UplinkFeedback

Weights = dict[int, float]


class Steering(ABC):
    """Every frame goes to `hear` and then to `review`. In between, some are decided on and some answered."""

    def __init__(self, config: EdgericConfig, health: Health) -> None:
        self._config, self._health = config, health
        self._granted_bytes: dict[int, int] = {}
        self._granted_blocks: dict[int, int] = {}

    @abstractmethod
    def hear(self, frame: Frame) -> None:
        """Take in what the next decision and the next weights rest on."""

    def wants_decision(self, frame: Frame) -> bool:
        """Whether the slot after `frame` has anything to decide."""
        return True

    @abstractmethod
    def reports(self, frame: Frame) -> UeReports:
        """The queues and channels of the steered direction."""

    @abstractmethod
    def weights(self, frame: Frame, grants: Grants) -> Weights:
        """For the slot after `frame`, from grants that may be a few slots old. Empty means that nothing is sent."""

    @abstractmethod
    def review(self, frame: Frame, past: Sequence[Weights]) -> None:
        """All that can wait until the weights have left. `past` has those meant for this slot and the one before."""

    def feedback(self, slot: int) -> UplinkFeedback:
        """All that was granted since the last call, however many frames that spans."""
        blocks = list(self._granted_blocks.values())
        fit = all(blocks) and sum(blocks) <= self._config.carrier.resource_blocks
        feedback = outcome(slot, self._granted_bytes, blocks if fit else None)
        self._granted_bytes, self._granted_blocks = {}, {}
        return feedback

    def _count_grant(self, rnti: int, granted_bytes: int, blocks: int) -> None:
        self._granted_bytes[rnti] = self._granted_bytes.get(rnti, 0) + granted_bytes
        self._granted_blocks[rnti] = self._granted_blocks.get(rnti, 0) + blocks


def ue_reports(frame: Frame, backlog_bytes: list[int], snr_db: list[float]) -> UeReports:
    return UeReports(np.array([ue.rnti for ue in frame.ues], U64), np.array(backlog_bytes, U32), np.array(snr_db, F32))
