"""Fixtures: a shared server, its client, and a controller behind each interface."""

import asyncio
import os
from functools import partial

import pytest

import hetric
from support.awaiting import Awaiting
from support.calls import CONFIG
from support.server import Server, install_policies

PLUGIN = """
from hetric import UplinkPolicy

class Raises(UplinkPolicy):
    def decide(self, slot):
        raise ZeroDivisionError("oops")

class Greedy(UplinkPolicy):
    def decide(self, slot):
        for row in range(len(slot.ues)):
            slot.grant(row)
"""


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for every test that does it no harm. Two faulty policies are installed beside it alone."""
    folder = tmp_path_factory.mktemp("server")
    path = install_policies(folder, PLUGIN, raises="Raises", greedy="Greedy")
    limits = ("--max-streams", 4, "--max-learner-mib", 200)
    with Server(folder, *limits, metrics=True, env={**os.environ, "PYTHONPATH": path}) as running:
        yield running


@pytest.fixture
def client(server):
    with hetric.Client(server.address) as connected:
        yield connected
        for info in connected.networks():
            connected.delete(info.name)


@pytest.fixture(params=["in process", "unary", "streamed", "local", "asyncio"])
def controller(request):
    if request.param == "in process":
        return hetric.Controller()
    client = request.getfixturevalue("client")
    if request.param == "local":
        local = hetric.Client(f"local:{request.getfixturevalue('server').socket}")
        request.addfinalizer(local.close)
        return local
    if request.param == "asyncio":
        runner = asyncio.Runner()
        request.addfinalizer(runner.close)
        awaiting = Awaiting(hetric.AsyncClient(client.address), runner)
        request.addfinalizer(awaiting.close)
        return awaiting
    client.uplink = partial(client.uplink, stream=request.param == "streamed")
    return client


@pytest.fixture
def lab(controller):
    """The controller, with both loops of a network named lab."""
    controller.configure("lab", CONFIG)
    return controller
