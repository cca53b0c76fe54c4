"""One UE's packets and grants on a time line, under the learner as it locks on and under the stock scheduler."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hetric_emulator.cells.result import UplinkResult

WINDOW_MS = 100
_SETTLED_PACKETS = 15
_PACKET, _WAIT, _DATA, _PADDING = "#1b1f24", "#f0b27a", "#0072b2", "#8c959f"


class Track(NamedTuple):
    """One UE under one policy. Times are in milliseconds from a cold start."""

    policy: str
    arrived: NDArray[np.float64]
    delay: NDArray[np.float64]
    sent: NDArray[np.float64]
    """The end of each slot in which it had a grant."""
    had_data: NDArray[np.bool_]

    @classmethod
    def of(cls, result: UplinkResult, ue: int) -> Self:
        packets, grants = result.packets(), result.grants()
        own, granted = (packets["ue"] == ue) & np.isfinite(packets["delay_ms"]), grants["ue"] == ue
        sent = grants["sent_ms"][granted] + result.scenario.uplink.slot_ms
        arrived, delay = packets["arrived_ms"][own], packets["delay_ms"][own]
        return cls(result.scenario.policy, arrived, delay, sent, grants["data_bytes"][granted] > 0)

    def mean_delay(self, start_ms: float) -> float:
        within = self.delay[(start_ms <= self.arrived) & (self.arrived < start_ms + WINDOW_MS)]
        return float(within.mean()) if len(within) else math.nan


@dataclass(frozen=True)
class Timeline:
    """The first `WINDOW_MS` and a later one for each track, over every packet's delay in between."""

    title: str
    tracks: Sequence[Track]
    later_ms: float
    colours: Sequence[str]
    x_label: str = "time"
    y_label: str = "packets, grants and delays"
    wide: bool = True

    def draw(self, figure: Any) -> None:
        figure.set_size_inches(10.5, 5.6)
        places = figure.subplot_mosaic([["first", "later"], ["all", "all"]], height_ratios=(1.15, 1))
        for name, start_ms, title in (
            ("first", 0, "From a cold start"),
            ("later", self.later_ms, "Once it has learned"),
        ):
            self._window(places[name], start_ms)
            places[name].set_title(title, loc="left", fontweight="bold")
            places["all"].axvspan(start_ms, start_ms + WINDOW_MS, color="black", alpha=0.07, linewidth=0)
        handles, labels = places["first"].get_legend_handles_labels()
        figure.legend(handles[:4], labels[:4], loc="outside upper center", ncols=4, frameon=False)
        axes, stop_ms = places["all"], self.later_ms + 3 * WINDOW_MS
        for track, colour in zip(self.tracks, self.colours, strict=True):
            shown = track.arrived < stop_ms
            axes.plot(track.arrived[shown], track.delay[shown], "o", color=colour, markersize=3.5, label=track.policy)
        learner = self.tracks[-1]
        padded = learner.sent[~learner.had_data & (learner.sent < stop_ms)]
        label = f"{learner.policy}'s grants that were all padding"
        axes.plot(
            padded, np.full(len(padded), 0.04), "|", color=_PADDING, transform=axes.get_xaxis_transform(), label=label
        )
        axes.set(xlabel="time from a cold start, ms", ylabel="delay, ms", xlim=(0, stop_ms), ylim=(0, None))
        axes.set_title("Every packet (the shaded spans are above)", loc="left", fontweight="bold")
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3)
        axes.grid(alpha=0.25)

    def _window(self, axes: Any, start_ms: float) -> None:
        for row, track in enumerate(self.tracks):
            near = (track.arrived + track.delay > start_ms) & (track.arrived < start_ms + WINDOW_MS)
            arrived, delay = track.arrived[near], track.delay[near]
            # Waits can overlap, so every other packet stands a little higher.
            level = -row + 0.13 * (np.arange(len(arrived)) % 2)
            axes.plot(arrived, level, "o", color=_PACKET, markersize=5, zorder=3, label="a packet arrives")
            axes.hlines(level, arrived, arrived + delay, color=_WAIT, linewidth=5, label="it waits")
            for had_data, colour, label in (
                (True, _DATA, "a grant carries data"),
                (False, _PADDING, "a grant is all padding"),
            ):
                sent = track.sent[(track.had_data == had_data) & (abs(track.sent - start_ms) <= WINDOW_MS)]
                axes.vlines(sent, -row - 0.15, -row + 0.28, color=colour, linewidth=2 if had_data else 1, label=label)
        names = [f"{track.policy}\n{track.mean_delay(start_ms):.1f} ms" for track in self.tracks]
        axes.set_yticks(-np.arange(len(names)), names)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.set(xlabel="ms", xlim=(start_ms, start_ms + WINDOW_MS), ylim=(0.5 - len(names), 0.6))

    def text(self) -> str:
        """The two windows for a terminal, at a character a millisecond and a half."""
        lines, step_ms, width = [], 1.5, max(len(track.policy) for track in self.tracks)
        for start_ms in (0, self.later_ms):
            lines.append(f"{start_ms:.0f} to {start_ms + WINDOW_MS:.0f} ms")
            for track in self.tracks:
                edges = start_ms + np.arange(0, WINDOW_MS + step_ms / 2, step_ms)
                arrived, left = (np.sort(at).searchsorted(edges) for at in (track.arrived, track.arrived + track.delay))
                data, padding = (np.histogram(track.sent[track.had_data == each], edges)[0] for each in (True, False))
                marks = np.select([np.diff(arrived) > 0, data > 0, padding > 0, (arrived > left)[1:]], [*"o|:-"], " ")
                lines.append(f"  {track.policy:{width}} {track.mean_delay(start_ms):4.1f} ms {''.join(marks)}".rstrip())
        return "\n".join(
            [*lines, "o a packet arrives   - it waits   | a grant carries data   : a grant is all padding"]
        )


def timeline(title: str, results: Sequence[UplinkResult], flow_class: str, colours: Sequence[str]) -> Timeline:
    """For the class's UE whose delay under the last policy is the median. The results must have kept their records."""
    flows = sorted((each for each in results[-1].ues if each["class"] == flow_class), key=_delay_or_never)
    tracks = [Track.of(result, flows[len(flows) // 2]["ue"]) for result in results]
    arrived, delay = tracks[-1].arrived, tracks[-1].delay
    # It has learned when its delay first comes down to what it is in the second half of the run.
    recent = np.convolve(delay, np.ones(_SETTLED_PACKETS) / _SETTLED_PACKETS, "valid")
    settled_ms = arrived[np.argmax(recent <= 1.1 * delay[len(delay) // 2 :].mean())]
    later_ms = min(max(settled_ms // WINDOW_MS + 3, 8) * WINDOW_MS, (arrived[-1] // WINDOW_MS - 1) * WINDOW_MS)
    return Timeline(title, tracks, max(float(later_ms), 0), colours)


def _delay_or_never(flow: dict[str, Any]) -> float:
    return float(flow["mean_delay_ms"] or math.inf)
