"""`lookahead`, the default policy: grants what removes the most future delay, by a cost that it learns online."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink import stored
from hetric.core.uplink.allocate.costs import COST, Bids, new_terms
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.observe.roster import RosterChange
from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.policies.lookahead.bidding import PRICES, decide_flows, new_bidder
from hetric.core.uplink.policies.lookahead.bulk import FLOW
from hetric.core.uplink.policies.lookahead.deciding import SEGMENTS, Model, decide
from hetric.core.uplink.policies.lookahead.fitting import ERROR, MAX_COEFFICIENT, SIZE, Fit, learn
from hetric.core.uplink.policies.lookahead.marginal import FEATURES, PRIOR, RATE_MEMORY, TRAITS
from hetric.core.uplink.slot import Sample, Slot


class Lookahead(UplinkPolicy):
    fixed_arrays = True
    learns_beside_flows = False

    def __init__(self, config: UplinkConfig, seed: int) -> None:
        super().__init__(config, seed)
        cells = len(config.cells)
        self.coefficients = np.tile(PRIOR, (cells, 1))
        # A backhaul is taken to cost later slots nothing until it is seen to, so joint detection does get tried.
        self.congestion = np.zeros(cells)
        self.traits, self.flows = np.zeros(0, TRAITS), np.zeros(0, FLOW)
        self.matrices, self.targets = np.zeros((cells, FEATURES, FEATURES)), np.zeros((cells, FEATURES))
        self.sums, self.fresh = np.zeros((cells, 4)), np.zeros(cells)
        self.phase = np.zeros(1, np.uint8)
        self.prices, self.throughput = np.zeros(cells, PRICES), np.zeros(0)
        self._terms, self._power_price = new_terms(config, trim=True), float(config.power_price)
        self._bundle()

    def _bundle(self) -> None:
        """Gather the arrays as the kernels take them, whenever one has been replaced."""
        ues = len(self.traits)
        self._bidder = new_bidder(self.prices, self.throughput)
        self._model = Model(self.traits, self.flows, self.coefficients, self.congestion)
        self._fit = Fit(self.matrices, self.targets, self.sums, self.fresh, self.phase)
        self._bids = Bids(self._terms, np.zeros(ues, COST), np.zeros((ues, SEGMENTS + 1)))

    def rearrange(self, change: RosterChange) -> None:
        old, self.traits, self.flows = self.flows, change.follow(self.traits), change.follow(self.flows)
        for share in ("recent_bytes", "band_share"):
            self.flows[share] = change.carry(old[share], 0.0)
        change.hand_over(old, self.flows)
        self.throughput = change.carry(self.throughput, 0.0)
        self._bundle()

    def decide(self, slot: Slot) -> None:
        if self.tracked_flows is None:
            decide(slot, self._model, self._bids, self._power_price)
        else:
            decide_flows(self.tracked_flows, slot.radio, slot.cells, slot.ues, self._bidder)

    def learn(self, sample: Sample) -> None:
        learn(sample, self._model, self._fit)

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        stored.within(arrays["traits"], "traits", service=(0, 1e30), samples=(0, RATE_MEMORY))
        stored.within(arrays["flows"], "flows", recent_bytes=(0, 1e30), band_share=(0, 1))
        if np.abs(arrays["coefficients"]).max() > MAX_COEFFICIENT:
            raise InvalidArgument("uplink state: a coefficient is out of range")
        super().restore(arrays)
        self._bundle()

    @property
    def error(self) -> float:
        if self.tracked_flows is not None:
            return float(self.tracked_flows.clock["forecast_error"][0])
        sums = self.sums.sum(axis=0)
        return float(sums[ERROR] / sums[SIZE]) if sums[SIZE] > 0 else 0.0

    @classmethod
    def memory_bytes(cls, config: UplinkConfig, ues: int) -> int:
        return 512 * ues + 8 * len(config.cells) * (FEATURES + 2) ** 2
