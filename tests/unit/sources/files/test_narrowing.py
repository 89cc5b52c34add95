"""An export that skips files produces the same output as one that reads every file."""

import json
import random

import pytest
import yaml

from aggregator.core.errors import Error
from aggregator.core.filters import GvkFilter
from aggregator.library.api import CrdSet, load_filtered
from aggregator.sources.files.narrowing import find_skippable_files
from aggregator.sources.options import SourceOptions
from aggregator.views.table import VIEWS
from aggregator.views.view import FileView
from tests.builders.crds import make_crd

KINDS = ("Widget", "Gadget", "WidgetList")
GROUPS = ("a.example.com", "a-example.com", "b.io")  # the first two share their operationIds
WIDGET_FILTER = GvkFilter.from_terms(kinds=["Widget"])


def list_skippable_names(directory, gvk_filter, **contents):
    for name, text in contents.items():
        (directory / f"{name}.yaml").write_text(text)
    skippable_paths = find_skippable_files(gvk_filter, SourceOptions((str(directory),)))
    return sorted(path.rpartition("/")[2].removesuffix(".yaml") for path in skippable_paths)


def dump_crd(kind, group):
    return yaml.safe_dump(make_crd(kind, group))


def test_only_files_of_other_groups_are_skipped(tmp_path):
    contents = {
        "selected": dump_crd("Widget", "a.io"),
        "same_group": dump_crd("Gadget", "a.io"),
        "other": dump_crd("Gadget", "b.io"),
    }
    assert list_skippable_names(tmp_path, WIDGET_FILTER, **contents) == ["other"]
    assert list_skippable_names(tmp_path, GvkFilter.from_terms(["b.io"])) == ["same_group", "selected"]
    assert list_skippable_names(tmp_path, GvkFilter.from_terms(versions=["v1"])) == []


def test_no_file_is_skipped_if_group_of_kind_is_undetected(tmp_path):
    assert (
        list_skippable_names(tmp_path, WIDGET_FILTER, selected=json.dumps(make_crd()), other=dump_crd("Gadget", "b.io"))
        == []
    )


def test_file_with_truncated_second_crd_is_read(tmp_path):
    truncated = dump_crd("Gadget", "b.io") + "---\n" + dump_crd("Gizmo", "a.io").partition("spec:")[0]
    assert (
        list_skippable_names(
            tmp_path, GvkFilter.from_terms(["a.io"]), selected=dump_crd("Widget", "a.io"), truncated=truncated
        )
        == []
    )


OTHER_GROUP_YAML = dump_crd("Gadget", "b.io")
KCP_SCHEMA = {"apiVersion": "apis.kcp.io/v1alpha1", "kind": "APIResourceSchema", "spec": {"group": "a.io"}}


@pytest.mark.parametrize(
    "text",
    [
        f"{OTHER_GROUP_YAML}---\n{json.dumps(KCP_SCHEMA)}\n",
        f"{OTHER_GROUP_YAML}---\n{{{{ include 'crds' . }}}}\n",
        OTHER_GROUP_YAML.replace("\n  scope:", "\n  group: a.io\n  scope:"),
        OTHER_GROUP_YAML.replace("\n    plural:", "\n    kind: Widget\n    plural:"),
        OTHER_GROUP_YAML.replace("gadgets.b.io", "gadgets.a.io"),
    ],
    ids=["second document", "template", "repeated group", "repeated kind", "name of another group"],
)
def test_file_with_ambiguous_declarations_is_read(tmp_path, text):
    assert list_skippable_names(
        tmp_path, GvkFilter.from_terms(["a.io"]), ambiguous=text, unambiguous=OTHER_GROUP_YAML
    ) == ["unambiguous"]


def test_non_utf_8_file_is_read(tmp_path):
    (tmp_path / "latin.yaml").write_bytes(f"{OTHER_GROUP_YAML}# é\n".encode("latin-1"))
    assert list_skippable_names(tmp_path, GvkFilter.from_terms(["a.io"]), unambiguous=OTHER_GROUP_YAML) == [
        "unambiguous"
    ]


def test_license_header_and_status_do_not_prevent_skipping(tmp_path):
    text = f"# Licence\n\n---\n{OTHER_GROUP_YAML}status:\n  acceptedNames:\n    kind: ''\n"
    assert list_skippable_names(tmp_path, GvkFilter.from_terms(["a.io"]), generated=text) == ["generated"]


def test_export_does_not_replace_skipped_input(tmp_path):
    list_skippable_names(tmp_path, WIDGET_FILTER, selected=dump_crd("Widget", "a.io"), other=dump_crd("Gadget", "b.io"))
    crds = load_filtered(SourceOptions((str(tmp_path),)), "v2", WIDGET_FILTER)
    assert len(crds.crds) == 1
    with pytest.raises(Error, match="is one of the inputs"):
        crds.export("v2", tmp_path / "other.yaml", kind="Widget")


def render_or_get_error(crds, view, **terms):
    try:
        return (crds.render if isinstance(view, FileView) else crds.render_files)(view.name, **terms)
    except Error as error:
        return str(error)


def test_skipping_does_not_change_output_of_any_format(tmp_path):
    skipped_count = rendered_count = 0
    for seed in range(40):
        rng, directory = random.Random(seed), tmp_path / str(seed)
        directory.mkdir()
        for index in range(5):
            crd = make_crd(rng.choice(KINDS), rng.choice(GROUPS), scope=rng.choice(["Namespaced"] * 9 + ["x"]))
            text = rng.choice([yaml.safe_dump] * 4 + [json.dumps])(crd)
            (directory / f"{index}.yaml").write_text(text)
        sources = SourceOptions((str(directory),))
        all_crds, kind, group = CrdSet(sources), [rng.choice(KINDS)], [rng.choice(GROUPS)]
        for terms in ({"kind": kind}, {"group": group}, {"kind": kind, "group": group}):
            for view in rng.sample(VIEWS, 3):
                filtered_crds = load_filtered(
                    sources, view.name, GvkFilter.from_terms(terms.get("group", ()), (), terms.get("kind", ()))
                )
                expected = render_or_get_error(all_crds, view, **terms)
                assert render_or_get_error(filtered_crds, view, **terms) == expected, (seed, view.name, terms)
                skipped_count += len(filtered_crds.crds) < len(all_crds.crds)
                rendered_count += not isinstance(expected, str)
    assert min(skipped_count, rendered_count) > 50
