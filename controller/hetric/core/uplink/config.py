"""The `uplink` section of a network's configuration."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hetric.core import limits
from hetric.core.schema import Model, Name
from hetric.core.uplink.policy_names import policy_name

Dbm = Annotated[float, Field(ge=-100, le=100)]

MAX_OPTION_DEPTH = 8


def _entries(container: list[Any] | dict[str, Any]) -> list[Any]:
    return container if isinstance(container, list) else list(container.values())


class CellConfig(Model):
    """One cell. Reports name it by its position in the list."""

    name: Name
    """Labels the cell's metrics."""
    tier: Literal["macro", "pico"] = "pico"
    """The macro cell's UEs interfere with every pico cell. With no macro cell, cells are independent."""
    backhaul_mbps: float | None = Field(default=None, ge=1e-3, le=1e7)
    """Rate of a pico cell's link to the macro cell. Without it there is no joint detection."""

    @model_validator(mode="after")
    def _macro_has_no_backhaul(self) -> Self:
        if self.tier == "macro" and self.backhaul_mbps is not None:
            raise ValueError("backhaul_mbps belongs on a pico cell, not on the macro cell")
        return self


class UplinkConfig(Model):
    """What the cells can do, and the policy that schedules them."""

    policy: Name = "lookahead"
    """A built-in policy, or one installed under the `hetric.uplink_policies` entry point."""
    cells: tuple[CellConfig, ...] = Field(default=(CellConfig(name="cell"),), min_length=1, max_length=limits.MAX_CELLS)
    """At most one is a macro cell."""
    slot_ms: float = Field(default=20, ge=0.01, le=60_000)
    """Length of a radio slot."""
    slots_per_decision: int = Field(default=1, ge=1, le=100_000)
    """Above 1 is slow mode: a call covers this many radio slots, and its blocks are each UE's mean share of them."""
    bandwidth_mhz: float = Field(default=10, ge=1e-3, le=10_000)
    """The band that carries data. Without `tdd_pattern`, scale a TDD cell's by the uplink's share of time."""
    resource_blocks: int = Field(default=1, ge=1, le=limits.MAX_RESOURCE_BLOCKS)
    """1 grants one UE per cell per slot. Above 1, UEs share the slot and every cell decodes locally."""
    max_grants_per_slot: int | None = Field(default=None, ge=1, le=limits.MAX_UES)
    """The most UEs that a cell can grant in one radio slot."""
    min_grant_blocks: int = Field(default=1, ge=1, le=limits.MAX_RESOURCE_BLOCKS)
    """The smallest grant that a cell can issue."""
    tdd_pattern: str = Field(default="U", pattern="^[DSUdsu]+$", max_length=limits.MAX_PATTERN_SLOTS)
    """Such as `DDDSU`. Slot n carries uplink if letter n, modulo the length, is `U`."""
    special_slot_share: float = Field(default=0, ge=0, le=1)
    """What a block carries in an `S` slot, as a share of what it carries in a `U` slot. At 0 it has no uplink."""
    request_period_ms: float | None = Field(default=None, ge=0.01, le=10_000)
    """The period of scheduling requests. Setting it says that buffers are hidden, and so allows pre-grants."""
    overhead_bytes: int = Field(default=0, ge=0, le=10_000)
    """What each grant loses to headers and the buffer report."""
    max_padding: float = Field(default=0.1, ge=0, le=1)
    """The largest share of blocks spent on padding, over about a second. 0 forbids pre-grants."""
    forecast: bool = True
    """False treats every flow as having no rhythm, to show how much of a gain is learning."""
    power_limited: bool = True
    """A UE on n of R blocks has R/n times its whole-band SINR. False keeps its power per block fixed."""
    max_spectral_efficiency: float | None = Field(default=None, ge=0.01, le=100)
    """Cap in bit/s/Hz, set by the highest modulation."""
    efficiency: float = Field(default=1, ge=1e-3, le=1)
    """Multiplies the SINR in Shannon's formula."""
    packet_bytes: int = Field(default=1000, ge=1, le=10_000_000)
    """Service is in whole packets of this size. 1 is a byte stream."""
    buffer_bytes: int = Field(default=250_000, ge=1, le=2**32 - 1)
    """Each UE's buffer. Arrivals that do not fit are dropped."""
    power_levels_dbm: tuple[Dbm, ...] = Field(
        default=(12, 15, 18, 21, 24), min_length=1, max_length=limits.MAX_POWER_LEVELS
    )
    """The levels that a grant can set. Give one level for a cell without power control."""
    raw_sample_bits: int = Field(default=8, ge=1, le=64)
    """Bits per sample of the raw signal that joint detection forwards."""
    backhaul_buffer_mbit: float = Field(default=50, gt=0, le=1e7)
    """A joint grant that would overflow this is never issued."""
    max_wait_slots: int = Field(default=200, ge=1, le=10**9)
    """Under any policy a backlogged UE waits no longer for a grant, or five rounds of its cell if that is longer."""
    feedback_window_slots: int = Field(default=32, ge=1, le=limits.MAX_WINDOW_SLOTS)
    """How many slots late feedback may be, and how far back grants in flight are remembered."""
    priorities: bool = False
    """Add a priority for every reported UE to each reply, for stacks that take a ranking."""
    power_price: float = Field(default=0, ge=0, le=1e6)
    """Learners: milliseconds of mean delay worth paying to save 100 mW in each cell."""
    trim_power: bool = False
    """Textbook rules: take the lowest level that sends the same packets."""
    joint_wait_slots: float | None = Field(default=0, ge=0)
    """Textbook rules: use joint detection only while the backhaul's wait is at most this. Null for never."""
    discount: float = Field(default=0.9, gt=0, le=0.999)
    """`olius`: the discount on future cost."""
    lspi: bool = True
    """`olius`: fit one weight per UE once the tables settle."""
    local_detection: bool = True
    """`olius` and `average-cost-q`: false forces joint detection in every cell with a backhaul."""
    options: dict[Name, bool | int | float | str | list[Any] | dict[str, Any]] = Field(
        default_factory=dict, max_length=64
    )
    """Settings for a policy of your own: numbers, text, true or false, and lists and tables of them."""

    @field_validator("policy")
    @classmethod
    def _known_policy(cls, policy: str) -> str:
        return policy_name(policy)

    @field_validator("options")
    @classmethod
    def _plain_data(cls, options: dict[str, Any]) -> dict[str, Any]:
        """They are saved as JSON and sent as a protobuf Struct, and must come back the same."""
        level: list[Any] = [options]
        for _ in range(MAX_OPTION_DEPTH + 1):
            level = [item for each in level if isinstance(each, list | dict) for item in _entries(each)]
        if level:
            raise ValueError(f"are nested deeper than the limit of {MAX_OPTION_DEPTH} levels")
        try:
            if json.loads(json.dumps(options, allow_nan=False)) == options:
                return options
        except TypeError, ValueError:
            pass
        raise ValueError("should hold only finite numbers, text, true, false, lists, and tables whose keys are text")

    @field_validator("tdd_pattern")
    @classmethod
    def _has_uplink(cls, pattern: str) -> str:
        if "U" not in pattern.upper():
            raise ValueError("has no uplink slot, which is written U")
        return pattern.upper()

    @field_validator("power_levels_dbm")
    @classmethod
    def _ascending(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(levels)) < len(levels):
            raise ValueError("a level is repeated")
        return tuple(sorted(levels))

    @field_validator("cells")
    @classmethod
    def _distinct_cells(cls, cells: tuple[CellConfig, ...]) -> tuple[CellConfig, ...]:
        names = [cell.name for cell in cells]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two cells are named {name!r}")
        if sum(cell.tier == "macro" for cell in cells) > 1:
            raise ValueError("at most one cell has tier 'macro'")
        return cells

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.buffer_bytes < self.packet_bytes:
            raise ValueError("buffer_bytes is smaller than packet_bytes")
        if self.min_grant_blocks > self.resource_blocks:
            raise ValueError("min_grant_blocks is more than resource_blocks")
        if self.is_5g and self.slots_per_decision > 1:
            raise ValueError("tdd_pattern, request_period_ms and overhead_bytes need a slots_per_decision of 1")
        return self

    @property
    def is_5g(self) -> bool:
        """Whether it describes a cell whose flows must be followed, whatever its reports hold."""
        return self.request_period_ms is not None or self.overhead_bytes > 0 or set(self.tdd_pattern) != {"U"}

    @property
    def uplink_share(self) -> float:
        """The share of slots that carry uplink."""
        pattern = self.tdd_pattern
        return (pattern.count("U") + pattern.count("S") * (self.special_slot_share > 0)) / len(pattern)

    @property
    def decision_ms(self) -> float:
        """The time that one call to Schedule covers."""
        return self.slot_ms * self.slots_per_decision

    @property
    def macro(self) -> int:
        """Position of the macro cell, or -1 if there is none."""
        return next((index for index, cell in enumerate(self.cells) if cell.tier == "macro"), -1)
