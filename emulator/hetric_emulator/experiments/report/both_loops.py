"""Price, split, revenue and delay of one run, on one time line."""

from dataclasses import dataclass
from typing import Any

from hetric_emulator.runs.joint import JointResult

MOST_STATIONS = 6
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MOST_POINTS = 1000


@dataclass(frozen=True)
class BothLoops:
    title: str
    result: JointResult
    wide: bool = False
    x_label: str = "time, s"
    y_label: str = "price, licensed fraction, revenue and delay"

    def draw(self, figure: Any) -> None:
        result, slot_s = self.result, self.result.scenario.uplink.slot_ms / 1e3
        figure.set_size_inches(5.4, 5.6)
        price, split, revenue, delay = figure.subplots(4, sharex=True)
        shown = slice(None, None, -(-len(result.price) // _MOST_POINTS))
        time_s, steps = result.report_end_slot[shown] * slot_s, {"drawstyle": "steps-pre", "linewidth": 1}
        price.plot(time_s, result.price[shown], color="black", **steps)
        names, fractions = result.scenario.pricing_config().names, result.fractions[shown]
        if len(names) > MOST_STATIONS:
            names, fractions = ("mean of the stations",), fractions.mean(axis=1, keepdims=True)
        lines = [
            split.plot(time_s, each, color=colour, **steps)[0]
            for each, colour in zip(fractions.T, _COLOURS, strict=False)
        ]
        legend = figure.legend(lines, [""] * len(lines), loc="outside upper center", ncols=3, frameon=False)
        for entry, name in zip(legend.get_texts(), names, strict=True):
            entry.set_text(name)
        revenue.plot(time_s, result.revenue[shown], color="black", **steps)
        delay.plot(result.window_end_slot * slot_s, result.window_delay_ms, color="black", **steps)
        price.set(ylabel="price", ylim=(0, 1))
        split.set(ylabel="licensed fraction", ylim=(0, 1))
        revenue.set(ylabel="revenue", ylim=(0, None))
        delay.set(ylabel="mean delay, ms", xlabel=self.x_label)
        if (result.window_delay_ms > 0).any():
            delay.set_yscale("log")
            delay.yaxis.set_major_formatter("{x:g}")
            delay.yaxis.set_minor_formatter("")
        for axes in (price, split, revenue, delay):
            axes.grid(alpha=0.25)
        figure.align_ylabels()
