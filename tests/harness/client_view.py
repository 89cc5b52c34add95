"""Renders the client view and looks up its type names and operations."""

import json

from aggregator.core.filters import MATCH_ALL
from aggregator.kube.operations import list_operations
from aggregator.schema.keywords import X_GVK
from aggregator.views.client import VIEW
from aggregator.views.client.words import fold_name
from aggregator.views.view import PreviousExport, RenderRequest, ViewOptions
from tests.builders.crds import build_catalog


def render_client_view(*crds, gvk_filter=MATCH_ALL, previous=None, **options):
    """Return the parsed client view of `crds`. `previous` is a parsed view whose names to keep."""
    if previous:
        options["keep_names"] = PreviousExport("previous.json", json.dumps(previous).encode())
    request = VIEW.prepare_request(
        RenderRequest(build_catalog(*crds).get_snapshot(), gvk_filter, options=ViewOptions(**options))
    )
    return json.loads(VIEW.render(request).get_body().read())


def get_ref_name(node):
    return node.get("allOf", [node])[0].get("$ref", "").rpartition("/")[2]


def get_kind_type_name(document, kind="Widget", group="example.com", version="v1"):
    gvk = [{"group": group, "kind": kind, "version": version}]
    return next(name for name, schema in document["components"]["schemas"].items() if schema.get(X_GVK) == gvk)


def get_type_names(document, *gvk):
    """Return a kind's type names by field path, such as `spec.rules`, excluding those under `metadata`."""
    schemas, names = document["components"]["schemas"], {}

    def visit_node(node, field_path):
        while "items" in node:
            node = node["items"]
        if name := get_ref_name(node):
            names[field_path] = name
            node = schemas[name]
        children = dict(node.get("properties", {}))
        if isinstance(node.get("additionalProperties"), dict):
            children["*"] = node["additionalProperties"]
        for field, child in children.items():
            if get_ref_name(child) != "ObjectMeta":
                visit_node(child, f"{field_path}.{field}".lstrip("."))

    visit_node({"$ref": get_kind_type_name(document, *gvk)}, "")
    return names


def _list_all_operations(document):
    return [operation for item in document["paths"].values() for operation in list_operations(item)]


def get_kind_operations(document, kind="Widget", group="example.com", version="v1"):
    """Return a kind's operations by role, such as `patchStatus`."""
    gvk = {"group": group, "kind": kind, "version": version}
    return {
        operation["x-place"].partition(":")[2]: operation
        for operation in _list_all_operations(document)
        if operation[X_GVK] == gvk
    }


def get_operation_ids(document):
    return [operation["operationId"] for operation in _list_all_operations(document)]


def assert_unique_names(document):
    for names in (list(document["components"]["schemas"]), get_operation_ids(document)):
        assert len(set(map(fold_name, names))) == len(names)
