"""One network's uplink: checks and orders the calls, asks the policy, and hands it each sample once."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.sequencing import Disposition, Sequencer
from hetric.core.uplink import snapshot
from hetric.core.uplink.allocate import guard
from hetric.core.uplink.columns import EMPTY, F32
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.meters import METER, cell_stats, meter_slot
from hetric.core.uplink.observe.history import History
from hetric.core.uplink.observe.outcomes import take_feedback
from hetric.core.uplink.observe.roster import Roster, RosterChange, refuse_repeats
from hetric.core.uplink.policies.interface import Slot, UplinkPolicy
from hetric.core.uplink.policies.registry import policy_class
from hetric.core.uplink.policies.textbook import Backpressure
from hetric.core.uplink.records import CELL, MEMBER, UE, backhaul_rates
from hetric.core.uplink.reports import Grants, SlotReport, UeReports, UplinkFeedback
from hetric.core.uplink.stats import UplinkStats

MAX_COUNT = 2**62
_COUNTS = (
    *("slots", "missed_slots", "updates", "policy_faults", "fallback_slots", "ignored", "overdue"),
    *("first_slot", "last_slot", "clock", "last_fed", "measured", *Disposition.__members__),
)
_FREE_KEYS = {"max_wait_slots", "priorities", "power_price", "trim_power", "joint_wait_slots", "local_detection"}
"""Keys that can change without making what was learned meaningless."""


class UplinkScheduler:
    """Not safe for concurrent calls. A refused call changes nothing."""

    def __init__(self, config: UplinkConfig, seed: int, policy: type[UplinkPolicy] | None = None) -> None:
        self.config = config
        self.frozen = False
        self.last_fault = ""
        self.admit: Callable[[int], None] = lambda memory_bytes: None
        self.policy = (policy or policy_class(config.policy))(config, seed)
        self._fallback = Backpressure(config, seed)
        self._history = History(config)
        self._meters = np.zeros(len(config.cells), METER)
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._sequencer: Sequencer[Grants] = Sequencer()
        self._attached = (b"", b"")
        self._unlearned: list[int] = []
        self._unmetered: list[tuple[int, bool]] = []
        self._input_age_ms = 0.0

    @property
    def updates(self) -> int:
        self.settle()
        return self._counts["updates"]

    def begin(self) -> None:
        """A new writer, whose slot numbers may start anywhere."""
        self._sequencer = Sequencer()

    def schedule(self, report: SlotReport) -> Grants:
        if self._unlearned or self._unmetered:
            self.settle()
        content = report.content()
        grants = self._sequencer.repeated(report.slot, content)
        if grants is not None:
            return grants
        history, counts, ues = self._history, self._counts, report.ues
        attached = (ues.ue_id.tobytes(), ues.cell.tobytes())
        roster, change = (history.roster, None) if attached == self._attached else self._next_roster(ues)
        self._check(report, roster)

        step = report.slot - counts["last_slot"]
        if self._sequencer.slot is not None:
            if step > 1:
                counts["missed_slots"] = min(counts["missed_slots"] + step - 1, MAX_COUNT)
        elif step != 1 or not counts["slots"]:
            # Only a writer that goes on from the very next slot, as after a restart, can know the earlier ones.
            step, counts["first_slot"], counts["last_slot"] = history.size, report.slot, report.slot - 1
            history.clocks[:] = -1
        for feedback in report.feedback:
            self._take(feedback)
        if history.clock - counts["last_fed"] >= history.size and history.holds(history.clock):
            # The writer sends no feedback, so its last slot is metered by what the grants should have carried.
            self._unmetered.append((history.clock % history.size, False))
        if step > 1:
            self.settle()  # A jump of the clock may reuse the rows of samples that are waiting.
        if change is not None:
            self._meter()
            self._rearrange(roster, change)
            self._attached = attached
        slot, ignored = history.observe(report, step)
        grants = self._decide(slot)
        if step == 1 and history.fed.item((history.clock - 1) % history.size) and history.holds(history.clock - 1):
            self._unlearned.append(history.clock - 1)
        counts["slots"] += 1
        counts["last_slot"] = report.slot
        counts["ignored"] += ignored
        if report.fallback_slots:
            counts["fallback_slots"] = min(counts["fallback_slots"] + report.fallback_slots, MAX_COUNT)
        self._input_age_ms = report.input_age_ms
        self._sequencer.served(report.slot, content, grants)
        return grants

    def feedback(self, feedback: UplinkFeedback) -> Disposition:
        self.settle()
        _check_feedback(feedback)
        if self._sequencer.slot is None:
            return self._count(Disposition.UNKNOWN_SLOT)
        return self._take(feedback)

    def settle(self) -> None:
        """Learn from the samples that the last call completed. It changes no decision when this is called."""
        self._meter()
        clocks, self._unlearned = self._unlearned, []
        for clock in clocks:
            sample = self._history.sample(clock)
            if not self.frozen:
                try:
                    self.policy.learn(sample)
                    self._counts["updates"] += 1
                except Exception as error:
                    self._fault(f"learn raised {error!r}")

    def _next_roster(self, ues: UeReports) -> tuple[Roster, RosterChange]:
        ues.check()
        return self._history.roster.succeeded(ues.ue_id, ues.cell, len(self.config.cells))

    def _check(self, report: SlotReport, roster: Roster) -> None:
        report.ues.check()
        self._history.check(report, roster)
        if len(report.feedback) > limits.MAX_FEEDBACK_PER_REQUEST:
            raise LimitExceeded(f"feedback: has more than {limits.MAX_FEEDBACK_PER_REQUEST} entries")
        for feedback in report.feedback:
            _check_feedback(feedback)
        if len(roster.members) > len(self._history.roster.members):
            self.admit(self.memory_bytes(self.config, len(roster.members)))

    def _rearrange(self, roster: Roster, change: RosterChange) -> None:
        # Feedback in this request has been taken since the new roster was drawn from the old.
        roster.members[change.previous_row >= 0] = _renumbered(self._history.roster, roster, change)
        self._history.rearrange(roster, change)
        self._fallback.rearrange(change)
        try:
            self.policy.rearrange(change)
        except Exception as error:
            self._fault(f"rearrange raised {error!r}")

    def _decide(self, slot: Slot) -> Grants:
        try:
            self.policy.decide(slot)
            fault, forced, columns = guard.issue(*slot)
            problem = guard.FAULTS[fault]
        except Exception as error:
            problem = f"decide raised {error!r}"
        if problem:
            self._fault(problem)
            slot.ues[["blocks", "level", "joint"]] = 0
            self._fallback.decide(slot)
            _, forced, columns = guard.issue(*slot)
        self._counts["overdue"] += forced
        return Grants.typed(*columns, guard.priorities(*slot[:4]) if self.config.priorities else EMPTY[F32])

    def _fault(self, problem: str) -> None:
        self._counts["policy_faults"] += 1
        self.last_fault = problem

    def _count(self, disposition: Disposition) -> Disposition:
        self._counts[disposition._name_] += 1
        return disposition

    def _take(self, feedback: UplinkFeedback) -> Disposition:
        history, counts = self._history, self._counts
        age, size = counts["last_slot"] - feedback.slot, history.size
        clock, in_window = history.clock - age, age <= self.config.feedback_window_slots
        if not in_window and feedback.slot >= counts["first_slot"]:
            return self._count(Disposition.TOO_LATE)
        if not (in_window and age >= 0 and history.holds(clock)):
            return self._count(Disposition.UNKNOWN_SLOT)
        index, roster = clock % size, history.roster
        if history.fed.item(index):
            return self._count(Disposition.DUPLICATE)
        radio, members, cells, ues, cross = history.slot(index)
        history.fed[index] = True
        counts["last_fed"] = history.clock
        if feedback.applied is not None and len(cross):
            joint = feedback.applied.ue_id[np.flatnonzero(feedback.applied.joint_detection)]
            cells["forwarded"] = False
            cells["forwarded"][members["cell"][np.isin(members["id"], joint)]] = True
        if len(feedback.ue_id):
            counts["measured"] = len(feedback.delay_ms) > 0
        counts["ignored"] += take_feedback(
            radio,
            members,
            roster.sorted_ids,
            roster.rows_by_id,
            ues,
            clock,
            history.clock,
            feedback.applied is None,
            feedback.ue_id,
            feedback.delivered_bytes,
            feedback.delay_ms,
            feedback.packets,
            feedback.dropped_bytes,
            self._meters,
        )
        self._unmetered.append((index, bool(counts["measured"])))
        if age and history.holds(clock + 1):
            self._unlearned.append(clock)
        return self._count(Disposition.ACCEPTED)

    def _meter(self) -> None:
        history = self._history
        for index, measured in self._unmetered:
            if not history.metered.item(index):
                history.metered[index] = True
                slot = history.slot(index)
                meter_slot(slot.radio, slot.cells, slot.ues, self._meters, measured)
        self._unmetered.clear()

    def stats(self) -> UplinkStats:
        self.settle()
        history, counts = self._history, self._counts
        index = history.clock % history.size
        ues = history.ues[index]
        stated_age_ms = self._input_age_ms if 0 <= self._input_age_ms < np.inf else 0.0
        return UplinkStats(
            cells=cell_stats(self.config, history.cells[index], ues, self._meters),
            slots_total=counts["slots"],
            missed_slots_total=counts["missed_slots"],
            learner_updates_total=counts["updates"],
            learner_error=self._learner_error(),
            policy_faults_total=counts["policy_faults"],
            client_fallback_slots_total=counts["fallback_slots"],
            ignored_measurements_total=counts["ignored"],
            overdue_grants_total=counts["overdue"],
            feedback_total={disposition: counts[disposition.name] for disposition in Disposition},
            input_age_ms=stated_age_ms + float(ues["age"].sum()) / max(len(ues), 1) * self.config.decision_ms,
        )

    def _learner_error(self) -> float:
        """One scrape covers every network, so a user's policy may not break it."""
        try:
            return float(self.policy.error)
        except Exception:
            return math.nan

    def _arrays(self) -> dict[str, NDArray[Any]]:
        self._counts["clock"] = self._history.clock
        return {
            "counts": np.array([self._counts[name] for name in _COUNTS], np.uint64),
            "members": self._history.roster.members,
            "meters": self._meters,
            **self._history.arrays(),
            **{f"policy.{name}": array for name, array in self.policy.save().items()},
        }

    def save(self) -> dict[str, NDArray[Any]]:
        """Copies of everything that later decisions depend on."""
        self.settle()
        return {name: snapshot.copied(array) for name, array in self._arrays().items()}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take up what `save` gave. For a scheduler that has not been used; discard it if this raises."""
        history, members = self._history, arrays.get("members")
        if members is None or members.dtype != MEMBER or members.ndim != 1:
            raise InvalidArgument("uplink state: 'members' is missing or of the wrong type")
        snapshot.check_members(members, len(self.config.cells))
        roster, change = self._next_roster(UeReports(members["id"], np.zeros(len(members)), cell=members["cell"]))
        self.admit(self.memory_bytes(self.config, len(members)))
        self._rearrange(roster, change)
        stored = snapshot.checked(arrays, self._arrays())
        same_rows = np.array_equal(stored["cells"][["first", "stop"]], history.cells[["first", "stop"]])
        if not (same_rows and np.array_equal(members[["id", "cell"]], roster.members[["id", "cell"]])):
            raise InvalidArgument("uplink state: the UEs are not in order")
        snapshot.check_history(stored["ues"], stored["tracks"])
        self._counts = dict(zip(_COUNTS, stored["counts"].tolist(), strict=True))
        largest = max(count for name, count in self._counts.items() if not name.endswith("_slot"))
        if self._counts["clock"] < history.size or largest > 1.5 * MAX_COUNT:
            raise InvalidArgument("uplink state: a count is out of range")
        history.restore(self._counts["clock"], Roster(stored["members"]), stored)
        self._meters = stored["meters"]
        changed = history.tracks["stated_backhaul_rate"] != backhaul_rates(self.config)
        for field in ("backhaul_rate", "stated_backhaul_rate"):
            history.tracks[field][changed] = backhaul_rates(self.config)[changed]
        self._attached = (b"unknown", b"")
        self.policy.restore({name: stored[f"policy.{name}"] for name in self.policy.save()})

    @staticmethod
    def memory_bytes(config: UplinkConfig, ues: int) -> int:
        cells, slots = len(config.cells), config.feedback_window_slots + 2
        cross = 16 * cells * ues * (config.macro >= 0)
        own = slots * (ues * UE.itemsize + cells * CELL.itemsize) + ues * 2 * MEMBER.itemsize + cross
        return own + policy_class(config.policy).memory_bytes(config, ues)

    @staticmethod
    def keeps_learning(old: UplinkConfig, new: UplinkConfig) -> bool:
        """Whether a scheduler for `new` can go on from the state of one for `old`."""

        def shape(config: UplinkConfig) -> object:
            return config.model_dump(exclude={*_FREE_KEYS, "cells"}), [cell.tier for cell in config.cells]

        return shape(old) == shape(new)


def _renumbered(old: Roster, new: Roster, change: RosterChange) -> NDArray[Any]:
    stayed = change.previous_row >= 0
    members: NDArray[Any] = old.members[change.previous_row[stayed]]
    members["position"] = new.members["position"][stayed]
    return members


def _check_feedback(feedback: UplinkFeedback) -> None:
    feedback.check()
    refuse_repeats(feedback.ue_id, "feedback.ue_id")
    if feedback.applied is not None:
        refuse_repeats(feedback.applied.ue_id, "feedback.applied.ue_id")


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
