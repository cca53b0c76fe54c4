"""One network's uplink: the steps of a slot, in order."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.radio.timeline import Timeline
from hetric.core.sequencing import Disposition, Sequencer
from hetric.core.uplink import saving
from hetric.core.uplink.allocate import guard
from hetric.core.uplink.columns import EMPTY, F32
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.counts import Counts
from hetric.core.uplink.meters import Meters
from hetric.core.uplink.observe.feedback import Matcher, check_feedback
from hetric.core.uplink.observe.flows import figures
from hetric.core.uplink.observe.flows.tracker import Tracker
from hetric.core.uplink.observe.history import History
from hetric.core.uplink.observe.roster import Roster, RosterChange
from hetric.core.uplink.policies.interface import UplinkPolicy
from hetric.core.uplink.policies.registry import policy_class
from hetric.core.uplink.policies.supervisor import Supervisor
from hetric.core.uplink.reports import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback
from hetric.core.uplink.slot import Slot
from hetric.core.uplink.stats import FlowInfo, UplinkStats


class UplinkScheduler:
    """Not safe for concurrent calls. A refused call changes nothing."""

    def __init__(self, config: UplinkConfig, seed: int, policy: type[UplinkPolicy] | None = None) -> None:
        self.config = config
        self.frozen = False
        self.admit: Callable[[int], None] = lambda memory_bytes: None
        """Is told the bytes needed whenever the number of UEs changes, and may refuse a rise."""
        self.policy = (policy or policy_class(config.policy))(config, seed)
        self._counts, self._history, self._meters = Counts(), History(config), Meters(config)
        self._timeline = Timeline(config.tdd_pattern, config.special_slot_share)
        self._matcher = Matcher(self._history, self._meters, self._counts, self._timeline)
        self._tracker = Tracker(config, self._timeline, self._history, self._meters)
        self._supervisor = Supervisor(self.policy, config, seed, self._counts)
        self._parts = saving.Parts(
            self._counts, self._history, self._matcher, self._meters, self._supervisor, self._tracker
        )
        self._sequencer: Sequencer[Grants] = Sequencer()
        self._reply = guard.new_reply()
        self._unsettled: Slot | None = None
        self._rearrange(self._history.roster, None, Tracker.least_width(config))

    def schedule(self, report: SlotReport) -> Grants:
        history, matcher, tracker, sequencer = self._history, self._matcher, self._tracker, self._sequencer
        if matcher.samples or matcher.unmetered or self._unsettled:
            self.settle()

        # A retry gets the same reply.
        content = report.content()
        if (grants := sequencer.repeated(report.slot, content)) is not None:
            return grants

        # Check the whole request before anything changes.
        if not (share := self._timeline.share(report.slot)):
            raise InvalidArgument(f"slot: {report.slot} has no uplink in the pattern {self.config.tdd_pattern}")
        roster, change = history.roster.following(report.ues, len(self.config.cells))
        history.check(report, roster)
        check_feedback(report.feedback)
        width = tracker.check(report, roster)
        if changed := change is not None or width != tracker.width:
            self._admit(roster, width)

        # Match its feedback to earlier slots.
        step = matcher.step_to(report.slot, sequencer.slot is None)
        if not tracker.by_blocks:
            matcher.take_all(report.feedback)
        if step > 1:
            self.settle()  # A jump of the clock may reuse the rows of samples that are waiting.

        # Follow the UEs that joined or left.
        if changed:
            self._rearrange(roster, change, width)

        # Observe, decide, and guard the cell.
        slot, ignored = history.observe(report, step, share if width else 0.0)
        if tracker.flows is not None:
            ignored += tracker.observe(tracker.flows, report)
            self._unsettled = slot
        self._supervisor.decide(slot)
        grants = self._issue(slot)

        # Remember the slot. Metering and learning wait for `settle`.
        if tracker.by_blocks:
            matcher.served_by_blocks(report.slot, self.policy.learns_beside_flows)
        else:
            matcher.served(report.slot, step)
        self._counts.add_slot(report, ignored)
        self._meters.stated_age_ms = report.input_age_ms
        sequencer.served(report.slot, content, grants)
        return grants

    def feedback(self, feedback: UplinkFeedback) -> Disposition:
        self.settle()
        check_feedback((feedback,))
        tracker = self._tracker
        disposition = Disposition.ACCEPTED if tracker.by_blocks else self._matcher.take(feedback)
        if tracker.flows is not None and disposition is Disposition.ACCEPTED:
            tracker.take(tracker.flows, (feedback,))
        return disposition

    def settle(self) -> None:
        """Meter and learn from what the last call completed. It changes no decision when this is called."""
        matcher, tracker = self._matcher, self._tracker
        learns = not self.frozen and (tracker.flows is None or self.policy.learns_beside_flows)
        if self._unsettled and tracker.flows is not None:
            self._counts.updates += tracker.settle(tracker.flows, self._unsettled, not self.frozen) and not learns
            self._unsettled = None
        matcher.meter()
        clocks, matcher.samples = matcher.samples, []
        for clock in clocks:
            sample = self._history.sample(clock)
            if learns:
                self._supervisor.learn(sample)

    def begin(self) -> None:
        """A new writer, whose slot numbers may start anywhere."""
        self._sequencer = Sequencer()

    def follow(self, old: UplinkScheduler) -> None:
        """Go on with the writer of the scheduler whose state this one restored."""
        self._sequencer = old._sequencer

    def _admit(self, roster: Roster, width: int) -> None:
        if len(roster.members) != len(self._history.roster.members) or width != self._tracker.width:
            self.admit(self.memory_bytes(self.config, len(roster.members), width))

    def _rearrange(self, roster: Roster, change: RosterChange | None, width: int) -> None:
        if change is not None:
            self._matcher.rearrange(change)
            self._history.rearrange(roster, change)
            self._tracker.rearrange(change)
        if width > self._tracker.width:
            self._tracker.widen(width)
        self.policy.tracked_flows = self._tracker.flows
        if change is not None:
            self._supervisor.rearrange(change)

    def _issue(self, slot: Slot) -> Grants:
        fault, forced, count = guard.issue(slot, self._reply)
        if fault:
            self._supervisor.overrule(slot, guard.FAULTS[fault])
            _, forced, count = guard.issue(slot, self._reply)
        self._counts.overdue += forced
        columns = [column[:count].copy() for column in self._reply]
        return Grants.typed(*columns, guard.priorities(slot) if self.config.priorities else EMPTY[F32])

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
        stats, flows = self._meters.read(latest, self._counts, self._supervisor.error()), self._tracker.flows
        return stats if flows is None else replace(stats, cell_flows=figures.cell_figures(flows, latest.cells))

    def flows(self) -> tuple[FlowInfo, ...]:
        self.settle()
        flows = self._tracker.flows
        return () if flows is None else figures.list_flows(flows, self._history.roster.members, self.config)

    def save(self) -> dict[str, NDArray[Any]]:
        """Copies of everything that later decisions depend on."""
        self.settle()
        return saving.save(self._parts)

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `save` gave. For a scheduler that has not been used; discard it if this raises."""
        roster, change = self._history.roster.succeeded(saving.stored_ues(arrays), len(self.config.cells))
        width = max(Tracker.stored_width(arrays), self._tracker.width)
        self._admit(roster, width)
        self._rearrange(roster, change, width)
        saving.restore(self._parts, self.config, arrays)
        self.policy.tracked_flows = self._tracker.flows

    @staticmethod
    def memory_bytes(config: UplinkConfig, ues: int, width: int = 0) -> int:
        flows = Tracker.memory_bytes(ues, max(width, Tracker.least_width(config)))
        return History.memory_bytes(config, ues) + flows + policy_class(config.policy).memory_bytes(config, ues)

    keeps_learning = staticmethod(saving.keeps_learning)


def warm_up(configs: Iterable[UplinkConfig] | None = None) -> None:
    """Compile, or load, the kernels that these configurations use, or else every built-in policy's without flows."""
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
            scheduler.schedule(SlotReport(slot, ues, feedback=[UplinkFeedback(0, applied=Grants())]))
        if (flows := scheduler.policy.tracked_flows) is not None:
            buffers, applied = Buffers([1], [0], [0], [10]), [UplinkFeedback(1, applied=Grants())]
            scheduler.schedule(SlotReport(2, ues, None, applied, 0, 0, None, Receptions([0], [1], [9], [9]), buffers))
            scheduler.policy.forecast()
            scheduler._tracker.warm_up(flows)
        scheduler.schedule(SlotReport(3, UeReports()))
        scheduler.settle()
