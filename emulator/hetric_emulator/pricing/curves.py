"""What an emulated station's link carries at each SINR. The controller is never told."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hetric.core.pricing.rates import Floats
from hetric.core.schema import Model

# Bits per symbol times the code rate in 1024ths, from TS 38.214: tables 5.2.2.1-2 and 5.1.3.1-1.
_TABLES = {
    "cqi": {2: (78, 120, 193, 308, 449, 602), 4: (378, 490, 616), 6: (466, 567, 666, 772, 873, 948)},
    "mcs": {
        2: (120, 157, 193, 251, 308, 379, 449, 526, 602, 679),
        4: (340, 378, 434, 490, 553, 616, 658),
        6: (438, 466, 517, 567, 616, 666, 719, 772, 822, 873, 910, 948),
    },
}
_STEPS = {
    name: np.sort([0, *(bits * rate / 1024 for bits, rates in table.items() for rate in rates)])
    for name, table in _TABLES.items()
}
BitsPerHz = Annotated[float, Field(gt=0, le=50)]


class RateCurve(Model):
    """min(efficiency * log2(1 + SINR / gap), max_bits_per_hz), rounded down to a step if there are steps."""

    efficiency: float = Field(default=1, gt=0, le=4)
    """Multiplies Shannon's rate."""
    gap_db: float = Field(default=0, ge=-10, le=30)
    """How much more SINR the link needs than Shannon's formula does."""
    max_bits_per_hz: BitsPerHz | None = None
    """The rate of the highest MCS."""
    steps: Literal["none", "cqi", "mcs"] = "none"
    """The 15 spectral efficiencies of NR's first CQI table, or the 29 of its first MCS table."""

    @property
    def is_smooth(self) -> bool:
        """Whether a better SINR always makes power on the band worth more, as the solver's box needs."""
        return self.max_bits_per_hz is None and self.steps == "none"

    def bits_per_hz(self, sinr: Floats) -> Floats:
        rate: Floats = self.efficiency * np.log2(1 + sinr / 10 ** (self.gap_db / 10))
        if self.max_bits_per_hz is not None:
            rate = np.minimum(rate, self.max_bits_per_hz)
        if self.steps != "none":
            rate = _STEPS[self.steps][np.searchsorted(_STEPS[self.steps], rate, side="right") - 1]
        return rate


SHANNON = RateCurve()
