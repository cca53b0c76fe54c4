"""Scheduling requests: which are still unanswered, when their frames came, and how large those may be."""

from hetric.core.jit import Record, inlined, inner
from hetric.core.uplink.flow_records import RHYTHMS, Flows
from hetric.core.uplink.forecast import expected_frames
from hetric.core.uplink.observe.flows.buffers import usual_bytes

REQUEST_BYTES = 512.0
"""What a scheduling request gets unless a rhythm says what it is for. It is what srsRAN gives."""


@inlined
def take_request(settings: Record, clock: Record, sender: Record, requesting: bool, empty: bool) -> None:
    sent_by = clock.now - clock.lag + 1
    # A request that was sent just before a pre-grant is for the frame that the pre-grant has carried.
    if requesting and not sender.requesting and empty and sender.framed_at < sent_by - settings.longest_gap:
        sender.request_by = sender.request_by or sent_by
    if requesting and not sender.requesting:
        sender.requested_at = clock.now
    sender.requesting = requesting
    # A block that was sent after the request has answered it, though the gNB keeps its flag up until the next grant.
    # That flag can hide a new request only once the UE has had another occasion.
    carried = sender.heard_slot > sender.requested_at - clock.lag
    sender.unanswered = requesting and not (carried and clock.now < sender.requested_at + settings.request_slots)


@inner
def guess_request(flows: Flows, row: int, sparing: bool) -> None:
    """Guess which buffer a scheduling request is for, and how much it holds."""
    sender, likeliest, size, chosen = flows.senders[row], 0.0, REQUEST_BYTES, flows.senders[row].width - 1
    for group in range(sender.width):
        flow = flows.buffers[row, group]
        for place in range(RHYTHMS + 1):
            source = flows.sources[row, group, place]
            if source.period or source.flat:
                frames = expected_frames(source, sender.request_by) - expected_frames(source, flow.known_at)
                if frames > likeliest:
                    likeliest, chosen = frames, group
                    if source.period:
                        size = max(frames + 0.5, 1.0) // 1 * usual_bytes(source, 0.0 if sparing else 1.5)
                    elif sparing and source.samples >= 2:
                        size = usual_bytes(source, 0.0)
                    elif source.samples >= 8 and source.size_spread < 0.3:
                        size = max(usual_bytes(source, 1.5), min(2 * source.next_bytes, REQUEST_BYTES))
                    else:
                        size = min(max(usual_bytes(source, 0.5), REQUEST_BYTES), 4 * REQUEST_BYTES)
    flow = flows.buffers[row, chosen]
    if flow.left == 0:
        flow.left, flow.oldest_at = size, sender.request_by - flows.settings[0].request_slots / 2
