"""Calls a policy so that nothing it does can stop the cell: a fault is counted, and a textbook rule serves the slot."""

import math

from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.counts import Counts
from hetric.core.uplink.observe.roster import RosterChange
from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.policies.textbook import Backpressure
from hetric.core.uplink.slot import Sample, Slot

FAULTS = (Exception, SystemExit, GeneratorExit)
"""All but KeyboardInterrupt, which is the user's own and not the policy's."""


class Supervisor:
    def __init__(self, policy: UplinkPolicy, config: UplinkConfig, seed: int, counts: Counts) -> None:
        self.policy, self._counts = policy, counts
        self._fallback = Backpressure(config, seed)
        self.last_fault = ""

    def decide(self, slot: Slot) -> None:
        try:
            self.policy.decide(slot)
        except FAULTS as error:
            self.overrule(slot, f"decide raised {error!r}")

    def overrule(self, slot: Slot, problem: str) -> None:
        """Count a fault, and put the fallback's grants in place of the policy's."""
        self.fault(problem)
        slot.ues[["blocks", "level", "joint"]] = 0
        self._fallback.decide(slot)

    def learn(self, sample: Sample) -> None:
        try:
            self.policy.learn(sample)
            self._counts.updates += 1
        except FAULTS as error:
            self.fault(f"learn raised {error!r}")

    def rearrange(self, change: RosterChange) -> None:
        self._fallback.rearrange(change)
        try:
            self.policy.rearrange(change)
        except FAULTS as error:
            self.fault(f"rearrange raised {error!r}")

    def error(self) -> float:
        """One scrape covers every network, so a user's policy may not break it."""
        try:
            return float(self.policy.error)
        except FAULTS:
            return math.nan

    def fault(self, problem: str) -> None:
        self._counts.policy_faults += 1
        self.last_fault = problem
