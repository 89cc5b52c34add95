"""Sends the same requests to the registry and to a real kube-apiserver, and compares the results."""

import json
from contextlib import ExitStack
from copy import deepcopy
from functools import cache

import pytest

from tests.builders.crds import CASES_DIRECTORY, build_spec_root, make_crd
from tests.harness import parity
from tests.harness.api_server import ApiServer
from tests.harness.comparison import assert_parity, create_reference_client
from tests.harness.http import wait_until
from tests.harness.product import Server, run_cli
from tests.integration.registry.client import (
    APPLY_PATCH_TYPE,
    JSON_PATCH_TYPE,
    JSON_TYPE,
    MERGE_PATCH_TYPE,
    STRATEGIC_PATCH_TYPE,
    CrdClient,
    get_conditions,
    get_crd_name,
)

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class ServerPair:
    """Asserts after each request that every CRD is equal on both servers, and changed on both or on neither."""

    def __init__(self, cluster, server):
        self.registry, self.cluster = CrdClient(server), CrdClient(cluster)
        self._revisions = {}

    def kubectl(self, *arguments, crd=None, expect_success=True):
        file_arguments = ("--filename=-",) if crd else ()
        actual, expected = (
            client.server.kubectl(*arguments, *file_arguments, stdin=json.dumps(crd), check=False)
            for client in (self.registry, self.cluster)
        )
        assert actual.returncode == expected.returncode == (0 if expect_success else 1), (
            actual.stderr,
            expected.stderr,
        )
        assert _strip_timestamps(actual.stdout) == _strip_timestamps(expected.stdout)
        assert not expect_success or actual.stderr == expected.stderr
        self.assert_same_state()
        return actual

    def send(self, expected_status, method, path, body=None, content_type=JSON_TYPE):
        """Send a request to both servers and return the fields in its causes. `body` may be a function of a client."""
        actual, expected = (
            client.send(method, path, body(client) if callable(body) else body, content_type)
            for client in (self.registry, self.cluster)
        )
        assert actual.status == expected.status == expected_status, (actual.content, expected.content)
        assert actual.json.get("reason") == expected.json.get("reason")
        assert _get_cause_fields(actual) == _get_cause_fields(expected) or expected_status != 422
        self.assert_same_state()
        return _get_cause_fields(actual)

    def assert_same_state(self):
        actual = self._fetch_state(self.registry)

        def fetch_matching_state():
            expected = self._fetch_state(self.cluster)
            assert actual[0] == expected[0]
            return expected

        revisions = {self.registry: actual[1], self.cluster: wait_until(fetch_matching_state, 30)[1]}
        changed_names = [
            {name for name, _ in current - self._revisions.get(client, set())} for client, current in revisions.items()
        ]
        self._revisions, self.changed_names = revisions, changed_names[0]
        assert changed_names[0] == changed_names[1]

    @staticmethod
    def _fetch_state(client):
        items = client.send("GET").json["items"]
        revisions = {(get_crd_name(crd), crd["metadata"]["resourceVersion"]) for crd in items}
        return {get_crd_name(crd): _get_comparable_fields(crd) for crd in items}, revisions


def _get_comparable_fields(crd):
    metadata, status = crd["metadata"], crd["status"]
    annotations = metadata.get("annotations", {})
    return {
        "generation": metadata["generation"],
        "labels": metadata.get("labels"),
        "annotations": annotations | {LAST_APPLIED: json.loads(annotations.get(LAST_APPLIED, "null"))},
        "finalizers": metadata.get("finalizers"),
        "deleting": "deletionTimestamp" in metadata,
        "spec": crd["spec"],
        "conditions": [get_conditions(crd).get(name) for name in ("Established", "NamesAccepted")],
        "acceptedNames": status["acceptedNames"],
        "storedVersions": status["storedVersions"],
    }


def _strip_timestamps(table):
    return [[cell for cell in line.split() if not cell.endswith("Z")] for line in table.splitlines()]


def _get_cause_fields(response):
    return {cause["field"] for cause in response.json.get("details", {}).get("causes", ()) if "field" in cause}


def copy_with_changes(crd, **changes):
    """Return a copy of `crd` with `changes` applied. Each keyword is a path whose segments are separated by `__`."""
    crd = deepcopy(crd)
    for path, value in changes.items():
        *segments, last_segment = (int(segment) if segment.isdigit() else segment for segment in path.split("__"))
        parent = crd
        for segment in segments:
            parent = parent[segment]
        parent[last_segment] = value
    return crd


@pytest.fixture
def servers(api_server, tmp_path):
    with Server("--registry", tmp_path / "registry") as server:
        yield ServerPair(api_server, server)
    client = CrdClient(api_server)
    for name in client.list_names():
        client.send("PATCH", f"/{name}", {"metadata": {"finalizers": None}}, MERGE_PATCH_TYPE)
    client.send("DELETE")
    wait_until(lambda: not client.list_names())


def test_kubectl_command_sequence_matches_api_server(servers):
    widget, name = make_crd(), "widgets.example.com"
    servers.kubectl("create", crd=make_crd("Gadget"))
    servers.kubectl("create", crd=make_crd("Gadget"), expect_success=False)
    assert "created" in servers.kubectl("apply", crd=widget).stdout
    servers.kubectl("wait", "--for=condition=Established", f"crd/{name}")
    assert "unchanged" in servers.kubectl("apply", crd=widget).stdout
    widget = make_crd(schema=build_spec_root(size={"type": "integer"}, colour={"type": "string"}))
    assert "configured" in servers.kubectl("apply", crd=widget).stdout
    widget = copy_with_changes(widget, spec__names__shortNames=["wd"])
    servers.kubectl("apply", "--server-side", crd=widget)
    servers.kubectl("apply", "--server-side", crd=make_crd("Sprocket"))
    servers.kubectl("replace", crd=widget)
    servers.kubectl("label", "crd", name, "tier=gold")
    assert servers.registry.get(name)["metadata"]["generation"] == 3

    def build_with_versions(*names, unserved=()):
        return copy_with_changes(widget, spec__versions=make_crd(versions=names, unserved=unserved)["spec"]["versions"])

    servers.kubectl("apply", crd=build_with_versions("v2", "v1", "v3alpha1"))
    assert servers.registry.get(name)["status"]["storedVersions"] == ["v1", "v2"]
    servers.kubectl("apply", crd=build_with_versions("v2", "v1", "v3beta1"))
    servers.kubectl("apply", crd=build_with_versions("v2", "v1", "v3beta1", unserved=["v1"]))
    assert "storedVersions" in servers.kubectl("apply", crd=build_with_versions("v2"), expect_success=False).stderr
    servers.kubectl(
        "patch", "crd", name, "--subresource=status", "--type=merge", '-p={"status":{"storedVersions":["v2"]}}'
    )
    servers.kubectl("apply", crd=build_with_versions("v2"))

    conflicting_crd = copy_with_changes(make_crd("Rival"), spec__names__kind="Widget", spec__names__singular="rival")
    servers.kubectl("create", crd=conflicting_crd)
    assert get_conditions(servers.registry.get("rivals.example.com"))["Established"] == ("False", "NotAccepted")
    servers.kubectl(
        "wait", "--for=condition=Established", "crd/rivals.example.com", "--timeout=1s", expect_success=False
    )
    servers.kubectl("replace", crd=copy_with_changes(make_crd("Gadget"), spec__names__shortNames=["wd"]))
    assert get_conditions(servers.registry.get("gadgets.example.com"))["NamesAccepted"] == (
        "False",
        "ShortNamesConflict",
    )
    assert len(servers.kubectl("get", "crd").stdout.splitlines()) == 5
    servers.kubectl("get", "crds", "--selector=tier in (gold),!absent", "--show-labels")
    servers.kubectl("delete", "crd", name, "--dry-run=server")
    servers.kubectl("delete", "crd", name)
    assert servers.changed_names == {"rivals.example.com", "gadgets.example.com"}
    servers.kubectl("wait", "--for=condition=Established", "crd", "--all")
    servers.kubectl("get", "crd", name, expect_success=False)
    servers.kubectl("delete", "crd", "--all")
    assert servers.registry.list_names() == []


def test_edge_case_crds_are_stored_and_published_identically(servers):
    servers.kubectl("create", "--recursive", f"--filename={CASES_DIRECTORY / 'edge'}")
    assert assert_parity(servers.cluster.server, servers.registry.server) == 7


def test_updates_match_api_server(servers):
    widget, name = make_crd(), "widgets.example.com"
    client_status = {"storedVersions": ["v9"], "acceptedNames": {"kind": "X", "plural": "xs"}, "conditions": []}

    def assert_put(expected_status, path="", /, **changes):
        return servers.send(
            expected_status, "PUT", f"/{name}{path}", lambda client: copy_with_changes(client.get(name), **changes)
        )

    servers.send(201, "POST", "?dryRun=All", widget)
    servers.send(201, "POST", "", widget | {"status": client_status})
    for no_op in (
        {"status": None},
        {"status": client_status},
        {"metadata__generation": 9},
        {"metadata__labels": {}},
        {"spec": widget["spec"]},
        {"spec__preserveUnknownFields": False, "spec__names__shortNames": []},
        {"spec__versions__0__schema__openAPIV3Schema__description": ""},
    ):
        assert_put(200, **no_op)
        assert not servers.changed_names
    assert_put(200, "?dryRun=All", spec__names__singular="one")
    assert_put(200, metadata__annotations={"note": ""})
    assert_put(200, spec__names__singular="one", spec__names__listKind="Many", spec__names__categories=["all"])
    for default in (1, True):
        schema = build_spec_root(any={"x-kubernetes-preserve-unknown-fields": True, "default": default})
        assert_put(200, spec__versions__0__schema__openAPIV3Schema=schema)
        assert servers.changed_names
    assert_put(200, spec__versions__0__subresources={"status": {}})
    webhook = {"clientConfig": {"service": {"name": "a", "namespace": "b"}}, "conversionReviewVersions": ["v1"]}
    assert_put(200, spec__conversion={"strategy": "Webhook", "webhook": webhook})
    assert_put(200, spec__conversion=None)
    assert_put(409, metadata__resourceVersion="1")
    assert_put(409, metadata__uid="00000000-0000-0000-0000-000000000000")
    assert_put(400, metadata__name="others.example.com")
    assert_put(400, spec__versions__0__served="yes")
    assert_put(400, "?fieldValidation=Strict", spec__colour="red")
    assert_put(400, "?fieldValidation=Strict", spec__versions__0__schema__openAPIV3Schema__tpye="object")
    list_schema = build_spec_root(list={"type": "array", "items": {"type": "string", "tpye": 1}})
    assert_put(200, "?fieldValidation=Strict", spec__versions__0__schema__openAPIV3Schema=list_schema)
    assert_put(200, spec__colour="red")
    assert assert_put(422, metadata__resourceVersion=None) == {"metadata.resourceVersion"}
    assert assert_put(422, spec__scope="Cluster") == {"spec.scope"}
    assert assert_put(422, spec__names__kind="Other") == {"spec.names.kind"}
    assert assert_put(422, spec__names__shortNames=["a b"]) == {"spec.names.shortNames[0]"}
    assert_put(200, "/status", status__storedVersions=["v1", "v9"])
    assert assert_put(422) == {"status.storedVersions[1]"}
    assert_put(200, "/status", status__storedVersions=[])
    assert_put(200, "/status", spec__names__singular="ignored")
    servers.send(
        404, "PUT", "/absents.example.com", copy_with_changes(make_crd("Absent"), metadata__resourceVersion="1")
    )
    servers.send(409, "DELETE", f"/{name}", {"preconditions": {"resourceVersion": "1"}})


def test_patches_and_finalizers_match_api_server(servers):
    path = "/widgets.example.com"
    servers.send(
        201, "POST", "", copy_with_changes(make_crd(), metadata__finalizers=["example.com/a", "example.com/b"])
    )
    servers.send(200, "PATCH", path, {"metadata": {"labels": {"a": "1", "b": "2"}}}, MERGE_PATCH_TYPE)
    servers.send(422, "PATCH", path, {"metadata": {"resourceVersion": None}}, MERGE_PATCH_TYPE)
    servers.send(409, "PATCH", path, {"metadata": {"labels": None, "resourceVersion": "1"}}, MERGE_PATCH_TYPE)
    servers.send(
        200,
        "PATCH",
        path,
        [{"op": "move", "from": "/metadata/labels/a", "path": "/metadata/labels/c"}],
        JSON_PATCH_TYPE,
    )
    servers.send(422, "PATCH", path, [{"op": "test", "path": "/spec/scope", "value": "Cluster"}], JSON_PATCH_TYPE)
    finalizers = {
        "finalizers": ["example.com/c"],
        "$deleteFromPrimitiveList/finalizers": ["example.com/a"],
        "$setElementOrder/finalizers": ["example.com/c", "example.com/b"],
    }
    servers.send(
        200, "PATCH", path, {"metadata": finalizers | {"labels": {"$patch": "replace", "d": "4"}}}, STRATEGIC_PATCH_TYPE
    )
    servers.send(415, "PATCH", path, {}, JSON_TYPE)
    servers.send(200, "DELETE", path)
    assert servers.registry.list_names() == ["widgets.example.com"]
    servers.send(422, "PATCH", path, {"metadata": {"finalizers": ["example.com/new"]}}, MERGE_PATCH_TYPE)
    servers.send(200, "PATCH", path, {"metadata": {"finalizers": None}}, MERGE_PATCH_TYPE)
    servers.send(404, "PATCH", path, {}, MERGE_PATCH_TYPE)


def test_server_side_apply_matches_api_server(servers):
    minimal_crd, path = make_crd(), "/widgets.example.com"
    extended_crd = copy_with_changes(minimal_crd, metadata__labels={"mine": "1"}, spec__names__shortNames=["wd"])
    servers.send(201, "PATCH", f"{path}?fieldManager=one", extended_crd, APPLY_PATCH_TYPE)
    servers.send(200, "PATCH", f"{path}?fieldManager=one", extended_crd, APPLY_PATCH_TYPE)
    assert not servers.changed_names
    servers.send(200, "PATCH", path, {"metadata": {"labels": {"theirs": "2"}}}, MERGE_PATCH_TYPE)
    servers.send(200, "PATCH", f"{path}?fieldManager=one", minimal_crd, APPLY_PATCH_TYPE)
    assert servers.registry.get(path[1:])["metadata"]["labels"] == {"theirs": "2"}
    two_version_crd = make_crd(versions=("v1", "v2"))
    servers.send(409, "PATCH", f"{path}?fieldManager=two", two_version_crd, APPLY_PATCH_TYPE)
    servers.send(200, "PATCH", f"{path}?fieldManager=two&force=true", two_version_crd, APPLY_PATCH_TYPE)
    servers.send(409, "PATCH", f"{path}?fieldManager=one", minimal_crd, APPLY_PATCH_TYPE)
    servers.kubectl(
        "apply", crd=copy_with_changes(make_crd("Gadget"), spec__names__shortNames=["gd"], metadata__labels={"a": "b"})
    )
    servers.kubectl("apply", "--server-side", crd=make_crd("Gadget"))
    assert "shortNames" not in servers.registry.get("gadgets.example.com")["spec"]["names"]


def test_rbac_authorizes_registry_requests(api_server, tmp_path):
    api_server.kubectl("create", "clusterrole", "patcher", "--verb=get,patch", "--resource=customresourcedefinitions")
    api_server.kubectl("create", "clusterrolebinding", "patcher", "--clusterrole=patcher", "--user=alice")
    options = ("--kubeconfig", api_server.kubeconfig, "--no-builtins", "--auth=kubernetes")
    with Server(*options, "--registry", tmp_path) as server:

        def get_status(user, *request):
            return CrdClient(server).send(*request, headers={"Authorization": f"Bearer {user}"}).status

        path, label_patch = "/widgets.example.com", {"metadata": {"labels": {"a": "b"}}}
        assert get_status("nobody", "POST", "", make_crd()) == 401
        assert get_status("alice", "POST", "", make_crd()) == 403
        assert get_status("alice", "PATCH", f"{path}?fieldManager=alice", make_crd(), APPLY_PATCH_TYPE) == 403
        assert get_status("admin", "POST", "", make_crd()) == 201
        assert get_status("alice", "PATCH", path, label_patch, MERGE_PATCH_TYPE) == 200
        assert get_status("alice", "PATCH", f"{path}/status", {}, MERGE_PATCH_TYPE) == 403
        for request in (("GET", ""), ("GET", "?watch=1"), ("PUT", path, {}), ("DELETE", path), ("DELETE", "")):
            assert get_status("alice", *request) == 403
        assert get_status("bob", "GET", path) == 403


@pytest.mark.parametrize("builtins", ["--cluster", "--base", "--no-builtins"])
def test_kubectl_apply_and_explain_work_with_cluster_or_base(api_server, tmp_path, builtins):
    sources = ["--kubeconfig", api_server.kubeconfig, builtins]
    if builtins == "--base":
        run_cli("export", *sources[:2], "--format=v3", "--output", tmp_path / "base")
        sources = ["--base", tmp_path / "base"]
    with Server(*sources, "--registry", tmp_path / "registry") as server:
        for finalizers in (["example.com/a", "example.com/b"], ["example.com/c", "example.com/b"]):
            crd = copy_with_changes(make_crd(versions=("v1", f"v{finalizers[0][-1]}")), metadata__finalizers=finalizers)
            assert not server.kubectl("apply", "--filename=-", stdin=json.dumps(crd)).stderr
            stored_crd = CrdClient(server).get(get_crd_name(crd))
            assert stored_crd["metadata"]["finalizers"] == finalizers
            assert stored_crd["spec"]["versions"] == crd["spec"]["versions"]
        assert "size" in server.kubectl("explain", "widgets.spec").stdout
        assert "storedVersions" in server.kubectl("explain", "crd.status").stdout
        assert "error" not in server.log


def test_operator_crds_are_published_when_kubectl_returns(corpus, tmp_path):
    create_arguments = ("create", "--recursive", f"--filename={corpus('operators')}")
    with ApiServer(tmp_path) as cluster, ExitStack() as stack:
        # Ten of these CRDs are in built-in group-versions, where the API server publishes its own types instead.
        assert (
            run_cli("export", "--kubeconfig", cluster.kubeconfig, "--format=v3", "-o", tmp_path / "base").returncode
            == 0
        )
        server = stack.enter_context(Server("--registry", tmp_path / "registry", "--base", tmp_path / "base"))
        expected = cluster.kubectl(*create_arguments)
        expected_specs = _fetch_specs(cluster)
        cluster.wait_until_published()
        actual = server.kubectl(*create_arguments)
        # Only API server requests are retried. Each registry document is fetched once, without waiting.
        reference, cached_client = create_reference_client(cluster), cache(parity.client(server.url, None))

        def compare_documents():
            count, differences = parity.compare(reference, cached_client)
            assert differences[:20] == []
            return count

        assert wait_until(compare_documents, 120) > 20
        assert actual.stdout == expected.stdout
        assert actual.stderr.splitlines() == [
            f"Warning: not published: {group}.k8s.io/v1 is a built-in API, which hides this CRD's version"
            for group in ("admissionregistration", "rbac.authorization")
        ]
        actual_specs = _fetch_specs(server)
        assert len(actual_specs) == 90
        assert [name for name, spec in actual_specs.items() if spec != expected_specs[name]] == []


def _fetch_specs(server):
    return {get_crd_name(crd): crd["spec"] for crd in CrdClient(server).send("GET").json["items"]}
