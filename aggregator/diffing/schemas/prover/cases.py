"""The assumptions about a value in one proof case, and case splitting where they are insufficient."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal, NamedTuple

from aggregator.core.data import EACH_ITEM, FieldPath
from aggregator.diffing.schemas.pairs import ANY_VALUE_SCHEMA, SchemaPair, get_child_schema
from aggregator.schema.go_numbers import INT64_RANGE
from aggregator.schema.keywords import SIZE_SUFFIX_BY_TYPE, Schema
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.validator import SchemaValidator

type IntegerRange = tuple[int, int]
"""An inclusive minimum and maximum."""

SELF_PATH: FieldPath = ("self",)
_MAX_SIZE = 1 << 32
_MAX_CASES = 3000
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer"}


class NotModeledError(Exception):
    """Raised for a condition that proof cases do not model, such as one on a nullable field."""


class TooManyCasesError(Exception):
    """Raised when a proof exceeds `_MAX_CASES` cases."""


class _CaseSplitError(Exception):
    def __init__(self, variable: Hashable, alternatives: Sequence[Any]) -> None:
        self.variable = variable
        self.alternatives = alternatives


class IntegerVariable(NamedTuple):
    """An integer within a value: the value or the size of the field at `path`."""

    measure: Literal["value", "size"]
    path: FieldPath


@dataclass(frozen=True)
class ProofCase:
    """The subset of the values that `schema_pair.old` accepts for which `assumptions` hold.

    A path starts with the name of a CEL variable. A negative segment represents an arbitrary list item.
    """

    schema_pair: SchemaPair
    assumptions: dict[Hashable, Any]
    case_counter: Iterator[int]
    """Counts the cases of the whole proof."""
    has_new_defaults: bool = True

    @classmethod
    def from_schema_pair(cls, pair: SchemaPair) -> ProofCase:
        """Return the initial case for `pair`, which has no assumptions."""
        return cls(pair, {}, count())

    def copy_without_new_defaults(self) -> ProofCase:
        """Return this case as the old schema stores its values, without the defaults of new fields."""
        return replace(self, has_new_defaults=False)

    def evaluate_subcases[T](self, evaluate: Callable[[ProofCase], T]) -> Iterator[T]:
        """Yield `evaluate(self)`. If that needs an undecided variable, split and yield one result per subcase."""
        pending = [self]
        while pending:
            case = pending.pop()
            if next(self.case_counter) > _MAX_CASES:
                raise TooManyCasesError
            try:
                yield evaluate(case)
            except _CaseSplitError as split:
                for assumed_value in split.alternatives:
                    pending.append(replace(case, assumptions=case.assumptions | {split.variable: assumed_value}))

    def get_assumption[T](self, variable: Hashable, alternatives: Sequence[T]) -> T:
        """Return the assumed value of the uninterpreted `variable`. If there is none, split on `alternatives`."""
        if variable not in self.assumptions:
            raise _CaseSplitError(variable, alternatives)
        assumed_value: T = self.assumptions[variable]
        return assumed_value

    def get_schema(self, path: FieldPath) -> Schema:
        """Return the schema of the value at `path`. Raises NotModeledError if it is pruned, nullable or untyped."""
        node = self._find_stored_schema(path)
        if node is None or "nullable" in node or "type" not in node:
            raise NotModeledError
        return node

    def has_value(self, path: FieldPath) -> bool:
        """Return whether a value exists at `path`, assuming that its parent exists."""
        parent = self.get_schema(path[:-1])
        segment = path[-1]
        if parent["type"] != ("array" if isinstance(segment, int) else "object"):
            raise NotModeledError
        if isinstance(segment, int):
            return segment < 0 or self.is_greater(IntegerVariable("size", path[:-1]), segment)
        if self._find_stored_schema(path) is None:
            return False
        is_field = segment in parent.get("properties", ()) or "additionalProperties" not in parent
        is_defaulted = "default" in self.get_schema(path) and is_field  # a map value default adds no key
        return (
            is_defaulted or segment in parent.get("required", ()) or self.get_assumption(("has", path), (False, True))
        )

    def is_equal(self, path: FieldPath, constant: Any) -> bool:
        """Return whether the value at `path` equals `constant`, which is a string, a boolean or an integer."""
        node = self.get_schema(path)
        if node["type"] != _TYPE_NAMES.get(type(constant)):
            raise NotModeledError
        if type(constant) is int:
            return self.is_greater(IntegerVariable("value", path), constant - 1) and not self.is_greater(
                IntegerVariable("value", path), constant
            )
        if "enum" in node or type(constant) is bool:
            return bool(self.get_assumption(("is", path), node.get("enum", (False, True))) == constant)
        if SchemaValidator(math.inf).validate(constant, node):
            return False
        # The assumption for a string is either its exact value or a set of excluded values.
        assumption = self.assumptions.get(("is", path), frozenset())
        if isinstance(assumption, frozenset) and constant not in assumption:
            raise _CaseSplitError(("is", path), (constant, assumption | {constant}))
        return bool(assumption == constant)

    def is_greater(self, variable: IntegerVariable, limit: int) -> bool:
        """Return whether `variable` is greater than `limit`."""
        minimum, maximum = self.get_range(variable)
        if minimum <= limit < maximum:
            raise _CaseSplitError(variable, ((minimum, limit), (limit + 1, maximum)))
        return minimum > limit

    def get_range(self, variable: IntegerVariable) -> IntegerRange:
        """Return the range of `variable` in this case."""
        assumption: IntegerRange | None = self.assumptions.get(variable)
        return assumption or (_get_size_range if variable.measure == "size" else _get_value_range)(
            self.get_schema(variable.path)
        )

    def _find_stored_schema(self, path: FieldPath) -> Schema | None:
        old: Schema | None = self.schema_pair.old
        new: Schema | None = self.schema_pair.new
        for segment in path[1:]:
            segment = segment if type(segment) is str else EACH_ITEM
            is_new_field = new is not None and segment in new.get("properties", ())
            old, new = (None if node is None else get_child_schema(node, segment) for node in (old, new))
            if old is None and is_new_field and new and "default" in new and self.has_new_defaults:
                old = _build_constant_schema(copy_with_defaults(new["default"], new))
        return old


def _build_constant_schema(value: Any) -> Schema:
    """Return the narrowest schema for the default `value` that proof cases can model."""
    if type(value) is dict:
        fields = {name: _build_constant_schema(member) for name, member in value.items()}
        return {"type": "object", "properties": fields, "default": value}
    if type(value) is list:
        return {
            "type": "array",
            "minItems": len(value),
            "maxItems": len(value),
            "items": ANY_VALUE_SCHEMA,
            "default": value,
        }
    return (
        {"type": _TYPE_NAMES[type(value)], "enum": [value], "default": value}
        if type(value) in _TYPE_NAMES
        else ANY_VALUE_SCHEMA
    )


def _get_size_range(node: Schema) -> IntegerRange:
    # CEL's size() counts the decoded bytes of a formatted string, and new defaults increase an object's size.
    has_fields = node["type"] == "object" and ("properties" in node or "additionalProperties" not in node)
    if node["type"] not in SIZE_SUFFIX_BY_TYPE or "format" in node or has_fields:
        raise NotModeledError
    if node["type"] == "string" and (
        lengths := [len(member) for member in node.get("enum", ()) if type(member) is str]
    ):
        return min(lengths), max(lengths)
    keyword_suffix = SIZE_SUFFIX_BY_TYPE[node["type"]]
    return node.get(f"min{keyword_suffix}", 0), node.get(f"max{keyword_suffix}", _MAX_SIZE)


def _get_value_range(node: Schema) -> IntegerRange:
    if node["type"] != "integer":
        raise NotModeledError
    if members := [member for member in node.get("enum", ()) if type(member) is int]:
        return min(members), max(members)
    minimum = math.floor(node.get("minimum", INT64_RANGE[0]))
    maximum = math.ceil(node.get("maximum", INT64_RANGE[-1]))
    if "exclusiveMinimum" in node and "minimum" in node:
        minimum += 1
    if "exclusiveMaximum" in node and "maximum" in node:
        maximum -= 1
    return minimum, maximum
