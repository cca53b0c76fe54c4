"""The `nr` section of a scenario, and the presets that fill in what a scenario leaves out."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from hetric.core import limits
from hetric.core.schema import Model
from hetric.core.spelling import folded
from hetric.core.uplink.config import UplinkConfig
from hetric_emulator.world.units import Milliseconds

RIVALS = ("stock", "polling", "configured-grant", "genie")
"""Schedulers that run inside an NR cell, to compare a controller with."""

Slots = Annotated[int, Field(ge=0, le=64)]
Mcs = Annotated[int, Field(ge=0, le=28)]
GrantBytes = Annotated[int, Field(ge=0, le=10_000_000)]


class NrCell(Model):
    """A 5G cell's timing, reports and link. Its size, TDD pattern and SR period are keys of `uplink`."""

    preset: Literal["reference", "srsran", "oai"] = "reference"
    """Gives the defaults here and in `uplink`. Those shown here are `reference`'s."""
    k2_slots: Slots = 4
    """A grant is decided this long before the UE sends."""
    prepare_slots: Slots = 1
    """A block carries the data that came at least this long before its slot."""
    decode_slots: Annotated[int, Field(ge=1, le=64)] = 3
    """The scheduler knows of a block this long after it was sent."""
    request_decode_slots: Annotated[int, Field(ge=1, le=64)] = 2
    """The same for a scheduling request."""
    request_offset_slots: int | None = Field(default=None, ge=0, le=1_000_000)
    """Every UE's first SR occasion. By default they are spread evenly over the period's uplink slots."""
    request_prohibit_ms: float = Field(default=0, ge=0, le=10_000)
    """`sr-ProhibitTimer`: the least time between a UE's requests."""
    bsr: Literal["standard", "always-short", "always-long"] = "always-long"
    """`standard` follows the triggers and timers of TS 38.321. The others put a report in every block."""
    periodic_bsr_ms: Milliseconds = 10
    """`periodicBSR-Timer`."""
    retx_bsr_ms: Milliseconds = 80
    """`retxBSR-Timer`."""
    bucket_ms: Milliseconds = 100
    """`bucketSizeDuration`: how much of its guaranteed rate a buffer can save up."""
    harq_processes: int = Field(default=16, ge=1, le=32)
    """A UE with this many blocks unfinished cannot use a grant."""
    harq_rounds: int = Field(default=4, ge=1, le=16)
    """A block that fails this many times is lost, and so are the packets in it."""
    harq_gap_slots: Slots = 8
    """The least time between a block's transmissions."""
    link: Literal["shannon", "mcs"] = "shannon"
    """`shannon`: each element carries log2(1 + SNR / 2) bits. `mcs`: NR's tables, and errors by SNR."""
    max_element_bits: float = Field(default=5.55, ge=0.1, le=32)
    """With `link: shannon`, the most that an element carries: 5.55 for 64QAM, and 7.41 for 256QAM."""
    block_elements: int = Field(default=144, ge=12, le=156)
    """Resource elements for data in one block of a `U` slot."""
    min_mcs: Mcs = 0
    """With `link: mcs`, the lowest index of the 64QAM table that is used."""
    max_mcs: Mcs = 28
    """The highest. Make the two equal for a fixed MCS."""
    target_error_rate: float = Field(default=0.01, ge=1e-4, le=0.5)
    """With `link: mcs`, the share of first transmissions that link adaptation lets fail."""
    tell_deadlines: bool = True
    """False hides the flows' deadlines from the controller. Results still use them."""
    request_grant_bytes: GrantBytes = 512
    """The rivals' answer to a scheduling request. No grant is below `uplink.min_grant_blocks`."""
    report_margin: float = Field(default=1, ge=1, le=10)
    """`stock` multiplies each buffer report by this."""
    idle_grant_ms: Milliseconds | None = None
    """`stock` gives the smallest grant to a UE that has had none for this long."""
    split_slots: bool = False
    """`stock` sizes grants for a quarter of the waiting UEs, where it would give one UE all that it needs."""
    polling_ms: Milliseconds | None = None
    """The period of `polling`. By default the best for the scenario is searched for."""
    polling_bytes: GrantBytes | None = None
    """The size of its grants. By default the best is searched for."""
    polls_last: bool | None = None
    """True serves all known data before any poll. False orders both by deadline. By default the better is taken."""

    def check(self, uplink: UplinkConfig) -> None:
        """Raises ValueError unless this cell can be run with that `uplink` section."""
        fixed = {"packet_bytes": 1, "power_limited": False, "slots_per_decision": 1}
        for key, value in fixed.items():
            if getattr(uplink, key) != value:
                raise ValueError(f"uplink.{key}: should be {str(value).lower()} in an NR cell")
        if len(uplink.cells) > 1:
            raise ValueError("uplink.cells: an NR scenario has one cell")
        if uplink.request_period_ms is None:
            raise ValueError("uplink.request_period_ms: an NR cell needs one")
        if self.min_mcs > self.max_mcs:
            raise ValueError("nr.min_mcs: is more than max_mcs")


_SHARED = {
    "slot_ms": 0.5,
    "resource_blocks": 106,
    "max_grants_per_slot": 8,
    "tdd_pattern": "DDDDDDSUUU",
    "request_period_ms": 20,
    "overhead_bytes": 8,
    "packet_bytes": 1,
    "power_limited": False,
    "power_levels_dbm": (23,),
    "buffer_bytes": 10_000_000,
    "feedback_window_slots": limits.MAX_WINDOW_SLOTS,
}
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "reference": {"uplink": _SHARED, "nr": {}, "faults": {"block_error_rate": 0.02}},
    "srsran": {
        "uplink": _SHARED | {"resource_blocks": 51, "max_grants_per_slot": 16},
        "nr": {"bsr": "standard", "link": "mcs", "block_elements": 132, "harq_rounds": 5, "split_slots": True},
        "faults": {},
    },
    "oai": {
        "uplink": _SHARED
        | {
            "tdd_pattern": "DDDDDDDSUU",
            "special_slot_share": 30 / 138,
            "request_period_ms": 5,
            "max_grants_per_slot": 4,
            "min_grant_blocks": 5,
        },
        "nr": {
            "k2_slots": 3,
            "decode_slots": 7,
            "request_decode_slots": 7,
            "request_offset_slots": 7,
            "harq_gap_slots": 10,
            "bsr": "always-short",  # In recordings of OAI's own UE, every block has a report.
            "link": "mcs",
            "block_elements": 138,
            "target_error_rate": 0.1,
            "request_grant_bytes": 0,
            "report_margin": 1.39,
            "idle_grant_ms": 100,
        },
        "faults": {},
    },
}


def entry(section: Any, name: str) -> Any:
    """A key's value in data that is not validated yet, whatever its letter case. None if there is none."""
    items = section.items() if isinstance(section, Mapping) else section if isinstance(section, BaseModel) else ()
    return next((value for key, value in items if folded(str(key)) == name), None)


def _over(section: Any, defaults: Mapping[str, Any]) -> Any:
    """What is malformed is left as it is, for validation to name."""
    if isinstance(section, BaseModel):
        section = {key: getattr(section, key) for key in section.model_fields_set}
    if not isinstance(section, Mapping):
        return section
    given = {folded(str(key)) for key in section}
    return {key: value for key, value in defaults.items() if key not in given} | dict(section)


def with_preset(scenario: Mapping[str, Any]) -> dict[str, Any]:
    """An NR scenario's data with its preset's defaults under it."""
    preset = PRESETS.get(folded(str(entry(entry(scenario, "nr"), "preset") or "reference")), {})
    filled: dict[str, Any] = _over(
        scenario, {"slots": 24_000, "warmup_slots": 8000, "fallback_policy": "stock"} | preset
    )
    for key, section in filled.items():
        if (name := folded(str(key))) in preset:
            filled[key] = _over(section, preset[name])
        elif name == "ues" and isinstance(section, list | tuple):
            filled[key] = [_over(group, {"channel": {"kind": "slow"}}) for group in section]
    return filled


def drop_defaults(scenario: dict[str, Any]) -> None:
    """Take the values that its preset gave out of a validated scenario's data, so that another preset can give them."""
    bare = with_preset({"nr": {"preset": scenario["nr"]["preset"]}})
    for name, usual in (("nr", NrCell), ("uplink", UplinkConfig)):
        defaults = usual.model_validate(bare[name]).model_dump()
        scenario[name] = {key: value for key, value in scenario[name].items() if value != defaults[key]}
    if scenario["faults"]["block_error_rate"] == bare["faults"].get("block_error_rate", 0):
        del scenario["faults"]["block_error_rate"]
