"""Reference pages of built-in Kubernetes kinds."""

from dataclasses import replace

import pytest

import aggregator
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import encode_json
from aggregator.core.filters import MATCH_ALL, GvkFilter
from aggregator.kube.builtins import Builtins
from aggregator.kube.bundled import load_bundled_builtins
from aggregator.schema.keywords import V3_REF_PREFIX, X_GVK
from aggregator.views.reference.builtin.schemas import MAX_EXPANDED_NODES
from tests.builders.crds import DEMO_DIRECTORY, build_catalog, load_snapshot, render_view
from tests.harness.pages import ParsedPage, assert_no_dead_links, render_site_files


@pytest.fixture(scope="module")
def crds():
    return aggregator.load(DEMO_DIRECTORY, builtins=True)


def decode_files(files):
    return {name: content.decode() for name, content in files.items()}


def test_builtin_kind_page_has_same_structure_as_crd_page(crds):
    files = decode_files(crds.render_files("html", kind="Service"))
    page = ParsedPage(files["core/v1/services.html"])
    assert page.field_texts["spec.ports"].startswith("ports []ServicePort ")
    assert page.field_texts["spec.ports.targetPort"].startswith("targetPort integer or string ")
    assert "Short namessvc" in page.text
    assert "storage" not in page.text
    assert "core built in" in ParsedPage(files["index.html"]).text
    assert "targetPort" in "".join(text for name, text in files.items() if name.startswith("search/fields"))
    assert assert_no_dead_links(files)


def test_recursive_type_links_to_its_ancestor(crds):
    files = decode_files(crds.render_files("markdown", kind="CustomResourceDefinition"))
    page = files["apiextensions.k8s.io/v1/customresourcedefinitions.md"]
    schema_path = "spec.versions.schema.openAPIV3Schema"
    assert (
        f"the same as those of [{schema_path}](#{schema_path})"
        in page.partition(f'id="{schema_path}.properties"')[2][:300]
    )
    assert assert_no_dead_links(files)


@pytest.mark.parametrize("format_name", ["html", "markdown"])
def test_builtin_kinds_have_pages_exactly_when_they_have_json_schemas(format_name):
    snapshot = load_snapshot(DEMO_DIRECTORY, builtins=True)
    for gvk_filter, all_builtins, expected in [
        (MATCH_ALL, True, True),
        (MATCH_ALL, False, False),
        (GvkFilter.from_terms(kinds=["Pod"]), False, True),
    ]:
        schemas, pages = (
            render_view(name, snapshot, gvk_filter=gvk_filter, all_builtins=all_builtins)
            for name in ("jsonschema", format_name)
        )
        assert ("core/pod_v1.json" in schemas) == any(name.startswith("core/v1/pods.") for name in pages) == expected


def render_aggregated_api_page(definitions):
    """Return the Markdown page of a kind whose schema is `definitions["T0"]`."""
    definitions["T0"][X_GVK] = [{"group": "apps", "version": "v1", "kind": "Deployment"}]
    document = CompressedChunk.from_bytes(encode_json({"paths": {}, "components": {"schemas": definitions}}))
    api = replace(
        load_bundled_builtins().apis["apis/apps/v1"], compressed_document=document, kinds=frozenset(["Deployment"])
    )
    catalog = build_catalog()
    catalog.set_builtins(Builtins({api.path: api}))
    return render_site_files("markdown", catalog.get_snapshot())["apps/v1/deployments.md"]


def test_exponential_type_expansion_is_bounded():
    def build_double_ref(name):
        return {"type": "object", "properties": {field: {"$ref": V3_REF_PREFIX + name} for field in "ab"}}

    page = render_aggregated_api_page(
        {f"T{index}": build_double_ref(f"T{index + 1}") for index in range(40)} | {"T40": build_double_ref("T0")}
    )
    assert 1000 < page.count("<a id=") < 2 * MAX_EXPANDED_NODES


def test_keywords_of_wrong_type_are_omitted():
    malformed_schema = {
        "type": ["string", "null"],
        "x-kubernetes-list-type": 3,
        "x-kubernetes-validations": 1,
        "x-kubernetes-list-map-keys": 2,
    }
    assert render_aggregated_api_page({"T0": {"type": "object", "properties": {"odd": malformed_schema}}}).endswith(
        "`odd`\n\n`any`\n"
    )


def test_line_breaks_are_restored_in_collapsed_table_and_list():
    field = {"description": "Like so: | A | B | |  c  |  d  | - one way. - another way."}
    page = render_aggregated_api_page({"T0": {"type": "object", "properties": {"field": field}}})
    assert "Like so:\n\n| A | B |\n|---|---|\n| c | d |\n\n- one way.\n- another way.\n" in page
