"""Saving a market's arrays, and taking them back only if every one is sound."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.pricing.config import PricingConfig

Arrays = dict[str, NDArray[Any]]
LARGEST = 1e15
LARGEST_DB = 1e3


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


def save(state: State) -> Arrays:
    return {name: array.copy() for name, array in (state.per_station | state.shared).items()}


def _check_values(name: str, array: NDArray[Any], highest: Mapping[str, int]) -> None:
    """Kernels index without checking, so a field named in `highest` must stay inside its table."""
    field = name.rpartition(".")[2]
    if array.dtype.names:
        for part in array.dtype.names:
            _check_values(f"{name}.{part}", array[part], highest)
    elif array.dtype.kind != "u":
        low, high = (-LARGEST_DB, LARGEST_DB) if field.endswith("_db") else (0, highest.get(field, LARGEST))
        if not ((array >= low) & (array <= high)).all():
            raise InvalidArgument(f"pricing state: {name} is not between {low:g} and {high:g}")


def load(state: State, saved: Mapping[str, NDArray[Any]], config: PricingConfig) -> None:
    """Copy `saved` into `state`. Rows are matched by the array `station_keys`, so stations may have come or gone."""
    live = state.per_station | state.shared
    if odd := sorted(set(live) ^ set(saved)):
        raise InvalidArgument(f"pricing state: {odd[0]} is {'missing' if odd[0] in live else 'unknown'}")
    highest = dict.fromkeys(("choice", "former_choice"), len(config.fractions) - 1)
    highest |= {"leader_choice": len(config.prices) - 1, "off_grid_price": 1, "epoch_prices": 1}
    stations = saved["station_keys"].size
    for name, array in live.items():
        shape = (stations, *array.shape[1:]) if name in state.per_station else array.shape
        if saved[name].dtype != array.dtype or saved[name].shape != shape:
            raise InvalidArgument(f"pricing state: {name} has the wrong type or shape for this configuration")
        _check_values(name, saved[name], highest)
    _, rows, saved_rows = np.intersect1d(live["station_keys"], saved["station_keys"], return_indices=True)
    for name, array in state.per_station.items():
        array[rows] = saved[name][saved_rows]
    for name, array in state.shared.items():
        array[...] = saved[name]
