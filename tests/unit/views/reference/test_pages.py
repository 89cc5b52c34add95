"""Content of the reference pages."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from aggregator.core import limits
from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_INT_OR_STRING
from aggregator.views import reference
from aggregator.views.reference.site import ReferenceSite
from aggregator.views.reference.text import get_first_sentence, unwrap_lines
from aggregator.views.view import ViewOptions
from tests.builders.crds import (
    CASES_DIRECTORY,
    build_catalog,
    build_spec_root,
    load_crd,
    load_snapshot,
    make_crd,
    render_view,
)
from tests.builders.schemas import build_nested_root
from tests.harness.pages import MARKUP_STRATEGY, ParsedPage, assert_no_dead_links, render_site_files, render_widget_page


def test_page_etags_depend_on_crd_and_diagnostics():
    catalog = build_catalog(make_crd(), make_crd("Gadget"))
    paths = ["index.html", "example.com/v1/widgets.html", "example.com/v1/gadgets.html"]

    def update_and_detect_changes(key, crd):
        before = [ReferenceSite(catalog.get_snapshot()).find_file(path) for path in paths]
        contents = [document.get_body().read() for document in before]
        catalog.update("files", {key: load_crd(crd)})
        after = [ReferenceSite(catalog.get_snapshot()).find_file(path) for path in paths]
        changed = [old.etag != new.etag for old, new in zip(before, after, strict=True)]
        assert changed == [old != new.get_body().read() for old, new in zip(contents, after, strict=True)]
        return changed

    described_schema = build_spec_root(size={"type": "integer"}) | {"description": "New."}
    assert update_and_detect_changes("widgets.example.com", make_crd(schema=described_schema)) == [True, True, False]
    assert update_and_detect_changes("widgets.example.com", make_crd(schema=described_schema | {"typo": 1})) == [
        False,
        True,
        False,
    ]
    assert update_and_detect_changes("broken", make_crd("Broken", scope="Neither")) == [True, False, False]


def test_all_keywords_of_non_structural_schema_are_rendered():
    schema = build_spec_root(
        pair={"type": "array", "items": [{"type": "string"}, {"type": "boolean"}], "minItems": 2},
        linked={"$ref": "#/definitions/Other", "title": "A title"},
        mixed={"properties": {"a": {}}, "additionalProperties": {"maxLength": 7}, "required": ["b"]},
        grid={"type": "array", "items": {"type": "array", "items": {"type": "integer", "minimum": 3}}},
        refused={"not": {"enum": ["no"]}, "default": "yes"},
    )
    schema["properties"]["spec"]["required"] = list(schema["properties"]["spec"]["properties"])
    fields = ParsedPage(render_widget_page(schema)).field_texts
    assert fields["spec.pair"].endswith('Item schemas [{"type":"string"},{"type":"boolean"}]')
    assert fields["spec.linked"].endswith('$ref "#/definitions/Other" title "A title"')
    assert fields["spec.mixed"].endswith('Required keys b Other keys {"maxLength":7} 1 field')
    assert fields["spec.grid"] == "grid [][]integer required Each item of each item Range ≥ 3"
    assert fields["spec.refused"] == 'refused any required Default "yes" Not allowed "no"'


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_page_size_is_linear_in_schema_depth(suffix):
    text = render_widget_page(build_nested_root(limits.MAX_SCHEMA_DEPTH, "n" * 200), suffix)
    assert len({name for name in ParsedPage(text).ids if ":" not in name}) == limits.MAX_SCHEMA_DEPTH - 1 + 3
    assert len(text) < 2000 * limits.MAX_SCHEMA_DEPTH


def test_special_field_names_get_unique_anchors():
    fields = {name: {"type": "string"} for name in ("a.b", "a b", "", "~", "窯", "$ref", "page:content")}
    page = ParsedPage(
        render_widget_page(
            build_spec_root(a=build_spec_root()["properties"]["spec"] | {"properties": {"b": {}}}, **fields)
        )
    )
    expected = ["~", "$ref", "a", "a.b", "a~20b", "a~2eb", "page~3acontent", "~7e", "~e7~aa~af"]
    assert [name.removeprefix("spec.") for name in page.ids if name.startswith("spec.")] == expected


def _build_schema_with_text(text):
    rule = {"rule": text, "message": text, "messageExpression": text}
    field = {"type": "string", "description": text, "pattern": text, "enum": [text], "x-kubernetes-validations": [rule]}
    schema = build_spec_root(**{text: field}) | {"description": text}
    schema["properties"]["spec"]["required"] = [text]
    return schema


@settings(max_examples=60)
@given(MARKUP_STRATEGY)
def test_markup_in_schema_is_escaped(text):
    page = ParsedPage(render_widget_page(_build_schema_with_text(text)))
    assert page.tags.count("script") == 2
    assert " ".join(text.split()) in page.text
    autolinked_urls = {url for url, label in page.links if url == label == "https://example.com"}
    assert all(url.startswith(("#", "../../")) for url in set(page.urls) - autolinked_urls)
    assert [page.tags.count(tag) for tag in ("img", "h1", "h2")] == [1, 1, 3]


@settings(max_examples=40)
@given(MARKUP_STRATEGY.filter(str.strip))
def test_title_is_escaped_on_every_page(title):
    snapshot, normalized_title = build_catalog(make_crd()).get_snapshot(), " ".join(title.split())
    default_files, titled_files = (
        render_site_files("html", snapshot, title=text, since=snapshot) for text in (None, title)
    )
    for name in ("index.html", "changes.html", "example.com/v1/widgets.html"):
        assert ParsedPage(titled_files[name]).tags == ParsedPage(default_files[name]).tags
        assert ParsedPage(titled_files[name]).text == ParsedPage(default_files[name]).text.replace(
            "API reference", normalized_title
        )


def test_title_changes_etags():
    snapshot = build_catalog(make_crd()).get_snapshot()
    for path in ("index.html", "example.com/v1/widgets.html"):
        sites = [ReferenceSite(snapshot, options=ViewOptions(title)) for title in (None, "A", "B")]
        assert len({site.find_file(path).etag for site in sites}) == 3


def test_junctors_and_large_bounds_are_rendered_as_text():
    def build_at_most_one_schema(*names):
        branches = [{"required": [name]} for name in names]
        return {"oneOf": [{"not": {"anyOf": branches}}, *branches]}

    address = {"properties": {"a": {"enum": ["IP"]}, "b": {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}}}
    schema = build_spec_root(
        hash={"allOf": [build_at_most_one_schema("a", "b"), build_at_most_one_schema("c", "d")]},
        address={"oneOf": [address, {"properties": {"a": {"not": {"enum": ["IP"]}}}}]},
        wide={"minimum": -(2**63), "anyOf": [{"maximum": 2**63 - 1, "exclusiveMaximum": True}]},
    )
    fields = ParsedPage(render_widget_page(schema)).field_texts
    assert fields["spec.hash"] == "hash any At most one of a b At most one of c d"
    assert fields["spec.address"].endswith("a is IP and b (has format ipv4 or has format ipv6) a is not IP")
    assert fields["spec.wide"].endswith("Range ≥ -9223372036854775808 At least one of < 9223372036854775807")


def test_control_characters_are_escaped():
    text = render_widget_page(build_spec_root(a={"type": "string", "description": "a\x00b\x1b[1m\u202ec"}))
    assert r"a\x00b\x1b[1m\u202ec" in text


def test_wrapped_lines_are_joined_and_lists_are_preserved():
    line = "This line of a source comment was wrapped by its author at"
    text = f"{line}\nsome width.\n\n\n{line}\n- {line}\n  some width\nExample:\n  a: 1"
    assert unwrap_lines(text) == f"{line} some width.\n\n{line}\n- {line} some width\nExample:\n  a: 1"
    assert get_first_sentence("One thing, e.g. this. Another.") == "One thing, e.g. this"
    assert get_first_sentence("word " * 100) == " ".join(["word"] * 32) + "…"


@pytest.mark.parametrize("format_name", ["html", "markdown"])
def test_exported_errors_omit_source_directory(format_name):
    snapshot = load_snapshot(CASES_DIRECTORY / "troubled")
    files = render_view(format_name, snapshot)
    text = b"".join(document.get_body().read() for document in files.values()).decode()
    assert "wheels.bundle.example.com in install-bundle.yaml" in text
    assert "troubled" not in text


def test_large_site_omits_large_attachments(monkeypatch):
    monkeypatch.setattr(reference, "MAX_PAGES_WITH_LARGE_LINKS", 1)
    documents = render_view("html", build_catalog(make_crd(), make_crd("Gadget")).get_snapshot())
    files = {name: document.get_body().read().decode() for name, document in documents.items()}
    assert assert_no_dead_links(files)
    assert {name.partition("/")[0] for name in files if name.endswith(".json")} == {"jsonschema"}


def test_empty_catalog_has_index_page():
    index_page = ReferenceSite(build_catalog().get_snapshot()).find_file("index.html")
    assert b"No CRD is published." in index_page.get_body().read()


_NUMBERS = st.sampled_from([0, 1, -1, 0.1, 2.5, 1e-320, 1e308, -1e308, 2**63 - 1])
_COUNTS = st.sampled_from([-1, 0, 1, 3])
_VALUES = st.sampled_from([0, 1e308, "", "a", True, [], [None, [1]], {}, {"a": None}])
_NAMES = st.sampled_from(["a", "", "spec", "metadata", "name", "kind"])
_LEAF_KEYWORDS = {
    "type": st.sampled_from(["object", "array", "string", "integer", "number", "boolean", "null"]),
    "pattern": st.sampled_from(["^a+$", "(", ")*", "[", "a{3,1}", "(?=a)", "\\"]),
    "format": st.sampled_from(["date", "int32"]),
    "enum": st.lists(_VALUES, max_size=2),
    "default": _VALUES,
    "required": st.lists(_NAMES, max_size=2),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), _NUMBERS),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "minProperties"), _COUNTS),
    **dict.fromkeys(("nullable", "uniqueItems", X_INT_OR_STRING, X_EMBEDDED_RESOURCE), st.booleans()),
}


def _build_parent_strategy(child_strategy):
    child_lists = st.lists(child_strategy, max_size=2)
    nested_keywords = {
        "properties": st.dictionaries(_NAMES, child_strategy, max_size=3),
        "items": child_strategy | child_lists,
        "additionalProperties": child_strategy | st.booleans(),
        "not": child_strategy,
        **dict.fromkeys(("allOf", "anyOf", "oneOf"), child_lists),
    }
    return st.fixed_dictionaries({}, optional=_LEAF_KEYWORDS | nested_keywords)


@settings(max_examples=100)
@given(
    st.recursive(st.fixed_dictionaries({}, optional=_LEAF_KEYWORDS), _build_parent_strategy, max_leaves=8),
    st.booleans(),
)
def test_any_published_schema_renders_without_dead_links(schema, as_root):
    snapshot = build_catalog(make_crd(schema=schema if as_root else {"properties": {"spec": schema}})).get_snapshot()
    assume(snapshot.list_served_versions())
    for suffix in ("html", "md"):
        files = {
            name: document.get_body().read().decode()
            for name, document in ReferenceSite(snapshot, suffix).build_files().items()
        }
        assert assert_no_dead_links(files)
