import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import hetric
from hetric.core.config import NetworkFile
from hetric.files import load_model
from support.chart import CHART, helm, render
from support.server import Server

pytestmark = pytest.mark.external

EVERYTHING = {
    "image": {"repository": "example.org/hetric", "tag": "1", "pullSecrets": ["registry"]},
    "networks": [{"name": "lab", "uplink": {}}],
    "shards": {"east": {"networks": [{"name": "roof", "pricing": {}}], "nodePort": 30052, "nodeSelector": {"a": "b"}}},
    "security": {"dnsNames": ["ric.example.org"], "ipAddresses": ["192.0.2.7"], "stations": {"east": ["roof"]}},
    "server": {"extraArgs": ["--max-streams=8"], "extraEnv": [{"name": "TZ", "value": "UTC"}]},
    "persistence": {"storageClass": "fast"},
    "external": {"enabled": True, "nodePort": 30051, "annotations": {"a": "b"}},
    "networkPolicy": {
        "enabled": True,
        "clients": [{"ipBlock": {"cidr": "192.0.2.0/24"}}],
        "scrapers": [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}],
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True, "annotations": {"folder": "RAN"}},
    "emulators": [
        {"name": "no", "scenario": "light", "policy": "olius", "slots": 10_000_000},
        {"name": "own", "scenario": {"ues": [{"count": 2}]}, "shard": "east"},
    ],
    "podLabels": {"app.kubernetes.io/name": "other", "team": "ran"},
    "podAnnotations": {"a": "b"},
    "priorityClassName": "high",
    "nodeSelector": {"site": "lab"},
    "tolerations": [{"key": "radio", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {}},
}
VARIANTS = {
    "default": {},
    "everything": EVERYTHING,
    "own-secret": {"security": {"existingSecret": "mine", "serverName": "ric.example.org"}},
    "open": {
        "security": {"enabled": False},
        "persistence": {"enabled": False},
        "emulators": EVERYTHING["emulators"][:1],
    },
    "load-balancer": {"external": {"enabled": True, "type": "LoadBalancer", "sourceRanges": ["192.0.2.0/24"]}},
}
variants = pytest.mark.parametrize("values", VARIANTS.values(), ids=VARIANTS)


def pods(objects):
    templates = [
        each["spec"]["template"] for (kind, _), each in objects.items() if kind in ("StatefulSet", "Deployment")
    ]
    return templates + [each for (kind, _), each in objects.items() if kind == "Pod"]


def controller_pod(objects, name="hetric"):
    return objects["StatefulSet", name]["spec"]["template"]


@variants
def test_helm_lint(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout + done.stderr


@variants
def test_objects_fit_the_kubernetes_schemas(values, tmp_path):
    # The Prometheus Operator's kinds have no schema there.
    built_in = [each for each in render(values).values() if "coreos" not in each["apiVersion"]]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(built_in), encoding="utf-8")
    command = [Path(sys.executable).with_name("kubernetes-validate"), "--strict", "-k", "1.34", tmp_path / "all.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("passed for resource") == len(built_in)


@variants
def test_every_pod_is_restricted_and_gets_no_more_secrets_than_it_needs(values):
    for pod in pods(render(values)):
        spec = pod["spec"]
        assert spec["securityContext"]["runAsNonRoot"]
        assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert spec["automountServiceAccountToken"] is False
        for container in spec["containers"] + spec.get("initContainers", []):
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
        keys = {item["key"] for volume in spec["volumes"] if "secret" in volume for item in volume["secret"]["items"]}
        assert "ca.key" not in keys
        assert "tls.key" not in keys or spec["containers"][0]["name"] == "controller"


def test_by_default_nothing_is_exposed_and_no_operator_is_needed():
    objects = render({})
    assert {kind for kind, _ in objects} == {"ConfigMap", "Pod", "Secret", "Service", "StatefulSet"}
    assert [each["spec"].get("type") for (kind, _), each in objects.items() if kind == "Service"] == [None]


def test_an_existing_secret_is_used_and_none_is_made():
    objects = render(VARIANTS["own-secret"])
    assert "Secret" not in {kind for kind, _ in objects}
    volumes = [volume for pod in pods(objects) for volume in pod["spec"]["volumes"] if "secret" in volume]
    assert {volume["secret"]["secretName"] for volume in volumes} == {"mine"}


def test_each_service_reaches_one_pod_and_only_the_inner_ones_are_scraped():
    objects = render(EVERYTHING)
    scraped = objects["ServiceMonitor", "hetric"]["spec"]["selector"]["matchLabels"]
    for shard in ("hetric", "hetric-east"):
        for name, ports in ((shard, [50051, 9464]), (f"{shard}-external", [50051])):
            service = objects["Service", name]
            wanted = service["spec"]["selector"].items()
            reached = [pod for pod in pods(objects) if wanted <= pod["metadata"]["labels"].items()]
            assert reached == [controller_pod(objects, shard)]
            assert [port["port"] for port in service["spec"]["ports"]] == ports
            assert (scraped.items() <= service["metadata"]["labels"].items()) == (name == shard)


def test_a_changed_network_restarts_its_own_shard_alone():
    before, after = render(EVERYTHING), render(EVERYTHING | {"networks": [{"name": "lab", "seed": 2, "uplink": {}}]})
    assert controller_pod(before) != controller_pod(after)
    assert controller_pod(before, "hetric-east") == controller_pod(after, "hetric-east")


def test_the_test_pods_dial_their_shards_service_unless_given_an_address():
    objects = render({"shards": {"east": {}}, "clientAddress": "[2001:db8::7]:30051"})
    for name, address in (("hetric", "[2001:db8::7]:30051"), ("hetric-east", "[$(HETRIC_EAST_SERVICE_HOST)]:50051")):
        (container,) = objects["Pod", f"{name}-test"]["spec"]["containers"]
        assert {"name": "HETRIC_CONTROLLER", "value": address} in container["env"]
        assert {"name": "HETRIC_SERVER_NAME", "value": f"{name}.ran.svc"} in container["env"]


@pytest.mark.parametrize(
    ("security", "key"),
    [
        ({}, "metrics-token"),
        ({"existingSecret": "mine"}, "station-token"),
        ({"existingSecret": "mine", "metricsTokenKey": "scrape"}, "scrape"),
        ({"openMetrics": True}, None),
        ({"enabled": False}, None),
    ],
)
def test_probes_and_prometheus_speak_as_the_metrics_port_does(security, key):
    objects = render({"security": security, "serviceMonitor": {"enabled": True}})
    (endpoint,) = objects["ServiceMonitor", "hetric"]["spec"]["endpoints"]
    (container,) = controller_pod(objects)["spec"]["containers"]
    assert endpoint.get("authorization", {}).get("credentials", {}).get("key") == key
    assert container["livenessProbe"]["httpGet"]["scheme"].lower() == endpoint.get("scheme", "http")
    assert any(each.startswith("--insecure") for each in container["args"]) == (key is None)
    assert not key or any(each.endswith(f"token-file=/etc/hetric/secret/{key}") for each in container["args"])


def test_a_policy_with_no_peers_lets_in_only_the_release():
    (rule,) = render({"networkPolicy": {"enabled": True}})["NetworkPolicy", "hetric"]["spec"]["ingress"]
    own = {"app.kubernetes.io/name": "hetric", "app.kubernetes.io/instance": "hetric"}
    assert rule == {"ports": [{"port": 50051}], "from": [{"podSelector": {"matchLabels": own}}]}


def test_the_dashboard_arrives_whole():
    (text,) = render(EVERYTHING)["ConfigMap", "hetric.dashboard"]["data"].values()
    assert json.loads(text) == json.loads((CHART / "files" / "hetric-dashboard.json").read_bytes())


@pytest.mark.parametrize("release", ["r" * 53, "5g.lab"])
def test_any_release_name_gives_valid_object_names(release):
    objects = render({"shards": {"s" * 11: {}}, "external": {"enabled": True}}, release)
    for kind, longest in (("StatefulSet", 52), ("Service", 63)):
        names = [name for each, name in objects if each == kind]
        assert all(len(name) <= longest and name[0].isalpha() and "." not in name for name in names)


def test_names_and_numbers_reach_the_server_as_given(tmp_path):
    names = [
        "{{ .Release.Name }}",
        "$(HOME)",
        "../a/b",
        "no",
        "1e3",
        "007",
        "null",
        "- a: 'b' # \"c\"",
        "東京 📡",
        "a " * 60,
    ]
    settings = {"seed": 2**53 - 1, "pricing": {"leader_temperature": 1e-9}}
    uplink = {"buffer_bytes": 4_000_000_000, "joint_wait_slots": None}
    networks = [{"name": name, "uplink": uplink | {"cells": [{"name": name}]}, **settings} for name in names]
    emulators = [{"name": "e", "scenario": "light", "network": "$(HOME)"}]
    objects = render({"networks": networks, "emulators": emulators})
    for at, network in enumerate(networks):
        (tmp_path / "file.yaml").write_text(objects["ConfigMap", "hetric.networks"]["data"][f"{at}.yaml"], "utf-8")
        assert load_model(tmp_path / "file.yaml", NetworkFile) == NetworkFile.model_validate(network)
    (emulator,) = objects["Deployment", "hetric-emulator-e"]["spec"]["template"]["spec"]["containers"]
    assert "--network=$$(HOME)" in emulator["args"]


def test_a_server_with_the_rendered_secret_answers_to_every_name_and_needs_a_token(tmp_path):
    objects = render(EVERYTHING)
    for key, value in objects["Secret", "hetric"]["data"].items():
        (tmp_path / key).write_bytes(base64.b64decode(value))
    arguments = controller_pod(objects)["spec"]["containers"][0]["args"]
    secrets = [each.replace("/etc/hetric/secret", str(tmp_path)) for each in arguments if "/secret/" in each]
    stations = objects["ConfigMap", "hetric.networks"]["data"]["stations.yaml"]
    (tmp_path / "stations.yaml").write_text(stations.replace("/etc/hetric/secret", str(tmp_path)), "utf-8")
    with Server(tmp_path, *secrets, f"--stations={tmp_path}/stations.yaml", listen="127.0.0.1:0") as server:
        for name in (None, "localhost", "hetric.ran.svc", "hetric-east.ran.svc", "ric.example.org", "192.0.2.7"):
            files = {"ca_file": tmp_path / "ca.crt", "token_file": tmp_path / "admin-token"}
            with hetric.Client(server.address, server_name=name, **files) as client:
                assert client.networks() == []
        with (
            hetric.Client(server.address, ca_file=tmp_path / "ca.crt") as client,
            pytest.raises(hetric.Unauthenticated),
        ):
            client.networks()
        with hetric.Client(server.address, **files) as client:
            for name in ("lab", "roof"):
                client.configure(name, {"pricing": {}})
        bracketed = server.address.replace("127.0.0.1", "[127.0.0.1]")
        with hetric.Client(bracketed, **files | {"token_file": tmp_path / "station-token-east"}) as client:
            assert client.get("roof").name == "roof"
            with pytest.raises(hetric.PermissionDenied):
                client.get("lab")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 2}, "replicas"),
        ({"networks": [{"name": "lab", "uplink": {"slot_sm": 1}}]}, "slot_sm"),
        ({"networks": [{"name": "lab", "uplink": {"slot_ms": 0}}]}, "slot_ms"),
        ({"networks": [{"name": "a\nb"}]}, "name"),
        ({"networks": [{"name": "lab"}], "shards": {"b": {"networks": [{"name": "lab"}]}}}, '"lab" is declared twice'),
        ({"shards": {"main": {}}}, "shards.main"),
        ({"shards": {"Roof_1": {}}}, "Roof_1"),
        ({"security": {"ipAddresses": ["lab"]}}, "ipAddresses"),
        ({"emulators": [{"name": "e", "scenario": "light", "shard": "west"}]}, "no shard named west"),
        ({"emulators": [{"name": "e", "scenario": "light"}] * 2}, "two are named e"),
        ({"external": {"enabled": True, "sourceRanges": ["192.0.2.0/24"]}}, "only a LoadBalancer"),
        ({"networkPolicy": {"enabled": True}, "serviceMonitor": {"enabled": True}}, "networkPolicy.scrapers"),
        ({"prometheusRule": {"enabled": True, "disabled": ["Delay"]}}, "no alert named Delay"),
        ({"prometheusRule": {"enabled": True, "thresholds": {"HetricPolicyFaults": 1}}}, "has no threshold"),
    ],
)
def test_bad_values_are_refused_with_the_cause(values, cause):
    done = helm("template", "hetric", values=values)
    assert done.returncode != 0
    assert cause in done.stderr
