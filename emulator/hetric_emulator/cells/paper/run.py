"""Runs an uplink scenario against a controller."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack

from hetric.client.client import Client
from hetric.core.errors import NotFound
from hetric.loop import ControlLoop
from hetric.service.api import ControllerApi, UplinkSession
from hetric.service.controller import Controller
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.connect import emulated_network
from hetric_emulator.world.scenario import UplinkScenario

PROGRESS_DECISIONS = 50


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
    radio = EmulatedRadio(scenario, paced=paced)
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

        fallback = scenario.fallback() if deadline_ms or shadow else None
        loop = ControlLoop(
            radio, connect, deadline_s=deadline_ms and deadline_ms / 1e3, fallback=fallback, shadow=shadow
        )
        with loop:
            while loop.step():
                if progress and (loop.counts.slots % PROGRESS_DECISIONS == 0 or radio.slot >= scenario.slots):
                    progress(radio.slot)
        result = radio.result()
        result.loop = dataclasses.asdict(loop.counts)
        if not deadline_ms:
            del result.loop["input_age_ms"]  # It means nothing in lockstep, and would make equal runs differ.
        if network is not None and (steering := api.get(name).config.uplink) is not None:
            result.scenario = scenario.model_copy(
                update={"uplink": scenario.uplink.model_copy(update={"policy": steering.policy})}
            )
    return result
