"""`--keep-names` and `--rename`."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aggregator
from aggregator.core.errors import RenderError
from aggregator.schema.walker import walk_schema
from aggregator.views.view import PreviousExport
from tests.builders.crds import STORED_V1_DIRECTORY, build_catalog, build_spec_root, make_crd, render_view
from tests.builders.schema_strategies import build_schema_strategy
from tests.builders.schemas import INTEGER, STRING, build_array, build_record
from tests.harness.client_view import (
    assert_unique_names,
    get_kind_operations,
    get_kind_type_name,
    get_operation_ids,
    get_type_names,
    render_client_view,
)

SCHEMAS = build_schema_strategy("tls", "ref", "port", "status")
RULES_SCHEMA = build_spec_root(
    rules=build_array(build_record(host=STRING)),
    oldRules=build_array(build_record(host=STRING)),
    limit=build_record(count=INTEGER),
)
WIDGET = make_crd(schema=RULES_SCHEMA)


@settings(max_examples=40)
@given(SCHEMAS, SCHEMAS)
def test_keep_names_with_unchanged_crds_reproduces_document(widget_schema, gadget_schema):
    crds = make_crd(schema=widget_schema, versions=("v1", "v2")), make_crd("Gadget", schema=gadget_schema)
    before = render_client_view(*crds)
    assert render_client_view(*crds, previous=before) == before


@settings(max_examples=60)
@given(SCHEMAS, SCHEMAS, st.sampled_from(["Widget", "WidgetSpec", "WidgetEvent", "Tls", "A"]), st.booleans())
def test_added_crd_preserves_existing_names(schema, other_schema, kind, same_schema):
    widget = make_crd(schema=schema)
    group = "a.example.com" if kind == "Widget" else "example.com"
    before = render_client_view(widget)
    after = render_client_view(widget, make_crd(kind, group, schema if same_schema else other_schema), previous=before)
    assert get_type_names(after) == get_type_names(before)
    assert before["components"]["schemas"].keys() <= after["components"]["schemas"].keys()
    for role, operation in get_kind_operations(before).items():
        assert get_kind_operations(after)[role] | {"x-place": ""} == operation | {"x-place": ""}
    assert_unique_names(after)


@settings(max_examples=120)
@given(SCHEMAS, st.data())
def test_added_field_preserves_all_names_and_reassigns_only_split_types(schema, data):
    previous_export = render_client_view(make_crd(schema=schema))
    parent = data.draw(st.sampled_from([node for node, _ in walk_schema(schema) if "properties" in node]))
    # The new field sorts first, and its child fields reuse existing field names.
    parent["properties"]["aaa"] = data.draw(
        st.sampled_from([STRING, build_record(tls=build_record(a=STRING), ref=build_record(ref=STRING))])
    )
    before = get_type_names(previous_export)
    after = get_type_names(render_client_view(make_crd(schema=schema), previous=previous_export))
    assert set(before.values()) <= set(after.values())
    path_counts = Counter(before.values())
    assert all(after[schema_path] == name for schema_path, name in before.items() if path_counts[name] == 1)


def test_unchanged_field_keeps_name_of_split_type():
    before = render_client_view(WIDGET)
    changed_schema = build_spec_root(
        rules=build_array(build_record(host=STRING, port=INTEGER)), oldRules=build_array(build_record(host=STRING))
    )
    old, new = (
        get_type_names(before),
        get_type_names(render_client_view(make_crd(schema=changed_schema), previous=before)),
    )
    assert old["spec.rules"] == old["spec.oldRules"] == new["spec.oldRules"] != new["spec.rules"]


def test_types_that_become_equal_keep_both_names():
    before = render_client_view(
        make_crd(schema=build_spec_root(readRule=build_record(a=STRING), writeRule=build_record(b=STRING)))
    )
    after = render_client_view(
        make_crd(schema=build_spec_root(readRule=build_record(a=STRING), writeRule=build_record(a=STRING))),
        previous=before,
    )
    assert get_type_names(after) == get_type_names(before)


@pytest.mark.parametrize(("previous_fields", "expected"), [(["labels"], "StringMap"), (["labels", "tags"], "Labels")])
def test_new_map_inherits_name_only_from_shared_type(previous_fields, expected):
    def build_widget_crd(*fields):
        return make_crd(
            schema=build_spec_root(**{name: {"type": "object", "additionalProperties": STRING} for name in fields})
        )

    before = render_client_view(build_widget_crd(*previous_fields), renames=(("Widget.spec.labels", "Labels"),))
    names = get_type_names(render_client_view(build_widget_crd(*previous_fields, "arguments"), previous=before))
    assert names["spec.labels"] == "Labels"
    assert names["spec.arguments"] == expected


def test_empty_keep_names_path_raises_render_error():
    with pytest.raises(RenderError, match="`keep_names` is an empty path"):
        aggregator.load(demo=True).render("client", keep_names="")


def test_old_version_keeps_names_when_preferred_version_changes():
    after = render_client_view(make_crd(versions=("v1", "v2")), previous=render_client_view(make_crd()))
    assert get_kind_type_name(after) == "Widget"
    assert get_kind_type_name(after, "Widget", "example.com", "v2") == "WidgetV2"


def test_replacement_version_inherits_names():
    renames = ("Widget.spec.limit", "Quota"), ("Widget+List", "Page"), ("Widget:get", "read")
    before = render_client_view(make_crd(schema=RULES_SCHEMA, versions=("v1beta1",)), renames=renames)
    after = render_client_view(WIDGET, previous=before)
    assert after["components"]["schemas"].keys() == before["components"]["schemas"].keys()
    assert get_operation_ids(after) == get_operation_ids(before)


def test_names_from_release_0_1_0_are_kept():
    before = json.loads((STORED_V1_DIRECTORY / "client" / "widget.json").read_bytes())
    after = render_client_view(WIDGET, previous=before)
    assert get_type_names(after) == get_type_names(before)
    assert get_type_names(after)["spec.rules"] == "ExampleWidgetV1SpecRules"
    assert before["components"]["schemas"].keys() <= after["components"]["schemas"].keys()
    for path, path_item in before["paths"].items():
        for method, old in path_item.items():
            new = after["paths"][path][method]
            assert new["operationId"] == old["operationId"]
            assert new["tags"] == old["tags"]


@pytest.mark.parametrize(("renames", "expected"), [((), "WidgetLimit"), ((("Widget.spec.limit", "Quota"),), "Quota")])
def test_object_that_gains_fields_has_dedicated_name(renames, expected):
    before = render_client_view(make_crd(schema=build_spec_root(limit={"type": "object"})), renames=renames)
    assert get_type_names(render_client_view(WIDGET, previous=before))["spec.limit"] == expected


def test_inline_schema_from_0_1_0_gets_generated_class_name():
    mode = STRING | {"enum": ["On"]}
    fields = {
        "mode": mode,
        "modes": build_array(mode) | {"nullable": True},
        "labels": {"type": "object", "additionalProperties": STRING},
    }
    before = json.loads((STORED_V1_DIRECTORY / "client" / "widget.json").read_bytes())
    before["components"]["schemas"]["ExampleWidgetV1Spec"]["properties"] = fields
    names = get_type_names(render_client_view(make_crd(schema=build_spec_root(**fields)), previous=before))
    suffixes = [names[f"spec.{field}"].removeprefix("ExampleWidgetV1Spec") for field in fields]
    assert suffixes == ["Mode", "ModesType0Item", "Labels"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_previous_export_may_have_byte_order_mark(encoding):
    before = render_client_view(WIDGET, renames=(("Widget", "Thing"),))
    export = PreviousExport("old.json", json.dumps(before, indent=2).encode(encoding))
    assert get_kind_type_name(render_client_view(WIDGET, keep_names=export)) == "Thing"


def _render_export_with_invalid_name():
    return json.dumps(render_client_view(WIDGET)).replace('"WidgetSpec":', '"Widget\\"Spec":').encode()


def _render_openapi_v2():
    return render_view("v2", build_catalog(WIDGET).get_snapshot()).get_body().read()


@pytest.mark.parametrize(
    ("build_content", "expected_message"),
    [
        (lambda: b"", "the file is empty"),
        (lambda: b"openapi: 3.0.3\n", "the file is not JSON"),
        (lambda: b'{"openapi": "\xff"}', "the file is not JSON"),
        (lambda: json.dumps(render_client_view(WIDGET)).encode()[:-9], "the file is not JSON"),
        (lambda: b"[]", "the document has an invalid structure"),
        (_render_export_with_invalid_name, "the document has an invalid structure"),
        (lambda: json.dumps(WIDGET).encode(), "the document is not a client view"),
        (
            lambda: b'{"openapi": "3.0.3", "paths": {}, "components": {"schemas": {}}}',
            "the document is not a client view",
        ),
        (_render_openapi_v2, "the document is not a client view"),
        (lambda: b'{"a":' * 1_000_000 + b"1" + b"}" * 1_000_000, "the document is nested too deeply"),
    ],
)
def test_invalid_previous_export_raises_render_error(build_content, expected_message):
    with pytest.raises(RenderError, match=f"cannot be read from old.json: {expected_message}"):
        render_client_view(WIDGET, keep_names=PreviousExport("old.json", build_content()))


def test_rename_applies_to_shared_type_and_persists_in_later_exports():
    renamed = render_client_view(WIDGET, renames=(("Widget.spec.oldRules", "Route"),))
    assert get_type_names(renamed)["spec.rules"] == "Route"
    assert render_client_view(WIDGET, previous=renamed) == renamed


def test_every_schema_path_can_be_renamed():
    schema = build_spec_root(
        **{"a.b": {"type": "object", "additionalProperties": build_record(mode=STRING | {"enum": ["On"]})}}
    )
    crds = make_crd(schema=schema, versions=("v1", "v2")), make_crd(group="example.org")
    before = render_client_view(*crds)
    definitions = [
        *before["components"]["schemas"].values(),
        *(operation for path_item in before["paths"].values() for operation in path_item.values()),
    ]
    renames = tuple(
        (definition["x-place"], f"Name{index}")
        for index, definition in enumerate(definitions)
        if "x-place" in definition
    )
    after = render_client_view(*crds, renames=renames)
    assert {name for _, name in renames} <= {*after["components"]["schemas"], *get_operation_ids(after)}


def test_renames_can_swap_type_names():
    before = get_type_names(render_client_view(WIDGET))
    swap = ("Widget.spec.rules", before["spec.limit"]), ("Widget.spec.limit", before["spec.rules"])
    after = get_type_names(render_client_view(WIDGET, renames=swap))
    assert (after["spec.rules"], after["spec.limit"]) == (before["spec.limit"], before["spec.rules"])


@pytest.mark.parametrize(
    ("renames", "expected_message"),
    [
        ({"Widget.spec.rule": "A"}, "close matches: Widget.spec.rules"),
        ({"Widgt": "A"}, "close matches: Widget"),
        ({"Widget:lst": "a"}, "close matches: Widget:list"),
        ({"WidgetSpec": "A"}, "expected a schema path, not a name; its schema path is Widget.spec"),
        ({"Widget.spec": "a b"}, "the name must be a letter"),
        ({"Widget.spec": "widgetlist"}, "collides with WidgetList, at Widget\\+List"),
        ({"Widget.spec": "Status"}, "a name reserved by the document or generated code"),
        ({"Widget.spec.rules": "A", "Widget.spec.oldRules": "B"}, "shares its type with Widget.spec.rules"),
    ],
)
def test_invalid_rename_raises_render_error(renames, expected_message):
    with pytest.raises(RenderError, match=expected_message):
        render_client_view(WIDGET, renames=tuple(renames.items()))
