"""A scenario with an `uplink` and a `pricing` section."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from hetric.core import limits
from hetric.core.config import NetworkConfig
from hetric.core.errors import InvalidArgument
from hetric.core.pricing.config import PolicyName, PricingConfig, StationConfig
from hetric.core.schema import Model, parse
from hetric_emulator.pricing.curves import SHANNON, RateCurve
from hetric_emulator.pricing.scenario import Dbm, Gains, PricingScenario
from hetric_emulator.pricing.wifi import MAX_NEIGHBOURS, WifiNeighbour
from hetric_emulator.world.nr import RIVALS
from hetric_emulator.world.scenario import MAX_SLOTS, UplinkScenario

MAX_REPORTS = 10_000_000


class Offload(Model):
    """The band that the stations share. It always has traffic. Gains and powers that are left out are drawn."""

    slots_per_report: int = Field(default=50, ge=1, le=MAX_SLOTS)
    """Radio slots in one slot of the pricing loop."""
    unlicensed_gain: tuple[Gains, ...] | None = Field(default=None, max_length=limits.MAX_STATIONS)
    """Row j, column i: from station j to station i's user."""
    power_dbm: Dbm | tuple[Dbm, ...] | None = None
    """One for all stations, or one each."""
    noise_dbm: Dbm = 0
    """Over the unlicensed band."""
    fading: Literal["none", "rayleigh"] = "none"
    """Rayleigh fading draws every link afresh for each report."""
    rates: RateCurve = SHANNON
    """What an unlicensed link carries."""
    wifi: tuple[WifiNeighbour, ...] = Field(default=(), max_length=MAX_NEIGHBOURS)
    """Their bursts are counted in reports."""


class JointScenario(UplinkScenario):
    """An uplink scenario in which cells are also stations. It has the keys of an uplink scenario, and these."""

    pricing: PricingConfig
    """Each station has its cell's name. By default, every cell but the macro cell is one."""
    offload: Offload = Offload()
    """The unlicensed band, which the controller never sees."""

    @model_validator(mode="after")
    def _stations_are_cells(self) -> Self:
        cells, pricing = [cell.name for cell in self.uplink.cells], self.pricing_config()
        for at, station in enumerate(pricing.names):
            if station not in cells:
                raise ValueError(
                    f"pricing.stations[{at}]: should be one of the cells {', '.join(cells)}, got {station!r}"
                )
        if pricing.policy == "ihql":
            raise ValueError("pricing.policy: ihql needs SNR readings, and these stations report what they carried")
        if self.slots > MAX_REPORTS * self.offload.slots_per_report:
            raise ValueError(f"offload.slots_per_report: the run would have over {MAX_REPORTS} reports")
        try:
            self.unlicensed_band()
        except InvalidArgument as error:
            raise ValueError(str(error).replace("radio", "offload")) from None
        return self

    def pricing_config(self) -> PricingConfig:
        """The `pricing` section, with its stations filled in."""
        if self.pricing.stations != PricingConfig().stations:
            return self.pricing
        cells = [cell for cell in self.uplink.cells if cell.tier != "macro"] or self.uplink.cells
        return self.pricing.model_copy(update={"stations": tuple(StationConfig(name=cell.name) for cell in cells)})

    def unlicensed_band(self) -> PricingScenario:
        """A pricing scenario of which only the unlicensed side counts."""
        radio = self.offload.model_dump(exclude={"slots_per_report"}) | {"reports": "rates"}
        return parse(PricingScenario, {"seed": self.seed, "pricing": self.pricing_config(), "radio": radio})

    def network(self) -> NetworkConfig:
        uplink = None if self.uplink.policy in RIVALS else super().network().uplink
        return NetworkConfig(seed=self.seed, uplink=uplink, pricing=self.pricing_config())

    def override(self, policy: str | None = None, seed: int | None = None, slots: int | None = None) -> Self:
        """`policy` may be of either loop."""
        if policy is not None and policy.lower() in get_args(PolicyName):
            return super().override(None, seed, slots).updated(pricing={"policy": policy})
        return super().override(policy, seed, slots)
