"""Sets up the controller's side of an emulated run."""

from hetric.core.config import NetworkConfig
from hetric.core.errors import Conflict, NotFound
from hetric.core.limits import MAX_NAME_CHARS
from hetric.service.api import ControllerApi


def emulated_network(controller: ControllerApi, scenario_name: str, config: NetworkConfig, network: str | None) -> str:
    """The name of the network to drive. It stays after the run, so that its metrics and learning can be looked at.

    A `network` that the user named is created if it is missing, and is never changed or reset. Otherwise the emulator
    uses `emulator-SCENARIO-POLICY`, which it owns and starts cold.
    """
    section = config.uplink or config.pricing
    name = network or f"emulator-{scenario_name}-{section and section.policy}"[:MAX_NAME_CHARS]
    try:
        present = controller.get(name).config
    except NotFound:
        controller.configure(name, config)
        return name
    if network is None:
        # Taking the lease fails if another run is using the network.
        (controller.uplink(name) if present.uplink else controller.pricing(name)).close()
        controller.delete(name)
        controller.configure(name, config)
    elif config.uplink and len(config.uplink.cells) != len(present.uplink.cells if present.uplink else ()):
        raise Conflict(f"network: {name!r} does not have the scenario's {len(config.uplink.cells)} uplink cells")
    return name
