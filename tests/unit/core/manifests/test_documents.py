"""A file yields the same objects and line numbers, regardless of how it is split into chunks."""

import io
import json
import tracemalloc
from unittest.mock import patch

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.manifests import documents, splitting
from tests.builders.crds import build_spec_root, make_crd, read_crds
from tests.builders.files import read_file_case


def build_list_manifest(items, kind="List"):
    return {"apiVersion": "v1", "items": items, "kind": kind}


def dump_indented_list(items):
    lines = yaml.safe_dump(items).splitlines(keepends=True)
    return "kind: List\napiVersion: v1\nitems: # all\n\n# first\n" + "".join(f"  {line}" for line in lines)


LAYOUTS = {
    "documents": lambda items: yaml.safe_dump_all(items, allow_unicode=True),
    "list": lambda items: yaml.safe_dump(build_list_manifest(items), allow_unicode=True),
    "indented list": dump_indented_list,
    "json list": lambda items: json.dumps(build_list_manifest(items, "SampleList"), indent=4, ensure_ascii=False),
    "compact json list": lambda items: json.dumps(build_list_manifest(items), ensure_ascii=False),
    "json array": lambda items: json.dumps(items, indent=1),
}


def read_objects(content):
    """Return `(value, spec line, warnings)` for each object in `content`, and the errors."""
    objects, errors = [], []
    for document in documents.read_documents(io.BytesIO(content)):
        errors += document.errors
        for manifest in document.manifests:
            (diagnostic,) = document.add_line_numbers([(manifest, Diagnostic(Code.INVALID_CRD, "", ("spec",)))])
            objects.append((manifest.value, diagnostic.line, manifest.warnings))
    return objects, errors


def read_objects_in_chunks(content, block_bytes=7):
    with patch.object(documents, "_SPLIT_THRESHOLD_BYTES", 0), patch.object(splitting, "_BLOCK_BYTES", block_bytes):
        return read_objects(content)


_TEXT = st.lists(st.sampled_from(["\n", "- ", "---", "items:", '"', "}", "{", "é🔥", " ", "#"])).map("".join)


@settings(max_examples=200)
@given(
    st.lists(_TEXT, min_size=1, max_size=3),
    st.sampled_from(sorted(LAYOUTS)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(4, 40),
)
def test_chunked_read_matches_unchunked_read(texts, layout, encoding, newline, block_bytes):
    items = [{"apiVersion": "v1", "kind": "Sample", "spec": {"items": [text]}} for text in texts]
    content = LAYOUTS[layout](items).replace("\n", newline).encode(encoding)
    objects, errors = read_objects_in_chunks(content, block_bytes)
    assert [value for value, _, _ in objects] == items
    assert errors == []
    assert (objects, errors) == read_objects(content)


@pytest.mark.parametrize(
    "text",
    [
        "kind: List\nitems:\n- spec: 0\n- spec: &a 1\n- spec: *a\n- spec: 2\n",
        'kind: List\nitems:\n- spec: 0\n- spec: "a\n- b"\n- spec: 2\n',
        'kind: List\nitems:\n- spec: "a\nb: c"\n- spec: 2\n',
        "kind: List\nitems:\n- spec: 0\n- spec: 1\n  spec: yes\n",
        "kind: Basket\nitems:\n- spec: 0\n",
        "apiVersion: v1\nitems:\n- spec: 0\nkind: List\n" * 2,
        '{"a": {"items": [{"spec": 0}]},\n"kind": "List",\n"items": [{"spec": 1}]}',
        '{"kind": "List", "items": [{"spec": 0},\n{"spec" 1}]}',
    ],
)
def test_chunked_read_handles_ambiguous_item_boundaries(text):
    assert read_objects_in_chunks(text.encode()) == read_objects(text.encode()) != ([], [])


def test_decoding_error_in_later_block_has_correct_line():
    with patch.object(splitting, "_BLOCK_BYTES", 7):
        (error,) = read_crds(b"a: 1\n" * 20 + b"b: caf\xe9\n", "a.yaml").diagnostics
    assert error.line == 21
    assert error.cause == "not valid UTF-8 text"


@pytest.mark.parametrize("layout", [*LAYOUTS, "json stream"])
def test_large_file_has_bounded_peak_memory(layout):
    schema = build_spec_root(
        **{f"field{index}": {"type": "string", "description": "word " * 20} for index in range(100)}
    )
    layouts = LAYOUTS | {"json stream": lambda items: "\n".join(json.dumps(item) for item in items)}
    crds = [make_crd(f"Kind{index}", schema="SCHEMA") for index in range(200)]
    crds[0]["metadata"]["annotations"] = {"wide": "🔥"}
    content = layouts[layout](crds).replace('"SCHEMA"', "SCHEMA").replace("SCHEMA", json.dumps(schema)).encode()
    tracemalloc.start()
    try:
        with patch.object(splitting, "_BLOCK_BYTES", 16_384):
            manifest_count = sum(len(document.manifests) for document in documents.read_documents(io.BytesIO(content)))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert manifest_count == 200
    assert peak_bytes < 1.5 * len(content)


def test_missing_document_separator_is_error():
    load_result = read_file_case("joined-without-separator.yaml")
    (error,) = load_result.diagnostics
    assert load_result.crds == ()
    assert error.is_error is True
    assert error.line == 11
    assert "--- is missing" in error.cause


def test_missing_list_item_dash_is_error():
    _, (error,) = read_objects(b"kind: List\nitems:\n- apiVersion: v1\n  kind: A\n  apiVersion: v1\n  kind: B\n")
    assert error.line == 5
    assert error.cause.partition(":")[0] == "a - is missing"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (yaml.safe_dump(make_crd()).replace("  group:", "  scope: Cluster\n  group:"), 11),
        (json.dumps(make_crd()).replace('"scope"', '"scope": "Cluster",\n"scope"'), 2),
    ],
)
def test_other_duplicate_key_is_warning(text, line):
    load_result = read_crds(text.encode(), "a")
    (warning,) = load_result.diagnostics
    assert warning.code.slug == "duplicate-key"
    assert warning.is_error is False
    assert warning.crd == "widgets.example.com"
    assert warning.path == ("spec", "scope")
    assert warning.line == line
    assert load_result.crds[0].namespaced


def test_slash_escape_is_unreadable():
    (error,) = read_file_case("slash-escape.yaml").diagnostics
    assert error.code.slug == "unreadable"
    assert error.line == 17
    assert "backslash" in error.cure


@pytest.mark.parametrize("reader", [read_objects, read_objects_in_chunks])
@pytest.mark.parametrize("item", ["text", "1", "null"])
def test_non_object_list_item_is_error(reader, item):
    _, errors = reader(f"apiVersion: v1\nkind: List\nitems:\n- kind: A\n- {item}\n".encode())

    assert [(error.line, error.cause) for error in errors] == [(5, "an item of the list is not an object")]


@pytest.mark.parametrize("reader", [read_objects, read_objects_in_chunks])
@pytest.mark.parametrize("item", ['"text"', "1", "null"])
def test_scalar_in_top_level_array_is_error_only_with_manifests(reader, item):
    _, errors = reader(f'[{{"apiVersion": "v1", "kind": "A"}},\n{item}]'.encode())

    assert [(error.line, error.cause) for error in errors] == [(2, "an item of the list is not an object")]
    assert reader(f'[{{"name": "a"}},\n{item}]'.encode())[1] == []
