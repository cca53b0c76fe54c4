"""A bridge's dealings with its controller."""

import itertools

import pytest

from hetric import Controller, UeReports
from hetric.bridges import run as run_module
from hetric.bridges.config import EdgericConfig
from hetric.bridges.run import BridgeRun
from hetric.core.errors import Conflict, InvalidArgument, NotFound
from support.bridges import scripted_edgeric
from support.gnb_wire import fork_frame


def frames(count=None):
    return (fork_frame(index, {1: {"dl": 9000, "cqi": 15}}) for index in itertools.islice(itertools.count(1), count))


def test_a_deleted_network_stays_deleted():
    with Controller() as controller:
        bridge, _ = scripted_edgeric(itertools.chain(frames(210), [lambda: controller.delete("gnb")], frames()))
        with pytest.raises(NotFound, match="deleted"):
            BridgeRun(bridge, controller).run()
        assert controller.networks() == []


def test_a_network_that_another_bridge_uses_is_refused(monkeypatch):
    monkeypatch.setattr(run_module, "_LEASE_PATIENCE_S", 0)
    monkeypatch.setattr(run_module, "_CHECK_EVERY_S", 0.01)
    with Controller() as controller:
        controller.configure("gnb", {"uplink": EdgericConfig().uplink().model_dump()})

        def frame_while_in_use(frame):
            other.schedule(UeReports())
            return frame

        with controller.uplink("gnb") as other, pytest.raises(Conflict, match="another bridge"):
            BridgeRun(scripted_edgeric(map(frame_while_in_use, frames()))[0], controller).run()


def test_a_network_for_another_carrier_is_refused_before_any_frame():
    with Controller() as controller:
        controller.configure("gnb", {"uplink": EdgericConfig().uplink().model_dump()})
        with pytest.raises(InvalidArgument, match="resource_blocks 51, and this gNB needs 106"):
            BridgeRun(scripted_edgeric([], carrier={"resource_blocks": 106})[0], controller).run()
