"""Installs what is committed, outside the checkout, with none of the extras."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_a_wheel_and_a_git_url_both_run(tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "venv")
    run(programs / "pip", "wheel", "--quiet", "--no-deps", ROOT)
    [wheel] = tmp_path.glob("hetric-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name}
    assert tops == {"hetric", "hetric_emulator"}
    for source in ([wheel, ROOT / "examples/policy"], ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"]):
        run(programs / "pip", "install", "--quiet", "--no-compile", *source)
        assert 60 < json.loads(run(programs / "hetric-emulator", "run", "light", "--json"))["mean_delay_ms"] < 67
    own = json.loads(
        run(programs / "hetric-emulator", "run", "light", "--policy", "longest-wait", "--slots=200", "--json")
    )
    assert own["policy"] == "longest-wait"
