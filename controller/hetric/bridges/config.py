"""A bridge's file: what the user knows about the gNB and its reports do not say."""

import math
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from hetric.core.schema import Model, Name
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.policy_names import policy_name

MAX_REPORTED_UES = 1024
MAX_FRAME_BYTES = 4 << 20
MAX_RNTI = 0xFFFF

FORK_ADDRESS, V2_ADDRESS = "ipc:///tmp/metrics_data", "ipc:///tmp/metrics"
_WEIGHTS_ADDRESSES = {FORK_ADDRESS: "ipc:///tmp/control_weights", V2_ADDRESS: "ipc:///tmp/control_weights_actions"}

Percent = Annotated[int, Field(ge=0, le=100)]
Rnti = Annotated[int, Field(ge=1, le=MAX_RNTI)]


class Carrier(Model):
    """The cell's carrier. The defaults are srsRAN's: 20 MHz of TDD at 30 kHz."""

    resource_blocks: int = Field(default=51, ge=11, le=275)
    """51 for 20 MHz at 30 kHz, 106 for 40 MHz, 273 for 100 MHz."""
    subcarrier_khz: Literal[15, 30, 60, 120] = 30
    """Sets the length of a slot."""
    uplink_share: float = Field(default=0.3, ge=0.01, le=1)
    """The share of slots that carry uplink: 1 for FDD."""
    max_spectral_efficiency: float = Field(default=5.5, ge=0.1, le=40)
    """Bit/s/Hz at the highest modulation, after overheads."""

    @property
    def slot_ms(self) -> float:
        return 15 / self.subcarrier_khz

    @property
    def bandwidth_mhz(self) -> float:
        return self.resource_blocks * 12 * self.subcarrier_khz / 1000

    def efficiency(self, snr_db: float) -> float:
        """Bit/s/Hz to expect at this SNR: the cap if the SNR was not measured."""
        if not snr_db < 100:
            return self.max_spectral_efficiency
        return min(math.log2(1 + 10 ** (max(snr_db, -20) / 10)), self.max_spectral_efficiency)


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

    def _uplink(self, time_share: float, slots_per_decision: int) -> UplinkConfig:
        # Neither interface sets power, and the gNB's own power control holds a UE's power per block steady.
        return UplinkConfig(
            policy=self.policy,
            slot_ms=self.carrier.slot_ms,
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
    """A slice's least and greatest share of blocks, in percent."""

    min: Percent
    max: Percent


class Slice(Model):
    """One entry of the gNB's `cell_cfg.slicing`."""

    name: Name
    """Labels the slice's metrics."""
    plmn: str = Field(default="00101", pattern=r"^[0-9]{5,6}$")
    """In quotes, as in the gNB's `cell_cfg.plmn`."""
    sst: int = Field(default=1, ge=0, le=255)
    sd: int | None = Field(default=None, ge=0, le=0xFFFFFF)
    """Leave it out if the gNB's entry has none."""
    ues: tuple[Rnti, ...] = Field(default=(), max_length=MAX_RNTI)
    """The RNTIs of the slice's UEs. The gNB does not report them."""
    floor: int = Field(default=10, ge=1, le=100)
    """While the bridge steers, the slice's minimum is never below this percentage."""
    resting: Ratios
    """The ratios in the gNB's own file. They cannot be read back, so there is no default."""

    @model_validator(mode="after")
    def _ratios_agree(self) -> Self:
        if self.resting.min > self.resting.max:
            raise ValueError("resting.min is above resting.max")
        if self.floor > self.resting.max:
            raise ValueError("floor is above resting.max")
        return self

    @property
    def lowest(self) -> int:
        """The lowest minimum to ask for. A resting minimum is a promise to the slice, so it counts as a floor too."""
        return max(self.floor, self.resting.min)

    @property
    def identity(self) -> tuple[str, int, int]:
        """What the gNB tells slices apart by. 3GPP reserves the highest SD for "none"."""
        return self.plmn, self.sst, 0xFFFFFF if self.sd is None else self.sd


class SrsranConfig(BridgeConfig):
    """The file of `hetric bridge srsran`."""

    address: str = "ws://127.0.0.1:8001"
    """The gNB's `remote_control` socket."""
    report_period_ms: float = Field(default=1000, ge=1, le=10_000)
    """The gNB's `metrics.periodicity.du_report_period`. One decision is made for each report."""
    slices: tuple[Slice, ...] = Field(default=(), max_length=16)
    """Steering needs at least two."""
    other_ues: Name | None = None
    """The slice of any UE that no slice lists. Without it, such a UE's share is left unclaimed."""
    unclaimed: Percent = 5
    """Percent of blocks always left outside the minimums, for slices that this file does not list."""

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
        if (claimed := sum(each.lowest for each in self.slices)) + self.unclaimed > 100:
            raise ValueError(f"floors and resting minimums ({claimed}%) plus unclaimed ({self.unclaimed}%) pass 100%")
        for each in self.slices:
            if each.lowest * self.carrier.resource_blocks < 100:
                raise ValueError(f"slice {each.name!r}: a floor of {each.floor}% rounds down to no blocks")
        return self

    @property
    def silence_s(self) -> float:
        """How long without a report counts as silence."""
        return max(2.0, 3 * self.report_period_ms / 1000)

    def uplink(self) -> UplinkConfig:
        return self._uplink(self.carrier.uplink_share, round(self.report_period_ms / self.carrier.slot_ms))


class EdgericConfig(BridgeConfig):
    """The file of `hetric bridge edgeric`."""

    address: str = FORK_ADDRESS
    """Where the gNB publishes its frames."""
    weights_address: str | None = None
    """Where the gNB looks for weights; the bridge binds it. Needed unless `address` is a gNB's default."""
    pf_sched: bool = False
    """True states that the gNB runs `pf_sched`, and steers the uplink. False steers downlink shares."""
    downlink_hold_slots: int = Field(default=8, ge=1, le=40)
    """Uplink mode: a UE with downlink data is held back this many slots at most, and is then left alone as long."""
    max_sharing_ues: int = Field(default=16, ge=2, le=64)
    """Downlink mode: with more backlogged UEs than a slot can grant, the gNB's own scheduler is left in charge."""

    @property
    def control_address(self) -> str | None:
        return self.weights_address or _WEIGHTS_ADDRESSES.get(self.address)

    def uplink(self) -> UplinkConfig:
        return self._uplink(1, 1)
