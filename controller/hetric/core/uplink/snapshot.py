"""Checks stored arrays before they replace a scheduler's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink.observe.outcomes import MAX_RATE_SCALE, MIN_RATE_SCALE

MAX_MAGNITUDE = 1e100


def _in_range(array: NDArray[Any]) -> bool:
    if array.dtype.names:
        return all(_in_range(array[name]) for name in array.dtype.names)
    return array.dtype.kind != "f" or bool((np.abs(array.astype(float)) < MAX_MAGNITUDE).all())


def copied(array: NDArray[Any]) -> NDArray[Any]:
    """A copy made as raw bytes, because numpy copies structured elements a field at a time."""
    return array.view((np.void, array.dtype.itemsize)).copy().view(array.dtype)


def checked(stored: Mapping[str, NDArray[Any]], expected: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Copies of `stored`, if it has the names, types and shapes of `expected` and only finite numbers."""
    for name in stored.keys() ^ expected.keys():
        raise InvalidArgument(f"uplink state: {name!r} is {'missing' if name in expected else 'not expected'}")
    for name, model in expected.items():
        if stored[name].dtype != model.dtype or stored[name].shape != model.shape:
            raise InvalidArgument(f"uplink state: {name!r} does not have the type and shape that the network needs")
        if not _in_range(stored[name]):
            raise InvalidArgument(f"uplink state: {name!r} holds a number that is not finite")
    return {name: copied(stored[name]).view(model.dtype) for name, model in expected.items()}


def within(array: NDArray[Any], name: str, **ranges: tuple[float, float]) -> None:
    """Refuse fields outside their ranges. Kernels index by some of them without checking."""
    for field, (low, high) in ranges.items():
        if not ((low <= array[field]) & (array[field] <= high)).all():
            raise InvalidArgument(f"uplink state: {name}.{field} is out of range")


def check_members(members: NDArray[Any], cells: int) -> None:
    count, decibels, rate = (0, 2**40), (-200, 200), (-1e15, 1e15)
    within(members, "members", cell=(0, cells - 1), rate_scale=(MIN_RATE_SCALE / 2, MAX_RATE_SCALE))
    within(members, "members", waited=count, failures=count, snr_age=count, snr_samples=count, arrival_samples=count)
    within(members, "members", mean_snr_db=decibels, last_snr_db=decibels, arrival_rate=rate, recent_rate=rate)


def check_history(ues: NDArray[Any], tracks: NDArray[Any]) -> None:
    within(ues, "ues", age=(0, len(ues)), backlog_bytes=(0, 2**32), snr=(0, 1e21))
    within(tracks[tracks["backhaul_rate"] != 0], "tracks", backhaul_rate=(1e-6, 1e30))
