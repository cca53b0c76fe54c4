"""What an uplink scenario file can say."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from hetric.core import limits
from hetric.core.config import NetworkConfig
from hetric.core.schema import Model, Name, parse
from hetric.core.spelling import folded
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.policy_names import policy_name
from hetric_emulator.world.flows import Flow, TraceTraffic
from hetric_emulator.world.nr import RIVALS, NrCell, drop_defaults, entry, with_preset
from hetric_emulator.world.policy_files import find_policy_file, is_policy_file, load_policy_file, policy_label
from hetric_emulator.world.propagation import GeometricChannel, ModelChannel, Radio, SlowChannel, TraceChannel
from hetric_emulator.world.replays import takes_several, traces_of
from hetric_emulator.world.units import Chance, Milliseconds

MAX_SLOTS = 10**9
MAX_FLOWS = 4 * limits.MAX_UES

Lateness = Annotated[int, Field(ge=0, le=1000)]


class UeGroup(Flow):
    """UEs that are alike. The first five keys describe each one's main flow."""

    cell: Name | None = None
    """The cell's name. Needed when there are several."""
    count: int = Field(default=1, ge=1, le=limits.MAX_UES)
    """How many. In a file, a trace with `ue: all` makes the default its number of UEs."""
    more_flows: tuple[Flow, ...] = Field(default=(), max_length=15)
    """What each sends besides."""
    channel: ModelChannel | GeometricChannel | SlowChannel | TraceChannel = ModelChannel()
    """What its cell hears of each."""
    weight: float = Field(default=1, gt=0, le=1e6)
    """How much its delay counts for the policy. Results are not weighted."""
    block_error_rate: Chance | None = None
    """In place of the one under `faults`. 1 is a UE whose grants deliver nothing."""
    max_blocks: int | None = Field(default=None, ge=1, le=limits.MAX_RESOURCE_BLOCKS)
    """NR: the most resource blocks that its power can fill."""

    @property
    def flows(self) -> tuple[Flow, ...]:
        return (self, *self.more_flows)


class FlowSet(NamedTuple):
    """One flow of each UE of a group. Flows are numbered by group, then by place in the group, then by UE."""

    flow: Flow
    first_flow: int
    first_ue: int
    ues: int

    @property
    def rows(self) -> slice:
        return slice(self.first_flow, self.first_flow + self.ues)


class Faults(Model):
    """How the base station falls short of the paper's. In slow mode, lateness counts decisions."""

    report_delay_slots: Lateness = 0
    """Backlogs and channels are this old when reported."""
    buffer_reports: Literal["exact", "lte", "nr-short"] = "exact"
    """Round backlogs up to the 6-bit levels of 3GPP TS 36.321 or the 5-bit ones of TS 38.321, which saturate."""
    snr_reports: Literal["always", "after-sending", "never"] = "always"
    """When a UE's SNR is measured. Cross gains are reported only with `always`."""
    block_error_rate: Chance = 0
    """The chance that a grant delivers nothing. Its bytes stay queued."""
    feedback_delay_slots: Lateness = 0
    """How much later than with the next report feedback comes."""
    feedback_jitter_slots: Lateness = 0
    """Up to this much later again, at random, which reorders it."""
    feedback_loss: Chance = 0
    """The chance that a slot's feedback never comes."""
    feedback_repeat: Chance = 0
    """The chance that it comes again a slot later."""
    measured_delay: bool = True
    """Feedback carries each UE's delay. Without it the controller estimates delay."""
    id_change_ms: Milliseconds | None = None
    """Mean time until a UE changes id. It keeps its queue."""
    stay_ms: Milliseconds | None = None
    """Mean time until a UE leaves. Its queue counts as dropped, and it comes back with a new id."""
    away_ms: Milliseconds = 1000
    """Mean time until a UE that left comes back."""


class Change(Model):
    """From `slot` on. The controller is not told."""

    slot: int = Field(ge=0, le=MAX_SLOTS)
    """The first radio slot with the change."""
    load_factor: float | None = Field(default=None, ge=0, le=1000)
    """All traffic, relative to the start."""
    backhaul_factor: float | None = Field(default=None, ge=1e-3, le=1000)
    """All backhaul rates, relative to the start."""


class UplinkScenario(Model):
    """An emulated network for the uplink loop."""

    name: Name = "scenario"
    """By default the file's name."""
    description: str = Field(default="", max_length=2000)
    """One line, for lists."""
    seed: int = Field(default=1, ge=0, lt=2**53)
    """Traffic, fading and faults depend on this alone, so all policies meet the same draws."""
    slots: int = Field(default=22_000, ge=1, le=MAX_SLOTS)
    """Radio slots to run, the warm-up included."""
    warmup_slots: int = Field(default=2000, ge=0, le=MAX_SLOTS)
    """Left out of delay, drops and power. At most half of a run is."""
    uplink: UplinkConfig = UplinkConfig()
    """The network's configuration."""
    nr: NrCell | None = None
    """Makes the cell a 5G one, whose buffers are hidden. `nr: {}` is enough."""
    ues: tuple[UeGroup, ...] = Field(min_length=1, max_length=limits.MAX_UES)
    """Groups of UEs."""
    radio: Radio = Radio()
    """Noise, fading and geometry."""
    faults: Faults = Faults()
    """Late, coarse and missing information."""
    changes: tuple[Change, ...] = Field(default=(), max_length=1000)
    """Shifts in load and backhaul during the run."""
    fallback_policy: Name = "equal-share"
    """Serves the slots that the controller does not. In an NR cell the default is `stock`."""
    keep_records: bool = False
    """Keep every packet in the result, and every grant of an NR cell."""

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, data: Any) -> Any:
        return with_preset(data) if isinstance(data, Mapping) and entry(data, "nr") is not None else data

    @field_validator("uplink", mode="wrap")
    @classmethod
    def _allow_own_policies(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """The emulator runs some policies that a controller does not know: its rivals, and Python files."""
        policy = str(entry(given, "policy"))
        if not isinstance(given, Mapping) or not (is_policy_file(policy) or policy.lower() in RIVALS):
            return validate(given)
        others = {key: value for key, value in given.items() if folded(str(key)) != "policy"}
        return validate(others).model_copy(update={"policy": policy if is_policy_file(policy) else policy.lower()})

    @model_validator(mode="after")
    def _cells_exist(self) -> Self:
        names = [cell.name for cell in self.uplink.cells]
        wanted = {f"ues[{at}].cell": group.cell for at, group in enumerate(self.ues) if group.cell or len(names) > 1}
        for field, name in (wanted | {f"radio.cell_positions_m.{n}": n for n in self.radio.cell_positions_m}).items():
            if name not in names:
                raise ValueError(f"{field}: should be one of {', '.join(names)}, got {name!r}")
        if sum(group.count for group in self.ues) > limits.MAX_UES:
            raise ValueError(f"ues: the groups add up to more than the limit of {limits.MAX_UES}")
        if sum(group.count * len(group.flows) for group in self.ues) > MAX_FLOWS:
            raise ValueError(f"ues: the flows add up to more than the limit of {MAX_FLOWS}")
        try:
            if self.fallback_policy.lower() not in RIVALS:
                policy_name(self.fallback_policy)
        except ValueError as error:
            raise ValueError(f"fallback_policy: {error}") from None
        return self

    @model_validator(mode="after")
    def _fits_its_cell(self) -> Self:
        if self.nr is not None:
            self.nr.check(self.uplink)
            for key, value in self.faults:
                if key != "block_error_rate" and value != Faults.model_fields[key].default:
                    raise ValueError(f"faults.{key}: is not for an NR cell, whose reports follow its `nr` section")
            return self
        for key, policy in (("uplink.policy", self.uplink.policy), ("fallback_policy", self.fallback_policy)):
            if policy.lower() in RIVALS:
                raise ValueError(f"{key}: {policy!r} needs an NR cell, and the scenario has no `nr` section")
        needs_nr = {
            "uplink.tdd_pattern": set(self.uplink.tdd_pattern) != {"U"},
            "uplink.request_period_ms": self.uplink.request_period_ms,
            "uplink.overhead_bytes": self.uplink.overhead_bytes,
        }
        for at, group in enumerate(self.ues):
            needs_nr[f"ues[{at}].max_blocks"] = group.max_blocks
            needs_nr[f"ues[{at}].buffer"] = any(flow.buffer for flow in group.flows)
            needs_nr[f"ues[{at}].guaranteed_kbps"] = any(flow.guaranteed_kbps for flow in group.flows)
        for key in filter(needs_nr.get, needs_nr):
            raise ValueError(f"{key}: needs an NR cell; add `nr: {{}}` to the scenario")
        return self

    @property
    def policy(self) -> str:
        """As results name it."""
        return policy_label(self.uplink.policy)

    def network(self) -> NetworkConfig:
        """For a controller in this process, this runs the policy's file if it has one."""
        uplink = self.uplink
        if is_policy_file(uplink.policy):
            uplink = uplink.model_copy(update={"policy": load_policy_file(uplink.policy)})
        return NetworkConfig(seed=self.seed, uplink=uplink)

    def fallback(self) -> UplinkConfig:
        name = self.fallback_policy.lower()
        return self.uplink.model_copy(
            update={"policy": name if name in RIVALS else policy_name(name), "local_detection": True}
        )

    def override(self, policy: str | None = None, seed: int | None = None, slots: int | None = None) -> Self:
        """A validated copy with these changed."""
        given = {key: value for key, value in (("seed", seed), ("slots", slots)) if value is not None}
        return self.updated(**given, uplink={} if policy is None else {"policy": find_policy_file(policy, Path())})

    def updated(self, **changes: object) -> Self:
        """A validated copy. A mapping changes only its own keys of a section: `updated(uplink={"lspi": False})`."""
        data = self.model_dump()
        if self.nr is not None and entry(changes.get("nr"), "preset") not in (None, self.nr.preset):
            drop_defaults(data)
        for key, value in changes.items():
            data[key] = data[key] | value if isinstance(value, dict) and data.get(key) else value
        return parse(type(self), data)

    def found_in(self, path: Path) -> Self:
        """A copy that is named after its file, unless it has a name, and that finds its traces from anywhere."""
        groups = [group.model_dump() for group in self.ues]
        parts = [flow["traffic"] for group in groups for flow in (group, *group["more_flows"])]
        for part in (part for part in parts + [group["channel"] for group in groups] if "file" in part):
            part["file"] = str(path.absolute().parent / Path(part["file"]).expanduser())
        name = self.name if "name" in self.model_fields_set else path.stem[: limits.MAX_NAME_CHARS]
        found = self.updated(name=name, ues=groups)
        for group, given, each in zip(groups, self.ues, found.ues, strict=True):
            replays = [part for part in (each.traffic, each.channel) if isinstance(part, TraceTraffic | TraceChannel)]
            if "count" not in given.model_fields_set and any(map(takes_several, replays)):
                group["count"] = max(len(traces_of(part)) for part in replays)
        return found.updated(ues=groups, uplink={"policy": find_policy_file(self.uplink.policy, path.parent)})

    def groups_by_cell(self) -> list[tuple[int, UeGroup]]:
        """Each group after its cell's position, in the order that the emulator numbers UEs."""
        names = [cell.name for cell in self.uplink.cells]
        return sorted(((names.index(g.cell) if g.cell else 0, g) for g in self.ues), key=lambda pair: pair[0])

    def flow_sets(self) -> list[FlowSet]:
        sets, first_flow, first_ue = [], 0, 0
        for _, group in self.groups_by_cell():
            for flow in group.flows:
                sets.append(FlowSet(flow, first_flow, first_ue, group.count))
                first_flow += group.count
            first_ue += group.count
        return sets
