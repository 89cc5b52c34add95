"""Data loss between CRD versions. tests/integration/test_diff_cluster.py verifies it on an API server."""

import pytest

from tests.builders.schemas import INTEGER, PRESERVE_UNKNOWN, STRING, build_object
from tests.builders.upgrades import WEBHOOK_CONVERSION, build_crd_with_versions, diff_crds
from tests.tables.schema_changes import OBJECT_AB, OBJECT_ABC, SHORT_STRING

# name: (old CRD, new CRD, the code, version and path of each change that is not safe)
UPGRADES = {
    "field added outside the storage version": (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_AB),
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC),
        [("field-not-stored", "v2", "spec.c")],
    ),
    "version added with another field": (
        build_crd_with_versions(v1=OBJECT_AB),
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC),
        [("field-not-stored", "v2", "spec.c")],
    ),
    "version becomes served": (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC, unserved=("v2",)),
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC),
        [("field-not-stored", "v2", "spec.c")],
    ),
    "unknown fields preserved outside the storage version": (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_AB),
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_AB | PRESERVE_UNKNOWN),
        [("field-not-stored", "v2", "spec")],
    ),
    "object stored as a string": (
        build_crd_with_versions(v1=OBJECT_AB),
        build_crd_with_versions(v1=OBJECT_AB, v2=build_object(a=OBJECT_AB, b=INTEGER)),
        [("field-not-stored", "v2", "spec.a")],
    ),
    "new storage version lacks a field of a third version": (
        build_crd_with_versions(v1=OBJECT_ABC, v2=OBJECT_AB, v3=OBJECT_ABC),
        build_crd_with_versions(v2=OBJECT_AB, v1=OBJECT_ABC, v3=OBJECT_ABC),
        [("storage-changed", "", ""), ("field-not-stored", "v3", "spec.c")],
    ),
    "new storage version has a string for any value": (
        build_crd_with_versions(v1=build_object(a=PRESERVE_UNKNOWN), v2=build_object(a=STRING)),
        build_crd_with_versions(v2=build_object(a=STRING), v1=build_object(a=PRESERVE_UNKNOWN)),
        [("storage-changed", "", "")],
    ),
    "field added to every version": (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_AB),
        build_crd_with_versions(v1=OBJECT_ABC, v2=OBJECT_ABC),
        [],
    ),
    "field added to the storage version": (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_AB),
        build_crd_with_versions(v1=OBJECT_ABC, v2=OBJECT_AB),
        [],
    ),
    "field added to an unserved version": (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_AB, unserved=("v2",)),
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC, unserved=("v2",)),
        [],
    ),
    "field that was already pruned": (
        build_crd_with_versions(v1=build_object(), v2=build_object(part=OBJECT_AB)),
        build_crd_with_versions(v1=build_object(part=OBJECT_AB), v2=build_object(part=OBJECT_ABC)),
        [],
    ),
    "field that a webhook converts": (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_AB, conversion=WEBHOOK_CONVERSION),
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC, conversion=WEBHOOK_CONVERSION),
        [],
    ),
}


@pytest.mark.parametrize("name", UPGRADES)
def test_newly_pruned_field_is_breaking(name):
    old, new, expected = UPGRADES[name]
    changes = [change for change in diff_crds(old, new) if change.level != "safe"]
    assert [(change.code, change.version, change.path) for change in changes] == expected
    assert all(change.level == "breaking" for change in changes)


@pytest.mark.parametrize(
    ("storage_schema", "served_schema", "level", "message_suffix"),
    [
        (OBJECT_AB, OBJECT_ABC, "breaking", "v2 objects that are stored as v1 lose data in spec.c"),
        (OBJECT_ABC, OBJECT_AB, "breaking", "v1 objects that are read as v2 lose data in spec.c"),
        (
            build_object(a=STRING),
            build_object(a=INTEGER),
            "breaking",
            "v2 objects that are stored as v1 have the wrong type in spec.a",
        ),
        (build_object(a=STRING), build_object(a=SHORT_STRING), "risky", "from Webhook to None"),
    ],
)
def test_webhook_removal_is_breaking_between_differing_versions(storage_schema, served_schema, level, message_suffix):
    old, new = (
        build_crd_with_versions(v1=storage_schema, v2=served_schema, conversion=WEBHOOK_CONVERSION),
        build_crd_with_versions(v1=storage_schema, v2=served_schema),
    )
    (change,) = diff_crds(old, new)
    assert (change.level, change.code) == (level, "conversion-changed")
    assert change.message.endswith(message_suffix)
