"""Arguments and options that several commands share."""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

from typer import Argument, Option

lazy from hetric.service.api import ControllerApi
lazy from hetric_emulator import runs
lazy from hetric_emulator.experiments.keys import read_setting, with_key
lazy from hetric_emulator.scenarios import load_scenario

Scenario = Annotated[str, Argument(metavar="SCENARIO", help="A bundled name (see `scenarios`) or a YAML file.")]
Scenarios = Annotated[list[str], Argument(metavar="SCENARIO...", help="Bundled names or YAML files.")]
Policy = Annotated[str | None, Option(help="A policy's name or .py file, in place of the scenario's.")]
Slots = Annotated[int | None, Option(help="Run this many slots in place of the scenario's.")]
Seed = Annotated[int | None, Option(help="Use this seed in place of the scenario's.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario, such as max_padding=0.2. Repeat it."),
]
Address = Annotated[
    str | None,
    Option(
        "--controller",
        metavar="ADDR",
        help="A server at host:port or unix:PATH; by default, a controller in this process. "
        "HETRIC_TOKEN_FILE, HETRIC_CA_FILE, HETRIC_CERT_FILE and HETRIC_KEY_FILE give its credentials.",
    ),
]
Network = Annotated[str | None, Option(help="The network's name on the controller.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Jobs = Annotated[int | None, Option(min=1, help="Processes to use. By default, one for each core.")]
Dask = Annotated[str | None, Option(metavar="ADDR", help="Run on the Dask cluster whose scheduler is here.")]


def chosen_scenario(name: str, settings: list[str] | None) -> runs.Scenario:
    """The scenario that a command names, after its `--set` options."""
    scenario = load_scenario(name)
    for text in settings or ():
        scenario = with_key(scenario, *read_setting(text))
    return scenario


def controller_at(address: str | None) -> AbstractContextManager[ControllerApi | None]:
    """A client for `--controller`, or None for a run that makes its own controller."""
    if address is None:
        return nullcontext()
    from hetric import Client

    return Client(address)
