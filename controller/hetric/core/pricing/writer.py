"""One lease's reports of recent slots, so that none is learned from twice."""

import numpy as np

from hetric.core.errors import Conflict, InvalidArgument
from hetric.core.pricing.rates import Floats, Indices
from hetric.core.pricing.reports import Offer, PricingFeedback
from hetric.core.pricing.roster import Roster
from hetric.core.sequencing import Disposition

WINDOW = 32
"""How many slots, and how many epochs, late a report may be."""


class Writer:
    """A slot's reports may come in several calls, and slots may overtake each other, so each station is tracked."""

    def __init__(self, roster: Roster, stations: tuple[str, ...]) -> None:
        self.stations, self.rows = stations, roster.rows_of(stations, "stations")
        self.slot = -1
        self._roster, self._held = roster, frozenset(stations)
        self._last_listed = stations, self.rows
        self._reported: dict[int, tuple[str, ...]] = {}
        self._content: object = None
        self._offer: Offer | None = None
        self._fractions, self._named = np.zeros(len(stations)), dict.fromkeys(stations, 0.0)

    def follow(self, old: Writer) -> None:
        self.slot, self._reported, self._content, self._offer = old.slot, old._reported, old._content, old._offer

    def named(self, fractions: Floats) -> dict[str, float]:
        """The stations' fractions by name. Few move from one slot to the next, and a copy is cheaper than a new one."""
        for at in (fractions != self._fractions).nonzero()[0].tolist():
            self._named[self.stations[at]] = fractions.item(at)
        self._fractions = fractions
        return self._named.copy()

    def rows_of(self, stations: tuple[str, ...]) -> Indices:
        if stations != self._last_listed[0]:
            rows = self._roster.rows_of(stations, "pricing.reports")
            if not self._held.issuperset(stations):
                stranger = next(station for station in stations if station not in self._held)
                raise InvalidArgument(f"pricing.reports: station {stranger!r} is not in this lease")
            self._last_listed = stations, rows
        return self._last_listed[1]

    def retried(self, content: object) -> Offer | None:
        """The earlier offer, if this is the last call again."""
        return self._offer if content == self._content else None

    def disposition(self, feedback: PricingFeedback) -> Disposition:
        """Of a call that is not a retry."""
        if feedback.slot > self.slot:
            return Disposition.ACCEPTED
        if feedback.slot <= self.slot - WINDOW:
            return Disposition.TOO_LATE
        repeated = set(self._reported.get(feedback.slot, ())).intersection(feedback.stations)
        if repeated and feedback.slot == self.slot:
            message = f"pricing.slot: station {min(repeated)!r} has already reported slot {feedback.slot}"
            raise Conflict(message, "SLOT_CONFLICT")
        return Disposition.DUPLICATE if repeated else Disposition.ACCEPTED

    def served(self, feedback: PricingFeedback, content: object, offer: Offer) -> None:
        self._reported[feedback.slot] = self._reported.get(feedback.slot, ()) + self._last_listed[0]
        if feedback.slot >= self.slot:
            self.slot, self._content, self._offer = feedback.slot, content, offer
        if len(self._reported) > 2 * WINDOW:
            self._reported = {slot: names for slot, names in self._reported.items() if slot > self.slot - WINDOW}
