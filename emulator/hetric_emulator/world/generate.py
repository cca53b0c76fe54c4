"""Families of uplink scenarios."""

from typing import Any

import numpy as np

from hetric.core.schema import parse
from hetric_emulator.world.scenario import UplinkScenario

MACRO_RADIUS_M, PICO_RADIUS_M = 300, 60


def random_network(seed: int, load: float = 1) -> UplinkScenario:
    """A macro cell and 1 to 8 pico cells of 2 to 20 UEs each, at random places and with unequal loads.

    Cell-edge UEs have 0 dB of SNR. `load` scales all traffic; at 1, most such networks can carry it.
    """
    rng = np.random.default_rng(seed)
    names = ["macro", *(f"pico-{number + 1}" for number in range(rng.integers(1, 9)))]
    places = rng.uniform(0.3, 1, len(names)) * MACRO_RADIUS_M * np.exp(2j * np.pi * rng.random(len(names)))
    cells: list[dict[str, Any]] = [{"name": "macro", "tier": "macro"}]
    cells += [{"name": name, "backhaul_mbps": float(rng.choice((40, 80, 160)))} for name in names[1:]]
    ues = []
    for name in names:
        radius_m = MACRO_RADIUS_M if name == "macro" else PICO_RADIUS_M
        shares = rng.lognormal(0, 0.7, rng.integers(2, 21))
        channel = {"kind": "geometric", "min_distance_m": radius_m / 5, "max_distance_m": radius_m}
        # The macro cell's masts are higher, which gives its UEs the same edge SNR from further away.
        channel["gain_db"] = float(35 * np.log10(radius_m / PICO_RADIUS_M))
        for rate in shares / shares.sum() * rng.uniform(15, 45) * load:
            ues.append({"cell": name, "channel": channel, "traffic": {"packets_per_slot": round(float(rate), 3)}})
    radio = {
        "noise_dbm": 24,
        "cross_gain_db": 12,
        "reference_distance_m": PICO_RADIUS_M,
        "layout_seed": seed,
        "cell_positions_m": {
            name: (place.real, place.imag) for name, place in zip(names[1:], places[1:].tolist(), strict=True)
        },
    }
    return parse(UplinkScenario, {"name": f"random-{seed}", "uplink": {"cells": cells}, "ues": ues, "radio": radio})


def scaled(scenario: UplinkScenario, load: float) -> UplinkScenario:
    """The same scenario with `load` times the traffic."""
    return scenario.updated(changes=[{"slot": 0, "load_factor": load}])
