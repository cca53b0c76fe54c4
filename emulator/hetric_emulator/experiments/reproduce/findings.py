"""What redrawing a paper gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hetric_emulator.experiments.report.charts import Chart
from hetric_emulator.experiments.report.page import Section


class Claim(NamedTuple):
    figure: str
    claim: str
    measured: str
    holds: bool


@dataclass(frozen=True)
class Findings:
    title: str
    method: str
    claims: list[Claim]
    charts: list[Chart]

    def table(self) -> tuple[list[str], list[list[str]]]:
        rows = [[claim.figure, claim.claim, claim.measured, "yes" if claim.holds else "no"] for claim in self.claims]
        return ["Figure", "The paper's claim", "Measured", "Holds"], rows

    def summary(self) -> dict[str, Any]:
        """The claims, and each figure's curves."""
        figures = {
            chart.title: {
                line.label: {"x": np.asarray(line.x).tolist(), "y": np.asarray(line.y).tolist()} for line in chart.lines
            }
            for chart in self.charts
        }
        return {"method": self.method, "claims": [claim._asdict() for claim in self.claims], "figures": figures}

    def section(self) -> Section:
        return Section(self.title, [self.method], self.table(), self.charts, table_is_prose=True)
