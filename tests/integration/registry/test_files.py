"""CRDs from file sources, served through the CustomResourceDefinition API."""

import json

import pytest

from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY, make_crd
from tests.harness.access import Account, build_crd_policy_rule, build_url_policy_rule
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import wait_until
from tests.harness.product import Server
from tests.integration.registry.client import (
    APPLY_PATCH_TYPE,
    MERGE_PATCH_TYPE,
    CrdClient,
    get_conditions,
    get_crd_name,
)

WIDGET_CRD_NAME, GADGET_CRD_NAME = "widgets.example.com", "gadgets.example.com"
ALL_INTERFACES = "0.0.0.0:0"


def write_crd(directory, crd, **metadata):
    crd["metadata"] |= metadata
    temporary_path = directory / ".draft"
    temporary_path.write_text(json.dumps(crd))
    return temporary_path.rename(directory / f"{get_crd_name(crd)}.json")


def read_event(stream):
    event = json.loads(stream.readline())
    return event["type"], event["object"]


@pytest.fixture(scope="module")
def source_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("crds")
    client_config = {"service": {"name": "convert", "namespace": "shop"}}
    webhook = {"strategy": "Webhook", "webhook": {"clientConfig": client_config, "conversionReviewVersions": ["v1"]}}
    widget = make_crd(versions=("v1", "v2"), unserved=("v2",), conversion=webhook, preserveUnknownFields=False)
    widget["spec"]["versions"][0] |= {"subresources": {}, "additionalPrinterColumns": [], "deprecated": False}
    widget["status"] = {"acceptedNames": {"kind": "", "plural": ""}, "storedVersions": None}
    write_crd(
        directory, widget, labels={"team": "shop"}, annotations={"note": "kept", "blank": None}, creationTimestamp=None
    )
    write_crd(directory, make_crd("Gadget", unserved=("v1",)))
    return directory, DEMO_DIRECTORY, CASES_DIRECTORY / "edge"


@pytest.fixture(scope="module")
def server(source_paths):
    with Server(*source_paths) as server:
        yield server


def test_crd_objects_match_api_server(api_server, server, source_paths):
    def fetch_normalized_crds(target):
        items = CrdClient(target).send("GET").json["items"]
        for crd in items:
            crd |= {"apiVersion": None, "kind": None}  # the API server omits them from list items
            crd["metadata"].pop("managedFields", None)
            for key in ("uid", "resourceVersion", "creationTimestamp"):
                assert crd["metadata"].pop(key)
            crd["status"]["conditions"] = [get_conditions(crd)[name] for name in ("NamesAccepted", "Established")]
        return {get_crd_name(crd): crd for crd in items}

    def assert_equal_crds():
        assert actual == fetch_normalized_crds(api_server)
        return True

    api_server.create(*source_paths)
    actual = fetch_normalized_crds(server)
    assert wait_until(assert_equal_crds, 10)
    assert {WIDGET_CRD_NAME, GADGET_CRD_NAME} < actual.keys()


def test_kubectl_gets_describes_and_waits_for_crds(server):
    def get_crd_names(*arguments, **options):
        return server.kubectl("get", "crd", "--output=name", *arguments, **options).stdout.split()

    expected_names = [f"customresourcedefinition.apiextensions.k8s.io/{WIDGET_CRD_NAME}"]
    assert get_crd_names("--selector=team in (shop)") == expected_names
    assert get_crd_names(f"--field-selector=metadata.name={WIDGET_CRD_NAME}", prefix="/lint") == expected_names
    assert "team=shop" in server.kubectl("get", "crd", "--show-labels").stdout
    assert "note: kept" in server.kubectl("get", "crd", WIDGET_CRD_NAME, "--output=yaml").stdout
    assert "Established" in server.kubectl("describe", "crd", WIDGET_CRD_NAME).stdout
    process = server.kubectl("wait", "--for=condition=Established", "crd", WIDGET_CRD_NAME)
    assert "condition met" in process.stdout
    assert process.stderr == ""
    assert "NotFound" in server.kubectl("get", "crd", "absent.example.com", check=False).stderr


def test_crd_api_is_in_discovery_and_openapi(server):
    (resource,) = server.get("/apis/apiextensions.k8s.io/v1").json["resources"]
    assert resource["verbs"] == ["get", "list", "watch"]
    for path in ("/openapi/v2", "/openapi/v3"):
        assert b"apis/apiextensions.k8s.io" in server.get(path).content


def test_writes_are_rejected_with_registry_hint(server, source_paths):
    writes = [("POST", ""), ("DELETE", ""), ("DELETE", f"/{WIDGET_CRD_NAME}")]
    writes += [
        (method, f"/{WIDGET_CRD_NAME}{subresource}") for method in ("PUT", "PATCH") for subresource in ("", "/status")
    ]
    for method, path in writes:
        response = CrdClient(server).send(method, path, make_crd())
        assert response.status == 405
        assert "--registry" in response.json["message"]
    for verb in ("create", "apply"):
        assert "--registry" in server.kubectl(verb, "--filename", source_paths[0], check=False).stderr


def test_crd_list_is_independent_of_source_order_and_builtins(server, source_paths):
    with Server(*reversed(source_paths), "--builtins") as other_server:
        assert other_server.get(CRDS_PATH).content == server.get(CRDS_PATH).content
        assert WIDGET_CRD_NAME in other_server.kubectl("get", "crd").stdout


def test_invalid_and_legacy_crds_are_listed_as_valid_v1(tmp_path):
    write_crd(tmp_path, make_crd(conversion="Webhook"), labels={"number": 1, "text": "a"})
    with Server(tmp_path, CASES_DIRECTORY / "legacy", CASES_DIRECTORY / "kcp" / "core-group.yaml") as server:
        crds_by_name = {get_crd_name(crd): crd for crd in server.get(CRDS_PATH).json["items"]}
    widget = crds_by_name.pop(WIDGET_CRD_NAME)
    assert widget["metadata"]["labels"] == {"text": "a"}
    assert widget["spec"]["conversion"] == {"strategy": "None"}
    assert any(crd["spec"].get("preserveUnknownFields") for crd in crds_by_name.values())
    for crd in crds_by_name.values():
        assert crd["apiVersion"] == "apiextensions.k8s.io/v1"
        assert crd["spec"].keys() <= {"group", "names", "scope", "versions", "conversion", "preserveUnknownFields"}
        assert crd["status"]["storedVersions"]


def test_watch_reports_file_changes(tmp_path):
    write_crd(tmp_path, make_crd())
    with Server(tmp_path) as server:
        crds = CrdClient(server)
        initial_list = crds.send("GET").json
        watch_query = f"resourceVersion={initial_list['metadata']['resourceVersion']}"
        with crds.watch(watch_query) as stream:
            write_crd(tmp_path, make_crd(), labels={"team": "shop"})
            event_type, widget = read_event(stream)
            assert event_type == "MODIFIED"
            assert widget["metadata"]["labels"] == {"team": "shop"}
            assert widget["metadata"]["uid"] == initial_list["items"][0]["metadata"]["uid"]
            (tmp_path / f"{WIDGET_CRD_NAME}.json").unlink()
            write_crd(tmp_path, make_crd("Gadget"))
            events = [read_event(stream), read_event(stream)]
            assert {(event_type, get_crd_name(crd)) for event_type, crd in events} == {
                ("ADDED", GADGET_CRD_NAME),
                ("DELETED", WIDGET_CRD_NAME),
            }
        assert crds.list_names() == [GADGET_CRD_NAME]
        with crds.watch(watch_query) as stream:
            event_type, status = read_event(stream)
            assert event_type == "ERROR"
            assert status["code"] == 410


def test_file_crd_overrides_registry_crd_in_list_and_watch(tmp_path):
    (directory := tmp_path / "crds").mkdir()
    file = write_crd(directory, make_crd(), labels={"from": "file"})
    with Server(directory, "--registry", tmp_path / "registry") as server:
        crds = CrdClient(server)
        crds.create(make_crd("Gadget"))
        assert crds.list_names() == [GADGET_CRD_NAME, WIDGET_CRD_NAME]
        for method, body in [("PATCH", {"metadata": {"labels": {"a": "b"}}}), ("DELETE", None)]:
            assert crds.send(method, f"/{WIDGET_CRD_NAME}", body, MERGE_PATCH_TYPE).status == 405
        with crds.watch(f"resourceVersion={crds.send('GET').json['metadata']['resourceVersion']}") as stream:
            assert "overrides it" in server.kubectl("apply", "--filename=-", stdin=json.dumps(make_crd())).stderr
            assert (
                crds.send("PATCH", f"/{WIDGET_CRD_NAME}?fieldManager=test", make_crd(), APPLY_PATCH_TYPE).status == 200
            )
            assert crds.get(WIDGET_CRD_NAME)["metadata"]["labels"] == {"from": "file"}
            file.unlink()
            event_type, widget = read_event(stream)
            assert event_type == "MODIFIED"
            assert widget == crds.get(WIDGET_CRD_NAME)
            assert "labels" not in widget["metadata"]


@pytest.mark.parametrize(
    ("bind", "arguments", "expected_status"),
    [
        (ALL_INTERFACES, (), 403),
        ("127.0.0.1:0", ("--allow-host=a.test",), 403),
        (ALL_INTERFACES, ("--auth=none",), 200),
    ],
)
def test_exposed_server_requires_explicit_auth_to_serve_crds(source_paths, bind, arguments, expected_status):
    with Server(source_paths[0], *arguments, bind=bind) as server:
        for path in (
            CRDS_PATH,
            f"{CRDS_PATH}/{WIDGET_CRD_NAME}",
            f"/lint{CRDS_PATH}",
            f"{CRDS_PATH}?watch=true&timeoutSeconds=1",
        ):
            assert server.get(path).status == expected_status
        assert server.get("/openapi/v2").status == 200


def test_reading_crds_requires_rbac_permission(api_server, source_paths):
    account = Account(api_server, "getter", build_url_policy_rule("/openapi"), build_crd_policy_rule("get"))
    with Server(source_paths[0], "--auth=kubernetes", env={"KUBECONFIG": str(api_server.kubeconfig)}) as server:
        assert server.get(f"{CRDS_PATH}/{WIDGET_CRD_NAME}").status == 401
        assert server.get(f"{CRDS_PATH}/{WIDGET_CRD_NAME}", account.headers).status == 200
        assert "cannot list" in server.get(CRDS_PATH, account.headers).json["message"]


def test_server_with_cluster_source_rejects_crd_list(api_server, source_paths):
    with Server(source_paths[0], "--kubeconfig", api_server.kubeconfig) as server:
        assert "ask the cluster" in server.kubectl("get", "crd", check=False).stderr
