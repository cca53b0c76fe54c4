"""The plug-in for OpenAirInterface, with stand-ins for OAI. examples/oai tests it against the real one."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.server import Server

pytestmark = pytest.mark.external

CLIENTS = Path(__file__).resolve().parents[2] / "clients"
PLUGIN = CLIENTS / "oai"
LOGIC = [
    *(PLUGIN / "src" / name for name in ("cell.c", "pdu.c", "resize.c", "steering.c")),
    PLUGIN / "tests/stand_in.c",
]
LIBRARY = sorted((CLIENTS / "c/src").glob("*.c"))
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build(output, *words):
    includes = [f"-I{PLUGIN / 'src'}", f"-I{CLIENTS / 'c/include'}"]
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", *includes, *words, "-lm", "-o", output], check=True)
    return output


def test_the_logic_against_a_scripted_controller(tmp_path):
    program = build(tmp_path / "scripted", *SANITIZED, "-Wconversion", *LOGIC, PLUGIN / "tests/scripted.c")
    done = subprocess.run([program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_steering_lowers_delay_and_a_dead_server_restores_the_stock_delay(tmp_path):
    program = build(tmp_path / "closed_loop", *SANITIZED, *LOGIC, *LIBRARY, PLUGIN / "tests/closed_loop.c")
    with (
        Server(tmp_path) as server,
        subprocess.Popen(
            [program], env={"HETRIC_SOCKET": server.socket}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as gnb,
    ):

        def run(mode):
            print(mode, file=gnb.stdin, flush=True)
            return tuple(map(float, gnb.stdout.readline().split()))

        observed, steered = run("observe"), run("steer")
        server.kill()
        alone = run("steer")
    assert gnb.returncode == 0
    # Half a period to the request, one to the first grant, and one more for the rest. 3 slots in 10 are uplink.
    stock_ms = pytest.approx(12.5, abs=0.6)
    assert observed == (stock_ms, 2400)
    assert steered[0] < 3
    assert alone == (stock_ms, pytest.approx(0, abs=1))  # One answer may have come already.


def test_it_attaches_only_to_the_program_that_it_was_compiled_for(tmp_path):
    host = shutil.which("cat")
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", host], text=True))[1]
    plugin = build(
        tmp_path / "plugin.so",
        *("-shared", "-fPIC", f'-DOAI_BUILD_ID="{build_id}"', '-DOAI_BUILD="/oai"'),
        *(*LOGIC, *LIBRARY, PLUGIN / "src/preload.c", PLUGIN / "src/identity.c", PLUGIN / "tests/absent_oai.c"),
    )

    def first_words(*command, **variables):
        environment = {"PATH": os.environ["PATH"], "LD_PRELOAD": str(plugin), **variables}
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            said = process.stderr.readline().decode()
        assert process.returncode == 0
        return said

    assert first_words("true") == ""
    assert f"/oai/nr-softmodem with build ID {build_id}, and this" in first_words("true", PRETEND_TO_BE_OAI="1")
    assert "HETRIC_STEER is 'yes'" in first_words(host, PRETEND_TO_BE_OAI="1", HETRIC_STEER="yes")
    assert "HETRIC_LEAD_US is not" in first_words(host, PRETEND_TO_BE_OAI="1", HETRIC_LEAD_US="1 ms")
    assert "cannot steer this gNB: there is no cell" in first_words(host, PRETEND_TO_BE_OAI="1")


@pytest.mark.parametrize(("files", "advice"), [([], "no nr-softmodem"), (["nr-softmodem"], "EXPORT_COMPILE_COMMANDS")])
def test_the_build_says_what_is_missing_from_oai(tmp_path, files, advice):
    for name in files:
        (tmp_path / name).touch()
    command = ["cmake", "-S", PLUGIN, "-B", tmp_path / "build", f"-DOAI_BUILD={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode
    assert advice in " ".join(done.stderr.split())
