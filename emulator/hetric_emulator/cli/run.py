"""`hetric-emulator run` and `hetric-emulator scenarios`."""

from typing import Annotated

from typer import Option

from hetric.core.errors import InvalidArgument
from hetric_emulator.cli.options import (
    Address,
    Json,
    Network,
    Policy,
    Scenario,
    Seed,
    Settings,
    Slots,
    chosen_scenario,
    controller_at,
)
from hetric_emulator.cli.output import json_text, print_fields, print_records, print_table, progress_bar


def run(
    scenario: Scenario,
    policy: Policy = None,
    slots: Slots = None,
    seed: Seed = None,
    settings: Settings = None,
    address: Address = None,
    network: Network = None,
    stream: Annotated[bool, Option("--stream/--unary", help="Uplink: one stream, or a call for each slot.")] = True,
    paced: Annotated[bool, Option("--paced", help="Run in real time, not as fast as the controller answers.")] = False,
    deadline_ms: Annotated[
        float | None, Option(help="Uplink: a slot whose reply takes longer goes to the fallback rule.")
    ] = None,
    shadow: Annotated[
        bool, Option("--shadow", help="Uplink: ask the controller, but apply the fallback rule.")
    ] = False,
    by_ue: Annotated[bool, Option("--by-ue", help="Uplink: add a row for each flow of each UE.")] = False,
    as_json: Json = False,
) -> None:
    """Run an uplink or pricing scenario, and print what it measured."""
    from hetric_emulator.cells.run import run_uplink
    from hetric_emulator.pricing.joint import JointScenario
    from hetric_emulator.pricing.run import run_pricing
    from hetric_emulator.pricing.scenario import PricingScenario
    from hetric_emulator.runs.joint import run_joint

    if deadline_ms is not None and not 0 < deadline_ms <= 3_600_000:
        raise InvalidArgument(f"--deadline-ms: should be above 0 and at most an hour, got {deadline_ms:g}")
    chosen = chosen_scenario(scenario, settings).override(policy=policy, seed=seed, slots=slots)
    if isinstance(chosen, PricingScenario | JointScenario) and (deadline_ms or shadow):
        raise InvalidArgument(f"--deadline-ms and --shadow are for uplink scenarios, and {chosen.name!r} has pricing")
    with controller_at(address) as controller, progress_bar(chosen.name, chosen.slots) as progress:
        if isinstance(chosen, PricingScenario):
            summary = run_pricing(chosen, controller, network=network, paced=paced, progress=progress).summary()
        elif isinstance(chosen, JointScenario):
            both = run_joint(chosen, controller, network=network, paced=paced, progress=progress)
            summary = both.summary() | {"ues": both.ues}
        else:
            result = run_uplink(
                chosen,
                controller,
                network=network,
                stream=stream,
                paced=paced,
                deadline_ms=deadline_ms,
                shadow=shadow,
                progress=progress,
            )
            summary = result.summary() | {"ues": result.ues}
    if as_json:
        print(json_text(summary))
        return
    classes, ues = summary.pop("classes", {}), summary.pop("ues", [])
    print_fields(summary)
    if len(classes) > 1:
        print_records("By class", [{"class": name} | figures for name, figures in classes.items()])
    if by_ue and ues:
        print_records("By UE", ues, text_columns=2)


def scenarios(as_json: Json = False) -> None:
    """List the bundled scenarios."""
    from hetric_emulator.scenarios import bundled_names, load_scenario

    rows = []
    for name in bundled_names():
        scenario = load_scenario(name)
        network = scenario.network()
        loop = "both" if network.pricing and network.uplink else "pricing" if network.pricing else "uplink"
        rows.append((name, loop, scenario.description))
    if as_json:
        print(json_text({name: {"loop": loop, "description": description} for name, loop, description in rows}))
    else:
        print_table("Bundled scenarios", ("name", "loop", "description"), rows, text_columns=3)
