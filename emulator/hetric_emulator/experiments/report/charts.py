"""Charts as plain data, and their drawing as SVG."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from textwrap import shorten
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import matplotlib
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import LogLocator, NullFormatter

from hetric_emulator.experiments.report.both_loops import BothLoops
from hetric_emulator.experiments.report.timeline import Timeline

# Okabe and Ito's palette, which colour-blind readers can tell apart. A policy keeps its colour from chart to chart.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#000000")
POLICY_COLOURS = dict(
    zip(
        ("lookahead", "olius", "backpressure", "proportional-fair", "max-rate", "average-cost-q", "round-robin"),
        _PALETTE,
        strict=False,
    )
)
POLICY_COLOURS |= zip(("forecast", "ihql", "hql"), _PALETTE, strict=False)
POLICY_COLOURS |= {"stock": "#d55e00", "polling": "#009e73", "configured-grant": "#cc79a7", "genie": "#7f7f7f"}
_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "hetric",
    "text.parse_math": False,
}
_MARKED_POINTS = 12


@dataclass(frozen=True)
class Line:
    label: str
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike | None = None
    """Half the height of a band around the line."""
    reference: bool = False
    """Drawn dashed and black."""


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_x: bool = False
    log_y: bool = False
    steps: bool = False
    wide: bool = False
    from_zero: bool = False
    x_ticks: Sequence[str] = ()
    """Names for the places 0, 1, 2 and so on."""


def _draw(chart: Chart, figure: Figure) -> None:
    axes = figure.subplots()
    taken = {POLICY_COLOURS.get(line.label) for line in chart.lines}
    spare = cycle([colour for colour in _PALETTE if colour not in taken])
    handles = []
    for position, line in enumerate(chart.lines):
        x, y = np.asarray(line.x, float), np.asarray(line.y, float)
        colour = "black" if line.reference else POLICY_COLOURS.get(line.label) or next(spare)
        # A line that lies exactly on earlier ones is drawn over them in shorter dashes, so that all show.
        twins = sum(np.array_equal(line.y, earlier.y) for earlier in chart.lines[:position])
        handles += axes.plot(
            x,
            y,
            color=colour,
            linestyle="--" if line.reference else (0, (6 / (twins + 1), 6 - 6 / (twins + 1))) if twins else "-",
            linewidth=1 if line.reference else 1.6,
            marker="o" if len(x) <= _MARKED_POINTS and not (line.reference or chart.steps) else "",
            markersize=3.5,
            drawstyle="steps-post" if chart.steps else "default",
            zorder=200 if line.reference else 100 + twins if twins else 100 - position,
        )
        if line.error is not None:
            error = np.asarray(line.error, float)
            axes.fill_between(x, np.maximum(y - error, y / 10), y + error, color=colour, alpha=0.15, linewidth=0)
    has_data = any(np.isfinite(np.asarray(line.y, float)).any() for line in chart.lines)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    for is_log, set_scale, axis in (
        (chart.log_x, axes.set_xscale, axes.xaxis),
        (chart.log_y, axes.set_yscale, axes.yaxis),
    ):
        if is_log and has_data:
            set_scale("log")
            low, high = axis.get_view_interval()
            marks = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else (1, 1.2, 1.5, 2, 3, 4, 5, 6, 7, 8, 9)
            axis.set_major_locator(LogLocator(subs=marks))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    if not chart.log_x and all(np.asarray(line.x).dtype.kind == "i" for line in chart.lines):
        axes.locator_params(axis="x", integer=True)
    if chart.from_zero:
        axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])
    if chart.x_ticks:
        axes.set_xticks(range(len(chart.x_ticks)), [shorten(tick, 24, placeholder="…") for tick in chart.x_ticks])
    axes.grid(alpha=0.25)
    legend = figure.legend(handles, [""] * len(handles), loc="outside upper center", ncols=3, frameon=False)
    # Matplotlib 3.9 would leave out a label that starts with an underscore.
    for entry, line in zip(legend.get_texts(), chart.lines, strict=True):
        entry.set_text(line.label)


def svg(chart: Chart | Timeline | BothLoops) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The reader's browser supplies the glyphs.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(5.4, 3.7), layout="constrained")
        if isinstance(chart, Chart):
            _draw(chart, figure)
        else:
            chart.draw(figure)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
