"""Runs an uplink scenario against a controller."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack, suppress

from hetric.client.client import Client
from hetric.core.errors import HetricError, InvalidArgument, NotFound
from hetric.loop import ControlLoop
from hetric.service.api import ControllerApi, UplinkSession
from hetric.service.controller import Controller
from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.cells.nr.rival_runs import run_rival
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.connect import emulated_network
from hetric_emulator.world.nr import RIVALS
from hetric_emulator.world.policy_files import is_policy_file
from hetric_emulator.world.scenario import UplinkScenario

PROGRESS_DECISIONS = 50


def radio_for(scenario: UplinkScenario, *, paced: bool = False) -> EmulatedRadio | NrRadio:
    """The scenario's cell, for a caller that drives it slot by slot."""
    return (EmulatedRadio if scenario.nr is None else NrRadio)(scenario, paced=paced)


def run_uplink(
    scenario: UplinkScenario,
    controller: ControllerApi | None = None,
    *,
    network: str | None = None,
    stream: bool = True,
    paced: bool = False,
    deadline_ms: float | None = None,
    shadow: bool = False,
    progress: Callable[[int], None] | None = None,
) -> UplinkResult:
    """Run on `controller`, or on a new one in this process. `progress` is told how many slots are done.

    In lockstep the radio waits for every decision. `paced` runs in real time, with a deadline of one decision unless
    `deadline_ms` is given; with a deadline, the scenario's fallback policy serves the slots that miss it.
    """
    if scenario.uplink.policy in RIVALS:
        if network or paced or deadline_ms or shadow:
            raise InvalidArgument(
                f"policy: {scenario.uplink.policy!r} runs inside the emulated cell, so it takes no network, pace, "
                "deadline or shadow"
            )
        return run_rival(scenario, progress)
    if isinstance(controller, Client) and is_policy_file(scenario.uplink.policy):
        raise InvalidArgument(f"policy: a server loads only installed policies, and {scenario.policy} is a file")
    radio = radio_for(scenario, paced=paced)
    deadline_ms = deadline_ms or (scenario.uplink.decision_ms if paced else None)
    with ExitStack() as stack:
        api = controller or stack.enter_context(Controller())
        name = emulated_network(api, scenario.name, scenario.network(), network)

        def connect() -> UplinkSession:
            try:
                api.get(name)
            except NotFound:  # The server came back without its state.
                api.configure(name, scenario.network())
            return api.uplink(name, stream=stream) if isinstance(api, Client) else api.uplink(name)

        # An NR cell runs its own fallback, and says what it applied.
        fallback = scenario.fallback() if (deadline_ms or shadow) and scenario.nr is None else None
        faults_before = policy_faults(api, name)[0]
        loop = ControlLoop(
            radio, connect, deadline_s=deadline_ms and deadline_ms / 1e3, fallback=fallback, shadow=shadow
        )
        with loop:
            while loop.step():
                if progress and (loop.counts.slots % PROGRESS_DECISIONS == 0 or radio.slot >= scenario.slots):
                    progress(radio.slot)
        result = radio.result()
        with suppress(*[HetricError] if deadline_ms else []):  # With a deadline, the run outlives its server.
            faults, result.last_fault = policy_faults(api, name)
            result.figures["policy_faults"] = max(faults - faults_before, 0)
        result.loop = dataclasses.asdict(loop.counts)
        if not deadline_ms:
            del result.loop["input_age_ms"]  # It means nothing in lockstep, and would make equal runs differ.
        if network is not None and (steering := api.get(name).config.uplink) is not None:
            result.scenario = scenario.model_copy(
                update={"uplink": scenario.uplink.model_copy(update={"policy": steering.policy})}
            )
    return result


def policy_faults(api: ControllerApi, name: str) -> tuple[int, str]:
    status = api.get(name).uplink
    return (status.policy_faults, status.last_fault) if status else (0, "")
