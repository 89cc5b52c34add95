"""Boundary cases for each CRD admission rule. Integration tests confirm each result on a real API server."""

from aggregator.schema.keywords import (
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_MAP_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
)
from tests.builders.admission import (
    POD,
    SERVICE,
    build_column_crd,
    build_default_crd,
    build_field_crd,
    build_keyed_list,
    build_metadata_crd,
    build_names_crd,
    build_owner_reference,
    build_root_crd,
    build_rule_crd,
    build_scale_crd,
    build_selectable_crd,
    build_webhook_crd,
)
from tests.builders.crds import make_crd
from tests.builders.schemas import INTEGER, OBJECT, STRING, build_array, build_map, build_object

INT_OR_STRING_BRANCHES = [INTEGER, STRING]
EMBEDDED_RESOURCE = OBJECT | {X_EMBEDDED_RESOURCE: True, X_PRESERVE_UNKNOWN_FIELDS: True}

STATUS_SUBRESOURCE = {"subresources": {"status": {}}}

APPROVAL_ANNOTATION = "api-approved.kubernetes.io"


_FORBIDDEN_IN_JUNCTORS = {"type": "string", "title": "t", "description": "d", "default": "a", "nullable": True}
_FORBIDDEN_IN_JUNCTORS |= {
    "additionalProperties": True,
    X_PRESERVE_UNKNOWN_FIELDS: True,
    X_EMBEDDED_RESOURCE: True,
    X_INT_OR_STRING: True,
}
_FORBIDDEN_IN_JUNCTORS |= {
    X_LIST_TYPE: "atomic",
    X_LIST_MAP_KEYS: ["a"],
    X_MAP_TYPE: "atomic",
    X_VALIDATIONS: [{"rule": "true"}],
}
_UNSUPPORTED_KEYWORDS = {"$ref": "#/definitions/a", "$schema": "http://json-schema.org/schema#", "id": "a"}
_UNSUPPORTED_KEYWORDS |= {
    "definitions": {"a": STRING},
    "dependencies": {"a": ["b"]},
    "patternProperties": {"a": STRING},
}
_UNSUPPORTED_KEYWORDS |= {"additionalItems": False}

# name: (CRD, path suffix of one of its diagnostics)
NOT_STRUCTURAL = {
    "root without type": (build_root_crd({"properties": {"a": STRING}}), "openAPIV3Schema.type"),
    "root that is string": (build_root_crd(STRING), "openAPIV3Schema.type"),
    "root that is map": (build_root_crd(build_map(STRING)), "additionalProperties"),
    "root with additionalProperties false": (build_root_crd(build_map(False)), "additionalProperties"),
    "field without type": (build_field_crd({"description": "d"}), "it.type"),
    "items without type": (build_field_crd(build_array({})), "items.type"),
    "map values without type": (build_field_crd(build_map({})), "additionalProperties.type"),
    "array without items": (build_field_crd({"type": "array"}), "it.items"),
    "list of item schemas": (build_field_crd(build_array([STRING])), "it.items"),
    "unknown type": (build_field_crd({"type": "int"}), "it.type"),
    "null type": (build_field_crd({"type": "null"}), "it.type"),
    "lookahead": (build_field_crd(STRING | {"pattern": "a(?=b)"}), "pattern"),
    "backreference in branch": (build_field_crd(STRING | {"not": {"pattern": r"(a)\1"}}), "not.pattern"),
    "any byte": (build_field_crd(STRING | {"pattern": r"a\C"}), "pattern"),
    "preserve-unknown-fields false": (
        build_field_crd(OBJECT | {X_PRESERVE_UNKNOWN_FIELDS: False}),
        X_PRESERVE_UNKNOWN_FIELDS,
    ),
    "int-or-string with preserve-unknown-fields": (
        build_field_crd({X_INT_OR_STRING: True, X_PRESERVE_UNKNOWN_FIELDS: True}),
        X_PRESERVE_UNKNOWN_FIELDS,
    ),
    "int-or-string that is embedded": (
        build_field_crd(build_object(a=STRING) | {X_INT_OR_STRING: True, X_EMBEDDED_RESOURCE: True}),
        X_EMBEDDED_RESOURCE,
    ),
    "int-or-string pair reversed": (
        build_field_crd({X_INT_OR_STRING: True, "anyOf": INT_OR_STRING_BRANCHES[::-1]}),
        "anyOf[0].type",
    ),
    "int-or-string pair in oneOf": (
        build_field_crd({X_INT_OR_STRING: True, "oneOf": INT_OR_STRING_BRANCHES}),
        "oneOf[0].type",
    ),
    "int-or-string pair second in allOf": (
        build_field_crd({X_INT_OR_STRING: True, "allOf": [{}, {"anyOf": INT_OR_STRING_BRANCHES}]}),
        "anyOf[1].type",
    ),
    "embedded without type": (
        build_field_crd({X_EMBEDDED_RESOURCE: True, X_PRESERVE_UNKNOWN_FIELDS: True}),
        "it.type",
    ),
    "embedded string": (build_field_crd(EMBEDDED_RESOURCE | STRING), "it.type"),
    "embedded without properties": (build_field_crd(OBJECT | {X_EMBEDDED_RESOURCE: True}), "it.properties"),
    "embedded map": (build_field_crd(EMBEDDED_RESOURCE | build_map(STRING)), "additionalProperties"),
    "embedded kind of type integer": (build_field_crd(EMBEDDED_RESOURCE | build_object(kind=INTEGER)), "kind.type"),
    "embedded metadata of type string": (
        build_field_crd(EMBEDDED_RESOURCE | build_object(metadata=STRING)),
        "metadata.type",
    ),
    "root apiVersion of type integer": (build_root_crd(build_object(apiVersion=INTEGER)), "apiVersion.type"),
    "root kind of type integer": (build_root_crd(build_object(kind=INTEGER)), "kind.type"),
    "root metadata of type string": (build_root_crd(build_object(metadata=STRING)), "metadata.type"),
    "root metadata with labels": (
        build_root_crd(build_object(metadata=build_object(labels=OBJECT))),
        "properties.metadata",
    ),
    "root metadata with description": (
        build_root_crd(build_object(metadata=OBJECT | {"description": "d"})),
        "properties.metadata",
    ),
    "metadata in branch": (
        build_field_crd(build_object(metadata=OBJECT) | {"not": {"properties": {"metadata": {}}}}),
        "metadata",
    ),
    "field only in root branch": (
        build_root_crd(OBJECT | {"anyOf": [{"properties": {"a": {}}}]}),
        "anyOf[0].properties.a",
    ),
    "items only in root branch": (
        build_root_crd(build_object(a=STRING) | {"not": {"properties": {"a": {"items": {}}}}}),
        "items",
    ),
    "type deep in branch": (
        build_field_crd(build_array(STRING, oneOf=[{"not": {"items": STRING}}])),
        "not.items.type",
    ),
    **{
        f"{key} in a branch": (build_field_crd(STRING | {"allOf": [{key: value}]}), f"[0].{key}")
        for key, value in _FORBIDDEN_IN_JUNCTORS.items()
    },
    **{key: (build_field_crd(OBJECT | {key: value}), f"it.{key}") for key, value in _UNSUPPORTED_KEYWORDS.items()},
}

INADMISSIBLE = {
    "nullable root": (build_root_crd(OBJECT | {"nullable": True}), "nullable"),
    "root oneOf with status subresource": (
        build_root_crd(OBJECT | {"oneOf": [{"required": ["a"]}]}, **STATUS_SUBRESOURCE),
        "oneOf",
    ),
    "root minProperties with status subresource": (
        build_root_crd(OBJECT | {"minProperties": 0}, **STATUS_SUBRESOURCE),
        "minProperties",
    ),
    "empty root anyOf with status subresource": (build_root_crd(OBJECT | {"anyOf": []}, **STATUS_SUBRESOURCE), "anyOf"),
    "root metadata with empty required": (
        build_root_crd(build_object(metadata=OBJECT | {"required": []})),
        "required",
    ),
    "uniqueItems": (build_field_crd(build_array(STRING, uniqueItems=True)), "uniqueItems"),
    "uniqueItems in branch": (
        build_field_crd(build_array(STRING, allOf=[{"uniqueItems": True}])),
        "allOf[0].uniqueItems",
    ),
    "properties with additionalProperties schema": (
        build_field_crd(build_object(a=STRING) | build_map(STRING)),
        "additionalProperties",
    ),
    "properties with additionalProperties false": (
        build_field_crd(build_object(a=STRING) | build_map(False)),
        "additionalProperties",
    ),
    "empty $ref": (build_field_crd(STRING | {"$ref": ""}), "$ref"),
    "empty dependencies": (build_field_crd(OBJECT | {"dependencies": {}}), "dependencies"),
    "empty list type": (build_field_crd(build_array(STRING) | {X_LIST_TYPE: ""}), X_LIST_TYPE),
    "unknown list type": (build_field_crd(build_array(STRING) | {X_LIST_TYPE: "bag"}), X_LIST_TYPE),
    "list type on string": (build_field_crd(STRING | {X_LIST_TYPE: "atomic"}), "it.type"),
    "unknown map type": (build_field_crd(OBJECT | {X_MAP_TYPE: "set"}), X_MAP_TYPE),
    "map type on array": (build_field_crd(build_array(STRING) | {X_MAP_TYPE: "atomic"}), "it.type"),
    "set of granular objects": (build_field_crd(build_array(OBJECT) | {X_LIST_TYPE: "set"}), f"items.{X_MAP_TYPE}"),
    "set of sets": (
        build_field_crd(build_array(build_array(STRING) | {X_LIST_TYPE: "set"}) | {X_LIST_TYPE: "set"}),
        f"items.{X_LIST_TYPE}",
    ),
    "set with nulls": (
        build_field_crd(build_array(STRING | {"nullable": True}) | {X_LIST_TYPE: "set"}),
        "items.nullable",
    ),
    "keys without list type": (
        build_field_crd(build_array(build_object(a=STRING)) | {X_LIST_MAP_KEYS: ["a"]}),
        X_LIST_TYPE,
    ),
    "map list without keys": (build_field_crd(build_keyed_list(keys=())), X_LIST_MAP_KEYS),
    "map list of strings": (build_field_crd(build_keyed_list() | {"items": STRING}), "items.type"),
    "undeclared key": (build_field_crd(build_keyed_list(keys=("name", "port"))), f"{X_LIST_MAP_KEYS}[1]"),
    "repeated key": (build_field_crd(build_keyed_list(keys=("name", "name"))), X_LIST_MAP_KEYS),
    "object as key": (build_field_crd(build_keyed_list(OBJECT)), "name.type"),
    "optional key": (build_field_crd(build_keyed_list(required=[])), "name.default"),
    "nullable key": (build_field_crd(build_keyed_list(STRING | {"nullable": True})), "name.nullable"),
    "default of another type": (build_default_crd(INTEGER, "1"), "it.default"),
    "default with fraction": (build_default_crd(INTEGER, 1.5), "it.default"),
    "default outside enum": (build_default_crd(STRING | {"enum": ["a"]}, "b"), "it.default"),
    "default true with enum [1]": (
        build_default_crd({X_PRESERVE_UNKNOWN_FIELDS: True, "enum": [1]}, True),
        "it.default",
    ),
    "default at exclusive bound": (
        build_default_crd(INTEGER | {"maximum": 1, "exclusiveMaximum": True}, 1),
        "it.default",
    ),
    "default not multiple": (build_default_crd(INTEGER | {"multipleOf": 2}, 3), "it.default"),
    "default violates pattern": (build_default_crd(STRING | {"pattern": "^a$"}, "a\n"), "it.default"),
    "default violates large pattern": (build_default_crd(STRING | {"pattern": r"^\pL{1,1000}$"}, "é!"), "it.default"),
    "default violates format": (build_default_crd(STRING | {"format": "date-time"}, "2020-01-01"), "it.default"),
    "default violates minItems": (build_default_crd(build_array(STRING, minItems=1), []), "it.default"),
    "default with null item": (build_default_crd(build_array(STRING), ["a", None]), "default[1]"),
    "default without required field": (
        build_default_crd(build_object(a=STRING) | {"required": ["a"]}, {}),
        "default.a",
    ),
    "default with unknown field": (build_default_crd(build_object(a=OBJECT), {"a": {"b": 1}}), "default.a.b"),
    "default matches two oneOf branches": (
        build_default_crd(INTEGER | {"oneOf": [{"minimum": 0}, {"maximum": 2}]}, 1),
        "it.default",
    ),
    "default resource without kind": (build_default_crd(EMBEDDED_RESOURCE, {"apiVersion": "v1"}), "default.kind"),
    "default resource with invalid label": (
        build_default_crd(EMBEDDED_RESOURCE, POD | {"metadata": {"labels": {"a": "-"}}}),
        "labels.a",
    ),
    "default of root's kind": (build_root_crd(build_object(kind=STRING | {"default": "Widget"})), "kind.default"),
    "default of root's name": (
        build_root_crd(build_object(metadata=build_object(name=STRING | {"default": "a"}))),
        "name.default",
    ),
    "invalid default of embedded kind": (
        build_field_crd(EMBEDDED_RESOURCE | build_object(kind=STRING | {"default": "a b"})),
        "kind.default",
    ),
    "default of embedded labels' values": (
        build_field_crd(
            EMBEDDED_RESOURCE | build_object(metadata=build_object(labels=build_map(STRING | {"default": "a"})))
        ),
        "additionalProperties.default",
    ),
    "resource in metadata": (
        build_field_crd(EMBEDDED_RESOURCE | build_object(metadata=build_object(a=EMBEDDED_RESOURCE))),
        f"a.{X_EMBEDDED_RESOURCE}",
    ),
    "blank rule": (build_rule_crd(rule=" "), "[0].rule"),
    "blank message": (build_rule_crd(message=" "), "[0].message"),
    "blank messageExpression": (build_rule_crd(messageExpression=" "), "messageExpression"),
    "multiline message": (build_rule_crd(message="a\nb"), "[0].message"),
    "multiline rule without message": (build_rule_crd(rule="true &&\ntrue"), "[0].message"),
    "unknown reason": (build_rule_crd(reason="Invalid"), "reason"),
    "fieldPath to undeclared field": (build_rule_crd(build_object(a=STRING), fieldPath=".b"), "fieldPath"),
    "optionalOldSelf without oldSelf": (
        build_rule_crd(rule="self != 'oldSelf'", optionalOldSelf=False),
        "optionalOldSelf",
    ),
    "oldSelf in atomic list": (
        build_field_crd(build_array(STRING | {X_VALIDATIONS: [{"rule": "self == oldSelf"}]})),
        "[0].rule",
    ),
    "rule on untyped field": (build_rule_crd({X_PRESERVE_UNKNOWN_FIELDS: True}), X_VALIDATIONS),
    "preserveUnknownFields": (make_crd(preserveUnknownFields=True), "spec.preserveUnknownFields"),
    "warning without deprecation": (build_root_crd(deprecationWarning="old"), "deprecationWarning"),
    "empty warning": (build_root_crd(deprecated=True, deprecationWarning=""), "deprecationWarning"),
    "long warning": (build_root_crd(deprecated=True, deprecationWarning="é" * 129), "deprecationWarning"),
    "warning with line break": (build_root_crd(deprecated=True, deprecationWarning="old\n"), "deprecationWarning"),
    "column without name": (build_column_crd(name=""), "[0].name"),
    "column of type array": (build_column_crd(type="array"), "[0].type"),
    "column with unknown format": (build_column_crd(format="uuid"), "[0].format"),
    "column path without dot": (build_column_crd(jsonPath="spec.size"), "jsonPath"),
    "column priority of type string": (build_column_crd(priority="1"), "priority"),
    "scale without paths": (build_root_crd(subresources={"scale": {}}), "statusReplicasPath"),
    "specReplicasPath under status": (build_scale_crd(specReplicasPath=".status.a"), "specReplicasPath"),
    "statusReplicasPath under spec": (build_scale_crd(statusReplicasPath=".spec.a"), "statusReplicasPath"),
    "selector in metadata": (build_scale_crd(labelSelectorPath=".metadata.labels"), "labelSelectorPath"),
    "undeclared selectable field": (build_selectable_crd(".spec.other"), "jsonPath"),
    "selectable field of type number": (build_selectable_crd(".spec.ratio"), "jsonPath"),
    "selectable field in metadata": (build_selectable_crd(".metadata.name"), "jsonPath"),
    "selectable field with brackets": (build_selectable_crd(".spec['name']"), "jsonPath"),
    "duplicate selectable field": (build_selectable_crd(".spec.name", ".spec.name"), "[1].jsonPath"),
    "nine selectable fields": (
        build_selectable_crd(*(f".spec.tags.{index}" for index in range(9))),
        "selectableFields",
    ),
    "conversion without strategy": (make_crd(conversion={}), "strategy"),
    "webhook without target": (build_webhook_crd(), "clientConfig"),
    "webhook with two targets": (build_webhook_crd(url="https://example.com", service=SERVICE), "clientConfig"),
    "webhook without strategy": (build_webhook_crd(strategy="None", service=SERVICE), "conversion.webhook"),
    "webhook over http": (build_webhook_crd(url="http://example.com"), "url"),
    "webhook with query": (build_webhook_crd(url="https://example.com?a=1"), "url"),
    "webhook without namespace": (build_webhook_crd(service={"name": "a"}), "namespace"),
    "webhook on port 0": (build_webhook_crd(service=SERVICE | {"port": 0}), "port"),
    "webhook path with capitals": (build_webhook_crd(service=SERVICE | {"path": "/Convert"}), "path"),
    "webhook with placeholder CA": (build_webhook_crd(service=SERVICE, caBundle="${CA}"), "caBundle"),
    "no known review version": (build_webhook_crd(["v2"], service=SERVICE), "conversionReviewVersions"),
    "repeated review version": (build_webhook_crd(["v1", "v1"], service=SERVICE), "conversionReviewVersions"),
    "protected group": (build_metadata_crd("a.k8s.io"), APPROVAL_ANNOTATION),
    "protected group with invalid approval annotation": (
        build_metadata_crd("kubernetes.io", annotations={APPROVAL_ANNOTATION: "approved"}),
        APPROVAL_ANNOTATION,
    ),
    "label key with two slashes": (build_metadata_crd(labels={"a/b/c": "d"}), "labels.a/b/c"),
    "label value with plus": (build_metadata_crd(labels={"chart": "1.0+a"}), "labels.chart"),
    "label that is number": (build_metadata_crd(labels={"version": 1.5}), "labels.version"),
    "large annotations": (build_metadata_crd(annotations={"a": "b" * 256 * 1024}), "metadata.annotations"),
    "generated name": (build_metadata_crd(generateName="widgets-"), "generateName"),
    "invalid finalizer": (build_metadata_crd(finalizers=["a b"]), "finalizers[0]"),
    "owner without uid": (build_metadata_crd(ownerReferences=[build_owner_reference(uid="")]), "ownerReferences[0]"),
    "two controllers": (
        build_metadata_crd(
            ownerReferences=[build_owner_reference(controller=True), build_owner_reference(uid="2", controller=True)]
        ),
        "ences",
    ),
    "name of 254 characters": (build_metadata_crd(".".join(["a" * 60] * 4) + ".io"), "metadata.name"),
}

INVALID = {
    "name that is not plural and group": (build_metadata_crd(name="widget.example.com"), "metadata.name"),
    "group without dot": (make_crd(group="example"), "spec.group"),
    "unknown scope": (make_crd(scope="Global"), "spec.scope"),
    "short name with capital": (build_names_crd(shortNames=["W"]), "shortNames[0]"),
    "listKind equal to kind": (build_names_crd(listKind="Widget"), "listKind"),
    "no versions": (make_crd(versions=()), "spec.versions"),
    "no storage version": (build_root_crd(storage=False), "spec.versions"),
    "repeated version": (make_crd(versions=("v1", "v1")), "spec.versions"),
    "version with dot": (make_crd(versions=("v1.0",)), "[0].name"),
    "list of types": (build_field_crd({"type": ["string", "null"]}), "it.type"),
    "required of type boolean": (build_field_crd(STRING | {"required": True}), "it.required"),
    "numeric exclusive bound": (build_field_crd(INTEGER | {"exclusiveMinimum": 0}), "exclusiveMinimum"),
}

SCHEMALESS = {
    "no schema": (
        make_crd() | {"spec": build_root_crd()["spec"] | {"versions": [{"name": "v1", "storage": True}]}},
        "a",
    )
}

REJECTED_CRDS = {
    f"{code}: {name}": (code, *case)
    for code, cases in {
        "not-structural": NOT_STRUCTURAL,
        "inadmissible": INADMISSIBLE,
        "invalid-crd": INVALID,
        "schemaless": SCHEMALESS,
    }.items()
    for name, case in cases.items()
}

ACCEPTED_CRDS = {
    "untyped root with preserve-unknown-fields": build_root_crd({X_PRESERVE_UNKNOWN_FIELDS: True}),
    "root oneOf without status": build_root_crd(
        build_object(a=STRING) | {"oneOf": [{"properties": {"a": {"minLength": 1}}}]}
    ),
    "root rules with status subresource": build_root_crd(
        OBJECT | {X_VALIDATIONS: [{"rule": "true"}], "required": ["a"]}, **STATUS_SUBRESOURCE
    ),
    "root name with pattern": build_root_crd(build_object(metadata=build_object(name=STRING | {"pattern": "^a"}))),
    "field only in nested branch": build_field_crd(OBJECT | {"anyOf": [{"properties": {"a": {}}}]}),
    "additionalProperties false in branch": build_field_crd(OBJECT | {"not": {"additionalProperties": False}}),
    "int-or-string pair": build_field_crd({X_INT_OR_STRING: True, "anyOf": INT_OR_STRING_BRANCHES}),
    "int-or-string pair first in allOf": build_field_crd(
        {X_INT_OR_STRING: True, "allOf": [{"anyOf": INT_OR_STRING_BRANCHES}, {"minimum": 1}]}
    ),
    "duration before long s": build_default_crd(STRING | {"format": "duration"}, "3w\u017f"),
    "uri with no-break space": build_default_crd(STRING | {"format": "uri"}, "/a\xa0"),
    "email with no-break space": build_default_crd(STRING | {"format": "email"}, "\xa0@b.c"),
    "pattern with flags": build_field_crd(STRING | {"pattern": r"^(?i)(?P<a>\pL)\\C\Q\C\E$"}),
    "embedded with labels": build_field_crd(
        EMBEDDED_RESOURCE | build_object(metadata=build_object(labels=build_map(STRING)))
    ),
    "fields named like keywords": build_field_crd(
        build_object(default=STRING, items=STRING, uniqueItems=STRING, metadata=STRING)
    ),
    "uniqueItems false": build_field_crd(build_array(STRING, uniqueItems=False)),
    "properties with additionalProperties true": build_field_crd(build_object(a=STRING) | build_map(True)),
    "set of atomic objects": build_field_crd(build_array(OBJECT | {X_MAP_TYPE: "atomic"}) | {X_LIST_TYPE: "set"}),
    "set of lists": build_field_crd(build_array(build_array(STRING)) | {X_LIST_TYPE: "set"}),
    "key with default": build_field_crd(build_keyed_list(STRING | {"default": ""}, required=[])),
    "integer default for type number": build_default_crd({"type": "number", "minimum": 1}, 1),
    "default with multipleOf 0.1": build_default_crd({"type": "number", "multipleOf": 0.1}, 0.3),
    "default with nullable item": build_default_crd(build_array(STRING | {"nullable": True}), [None]),
    "default with preserved fields": build_default_crd(OBJECT | {X_PRESERVE_UNKNOWN_FIELDS: True}, {"a": {"b": 1}}),
    "default resource": build_default_crd(EMBEDDED_RESOURCE, POD | {"metadata": {"name": "A b"}}),
    "default resource with null metadata": build_default_crd(
        EMBEDDED_RESOURCE | build_object(metadata=OBJECT), POD | {"metadata": None}
    ),
    "default of embedded kind": build_field_crd(EMBEDDED_RESOURCE | build_object(kind=STRING | {"default": "Pod"})),
    "invalid default under additionalProperties": build_field_crd(build_map(INTEGER | {"default": "a"})),
    "duplicates in set default": build_default_crd(build_array(STRING) | {X_LIST_TYPE: "set"}, ["a", "a"]),
    "multiline rule with message": build_rule_crd(rule="true &&\ntrue", message="fails\n"),
    "fieldPath with brackets": build_rule_crd(build_object(a=build_map(STRING)), fieldPath=".a['b.c']"),
    "oldSelf in map list": build_field_crd(build_keyed_list(INTEGER | {X_VALIDATIONS: [{"rule": "self == oldSelf"}]})),
    "oldSelf in string literal and comment in list": build_field_crd(
        build_array(STRING | {X_VALIDATIONS: [{"rule": "self != 'oldSelf' // oldSelf"}]})
    ),
    "warning of 256 bytes": build_root_crd(deprecated=True, deprecationWarning="é" * 128),
    "column": build_column_crd(format="int64", priority=1),
    "scale": build_scale_crd(labelSelectorPath=".status.selector"),
    "eight selectable fields": build_selectable_crd(*(f".spec.tags.{index}" for index in range(8))),
    "webhook by URL": build_webhook_crd(["v2", "v1beta1"], url="https://example.com:8443/Convert"),
    "webhook by service": build_webhook_crd(service=SERVICE | {"path": "/convert/"}, caBundle="Cg==\n"),
    "no conversion": make_crd(conversion={"strategy": "None", "webhook": {}}),
    "approved group": build_metadata_crd("a.k8s.io", annotations={APPROVAL_ANNOTATION: "https://example.com/review"}),
    "unapproved group": build_metadata_crd("a.k8s.io", annotations={APPROVAL_ANNOTATION: "unapproved, for now"}),
    "group under x-k8s.io": build_metadata_crd("a.x-k8s.io"),
    "valid metadata": build_metadata_crd(namespace="a", labels={"a.io/b_c": ""}, annotations={"A.io/b": "c d"}),
    "owner": build_metadata_crd(ownerReferences=[build_owner_reference(controller=True)], finalizers=["example.com/a"]),
}
