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


def random_nr_cell(seed: int) -> UplinkScenario:
    """A 5G cell of a random shape, with control loops, cameras, voice, random events and uploads, at a modest load."""
    rng = np.random.default_rng(seed)
    pattern = str(rng.choice(["DDDSU", "DDDDDDSUUU", "DDDDDDDSUU", "DDSUU", "DDDSUDDSUU"]))
    blocks, grants = int(rng.choice([51, 106, 162, 273])), int(rng.choice([4, 8, 16]))
    slots_per_ms = 2 * pattern.count("U") / len(pattern)
    loop_ms, frame_ms = round(rng.uniform(8, 40), 2), 1000 / float(rng.choice([25, 30, 50, 60]))
    cameras = int(rng.integers(1, 5))
    # The loops take a part of the grants, and the cameras a part of the bytes, at about 75 bytes in a block.
    loops = max(round(rng.uniform(0.1, 0.35) * grants * slots_per_ms * loop_ms), 1)
    frame_bytes = min(round(rng.uniform(0.1, 0.3) * blocks * 75 * slots_per_ms * frame_ms / cameras), blocks * 120)
    control = {"kind": "periodic", "period_ms": loop_ms, "packet_bytes": int(rng.integers(40, 250))}
    camera = {"kind": "video", "period_ms": frame_ms, "packet_bytes": frame_bytes, "jitter_ms": rng.uniform(0.5, 2)}
    events = {"kind": "poisson", "mean_gap_ms": rng.uniform(50, 200), "packet_bytes": 300}
    ues = [
        {"name": "control", "count": min(loops, 40), "traffic": control, "deadline_ms": max(loop_ms, 12)},
        {"name": "camera", "count": cameras, "traffic": camera, "deadline_ms": 30},
        {"name": "voice", "count": int(rng.integers(1, 5)), "traffic": {"kind": "voice"}, "deadline_ms": 20},
        {"name": "events", "count": int(rng.integers(1, 4)), "traffic": events, "deadline_ms": 40},
        {"name": "bulk", "count": int(rng.integers(1, 3)), "traffic": {"kind": "full"}},
    ]
    uplink = {"tdd_pattern": pattern, "resource_blocks": blocks, "max_grants_per_slot": grants}
    about = (
        f"{pattern}, {blocks} blocks, {grants} grants a slot, an SR every {(request_ms := rng.choice([10, 20, 40]))} ms"
    )
    nr = {"bsr": str(rng.choice(["always-long", "standard"])), "link": str(rng.choice(["shannon", "mcs"]))}
    return parse(
        UplinkScenario,
        {
            "name": f"random-nr-{seed}",
            "description": f"{about}, bsr {nr['bsr']}, link {nr['link']}",
            "nr": nr,
            "uplink": uplink | {"request_period_ms": int(request_ms)},
            "faults": {"block_error_rate": 0.02 * (nr["link"] == "shannon")},
            "ues": ues,
        },
    )
