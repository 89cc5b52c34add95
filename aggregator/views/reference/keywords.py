"""Describes a schema's keywords for a page. A keyword without a label is displayed verbatim, never omitted."""

from collections.abc import Iterator
from typing import NamedTuple

from aggregator.core.text import escape_unprintable
from aggregator.kube.definitions import X_GO_TYPE
from aggregator.schema.keywords import (
    EXCLUSIVE_BOUND_KEYWORDS,
    INT_OR_STRING_BRANCHES,
    SIZE_KEYWORDS,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_MAP_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
    Schema,
)
from aggregator.views.reference.builtin.schemas import PATCH_MERGE_KEY, PATCH_STRATEGY, SAME_AS_EXTENSION
from aggregator.views.reference.conditions import describe_branch, format_limit
from aggregator.views.reference.text import escape_control_characters, format_literal


class PageDetail(NamedTuple):
    """A labelled line on a page, such as "Default: 3"."""

    label: str
    values: tuple[str, ...] = ()
    """Displayed as code."""
    text: str = ""


class FormattedRule(NamedTuple):
    """A CEL rule, formatted for a page."""

    expression: str
    message: str
    details: tuple[PageDetail, ...]


_LITERAL_LABELS = {"default": "Default", "example": "Example", "multipleOf": "Multiple of"}
_STRING_LABELS = {
    "format": "Format",
    "pattern": "Pattern",
    X_LIST_TYPE: "List type",
    X_MAP_TYPE: "Map type",
    PATCH_STRATEGY: "Patch strategy",
    PATCH_MERGE_KEY: "Merge key",
}
_LIST_LABELS = {"enum": "Allowed", X_LIST_MAP_KEYS: "List keys"}
_FLAG_DETAILS = {
    "nullable": PageDetail("Null", text="allowed"),
    "uniqueItems": PageDetail("Duplicates", text="refused"),
    X_PRESERVE_UNKNOWN_FIELDS: PageDetail("Unknown fields", text="kept"),
    X_EMBEDDED_RESOURCE: PageDetail("Embedded", text="a whole resource, with apiVersion, kind and metadata"),
}
_SIZE_LABELS = {"Length": "Length", "Items": "Items", "Properties": "Entries"}
_BOUND_KEYWORDS = SIZE_KEYWORDS.union(EXCLUSIVE_BOUND_KEYWORDS)
_JUNCTOR_LABELS = {"oneOf": "Exactly one of", "anyOf": "At least one of", "allOf": "All of"}
_RULE_DETAIL_LABELS = {
    "messageExpression": "Message expression",
    "reason": "Reason",
    "fieldPath": "Reported at",
    "optionalOldSelf": "oldSelf is optional",
}
_SEPARATELY_RENDERED_KEYWORDS = frozenset(
    ("type", "description", "properties", X_INT_OR_STRING, X_VALIDATIONS, X_GO_TYPE, SAME_AS_EXTENSION)
)
_HANDLED_KEYWORDS = _SEPARATELY_RENDERED_KEYWORDS.union(
    _LITERAL_LABELS,
    _STRING_LABELS,
    _LIST_LABELS,
    _FLAG_DETAILS,
    _JUNCTOR_LABELS,
    _BOUND_KEYWORDS,
    EXCLUSIVE_BOUND_KEYWORDS.values(),
    ("required", "items", "additionalProperties", "not"),
)


def describe_keywords(node: Schema) -> tuple[PageDetail, ...]:
    """Describe the keywords of `node`, except its type, description, fields and CEL rules."""
    if _SEPARATELY_RENDERED_KEYWORDS.issuperset(node) or _is_plain_container(node):
        return ()
    details = [PageDetail(label, (format_literal(node[key]),)) for key, label in _LITERAL_LABELS.items() if key in node]
    details += [PageDetail(label, (_format_string(node[key]),)) for key, label in _STRING_LABELS.items() if key in node]
    details += [
        PageDetail(label, tuple(map(format_literal, node[key]))) for key, label in _LIST_LABELS.items() if key in node
    ]
    if not _BOUND_KEYWORDS.isdisjoint(node):
        details += _describe_bounds(node)
    details += [detail for key, detail in _FLAG_DETAILS.items() if node.get(key)]
    details += _describe_structure(node)
    details += _describe_junctors(node)
    return (
        *details,
        *(
            PageDetail(escape_unprintable(key), (format_literal(value),))
            for key, value in node.items()
            if key not in _HANDLED_KEYWORDS
        ),
    )


def _is_plain_container(node: Schema) -> bool:
    """Return whether `node` is a list or an object with no keyword to describe, which is the common case."""
    other_keywords = node.keys() - _SEPARATELY_RENDERED_KEYWORDS
    if other_keywords == {"required"}:
        return all(name in node.get("properties", ()) for name in node["required"])
    return other_keywords == {"items"} and type(node["items"]) is dict and "properties" not in node


def format_rules(node: Schema) -> tuple[FormattedRule, ...]:
    """Format the CEL rules of `node`."""
    if X_VALIDATIONS not in node:
        return ()
    return tuple(
        FormattedRule(
            escape_control_characters(rule["rule"]),
            escape_control_characters(rule.get("message", "")),
            tuple(
                PageDetail(label, (_format_rule_detail(rule[key]),))
                for key, label in _RULE_DETAIL_LABELS.items()
                if key in rule
            ),
        )
        for rule in node[X_VALIDATIONS]
    )


def _format_string(text: str) -> str:
    """Escape `text`, and quote it if it has a leading or trailing space, which would be invisible on a page."""
    return escape_unprintable(text if text == text.strip(" ") else format_literal(text))


def _format_rule_detail(value: str | bool) -> str:
    return escape_unprintable(value.strip()) if isinstance(value, str) else format_literal(value)


def _describe_bounds(node: Schema) -> Iterator[PageDetail]:
    if bounds := tuple(format_limit(node, key) for key in ("minimum", "maximum") if key in node):
        yield PageDetail("Range", bounds)
    for suffix, label in _SIZE_LABELS.items():
        if bounds := tuple(
            f"{operator} {node[key]}" for operator, key in (("≥", f"min{suffix}"), ("≤", f"max{suffix}")) if key in node
        ):
            yield PageDetail(label, bounds)


def _describe_structure(node: Schema) -> Iterator[PageDetail]:
    fields = node.get("properties", {})
    if undeclared := tuple(format_literal(name) for name in node.get("required", ()) if name not in fields):
        yield PageDetail("Required keys", undeclared)
    if isinstance(additional_properties := node.get("additionalProperties"), bool):
        yield PageDetail("Other keys", text="allowed" if additional_properties else "refused")
    elif additional_properties is not None and (fields or "items" in node):
        yield PageDetail("Other keys", (format_literal(additional_properties),))
    if "items" in node and (fields or isinstance(node["items"], list)):
        yield PageDetail("Item schemas", (format_literal(node["items"]),))


def _describe_junctors(node: Schema) -> Iterator[PageDetail]:
    for key, label in _JUNCTOR_LABELS.items():
        branches = node.get(key)
        if not branches or (node.get(X_INT_OR_STRING) and branches == INT_OR_STRING_BRANCHES):
            continue
        if key == "oneOf" and branches[0] == {"not": {"anyOf": branches[1:]}}:
            label, branches = "At most one of", branches[1:]
        if key == "allOf" and all(branch.keys() <= {*_JUNCTOR_LABELS, "not"} for branch in branches):
            # An allOf of junctors combines independent constraints, so list each separately.
            for branch in branches:
                yield from _describe_junctors(branch | {X_INT_OR_STRING: node.get(X_INT_OR_STRING)})
        else:
            yield PageDetail(label, tuple(map(describe_branch, branches)))
    if (negated := node.get("not")) is not None:
        is_enum = negated.keys() == {"enum"}
        yield PageDetail(
            "Not allowed", tuple(map(format_literal, negated["enum"])) if is_enum else (describe_branch(negated),)
        )
