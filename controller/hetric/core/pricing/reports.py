"""What stations and the controller say to each other about the price."""

import operator
import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument


class Price(NamedTuple):
    """The posted price of licensed traffic. The epoch rises with every decision, pin and release."""

    value: float
    epoch: int
    pinned: bool


class Offer(NamedTuple):
    """What to play next: the price, and a fraction for each station of the lease."""

    price: Price
    licensed_fraction: Mapping[str, float]


class StationReport(NamedTuple):
    """What one station played and measured in one slot. Rates are in bit/s per hertz of the unlicensed band."""

    station: str
    licensed_fraction: float
    licensed_rate: float | None = None
    unlicensed_rate: float | None = None
    licensed_snr_db: float | None = None
    """Full power times the licensed gain, over the unlicensed band's noise."""
    unlicensed_sinr_db: float | None = None
    """Full power times the unlicensed gain, over measured interference plus noise."""


COLUMNS = StationReport._fields[1:]
FRACTION, LICENSED_RATE, UNLICENSED_RATE, LICENSED_SNR_DB, UNLICENSED_SINR_DB = range(len(COLUMNS))
RATES, READINGS = LICENSED_RATE, LICENSED_SNR_DB
"""A pair of columns, by its first."""
ABSENT = -sys.float_info.max
"""Stands for a field that was left out. NaN cannot: a reading of NaN is ignored, but leaving it out is refused."""


def checked_price(value: float, field: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InvalidArgument(f"{field}: a price is a number between 0 and 1, not {value!r:.40}")
    return float(value)


def _counter(value: int, field: str) -> int:
    try:
        if 0 <= (number := operator.index(value)) < 2**64:
            return number
    except TypeError:
        pass
    raise InvalidArgument(f"{field}: expected a whole number from 0 to {2**64 - 1}")


class PricingFeedback:
    """One slot's reports, played under the offer of `epoch`: a row of `COLUMNS` in `values` for each station."""

    __slots__ = ("epoch", "slot", "stations", "values")

    def __init__(self, slot: int, epoch: int, reports: Iterable[StationReport] = ()) -> None:
        reports = list(reports)
        values = [ABSENT if value is None else value for report in reports for value in report[1:]]
        self._fill(slot, epoch, [report.station for report in reports], values)

    @classmethod
    def from_columns(
        cls, slot: int, epoch: int, stations: Sequence[str], values: Sequence[float] | NDArray[np.float64]
    ) -> Self:
        """The fast way in: `values` holds the rows one after another, flat or not, with ABSENT for a missing field."""
        feedback = cls.__new__(cls)
        feedback._fill(slot, epoch, stations, values)
        return feedback

    def _fill(
        self, slot: int, epoch: int, stations: Sequence[str], values: Sequence[float] | NDArray[np.float64]
    ) -> None:
        self.slot = _counter(slot, "pricing.slot")
        self.epoch = _counter(epoch, "pricing.epoch")
        self.stations = tuple(stations)
        try:
            self.values: NDArray[np.float64] = np.array(values, np.float64, order="C").reshape(
                len(stations), len(COLUMNS)
            )
        except TypeError, ValueError, OverflowError:
            raise InvalidArgument(f"pricing.reports: expected a number for each of {', '.join(COLUMNS)}") from None

    @property
    def reports(self) -> list[StationReport]:
        return [
            StationReport(station, row[FRACTION], *(None if value == ABSENT else value for value in row[1:]))
            for station, row in zip(self.stations, self.values.tolist(), strict=True)
        ]

    def content(self) -> object:
        """A value that is equal for equal messages."""
        return (self.slot, self.epoch, self.stations, self.values.tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PricingFeedback) and self.content() == other.content()

    def __repr__(self) -> str:
        return f"PricingFeedback(slot={self.slot}, epoch={self.epoch}, reports={self.reports})"
