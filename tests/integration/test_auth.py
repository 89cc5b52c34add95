"""Authentication and authorization, delegated to a real kube-apiserver."""

import json
import re

import pytest
from prometheus_client import CollectorRegistry

from aggregator.catalog.store import Catalog
from aggregator.catalog.updater import CatalogUpdater
from aggregator.kubeclient.connection import ClusterClient
from aggregator.registry.lister import CrdLister
from aggregator.registry.source import RegistrySource
from aggregator.server.context import ServerContext
from aggregator.server.flask_app import create_app
from aggregator.server.reviews import AccessReviewer
from aggregator.server.routes.crds import add_routes
from aggregator.server.routes.crds.access import CrdApi, require_crd_permission
from tests.builders.crds import DEMO_DIRECTORY, make_crd
from tests.harness.access import (
    Account,
    build_bearer_header,
    build_crd_policy_rule,
    build_url_policy_rule,
    restrict_discovery,
    write_self_signed_certificate,
)
from tests.harness.api_server import CRDS_PATH, ApiServer
from tests.harness.http import wait_until
from tests.harness.kubectl import run_kubectl, write_kubeconfig
from tests.harness.metrics import scrape_metrics
from tests.harness.product import Server, run_cli

ALL_INTERFACES = "0.0.0.0:0"
PROBE_PATHS = {"/livez", "/healthz", "/readyz"}
REVIEW_POLICY_RULE = {
    "apiGroups": ["authentication.k8s.io", "authorization.k8s.io"],
    "resources": ["tokenreviews", "subjectaccessreviews"],
    "verbs": ["create"],
}


@pytest.fixture(scope="module")
def cluster(api_server):
    api_server.create(DEMO_DIRECTORY)
    restrict_discovery(api_server)
    return api_server


@pytest.fixture(scope="module")
def reader(cluster):
    return Account(cluster, "reader", build_url_policy_rule("/openapi"))


@pytest.fixture(scope="module")
def server(cluster, tmp_path_factory):
    """Start a server without --auth, which defaults to kubernetes for a cluster source on a non-loopback address."""
    directory = tmp_path_factory.mktemp("served")
    certificate, key = write_self_signed_certificate(directory)
    arguments = ["--kubeconfig", cluster.kubeconfig, "--registry", directory / "registry"]
    arguments += ["--tls-cert", certificate, "--tls-key", key, "--access-log", "--log-level=debug", "--log-format=json"]
    with Server(*arguments, bind=ALL_INTERFACES, ca=certificate) as server:
        yield server


def build_app(registry_directory=None, **context_fields):
    catalog = Catalog()
    app = create_app(ServerContext(CatalogUpdater(catalog), **context_fields))
    if registry_directory:
        add_routes(app, CrdApi(CrdLister(catalog, RegistrySource(registry_directory, catalog))))
    return app


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """Return (method, path) for every route except the probes, followed by requests that match no route."""
    rules = list(build_app(tmp_path_factory.mktemp("registry")).url_map.iter_rules())
    assert {rule.rule for rule in rules} >= PROBE_PATHS | {"/openapi/v2", "/lint/openapi/v2", "/metrics", CRDS_PATH}
    matched_routes = {
        (method, re.sub(r"<any\(['\"]?(\w+)[^>]*>|<[^>]+>", lambda match: match[1] or "v1", rule.rule))
        for rule in rules
        for method in rule.methods
        if rule.rule not in PROBE_PATHS
    }
    unmatched_paths = [
        "/",
        "/nowhere",
        "/docs",
        "/metrics/",
        "//metrics",
        "/livez/../openapi/v2",
        "/readyz/x",
        "/lint/livez",
    ]
    return [*sorted(matched_routes), *(("GET", path) for path in unmatched_paths), ("DELETE", "/openapi/v2")]


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [({}, 401), (build_bearer_header("nobody-has-this"), 401), (build_bearer_header("bob"), 403)],
    ids=["no token", "bad token", "no permission"],
)
def test_every_route_requires_authorization(server, routes, headers, expected_status):
    for method, path in routes:
        if method == "GET":
            # This also caches a response, which must not be replayed to an unauthorized caller.
            assert server.get(path, build_bearer_header("admin")).status not in (401, 403), path
        response = server.get(path, headers, method)
        assert response.status == expected_status, (method, path)
        assert method == "HEAD" or (response.json["kind"], response.json["code"]) == ("Status", expected_status)


def test_probes_need_no_authentication(server):
    assert [server.get(path).status for path in PROBE_PATHS] == [200, 200, 200]


@pytest.mark.parametrize(
    "value", ["", "Bearer", "Bearer  ", "Basic YWRtaW46YWRtaW4=", "admin", "Bearer admin x", "Bearer \xe9"]
)
def test_malformed_authorization_header_returns_401(server, value):
    response = server.get("/openapi/v3", {"Authorization": value})
    assert response.status == 401
    assert response.headers["WWW-Authenticate"] == "Bearer"


def test_kubectl_authenticates_with_token(cluster, server, reader, tmp_path):
    def run_explain(token):
        kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", server.url, server.ca, token=token)
        return run_kubectl("explain", "telescopes.spec", kubeconfig=kubeconfig, check=False)

    assert run_explain(reader.token).stdout == cluster.kubectl("explain", "telescopes.spec").stdout
    expected_error = cluster.kubectl("--token=bob", "explain", "telescopes.spec", check=False).stderr.splitlines()[-1]
    assert "Forbidden" in expected_error
    assert run_explain("bob").stderr.splitlines()[-1] == expected_error


def test_metrics_path_is_authorized_separately(cluster, server, reader):
    scraper = Account(cluster, "scraper", build_url_policy_rule("/metrics"))
    for path, allowed_account, denied_account in [
        ("/metrics", scraper, reader),
        ("/metrics/", scraper, reader),
        ("/apis", reader, scraper),
    ]:
        assert server.get(path, allowed_account.headers).status == 200
        assert server.get(path, denied_account.headers).status == 403


def test_group_permission_grants_access(cluster, server):
    cluster.kubectl("create", "namespace", "team")
    cluster.kubectl("create", "serviceaccount", "member", "--namespace=team")
    cluster.kubectl(
        "create", "clusterrolebinding", "team", "--clusterrole=system:discovery", "--group=system:serviceaccounts:team"
    )
    token = cluster.kubectl("create", "token", "member", "--namespace=team").stdout.strip()
    assert server.get("/openapi/v3", build_bearer_header(token)).status == 200


def test_cache_control_is_private(server, reader, routes):
    index = server.get("/openapi/v3", reader.headers).json
    hashed_url = index["paths"]["api/v1"]["serverRelativeURL"]
    assert "immutable" in server.get(hashed_url, reader.headers).headers["Cache-Control"]
    for path in [hashed_url, f"{hashed_url}0", *(path for method, path in routes if method == "GET")]:
        headers = server.get(path, reader.headers).headers
        assert "private" in headers["Cache-Control"], path
        assert "public" not in headers["Cache-Control"], path


def test_reviews_are_cached(cluster):
    reviewer = AccessReviewer(ClusterClient(str(cluster.kubeconfig)), metrics := CollectorRegistry())
    client = build_app(reviewer=reviewer).test_client()
    for _ in range(5):
        statuses = [
            client.get("/version", headers=build_bearer_header(token)).status_code for token in ("admin", "bob", "eve")
        ]
        assert statuses == [200, 403, 401]
    (counter,) = metrics.collect()
    assert {tuple(sample.labels.values()): sample.value for sample in counter.samples if "_total" in sample.name} == {
        ("TokenReview", "accepted"): 2,
        ("TokenReview", "refused"): 1,
        ("SubjectAccessReview", "accepted"): 1,
        ("SubjectAccessReview", "refused"): 1,
    }


def test_crd_permission_depends_on_verb_name_and_subresource(cluster):
    rules = [build_crd_policy_rule("create"), build_crd_policy_rule("delete", names=["a.io"])]
    rules += [
        build_crd_policy_rule("get", resource="customresourcedefinitions/status"),
        build_url_policy_rule("/openapi"),
    ]
    editor = Account(cluster, "editor", *rules)
    app = build_app(reviewer=AccessReviewer(ClusterClient(str(cluster.kubeconfig)), CollectorRegistry()))
    app.add_url_rule(
        "/try/<arguments>", "try", lambda arguments: require_crd_permission(*arguments.split(",")) or "done"
    )
    client = app.test_client()
    expected = {"create": 200, "delete,a.io": 200, "get,a.io,status": 200, "delete,b.io": 403, "get,a.io": 403}
    assert {
        arguments: client.get(f"/try/{arguments}", headers=editor.headers).status_code for arguments in expected
    } == expected
    assert client.get("/try/create", headers=editor.headers | {"Impersonate-User": "bob"}).status_code == 403
    process = run_kubectl(
        "delete",
        "--raw=/apis/apiextensions.k8s.io/v1/customresourcedefinitions/b.io",
        kubeconfig=editor.kubeconfig,
        check=False,
    )
    assert client.get("/try/delete,b.io", headers=editor.headers).json["message"] in process.stderr


def test_registry_requires_crd_permission(cluster, server, reader, routes, tmp_path):
    crd_routes = [(method, path) for method, path in routes if CRDS_PATH in path and method != "OPTIONS"]
    assert {method for method, _ in crd_routes} >= {"GET", "POST", "PUT", "PATCH", "DELETE"}
    for method, path in crd_routes:
        assert server.get(path, reader.headers, method).status == 403, (method, path)
    assert server.get(f"{CRDS_PATH}?watch=true", reader.headers).status == 403
    author = Account(cluster, "author", build_url_policy_rule("/openapi"), build_crd_policy_rule("create"))
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", server.url, server.ca, token=author.token)
    run_kubectl("create", "--filename=-", kubeconfig=kubeconfig, stdin=json.dumps(make_crd()))
    assert "size" in run_kubectl("explain", "widgets.spec", kubeconfig=kubeconfig).stdout
    assert (
        "cannot delete"
        in run_kubectl("delete", "crd", "widgets.example.com", kubeconfig=kubeconfig, check=False).stderr
    )


def test_tokens_are_not_logged(server, reader):
    secret = "s3cret-of-a-stranger"
    server.get(f"/version?access_token={secret}", reader.headers)
    server.get("/version", build_bearer_header(secret))
    assert server.get("/version", {f"Authorization Bearer {secret}": "x"}).status == 400
    assert server.get("/version", build_bearer_header(secret * 2000)).status == 431
    entries = [json.loads(line) for line in server.log.splitlines()]
    assert {"user": reader.user, "path": "/version", "status": 200}.items() <= next(
        entry for entry in reversed(entries) if entry.get("status") == 200
    ).items()
    assert secret not in server.log
    assert reader.token not in server.log


def test_file_sources_support_kubernetes_auth(cluster, reader):
    with Server("--demo", "--auth=kubernetes", env={"KUBECONFIG": str(cluster.kubeconfig)}) as server:
        assert server.get("/openapi/v3").status == 401
        assert "api/v1" not in server.get("/openapi/v3", reader.headers).json["paths"]
        assert "kubectl sends no token over plain HTTP" in server.log


def test_missing_rbac_is_logged_once_and_server_recovers(cluster, reader):
    account = Account(cluster, "unbound")
    with Server("--kubeconfig", account.kubeconfig, "--no-builtins", "--auth=kubernetes", ready=False) as server:
        assert [server.get("/version", reader.headers).status for _ in range(5)] == [503] * 5
        wait_until(lambda: "cannot list" in server.log)
        assert server.get("/livez").status == 200
        assert server.get("/readyz").status == 503
        account.grant(
            REVIEW_POLICY_RULE,
            build_crd_policy_rule("list", "watch"),
            build_url_policy_rule("/api*", "/openapi/*", "/version"),
        )
        wait_until(lambda: server.get("/version", reader.headers).status == 200)
        assert server.log.count('cannot list resource "customresourcedefinitions"') == 1
        assert server.log.count('cannot create resource "tokenreviews"') == 1
        assert "Traceback" not in server.log


def test_cluster_outage_returns_503_but_keeps_probes_and_metrics(tmp_path):
    with (
        ApiServer(tmp_path) as api_server,
        Server("--kubeconfig", api_server.kubeconfig, "--no-builtins", bind=ALL_INTERFACES) as server,
    ):
        assert server.get("/version", build_bearer_header("alice")).status == 200
        assert [server.get("/metrics", build_bearer_header(token)).status for token in ("admin", "alice")] == [200, 403]
        api_server.kill()
        uncached_response = server.get("/version", build_bearer_header("bob"))
        assert uncached_response.status == 503
        assert uncached_response.headers["Retry-After"] == "1"
        # Cached reviews expire too.
        wait_until(lambda: server.get("/version", build_bearer_header("alice")).status == 503, poll_interval=0.25)
        assert server.get("/livez").status == 200
        assert server.get("/readyz").status == 200
        # A previously authorized scraper keeps access to /metrics only.
        wait_until(lambda: server.get("/version", build_bearer_header("admin")).status == 503, poll_interval=0.25)
        assert scrape_metrics(server, build_bearer_header("admin"))["crd_openapi_watch_connected"] == 0
        other_headers = [{}, build_bearer_header("alice"), build_bearer_header("bob"), build_bearer_header("made-up")]
        assert [server.get("/metrics", headers).status for headers in other_headers] == [401, 503, 503, 503]


@pytest.mark.parametrize(("bind", "options"), [("127.0.0.1:0", []), (ALL_INTERFACES, ["--auth=none"])])
def test_auth_is_disabled_on_loopback_or_with_auth_none(cluster, bind, options):
    with Server("--kubeconfig", cluster.kubeconfig, "--no-builtins", *options, bind=bind) as server:
        assert server.get("/openapi/v3").status == 200
        assert "without authentication" in server.log


def test_non_loopback_registry_requires_auth_option(tmp_path):
    process = run_cli("serve", "--registry", tmp_path, "--bind", ALL_INTERFACES, timeout=60)
    assert process.returncode == 2
    assert "add --auth kubernetes, or --auth none" in process.stderr
    with Server("--registry", tmp_path, "--auth=none", bind=ALL_INTERFACES) as server:
        assert server.get("/openapi/v3", {"Host": "crds.example.com"}).status == 200


def test_loopback_server_rejects_other_host_headers(routes):
    with Server("--demo") as server:
        for host in ["localhost", "LocalHost:8080", "localhost.", "127.0.0.1:1", "[::1]:8080"]:
            assert server.get("/version", {"Host": host}).status == 200, host
        for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com", "localhost:80@example.com", ""]:
            assert server.get("/version", {"Host": host}).status == 403, host
        assert {server.get(path, {"Host": "example.com"}, method).status for method, path in routes} == {403}


def test_allow_host_accepts_names_and_wildcards():
    with Server("--demo", "--allow-host=docs.example.com", "--allow-host=*.example.org") as server:
        expected = {"docs.example.com:443": 200, "a.example.org": 200, "localhost": 200, "example.com": 403}
        assert {host: server.get("/version", {"Host": host}).status for host in expected} == expected


def test_allow_host_accepts_url_authority_syntax():
    with Server("--demo", "--allow-host=Docs.example.com:8080", "--allow-host=[fd00::1]") as server:
        expected = {"docs.example.com:8080": 200, "[fd00::1]:8080": 200, "f": 403}
        assert {host: server.get("/version", {"Host": host}).status for host in expected} == expected
