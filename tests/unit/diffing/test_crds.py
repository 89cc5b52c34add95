"""Changes to a CRD outside its schemas."""

from copy import deepcopy

import pytest

from aggregator.diffing import compare_snapshots
from tests.builders.crds import build_catalog, build_spec_root, make_crd
from tests.builders.schemas import STRING, build_object
from tests.builders.upgrades import diff_crds
from tests.tables.schema_changes import BOUNDED_INTEGER

SCALE = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}


def build_crd_with_names(**names):
    crd = make_crd()
    crd["spec"]["names"] |= names
    crd["metadata"]["name"] = f"{crd['spec']['names']['plural']}.example.com"
    return crd


def build_crd_with_version_settings(schema=None, **settings):
    crd = make_crd(schema=schema)
    crd["spec"]["versions"][0] |= settings
    return crd


def build_crd_with_webhook(versions=("v1", "v2"), **client_config):
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://example.com"} | client_config}
    return make_crd(versions=versions, conversion={"strategy": "Webhook", "webhook": webhook})


def add_stored_versions(crd, *versions):
    return crd | {"status": {"storedVersions": list(versions)}}


V1_CRD, V1_V2_CRD = make_crd(), make_crd(versions=("v1", "v2"))
UNSERVED_V2_CRD = make_crd(versions=("v1", "v2"), unserved=("v2",))
STATUS_SCHEMA = build_object(status=build_object(phase=STRING))
STATUS_SETTINGS = {"subresources": {"status": {}}}
SELECTABLE_CRD = build_crd_with_version_settings(selectableFields=[{"jsonPath": ".spec.size"}])
SCALABLE_CRD = build_crd_with_version_settings(subresources={"scale": SCALE})

# name: (old, new, level, code, has_example)
CASES = {
    "scope": (V1_CRD, make_crd(scope="Cluster"), "breaking", "scope-changed", True),
    "kind": (V1_CRD, build_crd_with_names(kind="Gadget"), "breaking", "name-changed", True),
    "plural": (V1_CRD, build_crd_with_names(plural="widgetry"), "breaking", "name-changed", False),
    "explicit singular": (V1_CRD, build_crd_with_names(singular="widget"), None, None, False),
    "short name added": (V1_CRD, build_crd_with_names(shortNames=["w"]), "safe", "alias-added", False),
    "category removed": (build_crd_with_names(categories=["all"]), V1_CRD, "breaking", "alias-removed", False),
    "version added": (V1_CRD, V1_V2_CRD, "safe", "version-added", False),
    "version removed": (V1_V2_CRD, V1_CRD, "breaking", "version-removed", True),
    "version unserved": (V1_V2_CRD, UNSERVED_V2_CRD, "breaking", "version-unserved", True),
    "version served": (UNSERVED_V2_CRD, V1_V2_CRD, "safe", "version-served", False),
    "unserved version removed, storedVersions unknown": (UNSERVED_V2_CRD, V1_CRD, "risky", "version-removed", False),
    "unserved version removed, not in storedVersions": (
        add_stored_versions(UNSERVED_V2_CRD, "v1"),
        V1_CRD,
        "safe",
        "version-removed",
        False,
    ),
    "unserved version removed, in storedVersions": (
        add_stored_versions(UNSERVED_V2_CRD, "v1", "v2"),
        V1_CRD,
        "breaking",
        "stored-version-removed",
        False,
    ),
    "storage": (V1_V2_CRD, make_crd(versions=("v2", "v1")), "safe", "storage-changed", False),
    "deprecated": (V1_CRD, build_crd_with_version_settings(deprecated=True), "safe", "deprecation-changed", False),
    "/status added without status field": (
        V1_CRD,
        build_crd_with_version_settings(**STATUS_SETTINGS),
        "safe",
        "subresource-added",
        False,
    ),
    "/status added": (
        build_crd_with_version_settings(STATUS_SCHEMA),
        build_crd_with_version_settings(STATUS_SCHEMA, **STATUS_SETTINGS),
        "breaking",
        "subresource-added",
        True,
    ),
    "/status removed": (
        build_crd_with_version_settings(STATUS_SCHEMA, **STATUS_SETTINGS),
        build_crd_with_version_settings(STATUS_SCHEMA),
        "breaking",
        "subresource-removed",
        True,
    ),
    "/scale added": (
        build_crd_with_version_settings(build_spec_root(size=BOUNDED_INTEGER)),
        build_crd_with_version_settings(build_spec_root(size=BOUNDED_INTEGER), subresources={"scale": SCALE}),
        "safe",
        "subresource-added",
        False,
    ),
    "/scale removed": (SCALABLE_CRD, V1_CRD, "breaking", "subresource-removed", False),
    "/scale path changed": (
        SCALABLE_CRD,
        build_crd_with_version_settings(subresources={"scale": SCALE | {"specReplicasPath": ".spec.n"}}),
        "breaking",
        "subresource-changed",
        False,
    ),
    "selectable field added": (V1_CRD, SELECTABLE_CRD, "safe", "selectable-field-added", False),
    "selectable field removed": (SELECTABLE_CRD, V1_CRD, "breaking", "selectable-field-removed", False),
    "columns": (
        V1_CRD,
        build_crd_with_version_settings(additionalPrinterColumns=[{"name": "A", "type": "string", "jsonPath": ".a"}]),
        "safe",
        "columns-changed",
        False,
    ),
    "conversion": (build_crd_with_webhook(), V1_V2_CRD, "risky", "conversion-changed", False),
    "conversion of one version": (build_crd_with_webhook(("v1",)), V1_CRD, "safe", "conversion-changed", False),
    "webhook URL": (
        build_crd_with_webhook(),
        build_crd_with_webhook(url="https://example.org"),
        "risky",
        "conversion-changed",
        False,
    ),
    "webhook CA": (build_crd_with_webhook(), build_crd_with_webhook(caBundle="YQ=="), None, None, False),
}


@pytest.mark.parametrize("name", CASES)
def test_crd_change_has_expected_level_and_code(name):
    old, new, level, code, has_example = CASES[name]
    actual = [(change.level, change.code, bool(change.example)) for change in diff_crds(old, new)]
    assert actual == ([(level, code, has_example)] if level else [])


def test_removed_and_added_crds_are_reported():
    old, new = build_catalog(V1_CRD, make_crd("Gone")), build_catalog(V1_CRD, make_crd("Come"))
    removal, addition = compare_snapshots(old.get_snapshot(), new.get_snapshot())
    assert (removal.level, removal.code) == ("breaking", "crd-removed")
    assert removal.crd == "gones.example.com"
    assert removal.example["kind"] == "Gone"
    assert (addition.level, addition.code) == ("safe", "crd-added")
    assert addition.crd == "comes.example.com"


def test_storage_version_change_that_applies_defaults_is_breaking():
    old, new = make_crd(versions=("v1", "v2")), make_crd(versions=("v2", "v1"))
    for version in (old["spec"]["versions"][1], new["spec"]["versions"][0]):
        version["schema"] = {"openAPIV3Schema": build_spec_root(size={"type": "integer", "default": 1})}
    (change,) = diff_crds(old, new)
    assert change.level == "breaking"
    assert change.message.endswith("objects written as v1 get a default in spec.size")


def test_newly_served_storage_version_is_compared():
    new = make_crd(versions=("v1", "v2"))
    new["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": build_spec_root()}
    changes = diff_crds(make_crd(versions=("v1", "v2"), unserved=("v1",)), new)
    assert [(change.level, change.code) for change in changes] == [
        ("safe", "version-served"),
        ("breaking", "field-removed"),
        ("breaking", "field-not-stored"),
    ]


def test_storage_version_without_field_is_breaking_unless_webhook_converts():
    def diff_storage_version_swap(crd):
        old = deepcopy(crd)
        old["spec"]["versions"][1]["schema"] = {"openAPIV3Schema": build_spec_root(name=STRING)}
        new = deepcopy(old)
        for version in new["spec"]["versions"]:
            version["storage"] = not version["storage"]
        return [(change.level, "spec.size" in change.message) for change in diff_crds(old, new)]

    assert diff_storage_version_swap(V1_V2_CRD) == [("breaking", True)]
    assert diff_storage_version_swap(build_crd_with_webhook()) == [("safe", False)]
