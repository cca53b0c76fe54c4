"""What the C++ client does with a 5G cell's receptions while there is no server."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from hetric.v1 import controller_pb2 as pb
from hetric.v1 import controller_pb2_grpc as services

pytestmark = pytest.mark.external

PROGRAM = """
#include <iostream>
#include "client.h"

int main(int, char** argv) {
  hetric::Options options;
  options.address = argv[1];
  options.deadline = std::chrono::seconds(60);
  hetric::UplinkClient client(options, [](const auto&) {
    hetric::v1::Grants grants;
    grants.add_ue_id(7);
    return grants;
  });
  for (int slot = 0; slot < 3; ++slot) {
    if (slot == 2) std::cout << std::endl, client.WaitUntilConnected(options.deadline);
    hetric::v1::ScheduleRequest request;
    request.set_slot(slot);
    request.mutable_received()->add_ue_id(10 + slot);
    client.Schedule(request);
  }
}
"""


class Listener(services.ControllerServiceServicer):
    def AcquireLease(self, request, context):
        return pb.AcquireLeaseResponse(lease="ours")

    def ScheduleStream(self, request_iterator, context):
        self.heard = next(request_iterator).request
        yield pb.ScheduleStreamResponse()


def test_receptions_and_the_fallbacks_grants_go_with_the_first_slot_that_can_be_sent(cpp, tmp_path):
    libraries = subprocess.check_output(["pkg-config", "--libs", "grpc++", "protobuf"], text=True).split()
    compile_it = ["c++", f"-I{cpp}", f"-I{cpp}/build", "-xc++", "-", f"-L{cpp}/build", "-lhetric_client", *libraries]
    subprocess.run([*compile_it, "-o", tmp_path / "cell"], input=PROGRAM, text=True, check=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(2) as pool,
        subprocess.Popen([tmp_path / "cell", f"unix:{folder}/rpc"], stdout=subprocess.PIPE) as cell,
    ):
        cell.stdout.readline()
        server, listener = grpc.server(pool), Listener()
        services.add_ControllerServiceServicer_to_server(listener, server)
        server.add_insecure_port(f"unix:{folder}/rpc")
        server.start()
        cell.wait()
        server.stop(None).wait()
    assert (listener.heard.received.ue_id, listener.heard.fallback_slots) == ([10, 11, 12], 2)
    assert [(each.slot, each.applied.ue_id) for each in listener.heard.feedback] == [(0, [7]), (1, [7])]
