"""Builds values that a schema accepts.

The first attempt has only what the schema requires, and the second adds the fields that its rules need. Further
attempts randomize the paths that a failing rule or junctor references. The seed is fixed, so equal schemas produce
equal values.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, islice
from random import Random
from typing import Any, NamedTuple

from aggregator.admission.examples.checker import ValueChecker
from aggregator.admission.examples.referenced_paths import (
    ANY_ELEMENT,
    ROOT_REFERENCE,
    ReferencedPaths,
    find_branch_paths,
    find_rule_paths,
    merge_referenced_paths,
    select_child_paths,
)
from aggregator.admission.examples.scalars import (
    infer_value_type,
    iter_boundary_values,
    iter_candidate_values,
    iter_declared_values,
)
from aggregator.core.data import FieldPath, JsonObject, encode_json, get_at_path
from aggregator.schema.keywords import (
    X_EMBEDDED_RESOURCE,
    X_LIST_MAP_KEYS,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
    Schema,
)
from aggregator.schema.walker import get_field_schema
from aggregator.validation.correlation import NO_OLD_VALUE
from aggregator.validation.prepared_schema import PreparedSchema
from aggregator.validation.validator import WorkBudgetError

_WORK_BUDGET = 60_000
_BYTES_PER_WORK_UNIT = 16
_MAX_ATTEMPTS = 80
_MAX_RANDOM_ITEMS = 130
_SCALAR_POOL_SIZE = 12
_FIELD_PROBABILITIES = (0.2, 0.5, 0.5, 0.8, 1)
"""The probabilities with which an attempt includes each referenced optional field."""


class NoValueError(Exception):
    """Raised when the search finds no valid value."""


class PinnedValue(NamedTuple):
    """A value that the built value must contain at `path`."""

    path: FieldPath
    """The segment for a list item is always 0."""
    value: Any
    """NO_OLD_VALUE for a field that must be absent."""

    def get_child_pin(self, segment: str | int) -> PinnedValue | None:
        """Return the pin relative to the child at `segment`, or None if `path` does not start with `segment`."""
        return PinnedValue(self.path[1:], self.value) if self.path[0] == segment else None

    def matches(self, value: Any) -> bool:
        """Return whether `value` has the pinned value at `path`."""
        return get_at_path(value, self.path[:-1], NO_OLD_VALUE) is not NO_OLD_VALUE and bool(
            get_at_path(value, self.path, NO_OLD_VALUE) == self.value
        )


class ValueBuilder:
    """Builds values within a work budget, and raises WorkBudgetError once it is exhausted.

    Nested choices can take exponential time, and nested minimums exponential space.
    """

    def __init__(self) -> None:
        self.checker = ValueChecker()
        self.has_random_values = False
        """Whether a built value has randomized content, which shrinking may remove."""
        self._random = Random(0)
        self._remaining_budget = _WORK_BUDGET
        self._value_cache: dict[tuple[PreparedSchema, int], Any] = {}
        self._scalar_cache: dict[tuple[PreparedSchema, tuple[Any, ...], int], list[Any]] = {}

    def reset_search(self) -> None:
        """Reset the work budgets and the random seed, so that a search is independent of previous searches."""
        self._random = Random(0)
        self._remaining_budget = _WORK_BUDGET
        self.checker.reset_budget()

    def build(
        self, node: Schema, paths: ReferencedPaths | None = None, pin: PinnedValue | None = None, rank: int = 0
    ) -> Any:
        """Return a valid value for `node`, randomized at `paths`. Each `rank` yields a distinct value if possible.

        The caller must not mutate the result. Raises NoValueError.
        """
        self._charge_budget()
        if pin and not pin.path:
            return pin.value
        if infer_value_type(node) not in ("object", "array") and not pin:
            return self._build_scalar(node, paths, rank)
        if paths or pin:
            return self._search_value(node, paths or {}, pin, rank)
        if (key := (self.checker.get_node(node), rank)) not in self._value_cache:
            try:
                self._value_cache[key] = self._search_value(node, {}, None, rank)
            except NoValueError:
                self._value_cache[key] = NO_OLD_VALUE
        if (value := self._value_cache[key]) is NO_OLD_VALUE:
            raise NoValueError
        self._charge_budget(len(encode_json(value)) // _BYTES_PER_WORK_UNIT)
        return value

    def iter_variations(self, node: Schema, paths: ReferencedPaths, attempt_count: int) -> Iterator[Any]:
        """Yield distinct valid values for `node`: first the smallest, then values randomized at `paths`."""
        if infer_value_type(node) not in ("object", "array"):
            yield from self._iter_valid_scalars(node, paths.get(()) or (), _SCALAR_POOL_SIZE)
            return
        seen = set()
        for attempt in range(attempt_count):
            with suppress(NoValueError):
                value = self.build(node, paths if attempt else None)
                if (encoded := encode_json(value)) not in seen:
                    seen.add(encoded)
                    yield value

    def _charge_budget(self, cost: int = 1) -> None:
        self._remaining_budget -= cost
        if self._remaining_budget < 0:
            raise WorkBudgetError

    def _build_scalar(self, node: Schema, paths: ReferencedPaths | None, rank: int) -> Any:
        if paths:
            values = self._list_scalars(node, paths.get(()) or (), _SCALAR_POOL_SIZE)
            rank = int(len(values) * self._random.random() ** 2)  # favors values near the constants
        else:
            values = self._list_scalars(node, (), 1 << rank.bit_length())
        if not values:
            raise NoValueError
        return values[rank % len(values)]

    def _list_scalars(self, node: Schema, constants: tuple[Any, ...], requested_count: int) -> list[Any]:
        if (key := (self.checker.get_node(node), constants, requested_count)) not in self._scalar_cache:
            max_count = requested_count + 2 * len(constants) + len(node.get("enum", ()) if constants else ())
            self._scalar_cache[key] = list(
                islice(self._iter_valid_scalars(node, constants, requested_count), max_count)
            )
        return self._scalar_cache[key]

    def _iter_valid_scalars(self, node: Schema, constants: tuple[Any, ...], requested_count: int) -> Iterator[Any]:
        def iter_rule_boundary_values() -> Iterator[Any]:
            rule_paths = (find_rule_paths(rule["rule"]) for rule in node.get(X_VALIDATIONS, ()))
            yield from iter_boundary_values(
                node, merge_referenced_paths(find_branch_paths(node), *rule_paths).get(()) or ()
            )

        seen = set()
        strings = (constant for constant in constants if type(constant) is str)
        for value in chain(
            strings,
            iter_boundary_values(node, constants),
            iter_candidate_values(node, min(requested_count, 2)),
            iter_candidate_values(node, requested_count),
            iter_rule_boundary_values(),
        ):
            if (encoded := encode_json(value)) not in seen:
                seen.add(encoded)
                self._charge_budget(1 + len(encoded) // _BYTES_PER_WORK_UNIT)
                if self.checker.is_valid(node, value):
                    yield value

    def _search_value(self, node: Schema, paths: ReferencedPaths, pin: PinnedValue | None, rank: int) -> Any:
        candidates = filter(pin.matches, node.get("enum", ())) if pin else () if paths else iter_declared_values(node)
        for value in candidates:
            self._charge_budget(len(encode_json(value)) // _BYTES_PER_WORK_UNIT)
            if self.checker.is_valid(node, value):
                return value
        build_candidate = self._build_list if infer_value_type(node) == "array" else self._build_object
        for attempt in range(_MAX_ATTEMPTS):
            value = build_candidate(node, paths, pin, rank)
            if self.checker.is_valid(node, value):
                return value
            if (
                not paths
                and (completed := self._add_missing_fields(node, value, pin))
                and self.checker.is_valid(node, completed)
            ):
                return completed
            failing_paths = self._find_failing_paths(node, value)
            if not failing_paths and not paths:
                break
            if attempt < _MAX_ATTEMPTS // 2:  # randomizing more paths than necessary makes valid values rarer
                paths = merge_referenced_paths(paths, failing_paths)
        raise NoValueError

    def _add_missing_fields(self, node: Schema, value: Any, pin: PinnedValue | None) -> Any:
        """Return `value` with one field added for each rule that fails only because that field is missing."""

        def list_failing_rules(candidate: Any) -> list[str]:
            return self.checker.list_failing_rules(node, self.checker.copy_with_defaults(node, candidate))

        for rule in (
            list_failing_rules(value)
            if self.checker.is_schema_valid(node, self.checker.copy_with_defaults(node, value))
            else ()
        ):
            paths = find_rule_paths(rule)
            # Try the fields that the rule tests with has() first.
            for path in sorted(paths, key=lambda path: paths[path] is not None):
                with suppress(NoValueError):
                    if not (pin and pin.path == path) and rule not in list_failing_rules(
                        extended := self._add_field(node, value, path)
                    ):
                        value = extended
                        break
        return value

    def _add_field(self, node: Schema, value: Any, path: FieldPath) -> Any:
        """Return `value` with the field at `path` added if it is missing. Raises NoValueError."""
        if not path:
            return value
        if type(value) is not dict or (field := node.get("properties", {}).get(path[0])) is None:
            raise NoValueError
        return value | {
            path[0]: self._add_field(field, value[path[0]] if path[0] in value else self.build(field), path[1:])
        }

    def _find_failing_paths(self, node: Schema, value: Any) -> ReferencedPaths:
        """Return the paths that may cause `node` to reject `value`."""
        value = self.checker.copy_with_defaults(node, value)
        if self.checker.is_schema_valid(node, value):
            return merge_referenced_paths(*map(find_rule_paths, self.checker.list_failing_rules(node, value)))
        key_paths: ReferencedPaths = {(ANY_ELEMENT, key): () for key in node.get(X_LIST_MAP_KEYS, ())}
        return merge_referenced_paths(
            find_branch_paths(node), key_paths, {(ANY_ELEMENT,): ()} if type(value) is list and not key_paths else {}
        )

    def _build_list(self, node: Schema, paths: ReferencedPaths, pin: PinnedValue | None, rank: int) -> list[Any]:
        items = node["items"] if type(node.get("items")) is dict else {}
        size = max(self._choose_size(node, "Items", paths), 1 if pin else 0)
        self._charge_budget(size)
        item_paths = select_child_paths(paths, ANY_ELEMENT)
        if not item_paths and paths.get(()) == ():
            item_paths = ROOT_REFERENCE
        values: list[Any] = []
        for index in range(size):
            if values and item_paths and self._random.random() < 0.25:
                values.append(values[0])  # many rules check for duplicates
            elif values and item_paths and type(values[0]) is dict and self._random.random() < 0.25:
                new_item = self.build(items, item_paths, None, rank + index)  # items that differ only in omitted fields
                values.append({name: values[0].get(name, member) for name, member in new_item.items()})
            else:
                values.append(self.build(items, item_paths, pin and pin.get_child_pin(index), rank + index))
        return values

    def _choose_size(self, node: Schema, keyword_suffix: str, paths: ReferencedPaths) -> int:
        """Choose the number of items or entries. `keyword_suffix` is "Items" or "Properties"."""
        min_size: int = node.get(f"min{keyword_suffix}", 0)
        if not paths:
            return min_size
        self.has_random_values = True
        limits = [
            constant for constant in paths.get(()) or () if type(constant) is int and 0 <= constant < _MAX_RANDOM_ITEMS
        ]
        size = self._random.choice([0, 1, 1, 1, 2, 2, *limits, *(limit + 1 for limit in limits)])
        return max(min_size, min(size, int(node.get(f"max{keyword_suffix}", size))))

    def _build_object(self, node: Schema, paths: ReferencedPaths, pin: PinnedValue | None, rank: int) -> JsonObject:
        value: JsonObject = {"apiVersion": "v1", "kind": "ConfigMap"} if node.get(X_EMBEDDED_RESOURCE) else {}
        required_names = [*value, *node.get("required", ()), *(map(str, pin.path[:1]) if pin else ())]
        if paths == ROOT_REFERENCE:
            paths = {(name,): () for name in self._random.sample(list(node.get("properties", ())) or ["key1"], 1)}
        for name in self._choose_field_names(node, required_names, paths):
            field = get_field_schema(node, name)
            field = field if type(field) is dict else {}
            self._charge_budget(len(name) // _BYTES_PER_WORK_UNIT)
            child_pin = pin and pin.get_child_pin(name)
            if name in value and not child_pin and "enum" not in field:
                continue
            try:
                value[name] = self.build(field, select_child_paths(paths, name, ANY_ELEMENT), child_pin, rank)
            except NoValueError:
                if name in required_names:
                    raise
        return {name: member for name, member in value.items() if member is not NO_OLD_VALUE}

    def _choose_field_names(self, node: Schema, required_names: list[str], paths: ReferencedPaths) -> list[str]:
        """Choose the field names or map keys of an object."""
        fields = node.get("properties", {})
        allows_undeclared_keys = (
            X_PRESERVE_UNKNOWN_FIELDS in node or node.get("additionalProperties", False) is not False
        )
        names = dict.fromkeys(required_names)
        if paths:
            self.has_random_values = True
            field_probability = self._random.choice(_FIELD_PROBABILITIES)
            referenced_names = [path[0] for path in paths if path]
            if allows_undeclared_keys and not fields:  # a rule may compare the keys with constants
                referenced_names += (
                    *(paths.get(()) or ()),
                    *iter_boundary_values({"type": "string"}, paths.get((ANY_ELEMENT,)) or ()),
                    "not a name!",
                )
            for name in dict.fromkeys(referenced_names):
                if (
                    type(name) is str
                    and (name in fields or allows_undeclared_keys)
                    and self._random.random() < field_probability
                ):
                    names[name] = None
        size = self._choose_size(node, "Properties", paths if node.get("additionalProperties") else {})
        filler_names = chain(fields, (f"key{number}" for number in count(1)))
        while len(names) < size:
            self._charge_budget()
            names[next(filler_names)] = None
        return list(names)
