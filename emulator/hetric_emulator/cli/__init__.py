"""The `hetric-emulator` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import io
import sys

import typer

from hetric.cli.errors import run_app
from hetric_emulator.cli import gnb
from hetric_emulator.cli.compare import compare
from hetric_emulator.cli.demo import demo
from hetric_emulator.cli.gain import gain
from hetric_emulator.cli.gate import gate
from hetric_emulator.cli.reproduce import reproduce
from hetric_emulator.cli.run import run, scenarios
from hetric_emulator.cli.solve import solve
from hetric_emulator.cli.trace import trace

app = typer.Typer(
    help="Emulated base stations that drive a hetric controller, and experiments built on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, run, scenarios, trace, gain, compare, gate, solve, reproduce):
    app.command()(command)
app.add_typer(gnb.app, name="gnb")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    run_app(app)
