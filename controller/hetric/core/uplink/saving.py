"""Everything that a scheduler's later decisions depend on, as named arrays.

To keep something new, add a column to a record, a field to `Counts`, or an array to `_own_arrays`. An older state
lacks it, and it then keeps the value that it has in a new scheduler with the same UEs.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.counts import MAX_COUNT, Counts
from hetric.core.uplink.meters import Meters
from hetric.core.uplink.observe.feedback import Matcher
from hetric.core.uplink.observe.flows.tracker import Tracker
from hetric.core.uplink.observe.history import History
from hetric.core.uplink.observe.outcomes import MAX_RATE_SCALE, MIN_RATE_SCALE
from hetric.core.uplink.policies.supervisor import Supervisor
from hetric.core.uplink.records import MEMBER, backhaul_rates
from hetric.core.uplink.reports import UeReports
from hetric.core.uplink.stored import Arrays, as_saved, checked, copied, within

_POLICY = "policy."
_UNNAMED_COUNTS = (
    *("slots", "missed_slots", "updates", "policy_faults", "fallback_slots", "ignored", "overdue", "first_slot"),
    *("last_slot", "clock", "last_fed", "measured", "ACCEPTED", "DUPLICATE", "TOO_LATE", "UNKNOWN_SLOT"),
)
"""The first release stored its counts as a plain list, in this order."""
_FREE_KEYS = {
    "max_wait_slots",
    "priorities",
    "power_price",
    "trim_power",
    "joint_wait_slots",
    "local_detection",
    "max_padding",
    "request_period_ms",
    "overhead_bytes",
}
"""Keys that can change without making what was learned meaningless."""


class Parts(NamedTuple):
    """Those of a scheduler that have state."""

    counts: Counts
    history: History
    matcher: Matcher
    meters: Meters
    supervisor: Supervisor
    tracker: Tracker


def _own_arrays(parts: Parts) -> Arrays:
    counts = asdict(parts.counts) | asdict(parts.matcher.position) | {"clock": parts.history.clock}
    return {
        "counts": np.array([tuple(counts.values())], [(name, "u8") for name in counts]),
        "members": parts.history.roster.members,
        "meters": parts.meters.cells,
        **parts.history.arrays(),
        **parts.tracker.arrays(),
    }


def save(parts: Parts) -> Arrays:
    """Copies. It raises if the policy's state cannot be kept, so that the last good record stays."""
    arrays = _own_arrays(parts) | {_POLICY + name: array for name, array in parts.supervisor.policy.save().items()}
    for name, array in arrays.items():
        if array.dtype.hasobject or not array.dtype.itemsize:
            raise InvalidArgument(f"uplink state: {name!r} holds Python objects; start its name with _ to leave it out")
    return {name: copied(np.asarray(array)) for name, array in arrays.items()}


def stored_ues(arrays: Mapping[str, NDArray[Any]]) -> UeReports:
    """The UEs that must be attached before `restore`."""
    members = arrays.get("members", np.zeros(()))
    if members.ndim != 1 or not {"id", "cell"} <= set(members.dtype.names or ()):
        raise InvalidArgument("uplink state: 'members' is missing or of the wrong type")
    members = checked({"members": members}, {"members": np.zeros(len(members), MEMBER)})["members"]
    return UeReports(members["id"], np.zeros(len(members)), cell=members["cell"])


def restore(parts: Parts, config: UplinkConfig, arrays: Mapping[str, NDArray[Any]]) -> None:
    history, policy = parts.history, parts.supervisor.policy
    own = {name: array for name, array in arrays.items() if not name.startswith(_POLICY)}
    if (counts := own.get("counts")) is not None and counts.shape == (len(_UNNAMED_COUNTS),):
        own["counts"] = counts.view([(name, "u8") for name in _UNNAMED_COUNTS]) if counts.dtype == "u8" else counts
    stored = checked(own, _own_arrays(parts))
    _check(stored, history)
    for numbers in (parts.counts, parts.matcher.position):
        for field in fields(numbers):
            setattr(numbers, field.name, stored["counts"][field.name].item())
    history.restore(stored["counts"]["clock"].item(), stored)
    parts.meters.cells = stored["meters"]
    parts.tracker.restore(stored)
    changed = history.tracks["stated_backhaul_rate"] != backhaul_rates(config)
    for rate in ("backhaul_rate", "stated_backhaul_rate"):
        history.tracks[rate][changed] = backhaul_rates(config)[changed]
    learned = {name.removeprefix(_POLICY): array for name, array in arrays.items() if name not in own}
    policy.restore((checked if policy.fixed_arrays else as_saved)(learned, policy.save()))


def _check(stored: Arrays, history: History) -> None:
    members, tracks, counts = stored["members"], stored["tracks"], stored["counts"]
    count, decibels, rate = (0, 2**40), (-200, 200), (-1e15, 1e15)
    within(members, "members", rate_scale=(MIN_RATE_SCALE / 2, MAX_RATE_SCALE))
    within(members, "members", waited=count, failures=count, snr_age=count, snr_samples=count, arrival_samples=count)
    within(members, "members", mean_snr_db=decibels, last_snr_db=decibels, arrival_rate=rate, recent_rate=rate)
    same_rows = np.array_equal(stored["cells"][["first", "stop"]], history.cells[["first", "stop"]])
    if not (same_rows and np.array_equal(members[["id", "cell"]], history.roster.members[["id", "cell"]])):
        raise InvalidArgument("uplink state: the UEs are not in order")
    within(stored["ues"], "ues", age=(0, history.size), backlog_bytes=(0, 2**32), snr=(0, 1e21))
    within(tracks, "tracks", unclaimed_wait=count)
    within(tracks[tracks["backhaul_rate"] != 0], "tracks", backhaul_rate=(1e-6, 1e30))
    largest = max(counts[name].item() for name in counts.dtype.names or () if not name.endswith("_slot"))
    if counts["clock"].item() < history.size or largest > 1.5 * MAX_COUNT:
        raise InvalidArgument("uplink state: a count is out of range")


def keeps_learning(old: UplinkConfig, new: UplinkConfig) -> bool:
    """Whether a scheduler for `new` can go on from the state of one for `old`.

    State is kept by a cell's position, so a cell may be renamed but not moved.
    """

    def shape(config: UplinkConfig) -> object:
        return config.model_dump(exclude={*_FREE_KEYS, "cells"}), [cell.tier for cell in config.cells]

    was_at = {cell.name: index for index, cell in enumerate(old.cells)}
    return shape(old) == shape(new) and all(was_at.get(cell.name, at) == at for at, cell in enumerate(new.cells))
