"""The tables that follow a cell's flows. A *flow* is one buffer of one UE, and a *frame* is what comes to it at once.

Times are radio slots on a clock of the network's own. A frame's time is that of the first slot that could carry it.
"""

from typing import NamedTuple

import numpy as np

from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.records import Table, layout

RING = 64
"""The turns for which a UE's blocks are remembered."""
FRAMES = 32
"""The frames that are remembered of a flow."""
RHYTHMS = 2
"""The most that one flow can have. The source after them stands for all that has no rhythm."""
AHEAD = 7
"""The uplink slots that a plan looks at. They lie further apart as they go."""
JITTERS = 10
SPARES = 6
UNKNOWN = 1e12
"""The upper bound on a backlog that has none."""

SETTINGS = layout(
    ("slot_ms", "f8"),
    ("turn_ms", "f8"),  # the mean time from one uplink slot to the next
    ("request_slots", "f8"),  # the period of scheduling requests; 0 where buffers are not hidden
    ("longest_gap", "f8"),  # between uplink slots
    ("mean_share", "f8"),  # what a block carries in the average uplink slot, beside a U slot's
    ("overhead_bytes", "f8"),
    ("max_padding", "f8"),
    ("blocks", "i8"),
    ("min_blocks", "i8"),
    ("max_grants", "i8"),
    ("forecasts", "?"),
)

CLOCK = layout(
    ("slot", "u8"),  # the caller's number for `now`
    ("now", "i8"),
    ("turn", "i8"),
    ("step", "i8"),  # since the last request
    ("history_row", "i8"),
    ("lag", "i8"),  # from a block's slot to the first slot that can be decided with word of it
    ("shortest_lag", "i8"),  # since the last review; 0 if none
    ("heard_at", "i8"),  # when an outcome last came; 0 if never
    ("reviewed_at", "i8"),
    ("reviews", "i8"),
    ("searched_row", "i8"),
    ("frames", "i8"),  # that the forecasts have learned from
    ("forecast_error", "f8"),  # the fading share of them that no rhythm expected
    ("ahead", "f8", AHEAD),  # the slots to plan for, counted from now
    ("round_trip", "f8", AHEAD),  # from each of them to the first slot that its buffer report can affect
    ("by_blocks", "?"),  # the caller sends receptions
    ("search_due", "?"),
)

LOAD = layout(
    ("spent", "f8"),  # blocks of padding beyond what `max_padding` has paid for
    ("credit", "f8"),  # the share of the allowance for that which is left; at 0 only sure pre-grants go on
    ("padding_share", "f8"),  # of the cell's blocks, over about a second
    ("new_padding", "f8"),  # blocks, since the last slot
    ("last_padding", "f8"),
    ("slot_blocks", "f8"),  # the totals since the network was created, from here on
    ("padding_blocks", "f8"),
    ("pre_grants", "f8"),
    ("deadline_frames", "f8"),
    ("late_frames", "f8"),
)
"""One cell."""

SENDER = layout(
    ("digested", "i8"),  # the turn of the last block that was taken in
    ("first", "i8"),  # the turns of the blocks that are still to be; none if `last` is 0
    ("last", "i8"),
    ("heard_slot", "i8"),  # of the latest block that was decoded
    ("heard_at", "i8"),
    ("unanswered_since", "i8"),  # the first grant since then; 0 if none
    ("granted_at", "i8"),
    ("told_at", "i8"),  # when a block last brought a buffer report; 0 if never
    ("column_at", "i8"),  # the time that `backlog_bytes` last described
    ("request_by", "i8"),  # a scheduling request says that a frame came by this slot; 0 if none
    ("requested_at", "i8"),  # when the standing request was first seen
    ("framed_at", "i8"),  # the slot of the last block that showed a new frame
    ("listed_at", "i8"),  # when Buffers last named it
    ("width", "i8"),  # its highest group, plus 1
    ("requesting", "?"),
    ("unanswered", "?"),  # it is requesting, and no grant is on its way
    ("changed", "?"),  # `backlog_bytes` differs from the last request's
    ("backlogged", "?"),  # `backlog_bytes` is above 0
    ("may_hope", "?"),  # it may be granted for frames that it has not reported
    ("silent", "?"),  # its grants bring nothing back
)
"""One UE."""

SENT, HEARD, LOST, NO_GRANT = range(1, 5)

BLOCK = layout(
    ("turn", "i8"),
    ("slot", "i8"),
    ("reported_at", "i8"),  # the time that its buffer report describes; 0 if it has none
    ("room", "f4"),
    ("blocks", "f4"),
    ("charged", "f4"),  # the padding that was expected of it, in resource blocks
    ("late", "i2"),  # the slots that HARQ added
    ("state", "i1"),
    ("padded", "?"),
)
"""One transport block, in row `turn % RING`."""

PART = layout(("data", "f4"), ("report", "f4"))
"""What a block held for one group."""

FLOW = layout(
    ("low", "f8"),  # the backlog after the last digested block lies between these two
    ("high", "f8"),
    ("backlog", "f8"),  # and this much should be granted for it
    ("known_at", "f8"),  # every frame up to this time is in those
    ("served", "f8"),  # bytes, ever
    ("done_at", "f8"),  # when the last of them was decoded
    ("column", "f8"),  # the last `backlog_bytes`
    ("deadline", "f8"),  # 0: none
    ("guaranteed", "f8"),  # bytes per slot
    ("owed", "f8"),  # of that, so far
    ("left", "f8"),  # known bytes that no grant covers
    ("seen_at", "f8"),  # `known_at`, counting blocks that wait to be digested
    ("oldest_at", "f8"),  # the time of the frame at the head of the queue
    ("spares", "i8"),  # grants on their way, with the room that each has beyond the known bytes
    ("spare_at", "f8", SPARES),
    ("spare_bytes", "f8", SPARES),
    ("frames", "i8"),  # ever
    ("finished", "i8"),
    ("strays", "i8"),  # frames that no rhythm explained
    ("search_at", "i8"),  # that count, when it is time to look for a rhythm
    ("searches", "i8"),  # in vain, in a row
    ("listed_at", "i8"),  # when a request last described it
    ("busy_since", "f8"),
    ("busy_slots", "f8"),  # since the last review
    ("busy_share", "f8"),
    ("offered", "f8"),  # bytes ever, at the last review
    ("rate", "f8"),  # bytes per slot
    ("late_frames", "f8"),
    ("disfavour", "f8"),  # the logarithm of what its bids are divided by, as the cell fills
    ("search_due", "?"),
    ("bulk", "?"),
    ("shed", "?"),  # the cell is overloaded, and serves it as bulk
)

FRAME = layout(
    ("after", "f8"),  # it came after this time, and no later than the next
    ("by", "f8"),
    ("until", "f8"),  # when its block was sent; later frames may have joined it until then
    ("at", "f8"),  # the best guess
    ("end", "f8"),  # the flow's `served` once it has left
    ("bytes", "f4"),
    ("index", "i4"),  # its place in its rhythm
    ("count", "i2"),  # of that rhythm's frames that were seen as one
    ("source", "i1"),  # -1 if it holds frames of several
    ("stray", "?"),  # it is among the strays too
    ("late", "?"),
)
"""In row `count % FRAMES`. A flow has one ring of all its frames, and one of its strays."""

SOURCE = layout(
    ("period", "f8"),  # 0: no rhythm
    ("next", "f8"),  # the mean time of the next frame
    ("spread", "f8"),  # the deviation of that frame's time
    ("first", "f8"),  # the weight of that frame's normal curve in the forecast
    ("later", "f8"),  # the chance of each frame after it
    ("flat", "f8"),  # frames per slot that can come at any time
    ("size", "f8"),  # the mean and the deviation of the logarithm of a frame's bytes
    ("size_spread", "f8"),
    ("next_bytes", "f8"),  # the median, or a key frame's if one is due
    ("samples", "f8"),
    ("next_variance", "f8"),  # the covariance matrix of `next` and `period`
    ("covariance", "f8"),
    ("period_variance", "f8"),
    ("jitter", "f8"),  # the variance of a frame about its mean time
    ("bias", "f8"),  # the fading mean of how far frames pull `next`, in spreads
    ("doubt", "f8"),  # the chance that the phase has moved without showing
    ("faults", "f8"),  # fading count of moves and gaps
    ("last_at", "f8"),
    ("gap", "f8"),  # between strays
    ("key_bytes", "f8"),
    ("index", "i8"),  # of the next frame
    ("missed", "i8"),  # in a row
    ("moved_index", "i8"),
    ("key_index", "i8"),
    ("key_gap", "i8"),
    ("key_doubts", "i8"),
    ("odd_sizes", "i8"),  # in a row
    ("jitters", "f4", JITTERS),  # the chance of each level
    ("tally", "f4", 9),  # what followed a frame, a short gap and a silence: on time, moved, or nothing
)
"""One rhythm of a flow, or the rest of its frames."""


class Flows(NamedTuple):
    """Everything that is known of a network's flows. Tables from `senders` on have a row for each UE."""

    settings: Table
    phases: Table
    clock: Table
    loads: Table
    senders: Table
    blocks: Table
    """By UE and turn."""
    parts: Table
    """By UE, turn and group."""
    buffers: Table
    """FLOW, by UE and group."""
    sources: Table
    """By UE, group and source."""
    frames: Table
    """By UE, group, ring and place."""


FIRST_SLOT = 2**21
"""The clock starts here, so that 0 can stand for never."""
FIRST_LAG_MS = 4.0


def ue_bytes(width: int) -> int:
    group = RING * PART.itemsize + FLOW.itemsize + (RHYTHMS + 1) * SOURCE.itemsize + 2 * FRAMES * FRAME.itemsize
    return SENDER.itemsize + RING * BLOCK.itemsize + width * group


def new_flows(config: UplinkConfig, phases: Table, radio: Table, ues: int, width: int) -> Flows:
    settings, clock, uplink = np.zeros(1, SETTINGS), np.zeros(1, CLOCK), phases["share"] > 0
    for name, value in {
        "slot_ms": config.slot_ms,
        "turn_ms": config.slot_ms / uplink.mean(),
        "request_slots": (config.request_period_ms or 0) / config.slot_ms,
        "longest_gap": phases["wait"].max() + 1,
        "mean_share": phases["share"][uplink].mean(),
        "overhead_bytes": config.overhead_bytes,
        "max_padding": config.max_padding,
        "forecasts": config.forecast,
        **{name: radio[name] for name in ("blocks", "min_blocks", "max_grants")},
    }.items():
        settings[name] = value
    clock["now"] = clock["reviewed_at"] = FIRST_SLOT
    clock["lag"] = max(round(FIRST_LAG_MS / config.slot_ms), 1)
    return Flows(
        settings,
        phases,
        clock,
        np.zeros(len(config.cells), LOAD),
        np.zeros(ues, SENDER),
        np.zeros((ues, RING), BLOCK),
        np.zeros((ues, RING, width), PART),
        np.zeros((ues, width), FLOW),
        np.zeros((ues, width, RHYTHMS + 1), SOURCE),
        np.zeros((ues, width, 2, FRAMES), FRAME),
    )
