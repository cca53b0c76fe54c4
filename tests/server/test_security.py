"""TLS, client certificates and tokens, against real servers on loopback."""

import http.client
import shutil
import socket
import ssl
import subprocess
from contextlib import closing

import grpc
import pytest
from prometheus_client import CollectorRegistry

import hetric
from hetric import InvalidArgument, PermissionDenied, Unauthenticated, Unavailable
from hetric.metrics import serve_metrics
from hetric.server import server as rpc_server
from hetric.server.access import Access, Security
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceStub
from hetric.wire.addresses import TcpAddress
from support.calls import CONFIG, assert_one_line_refusal, refused, run_hetric, train, ue_reports
from support.server import Server

STATION_CALLS = {"GetNetwork", "AcquireLease", "ReleaseLease", "Schedule", "ScheduleStream", "ReportFeedback"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Self-signed certificates, each its own authority, and tokens."""
    folder = tmp_path_factory.mktemp("secrets")
    for name in ("server", "client", "stranger", "west", "renewed"):
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} "
            f"-addext subjectAltName=DNS:{name}.test,IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    for name in ("admin", "station", "wrong", "east", "metrics"):
        (folder / name).write_text(f"s3cret-{name}\n")
    (folder / "clients.crt").write_text((folder / "client.crt").read_text() + (folder / "west.crt").read_text())
    (folder / "stations.yaml").write_text(
        "stations:\n- {token_file: east, networks: [east]}\n- {certificate: west.test, networks: [west]}\n"
    )
    for suffix in ("crt", "key"):
        shutil.copy(folder / f"server.{suffix}", folder / f"live.{suffix}")
    return folder


@pytest.fixture(scope="module")
def secured(files):
    arguments = (
        "--tls-cert live.crt --tls-key live.key --client-ca clients.crt "
        "--admin-token-file admin --station-token-file station --stations stations.yaml"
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
        rpc_server.Server(listen, Access(security)).close()
    else:
        with refused(InvalidArgument, match="beyond loopback"):
            rpc_server.Server(listen, Access(security))
    assert len(claimed) == allowed


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"tls_cert": "server.crt"}, "both files"),
        ({"tls_cert": "server.crt", "tls_key": "client.key"}, "its unencrypted key"),
        ({"tls_cert": "server.crt", "tls_key": "server.key", "client_ca": "admin"}, "no PEM certificate"),
        ({"client_ca": "client.crt"}, "needs --tls-cert"),
        ({"admin_token_file": "server.key"}, "one word"),
        ({"stations_file": "stations.yaml"}, "needs --client-ca"),
        ({"stations_file": "stations.yaml", "admin_token_file": "east"}, "the same"),
        ({"admin_token_file": "missing"}, "cannot read"),
        ({"admin_token_file": "admin", "station_token_file": "admin"}, "the same"),
    ],
)
def test_a_wrong_file_is_named_and_not_quoted(files, names, words):
    with refused(InvalidArgument, match=words) as caught:
        Access(Security(**{key: files / name for key, name in names.items()}))
    assert not any(secret in str(caught.value) for secret in ("s3cret", "BEGIN"))


@pytest.mark.parametrize(
    ("token", "identity", "own", "other"),
    [("east", "client", "east", "west"), (None, "west", "west", "east"), ("station", "west", "west", "east")],
)
def test_a_station_is_held_to_the_networks_named_for_it(secured, files, token, identity, own, other):
    with connect(secured, files) as admin, connect(secured, files, token, identity) as station:
        for name in (own, other):
            admin.configure(name, CONFIG)
        assert all(train(station, own, range(3))[0])
        lease, _ = admin.acquire_lease(other, hetric.Loop.UPLINK, take_over=True)
        borrowed = station.uplink(own)
        borrowed._lease = lease
        for call in (
            lambda: station.get(other),
            lambda: station.uplink(other, take_over=True),
            lambda: station.release_lease(lease),
            lambda: borrowed.schedule(ue_reports(0)),
            lambda: station.delete(own),
        ):
            with refused(PermissionDenied):
                call()
        assert admin.schedule(lease, hetric.SlotReport(0, ue_reports(1)))
        for name in (own, other):
            admin.delete(name)


def secured_by(files, **names):
    names = {"tls_cert": "server.crt", "tls_key": "server.key", **names}
    return Access(Security(**{key: name if name is True else name and files / name for key, name in names.items()}))


def test_a_certificate_alone_is_a_station_of_the_network_that_it_names(files):
    rights = secured_by(files, client_ca="client.crt").rights("any token", ["lab"])
    assert (rights.admin, rights.networks) == (False, {"lab"})


def test_a_renewed_certificate_is_served_without_a_restart(secured, files):
    def served():
        names = []
        for authority in ("server", "renewed"):
            with connect(secured, files, authority=authority) as client:
                try:
                    names += [authority] * client.healthy()
                except Unavailable:
                    continue
        return names

    try:
        shutil.copy(files / "renewed.crt", files / "live.crt")
        assert served() == ["server"], "its key has not come yet"
        shutil.copy(files / "renewed.key", files / "live.key")
        assert served() == ["renewed"]
    finally:
        for suffix in ("crt", "key"):
            shutil.copy(files / f"server.{suffix}", files / f"live.{suffix}")


def test_the_client_sends_no_token_unencrypted_beyond_this_machine(files, monkeypatch):
    """A client dials at its first call, and none is made."""
    for address in ("192.0.2.1:50051", "[2001:db8::1]:50051", "ric.invalid:50051", "127.0.0.1.invalid:50051"):
        with refused(InvalidArgument, match="unencrypted"):
            hetric.Client(address, token_file=files / "admin")
        hetric.Client(address, token_file=files / "admin", ca_file=files / "server.crt").close()
    for address in ("127.0.0.1:1", "[::1]:1", "localhost:1", "unix:/nonexistent"):
        hetric.Client(address, token_file=files / "admin").close()
    monkeypatch.setenv("HETRIC_INSECURE", "1")
    hetric.Client("192.0.2.1:50051", token_file=files / "admin").close()


def test_metrics_beyond_loopback_need_tls_and_a_token(files):
    everywhere = TcpAddress("0.0.0.0", 0)
    for names in ({}, {"client_ca": "client.crt"}, {"tls_cert": None, "tls_key": None, "admin_token_file": "admin"}):
        with refused(InvalidArgument, match="--insecure-metrics"):
            secured_by(files, **names).metrics_guard(everywhere)
    with refused(InvalidArgument, match="beyond loopback"), serve_metrics(CollectorRegistry(), "0.0.0.0", 0):
        pass
    assert secured_by(files, admin_token_file="admin", insecure_metrics=True).metrics_guard(everywhere) is None

    names = {"admin_token_file": "admin", "metrics_token_file": "metrics", "stations_file": "stations.yaml"}
    access = secured_by(files, client_ca="clients.crt", **names)
    with refused(Unauthenticated):
        access.rights("s3cret-metrics", ["client"])
    trust = ssl.create_default_context(cafile=files / "server.crt")

    def status(path, token):
        with closing(http.client.HTTPSConnection("127.0.0.1", port, timeout=60, context=trust)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer s3cret-{token}"} if token else {})
            return connection.getresponse().status

    with (
        serve_metrics(CollectorRegistry(), "127.0.0.1", 0, guard=access.metrics_guard(everywhere)) as port,
        socket.create_connection(("127.0.0.1", port)),  # It never shakes hands, and holds up nobody.
    ):
        tokens = (None, "wrong", "east", "metrics", "admin")
        assert [status("/metrics", token) for token in tokens] == [401, 401, 401, 200, 200]
        assert status("/healthz", None) == 200
