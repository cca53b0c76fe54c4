"""The names that a configuration can give its policy. Checking one imports no policy."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

ENTRY_POINT_GROUP = "hetric.uplink_policies"

BUILT_IN = {
    "lookahead": "lookahead.policy:Lookahead",
    "olius": "olius.tables:Olius",
    "average-cost-q": "olius.tables:AverageCostQ",
    "round-robin": "textbook:RoundRobin",
    "max-rate": "textbook:MaxRate",
    "backpressure": "textbook:Backpressure",
    "proportional-fair": "textbook:ProportionalFair",
    "max-served": "textbook:MaxServed",
    "log-rule": "textbook:LogRule",
    "equal-share": "textbook:EqualShare",
}
ALIASES = {"max-weight": "backpressure"}
registered: dict[str, type[Any]] = {}
"""The classes given to `register_policy`."""


def installed() -> dict[str, EntryPoint]:
    return {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def policy_names() -> list[str]:
    """Every name that a configuration can use."""
    return list(dict.fromkeys([*BUILT_IN, *registered, *installed()]))


def policy_name(spelling: str) -> str:
    """The policy's own spelling of its name. Raises ValueError, for the configuration to report, if there is none."""
    name = ALIASES.get(spelling.lower(), spelling.lower())
    if name in BUILT_IN or name in registered or name in installed():
        return name
    raise ValueError(f"unknown policy {spelling!r}; choose from {', '.join(policy_names())}")
