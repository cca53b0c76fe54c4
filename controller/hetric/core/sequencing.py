"""What makes retries safe: the order of one writer's slots, and the fate of its feedback."""

from enum import IntEnum

from hetric.core.errors import Conflict


class Disposition(IntEnum):
    """What became of a piece of feedback. The numbers are those on the wire."""

    ACCEPTED = 1
    DUPLICATE = 2
    TOO_LATE = 3
    UNKNOWN_SLOT = 4


class Sequencer[Reply]:
    """Remembers the last request of one lease and its reply."""

    def __init__(self) -> None:
        self.slot: int | None = None
        self._content: object = None
        self._reply: Reply | None = None

    def repeated(self, slot: int, content: object) -> Reply | None:
        """The earlier reply if this is the last request again, or None if the slot is new. Refuses the rest."""
        if self.slot is None or slot > self.slot:
            return None
        if slot < self.slot:
            raise Conflict(f"slot: {slot} is older than slot {self.slot}, which was already served", "STALE_SLOT")
        if content != self._content:
            raise Conflict(f"slot: {slot} was already served with other content", "SLOT_CONFLICT")
        return self._reply

    def served(self, slot: int, content: object, reply: Reply) -> None:
        self.slot, self._content, self._reply = slot, content, reply
