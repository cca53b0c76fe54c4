"""Finds uplink policies by name, without importing one until it is used."""

from importlib.metadata import EntryPoint

from hetric.core.errors import InvalidArgument
from hetric.core.uplink import policy_names as names
lazy from hetric.core.uplink.policies.interface import UplinkPolicy


def register_policy(name: str, policy: type[UplinkPolicy]) -> None:
    """Let configurations in this process name `policy`."""
    if name.lower() in names.BUILT_IN or name.lower() in names.ALIASES:
        raise InvalidArgument(f"name: {name!r} is a built-in policy")
    names.registered[name.lower()] = policy


def policy_class(name: str) -> type[UplinkPolicy]:
    if name in names.registered:
        return names.registered[name]
    if name in names.BUILT_IN:
        entry = EntryPoint(name, f"{__package__}.{names.BUILT_IN[name]}", names.ENTRY_POINT_GROUP)
    else:
        entry = names.installed()[name]
    try:
        policy: type[UplinkPolicy] = entry.load()
    except (ImportError, AttributeError) as error:
        raise InvalidArgument(f"uplink.policy: {name!r} is installed but does not load: {error}") from error
    return policy
