"""Finds how many UEs of one class a cell can satisfy under each policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hetric.core import limits
from hetric.core.errors import InvalidArgument
from hetric.core.spelling import folded, suggestion
from hetric_emulator.compare import Entry, Experiment, policy_labels, usual_policies
from hetric_emulator.experiments.keys import with_key
from hetric_emulator.runs import Result, Scenario, run_many
from hetric_emulator.world.scenario import UplinkScenario

SATISFIED_SHARE = 0.9
"""3GPP TR 38.838's capacity is the most UEs at which this share is satisfied."""
RESOLUTION = 0.05
_ALWAYS_TRIED = 8
"""With fewer UEs, one unlucky phase decides the share."""


@dataclass
class Capacity:
    """One policy's search. It doubles the UEs until more of them no longer help, and then halves the gap."""

    policy: str
    most_ues: int
    shares: dict[int, float] = field(default_factory=dict)
    """By number of UEs: the share of them that were satisfied, as a mean over seeds."""

    @property
    def ues(self) -> int:
        return max((count for count, share in self.shares.items() if share >= SATISFIED_SHARE - 1e-9), default=0)

    @property
    def most_satisfied(self) -> float:
        """Over the numbers tried, whatever became of the other UEs."""
        return max(count * share for count, share in self.shares.items())

    def next_count(self) -> int | None:
        top = max(self.shares, default=0)
        if not top:
            return 1
        gaining = self.shares[top] >= 0.5 and top * self.shares[top] >= self.most_satisfied
        if top < self.most_ues and (top < _ALWAYS_TRIED or top == self.ues or gaining):
            return min(2 * top, self.most_ues)
        above = min((count for count in self.shares if count > self.ues), default=self.ues)
        return (self.ues + above) // 2 if above - self.ues > max(RESOLUTION * self.ues, 1) else None

    def record(self) -> dict[str, Any]:
        return {"policy": self.policy, "capacity_ues": self.ues, "most_satisfied_ues": self.most_satisfied}


def find_capacity(
    scenario: Scenario,
    flow_class: str,
    policies: Sequence[str] = (),
    seeds: int = 5,
    run: Callable[[Sequence[Scenario]], list[Result]] = run_many,
) -> list[Capacity]:
    """Varies the `count` of the group that sends `flow_class`. The scenario's other UEs stay as they are."""
    if not isinstance(scenario, UplinkScenario):
        raise InvalidArgument(f"capacity: is for uplink scenarios, and {scenario.name!r} is not one")
    flows = [(at, flow) for at, group in enumerate(scenario.ues) for flow in group.flows]
    matching = {at: flow for at, flow in flows if folded(flow.label) == folded(flow_class)}
    if not matching:
        known = list(dict.fromkeys(flow.label for _, flow in flows))
        raise InvalidArgument(
            f"capacity: {scenario.name!r} has no class {flow_class!r}; {suggestion(flow_class, known)}"
        )
    (at, flow), *others = matching.items()
    if others or flow.deadline_ms is None:
        raise InvalidArgument(f"capacity: {flow.label!r} should be sent by one group of UEs, and have a deadline_ms")
    most_ues = limits.MAX_UES - sum(group.count for group in scenario.ues) + scenario.ues[at].count
    names = list(dict.fromkeys(policies or usual_policies(scenario)))
    searches = {name: Capacity(label, most_ues) for name, label in zip(names, policy_labels(names), strict=True)}
    while counts := {name: count for name, search in searches.items() if (count := search.next_count())}:
        steps = [Experiment([with_key(scenario, f"ues.{at}.count", n)], [name], seeds) for name, n in counts.items()]
        results = run([each for step in steps for each in step.runs])
        for place, (name, count) in enumerate(counts.items()):
            entry = Entry(name, [], results[place * seeds : (place + 1) * seeds])
            searches[name].shares[count] = float(np.nan_to_num(entry.values("satisfied_share", flow.label)).mean())
    return list(searches.values())
