"""Content of the client view. Type names and code generators are tested in separate modules."""

import pytest
from hypothesis import given, settings
from openapi_spec_validator import validate

from aggregator.core.errors import RenderError
from aggregator.core.filters import GvkFilter
from aggregator.schema.keywords import X_GVK
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schema_strategies import build_schema_strategy
from tests.builders.schemas import INTEGER, STRING, build_array, build_record, build_string
from tests.harness.client_view import assert_unique_names, get_kind_operations, get_ref_name, render_client_view

SCHEMAS = build_schema_strategy("a", "b", "aB", "a_b", "A", "aValue", "list", "*")


def assert_schema_represents(schemas, actual, source):
    actual = schemas[get_ref_name(actual)] if get_ref_name(actual) else actual
    assert actual["type"] == source["type"]
    assert actual.get("enum") in (None, source.get("enum"))
    for name, field in source.get("properties", {}).items():
        if name in actual["properties"]:
            assert_schema_represents(schemas, actual["properties"][name], field)
        else:
            assert actual["additionalProperties"] is True
            assert f"`{name}`" in actual["description"]
    for key in source.keys() & {"items", "additionalProperties"}:
        assert_schema_represents(schemas, actual[key], source[key])


@settings(max_examples=60)
@given(SCHEMAS, SCHEMAS)
def test_every_field_is_represented_despite_name_collisions(widget_schema, gadget_schema):
    document = render_client_view(make_crd(schema=widget_schema), make_crd("Gadget", schema=gadget_schema))
    schemas = document["components"]["schemas"]
    assert_schema_represents(schemas, schemas["Widget"], widget_schema)
    assert_schema_represents(schemas, schemas["Gadget"], gadget_schema)
    assert_unique_names(document)


@pytest.mark.parametrize(
    ("field", "expected_note"),
    [
        (STRING | {"default": "gas"}, 'Default: `"gas"`'),
        (STRING | {"pattern": "(?i)^a$"}, "`(?i)^a$`"),
        (STRING | {"pattern": "^a|b$"}, "`^a|b$`"),
        (STRING | {"enum": ["Drop", "drop"]}, '`"Drop"`, `"drop"`'),
        (STRING | {"format": "uri"}, "Format: `uri`"),
        (STRING | {"anyOf": [{"minLength": 2}]}, '[{"minLength":2}]'),
        (STRING | {"description": "a */ b"}, r"a *\/ b"),
    ],
)
def test_removed_constraint_is_documented_in_description(field, expected_note):
    schemas = render_client_view(make_crd(schema=build_spec_root(a=field)))["components"]["schemas"]
    actual = schemas["WidgetSpec"]["properties"]["a"]
    assert expected_note in actual.pop("description")
    assert actual == STRING


def test_portable_constraints_are_preserved():
    name, mode = STRING | {"pattern": r"^(a|[0-9]+\.b)$", "maxLength": 9}, STRING | {"enum": ["On", "Off"]}
    schemas = render_client_view(make_crd(schema=build_spec_root(name=name, mode=mode)))["components"]["schemas"]
    assert schemas["WidgetSpec"]["properties"]["name"] == name
    assert schemas["WidgetMode"].items() >= mode.items()


def test_shared_type_keeps_generated_notes_but_not_field_description():
    def build_rule(description):
        return build_record(a=STRING, **{"*": STRING}) | {"description": description}

    schema = build_spec_root(readRule=build_rule("Reads."), writeRule=build_rule("Writes."))
    schemas = render_client_view(make_crd(schema=schema))["components"]["schemas"]
    read_rule, write_rule = schemas["WidgetSpec"]["properties"].values()
    assert read_rule["description"] == "Reads."
    assert write_rule["description"] == "Writes."
    assert get_ref_name(read_rule) == get_ref_name(write_rule)
    assert schemas[get_ref_name(read_rule)]["description"].startswith("Give the field `*` as an additional property")


def test_map_in_list_has_separate_type_with_its_constraints():
    string_map = {"type": "object", "additionalProperties": STRING}
    schemas = render_client_view(
        make_crd(schema=build_spec_root(a=string_map, rows=build_array(string_map | {"maxProperties": 2})))
    )["components"]["schemas"]
    fields = schemas["WidgetSpec"]["properties"]
    assert list(fields["rows"]["items"]) == ["$ref"]
    assert schemas[get_ref_name(fields["rows"]["items"])]["description"] == "maxProperties: `2`."
    assert "description" not in schemas[get_ref_name(fields["a"])]


def test_date_time_format_is_removed_only_with_sibling_named_datetime():
    timestamp = build_string("date-time")
    schema = build_spec_root(datetime=STRING, since=timestamp, inner=build_record(until=timestamp))
    schemas = render_client_view(make_crd(schema=schema))["components"]["schemas"]
    assert "format" not in schemas["WidgetSpec"]["properties"]["since"]
    assert schemas["WidgetInner"]["properties"]["until"] == timestamp


def test_bounds_move_to_description_with_sibling_named_int():
    positive = INTEGER | {"minimum": 1}
    document = render_client_view(make_crd(schema=build_spec_root(int=STRING, size=positive)))
    fields = document["components"]["schemas"]["WidgetSpec"]["properties"]
    assert fields["int"] == STRING
    assert fields["size"]["description"] == "minimum: `1`."
    assert "minimum" not in fields["size"]


def test_api_version_and_kind_are_literals():
    fields = render_client_view(make_crd())["components"]["schemas"]["Widget"]["properties"]
    assert fields["apiVersion"]["enum"] == ["example.com/v1"]
    assert fields["kind"]["enum"] == ["Widget"]


def test_patch_fields_are_optional_and_nullable():
    spec = build_record("size", "parts", size=STRING, parts=build_array(build_record("name", name=STRING)))
    schemas = render_client_view(make_crd(schema=build_record("spec", spec=spec)))["components"]["schemas"]
    assert get_ref_name(schemas["WidgetPatch"]["properties"]["spec"]) == "WidgetSpecPatch"
    for name in ("WidgetPatch", "WidgetSpecPatch", "ObjectMetaPatch"):
        assert "required" not in schemas[name]
        assert {field["nullable"] for field in schemas[name]["properties"].values()} == {True}
    item = schemas["WidgetSpecPatch"]["properties"]["parts"]["items"]
    assert schemas[get_ref_name(item)]["required"] == ["name"]


def test_scale_and_scale_patch_are_typed():
    crd = make_crd()
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    crd["spec"]["versions"][0]["subresources"] = {"scale": scale}
    schemas = render_client_view(crd)["components"]["schemas"]
    for name, suffix in (("Scale", ""), ("ScalePatch", "Patch")):
        fields = schemas[name]["properties"]
        assert get_ref_name(fields["metadata"]) == f"ObjectMeta{suffix}"
        assert get_ref_name(fields["spec"]) == f"ScaleSpec{suffix}"


def test_every_operation_has_status_error_responses():
    document = render_client_view(make_crd())
    failure = document["components"]["responses"]["Failure"]
    assert get_ref_name(failure["content"]["application/json"]["schema"]) == "Status"
    for operation in get_kind_operations(document).values():
        assert [get_ref_name(operation["responses"][status_range]) for status_range in ("4XX", "5XX")] == [
            "Failure"
        ] * 2


def test_title_option_sets_info_title():
    assert render_client_view(make_crd(), title='Our "API"')["info"]["title"] == 'Our "API"'


def test_non_utf8_title_raises_render_error():
    with pytest.raises(RenderError, match="`title` has bytes that are not UTF-8"):
        render_client_view(make_crd(), title="caf\udce9")


def test_filter_includes_only_referenced_schemas():
    document = render_client_view(
        make_crd(), make_crd("Gadget", versions=("v1", "v2")), gvk_filter=GvkFilter.from_terms(versions=["v2"])
    )
    validate(document)
    schemas = document["components"]["schemas"]
    crd_type_names = {name for name, schema in schemas.items() if "x-place" in schema}
    assert crd_type_names == {f"Gadget{suffix}" for suffix in ("", "Spec", "List", "Event", "Patch", "SpecPatch")}
    assert schemas["Gadget"][X_GVK][0]["version"] == "v2"
    assert "Scale" not in schemas


def test_deeply_nested_schema_has_short_unique_names():
    schema = STRING
    for _ in range(99):
        schema = build_record(again=schema)
    document = render_client_view(make_crd(schema=schema))
    assert_unique_names(document)
    validate(document)
    assert max(map(len, document["components"]["schemas"])) < 50
