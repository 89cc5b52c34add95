"""The per-kind data for the index and the search. Decoding only this data keeps a cold start fast."""

from typing import Any

import msgspec

from aggregator.kube.crd.model import ServedVersion
from aggregator.schema.keywords import RESOURCE_FIELDS
from aggregator.views.reference.text import get_first_sentence
from aggregator.views.reference.urls import encode_anchor_segment


class _RootDescription(msgspec.Struct):
    description: str = ""


class _DescriptionNode(msgspec.Struct, rename="camel", gc=False):
    description: str = ""
    properties: dict[str, _DescriptionNode] | None = None
    items: _DescriptionNode | list[Any] | None = None
    additional_properties: _DescriptionNode | bool | None = None


def get_kind_summary(served_version: ServedVersion) -> str:
    """Return the first sentence of the description of `served_version`."""
    return get_first_sentence(msgspec.json.decode(_get_schema_json(served_version), type=_RootDescription).description)


def format_field_outline(served_version: ServedVersion) -> str:
    """Return the anchor segments of all fields, nested like this: `spec(filters(name) mount) status`."""
    root = msgspec.json.decode(_get_schema_json(served_version), type=_DescriptionNode)
    return _format_outline(root) if root.properties else ""


def list_descriptions(served_version: ServedVersion) -> list[str]:
    """List the description of the kind, then of each field in the order of `format_field_outline`."""
    root = msgspec.json.decode(_get_schema_json(served_version), type=_DescriptionNode)
    fields = root.properties or {}
    for name in fields.keys() & RESOURCE_FIELDS:
        fields[name].description = ""  # the page has fixed descriptions for these fields
    descriptions = [root.description]
    _add_descriptions(fields, descriptions)
    return descriptions


def _get_schema_json(served_version: ServedVersion) -> bytes:
    return served_version.version.schema.to_json_bytes() or b"{}"


def _get_element(node: _DescriptionNode) -> _DescriptionNode | None:
    element = node.items or node.additional_properties
    return element if type(element) is _DescriptionNode and node.properties is None else None


def _format_outline(node: _DescriptionNode) -> str:
    if node.properties is None:
        return _format_outline(element) if (element := _get_element(node)) else ""
    entries = []
    for name, field in node.properties.items():
        child_outline = (field.properties or field.items or field.additional_properties) and _format_outline(field)
        entries.append(
            f"{encode_anchor_segment(name)}({child_outline})" if child_outline else encode_anchor_segment(name)
        )
    return " ".join(entries)


def _add_descriptions(fields: dict[str, _DescriptionNode], descriptions: list[str]) -> None:
    for node in fields.values():
        text, innermost = node.description, node
        while (innermost.items or innermost.additional_properties) and (element := _get_element(innermost)):
            innermost = element
            if innermost.description not in text:
                text = f"{text} {innermost.description}"
        descriptions.append(text)
        if innermost.properties:
            _add_descriptions(innermost.properties, descriptions)
