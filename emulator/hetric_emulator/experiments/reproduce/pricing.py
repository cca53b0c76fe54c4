"""Figures 4 to 8 of the pricing paper."""

from hetric_emulator.experiments.report.charts import Chart, Line
from hetric_emulator.experiments.reproduce.findings import Claim, Findings
from hetric_emulator.experiments.reproduce.pricing_figures import Figure, paper_figures


def reproduce_pricing(epochs: int, seeds: int) -> Findings:
    figures, claims = paper_figures(epochs, range(1, seeds + 1))
    charts = [chart for figure in figures for chart in _panels(figure)]
    return Findings(
        "Offload pricing (Sun and others)",
        f"The scenario pricing-paper for {epochs} epochs. Curves show seed 1; figures 4 to 6 are judged on {seeds}.",
        [Claim(str(claim.figure), claim.claim, claim.measured, bool(claim.holds)) for claim in claims],
        charts,
    )


def _panels(figure: Figure) -> list[Chart]:
    """A panel for each algorithm, where the curves' labels name one."""
    panels: dict[str, list[Line]] = {}
    for label, curve in figure.curves.items():
        name, comma, algorithm = label.partition(", ")
        panels.setdefault(comma + algorithm, []).append(Line(name, figure.x, curve))
    axes = figure.x_label.lower(), figure.y_label.lower()
    return [Chart(f"Figure {figure.number}. {figure.title}{end}", *axes, lines) for end, lines in panels.items()]
