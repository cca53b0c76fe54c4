"""Finds uplink policies by name, without importing one until it is used."""

from importlib.metadata import EntryPoint, entry_points

from hetric.core.errors import InvalidArgument
lazy from hetric.core.uplink.policies.interface import UplinkPolicy

ENTRY_POINT_GROUP = "hetric.uplink_policies"

_BUILT_IN = {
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
_ALIASES = {"max-weight": "backpressure"}
_registered: dict[str, type[UplinkPolicy]] = {}


def register_policy(name: str, policy: type[UplinkPolicy]) -> None:
    """Let configurations in this process name `policy`."""
    if name.lower() in _BUILT_IN or name.lower() in _ALIASES:
        raise InvalidArgument(f"name: {name!r} is a built-in policy")
    _registered[name.lower()] = policy


def _installed() -> dict[str, EntryPoint]:
    return {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def policy_names() -> list[str]:
    """Every name that a configuration can use."""
    return list(dict.fromkeys([*_BUILT_IN, *_registered, *_installed()]))


def policy_name(spelling: str) -> str:
    """The policy's own spelling of its name. Raises ValueError, for the configuration to report, if there is none."""
    name = _ALIASES.get(spelling.lower(), spelling.lower())
    if name in _BUILT_IN or name in _registered or name in _installed():
        return name
    raise ValueError(f"unknown policy {spelling!r}; choose from {', '.join(policy_names())}")


def policy_class(name: str) -> type[UplinkPolicy]:
    if name in _registered:
        return _registered[name]
    if name in _BUILT_IN:
        entry = EntryPoint(name, f"hetric.core.uplink.policies.{_BUILT_IN[name]}", ENTRY_POINT_GROUP)
    else:
        entry = _installed()[name]
    try:
        policy: type[UplinkPolicy] = entry.load()
    except (ImportError, AttributeError) as error:
        raise InvalidArgument(f"uplink.policy: {name!r} is installed but does not load: {error}") from error
    return policy
