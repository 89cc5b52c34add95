"""Describes the branches of oneOf, anyOf, allOf and not in prose."""

from aggregator.core.text import escape_unprintable
from aggregator.schema.keywords import Schema
from aggregator.views.reference.text import format_bound, format_literal

_COMPARISON_PHRASES = {
    "minLength": "length ≥",
    "maxLength": "length ≤",
    "minItems": "items ≥",
    "maxItems": "items ≤",
    "minProperties": "entries ≥",
    "maxProperties": "entries ≤",
    "multipleOf": "multiple of",
    "format": "has format",
    "type": "has type",
}


def describe_branch(branch: Schema) -> str:
    """Describe the constraints of `branch`, as in `type is IPAddress and value has format ipv4`."""
    return " and ".join(filter(None, (_describe_keyword(branch, keyword) for keyword in branch))) or "anything"


def format_limit(node: Schema, keyword: str) -> str:
    """Return the minimum or maximum of `node` with its comparison operator, as in `< 9000`."""
    inclusive, exclusive = ("≥", ">") if keyword == "minimum" else ("≤", "<")
    return f"{exclusive if node.get(f'exclusive{keyword.capitalize()}') else inclusive} {format_bound(node[keyword])}"


def _describe_keyword(branch: Schema, keyword: str) -> str:
    value = branch[keyword]
    match keyword:
        case "required" if value:
            return " + ".join(map(format_literal, value))
        case "enum" if value:
            return f"is {' or '.join(map(format_literal, value))}"
        case "minimum" | "maximum":
            return format_limit(branch, keyword)
        case "exclusiveMinimum" | "exclusiveMaximum":
            return ""  # included in the text for minimum or maximum
        case "pattern":
            return f"matches {escape_unprintable(value)}"
        case "properties" if value:
            return " and ".join(f"{format_literal(name)} {_describe_operand(field)}" for name, field in value.items())
        case "not":
            return (
                f"is not {format_literal(value['enum'][0])}"
                if _is_single_value_enum(value)
                else f"not ({describe_branch(value)})"
            )
        case "allOf" if value:
            return " and ".join(map(_describe_operand, value))
        case "anyOf" if value:
            return (
                " or ".join(map(_describe_operand, value)) if len(branch) == 1 else _describe_operand({keyword: value})
            )
        case "oneOf" if value:
            return f"exactly one of ({'; '.join(map(describe_branch, value))})"
        case _ if keyword in _COMPARISON_PHRASES:
            return f"{_COMPARISON_PHRASES[keyword]} {format_literal(value)}"
    return f"{escape_unprintable(keyword)}: {format_literal(value)}"


def _is_single_value_enum(branch: Schema) -> bool:
    return branch.keys() == {"enum"} and len(branch["enum"]) == 1


def _describe_operand(branch: Schema) -> str:
    """Describe `branch`, in parentheses if it is a compound condition."""
    text = describe_branch(branch)
    return f"({text})" if " and " in text or " or " in text else text
