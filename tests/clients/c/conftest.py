import ctypes
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.local import MockServer

ROOT = Path(__file__).resolve().parents[3]
LANE = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/c_lane.py")))
PATIENCE_US = 60_000_000


@pytest.fixture(scope="session")
def source():
    return ROOT / "clients/c"


@pytest.fixture(scope="session")
def installed(source, tmp_path_factory):
    """The prefix of an installation that was built with no warning."""
    folder = tmp_path_factory.mktemp("c")
    configure = ["-S", source, "-B", folder, "-DCMAKE_C_FLAGS=-Werror", "-DCMAKE_INSTALL_LIBDIR=lib"]
    for arguments in (configure, ["--build", folder], ["--install", folder, "--prefix", folder / "prefix"]):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    return folder / "prefix"


class Handle:
    """The library's calls, with the package's own reports and with statuses by name."""

    def __init__(self, library, path, network="lab", description="", **options):
        self._library, error = library, ctypes.create_string_buffer(200)
        given = LANE.c.Options(network.encode(), description.encode(), str(path).encode(), **options)
        self._handle = library.hetric_open(given, error, len(error))
        if not self._handle:
            raise ValueError(error.value.decode())

    def call(self, name, *arguments):
        status = getattr(self._library, f"hetric_{name}")(self._handle, *arguments)
        return self._library.hetric_status_name(status).decode()

    def connect(self, wait_us=PATIENCE_US):
        return self.call("connect", wait_us)

    def submit(self, report):
        step = LANE.step(report)
        step.report.input_age_ms = report.input_age_ms
        if report.received is not None:
            self.call("receive", step.blocks, step.block_count)
        for index in range(step.outcome_count):
            assert self.call("feedback", step.outcomes[index]) == "ok"
        return self.call("submit", step.report)

    def take(self, slot, wait_us=PATIENCE_US):
        """The status, and the grants' columns."""
        grants = LANE.c.Grants()
        status = self.call("take", slot, wait_us, grants)
        columns = {name: getattr(grants, name)[: grants.count] for name, _ in grants._fields_[1:6]}
        return status, columns | {"priorities": grants.priorities[: grants.priority_count]}

    def applied(self, slot, **columns):
        return self.call("applied", slot, LANE.c.Grants(**columns))

    @property
    def counts(self):
        counts = LANE.c.Counts()
        self._library.hetric_count(self._handle, counts)
        return counts

    @property
    def problem(self):
        return self._library.hetric_problem(self._handle).decode()

    def close(self):
        self._library.hetric_close(self._handle)
        self._handle = None


@pytest.fixture
def open_handle(installed):
    library, handles = LANE.c.load(str(installed / "lib/libhetric.so.0")), []

    def opened(*arguments, **options):
        handles.append(Handle(library, *arguments, **options))
        return handles[-1]

    yield opened
    for handle in handles:
        handle.close()


@pytest.fixture
def mock():
    with MockServer() as server:
        yield server
