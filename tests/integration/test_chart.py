"""The Helm chart on a real kube-apiserver. No kubelet runs there, so `simulate_pod` replaces it."""

import base64
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
import yaml

from aggregator import __version__
from tests.builders.crds import DEMO_DIRECTORY, REPOSITORY_ROOT, make_crd
from tests.harness import tools
from tests.harness.access import build_bearer_header, restrict_discovery, write_self_signed_certificate
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import fetch, find_free_ports, wait_until
from tests.harness.kubectl import run_kubectl, write_kubeconfig
from tests.harness.product import Server

CHART_DIRECTORY = REPOSITORY_ROOT / "helm"
RELEASE_KINDS = "deployment,service,serviceaccount,secret,pdb,ingress,networkpolicy,hpa,clusterrole,clusterrolebinding"
OPTIONAL_SETTINGS = [
    "--set=ingress.enabled=true,ingress.host=crds.example.com,ingress.className=edge,ingress.tlsSecret=edge",
    "--set=networkPolicy.enabled=true,networkPolicy.egress[0].ports[0].port=6443,autoscaling.enabled=true",
    "--set=podLabels.team=a,podAnnotations.a=b,nodeSelector.pool=a,priorityClassName=high,imagePullSecrets[0].name=a",
    "--set=extraVolumes[0].name=a,extraVolumes[0].configMap.name=a,extraArgs[0]=/crds,log.requests=true",
    "--set=extraVolumeMounts[0].name=a,extraVolumeMounts[0].mountPath=/crds,extraEnv[0].name=A,extraEnv[0].value=b",
]
# The Kubernetes client reads a pod's credentials from a fixed path that is not writable in a test.
POD_ENTRYPOINT = """#!{python}
from kubernetes.config import incluster_config
from aggregator.cli import main
incluster_config.SERVICE_TOKEN_FILENAME, incluster_config.SERVICE_CERT_FILENAME = {token!r}, {ca!r}
main()
"""


@pytest.fixture(scope="module")
def cluster(api_server):
    api_server.create(DEMO_DIRECTORY)
    # The chart's RBAC rules must be sufficient. Only the ServiceAccount used in NOTES.txt is granted discovery.
    restrict_discovery(api_server)
    api_server.kubectl("delete", "clusterrolebinding", "system:public-info-viewer")
    return api_server


@pytest.fixture
def namespace(cluster, request):
    name = re.sub(r"[^a-z]+", "-", request.node.name)[:50].strip("-")
    cluster.kubectl("create", "namespace", name)
    cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/warn=restricted")
    cluster.kubectl("create", "serviceaccount", "default", "--namespace", name)  # normally created by a controller
    cluster.kubectl(
        "create", "clusterrolebinding", name, "--clusterrole=system:discovery", f"--serviceaccount={name}:default"
    )
    return name


@pytest.fixture
def run_helm(cluster, namespace, tmp_path):
    def run_command(*arguments, check=True):
        command = [tools.install_helm(), "--kubeconfig", cluster.kubeconfig, "--namespace", namespace, *arguments]
        process = subprocess.run(command, capture_output=True, text=True, env={"HOME": tmp_path}, check=False)
        if check:
            assert process.returncode == 0, process.stdout + process.stderr
            assert process.stderr == "", process.stdout
            assert "warning" not in process.stdout.lower()
        return process

    cluster.kubeconfig.chmod(0o600)
    return run_command


def get_release_objects(cluster, namespace):
    """Return the release's objects by kind."""
    arguments = [
        "get",
        RELEASE_KINDS,
        "--namespace",
        namespace,
        "--selector=app.kubernetes.io/instance=crd-openapi",
        "-ojson",
    ]
    items = json.loads(cluster.kubectl(*arguments).stdout)["items"]
    return {
        item["kind"]: item for item in items if namespace in item["metadata"].get("namespace", item["metadata"]["name"])
    }


@contextmanager
def simulate_pod(cluster, namespace, directory):
    """Run the Deployment's container as a process with its arguments, Secret and token. Only the mount path differs."""
    spec = get_release_objects(cluster, namespace)["Deployment"]["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    subcommand, *arguments = container["args"]
    assert subcommand == "serve"
    for mount, volume in zip(container.get("volumeMounts", ()), spec.get("volumes", ()), strict=True):
        secret = cluster.request(f"/api/v1/namespaces/{namespace}/secrets/{volume['secret']['secretName']}").json
        for name, content in secret["data"].items():
            (directory / name).write_bytes(base64.b64decode(content))
        arguments = [argument.replace(mount["mountPath"], str(directory)) for argument in arguments]
    token = cluster.kubectl("create", "token", spec["serviceAccountName"], "--namespace", namespace).stdout.strip()
    (directory / "token").write_text(token)
    command = directory / "entrypoint"
    command.write_text(POD_ENTRYPOINT.format(python=sys.executable, token=str(directory / "token"), ca=str(cluster.ca)))
    command.chmod(0o755)
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster.port)}
    with Server(*arguments, bind=None, command=command, env=env, ca=directory / "ca.crt") as server:
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in (container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")):
            url = f"{probe['scheme'].lower()}://127.0.0.1:{ports[probe['port']]}{probe['path']}"
            assert fetch(url, ca=server.ca).status == 200
        yield server, token
        assert {json.loads(line)["level"] for line in server.log.splitlines()} == {"info"}


def run_notes_commands(notes, cluster, directory):
    """Run the commands in `notes` and return stdout. Skip port-forward: the server already listens on that port."""
    script = "\n".join(
        line
        for line in notes.partition("NOTES:")[2].splitlines()
        if line.startswith("  ") and "port-forward" not in line
    )
    env = {
        "HOME": directory,
        "KUBECONFIG": cluster.kubeconfig,
        "PATH": f"{tools.install_kubectl().parent}:{os.defpath}",
    }
    process = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, cwd=directory, env=env, check=False)
    assert process.returncode == 0
    assert process.stderr == ""
    return process.stdout


def test_install_use_upgrade_and_uninstall(cluster, namespace, run_helm, tmp_path):
    run_helm("lint", "--strict", CHART_DIRECTORY)
    run_helm("lint", "--strict", CHART_DIRECTORY, *OPTIONAL_SETTINGS, "--set=serviceMonitor.enabled=true")
    notes = run_helm("install", "crd-openapi", CHART_DIRECTORY, f"--set=listen.port={find_free_ports(1)[0]}").stdout
    installed_objects = get_release_objects(cluster, namespace)
    assert installed_objects["Deployment"]["spec"]["replicas"] == 2
    assert installed_objects["PodDisruptionBudget"]["spec"]["maxUnavailable"] == 1
    image = installed_objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]["image"]
    assert image == f"crd-openapi-aggregator:{__version__}"

    with simulate_pod(cluster, namespace, tmp_path) as (server, token):
        assert run_notes_commands(notes, cluster, tmp_path) == cluster.kubectl("explain", "deployment.spec").stdout
        assert server.get("/openapi/v3").status == 401
        kubeconfig = write_kubeconfig(tmp_path / "user", server.url, server.ca, token="admin")
        cluster.apply(make_crd())
        wait_until(lambda: "size\t<integer>" in run_kubectl("explain", "widgets.spec", kubeconfig=kubeconfig).stdout)

    crd_path = next(
        f"{CRDS_PATH}/{name}"
        for name in re.findall(r"/(telescopes\S+)", cluster.kubectl("get", "crd", "-oname").stdout)
    )
    secrets_path = f"/api/v1/namespaces/{namespace}/secrets"
    forbidden_requests = [("POST", CRDS_PATH), ("DELETE", CRDS_PATH), ("PUT", f"{crd_path}/status")]
    forbidden_requests += [(method, crd_path) for method in ("PUT", "PATCH", "DELETE")]
    forbidden_requests += [
        ("GET", path) for path in ("/api/v1/secrets", secrets_path, f"{secrets_path}/crd-openapi-tls", "/api/v1/pods")
    ]
    for method, path in forbidden_requests:
        assert cluster.request(path, method, headers=build_bearer_header(token)).status == 403, (method, path)

    run_helm("upgrade", "crd-openapi", CHART_DIRECTORY, *OPTIONAL_SETTINGS)
    upgraded_objects = get_release_objects(cluster, namespace)
    assert upgraded_objects.keys() - installed_objects.keys() == {"Ingress", "NetworkPolicy", "HorizontalPodAutoscaler"}
    assert upgraded_objects["Secret"]["data"] == installed_objects["Secret"]["data"]
    run_helm("upgrade", "crd-openapi", CHART_DIRECTORY, "--set=tls.extraNames={crds.example.com}")
    assert get_release_objects(cluster, namespace)["Secret"]["data"] != installed_objects["Secret"]["data"]
    run_helm("uninstall", "crd-openapi")
    assert get_release_objects(cluster, namespace) == {}


def test_pod_security_violation_warns(run_helm):
    process = run_helm(
        "install", "crd-openapi", CHART_DIRECTORY, "--set=securityContext.allowPrivilegeEscalation=true", check=False
    )
    assert "would violate PodSecurity" in process.stderr


def test_existing_tls_secret_is_used(cluster, namespace, run_helm, tmp_path):
    certificate, key = write_self_signed_certificate(tmp_path, "given")
    file_options = [
        f"--from-file={name}={path}"
        for name, path in [("tls.crt", certificate), ("ca.crt", certificate), ("tls.key", key)]
    ]
    cluster.kubectl("create", "secret", "generic", "given", "--namespace", namespace, *file_options)
    run_helm(
        "install", "crd-openapi", CHART_DIRECTORY, f"--set=listen.port={find_free_ports(1)[0]},tls.existingSecret=given"
    )
    assert "Secret" not in get_release_objects(cluster, namespace)
    with simulate_pod(cluster, namespace, tmp_path) as (server, _):
        assert fetch(f"{server.url}/version", headers=build_bearer_header("admin"), ca=certificate).status == 200


def test_gateway_mode_without_auth_or_tls(cluster, namespace, run_helm, tmp_path):
    settings = f"--set=listen.port={find_free_ports(1)[0]},auth=none,tls.enabled=false,builtins=false"
    notes = run_helm("install", "crd-openapi", CHART_DIRECTORY, settings).stdout
    assert "reviews" not in json.dumps(get_release_objects(cluster, namespace)["ClusterRole"]["rules"])
    with simulate_pod(cluster, namespace, tmp_path):
        output = run_notes_commands(notes, cluster, tmp_path)
    assert "telescopes" in output
    assert "deployments" not in output


@pytest.mark.parametrize(
    "invalid_setting",
    [
        "replicas=3",
        "tls.existingSecrets=a",
        "auth=off",
        "ingress.enabled=true",
        "log.format=null",
        "podDisruptionBudget.maxUnavailable=null",
    ],
)
def test_invalid_values_are_rejected(invalid_setting):
    process = subprocess.run(
        [tools.install_helm(), "template", CHART_DIRECTORY, "--set", invalid_setting],
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode != 0
    assert invalid_setting.partition("=")[0].rpartition(".")[2] in process.stderr


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("null", "DNS:localhost, IP Address:127.0.0.1"),
        ("{a.example.com}", "DNS:a.example.com"),
        ("{192.0.2.1}", "IP Address:192.0.2.1"),
        ("{2001:db8::1}", "IP Address:2001:DB8:0:0:0:0:0:1"),
    ],
)
def test_certificate_contains_extra_names(names, expected):
    helm_command = [
        tools.install_helm(),
        "template",
        CHART_DIRECTORY,
        f"--set=tls.extraNames={names}",
        "-s",
        "templates/certificate.yaml",
    ]
    certificate = base64.b64decode(yaml.safe_load(subprocess.check_output(helm_command))["data"]["tls.crt"])
    openssl_command = [tools.install_openssl(), "x509", "-noout", "-ext", "subjectAltName"]
    assert expected in subprocess.check_output(openssl_command, input=certificate).decode()


def test_service_monitor_is_valid_for_its_crd(cluster, run_helm, corpus):
    (crd,) = corpus("operators").rglob("*servicemonitors*")
    cluster.create(crd)
    for extra_options in ([], ["--set=serviceMonitor.tokenSecret=a,serviceMonitor.labels.a=b,tls.enabled=false"]):
        template_options = ["--set=serviceMonitor.enabled=true", "--show-only=templates/servicemonitor.yaml"]
        monitor = run_helm("template", "crd-openapi", CHART_DIRECTORY, *template_options, *extra_options).stdout
        assert yaml.safe_load(monitor)["spec"]["endpoints"][0]["path"] == "/metrics"
        assert cluster.kubectl("create", "--dry-run=server", "--validate=strict", "-f-", stdin=monitor).stderr == ""
