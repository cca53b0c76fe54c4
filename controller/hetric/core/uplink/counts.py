"""What a scheduler counts, from its network's creation. Every field is saved by its name."""

from dataclasses import dataclass

from hetric.core.sequencing import Disposition
from hetric.core.uplink.reports import SlotReport

MAX_COUNT = 2**62


@dataclass(slots=True)
class Counts:
    slots: int = 0
    missed_slots: int = 0
    updates: int = 0
    policy_faults: int = 0
    fallback_slots: int = 0
    ignored: int = 0
    """Measurements that were impossible."""
    overdue: int = 0
    """Grants forced by `max_wait_slots`."""
    ACCEPTED: int = 0
    DUPLICATE: int = 0
    TOO_LATE: int = 0
    UNKNOWN_SLOT: int = 0

    def add_slot(self, report: SlotReport, ignored: int) -> None:
        self.slots += 1
        self.ignored += ignored
        if report.fallback_slots:
            self.fallback_slots = min(self.fallback_slots + report.fallback_slots, MAX_COUNT)

    def add_missed(self, slots: int) -> None:
        self.missed_slots = min(self.missed_slots + slots, MAX_COUNT)

    def add_feedback(self, disposition: Disposition) -> Disposition:
        if disposition is Disposition.ACCEPTED:
            self.ACCEPTED += 1
        else:
            setattr(self, disposition.name, getattr(self, disposition.name) + 1)
        return disposition

    def feedback(self) -> dict[Disposition, int]:
        return {disposition: getattr(self, disposition.name) for disposition in Disposition}
