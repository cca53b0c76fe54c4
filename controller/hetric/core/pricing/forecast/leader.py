"""The leader of `forecast`, which visits only the prices that might be best.

Followers forecast a ceiling on their traffic at prices that they have not seen. Posting the price with the best
forecast replaces its ceiling with a measurement and lowers those below it, until the best price is a measured one.
"""

import numpy as np

from hetric.core.pricing.rates import Floats, Indices
from hetric.core.pricing.roles import Epoch, Leader, Outlook

CALM = 0.002
"""Followers have settled when less than this share of licensed traffic is about to move, for each slot of waiting."""
HASTE = 0.3
"""A price that trails the best is left sooner: it is calm enough with this share of its shortfall about to move."""
LONGEST_EPOCH_SLOTS = 12
REVIEW_SLOTS = 4
"""How often a price is reviewed once it has been kept."""
STANDING_SLOTS = 24
UPHEAVAL = 0.03
"""If a higher price promises this share more than one that has stood for STANDING_SLOTS, the network has changed."""
LOYALTY = 0.002
"""A price that has stood for long gives way only to one that promises this share more."""
CROWD_LOYALTY = 0.006
"""The same among hundreds of stations, where revenue is flat near its peak and every move unsettles someone."""
YOUNG_SLOTS = 124
OLD_LOYALTY, RECENT_LOYALTY = 0.015, 0.1
"""Where forecasts need time and are older than YOUNG_SLOTS, the gain that moves a price which has stood for half their
age, and the gain that moves a more recent one."""


class ForecastLeader(Leader):
    """It keeps no memory of its own, so it has none to go stale."""

    def _revenue(self, epoch: Epoch, rows: Indices) -> Floats:
        revenue: Floats = self.prices * epoch.traffic(rows, np.arange(len(self.prices))).sum(axis=0)
        return revenue

    def due(self, epoch: Epoch) -> bool:
        if epoch.slots >= LONGEST_EPOCH_SLOTS:
            return True
        if epoch.held_slots == 0 or epoch.slots < min(epoch.held_slots, REVIEW_SLOTS):
            return False
        if epoch.held_slots > STANDING_SLOTS:
            return not epoch.at_rest(epoch.live())
        rows = epoch.live()
        excess = epoch.unrest(rows) - CALM * min(epoch.slots, epoch.held_slots)
        if excess < 0:
            return True
        revenue = self._revenue(epoch, rows)
        return bool(excess * revenue.max() < HASTE * (revenue.max() - revenue[epoch.choice]))

    def learn(self, epoch: Epoch) -> None:
        pass

    def choose(self, epoch: Epoch) -> int:
        last, held_slots, rows = epoch.choice, epoch.held_slots, epoch.live()
        if outlook := epoch.outlook(rows):
            return self._choose_patiently(epoch, rows, outlook)
        revenue = self._revenue(epoch, rows)
        if held_slots > STANDING_SLOTS and revenue[last:].max() > (1 + UPHEAVAL) * revenue[last]:
            return len(self.prices) - 1  # One slot at the top price puts a ceiling on all the others again.
        loyalty = max(
            LOYALTY * held_slots / (held_slots + 30), CROWD_LOYALTY * len(rows) ** 2 / (len(rows) ** 2 + 100**2)
        )
        best = int(revenue.argmax())
        return best if revenue[best] > (1 + loyalty) * revenue[last] else last

    def _choose_patiently(self, epoch: Epoch, rows: Indices, outlook: Outlook) -> int:
        last, held_slots = epoch.choice, epoch.held_slots
        if outlook.age < outlook.ready_age or 0 < held_slots < outlook.stay_slots:
            return last
        loyalty = outlook.margin
        if outlook.age >= YOUNG_SLOTS:
            loyalty = max(loyalty, OLD_LOYALTY) if held_slots > outlook.age / 2 or held_slots == 0 else RECENT_LOYALTY
        revenue = self._revenue(epoch, rows)
        best = int(revenue.argmax())
        return best if revenue[best] > (1 + loyalty) * revenue[last] else last
