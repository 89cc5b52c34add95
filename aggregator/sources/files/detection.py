"""Detect CRDs in parsed objects, and in text that is unparsed or unparsable."""

import re

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import DeclaredGvk
from aggregator.core.manifests.parsing import find_template_line
from aggregator.kube.crd.dialects import API_VERSIONS_BY_KIND
from aggregator.kube.crd.model import HELM_TEMPLATE_KIND
from aggregator.kube.crd.parse import get_manifest_name

_CRD_KEYWORDS = (*API_VERSIONS_BY_KIND, "apiextensions.k8s.io")
_COLON = r"""["']?\s*:\s*["']?"""
_DECLARATION = rf"(?:kind{_COLON}(?:{'|'.join(API_VERSIONS_BY_KIND)})|apiVersion{_COLON}apiextensions\.k8s\.io/)"
_DECLARATION_REGEX = re.compile(_DECLARATION)
_TOP_LEVEL_DECLARATION_REGEX = re.compile(rf"\n{_DECLARATION}")
_CRD_BODY_REGEX = re.compile(rf'"spec"|\b(?:names|plural|openAPIV3Schema){_COLON}')
_LIST_REGEX = re.compile(rf"\A\s*\[|\nitems:|kind{_COLON}(?:CustomResourceDefinition)?List\b|\"items\"\s*:\s*\[")
_TOP_LEVEL_KIND_REGEX = re.compile(rf'\n(?:kind| {{0,4}}"kind){_COLON}([A-Z]\w{{0,62}})')
_CRD_NAME_REGEX = re.compile(rf"name{_COLON}([a-z0-9-]+\.[a-z0-9.-]+)")
_PLURAL_REGEX = re.compile(rf"plural{_COLON}([a-z0-9-]+)")
_GROUP_REGEX = re.compile(rf"group{_COLON}([a-z0-9.-]+)")
_SPEC_GROUP_REGEX = re.compile(r"\nspec:\n(?: .*\n)*?  group: ([a-z0-9.-]+)\n")
_SPEC_KIND_REGEX = re.compile(r"\n  names:\n(?:    .*\n)*?    kind: (\w+)\n")
_MANIFEST_KEYS = {"apiVersion", "kind", "metadata", "spec", "status"}


def has_crd_keywords(text: str) -> bool:
    """Return whether `text` contains one of the keywords that every CRD has."""
    return any(keyword in text for keyword in _CRD_KEYWORDS)


def is_probable_crd(text: str) -> bool:
    """Return whether the unparsable `text` appears to define a CRD, rather than reference one."""
    return bool(
        _TOP_LEVEL_DECLARATION_REGEX.search(text) or (_DECLARATION_REGEX.search(text) and _CRD_BODY_REGEX.search(text))
    )


def find_kinds_in_text(text: str) -> set[str]:
    """Return the top-level kinds in `text` without parsing it, or HELM_TEMPLATE_KIND for a chart template."""
    if "{{" in text and not text.lstrip().startswith('{"') and _is_chart_template(text):
        return {HELM_TEMPLATE_KIND}
    return set(_TOP_LEVEL_KIND_REGEX.findall(text))


def _is_chart_template(text: str) -> bool:
    """Return whether `text` uses Helm's built-in objects. Workflows and playbooks also contain braces."""
    return any(name in text for name in (".Values", ".Release", ".Files", ".Chart")) and bool(find_template_line(text))


def find_crd_names_in_text(text: str) -> list[str]:
    """Return the probable CRD names in the unparsable `text`. "" matches any name."""
    if not is_probable_crd(text):
        return [""] if _LIST_REGEX.search(text) else []
    names = _CRD_NAME_REGEX.findall(text)
    plural, group = _PLURAL_REGEX.search(text), _GROUP_REGEX.search(text)
    if plural and group:
        names.append(f"{plural[1]}.{group[1]}")
    if not names or _LIST_REGEX.search(text):  # the list may be truncated
        names.append("")
    return names


def find_group_kind_in_text(text: str) -> DeclaredGvk:
    """Return the group and kind that `text` declares, without parsing it, if it is one CRD in the standard layout."""
    if text.count("\nspec:") != 1 or not _TOP_LEVEL_DECLARATION_REGEX.search(text):
        return DeclaredGvk()
    group = _SPEC_GROUP_REGEX.search(text)
    kind = _SPEC_KIND_REGEX.search(text)
    return DeclaredGvk(group[1] if group else None, kind[1] if kind else None)


def find_crd_names_in_manifest(manifest: JsonObject) -> list[str]:
    """Return the names that the invalid CRD `manifest` may have had while it was valid. "" matches any name."""
    names = [get_manifest_name(manifest)]
    match manifest:
        case {"spec": {"group": str(group), "names": {"plural": str(plural)}}}:
            names.append(f"{plural}.{group or 'core'}")
    return [name for name in names if name] or [""]


def is_crd(value: JsonObject, *, is_explicit: bool) -> bool:
    """Return whether `value` is intended as a complete CRD, valid or not.

    Kustomize patches and test assertions also have this kind. With `is_explicit`, fewer objects are classified as
    those.
    """
    kind = str(value.get("kind"))
    if kind not in API_VERSIONS_BY_KIND:
        # An object with a missing or misspelled kind must not be skipped as another kind.
        is_in_crd_group = str(value.get("apiVersion")).startswith("apiextensions.k8s.io/")
        return is_in_crd_group and kind != "ConversionReview" and ("kind" in value or "spec" in value)
    if "$patch" in value or ("apiVersion" not in value and value.get("spec") is None):
        return False
    return not _is_patch(value) and (is_explicit or not _is_fragment(value))


def has_crd_items(value: JsonObject) -> bool:
    """Return whether `value` has a CRD in its `items`."""
    items = value.get("items")
    return isinstance(items, list) and any(isinstance(item, dict) and is_crd(item, is_explicit=True) for item in items)


def _is_patch(value: JsonObject) -> bool:
    """Return whether `value` sets only what kubebuilder's patches set: conversion, pruning, annotations or labels."""
    spec, metadata = value.get("spec"), value.get("metadata")
    if value.keys() == {"apiVersion", "kind", "metadata"} and isinstance(metadata, dict):
        return {"name"} < metadata.keys() <= {"name", "annotations", "labels"} and not _is_generated(value)
    return isinstance(spec, dict) and bool(spec) and spec.keys() <= {"conversion", "preserveUnknownFields"}


def _is_fragment(value: JsonObject) -> bool:
    """Return whether `value` references a CRD by name without defining its group, names or scope."""
    if not get_manifest_name(value) or not value.keys() <= _MANIFEST_KEYS or _is_generated(value):
        return False
    if "spec" not in value:
        return "spec" not in value["metadata"]  # otherwise spec is only over-indented
    spec = value["spec"]
    return isinstance(spec, dict) and bool(spec) and not spec.keys() & {"group", "names", "scope"}


def _is_generated(value: JsonObject) -> bool:
    """Return whether `value` has controller-gen's annotation, which marks a full CRD even if it is truncated."""
    return "controller-gen" in str(value.get("metadata"))
