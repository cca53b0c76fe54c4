"""Fits stored arrays to those of this version by name, so that a new column or array needs no new format."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument

MAX_MAGNITUDE = 1e100

type Arrays = dict[str, NDArray[Any]]


def copied(array: NDArray[Any]) -> NDArray[Any]:
    """A copy made as raw bytes, because numpy copies structured elements a field at a time."""
    return array.view((np.void, array.dtype.itemsize)).copy().view(array.dtype)


def _filled(default: NDArray[Any], stored: NDArray[Any]) -> NDArray[Any]:
    """A copy of `default`, with the columns that `stored` has of the same name, type and shape."""
    if stored.dtype == default.dtype:
        return copied(stored).view(default.dtype)
    array = copied(default)
    for column in _shared_columns(default, stored):
        array[column] = stored[column]
    return array


def _shared_columns(default: NDArray[Any], stored: NDArray[Any]) -> list[str]:
    ours, theirs = default.dtype, stored.dtype
    return [name for name in theirs.names or () if name in (ours.names or ()) and ours[name] == theirs[name]]


def _finite(array: NDArray[Any]) -> bool:
    if array.dtype.names:
        return all(_finite(array[name]) for name in array.dtype.names)
    return array.dtype.kind != "f" or bool((np.abs(array.astype(float)) < MAX_MAGNITUDE).all())


def checked(stored: Mapping[str, NDArray[Any]], defaults: Mapping[str, NDArray[Any]]) -> Arrays:
    """For arrays that kernels read: what is stored must have a place in `defaults`, and only finite numbers."""
    for name, array in stored.items():
        if (default := defaults.get(name)) is None:
            raise InvalidArgument(f"uplink state: {name!r} is not expected")
        has_place = array.dtype == default.dtype or tuple(_shared_columns(default, array)) == array.dtype.names
        if not has_place or array.shape != default.shape:
            raise InvalidArgument(f"uplink state: {name!r} does not have the type and shape that the network needs")
        if not _finite(array):
            raise InvalidArgument(f"uplink state: {name!r} holds a number that is not finite")
    return {name: _filled(default, stored.get(name, default)) for name, default in defaults.items()}


def as_saved(stored: Mapping[str, NDArray[Any]], defaults: Mapping[str, NDArray[Any]]) -> Arrays:
    """For a user's arrays, which may have grown, hold any number, or not exist until the policy has run."""
    arrays = dict(defaults)
    for name, array in stored.items():
        default = defaults.get(name, array)
        if not _shared_columns(default, array):
            default = array
        elif default.shape != array.shape:
            default = np.zeros(array.shape, default.dtype)
        arrays[name] = _filled(default, array)
    return arrays


def within(array: NDArray[Any], name: str, **ranges: tuple[float, float]) -> None:
    """Refuse fields outside their ranges. Kernels index by some of them without checking."""
    for field, (low, high) in ranges.items():
        if not ((low <= array[field]) & (array[field] <= high)).all():
            raise InvalidArgument(f"uplink state: {name}.{field} is out of range")
