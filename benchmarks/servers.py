"""The two servers that the timing benchmarks compare. Run as a script, this is the bare grpcio echo."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import grpc

from hetric.v1 import controller_pb2 as pb
from hetric.v1 import controller_pb2_grpc as services

CPP_TIMER = Path(__file__).parents[1] / "examples/cpp/build/round-trips"
SCRAPER = """
import sys, time, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
while True:
    opener.open(sys.argv[1]).read()
    time.sleep(1)
"""


class Running(NamedTuple):
    address: str
    metrics: str
    socket: str
    pid: int


@contextmanager
def _started(*command: str) -> Iterator[Running]:
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(event for event in map(json.loads, process.stderr or ()) if event["event"] == "ready")
            yield Running(ready["listen"], ready.get("metrics", ""), ready.get("socket", ""), process.pid)
        finally:
            process.terminate()


def hetric_server(folder: Path, *options: str) -> Any:
    """With its defaults, state and metrics."""
    places = ("--listen", f"unix:{folder}/hetric", "--state-dir", f"{folder}/state", "--metrics-listen", "127.0.0.1:0")
    return _started("-m", "hetric", "serve", *places, "--socket", f"{folder}/local", *options)


def echo_server(folder: Path) -> Any:
    return _started(__file__, f"unix:{folder}/echo")


@contextmanager
def scraping(server: Running) -> Iterator[None]:
    """Reads the server's metrics every second."""
    with subprocess.Popen([sys.executable, "-c", SCRAPER, f"http://{server.metrics}/metrics"]) as scraper:
        try:
            yield
        finally:
            scraper.terminate()


def time_from_cpp(address: str, requests: Iterable[pb.ScheduleStreamRequest], pace_s: float) -> list[float]:
    """Microseconds for each request on a stream from C++, but for the first, which opens the stream."""
    with tempfile.NamedTemporaryFile() as file:
        for request in requests:
            file.write(request.ByteSize().to_bytes(4, "little") + request.SerializeToString())
        file.flush()
        timed = json.loads(subprocess.check_output([CPP_TIMER, address, file.name, str(pace_s * 1e3)]))
    assert not timed["refused"]
    return timed["round_trips_us"][1:]


class Echo(services.ControllerServiceServicer):
    """Parses each message, and answers with next to nothing."""

    def ScheduleStream(self, request_iterator: Any, context: Any) -> Iterator[pb.ScheduleStreamResponse]:
        for message in request_iterator:
            yield pb.ScheduleStreamResponse(response=pb.ScheduleResponse(slot=message.request.slot))

    def Schedule(self, request: Any, context: Any) -> pb.ScheduleResponse:
        return pb.ScheduleResponse(slot=request.slot)

    def ReportFeedback(self, request: Any, context: Any) -> pb.ReportFeedbackResponse:
        return pb.ReportFeedbackResponse(disposition=pb.DISPOSITION_ACCEPTED)


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(4))
    services.add_ControllerServiceServicer_to_server(Echo(), server)
    server.add_insecure_port(sys.argv[1])
    server.start()
    print(json.dumps({"event": "ready", "listen": sys.argv[1]}), file=sys.stderr, flush=True)
    server.wait_for_termination()
