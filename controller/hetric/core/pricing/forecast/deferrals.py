"""The share of slots in which a station leaves the unlicensed band to a neighbour, as listen-before-talk makes it.

Such a slot carries nothing and says nothing of the link, so it is only counted.
"""

import numpy as np

from hetric.core.jit import Record, inner
from hetric.core.pricing.forecast.bursts import (
    FIRST_SHARE,
    FIRST_WEIGHT,
    FORGOTTEN_SLOTS,
    LONGEST_BURST_SLOTS,
    LONGEST_GAP_SLOTS,
    count_run,
)

DEFERRALS = np.dtype([(name, "f8") for name in ("counted", "share", "recent_share", "age", "spell", "gap")])
"""As in `BURSTS`. The station deferred in its last slot if `spell` is above 0."""


@inner
def airtime(deferrals: Record) -> float:
    if deferrals.spell > LONGEST_BURST_SLOTS:
        return 0.0
    return float(1.0 - deferrals.share) if deferrals.gap <= LONGEST_GAP_SLOTS else 1.0


@inner
def note_slot(deferrals: Record, deferred: bool) -> None:
    if deferrals.counted == 0:
        if not deferred:
            return
        deferrals.counted, deferrals.share, deferrals.recent_share = FIRST_WEIGHT, FIRST_SHARE, FIRST_SHARE
        deferrals.age = deferrals.gap = 0.0
    before = airtime(deferrals)
    if deferred:
        count_run(deferrals, min(deferrals.gap, LONGEST_GAP_SLOTS), 0.0)
        deferrals.spell, deferrals.gap = deferrals.spell + 1.0, 0.0
    else:
        count_run(deferrals, min(deferrals.spell, LONGEST_BURST_SLOTS), 1.0)
        deferrals.spell, deferrals.gap = 0.0, deferrals.gap + 1.0
    deferrals.age = 0.0 if abs(airtime(deferrals) - before) > 0.2 else deferrals.age + 1.0
    if deferrals.gap > FORGOTTEN_SLOTS:
        deferrals.counted = deferrals.share = 0.0
