"""Builders for CRDs that vary one section that admission validates."""

from aggregator.schema.keywords import X_LIST_MAP_KEYS, X_LIST_TYPE, X_VALIDATIONS
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schemas import STRING, build_array, build_map, build_object

POD = {"apiVersion": "v1", "kind": "Pod"}
SERVICE = {"name": "converter", "namespace": "default"}


def build_keyed_list(key=STRING, keys=("name",), **items):
    return build_array(build_object(name=key) | {"required": ["name"]} | items) | {
        X_LIST_TYPE: "map",
        X_LIST_MAP_KEYS: list(keys),
    }


def build_root_crd(schema=None, **version):
    crd = make_crd(schema=schema)
    crd["spec"]["versions"][0] |= version
    return crd


def build_field_crd(schema):
    return build_root_crd(build_spec_root(it=schema))


def build_default_crd(schema, value):
    return build_field_crd(schema | {"default": value})


def build_rule_crd(schema=STRING, **rule_fields):
    return build_field_crd(schema | {X_VALIDATIONS: [{"rule": "true"} | rule_fields]})


def build_metadata_crd(group="example.com", **metadata):
    crd = make_crd(group=group)
    crd["metadata"] |= metadata
    return crd


def build_names_crd(**names):
    return make_crd(names={"kind": "Widget", "plural": "widgets"} | names)


def build_column_crd(**overrides):
    return build_root_crd(
        additionalPrinterColumns=[{"name": "Size", "type": "integer", "jsonPath": ".spec.size"} | overrides]
    )


def build_scale_crd(**paths):
    return build_root_crd(
        subresources={"scale": {"specReplicasPath": ".spec.a", "statusReplicasPath": ".status.a"} | paths}
    )


def build_selectable_crd(*paths):
    schema = build_spec_root(name=STRING, ratio={"type": "number"}, tags=build_map(STRING))
    schema["properties"]["metadata"] = build_object(name=STRING)
    return build_root_crd(schema, selectableFields=[{"jsonPath": path} for path in paths])


def build_webhook_crd(versions=("v1",), strategy="Webhook", **config):
    webhook = {"conversionReviewVersions": list(versions), "clientConfig": config}
    return make_crd(conversion={"strategy": strategy, "webhook": webhook})


def build_owner_reference(**overrides):
    return POD | {"name": "a", "uid": "1"} | overrides
