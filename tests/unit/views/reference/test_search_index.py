"""The search index files of the reference site."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from aggregator.views.reference.site import ReferenceSite
from tests.builders.crds import build_catalog, build_spec_root, load_crd, make_crd
from tests.harness.pages import ParsedPage, render_site_files


def parse_index_entries(files, prefix):
    lines = (line for name, text in files.items() if name.startswith(prefix) for line in text.split("\n")[1:-1])
    return [json.JSONDecoder().raw_decode(line)[0] for line in lines if line.startswith("[")]


_FIELD_SCHEMAS = st.recursive(
    st.just({"type": "string"}),
    lambda child_strategy: st.one_of(
        st.dictionaries(st.sampled_from(["a", "b c", "(", "items"]), child_strategy).map(
            lambda fields: {"type": "object", "properties": fields}
        ),
        child_strategy.map(lambda items: {"type": "array", "items": items}),
        child_strategy.map(lambda values: {"type": "object", "additionalProperties": values}),
    ).flatmap(lambda node: st.integers(0, 99).map(lambda number: node | {"description": f"word{number}."})),
    max_leaves=8,
)


@settings(max_examples=40)
@given(_FIELD_SCHEMAS)
def test_each_field_is_indexed_with_its_descriptions(field):
    files = render_site_files("html", build_catalog(make_crd(schema=build_spec_root(field=field))).get_snapshot())
    (((_, outline),),) = parse_index_entries(files, "search/fields")
    ((descriptions, ((_, description_indexes),)),) = (
        entry for entry in parse_index_entries(files, "search/desc") if entry[1]
    )
    names = re.findall(r"[^() ]+", outline)
    page = ParsedPage(files["example.com/v1/widgets.html"])
    anchors = [anchor for anchor in page.ids if anchor.startswith("spec")]
    for anchor, name, index in zip(anchors, names, description_indexes[1:], strict=True):
        assert anchor.rpartition(".")[2] == name
        assert set(descriptions[index].split()) == set(re.findall(r"word\d+\.", page.field_texts[anchor]))


def test_kinds_with_same_name_share_descriptions():
    schema = build_spec_root(size={"type": "string", "description": "Said only once."})
    files = render_site_files(
        "html", build_catalog(*(make_crd(group=group, schema=schema) for group in ("a.io", "b.io"))).get_snapshot()
    )
    assert sum(text.count("Said only once.") for name, text in files.items() if name.startswith("search/")) == 1


def test_only_changed_crd_is_reindexed():
    catalog, render_names = build_catalog(*map(make_crd, ("Widget", "Gadget", "Gizmo"))), []
    catalog.cache.on_render = lambda name, _: render_names.append(name)

    def count_rendered_entries():
        render_names.clear()
        for document in ReferenceSite(catalog.get_snapshot()).build_files().values():
            document.get_body()
        return render_names.count("reference-search-entry")

    assert count_rendered_entries() == 6
    catalog.update("files", {"gizmos.example.com": load_crd(make_crd("Gizmo", schema=build_spec_root()))})
    assert count_rendered_entries() == 2
