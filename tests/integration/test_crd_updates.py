"""Updates of a CRD, and a caBundle without a certificate, compared with kube-apiserver."""

import base64
import json

import pytest
import yaml

import aggregator
from tests.builders.crds import CASES_DIRECTORY, make_crd
from tests.harness.certificates import Certificate
from tests.harness.http import wait_until
from tests.integration.registry.client import CrdClient, get_conditions, get_crd_name

PEM = Certificate("authority", is_ca=True).pem
DAMAGED_PEM = "-----BEGIN CERTIFICATE-----\nYWJj\n-----END CERTIFICATE-----\n"


def build_conversion(ca_bundle):
    client_config = {"url": "https://127.0.0.1:1/convert", "caBundle": base64.b64encode(ca_bundle.encode()).decode()}
    return {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client_config}}


def create_crd_and_wait(api_server, crd):
    """Create `crd`, and return the reason of its Established condition once that is final."""
    CrdClient(api_server).create(crd)

    def get_final_reason():
        reason = get_conditions(CrdClient(api_server).get(get_crd_name(crd))).get("Established", ("", ""))[1]
        return reason if reason in ("InitialNamesAccepted", "InvalidCABundle") else None

    return wait_until(get_final_reason)


CA_BUNDLE_FIELD = "spec.conversion.webhook.clientConfig.caBundle"
UPDATES = {
    "kind": ({}, {"names": {"kind": "Other", "plural": "widgets"}}, ["spec.names.kind"]),
    "scope": ({}, {"scope": "Cluster"}, ["spec.scope"]),
    "storage-removed": ({}, {"versions": ("v2",)}, ["status.storedVersions[0]"]),
    "storage-moved": ({}, {"versions": ("v2", "v1")}, []),
    "unstored-removed": ({"versions": ("v1", "v2")}, {}, []),
    "names": ({}, {"names": {"kind": "Widget", "plural": "widgets", "singular": "w", "listKind": "Ws"}}, []),
    "placeholder-added": ({}, {"conversion": build_conversion("\n")}, [CA_BUNDLE_FIELD]),
    "certificate-added": ({}, {"conversion": build_conversion(PEM)}, []),
    "never-established": (
        {"conversion": build_conversion("\n")},
        {"conversion": build_conversion("other"), "scope": "Cluster"},
        [],
    ),
}


@pytest.mark.parametrize("name", UPDATES)
def test_update_errors_match_api_server(api_server, name):
    *specs, expected_fields = UPDATES[name]
    old, new = (make_crd(group=f"{name}.example.com", **spec) for spec in specs)
    create_crd_and_wait(api_server, old)
    client = CrdClient(api_server)
    response = client.send(
        "PUT", f"/{get_crd_name(old)}?dryRun=All", new | {"metadata": client.get(get_crd_name(old))["metadata"]}
    )
    assert response.status == (422 if expected_fields else 200), response.content
    causes = response.json["details"]["causes"] if expected_fields else []
    # The server names fields of its internal type.
    server_fields = [cause["field"].replace("webhookClientConfig", "webhook.clientConfig") for cause in causes]
    errors = aggregator.load(demo=True).validate(new, old).errors
    assert [error.field for error in errors] == server_fields == expected_fields


def test_validate_files_finds_old_crd_in_old_files():
    new_path, old_path = (CASES_DIRECTORY / "admission" / f"kind-changed-{side}.yaml" for side in ("new", "old"))
    (result,) = aggregator.load(demo=True).validate_files(new_path, old=old_path).results
    assert [(error.field, error.line) for error in result.errors] == [("spec.names.kind", 8)]


CA_BUNDLES = {"empty": "", "valid": PEM, "damaged": DAMAGED_PEM, "mixed": f"# note\n{DAMAGED_PEM}{PEM}"}


@pytest.mark.parametrize("name", CA_BUNDLES)
def test_check_warns_only_if_api_server_does_not_establish_crd(api_server, tmp_path, name):
    crd = make_crd(group=f"{name}.example.com", conversion=build_conversion(CA_BUNDLES[name]))
    (tmp_path / "crd.json").write_text(json.dumps(crd))
    expected_codes = ["invalid-ca-bundle"] if create_crd_and_wait(api_server, crd) == "InvalidCABundle" else []
    assert [diagnostic.code.slug for diagnostic in aggregator.load(tmp_path).check().warnings] == expected_codes
    assert bool(expected_codes) == (name == "damaged")


def test_objects_of_crd_with_placeholder_ca_bundle_are_rejected(api_server):
    path = CASES_DIRECTORY / "admission" / "cabundle-placeholder.yaml"
    crd, manifest = yaml.safe_load_all(path.read_text())
    assert create_crd_and_wait(api_server, crd) == "InvalidCABundle"
    process = api_server.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(manifest), check=False)

    crds = aggregator.load(path)
    crd_result, object_result = crds.validate_files(path, skip_unknown=True).results
    assert crd_result.verdict == "valid"
    assert len(crd_result.warnings) == 1
    (error,) = object_result.errors
    assert error.message in process.stderr
    assert b"kind: T\n" in crds.render_files("markdown")["pottery.example.com/v1/ts.md"]
