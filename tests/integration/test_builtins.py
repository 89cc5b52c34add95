"""A cluster's built-in APIs: behind a real nginx proxy, from an exported base, and with CRD files as previews."""

import json
import subprocess
import time
from urllib.parse import urljoin

import pytest

from tests.builders.crds import DEMO_DIRECTORY, build_spec_root, make_crd
from tests.harness import tools
from tests.harness.comparison import assert_parity
from tests.harness.http import fetch, find_free_ports, wait_until
from tests.harness.kubectl import run_kubectl, write_kubeconfig
from tests.harness.nginx import run_nginx_proxy
from tests.harness.product import Server, run_cli
from tests.harness.v2_only_api import GROUP, THINGS_PATH, run_v2_only_api
from tests.harness.views import AGGREGATED_HEADERS, fetch_all_documents, find_dangling_refs


def build_deployment(name, image):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "main", "image": image}]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def build_telescope(name, aperture):
    spec = {"apertureMillimetres": aperture}
    return {"apiVersion": "observatory.example.com/v1", "kind": "Telescope", "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="module")
def server(api_server):
    api_server.create(DEMO_DIRECTORY)
    with Server("--kubeconfig", api_server.kubeconfig) as server:
        yield server


@pytest.fixture(scope="module")
def base_directory(api_server, server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("base")
    assert (
        run_cli("export", "--kubeconfig", api_server.kubeconfig, "--format=v3", "--output", directory).returncode == 0
    )
    return directory


@pytest.fixture(scope="module")
def authenticated_server(api_server, server):
    with Server("--kubeconfig", api_server.kubeconfig, "--auth=kubernetes") as running_server:
        yield running_server


@pytest.fixture(scope="module")
def proxy(api_server, authenticated_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("nginx")
    with run_nginx_proxy(api_server, authenticated_server.url.rpartition(":")[2], directory) as url:
        yield url, directory / "access.log"


@pytest.fixture(params=["down", "loading", "failing"])
def unavailable_port(request, api_server, tmp_path):
    """Yield the port of a crd-openapi server that cannot serve documents."""
    if request.param == "down":
        yield find_free_ports(1)[0]
        return
    # This user may neither list CRDs nor review tokens.
    kubeconfig = str(write_kubeconfig(tmp_path / "powerless", api_server.url, api_server.ca, token="bob"))
    if request.param == "loading":
        unavailable_server = Server("--kubeconfig", kubeconfig, ready=False)
    else:
        unavailable_server = Server("--demo", "--auth=kubernetes", env={"KUBECONFIG": kubeconfig})
    with unavailable_server:
        yield unavailable_server.url.rpartition(":")[2]


def test_nginx_falls_back_to_api_server(api_server, server, unavailable_port, tmp_path):
    admin_headers = {"Authorization": f"Bearer {api_server.token}"}
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: sample, version: 1.0.0}")
    (chart / "templates" / "telescope.yaml").write_text(json.dumps(build_telescope("{{ .Release.Name }}-helm", 100)))
    with run_nginx_proxy(api_server, unavailable_port, tmp_path) as url:
        for prefix in ("", "/k8s"):
            start_time = time.monotonic()
            index = fetch(f"{url}{prefix}/openapi/v3", headers=admin_headers, ca=api_server.ca).json
            assert time.monotonic() - start_time < 5
            assert index == api_server.request("/openapi/v3").json
            stale_url = f"{url}{prefix}/openapi/v3/apis/apps/v1?hash=OLD"
            redirect_url = urljoin(
                stale_url, fetch(stale_url, headers=admin_headers, ca=api_server.ca).headers["Location"]
            )
            assert redirect_url == url + prefix + index["paths"]["apis/apps/v1"]["serverRelativeURL"]

            name = f"fallback{unavailable_port}-{len(prefix)}"
            kubeconfig = write_kubeconfig(tmp_path / "config", url + prefix, api_server.ca, token=api_server.token)
            run_kubectl("apply", "--filename=-", kubeconfig=kubeconfig, stdin=json.dumps(build_telescope(name, 100)))
            helm_command = [tools.install_helm(), "install", name, chart, "--kubeconfig", kubeconfig]
            subprocess.run(helm_command, env={"HOME": str(tmp_path)}, check=True)
            get_process = api_server.kubectl("get", "tel", name, f"{name}-helm", "-ojsonpath={..apertureMillimetres}")
            assert get_process.stdout == "100 100"


@pytest.mark.parametrize("prefix", ["", "/k8s"])
def test_kubectl_works_through_nginx(api_server, server, proxy, tmp_path, prefix):
    url, access_log = proxy
    kubeconfig = write_kubeconfig(tmp_path / "config", url + prefix, api_server.ca, token=api_server.token)
    for field in ("pods.spec.containers.ports", "telescopes.spec"):
        for output in ("plaintext", "plaintext-openapiv2"):
            arguments = ("explain", field, f"--output={output}")
            assert run_kubectl(*arguments, kubeconfig=kubeconfig).stdout == api_server.kubectl(*arguments).stdout
    name = f"via{len(prefix)}"
    for manifests, expected_action in (
        ([build_deployment(name, "one"), build_telescope(name, 100)], "created"),
        ([build_deployment(name, "two"), build_telescope(name, 200)], "configured"),
    ):
        apply_process = run_kubectl(
            "apply", "--filename=-", kubeconfig=kubeconfig, stdin="".join(map(json.dumps, manifests))
        )
        assert apply_process.stdout.count(expected_action) == 2
        assert apply_process.stderr == ""
    get_process = api_server.kubectl(
        "get", f"deploy/{name}", f"tel/{name}", "-ojsonpath={..image} {..apertureMillimetres}"
    )
    assert get_process.stdout == "two 200"

    hashed_url = server.get("/openapi/v3").json["paths"]["apis/apps/v1"]["serverRelativeURL"]
    assert f"GET {prefix}{hashed_url}" in access_log.read_text()
    admin_headers = {"Authorization": f"Bearer {api_server.token}"}
    stale_url = f"{url}{prefix}/openapi/v3/apis/apps/v1?hash=OLD"
    assert (
        urljoin(stale_url, fetch(stale_url, headers=admin_headers, ca=api_server.ca).headers["Location"])
        == url + prefix + hashed_url
    )


def test_builtins_match_api_server(api_server, server):
    assert assert_parity(api_server, server, builtins=True) > 20
    arguments = ("api-resources", "--output=wide")
    assert sorted(server.kubectl(*arguments).stdout.splitlines()) == sorted(
        api_server.kubectl(*arguments).stdout.splitlines()
    )
    assert server.get("/version").json == api_server.request("/version").json
    shared_parameters = server.get("/openapi/v2").json["parameters"]
    assert shared_parameters.items() <= api_server.request("/openapi/v2").json["parameters"].items()


def test_aggregated_discovery_of_builtins_matches_api_server(api_server, server):
    for root in ("/api", "/apis"):
        assert server.get(root, AGGREGATED_HEADERS).json == api_server.request(root, headers=AGGREGATED_HEADERS).json


def test_base_serves_identical_documents_without_cluster(server, base_directory):
    with Server("--demo", "--base", base_directory) as offline_server:
        assert fetch_all_documents(offline_server) == fetch_all_documents(server)


def test_base_accepts_kubernetes_repository_layout(api_server, base_directory, tmp_path):
    for file in base_directory.glob("api*/**/*.json"):
        document = json.loads(file.read_bytes())
        document["info"]["version"] = "unversioned"
        name = "__".join(file.relative_to(base_directory).with_suffix("").parts)
        (tmp_path / f"{name}_openapi.json").write_text(json.dumps(document))
    (tmp_path / "version_openapi.json").write_text("{}")

    def list_resources(target_server):
        rows = json.loads(target_server.kubectl("api-resources", "--output=json").stdout)["resources"]
        return {
            (row.get("group"), row.get("version"), row["name"], row["kind"], row["namespaced"], *sorted(row["verbs"]))
            for row in rows
        }

    with Server("--demo", "--base", tmp_path) as offline_server:
        assert list_resources(offline_server) == list_resources(api_server)
        assert offline_server.get("/version").json["minor"] == api_server.request("/version").json["minor"]
        assert "containerPort" in offline_server.kubectl("explain", "pods.spec.containers.ports").stdout


def test_filter_includes_definitions_referenced_by_builtin_kinds(server):
    document = server.get("/openapi/v2?kind=Deployment&kind=Station").json
    assert find_dangling_refs(document) == []
    assert {"io.k8s.api.core.v1.PodSpec", "com.example.weather.v1alpha1.Station"} <= document["definitions"].keys()
    assert "io.k8s.api.apps.v1.DaemonSet" not in document["definitions"]
    assert "/apis/apps/v1/namespaces/{namespace}/deployments/{name}/scale" in document["paths"]


def test_files_override_cluster_crds_but_not_builtin_group_versions(api_server, server, tmp_path):
    changed_crd = make_crd("Telescope", "observatory.example.com", build_spec_root(preview={"type": "string"}))
    colliding_crd = make_crd("ObjectMeta", "meta.apis.pkg.apimachinery.k8s.io")
    (tmp_path / "crds.json").write_text(json.dumps([changed_crd, colliding_crd, make_crd("Mesh", "networking.k8s.io")]))
    with Server("--kubeconfig", api_server.kubeconfig, tmp_path) as preview_server:
        assert "preview" in preview_server.kubectl("explain", "telescopes.spec").stdout
        assert "meshs.networking.k8s.io: networking.k8s.io/v1 is a built-in API" in preview_server.log
        for path in ("/openapi/v3/apis/networking.k8s.io/v1", "/apis/networking.k8s.io/v1"):
            assert preview_server.get(path).content == server.get(path).content
        name = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"
        actual, expected = (
            target_server.get("/openapi/v2").json["definitions"] for target_server in (preview_server, server)
        )
        assert actual[name] == expected[name]
        assert "spec" in actual[f"{name}_crd"]["properties"]


def test_unavailable_aggregated_api_does_not_change_documents(api_server, server):
    documents_before = fetch_all_documents(server)
    spec = {"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec["service"] = {"name": "absent", "namespace": "default"}  # the Service does not exist, so no connection is made
    service = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "spec": spec}
    api_server.kubectl(
        "create", "--filename=-", stdin=json.dumps(service | {"metadata": {"name": "v1.down.example.com"}})
    )
    wait_until(lambda: "apis/down.example.com/v1: the cluster cannot reach this API" in server.log)
    assert fetch_all_documents(server) == documents_before


def test_v2_only_aggregated_api_publishes_only_its_own_paths(api_server, tmp_path):
    with run_v2_only_api(api_server, tmp_path):
        wait_until(lambda: api_server.request(f"/openapi/v3/apis/{GROUP}/v1").status == 200)
        converted_paths = api_server.request(f"/openapi/v3/apis/{GROUP}/v1").json["paths"]
        assert converted_paths.keys() == {"/apis/", "/version/", THINGS_PATH}
        wait_until(lambda: b'"things"' in api_server.request("/apis", headers=AGGREGATED_HEADERS).content)
        with Server("--kubeconfig", api_server.kubeconfig) as server:
            assert server.get(f"/openapi/v3/apis/{GROUP}/v1").json["paths"] == {
                THINGS_PATH: converted_paths[THINGS_PATH]
            }
            assert "weight" in server.kubectl("explain", "things.part", "--output=plaintext-openapiv2").stdout
            assert "/version/" not in server.get("/openapi/v2").json["paths"]
