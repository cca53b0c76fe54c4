"""A market's stations: which reports are fit to learn from, who is live, and when a slot is complete."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.jit import kernel
from hetric.core.limits import MAX_NAME_CHARS
from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.draws import first_state
from hetric.core.pricing.rates import Floats, Indices, band_rate, linear
from hetric.core.pricing.reports import ABSENT, COLUMNS, FRACTION, RATES, READINGS, PricingFeedback
from hetric.core.pricing.screening import has_rates, screen
from hetric.core.pricing.state import State

ATTENDANCE = np.dtype([("missed", "i8"), ("heard", "i8"), ("licensed_rate", "f8"), ("unlicensed_rate", "f8")])
"""`heard` is 0, ON_TIME or BEHIND for the open slot."""
ON_TIME, BEHIND = 1, 2
OPEN = 0


@kernel
def _note_rates(attendance: NDArray[Any], ratios: Floats, rows: Indices, values: Floats) -> None:
    for at, row in enumerate(rows):
        licensed, unlicensed = values[at, RATES], values[at, RATES + 1]
        if not has_rates(values[at], ratios[row]):
            licensed = band_rate(values[at, FRACTION], linear(values[at, READINGS]), ratios[row])
            unlicensed = band_rate(1.0 - values[at, FRACTION], linear(values[at, READINGS + 1]), 1.0)
        attendance[row].licensed_rate, attendance[row].unlicensed_rate = licensed, unlicensed


@kernel
def _attend(attendance: NDArray[Any], rows: Indices, heard: int, silent_slots: int) -> int:
    """Gives OPEN, or closes the slot and says whether all its reports were ON_TIME or some BEHIND the price.

    Clients number their slots apart and the core has no clock, so a station's second report is what shows that a slot
    is over although someone is missing.
    """
    again = False
    for row in rows:
        again |= attendance[row].heard != 0
        attendance[row].heard, attendance[row].missed = heard, 0
    complete = True
    for station in attendance:
        complete &= station.heard != 0 or station.missed >= silent_slots
    if not (complete or again):
        return OPEN
    outcome = ON_TIME
    for station in attendance:
        outcome = max(outcome, station.heard)
        station.missed += station.heard == 0
        station.heard = 0
    if not complete:
        for row in rows:
            attendance[row].heard = heard
    return outcome


class Roster:
    def __init__(self, config: PricingConfig, needs: tuple[int, ...]) -> None:
        self.names = config.names
        self.everyone: Indices = np.arange(len(self.names))
        self._rows = {name: row for row, name in enumerate(self.names)}
        self._policy, self._needs, self._silent_slots = config.policy, needs, config.silent_slots
        self._ratios = np.array([station.bandwidth_ratio for station in config.stations], np.float64)
        self._attendance = np.zeros(len(self.names), ATTENDANCE)
        self._missed: Indices = self._attendance["missed"]
        self._possible = np.empty(len(self.names), np.bool_)
        self._keys = np.array([first_state(0, name) for name in self.names], np.uint64)

    def rows_of(self, stations: Sequence[str], field: str) -> Indices:
        rows: dict[int, None] = {}
        for station in stations:
            row = self._rows.get(station)
            if row is None:
                raise InvalidArgument(f"{field}: unknown station {str(station)[:MAX_NAME_CHARS]!r}")
            if row in rows:
                raise InvalidArgument(f"{field}: station {station!r} is listed twice")
            rows[row] = None
        return np.array(list(rows), np.int64)

    def screen(self, rows: Indices, feedback: PricingFeedback) -> tuple[Indices, Floats]:
        """The reports that are fit to learn from. One that is malformed refuses them all."""
        count = screen(feedback.values, rows, self._ratios, self._needs[0], self._needs[-1], self._possible)
        if count == len(rows):
            return rows, feedback.values
        if count >= 0:
            possible = self._possible[: len(rows)]
            return rows[possible], feedback.values[possible]
        station, values = feedback.stations[-1 - count], feedback.values[-1 - count]
        if not 0 <= values[FRACTION] <= 1:
            problem = f"licensed_fraction is {values[FRACTION]:g}, not between 0 and 1"
        else:
            missing = [[COLUMNS[each] for each in (pair, pair + 1) if values[each] == ABSENT] for pair in self._needs]
            ways = missing if len(missing[0]) == 2 else missing[:1]
            problem = f"policy {self._policy} needs {', or '.join(map(' and '.join, ways))}"
        raise InvalidArgument(f"pricing.reports: station {station!r}: {problem}")

    def attend(self, rows: Indices, values: Floats, on_time: bool) -> int:
        """Count screened reports toward the open slot, as `_attend` says."""
        _note_rates(self._attendance, self._ratios, rows, values)
        return _attend(self._attendance, rows, ON_TIME if on_time else BEHIND, self._silent_slots)

    def live(self) -> Indices:
        return (self._missed < self._silent_slots).nonzero()[0]

    def traffic(self) -> tuple[float, float]:
        """Licensed and unlicensed, summed over each live station's latest report."""
        live = self._attendance[self.live()]
        return float(live["licensed_rate"].sum()), float(live["unlicensed_rate"].sum())

    def state(self) -> State:
        return State({"station_keys": self._keys, "station_ratios": self._ratios, "attendance": self._attendance}, {})
