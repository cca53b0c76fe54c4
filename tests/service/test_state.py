"""What the state folder keeps through stops, kills, damage and a full disk, with real server processes."""

import os
import random
import resource
import sqlite3
import threading
import time
from contextlib import closing, suppress

import pytest
import yaml

import hetric
from hetric import Damaged, HetricError, Unavailable
from hetric.core import snapshot
from support.calls import (
    CONFIG,
    assert_one_line_refusal,
    changed,
    drive_pricing,
    drive_uplink,
    learned,
    refused,
    run_hetric,
    train,
)
from support.server import Server, wait_until


def edit(state_dir, statement, *values):
    with closing(sqlite3.connect(state_dir / "state.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.mark.slow
def test_sigterm_saves_everything_and_sessions_go_on_after_the_restart(tmp_path):
    reference = hetric.Controller()
    reference.configure("lab", CONFIG)
    expected = drive_uplink(reference.uplink("lab"), range(120))
    with Server(tmp_path, "--checkpoint-s", 3600) as server, hetric.Client(server.address) as client:
        client.configure("lab", CONFIG)
        uplink, pricing = client.uplink("lab"), client.pricing("lab")
        grants, offer = drive_uplink(uplink, range(60)), drive_pricing(pricing, range(60))[-1]
        before = learned(client, "lab")
        assert server.stop() == 0, "the open stream does not hold it"
        with refused(Unavailable):
            drive_uplink(uplink, [60])
        server.start()
        wait_until(lambda: reachable(client))
        assert learned(client, "lab") == before
        assert grants + drive_uplink(uplink, range(60, 120)) == expected
        assert drive_pricing(pricing, [60]) == [offer]
        drive_pricing(pricing, [61])
        assert client.get("lab").pricing.slots == 61


def reachable(client):
    with suppress(Unavailable):
        return client.healthy()


class Operator:
    """Makes random changes, and knows what the store may hold: all it was told, with or without the call in flight."""

    def __init__(self, client):
        self.client, self.random = client, random.Random(7)
        self.acknowledged, self.in_flight, self.changes = {}, {}, 0

    def change(self):
        name, client, after = self.random.choice("xyz"), self.client, dict(self.acknowledged)
        wait, pin, frozen = after.get(name, (0, None, False))
        action = self.random.choice(["configure", "pin", "release", "freeze", "delete"]) if wait else "configure"
        value = self.random.randint(1, 1000)
        after[name] = {
            "configure": (value, pin, frozen),
            "pin": (wait, value / 1000, frozen),
            "release": (wait, None, frozen),
            "freeze": (wait, pin, not frozen),
            "delete": None,
        }[action]
        self.in_flight = after = {name: state for name, state in after.items() if state}
        if action == "configure":
            config = changed("uplink", policy="max-rate", max_wait_slots=value)
            client.configure(name, config, etag=client.get(name).etag if wait else "")
        elif action == "freeze":
            client.freeze(name, not frozen)
        elif action == "delete":
            client.delete(name)
        else:
            client.set_price(name, pin=after[name][1], release=action == "release")
        self.acknowledged = after
        self.changes += 1

    def check(self):
        infos = self.client.networks()
        assert not [info.problem for info in infos if info.problem]
        found = {
            info.name: (info.config.uplink.max_wait_slots, info.price.value if info.price.pinned else None, info.frozen)
            for info in infos
            if info.name != "lab"
        }
        assert found in (self.acknowledged, self.in_flight)
        self.acknowledged = found


def until_unavailable(step, failures):
    def run():
        try:
            while True:
                step()
        except HetricError as error:
            failures.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    return thread


@pytest.mark.slow
def test_kills_under_traffic_lose_no_acknowledged_change(tmp_path):
    moments, updates = random.Random(1), 0
    with Server(tmp_path, "--checkpoint-s", 0.02) as server, hetric.Client(server.address) as client:
        client.configure("lab", CONFIG)
        operator = Operator(client)
        for _ in range(int(os.environ.get("HETRIC_TEST_KILLS", 5))):
            failures = []
            steps = (operator.change, lambda: train(client, "lab", range(20)))
            threads = [until_unavailable(step, failures) for step in steps]
            time.sleep(moments.uniform(0.05, 0.4))
            server.kill()
            for thread in threads:
                thread.join()
            assert [type(failure) for failure in failures] == [Unavailable] * 2
            server.start()
            wait_until(lambda: reachable(client))
            operator.check()
            earlier, updates = updates, client.get("lab").learner_updates
            assert updates >= earlier
        print(f"{operator.changes} acknowledged changes, {updates} learner updates kept")


@pytest.mark.slow
def test_a_full_disk_stops_changes_but_not_scheduling_and_a_kill_loses_one_interval(tmp_path):
    with Server(tmp_path, "--checkpoint-s", 0.05, metrics=True) as server, hetric.Client(server.address) as client:
        client.configure("lab", CONFIG)
        room = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        # Writes past this offset fail, as they do on a full disk. The log is shorter.
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8192, room[1]))
        train(client, "lab")
        wait_until(lambda: server.metric("hetric_checkpoint_failures_total"))
        for change in (lambda: client.set_price("lab", pin=0.3), lambda: client.configure("new", CONFIG)):
            with refused(Unavailable, "STORE_FAILED"):
                change()
        assert [(info.name, info.price.pinned) for info in client.networks()] == [("lab", False)]
        assert all(train(client, "lab", range(40, 80))[0])
        assert server.events("checkpoint failed")

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
        before, quiet_since = learned(client, "lab"), time.monotonic()
        wait_until(lambda: time.monotonic() - quiet_since > client.get("lab").checkpoint_age_s)
        server.kill()
        server.start()
        wait_until(lambda: reachable(client))
        assert learned(client, "lab") == before


@pytest.fixture
def stored(tmp_path):
    """A state folder with two trained networks."""
    with hetric.Controller(tmp_path / "state") as controller:
        for name in ("lab", "sound"):
            controller.configure(name, CONFIG)
            train(controller, name)
    return tmp_path / "state"


def test_a_damaged_record_is_reported_and_left_while_the_rest_are_served(tmp_path, stored):
    [(record,)] = edit(stored, "SELECT record FROM networks WHERE name = 'lab'")
    damaged = record[:-100] + bytes([record[-100] ^ 1]) + record[-99:]
    edit(stored, "UPDATE networks SET record = ? WHERE name = 'lab'", damaged)
    (tmp_path / "lab.yaml").write_text(yaml.safe_dump({"name": "lab", **CONFIG}))
    with Server(tmp_path, "--config", tmp_path / "lab.yaml", metrics=True) as server:
        with hetric.Client(server.address) as client:
            assert [bool(info.problem) for info in client.networks()] == [True, False]
            for call in (client.get, client.uplink, lambda name: client.configure(name, CONFIG)):
                with refused(Damaged, match="checksum"):
                    call("lab")
            train(client, "sound")
        assert server.metric("hetric_unreadable_networks") == 1
        assert server.events("stored network is unreadable")[0]["network"] == "lab"
        assert server.stop() == 0
    assert edit(stored, "SELECT record FROM networks WHERE name = 'lab'") == [(damaged,)]
    with hetric.Controller(stored) as controller:
        controller.delete("lab")
        assert controller.configure("lab", CONFIG).learner_updates == 0


@pytest.mark.parametrize("harm", ["newer", "damaged"])
def test_a_newer_or_damaged_store_stops_the_start_and_is_left_untouched(stored, harm):
    path = stored / "state.sqlite"
    if harm == "newer":
        edit(stored, "PRAGMA user_version = 99")
    else:
        os.truncate(path, path.stat().st_size // 2)
    before = path.read_bytes()
    assert_one_line_refusal(run_hetric("serve", "--listen", "127.0.0.1:0", "--state-dir", stored), harm, "untouched")
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_an_emptied_or_overwritten_store_is_not_taken_for_a_first_start(stored, content):
    (stored / "state.sqlite").write_bytes(content)
    for _ in range(2):
        with refused(Damaged, match="damaged"):
            hetric.Controller(stored)
    assert (stored / "state.sqlite").read_bytes() == content


def test_an_older_record_is_migrated_and_a_newer_one_left(stored, monkeypatch):
    with monkeypatch.context() as next_release:
        next_release.setattr(snapshot, "FORMAT_VERSION", snapshot.FORMAT_VERSION + 1)
        next_release.setitem(snapshot.MIGRATIONS, 1, lambda header, arrays: header.update(frozen=True))
        with hetric.Controller(stored) as controller:
            assert controller.get("lab").frozen
            controller.freeze("lab", False)
    with hetric.Controller(stored) as controller:
        assert ["newer hetric" in info.problem for info in controller.networks()] == [True, False]


def test_a_policy_that_cannot_save_does_not_keep_the_others_from_it(tmp_path, monkeypatch):
    class Forgetful(hetric.UplinkPolicy):
        def decide(self, slot):
            self.save = None

    monkeypatch.setattr("hetric.core.uplink.policy_names.registered", {})
    hetric.register_policy("forgetful", Forgetful)
    with hetric.Controller(tmp_path) as controller:
        for name, config in (("faulty", changed("uplink", policy="forgetful")), ("sound", CONFIG)):
            controller.configure(name, config)
            train(controller, name)
    assert controller.reading().checkpoint_failures_total == 1
    with hetric.Controller(tmp_path) as controller:
        assert [info.uplink.slots for info in controller.networks()] == [0, 40]


@pytest.mark.slow
def test_a_rollback_of_the_config_file_brings_the_learning_back(tmp_path):
    path = tmp_path / "lab.yaml"
    path.write_text(yaml.safe_dump({"name": "lab", **CONFIG}))
    with Server(tmp_path, "--config", path) as server, hetric.Client(server.address) as client:
        train(client, "lab")
        before = learned(client, "lab")
        for policy, event in (("olius", "learning shelved"), ("lookahead", "learning taken back")):
            server.stop()
            path.write_text(yaml.safe_dump({"name": "lab", **changed("uplink", policy=policy)}))
            server.start()
            wait_until(lambda: reachable(client))
            assert client.get("lab").config.uplink.policy == policy
            assert server.events(event)[0]["loops"] == ["uplink"]
        assert learned(client, "lab") == before


def test_a_declared_configuration_through_upgrades_and_rollbacks(tmp_path, caplog):
    def start(config):
        controller = hetric.Controller(tmp_path)
        controller.declare("lab", config)
        return controller

    with start(CONFIG) as controller:
        train(controller, "lab")
        controller.set_price("lab", pin=0.3)
        info = controller.configure("lab", changed("uplink", max_wait_slots=9), etag=controller.get("lab").etag)
    with start(CONFIG) as controller:
        assert controller.get("lab").etag == info.etag, "an unchanged file does not undo a later change"
    with start(changed("uplink", power_price=2)) as controller:
        assert controller.get("lab").config.uplink.power_price == 2
        assert controller.get("lab").learner_updates == info.learner_updates == 39 + 120
        before = learned(controller, "lab")
    with start(changed("uplink", policy="olius")) as controller:
        assert controller.get("lab").learner_updates == 120, "pricing is kept"
        assert "learning shelved" in caplog.text
        drive_uplink(controller.uplink("lab"), range(11))
    with start(changed("uplink", power_price=2)) as controller:
        assert learned(controller, "lab") == before
        assert controller.get("lab").price.pinned
    with start(changed("uplink", policy="olius")) as controller:
        assert controller.get("lab").learner_updates == 120 + 10
