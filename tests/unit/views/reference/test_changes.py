"""Change reports on the reference pages."""

import json
import re

import pytest
from hypothesis import given, settings

from aggregator.core.filters import GvkFilter
from aggregator.views.reference.site import ReferenceSite
from aggregator.views.view import ViewOptions
from tests.builders.crds import build_catalog, build_spec_root, load_crd, load_snapshot, make_crd
from tests.builders.schemas import INTEGER, STRING, build_array, build_object
from tests.harness.pages import MARKUP_STRATEGY, ParsedPage, assert_no_dead_links, render_site_files

WIDGET_PATH = "example.com/v1/widgets"


OLD_CRD = make_crd(
    schema=build_spec_root(gone=STRING, same=STRING, worded=STRING, ports=build_array(build_object(number=INTEGER)))
)
NEW_CRD = make_crd(
    schema=build_spec_root(
        same=STRING,
        worded=STRING | {"description": "Now with words."},
        ports=build_array(build_object(number=INTEGER | {"maximum": 9}, **{"*": STRING})),
    )
)
OLD_SNAPSHOT = build_catalog(OLD_CRD, make_crd("Gadget"), make_crd("Gizmo")).get_snapshot()
NEW_SNAPSHOT = build_catalog(NEW_CRD, make_crd("Gizmo"), make_crd("Doodad", group="changes.html")).get_snapshot()


def test_each_version_is_compared_with_previous_version():
    versions = ["v2beta1", "v1", "v1beta2", "v1beta1", "v1alpha1", "nightly"]
    crd = make_crd(versions=versions, unserved=["v1beta2"])
    crd["spec"]["versions"][1]["schema"] = {"openAPIV3Schema": build_spec_root(size=INTEGER, colour=STRING)}
    files = render_site_files("html", build_catalog(crd).get_snapshot())
    text_by_version = {
        name.split("/")[1]: ParsedPage(text).text for name, text in files.items() if name.endswith("widgets.html")
    }
    assert {name: re.findall(r"What changed from (\w+)", text) for name, text in text_by_version.items()} == {
        "v2beta1": ["v1"],
        "v1": ["v1beta1"],
        "v1beta1": ["v1alpha1"],
        "v1alpha1": [],
        "nightly": [],
    }
    assert "from v1beta1: 1 change spec.colour: was added" in text_by_version["v1"]
    assert "from v1: 1 change spec.colour: was removed" in text_by_version["v2beta1"]
    assert "from v1alpha1: nothing" in text_by_version["v1beta1"]
    assert "changes.html" not in files


def test_page_etag_depends_on_previous_version():
    def get_page_etag(crd):
        return ReferenceSite(build_catalog(crd).get_snapshot()).find_file(f"{WIDGET_PATH}.html").etag

    crd = make_crd(versions=["v1", "v1beta1"])
    previous_etag = get_page_etag(crd)
    crd["spec"]["versions"][1]["schema"] = {"openAPIV3Schema": build_spec_root()}
    assert get_page_etag(crd) != previous_etag


def test_new_and_changed_fields_are_marked():
    fields = ParsedPage(render_site_files("html", NEW_SNAPSHOT, since=OLD_SNAPSHOT)[f"{WIDGET_PATH}.html"]).field_texts
    assert fields["spec.ports.~2a"] == "* string new"
    assert fields["spec.ports.number"] == "number integer changed Range ≤ 9"
    assert fields["spec.same"] == "same string"
    assert fields["spec.worded"] == "worded string Now with words."
    markdown = render_site_files("markdown", NEW_SNAPSHOT, since=OLD_SNAPSHOT)[f"{WIDGET_PATH}.md"]
    assert "`string`, **new**" in markdown
    assert "`integer`, **changed**" in markdown


def test_changes_page_shows_diff_levels():
    text = ParsedPage(render_site_files("html", NEW_SNAPSHOT, since=OLD_SNAPSHOT)["changes.html"]).text
    assert "Doodad 1 change safe the CRD was added" in text
    assert "Gadget 1 change (1 breaking) breaking the CRD was removed" in text
    assert (
        "Widget 3 changes (2 breaking), 1 rewording breaking v1 spec.gone: was removed breaking v1 spec.ports[*].number"
        in text
    )
    assert "Gizmo" not in text
    assert "Nothing changed." in render_site_files("html", NEW_SNAPSHOT, since=NEW_SNAPSHOT)["changes.html"]


@pytest.mark.parametrize(("format_name", "suffix"), [("html", "html"), ("markdown", "md")])
def test_changes_page_is_linked(format_name, suffix):
    files = render_site_files(format_name, NEW_SNAPSHOT, since=OLD_SNAPSHOT)
    assert assert_no_dead_links(files)
    assert f"changes.{suffix}" in files[f"index.{suffix}"]
    assert f"{WIDGET_PATH}.{suffix}#spec.ports.number" in files[f"changes.{suffix}"]
    assert f"changes.html_/v1/doodads.{suffix}" in files


def test_change_below_map_or_list_marks_its_field():
    def build_snapshot(**fields):
        map_schema = {"type": "object", "additionalProperties": build_array(build_object(**fields))}
        return build_catalog(make_crd(schema=build_spec_root(routes=map_schema))).get_snapshot()

    files = render_site_files(
        "html", build_snapshot(a=STRING | {"maxLength": 3}, b=STRING), since=build_snapshot(a=STRING)
    )
    fields = ParsedPage(files[f"{WIDGET_PATH}.html"]).field_texts
    assert fields["spec.routes.a"] == "a string changed Length ≤ 3"
    assert fields["spec.routes.b"] == "b string new"
    assert [f"{WIDGET_PATH}.html#spec.routes.a", "spec.routes.*[*].a"] in ParsedPage(files["changes.html"]).links


def test_long_change_list_shows_most_severe_and_collapses_remainder():
    new_snapshot = build_catalog(
        make_crd(schema=build_spec_root(**{f"field{number}": STRING for number in range(40)}))
    ).get_snapshot()
    old_snapshot = build_catalog(make_crd(schema=build_spec_root(gone=STRING))).get_snapshot()
    visible_html, collapsed_html = render_site_files("html", new_snapshot, since=old_snapshot)["changes.html"].split(
        "<details"
    )
    assert "spec.gone: was removed" in ParsedPage(visible_html).text
    assert "26 more" in collapsed_html


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (json.dumps(make_crd("Gadget", scope="Nowhere")), "the CRD could not be published"),
        (json.dumps(make_crd("Gadget"))[:-9], "may be in a file that could not be read"),
    ],
    ids=["rejected", "unreadable"],
)
def test_broken_crd_is_not_reported_as_removed(tmp_path, content, expected_message):
    (tmp_path / "gadgets.json").write_text(content)
    site = ReferenceSite(
        load_snapshot(str(tmp_path)), options=ViewOptions(since=build_catalog(make_crd("Gadget")).get_snapshot())
    )
    text = ParsedPage(site.find_file("changes.html").get_body().read().decode()).text
    assert expected_message in text
    assert "removed" not in text


def test_filter_applies_to_changes_page():
    site = ReferenceSite(
        NEW_SNAPSHOT, gvk_filter=GvkFilter.from_terms(kinds=["Widget"]), options=ViewOptions(since=OLD_SNAPSHOT)
    )
    assert "1 kind changed." in site.find_file("changes.html").get_body().read().decode()


def test_only_changed_crd_is_compared_again():
    catalog, render_names = build_catalog(NEW_CRD, make_crd("Gizmo")), []
    catalog.cache.on_render = lambda name, _: render_names.append(name)

    def render_changes_page():
        render_names.clear()
        document = ReferenceSite(catalog.get_snapshot(), options=ViewOptions(since=OLD_SNAPSHOT)).find_file(
            "changes.html"
        )
        return document.get_body().read(), render_names.count("reference-changes")

    assert render_changes_page()[1] == 3
    catalog.update("files", {"gizmos.example.com": load_crd(make_crd("Gizmo", scope="Cluster"))})
    content, comparison_count = render_changes_page()
    assert b"the scope went from" in content
    assert comparison_count == 1


@settings(max_examples=30)
@given(MARKUP_STRATEGY)
def test_markup_in_change_is_escaped(text):
    def render_tags(text):
        old, new = build_spec_root(a=STRING), build_spec_root(a=STRING | {"default": text}, **{f"b{text}": STRING})
        old_snapshot, new_snapshot = (build_catalog(make_crd(schema=schema)).get_snapshot() for schema in (old, new))
        files = render_site_files("html", new_snapshot, since=old_snapshot)
        assert assert_no_dead_links(files)
        return ParsedPage(files["changes.html"]).tags

    assert render_tags(text) == render_tags("plain")
