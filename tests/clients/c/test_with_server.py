"""The C library against `hetric serve`."""

import json
import os
import signal
import subprocess
import sys
from itertools import count

import pytest

import hetric
from hetric import Grants, Receptions, SlotReport, UeReports
from support.calls import CONFIG, learned, outcome, run_hetric, ue_reports
from support.local import NR
from support.server import Server, wait_until

pytestmark = pytest.mark.external


def paper_report(slot, before):
    return SlotReport(slot, ue_reports(slot), feedback=[outcome(slot - 1, before)] if slot else [])


def nr_report(slot, before):
    ues = UeReports([1, 2], [300 * (slot % 7 == 0), 9000], block_bytes=[40, 60], scheduling_request=[slot % 5 == 0, 0])
    size, zeros = before.expected_bytes, [0] * len(before)
    received = Receptions([slot - 1] * len(before), before.ue_id, size, size // 2, zeros, zeros)
    return SlotReport(slot, ues, free_blocks=[100], received=received)


@pytest.mark.parametrize(("config", "make"), [(CONFIG, paper_report), (NR, nr_report)])
def test_one_seed_gives_the_same_decisions_as_in_process(server, client, open_handle, config, make):
    handle, reference = open_handle(server.socket, "lab", json.dumps(config), max_cells=2), hetric.Controller()
    reference.configure("lab", config)
    assert handle.connect() == "ok"
    grants, granted = Grants(), 0
    with reference.uplink("lab") as session:
        for slot in range(200):
            report = make(slot, grants)
            grants = session.submit(report)
            assert handle.submit(report) == "ok"
            assert Grants(**handle.take(slot)[1]) == grants
            granted += len(grants)
    assert granted > 100
    assert learned(client, "lab") == learned(reference, "lab")


def test_a_description_sets_its_own_keys_and_leaves_the_rest(server, client, open_handle):
    client.configure("lab", {"seed": 5, "uplink": {"max_padding": 0.3, "slot_ms": 1}, "pricing": CONFIG["pricing"]})
    assert open_handle(server.socket, "lab", "uplink: {Slot_ms: 0.5}").connect() == "ok"
    settings = client.get("lab").settings
    assert (settings["seed"], settings["uplink"]["max_padding"], settings["uplink"]["slot_ms"]) == (5, 0.3, 0.5)
    assert settings["pricing"]


def test_a_second_gnb_of_the_same_name_changes_nothing_until_the_first_has_gone(server, client, open_handle):
    first = open_handle(server.socket, "lab", "uplink: {slot_ms: 5000}")
    assert first.connect() == "ok"
    second = open_handle(server.socket, "lab", "uplink: {slot_ms: 2}")
    assert second.connect() == "refused" and second.problem.startswith("LEASE_HELD")
    assert client.get("lab").settings["uplink"]["slot_ms"] == 5000
    first.close()
    wait_until(lambda: second.connect() == "ok", timeout_s=12)  # Sooner than a silent writer's lease would lapse.
    assert client.get("lab").settings["uplink"]["slot_ms"] == 2


@pytest.mark.parametrize(
    ("description", "words"),
    [("", "UNKNOWN_NETWORK"), ("uplink: {slot_mz: 1}", "line 1"), ("seed: 2", "no uplink"), ("[", "not valid YAML")],
)
def test_a_network_that_cannot_be_opened_says_why(server, client, open_handle, description, words):
    handle = open_handle(server.socket, "lab", description)
    assert handle.connect() == "refused" and words in handle.problem
    assert not client.networks()


def test_a_frozen_or_restarted_server_is_ridden_out_and_its_slots_replay(tmp_path, open_handle):
    slots = count()

    def serve(wait_us):
        handle.submit(paper_report(slot := next(slots), Grants()))
        return handle.take(slot, wait_us)[0]

    with Server(tmp_path, "--record", tmp_path / "calls", metrics=True) as server:
        handle = open_handle(server.socket, "lab", json.dumps(CONFIG), max_cells=2)
        assert (handle.connect(), serve(60_000_000)) == ("ok", "ok")
        server.freeze()
        os.waitpid(server.process.pid, os.WUNTRACED)
        assert {serve(100) for _ in range(40)} == {"late"}
        server.process.send_signal(signal.SIGCONT)
        wait_until(lambda: serve(60_000_000) == "ok")
        assert server.metric("hetric_uplink_fallback_slots_total") == handle.counts.fallback >= 40
        server.stop()
        assert run_hetric("replay", tmp_path / "calls").returncode == 0
        assert {serve(60_000_000) for _ in range(3)} == {"unavailable"}
        server.arguments = ()
        server.start().kill()  # This leaves its socket's file behind.
        server.start()
        wait_until(lambda: serve(60_000_000) == "ok")
        assert (handle.counts.connections, handle.problem) == (2, "")


def test_the_examples_run_from_an_installation(source, installed, server, client, tmp_path):
    environment = os.environ | {"HETRIC_SOCKET": server.socket, "LD_LIBRARY_PATH": f"{installed}/lib"}
    environment["PKG_CONFIG_PATH"] = f"{installed}/lib/pkgconfig"

    def run(*command):
        return subprocess.check_output(command, env=environment, text=True)

    flags = run("pkg-config", "--cflags", "--libs", "hetric").split()
    run("cc", "-Wall", "-Wextra", "-Werror", source / "examples/cell.c", *flags, "-o", tmp_path / "cell")
    run("c++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc++", installed / "include/hetric.h")
    assert "hetric served" in run(tmp_path / "cell", "1000")
    assert client.get("toy").uplink.slots > 0
    assert run(sys.executable, "-S", "-B", source / "examples/xapp.py") == "{7: 50}\n"
