"""A gNB's carrier: what the bridge's file states of it, and what the frames show of the rest."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from hetric.core.schema import Model

BLOCK_BYTES_PER_BIT = 180 / 8
"""A block's bytes in a slot at 1 bit/s/Hz, whatever the subcarrier spacing."""
DATA_ELEMENTS = 132
"""The resource elements that srsRAN's defaults leave for data in a block."""


# 3GPP TS 38.101-1 and -2, table 5.3.2-1.
_STANDARD_BLOCKS = {
    15: (25, 52, 79, 106, 133, 160, 188, 216, 242, 270),
    30: (11, 24, 38, 51, 65, 78, 92, 106, 119, 133, 162, 189, 217, 245, 273),
    60: (11, 18, 24, 31, 38, 44, 51, 58, 66, 79, 93, 107, 121, 135, 264),
    120: (32, 66, 132, 264),
}
_BLOCKS_IN_20_MHZ = {15: 106, 30: 51, 60: 24, 120: 32}


class Carrier(Model):
    """The cell's carrier. A key that is left out is taken from the gNB's first frames, where they show it."""

    resource_blocks: int = Field(default=51, ge=11, le=275)
    """51 for 20 MHz at 30 kHz, 106 for 40 MHz, 273 for 100 MHz."""
    subcarrier_khz: Literal[15, 30, 60, 120] = 30
    """Sets the length of a slot."""
    uplink_share: float = Field(default=0.3, ge=0.01, le=1)
    """The share of slots that carry uplink: 1 for FDD."""
    max_spectral_efficiency: float = Field(default=5.5, ge=0.1, le=40)
    """Bit/s/Hz at the highest modulation, after overheads."""
    mcs_table: Literal["qam256", "qam64"] = "qam256"
    """The gNB's `mcs_table`, which gives a reported MCS or CQI its meaning."""

    @property
    def slot_ms(self) -> float:
        return 15 / self.subcarrier_khz

    @property
    def bandwidth_mhz(self) -> float:
        return self.resource_blocks * 12 * self.subcarrier_khz / 1000


def equivalent_snr_db(block_bytes: float) -> float:
    """The SNR at which the controller's link model, Shannon's formula, has a block carry this much. NaN for nothing."""
    if not block_bytes > 0:
        return math.nan
    return 10 * math.log10(2 ** min(block_bytes / BLOCK_BYTES_PER_BIT, 30) - 1)


@dataclass(slots=True)
class Sightings:
    """What a gNB's frames have shown of its carrier."""

    wall_slot_ms: list[float] = field(default_factory=list)
    """Slots by the host's clock. A simulated radio can have any pace."""
    slot_ms: float | None = None
    """In radio time, if that is known."""
    tdd: bool | None = None
    uplink_share: float | None = None
    most_blocks: int = 0
    band_was_full: bool = False

    def carrier(self, stated: Carrier) -> Carrier:
        given = stated.model_dump(exclude_unset=True)
        khz = given.get("subcarrier_khz") or self._subcarrier_khz()
        sizes = _STANDARD_BLOCKS[khz]
        blocks = next((size for size in sizes if size >= self.most_blocks), sizes[-1])
        if not (self.band_was_full and self.most_blocks > 0.8 * blocks):
            blocks = max(blocks, _BLOCKS_IN_20_MHZ[khz])
        tdd = khz > 15 if self.tdd is None else self.tdd
        share = (self.uplink_share or Carrier().uplink_share) if tdd else 1
        return Carrier(**{"resource_blocks": blocks, "subcarrier_khz": khz, "uplink_share": share} | given)

    def _subcarrier_khz(self) -> int:
        for khz in _STANDARD_BLOCKS:
            if self.slot_ms and math.isclose(self.slot_ms, 15 / khz):
                return khz
        wall_ms = statistics.median(self.wall_slot_ms) if self.wall_slot_ms else math.inf
        paced = next((khz for khz in _STANDARD_BLOCKS if math.isclose(wall_ms, 15 / khz, rel_tol=0.05)), None)
        # Without a pace that says otherwise, srsRAN's FDD cells are at 15 kHz and its TDD cells at 30.
        usual = 15 if self.tdd is False else 30
        return paced if paced and (self.tdd is None or paced > usual) else usual
