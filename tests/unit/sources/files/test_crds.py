"""Loading CRD files in different encodings and layouts."""

import json

import pytest
import yaml

from tests.builders.crds import load_crd, load_snapshot, make_crd, render_view
from tests.builders.files import GADGET_CRD, VALID_CRDS_YAML, WIDGET_CRD, save_crds

ITEMS_WITHOUT_TYPE_META = [{"metadata": crd["metadata"], "spec": crd["spec"]} for crd in (WIDGET_CRD, GADGET_CRD)]
TYPED_LIST = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinitionList",
    "items": ITEMS_WITHOUT_TYPE_META,
}
CONVERSION_PATCH = GADGET_CRD | {"spec": {"conversion": {"strategy": "Webhook"}}}
ANNOTATION_PATCH = {key: GADGET_CRD[key] for key in ("apiVersion", "kind")} | {
    "metadata": {"name": "a", "annotations": {"a": "b"}}
}
FILE_VARIANTS = {
    "bom": VALID_CRDS_YAML.encode("utf-8-sig"),
    "utf-16": VALID_CRDS_YAML.encode("utf-16"),
    "crlf": VALID_CRDS_YAML.replace("\n", "\r\n").encode(),
    "cr": VALID_CRDS_YAML.replace("\n", "\r").encode(),
    "joined with boms": b"".join(f"---\n{yaml.safe_dump(crd)}".encode("utf-8-sig") for crd in (WIDGET_CRD, GADGET_CRD)),
    "empty documents": f"---\n# note\n--- # note\n{VALID_CRDS_YAML}---\n...\n".encode(),
    "directive": f"%YAML 1.1\n---\n{VALID_CRDS_YAML}".encode(),
    "other kinds": f"kind: ConfigMap\napiVersion: v1\ndata: {{a: yes}}\n---\n{VALID_CRDS_YAML}---\nplain text".encode(),
    "kustomize patch": f"{yaml.safe_dump(CONVERSION_PATCH)}---\n{VALID_CRDS_YAML}".encode(),
    "annotation patch": f"{yaml.safe_dump(ANNOTATION_PATCH)}---\n{VALID_CRDS_YAML}".encode(),
    "list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [WIDGET_CRD, GADGET_CRD]}).encode(),
    "typed list": json.dumps(TYPED_LIST).encode(),
    "json stream": (json.dumps(WIDGET_CRD, indent="\t") + json.dumps(GADGET_CRD)).encode(),
    "json array": json.dumps([WIDGET_CRD, GADGET_CRD]).encode("utf-8-sig"),
    "json documents": f"{json.dumps(WIDGET_CRD)}\n---\n{json.dumps(GADGET_CRD)}".encode(),
    "repeated": f"{VALID_CRDS_YAML}---\n{VALID_CRDS_YAML}".encode(),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_every_file_variant_renders_identical_bytes(tmp_path, variant):
    (tmp_path / "clean.yaml").write_text(VALID_CRDS_YAML)
    (tmp_path / "saved.yaml").write_bytes(FILE_VARIANTS[variant])
    expected, actual = load_snapshot(tmp_path / "clean.yaml"), load_snapshot(tmp_path / "saved.yaml")
    assert actual.diagnostics == ()
    assert len(actual.list_served_versions()) == 2
    assert render_view("v2", actual).get_body().read() == render_view("v2", expected).get_body().read()


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (b"a: 1\nb: caf\xe9\n", 2, "not valid UTF-8"),
        (b"a: 1\n---\nb:\n\tc: 1\n", 4, "Indent with spaces"),
        (b'{"kind":\n "CustomResourceDefinition",\n "spec": {]}', 3, "not valid JSON"),
        (b"---\n\napiVersion: apiextensions.k8s.io/v1\nspec: {}\n", 3, "kind: must be CustomResourceDefinition"),
        (b"apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefintion", 2, "kind: must be"),
        ("a:\xa0b\nc: d\n".encode(), 2, "no-break spaces"),
        (b"```yaml\na: b\n```\n", 1, "Markdown fence"),
        (b"apiVersion: apiextensions.k8s.io/v2\nkind: CustomResourceDefinition\n", 1, "apiVersion: must be"),
        (json.dumps(make_crd(schema={"description": "\ud83d"})).encode(), 1, "not valid"),
        (b'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec: "\\ud83d"', 3, "not valid"),
    ],
)
def test_invalid_file_reports_line_and_message(tmp_path, content, line, message):
    (tmp_path / "broken.yaml").write_bytes(content)
    save_crds(tmp_path / "good.yaml", GADGET_CRD)
    snapshot = load_snapshot(tmp_path, tmp_path / "broken.yaml")
    (diagnostic,) = snapshot.diagnostics
    assert diagnostic.location == f"{tmp_path}/broken.yaml:{line}"
    assert message in f"{diagnostic} {diagnostic.cure}"
    assert [version.kind for version in snapshot.list_served_versions()] == ["Gadget"]


def test_invalid_document_does_not_affect_other_documents(tmp_path):
    (tmp_path / "bundle.yaml").write_text(f"{yaml.safe_dump(WIDGET_CRD)}---\na: [\n---\n{yaml.safe_dump(GADGET_CRD)}")
    assert [version.kind for version in load_snapshot(tmp_path).list_served_versions()] == ["Gadget", "Widget"]


def test_crd_without_served_versions_is_warning():
    (diagnostic,) = load_crd(make_crd(unserved=("v1",))).diagnostics
    assert diagnostic.code.slug == "not-served"
    assert diagnostic.is_error is False
