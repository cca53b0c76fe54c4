"""Runs the manual: each page's `python` and `console` blocks, in order, in one empty folder."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w-]+\.(?:py|yaml))\n")
"""A block whose first line names a file is saved under that name."""
TIMEOUT_S = 600


def program(page):
    """One Python program for the page, so that a block can use the names and files of those before it."""
    text, steps = page.read_text(encoding="utf-8"), []
    for block in BLOCK.finditer(text):
        language, body = block.groups()
        if named := FILE_NAME.match(body):
            steps.append(f"__import__('pathlib').Path({named[1]!r}).write_text({body!r}, encoding='utf-8')")
        elif language == "python":
            # Padded, so that a traceback gives the page's own line numbers.
            source = "\n" * text.count("\n", 0, block.start(2)) + body
            steps.append(f"exec(compile({source!r}, {str(page)!r}, 'exec'))")
        elif language == "console":
            script = "\n".join(COMMAND.findall(body))
            assert script, f"{page.name} has a console block with no command"
            steps.append(f"__import__('subprocess').run(['bash', '-exo', 'pipefail', '-c', {script!r}], check=True)")
    return "\n".join(steps)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if program(page)], ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path):
    folder = tmp_path / "page"
    folder.mkdir()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with (tmp_path / "output").open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-c", program(page)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.wait(TIMEOUT_S)
        finally:
            # A page may leave a server running in the background.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, (tmp_path / "output").read_text()[-4000:]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"
