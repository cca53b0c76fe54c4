"""Configuring, listing, freezing, exporting and importing, in process and from a server."""

import math

import pytest

import hetric
from hetric import Conflict, InvalidArgument, NetworkConfig, NotFound
from hetric.core import snapshot
from support.calls import CONFIG, changed, drive_pricing, drive_uplink, learned, refused, train

pytestmark = pytest.mark.parametrize("controller", ["in process", "unary"], indirect=True)


def test_an_identical_configuration_changes_nothing(lab):
    train(lab, "lab")
    info, before = lab.get("lab"), learned(lab, "lab")
    assert info.settings["uplink"]["slot_ms"] == 20
    for same in (CONFIG, info.settings, info.config):
        assert lab.configure("lab", same, etag="stale", reset_learning=True).etag == info.etag
    assert learned(lab, "lab") == before


def test_a_change_needs_the_present_etag(lab):
    etag, change = lab.get("lab").etag, changed("uplink", max_wait_slots=50)
    with refused(Conflict, "ETAG_REQUIRED"):
        lab.configure("lab", change)
    assert lab.configure("lab", change, etag=etag).etag != etag
    with refused(Conflict, "ETAG_MISMATCH"):
        lab.configure("lab", CONFIG, etag=etag)
    with refused(NotFound):
        lab.configure("deleted meanwhile", CONFIG, etag=etag)
    assert lab.get("lab").config.uplink.max_wait_slots == 50


@pytest.mark.parametrize("change", [changed("uplink", policy="olius"), {"uplink": CONFIG["uplink"]}])
def test_learning_is_discarded_only_on_request_and_only_in_the_loop_that_changed(lab, change):
    train(lab, "lab")
    info, before = lab.get("lab"), learned(lab, "lab")
    with refused(Conflict, "RESET_REQUIRED"):
        lab.configure("lab", change, etag=info.etag)
    assert learned(lab, "lab") == before
    kept, updates = ("pricing", 3 * 40) if "pricing" in change else ("uplink", 39)
    assert lab.configure("lab", change, etag=info.etag, reset_learning=True).learner_updates == updates
    assert {key: array for key, array in before.items() if key[0] == kept}.items() <= learned(lab, "lab").items()


def test_a_large_whole_number_among_the_options_is_kept_exactly(controller):
    config = {"Uplink": {"policy": "max-rate", "options": {"key": 2**64 + 1}}}
    info = controller.configure("lab", config)
    assert info.config.uplink.options == {"key": 2**64 + 1}
    assert controller.configure("lab", info.config).etag == NetworkConfig.model_validate(config).etag()


def test_a_network_that_has_learned_nothing_changes_freely_and_takes_a_new_seed(lab):
    change = changed("pricing", policy="hql")
    info = lab.configure("lab", change, etag=lab.get("lab").etag)
    lab.configure("lab", {**change, "seed": 2**53 - 1}, etag=info.etag)
    lab.configure("fresh", {**change, "seed": 2**53 - 1})
    lab.configure("other seed", change)
    assert train(lab, "lab") == train(lab, "fresh") != train(lab, "other seed")


@pytest.mark.parametrize(
    ("config", "field"),
    [
        (changed("uplink", slot_sm=3), "uplink.slot_sm"),
        (changed("uplink", slot_ms=math.nan), "uplink.slot_ms"),
        (changed("uplink", packet_bytes=1.5), "uplink.packet_bytes"),
        (changed("uplink", policy="os:system"), "uplink.policy"),
        (changed("pricing", prices=[0.2, 7]), "pricing.prices"),
        ({"seed": 2**60}, "seed"),
        ({"uplink": object()}, "uplink"),
    ],
)
def test_a_bad_configuration_names_the_field(controller, config, field):
    with refused(InvalidArgument, match=field):
        controller.configure("lab", config)
    assert controller.networks() == []


@pytest.mark.parametrize("name", ["", "a\nb", "x" * 129])
def test_a_bad_name_is_refused(controller, name):
    with refused(InvalidArgument, match="name"):
        controller.configure(name, NetworkConfig())


def test_list_and_delete(lab):
    lab.configure("a/../é %s", {})
    assert [info.name for info in lab.networks()] == ["a/../é %s", "lab"]
    lab.delete("lab")
    for call in (lab.get, lab.delete, lab.freeze, lab.export_network):
        with refused(NotFound, "UNKNOWN_NETWORK"):
            call("lab")


def test_a_frozen_network_decides_and_does_not_learn(lab):
    train(lab, "lab")
    updates = lab.freeze("lab").learner_updates
    assert all(train(lab, "lab", range(40, 60))[0])
    assert (lab.get("lab").frozen, lab.get("lab").learner_updates) == (True, updates)
    lab.freeze("lab", False)
    train(lab, "lab", range(60, 70))
    assert lab.get("lab").learner_updates > updates


@pytest.mark.parametrize(("uplink", "pricing"), [("lookahead", "forecast"), ("olius", "ihql"), ("round-robin", "hql")])
def test_an_import_decides_like_a_network_that_never_stopped(controller, uplink, pricing):
    original = hetric.Controller()
    pricing_section = changed("pricing", policy=pricing, epoch_slots=7)["pricing"]
    original.configure("lab", changed("uplink", policy=uplink) | {"pricing": pricing_section})
    scheduling, offering = original.uplink("lab"), original.pricing("lab")
    drive_uplink(scheduling, range(100))
    drive_pricing(offering, range(100))
    controller.import_network(original.export_network("lab"), name="copy")
    later = range(100, 180)
    assert train(controller, "copy", later) == (drive_uplink(scheduling, later), drive_pricing(offering, later))
    assert controller.get("copy").learner_updates == original.get("lab").learner_updates


def test_an_import_overwrites_only_on_request_and_never_with_a_bad_file(lab):
    empty = lab.export_network("lab")
    train(lab, "lab")
    before = learned(lab, "lab")
    with refused(Conflict, "NETWORK_EXISTS"):
        lab.import_network(empty)
    for bad, words in ((empty[:-1], "checksum"), (b"", "not a saved"), (empty.replace(b"k 1\n", b"k 2\n", 1), "newer")):
        with refused(InvalidArgument, match=words):
            lab.import_network(bad, replace=True)
    assert learned(lab, "lab") == before
    assert lab.import_network(empty, replace=True).learner_updates == 0
    assert snapshot.decode(empty).name == "lab"
