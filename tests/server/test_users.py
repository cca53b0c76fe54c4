"""Which of this machine's users get in."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import hetric
from hetric.server.users import TcpOwners, user_id
from hetric.wire.addresses import TcpAddress
from support.calls import refused
from support.server import Server

GUEST, STRANGER = 61001, 61002
CALLER = """
import os, sys, hetric, hetric.client.client
user, *addresses = sys.argv[1:]
for address in addresses:  # Whatever a call imports, while this is still root.
    hetric.Client(address).networks()
os.setgroups([]), os.setgid(int(user)), os.setuid(int(user))
for address in addresses:
    try:
        print(len(hetric.Client(address).networks()))
    except hetric.HetricError as error:
        print(error.reason)
"""


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_kernel_names_the_owner_of_an_open_connection_alone(host):
    if ":" in host and not socket.has_dualstack_ipv6():
        pytest.skip("no IPv6")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with closing(TcpOwners()) as owners, socket.create_server((host, 0), family=family) as listener:
        called = TcpAddress(*listener.getsockname()[:2])
        with socket.create_connection((host, called.port)) as connection:
            caller = TcpAddress(*connection.getsockname()[:2])
            assert owners.owner(caller, called) == os.geteuid()
            assert owners.owner(called, TcpAddress(host, 1)) is None, "the listener is no connection"
        assert owners.owner(caller, called) is None


def test_users_are_given_by_name_or_number():
    assert (user_id("root"), user_id("1234")) == (0, 1234)
    with refused(hetric.InvalidArgument, match="no user"):
        user_id("no such user")


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can call as another user")
def test_other_local_users_get_in_only_if_they_are_named(tmp_path):
    with Server(tmp_path, "--allow-user", GUEST, listen="127.0.0.1:0") as server:
        Path(server.socket).parent.chmod(0o755)
        for user, expected in ((0, ["0", "0"]), (GUEST, ["0", "0"]), (STRANGER, ["PERMISSION_DENIED", "UNAVAILABLE"])):
            command = [sys.executable, "-c", CALLER, str(user), server.address, f"local:{server.socket}"]
            assert subprocess.check_output(command, text=True, cwd=tempfile.gettempdir()).split() == expected
