"""The set of networks: its limits, its memory, and what one network's trouble may cost the others."""

import gc
import resource
import shutil
import sqlite3
import weakref
from contextlib import closing

import pytest

import hetric
from hetric.core import limits
from support.calls import CONFIG, changed, drive_uplink, refused, train

CROWD = hetric.UeReports(range(1000), [5000] * 1000)


def test_the_number_of_networks_is_limited():
    controller = hetric.Controller()
    for number in range(limits.MAX_NETWORKS):
        controller.configure(str(number), {})
    with refused(hetric.LimitExceeded, match="networks"):
        controller.configure("one more", {})


def test_a_replaced_or_deleted_network_is_freed_without_the_garbage_collector():
    controller = hetric.Controller()
    info = controller.configure("lab", CONFIG)
    train(controller, "lab", range(3))
    changes = (
        lambda: controller.configure("lab", changed("uplink", power_price=2), etag=info.etag),
        lambda: controller.import_network(controller.export_network("lab"), replace=True),
        lambda: controller.delete("lab"),
    )
    gc.disable()
    try:
        for change in changes:
            train(controller, "lab", range(3))
            network = controller.reading().networks[0].network
            parts = [weakref.ref(part) for part in (network, network.uplink, network.uplink.policy, network.market)]
            del network
            change()
            assert [part() for part in parts] == [None] * 4
    finally:
        gc.enable()


def test_the_longest_names_are_read_back(tmp_path):
    names = ["\N{SATELLITE ANTENNA}" * 124 + str(number) for number in range(limits.MAX_STATIONS)]
    with hetric.Controller(tmp_path) as controller:
        controller.configure("lab", {"pricing": {"stations": [{"name": name} for name in names]}})
    with hetric.Controller(tmp_path) as controller:
        assert [station.name for station in controller.get("lab").config.pricing.stations] == names


def test_a_network_that_outgrows_the_disk_keeps_no_other_from_it(tmp_path):
    room = resource.getrlimit(resource.RLIMIT_FSIZE)
    controller = hetric.Controller(tmp_path)
    for name in ("large", "small"):
        controller.configure(name, CONFIG)
    drive_uplink(controller.uplink("small"), range(10))
    controller.uplink("large").schedule(hetric.UeReports(range(2000), [5000] * 2000, cell=[1] * 2000))
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, room[1]))
    try:
        with refused(hetric.Unavailable, "STORE_FAILED"):
            controller.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
    with hetric.Controller(tmp_path) as controller:
        assert [info.uplink.slots for info in controller.networks()] == [0, 10]


def test_a_sound_record_that_does_not_fit_in_memory_is_not_called_damaged(tmp_path):
    with hetric.Controller(tmp_path) as controller:
        controller.configure("lab", {"uplink": {}})
        controller.uplink("lab").schedule(CROWD)
    with hetric.Controller(tmp_path, memory_limit_bytes=2**20) as controller:
        with refused(hetric.LimitExceeded, match="sound.*--max-learner-mib"):
            controller.get("lab")
        assert "delete" not in controller.networks()[0].problem
    with hetric.Controller(tmp_path) as controller:
        assert controller.get("lab").uplink.ues == 1000


def test_the_store_shrinks_when_networks_are_deleted(tmp_path):
    with hetric.Controller(tmp_path) as controller:
        controller.configure("lab", {"uplink": {}})
        controller.uplink("lab").schedule(CROWD)
        controller.checkpoint()
        assert (tmp_path / "state.sqlite").stat().st_size > 2**20
        controller.delete("lab")
    assert (tmp_path / "state.sqlite").stat().st_size < 2**16


@pytest.mark.parametrize(("then", "slots"), [("restarted", [20]), ("restored", [10]), ("removed", [])])
def test_the_journal_of_a_crash_mends_its_own_file_and_no_other(tmp_path, then, slots):
    live, crashed = tmp_path / "live", tmp_path / "crashed"
    with hetric.Controller(live) as controller:
        controller.configure("lab", CONFIG)
        train(controller, "lab", range(10))
        controller.checkpoint()
        with closing(sqlite3.connect(live / "state.sqlite")) as db, closing(sqlite3.connect(tmp_path / "backup")) as to:
            db.backup(to)
        controller.uplink("lab").schedule(hetric.UeReports(range(99), [1] * 99, cell=[1] * 99))
        train(controller, "lab", range(9))
    with closing(sqlite3.connect(live / "state.sqlite")) as db:
        db.execute("PRAGMA cache_size = 1")  # So that the file is torn while the transaction is open.
        db.execute("UPDATE networks SET record = zeroblob(length(record))")
        shutil.copytree(live, crashed)
    assert (crashed / "state.sqlite").read_bytes() != (live / "state.sqlite").read_bytes()
    if then == "restored":
        shutil.copy(tmp_path / "backup", crashed / "state.sqlite")
    elif then == "removed":
        (crashed / "state.sqlite").unlink()
    with hetric.Controller(crashed) as controller:
        assert [info.uplink.slots for info in controller.networks()] == slots
