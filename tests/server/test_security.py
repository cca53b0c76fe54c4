"""TLS, client certificates and tokens, against real servers on loopback."""

import subprocess

import grpc
import pytest

import hetric
from hetric import InvalidArgument, PermissionDenied, Unauthenticated, Unavailable
from hetric.server import server as rpc_server
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceStub
from hetric.wire.auth import Security
from support.calls import CONFIG, assert_one_line_refusal, refused, run_hetric, train
from support.server import Server

STATION_CALLS = {"GetNetwork", "AcquireLease", "ReleaseLease", "Schedule", "ScheduleStream", "ReportFeedback"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Self-signed certificates, each its own authority, and tokens."""
    folder = tmp_path_factory.mktemp("secrets")
    for name in ("server", "client", "stranger"):
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} "
            f"-addext subjectAltName=DNS:{name}.test,IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    for name in ("admin", "station", "wrong"):
        (folder / name).write_text(f"s3cret-{name}\n")
    return folder


@pytest.fixture(scope="module")
def secured(files):
    arguments = (
        "--tls-cert server.crt --tls-key server.key --client-ca client.crt "
        "--admin-token-file admin --station-token-file station"
    )
    with Server(files / "run", *arguments.split(), listen="127.0.0.1:0", cwd=files) as server:
        yield server


def connect(server, files, token="admin", identity="client", authority="server", **options):
    return hetric.Client(
        server.address,
        token_file=token and files / token,
        ca_file=authority and files / f"{authority}.crt",
        cert_file=identity and files / f"{identity}.crt",
        key_file=identity and files / f"{identity}.key",
        **options,
    )


def test_a_station_token_runs_both_loops_and_no_secret_reaches_the_log(secured, files):
    with connect(secured, files) as admin, connect(secured, files, "station", server_name="server.test") as station:
        admin.configure("lab", CONFIG)
        assert all(train(station, "lab")[0])
        lease, _ = station.acquire_lease("lab", hetric.Loop.UPLINK)
        with refused(InvalidArgument):
            station.report_pricing(lease, hetric.PricingFeedback(0, 1))
        with refused(PermissionDenied):
            station.delete("lab")
    with connect(secured, files, "wrong") as stranger, refused(Unauthenticated):
        stranger.get("lab")
    assert secured.events("call refused")
    assert not any(secret in secured.log_path.read_text() for secret in ("s3cret", "PRIVATE KEY", lease))


@pytest.mark.parametrize("token", [None, "wrong", "station"])
def test_every_rpc_checks_the_token_streams_too(secured, files, token):
    pem = ((files / name).read_bytes() for name in ("server.crt", "client.key", "client.crt"))
    metadata = token and [("authorization", f"Bearer s3cret-{token}")]
    with grpc.secure_channel(secured.address, grpc.ssl_channel_credentials(*pem)) as channel:
        for method in pb.DESCRIPTOR.services_by_name["ControllerService"].methods:
            request = getattr(pb, method.input_type.name)()
            call = getattr(ControllerServiceStub(channel), method.name)
            try:
                reply = call(iter([request]) if method.client_streaming else request, 60, metadata)
                code = reply.code() if method.server_streaming and list(reply) else grpc.StatusCode.OK
            except grpc.RpcError as error:
                code = error.code()
            assert (code == grpc.StatusCode.UNAUTHENTICATED) == (token != "station"), method.name
            denied = token == "station" and method.name not in STATION_CALLS
            assert (code == grpc.StatusCode.PERMISSION_DENIED) == denied, method.name


@pytest.mark.parametrize(
    "options",
    [
        {"identity": None},
        {"identity": "stranger"},
        {"authority": "stranger"},
        {"identity": None, "authority": None},
        {"server_name": "another.test"},
    ],
)
def test_the_handshake_fails_without_the_right_certificates(secured, files, options):
    with connect(secured, files, **options) as client, refused(Unavailable):
        client.networks()


def test_health_needs_no_token_and_the_client_reads_its_files_from_the_environment(secured, files, monkeypatch):
    for variable, name in (("CA", "server.crt"), ("CERT", "client.crt"), ("KEY", "client.key")):
        monkeypatch.setenv(f"HETRIC_{variable}_FILE", str(files / name))
    with hetric.Client(secured.address) as client:
        assert client.healthy()
    monkeypatch.setenv("HETRIC_TOKEN_FILE", str(files / "admin"))
    with hetric.Client(secured.address) as client:
        assert client.configure("by environment", {}).etag


def test_serve_refuses_to_listen_beyond_loopback_unprotected():
    assert_one_line_refusal(run_hetric("serve", "--listen", "0.0.0.0:0"), "beyond loopback", "--insecure")


@pytest.mark.parametrize("listen", ["0.0.0.0:0", "[::]:0"])
@pytest.mark.parametrize(
    ("given", "allowed"),
    [("tls", False), ("token", False), ("tls token", True), ("tls ca", True), ("insecure", True)],
)
def test_what_it_takes_to_go_beyond_loopback(files, monkeypatch, listen, given, allowed):
    parts = {
        "tls": {"tls_cert": files / "server.crt", "tls_key": files / "server.key"},
        "token": {"admin_token_file": files / "admin"},
        "ca": {"client_ca": files / "client.crt"},
        "insecure": {"insecure": True},
    }
    security = Security(**{key: value for part in given.split() for key, value in parts[part].items()})
    claimed = []
    monkeypatch.setattr(rpc_server.addresses, "free_places", claimed.append)  # So that nothing is bound.
    if allowed:
        rpc_server.Server(listen, security).close()
    else:
        with refused(InvalidArgument, match="beyond loopback"):
            rpc_server.Server(listen, security)
    assert len(claimed) == allowed


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"tls_cert": "server.crt"}, "both files"),
        ({"tls_cert": "server.crt", "tls_key": "client.key"}, "its unencrypted key"),
        ({"tls_cert": "server.crt", "tls_key": "server.key", "client_ca": "admin"}, "no PEM certificate"),
        ({"client_ca": "client.crt"}, "needs --tls-cert"),
        ({"admin_token_file": "server.key"}, "one word"),
        ({"admin_token_file": "missing"}, "cannot read"),
        ({"admin_token_file": "admin", "station_token_file": "admin"}, "the same"),
    ],
)
def test_a_wrong_file_is_named_and_not_quoted(files, names, words):
    with refused(InvalidArgument, match=words) as caught:
        rpc_server.Server("127.0.0.1:0", Security(**{key: files / name for key, name in names.items()}))
    assert not any(secret in str(caught.value) for secret in ("s3cret", "BEGIN"))
