"""Puts tables and charts in one HTML file that loads nothing and runs nothing."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hetric_emulator.experiments.report.both_loops import BothLoops
from hetric_emulator.experiments.report.charts import Chart, svg
from hetric_emulator.experiments.report.timeline import Timeline


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    table: tuple[Sequence[str], Sequence[Sequence[str]]] | None = None
    """A header and rows."""
    charts: Sequence[Chart | Timeline | BothLoops] = ()
    table_is_prose: bool = False
    charts_first: bool = False
    class_table: tuple[Sequence[str], Sequence[Sequence[str]]] | None = None


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    """All text is escaped, and each chart is an image, so that no name that a user chose can become markup."""
    environment = Environment(
        loader=PackageLoader("hetric_emulator.experiments.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["svg_base64"] = lambda chart: b64encode(svg(chart).encode()).decode()
    page = environment.get_template("page.html").render(title=title, sections=sections, version=version("hetric"))
    path.write_text(page, encoding="utf-8")


def write_charts(folder: Path, sections: Sequence[Section]) -> None:
    """Each chart as an SVG file, named after its section and title."""
    taken: Counter[str] = Counter()
    for section in sections:
        for chart in section.charts:
            name = "-".join(re.findall("[a-z0-9]+", f"{section.title} {chart.title}".lower()))
            taken[name] += 1
            suffix = f".{taken[name]}.svg" if taken[name] > 1 else ".svg"
            (folder / f"{name}{suffix}").write_text(svg(chart), encoding="utf-8")
