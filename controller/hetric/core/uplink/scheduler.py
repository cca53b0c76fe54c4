"""One network's uplink: the steps of a slot, in order."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from hetric.core.sequencing import Disposition, Sequencer
from hetric.core.uplink import saving
from hetric.core.uplink.allocate import guard
from hetric.core.uplink.columns import EMPTY, F32
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.counts import Counts
from hetric.core.uplink.meters import Meters
from hetric.core.uplink.observe.feedback import Matcher, check_feedback
from hetric.core.uplink.observe.history import History
from hetric.core.uplink.observe.roster import Roster, RosterChange
from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.policies.registry import policy_class
from hetric.core.uplink.policies.supervisor import Supervisor
from hetric.core.uplink.reports import Grants, SlotReport, UeReports, UplinkFeedback
from hetric.core.uplink.slot import Slot
from hetric.core.uplink.stats import UplinkStats


class UplinkScheduler:
    """Not safe for concurrent calls. A refused call changes nothing."""

    def __init__(self, config: UplinkConfig, seed: int, policy: type[UplinkPolicy] | None = None) -> None:
        self.config = config
        self.frozen = False
        self.admit: Callable[[int], None] = lambda memory_bytes: None
        """Is told the bytes needed whenever the number of UEs changes, and may refuse a rise."""
        self.policy = (policy or policy_class(config.policy))(config, seed)
        self._counts, self._history, self._meters = Counts(), History(config), Meters(config)
        self._matcher = Matcher(self._history, self._meters, self._counts)
        self._supervisor = Supervisor(self.policy, config, seed, self._counts)
        self._parts = saving.Parts(self._counts, self._history, self._matcher, self._meters, self._supervisor)
        self._sequencer: Sequencer[Grants] = Sequencer()

    def schedule(self, report: SlotReport) -> Grants:
        history, matcher, sequencer = self._history, self._matcher, self._sequencer
        if matcher.samples or matcher.unmetered:
            self.settle()

        # A retry gets the same reply.
        content = report.content()
        if (grants := sequencer.repeated(report.slot, content)) is not None:
            return grants

        # Check the whole request before anything changes.
        roster, change = history.roster.following(report.ues, len(self.config.cells))
        history.check(report, roster)
        check_feedback(report.feedback)
        if change is not None:
            self._admit(roster)

        # Match its feedback to earlier slots.
        step = matcher.step_to(report.slot, sequencer.slot is None)
        matcher.take_all(report.feedback)
        if step > 1:
            self.settle()  # A jump of the clock may reuse the rows of samples that are waiting.

        # Follow the UEs that joined or left.
        if change is not None:
            self._rearrange(roster, change)

        # Observe, decide, and guard the cell.
        slot, ignored = history.observe(report, step)
        self._supervisor.decide(slot)
        grants = self._issue(slot)

        # Remember the slot. Metering and learning wait for `settle`.
        matcher.served(report.slot, step)
        self._counts.add_slot(report, ignored)
        self._meters.stated_age_ms = report.input_age_ms
        sequencer.served(report.slot, content, grants)
        return grants

    def feedback(self, feedback: UplinkFeedback) -> Disposition:
        self.settle()
        check_feedback((feedback,))
        return self._matcher.take(feedback)

    def settle(self) -> None:
        """Meter and learn from what the last call completed. It changes no decision when this is called."""
        matcher = self._matcher
        matcher.meter()
        clocks, matcher.samples = matcher.samples, []
        for clock in clocks:
            sample = self._history.sample(clock)
            if not self.frozen:
                self._supervisor.learn(sample)

    def begin(self) -> None:
        """A new writer, whose slot numbers may start anywhere."""
        self._sequencer = Sequencer()

    def _admit(self, roster: Roster) -> None:
        if len(roster.members) != len(self._history.roster.members):
            self.admit(self.memory_bytes(self.config, len(roster.members)))

    def _rearrange(self, roster: Roster, change: RosterChange) -> None:
        self._matcher.meter()
        self._history.rearrange(roster, change)
        self._supervisor.rearrange(change)

    def _issue(self, slot: Slot) -> Grants:
        fault, forced, columns = guard.issue(*slot)
        if fault:
            self._supervisor.overrule(slot, guard.FAULTS[fault])
            _, forced, columns = guard.issue(*slot)
        self._counts.overdue += forced
        return Grants.typed(*columns, guard.priorities(*slot[:4]) if self.config.priorities else EMPTY[F32])

    @property
    def updates(self) -> int:
        self.settle()
        return self._counts.updates

    @property
    def last_fault(self) -> str:
        """What the policy last did wrong. Set it to "" once it has been reported."""
        return self._supervisor.last_fault

    @last_fault.setter
    def last_fault(self, problem: str) -> None:
        self._supervisor.last_fault = problem

    def stats(self) -> UplinkStats:
        self.settle()
        latest = self._history.slot(self._history.clock % self._history.size)
        return self._meters.read(latest, self._counts, self._supervisor.error())

    def save(self) -> dict[str, NDArray[Any]]:
        """Copies of everything that later decisions depend on."""
        self.settle()
        return saving.save(self._parts)

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `save` gave. For a scheduler that has not been used; discard it if this raises."""
        roster, change = self._history.roster.succeeded(saving.stored_ues(arrays), len(self.config.cells))
        self._admit(roster)
        self._rearrange(roster, change)
        saving.restore(self._parts, self.config, arrays)

    @staticmethod
    def memory_bytes(config: UplinkConfig, ues: int) -> int:
        return History.memory_bytes(config, ues) + policy_class(config.policy).memory_bytes(config, ues)

    keeps_learning = staticmethod(saving.keeps_learning)


def warm_up(configs: Iterable[UplinkConfig] | None = None) -> None:
    """Compile, or load from the cache, the kernels that these configurations use, or else every built-in policy's."""
    if configs is None:
        configs = [
            UplinkConfig(policy=policy, resource_blocks=blocks)
            for policy in ("lookahead", "olius", "backpressure")
            for blocks in (1, 2)
        ]
    ues = UeReports([1], [1000], cell=[0], weight=[1])
    for config in configs:
        scheduler = UplinkScheduler(config.model_copy(update={"priorities": True}), 0)
        for slot in range(2):
            scheduler.schedule(SlotReport(slot, ues, feedback=[UplinkFeedback(0)]))
        scheduler.settle()
