"""Telling a neighbour's bursts, such as Wi-Fi's, from a lasting change in one station's SINR.

A jump that is soon undone shows such a neighbour. From then on readings well below the quiet level are set aside, and
only their share and depth are kept, so that the station can play the mean of the two bands. A burst or a gap that goes
on far longer than bursts and gaps do is a lasting change.
"""

import numpy as np

from hetric.core.jit import Record, inner

BURSTS = np.dtype(
    [
        (name, "f8")
        for name in (
            "last_db",
            "step_db",
            "edge_db",
            "edge_age",
            "evidence",
            "wariness",
            "calm",
            "suspect_db",
            "slots",
            "age",
        )
    ]
    + [(name, "f8") for name in ("counted", "share", "recent_share", "depth_db", "depths")]
    + [(name, "f8") for name in ("spell", "gap", "spell_top_db", "spell_bottom_db")]
)
"""`edge_db` is the last jump. `counted` is the slots behind `share`, and 0 until bursts are known. `spell` and `gap`
count the present run of busy or quiet slots, and `age` the slots since the last lasting change."""

QUIET, BUSY, FOUND, LASTING = range(4)
"""What `sift` makes of a reading. After FOUND or LASTING the quiet level is `spell_top_db`."""

LEAST_JUMP_DB = 0.25
PLAIN_JUMP_DB = 3.0
"""A smaller jump could be a rival that wavers, so it must come and go more than once."""
JUMP_DEVIATIONS = 6.0
LONGEST_BURST_SLOTS = 60
LONGEST_GAP_SLOTS = 92
"""Bursts of 8 slots with gaps of 16 go past these once in 3,000 and once in 400."""
FORGOTTEN_SLOTS = 400
FIRST_SHARE, FIRST_WEIGHT = 0.3, 60.0
SHARE_MEMORY, RECENT_MEMORY, DEPTH_MEMORY = 4000.0, 128.0, 24.0
OTHER_SHARE = 0.27
"""A recent share this far from the long-run one is a lasting change."""
DWELL_SLOTS = 4
SUSPECT_DB = 0.7
YOUNG_SLOTS = 48
"""Before this a station has not seen enough to think bursts unlikely."""


@inner
def busy_share(bursts: Record) -> float:
    return float(bursts.share) if bursts.gap <= LONGEST_GAP_SLOTS else 0.0


@inner
def suspicion(bursts: Record) -> float:
    """The jump of a young station that is waiting to see whether it is undone, or else 0."""
    return float(bursts.suspect_db) if bursts.edge_age < YOUNG_SLOTS and bursts.counted == 0 else 0.0


@inner
def _look_for_bursts(bursts: Record, reading_db: float, step_db: float, least_db: float, comparable: bool) -> int:
    """Rivals that chase each other also undo their moves, but they never rest between them."""
    last_db = bursts.edge_db if bursts.edge_age <= LONGEST_GAP_SLOTS else 0.0
    if abs(step_db) < max(least_db, 0.6 * abs(last_db)):
        return QUIET
    undone, sudden = abs(step_db + last_db) < 0.3 * abs(step_db), comparable and bursts.calm >= 2
    if undone:
        rested = sudden and bursts.edge_age >= DWELL_SLOTS  # or else it may be rivals' answer to a new price
        bursts.evidence = max(bursts.evidence + rested - (bursts.edge_age <= 2) / 2.0, 0.0)
    elif comparable and abs(step_db) > 3.0 * abs(bursts.step_db):
        bursts.evidence = 1.0 * sudden
    else:
        return QUIET
    # A jump just as the wait runs out is the answer to the price that had waited, and no reason to wait again.
    again = undone and (sudden or bursts.edge_age < YOUNG_SLOTS)
    if abs(step_db) > SUSPECT_DB and ((sudden and bursts.slots <= YOUNG_SLOTS) or (again and bursts.evidence >= 1)):
        bursts.suspect_db = step_db
    elif not again:
        bursts.suspect_db = 0.0
    bursts.edge_db, bursts.edge_age = step_db, 0.0
    if bursts.evidence < 2.0 + (abs(step_db) < PLAIN_JUMP_DB) + bursts.wariness:
        return QUIET
    bursts.evidence = 0.0
    bursts.counted, bursts.share, bursts.recent_share = FIRST_WEIGHT, FIRST_SHARE, FIRST_SHARE
    bursts.depth_db, bursts.depths, bursts.age, bursts.spell, bursts.gap = abs(step_db), 1.0, 0.0, 0.0, 0.0
    bursts.spell_top_db = reading_db - min(step_db, 0.0)
    return FOUND


@inner
def count_run(bursts: Record, slots: float, busy: float) -> None:
    """A run of slots is counted when it ends, since one that lasts is no sample of the neighbour."""
    bursts.counted = min(bursts.counted + slots, SHARE_MEMORY)
    bursts.share += (busy - bursts.share) * slots / bursts.counted
    bursts.recent_share += (busy - bursts.recent_share) * slots / (slots + RECENT_MEMORY)
    if abs(bursts.recent_share - bursts.share) > OTHER_SHARE:
        bursts.share, bursts.counted, bursts.age = bursts.recent_share, FIRST_WEIGHT, 0.0


@inner
def _take_quiet(bursts: Record) -> int:
    count_run(bursts, bursts.spell, 1.0)
    bursts.spell, bursts.gap = 0.0, bursts.gap + 1.0
    if bursts.gap == LONGEST_GAP_SLOTS + 1:
        bursts.age = 0.0
    elif bursts.gap > FORGOTTEN_SLOTS:
        bursts.counted = bursts.share = bursts.edge_db = 0.0
    return QUIET


@inner
def _take_busy(bursts: Record, reading_db: float, quiet_db: float, least_db: float) -> int:
    if bursts.spell == 0:
        if bursts.gap > LONGEST_GAP_SLOTS:
            bursts.age = 0.0
        count_run(bursts, min(bursts.gap, LONGEST_GAP_SLOTS), 0.0)
        bursts.gap, bursts.spell_top_db, bursts.spell_bottom_db = 0.0, reading_db, reading_db
    bursts.spell += 1.0
    bursts.spell_top_db = max(bursts.spell_top_db, reading_db)
    bursts.spell_bottom_db = min(bursts.spell_bottom_db, reading_db)
    bursts.depths = min(bursts.depths + 1.0, DEPTH_MEMORY)
    bursts.depth_db += (quiet_db - reading_db - bursts.depth_db) / bursts.depths
    if bursts.spell <= LONGEST_BURST_SLOTS:
        return BUSY
    bursts.spell = bursts.age = bursts.depths = 0.0
    bursts.depth_db = bursts.spell_top_db - bursts.spell_bottom_db
    if bursts.depth_db < least_db:
        bursts.gap = LONGEST_GAP_SLOTS + 1
    return LASTING


@inner
def _is_busy(bursts: Record, below_db: float, step_db: float, least_db: float) -> bool:
    """Rivals can move the level by as much as a shallow burst does, so there the edges decide."""
    edge_db = max(min(0.5 * bursts.depth_db, 4.0), least_db)
    if below_db > max(0.7 * bursts.depth_db, PLAIN_JUMP_DB, least_db):
        return True
    return bool(below_db > 0.5 * edge_db and (step_db < -edge_db or (bursts.spell > 0 and step_db < edge_db)))


@inner
def sift(bursts: Record, reading_db: float, quiet_db: float, deviation_db: float, comparable: bool) -> int:
    """Take in a reading. It is `comparable` with the last one if the price has not moved between them."""
    jump_db = reading_db - bursts.last_db if bursts.slots > 0 else 0.0
    step_db = jump_db if comparable else 0.0
    least_db = max(LEAST_JUMP_DB, JUMP_DEVIATIONS * deviation_db)
    bursts.slots, bursts.edge_age, bursts.age = bursts.slots + 1.0, bursts.edge_age + 1.0, bursts.age + 1.0
    if bursts.counted == 0:
        kind = _look_for_bursts(bursts, reading_db, jump_db, least_db, comparable)
    elif abs(step_db) > 2.0 * bursts.depth_db + least_db + 1.0 and bursts.depth_db < PLAIN_JUMP_DB:
        bursts.counted = bursts.share = bursts.edge_db = 0.0  # far too deep for these bursts, so it is a change
        kind = QUIET
    elif _is_busy(bursts, quiet_db - reading_db, step_db, least_db):
        kind = _take_busy(bursts, reading_db, quiet_db, least_db)
    else:
        kind = _take_quiet(bursts)
    bursts.calm = bursts.calm + 1.0 if abs(jump_db) < least_db else 0.0
    bursts.last_db, bursts.step_db = reading_db, step_db
    return kind
