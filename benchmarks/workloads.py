"""Networks and slot reports for the timing benchmarks."""

import copy
from collections.abc import Sequence

from pricing import random_game

from hetric.core.config import NetworkConfig
from hetric.core.pricing.market import Market
from hetric.core.pricing.reports import Offer, PricingFeedback, StationReport
from hetric.core.schema import parse
from hetric.core.uplink.reports import SlotReport
from hetric.core.uplink.scheduler import UplinkScheduler
from hetric.v1 import controller_pb2 as pb
from hetric.wire import codec
from hetric_emulator.cells.run import radio_for
from hetric_emulator.pricing.run import play
from hetric_emulator.world.scenario import UplinkScenario


def hetnet(cells: int, ues_per_cell: int, seed: int = 1) -> UplinkScenario:
    """A macro cell that every pico cell hears, five power levels, and enough traffic to keep every UE backlogged."""
    configs = [{"name": "macro", "tier": "macro"}]
    configs += [{"name": f"pico-{number}", "backhaul_mbps": 80} for number in range(1, cells)]
    traffic = {"packets_per_slot": 50 / ues_per_cell}
    ues = [{"cell": cell["name"], "count": ues_per_cell, "traffic": traffic} for cell in configs]
    return parse(UplinkScenario, {"seed": seed, "uplink": {"cells": configs}, "ues": ues})


def shared_cells(cells: int, seed: int = 1) -> UplinkScenario:
    """Independent 100 MHz cells of 64 UEs and 273 blocks, a little overloaded, with reports 4 slots late."""
    names = [f"cell-{number}" for number in range(cells)]
    uplink = {"slot_ms": 1, "bandwidth_mhz": 98, "resource_blocks": 273, "max_grants_per_slot": 16, "packet_bytes": 1}
    uplink |= {"max_spectral_efficiency": 7.4, "cells": [{"name": name} for name in names]}
    group = {"count": 64, "traffic": {"packets_per_slot": 1.4}, "channel": {"kind": "geometric"}}
    scenario = {"seed": seed, "uplink": uplink, "radio": {"noise_dbm": 24}, "faults": {"report_delay_slots": 4}}
    return parse(UplinkScenario, scenario | {"ues": [group | {"cell": name} for name in names]})


def nr_cell(seed: int = 1) -> UplinkScenario:
    """A 100 MHz 5G cell of 64 UEs: control loops, voice, cameras, random events and uploads."""
    groups = [
        ("control", 36, {"kind": "periodic", "period_ms": 20, "packet_bytes": 100}, 10),
        ("voice", 12, {"kind": "voice"}, 20),
        ("camera", 6, {"kind": "video", "packet_bytes": 8000}, 30),
        ("events", 8, {"kind": "poisson", "mean_gap_ms": 100, "packet_bytes": 300}, 20),
        ("bulk", 2, {"kind": "full"}, None),
    ]
    ues = [dict(zip(("name", "count", "traffic", "deadline_ms"), group, strict=True)) for group in groups]
    uplink = {"tdd_pattern": "DDDSU", "resource_blocks": 273, "max_grants_per_slot": 16}
    return parse(UplinkScenario, {"seed": seed, "nr": {}, "uplink": uplink, "ues": ues})


def sizes(seed: int) -> dict[str, UplinkScenario]:
    return {
        "20 UEs": hetnet(4, 5, seed),
        "200 UEs": hetnet(10, 20, seed),
        "1000 UEs": hetnet(25, 40, seed),
        "1 shared cell": shared_cells(1, seed),
        "16 shared cells": shared_cells(16, seed),
    }


def reports(scenario: UplinkScenario, slots: int) -> list[SlotReport]:
    """From a closed loop, feedback included. A new controller given them in order makes the same grants again."""
    radio = radio_for(scenario.override(slots=slots * len(scenario.uplink.tdd_pattern)))
    scheduler, recorded = UplinkScheduler(scenario.uplink, scenario.seed), []
    while len(recorded) < slots and (report := radio.observe()) is not None:
        recorded.append(copy.deepcopy(report))
        radio.apply(scheduler.schedule(report))
    return recorded


def requests(lease: str, recorded: Sequence[SlotReport]) -> list[pb.ScheduleStreamRequest]:
    messages = [pb.ScheduleStreamRequest() for _ in recorded]
    for message, report in zip(messages, recorded, strict=True):
        codec.put_slot_report(message.request, lease, report)
    return messages


def pricing_reports(stations: int, seed: int, slots: int) -> tuple[NetworkConfig, list[PricingFeedback]]:
    """From a closed loop on a random game with noisy readings, as `reports` is for the uplink."""
    scenario = random_game(seed, stations, slots, reading_noise_db=0.1)
    market, recorded = Market(scenario.config(), scenario.seed), []

    def report(readings: Sequence[StationReport]) -> Offer:
        recorded.append(PricingFeedback(len(recorded), market.price.epoch, readings))
        return market.report("all", recorded[-1])[1]

    play(scenario, market.begin("all", ()), report)
    return scenario.network(), recorded
