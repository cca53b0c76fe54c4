import fcntl
import os
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def build(name):
    """Both examples share the client's objects, and test workers share the checkout, so builds take turns."""
    with (EXAMPLES / "cpp" / "client.mk").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["make", "-s", f"-j{min(os.cpu_count(), 4)}", "-C", EXAMPLES / name], check=True)
    return EXAMPLES / name


@pytest.fixture(scope="session")
def cpp():
    return build("cpp")


@pytest.fixture(scope="session")
def ns3():
    return build("ns3")


@pytest.fixture(scope="session")
def ns3_pricing():
    return build("ns3-pricing")
