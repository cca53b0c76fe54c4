import base64
import json
import os
import re
import subprocess
import sys
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hetric_emulator.compare import Experiment, at_load
from hetric_emulator.experiments.report.charts import Chart, Line, svg
from hetric_emulator.experiments.report.comparisons import comparison_sections
from hetric_emulator.scenarios import load_scenario
from support.emulator_command import emulator

NAME = '<script>alert("$x^$")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def charts(self):
        images = (link.partition(",")[2] for link in self.links if link.startswith("data:"))
        return [" ".join(ElementTree.fromstring(base64.b64decode(image)).itertext()) for image in images]


def test_a_report_is_one_inert_file_with_every_plot(tmp_path):
    (tmp_path / "s.yaml").write_text(json.dumps({"name": NAME, "description": NAME, "ues": [{}], "slots": 100}))
    options = ("--seeds", 2, "--jobs", 1, "--policy", "max-rate", "--load", 1, "--load", 2)
    outputs = ("--report", tmp_path / "r.html", "--charts", tmp_path / "svg")
    assert emulator("compare", tmp_path / "s.yaml", *options, *outputs).code == 0
    assert (tmp_path / "svg" / "script-alert-x-script-x2-learning-curves.svg").exists()
    page = Page(tmp_path / "r.html")
    assert NAME in page.text
    assert not page.tags & {"script", "link", "iframe"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    for title in ("Delay distribution", "Learning curves", "Transmit power", "Delay against load"):
        assert title in page.text
    assert all("max-rate" in chart for chart in page.charts())


def test_a_5g_cell_at_several_loads_plots_its_late_packets():
    cells = [at_load(load_scenario("quiet").override(slots=400), factor) for factor in (0.5, 1)]
    sections = comparison_sections(Experiment(cells, ["stock"], seeds=1).run(jobs=1))
    assert [chart.title for chart in sections[-1].charts] == ["Mean delay", "Late packets", "Drops"]


def test_a_label_stays_text_in_a_chart():
    chart = Chart("", "x", "y", [Line(NAME, [1, 2], [1, 2]), Line("_hidden", [], [])], log_y=True)
    assert {NAME, "_hidden"} <= set(ElementTree.fromstring(svg(chart)).itertext())


@pytest.mark.slow
def test_a_run_that_delivers_nothing_still_has_a_report(tmp_path):
    (tmp_path / "s.yaml").write_text("slots: 20\nues: [{block_error_rate: 1}]")
    assert emulator("compare", tmp_path / "s.yaml", "--jobs", 1, "--report", tmp_path / "r.html").code == 0
    assert len(Page(tmp_path / "r.html").charts()) == 3


@pytest.mark.slow
def test_the_demo_leaves_only_its_report(tmp_path):
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"TMPDIR": scratch, "HETRIC_CA_FILE": "absent.pem"}
        command = [sys.executable, "-m", "hetric_emulator.cli", "demo", "--slots", "400"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        assert not list(Path(scratch).iterdir())
        processes = subprocess.run(["ps", "-Aww", "-o", "args"], capture_output=True, text=True, check=True).stdout
        assert scratch not in processes
    assert [path.name for path in tmp_path.iterdir()] == ["hetric-report.html"]
    delay_ms = {
        policy: float(delay) for policy, delay in re.findall(r"^ ([a-z-]+) +([\d.]+) ", done.stdout, re.MULTILINE)
    }
    assert max(delay_ms["lookahead"], delay_ms["olius"]) < delay_ms["backpressure"] < delay_ms["round-robin"]
    page = Page(tmp_path / "hetric-report.html")
    assert all(title in page.text for title in ("Price", "Revenue", "Delay against load"))
    assert "Once it has learned" in page.charts()[0]
    stock_ms, learned_ms = map(float, re.findall(r"^  (?:stock|lookahead) +([\d.]+) ms", done.stdout, re.MULTILINE)[2:])
    assert learned_ms < stock_ms / 2


@pytest.mark.slow
def test_reproduce_draws_every_figure_and_judges_the_claims(tmp_path):
    options = ("--seeds", 1, "--slots", 200, "--epochs", 3, "--jobs", 1)
    papers = json.loads(emulator("reproduce", *options, "--report", tmp_path / "r.html", "--json").out)
    for paper, numbers in (("uplink", "3456"), ("pricing", "45678")):
        assert {title[len("Figure ")] for title in papers[paper]["figures"]} == set(numbers)
        assert {claim["figure"][0] for claim in papers[paper]["claims"]} == set(numbers)
    # LSPI has not started by slot 200, so it cannot have halved the delay.
    assert papers["uplink"]["claims"][-1]["holds"] is False
    assert len(Page(tmp_path / "r.html").charts()) == 14
