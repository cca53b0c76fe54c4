"""Saving a market's arrays, and taking them back only if every one is sound.

Arrays and their fields are matched by name, and what an older release did not store keeps its starting value. Rows are
matched by station. Those of a station that has left the configuration are carried along until it returns.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import assign_fields_by_name
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.errors import InvalidArgument
from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.rates import Indices

Arrays = dict[str, NDArray[Any]]
LARGEST = 1e15
LARGEST_DB = 1e3
ESSENTIAL = ("station_keys", "seats")
MAX_DEPARTED_BYTES = limits.MAX_EXPORT_BYTES - limits.MAX_NETWORK_BYTES - 16 * 2**20
"""Leaves the largest network small enough to export."""


class State(NamedTuple):
    """The live arrays of one part of a market. Those in `per_station` have a row for each station."""

    per_station: Arrays
    shared: Arrays

    @staticmethod
    def of(*parts: State) -> State:
        whole = State({}, {})
        for part in parts:
            whole.per_station.update(part.per_station)
            whole.shared.update(part.shared)
        return whole


class Loaded(NamedTuple):
    fresh: Indices
    """The stations that the saved state did not know."""
    departed: Arrays
    """The rows of stations that the configuration no longer has, the latest to leave first."""


def save(state: State, departed: Arrays | None = None) -> Arrays:
    arrays = {name: array.copy() for name, array in (state.per_station | state.shared).items()}
    return arrays | {name: np.concatenate([arrays[name], rows]) for name, rows in (departed or {}).items()}


def _check(name: str, saved: NDArray[Any], dtype: np.dtype[Any], highest: Mapping[str, int]) -> None:
    """Kernels index without checking, so a field named in `highest` must stay inside its table."""
    field = name.rpartition(".")[2]
    if saved.dtype.names and dtype.names:
        for part in saved.dtype.names:
            if part not in dtype.names:
                raise InvalidArgument(f"pricing state: {name}.{part} is unknown")
            _check(f"{name}.{part}", saved[part], dtype[part], highest)
    elif saved.dtype != dtype:
        raise InvalidArgument(f"pricing state: {name} has the wrong type")
    elif dtype.kind != "u":
        low, high = 0.0, highest.get(field, LARGEST)
        if field.endswith("_db"):
            low, high = -LARGEST_DB, LARGEST_DB
        elif field.startswith("curve_"):
            low = -LARGEST
        if not ((saved >= low) & (saved <= high)).all():
            raise InvalidArgument(f"pricing state: {name} is not between {low:g} and {high:g}")


def _check_all(state: State, saved: Mapping[str, NDArray[Any]], config: PricingConfig) -> None:
    live = state.per_station | state.shared
    if odd := sorted((set(saved) - set(live)) | (set(ESSENTIAL) - set(saved))):
        raise InvalidArgument(f"pricing state: {odd[0]} is {'missing' if odd[0] in live else 'unknown'}")
    highest = dict.fromkeys(("choice", "former_choice"), len(config.fractions) - 1)
    highest |= dict.fromkeys(("column", "measured_column"), len(config.prices))
    highest |= {"leader_choice": len(config.prices) - 1, "off_grid_price": 1, "epoch_prices": 1}
    for name, array in saved.items():
        shape = live[name].shape
        if array.shape != ((saved["station_keys"].size, *shape[1:]) if name in state.per_station else shape):
            raise InvalidArgument(f"pricing state: {name} has the wrong shape for this configuration")
        _check(name, array, live[name].dtype, highest)


def _matches(state: State, saved: Mapping[str, NDArray[Any]]) -> Indices:
    """Each station's saved row, or -1. What it learned on a band of another width does not count."""
    keys = saved["station_keys"].tolist()
    ratios = saved["station_ratios"].tolist() if "station_ratios" in saved else [0.0] * len(keys)
    rows = {identity: row for row, identity in enumerate(zip(keys, ratios, strict=True))}
    live = zip(state.per_station["station_keys"].tolist(), state.per_station["station_ratios"].tolist(), strict=True)
    return np.array([rows.get((key, ratio), rows.get((key, 0.0), -1)) for key, ratio in live], np.int64)


def _taken(start: NDArray[Any], saved: NDArray[Any]) -> NDArray[Any]:
    assign_fields_by_name(start, saved, zero_unassigned=False)
    return start


def load(state: State, saved: Mapping[str, NDArray[Any]], config: PricingConfig) -> Loaded:
    """Copy `saved` into `state`. A new field must be one that may start at zero."""
    _check_all(state, saved, config)
    matches = _matches(state, saved)
    known = matches >= 0
    row_bytes = sum(array[:1].nbytes for array in state.per_station.values())
    gone = np.setdiff1d(np.arange(saved["station_keys"].size), matches)
    gone = gone[: min(limits.MAX_STATIONS, MAX_DEPARTED_BYTES // row_bytes)]
    departed = {name: np.zeros((len(gone), *each.shape[1:]), each.dtype) for name, each in state.per_station.items()}
    for name, array in saved.items():
        if name in state.shared:
            _taken(state.shared[name], array)
            continue
        _taken(departed[name], array[gone])
        if name != "station_ratios":
            state.per_station[name][known] = _taken(state.per_station[name][known], array[matches[known]])
    return Loaded(np.flatnonzero(~known), departed)
