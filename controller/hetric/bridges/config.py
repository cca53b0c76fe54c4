"""A bridge's file: what the user knows about the gNB and its reports do not say."""

from collections import Counter
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from hetric.bridges.carrier import Carrier
from hetric.bridges.identifiers import MAX_RNTI, NO_SD, Rnti, SliceDifferentiator
from hetric.core.schema import Model, Name
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.policy_names import policy_name

MAX_REPORTED_UES = 1024
MAX_FRAME_BYTES = 4 << 20

FORK_ADDRESS, V2_ADDRESS = "ipc:///tmp/metrics_data", "ipc:///tmp/metrics"
_WEIGHTS_ADDRESSES = {FORK_ADDRESS: "ipc:///tmp/control_weights", V2_ADDRESS: "ipc:///tmp/control_weights_actions"}

Percent = Annotated[int, Field(ge=0, le=100)]


class BridgeConfig(Model):
    """What both bridges need."""

    name: Name = "gnb"
    """The network in the controller that decides for this gNB."""
    address: str
    """Where the gNB sends its reports."""
    policy: Name = "lookahead"
    """Any uplink policy."""
    carrier: Carrier = Carrier()

    _known_policy = field_validator("policy")(staticmethod(policy_name))

    def states(self, key: str) -> bool:
        """Whether the file gives this key, at its top or in `carrier`."""
        return key in self.model_fields_set or key in self.carrier.model_fields_set

    def _uplink(self, time_share: float, slot_ms: float, slots_per_decision: int) -> UplinkConfig:
        # Neither interface sets power, and the gNB's own power control holds a UE's power per block steady.
        return UplinkConfig(
            policy=self.policy,
            slot_ms=slot_ms,
            slots_per_decision=slots_per_decision,
            bandwidth_mhz=self.carrier.bandwidth_mhz * time_share,
            resource_blocks=self.carrier.resource_blocks,
            max_spectral_efficiency=self.carrier.max_spectral_efficiency,
            power_limited=False,
            power_levels_dbm=(23,),
            packet_bytes=1,
            buffer_bytes=2**32 - 1,
        )

    def uplink(self) -> UplinkConfig:
        """The cell as the controller sees it."""
        raise NotImplementedError


class Ratios(Model):
    """A slice's shares of blocks, in percent."""

    min: Percent
    max: Percent
    dedicated: Percent = 0

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError("resting.min is above resting.max")
        if self.dedicated > self.min:
            raise ValueError("resting.dedicated is above resting.min")
        return self


class Slice(Model):
    """One entry of the gNB's `cell_cfg.slicing`."""

    name: Name
    """Labels the slice's metrics."""
    plmn: str = Field(default="00101", pattern=r"^[0-9]{5,6}$")
    """In quotes, as in the gNB's `cell_cfg.plmn`."""
    sst: int = Field(default=1, ge=0, le=255)
    sd: SliceDifferentiator | None = None
    """Decimal, or hexadecimal with 0x. Leave it out if the gNB's entry has none."""
    ues: tuple[Rnti, ...] = Field(default=(), max_length=MAX_RNTI)
    """The RNTIs of the slice's UEs: decimal, or hexadecimal with 0x. The gNB does not report them."""
    resting: Ratios | None = None
    """The ratios in the gNB's own file, which `--apply` puts back. They cannot be read from the gNB."""
    floor: int = Field(default=10, ge=1, le=100)
    """Has no effect."""

    @property
    def identity(self) -> tuple[str, int, int]:
        """What the gNB tells slices apart by."""
        return self.plmn, self.sst, NO_SD if self.sd is None else self.sd


class SrsranConfig(BridgeConfig):
    """The file of `hetric bridge srsran`."""

    address: str = "ws://127.0.0.1:8001"
    """The gNB's `remote_control` socket."""
    report_period_ms: float = Field(default=1000, ge=1, le=10_000)
    """The gNB's `metrics.periodicity.du_report_period`. Left out, it is taken from the reports."""
    slices: tuple[Slice, ...] = Field(default=(), max_length=16)
    """Groups UEs in the status and the metrics."""
    other_ues: Name | None = None
    """The slice of any UE that no slice lists."""
    unclaimed: Percent = 5
    """Has no effect."""

    @model_validator(mode="after")
    def _slices_agree(self) -> Self:
        for kind, values in (
            ("name", [each.name for each in self.slices]),
            ("plmn, sst and sd", [each.identity for each in self.slices]),
            ("UE", [rnti for each in self.slices for rnti in set(each.ues)]),
        ):
            for value, count in Counter[object](values).most_common(1):
                if count > 1:
                    raise ValueError(f"two slices have the same {kind}: {value!r}")
        if self.other_ues is not None and self.other_ues not in [each.name for each in self.slices]:
            raise ValueError(f"other_ues: no slice is named {self.other_ues!r}")
        if (claimed := sum(each.resting.min for each in self.slices if each.resting)) > 100:
            raise ValueError(f"the resting minimums ({claimed}%) pass 100%")
        return self

    def uplink(self) -> UplinkConfig:
        slot_ms = self.carrier.slot_ms
        return self._uplink(self.carrier.uplink_share, slot_ms, max(round(self.report_period_ms / slot_ms), 1))


class UeDeadline(Model):
    """A UE whose uplink packets are of use only for a time."""

    rnti: Rnti
    """Decimal, or hexadecimal with 0x."""
    deadline_ms: float = Field(gt=0, le=60_000)
    """How long a packet may wait."""


class EdgericConfig(BridgeConfig):
    """The file of `hetric bridge edgeric`."""

    address: str = FORK_ADDRESS
    """Where the gNB publishes its frames."""
    weights_address: str | None = None
    """Where the gNB looks for weights; the bridge binds it. Needed unless `address` is a gNB's default."""
    pf_sched: bool = False
    """True steers the uplink, which needs a gNB that runs `pf_sched`. False steers downlink shares."""
    ues: tuple[UeDeadline, ...] = Field(default=(), max_length=MAX_REPORTED_UES)
    """Uplink mode: the UEs that have deadlines."""
    protect_weakest: bool = True
    """Uplink mode: a UE that falls behind what the gNB's default policy would give it gets a stronger claim."""
    negative_weights: bool = False
    """Uplink mode, for a gNB on x86 alone: hold UEs back with -1 and not 0, which also works while they download."""
    max_sharing_ues: int = Field(default=16, ge=2, le=64)
    """Downlink mode: with more backlogged UEs than a slot can grant, the gNB's own scheduler is left in charge."""
    downlink_hold_slots: int = Field(default=8, ge=1, le=40)
    """Has no effect: a UE with downlink data is never held back."""

    @field_validator("ues")
    @classmethod
    def _distinct(cls, ues: tuple[UeDeadline, ...]) -> tuple[UeDeadline, ...]:
        for rnti, count in Counter(ue.rnti for ue in ues).most_common(1):
            if count > 1:
                raise ValueError(f"the RNTI {rnti:#x} is listed twice")
        return ues

    @property
    def control_address(self) -> str | None:
        return self.weights_address or _WEIGHTS_ADDRESSES.get(self.address)

    def uplink(self) -> UplinkConfig:
        # In uplink mode the controller hears only of the slots that grant the uplink, so each stands for several.
        share = self.carrier.uplink_share if self.pf_sched else 1
        return self._uplink(share, self.carrier.slot_ms / share, 1)
