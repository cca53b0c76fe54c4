"""Feeds a recording's reports to a policy, and compares its answers with those that were given live.

The reports are what the live decisions led to. A replay shows what another policy would have answered to them, not the
delay or revenue that it would have reached.
"""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import cast, get_args

import numpy as np

from hetric.core import limits, snapshot
from hetric.core.errors import Conflict, InvalidArgument, NotFound
from hetric.core.leases import Loop
from hetric.core.pricing.config import PolicyName
from hetric.core.uplink.reports import Grants, UplinkFeedback
from hetric.service.controller import Controller
from hetric.service.recording import read_recording
from hetric.v1.recording_pb2 import RecordedCall
from hetric.wire import admin_codec, codec


@dataclass
class Comparison:
    """One loop of one network. `live` and `replayed` hold the same figures, as means over the calls."""

    network: str
    loop: str
    policy: str
    calls: int = 0
    same_answers: int = 0
    live: dict[str, float] = field(default_factory=dict)
    replayed: dict[str, float] = field(default_factory=dict)

    def add(self, same: bool, live: dict[str, float], replayed: dict[str, float]) -> None:
        self.calls += 1
        self.same_answers += same
        for means, figures in ((self.live, live), (self.replayed, replayed)):
            for name, value in figures.items():
                means[name] = means.get(name, 0) + (value - means.get(name, 0)) / self.calls


def _figures(grants: Grants) -> dict[str, float]:
    return {
        "grants": len(grants),
        "expected_bytes": int(grants.expected_bytes.sum(dtype=np.uint64)),
        "power_mw": float((10 ** (grants.power_dbm / 10)).sum()),
    }


class _Replay:
    """One network's calls."""

    def __init__(self, controller: Controller, name: str, policy: str | None) -> None:
        self.comparisons: dict[str, Comparison] = {}
        self._controller, self._name, self._policy = controller, name, policy
        self.changed_loop = ("pricing" if policy.lower() in get_args(PolicyName) else "uplink") if policy else None
        self._leases: dict[str, str] = {}
        self._etag = ""
        self._overruled: dict[int, Grants | None] = {}
        """For each recent slot, the live grants if they differ from the replay's."""
        self._epoch = 0
        self._last_slots: dict[str, int] = {}

    def play(self, call: RecordedCall) -> None:
        controller, lease = self._controller, self._leases.get(call.writer, "")
        match call.WhichOneof("call"):
            case "state":
                self._set_state(call.state)
            case "acquire":
                self._acquire(call)
            case "release":
                controller.release_lease(self._leases.pop(call.writer, ""))
            case "slot":
                self._slot(lease, call.slot)
            case "uplink_feedback":
                controller.report_uplink(lease, self._marked(codec.uplink_feedback(call.uplink_feedback)))
            case "pricing_report":
                self._report(lease, call.pricing_report)
            case "set_price":
                self._epoch = controller.set_price(self._name, **admin_codec.price_action(call.set_price)).epoch
            case "freeze" if not self._policy:
                controller.freeze(self._name, call.freeze.frozen)

    def _set_state(self, state: bytes) -> None:
        settings = snapshot.decode(state).config.model_dump(mode="json")
        if self.changed_loop and settings[self.changed_loop]:
            settings[self.changed_loop]["policy"] = self._policy
            try:
                info = self._controller.configure(self._name, settings, etag=self._etag)
            except Conflict:
                info = self._controller.configure(self._name, settings, etag=self._etag, reset_learning=True)
        else:
            info = self._controller.import_network(state, name=self._name, replace=True)
        self._etag = info.etag
        for loop in ("uplink", "pricing"):
            if section := info.settings[loop]:
                self.comparisons.setdefault(loop, Comparison(self._name, loop, "")).policy = section["policy"]

    def _acquire(self, call: RecordedCall) -> None:
        loop, stations = cast(Loop, call.acquire.loop), call.acquire.stations
        self._leases[call.writer], offer = self._controller.acquire_lease(self._name, loop, stations, take_over=True)
        if offer:
            self._epoch = offer.price.epoch

    def _is_retry(self, lease: str, slot: int) -> bool:
        last, self._last_slots[lease] = self._last_slots.get(lease), slot
        return last == slot

    def _marked(self, feedback: UplinkFeedback) -> UplinkFeedback:
        """The radio followed the live grants, and a learner must not take the outcome for that of its own."""
        if feedback.applied is None:
            feedback.applied = self._overruled.get(feedback.slot)
        return feedback

    def _slot(self, lease: str, recorded: RecordedCall.Slot) -> None:
        report = codec.slot_report(recorded.request)
        if self._is_retry(lease, report.slot):
            return
        report.feedback = [self._marked(feedback) for feedback in report.feedback]
        grants = self._controller.schedule(lease, report)
        live = codec.grants(recorded.response.grants, recorded.response.priorities)
        same = grants == live
        self._overruled.pop(report.slot, None)
        self._overruled[report.slot] = None if same else live
        if len(self._overruled) > limits.MAX_WINDOW_SLOTS + 1:
            del self._overruled[next(iter(self._overruled))]
        self.comparisons["uplink"].add(same, _figures(live), _figures(grants))

    def _report(self, lease: str, recorded: RecordedCall.Report) -> None:
        feedback, live = codec.pricing_feedback(recorded.feedback), codec.offer(recorded.offer)
        if self.changed_loop:
            if self._is_retry(lease, feedback.slot):
                return
            feedback.epoch = self._epoch  # Another leader numbers its epochs in its own way.
        _, offer = self._controller.report_pricing(lease, feedback)
        self._epoch = offer.price.epoch
        same = (offer.price.value, offer.licensed_fraction) == (live.price.value, live.licensed_fraction)
        self.comparisons["pricing"].add(same, {"price": live.price.value}, {"price": offer.price.value})


def replay(path: str | PathLike[str], policy: str | None = None, network: str | None = None) -> list[Comparison]:
    """With no `policy`, each network starts from its recorded state. With one, that policy starts from nothing."""
    controller = Controller()
    replays: dict[str, _Replay] = {}
    for number, call in enumerate(read_recording(Path(path)), 1):
        if network in (None, call.network):
            if call.network not in replays:
                replays[call.network] = _Replay(controller, call.network, policy)
            try:
                replays[call.network].play(call)
            except (NotFound, Conflict) as error:
                raise InvalidArgument(f"{path}: call {number} does not follow from those before it: {error}") from None
    found = [
        comparison
        for played in replays.values()
        for comparison in played.comparisons.values()
        if comparison.calls and played.changed_loop in (None, comparison.loop)
    ]
    if not found:
        wanted = f" of {network!r}" * bool(network) + f" for a policy like {policy!r}" * bool(policy)
        raise InvalidArgument(f"{path}: holds no reports{wanted}")
    return found
