"""Reads and writes the numbers of a pricing message all at once, several times faster than field by field.

From slot to slot a message has the same stations, so only its numbers differ. protobuf encodes it once with markers in
their places. That template then shows where to put the numbers, or where to find them in a message that matches it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from hetric.core.limits import MAX_NAME_CHARS
from hetric.core.pricing.reports import ABSENT, COLUMNS
from hetric.v1 import controller_pb2 as pb

BULK_STATIONS = 24
"""Fewer are faster field by field."""
_MARKER = 0x3FFF_FFFF_0000_0000
"""With a count added, the bits of a number whose bytes no name can hold, since they are not UTF-8."""
_TEMPLATES = 64

Floats = NDArray[np.float64]


def _words(encoded: bytes | bytearray, start: int = 0) -> Floats:
    """The number that begins at each byte."""
    return np.ndarray(len(encoded) - start - 7, "<f8", encoded, start, strides=(1,))


class _Template(NamedTuple):
    stations: tuple[str, ...]
    encoded: bytes
    places: NDArray[np.intp]

    def filled(self, numbers: Floats) -> bytes:
        encoded = bytearray(self.encoded)
        _words(encoded)[self.places] = numbers
        return bytes(encoded)

    def numbers(self, encoded: bytes) -> Floats | None:
        """Those of a message that ends as the template does."""
        if len(encoded) < len(self.encoded):
            return None
        numbers = _words(encoded, len(encoded) - len(self.encoded))[self.places]
        return numbers if encoded.endswith(self.filled(numbers)) else None


def _template(stations: tuple[str, ...], width: int, build: Callable[[list[list[float]]], Message]) -> _Template:
    markers = (_MARKER + np.arange(len(stations) * width)).view(np.float64)
    encoded = build(markers.reshape(-1, width).tolist()).SerializeToString()
    starts = np.flatnonzero(np.isin(_words(encoded), markers))
    return _Template(stations, encoded, starts[np.argsort(_words(encoded)[starts])].reshape(-1, width))


@lru_cache(maxsize=_TEMPLATES)
def _offer_template(stations: tuple[str, ...]) -> _Template:
    def build(rows: list[list[float]]) -> Message:
        return pb.Offer(licensed_fraction={station: marker for station, (marker,) in zip(stations, rows, strict=True)})

    return _template(stations, 1, build)


@lru_cache(maxsize=_TEMPLATES)
def _reports_template(stations: tuple[str, ...], columns: tuple[int, ...]) -> _Template:
    def build(rows: list[list[float]]) -> Message:
        message, fields = pb.PricingFeedback(), [COLUMNS[column] for column in columns]
        for station, markers in zip(stations, rows, strict=True):
            message.reports.add(station=station, **dict(zip(fields, markers, strict=True)))
        return message

    return _template(stations, len(columns), build)


def _shared_columns(values: Floats) -> tuple[int, ...]:
    """The columns that are filled in, or none unless they are the same for every station."""
    given = values != ABSENT
    return tuple(np.flatnonzero(given[0]).tolist()) if given[0, 0] and (given == given[0]).all() else ()


def put_fractions(message: pb.Offer, stations: tuple[str, ...], fractions: Floats) -> None:
    message.MergeFromString(_offer_template(stations).filled(fractions[:, None]))


def put_reports(message: pb.PricingFeedback, stations: tuple[str, ...], values: Floats) -> bool:
    """False, with nothing written, if the stations do not all fill in the same fields."""
    if columns := _shared_columns(values):
        message.MergeFromString(_reports_template(stations, columns).filled(values[:, columns]))
    return bool(columns)


@lru_cache(maxsize=_TEMPLATES)
def _expected(first_station: str, count: int) -> list[tuple[tuple[int, ...], _Template]]:
    """Holds the layout of the last such message, if any."""
    return []


def expect_reports(stations: tuple[str, ...], values: Floats) -> None:
    """Let `read_reports` know the next message like this one."""
    if columns := _shared_columns(values):
        _expected(stations[0], len(stations))[:] = [(columns, _reports_template(stations, columns))]


def read_reports(message: pb.PricingFeedback) -> tuple[tuple[str, ...], Floats] | None:
    """None unless the message was expected."""
    for columns, template in _expected(message.reports[0].station[:MAX_NAME_CHARS], len(message.reports)):
        if (numbers := template.numbers(message.SerializeToString())) is not None:
            if len(columns) == len(COLUMNS):
                return template.stations, numbers
            values = np.full((len(numbers), len(COLUMNS)), ABSENT)
            values[:, columns] = numbers
            return template.stations, values
    return None
