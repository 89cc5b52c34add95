"""Keep the schema keywords that all generators support, and convert the rest to notes in the description."""

import re

from aggregator.core.cache import bounded_cache
from aggregator.core.data import encode_json
from aggregator.schema.keywords import (
    INT_OR_STRING_BRANCHES,
    JUNCTORS,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_VALIDATIONS,
    Schema,
)
from aggregator.schema.regex import find_pattern_error, split_alternatives, tokenize_pattern
from aggregator.views.client.words import fold_name

_NUMERIC_BOUNDS = frozenset(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"))
_SUPPORTED_BOUNDS_BY_TYPE = {
    "string": frozenset(("minLength", "maxLength")),
    "integer": _NUMERIC_BOUNDS,
    "number": _NUMERIC_BOUNDS,
    "array": frozenset(("minItems", "maxItems")),
}
_BOUND_KEYWORDS = frozenset(("minProperties", "maxProperties", "multipleOf", "uniqueItems")).union(
    *_SUPPORTED_BOUNDS_BY_TYPE.values()
)
_WIDEST_FORMATS = {"integer": "int64", "number": "double"}
"""Without a format, Go and Java clients use 32-bit numbers."""
_PYTHON_TYPES = {"integer": ("int",), "number": ("int", "float")}
"""The Python types with which openapi-generator annotates a bounded number."""
_ENUM_MEMBER_PATTERN = re.compile(r"[A-Za-z][-A-Za-z0-9_./ ]*")
_PORTABLE_ESCAPE = r"\\[-.+*?()|$^\[\]{}dw]"
_PORTABLE_TOKENS = {
    "literal": r"[-\w/:%=@, ]",
    "set": rf"\.|{_PORTABLE_ESCAPE}|\[\^?(?:{_PORTABLE_ESCAPE}|[-\w.+*/:%=@,])+\]",
    "anchor": r"\$",
    "open": r"\((?:\?:)?",
    "nothing": "",
}
"""Per token kind, the syntax that all generators copy unchanged. Unlisted kinds are always portable."""


def simplify_keywords(node: Schema, shadowed_types: frozenset[str] = frozenset()) -> tuple[Schema, list[str]]:
    """Return the top-level keywords of `node` that generators support, and a note for each dropped keyword.

    `shadowed_types` are the Python types that generated code cannot use in this class. If datetime is shadowed, a
    timestamp becomes a plain string. If int or float is shadowed, a number loses its bounds.
    """
    type_name = None if node.get(X_INT_OR_STRING) else node.get("type")
    schema: Schema = {"type": type_name} if type_name else {}
    notes = []
    format_name = None if type_name == "string" and "datetime" in shadowed_types else _select_format(node, type_name)
    if format_name:
        schema["format"] = format_name
    # Formatted strings and enums are generated as non-string types, which support neither lengths nor patterns.
    is_plain_string = type_name == "string" and not format_name and not _is_supported_enum(node)
    supports_bounds = (
        is_plain_string if type_name == "string" else shadowed_types.isdisjoint(_PYTHON_TYPES.get(type_name or "", ()))
    )
    for keyword, value in node.items():
        if keyword in _BOUND_KEYWORDS:
            if (
                supports_bounds
                and keyword in _SUPPORTED_BOUNDS_BY_TYPE.get(type_name or "", ())
                and _is_supported_bound(node, keyword)
            ):
                schema[keyword] = value
            else:
                notes.append(f"{keyword}: {_format_json_span(value)}.")
        elif keyword == "default" and value != "":
            notes.append(f"Default: {_format_json_span(value)}.")
        elif keyword == "enum":
            if _is_supported_enum(node) and not format_name:
                schema[keyword] = list(dict.fromkeys(value))
            else:
                notes.append(format_enum_note(value))
        elif keyword == "pattern":
            if is_plain_string and _is_portable_pattern(value):
                schema[keyword] = value
            else:
                notes.append(f"Pattern (Go syntax): {_format_code_span(value)}.")
        elif keyword == "format" and value not in (format_name, "int32", "int64", "float", "int-or-string"):
            notes.append(f"Format: {_format_code_span(value)}.")
        elif keyword in JUNCTORS and value not in (INT_OR_STRING_BRANCHES, [{"anyOf": INT_OR_STRING_BRANCHES}]):
            notes.append(f"Must satisfy {keyword}: {_format_json_span(value)}.")
        elif keyword == X_LIST_TYPE and value != "atomic":
            map_keys = ", ".join(map(_format_code_span, node.get(X_LIST_MAP_KEYS, ())))
            notes.append(f"Items are unique{f' by {map_keys}' if map_keys else ''}.")
        elif keyword in ("nullable", X_VALIDATIONS):
            schema[keyword] = value
    return schema, notes


def build_description(node: Schema, notes: list[str]) -> str:
    """Join the title and description of `node` with `notes`, escaped for use in a comment in any language."""
    description: str = node.get("description", "")
    if notes or "title" in node:
        description = "\n\n".join(filter(None, (node.get("title"), description, *notes)))
    description = description.replace("*/", r"*\/")
    if "\0" in description or "\ufeff" in description:  # compilers reject these, even in comments
        description = description.replace("\0", r"\x00").replace("\ufeff", r"\ufeff")
    return description


def format_enum_note(members: list[object]) -> str:
    """Format the description note that lists the enum `members`."""
    return f"One of: {', '.join(map(_format_json_span, members))}."


def _select_format(node: Schema, type_name: str | None) -> str | None:
    """Return the `format` to emit. Generators alter most others: a URI gains a slash, a password is masked."""
    format_name: str | None = node.get("format")
    if (type_name, format_name) == ("string", "date-time"):
        return format_name
    if (type_name, format_name) == ("integer", "int32") and max(
        abs(node.get(bound, 0)) for bound in ("minimum", "maximum")
    ) < 1 << 31:
        return format_name
    return _WIDEST_FORMATS.get(type_name or "")


def _is_supported_bound(node: Schema, keyword: str) -> bool:
    if keyword.startswith("exclusive"):
        bound = keyword.removeprefix("exclusive").lower()
        return bound in node and _is_supported_bound(node, bound)
    value = node[keyword]
    if keyword in _NUMERIC_BOUNDS:
        return bool(abs(value) <= 1 << 53 and (node["type"] == "number" or type(value) is int))
    return bool(0 <= value < 1 << 31)


def _is_supported_enum(node: Schema) -> bool:
    """Return whether `node` is a non-nullable string enum whose members map to distinct identifiers."""
    members = node.get("enum")
    if not members or node.get("type") != "string" or node.get("nullable"):
        return False
    if not all(type(member) is str and _ENUM_MEMBER_PATTERN.fullmatch(member) for member in members):
        return False
    return len(set(map(fold_name, members))) == len(set(members))


@bounded_cache(1024)
def _is_portable_pattern(pattern: str) -> bool:
    """Return whether `pattern` is portable and anchored at the start, the only offset that generated Python tries."""
    # Python parses `--` as an operator and `\d-x` as a range, and cannot repeat an anchor.
    if (
        not pattern.startswith("^")
        or find_pattern_error(pattern)
        or re.search(r"--|\\[dw]-[^\]]|[$^][*+?{]|\\Q", pattern)
    ):
        return False
    tokens, *other_alternatives = split_alternatives(tokenize_pattern(pattern))
    return not other_alternatives and all(
        re.fullmatch(_PORTABLE_TOKENS.get(kind, ".*"), text, re.ASCII) for kind, text, _ in tokens[1:]
    )


def _format_json_span(value: object) -> str:
    return _format_code_span(encode_json(value).decode())


def _format_code_span(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"
