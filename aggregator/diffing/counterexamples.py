"""Finds counterexamples: minimal manifests that the old CRD accepts and the new CRD rejects or stores differently."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, permutations
from typing import Any

from msgspec.structs import replace

from aggregator.admission.custom import CustomKindValidator
from aggregator.admission.examples.builder import NoValueError, PinnedValue, ValueBuilder
from aggregator.admission.examples.manifests import build_manifest
from aggregator.admission.examples.paths import replace_at_path
from aggregator.admission.examples.referenced_paths import (
    ROOT_REFERENCE,
    ReferencedPaths,
    find_branch_paths,
    find_rule_paths,
    merge_referenced_paths,
)
from aggregator.admission.examples.shrinking import shrink_value
from aggregator.core.data import EACH_VALUE, FieldPath, JsonObject, encode_sorted_json, get_at_path
from aggregator.diffing.model import Update
from aggregator.diffing.schemas.pairs import CounterexampleQuery
from aggregator.diffing.schemas.prover.strings import search_violating_strings
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.version import KubernetesVersion
from aggregator.schema.keywords import X_LIST_MAP_KEYS, X_LIST_TYPE, X_VALIDATIONS, Schema
from aggregator.validation.correlation import NO_OLD_VALUE
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.errors import UNKNOWN_FIELD_TYPE
from aggregator.validation.validator import WorkBudgetError

_MAX_VARIATIONS = 150
_MAX_MANIFESTS = 4
"""The maximum number of candidate values to try in a complete manifest, whose other rules may reject them."""
_MAX_UPDATE_VALUES = 12
_EXAMPLE_MAP_KEY = "key1"


class CounterexampleFinder:
    """Finds counterexamples for one version of a CRD, and confirms each with the old and the new validator."""

    def __init__(
        self, old: ServedVersion, new: ServedVersion, root: Schema, kubernetes_version: KubernetesVersion
    ) -> None:
        """Initialize the finder. `root` is the result of `build_resource_schema` for `old`."""
        self._versions = (old, new)
        self._root_schema = root
        self._kubernetes_version = kubernetes_version
        self._builder = ValueBuilder()

    @cached_property
    def _validators(self) -> list[CustomKindValidator]:
        return [CustomKindValidator(served_version, self._kubernetes_version) for served_version in self._versions]

    @cached_property
    def _status_validators(self) -> list[CustomKindValidator]:
        """The validators without the status subresource, which validate a status as a write to /status does."""
        return [
            CustomKindValidator(_remove_status_subresource(served_version), self._kubernetes_version)
            for served_version in self._versions
        ]

    def find(self, query: CounterexampleQuery) -> JsonObject | Update | None:
        """Return a manifest to create, or else an update, that demonstrates `query`. Return None if none is found."""
        path = to_example_path(query.schema_pair.path)
        self._builder.reset_search()
        with suppress(WorkBudgetError):
            for manifest in islice(self._iter_manifests(query, path), _MAX_MANIFESTS):
                if manifest and self._is_counterexample(self._validators, query, path, manifest):
                    return manifest
                if manifest and (update := self._find_status_update(query, path, manifest)):
                    return update
        if query.rule and "oldSelf" in query.rule["rule"]:
            self._builder.reset_search()
            with suppress(WorkBudgetError):
                return self._find_update(query, path)
        return None

    def _find_status_update(self, query: CounterexampleQuery, path: FieldPath, manifest: JsonObject) -> Update | None:
        """Return the write to /status that demonstrates `query`, if the status of `manifest` does."""
        # Of the root's constraints, only the CEL rules apply to such a write (apiextensions-apiserver
        # pkg/registry/customresource/status_strategy.go, ValidateUpdate).
        is_root_rule = query.rule and not path and "status" in manifest and self._versions[0].version.has_status
        if (is_root_rule or self._is_status_path(path)) and self._is_counterexample(
            self._status_validators, query, path, manifest
        ):
            before = replace_at_path(manifest, ("status",), NO_OLD_VALUE)
            if not self._validators[0].admit(before).errors:
                return Update(before, manifest, "status")
        return None

    def _is_status_path(self, path: FieldPath) -> bool:
        return path[:1] == ("status",) and self._versions[0].version.has_status

    def _iter_manifests(self, query: CounterexampleQuery, path: FieldPath) -> Iterator[JsonObject | None]:
        """Yield a manifest with each candidate value at `path`, or None where no valid manifest is found."""
        checker = self._builder.checker
        old = query.schema_pair.old
        rule_schema = _copy_with_single_rule(query.schema_pair.new, query.rule) if query.rule else None

        def is_candidate(value: Any) -> bool:
            if value is NO_OLD_VALUE or value is None:
                return True  # absence and null are validated by the parent object
            defaulted = copy_with_defaults(value, query.schema_pair.new)
            if query.constraint and checker.is_schema_valid(query.constraint, defaulted):
                return False
            return (not rule_schema or bool(checker.list_failing_rules(rule_schema, defaulted))) and checker.is_valid(
                old, value
            )

        for value in filter(is_candidate, self._iter_values(query)):
            needs_shrinking = type(value) in (dict, list) and value not in query.seed_values
            yield self._build_manifest_with_value(path, shrink_value(value, is_candidate) if needs_shrinking else value)

    def _iter_values(self, query: CounterexampleQuery) -> Iterator[Any]:
        yield from query.seed_values
        if not query.allow_search:
            return
        yield from _iter_violating_strings(query)
        if "nullable" in query.schema_pair.old and "enum" in (query.constraint or {}):
            yield None  # an enum rejects null, even in a nullable field
        node = query.schema_pair.old | query.search_bounds if query.search_bounds else query.schema_pair.old
        for value in self._builder.iter_variations(node, _get_search_paths(query), _MAX_VARIATIONS):
            if query.constraint and X_LIST_TYPE in query.constraint and len(value) > 1:
                yield _copy_with_duplicate(value, query.constraint.get(X_LIST_MAP_KEYS))
            yield value

    def _build_manifest_with_value(self, path: FieldPath, value: Any) -> JsonObject | None:
        try:
            return build_manifest(self._builder, self._root_schema, PinnedValue(path, value))
        except NoValueError:
            return None

    def _is_counterexample(
        self, validators: list[CustomKindValidator], query: CounterexampleQuery, path: FieldPath, manifest: JsonObject
    ) -> bool:
        if (old_result := validators[0].admit(manifest)).errors or old_result.unchecked:
            return False
        new_result = validators[1].admit(manifest)
        # A create drops the status without validating it, so pruned fields and errors at other paths do not count.
        if self._is_status_path(path) and validators is self._validators:
            new_result.errors = [
                error
                for error in new_result.errors
                if error.path[: len(path)] == path and error.type != UNKNOWN_FIELD_TYPE
            ]
        if new_result.errors or query.constraint or query.rule:
            return bool(new_result.errors)
        stored_values = [
            get_at_path(validator.copy_with_read_defaults(result.stored_object), path, NO_OLD_VALUE)
            for validator, result in zip(validators, (old_result, new_result), strict=True)
        ]
        return len({None if value is NO_OLD_VALUE else encode_sorted_json(value) for value in stored_values}) > 1

    def _find_update(self, query: CounterexampleQuery, path: FieldPath) -> Update | None:
        """Find two values for which only the new rule rejects the update from the first to the second."""
        old_validator, new_validator = self._status_validators if self._is_status_path(path) else self._validators
        rule_schema = _copy_with_single_rule(query.schema_pair.new, query.rule or {})
        checker = self._builder.checker
        values = islice(
            self._builder.iter_variations(query.schema_pair.old, _get_search_paths(query), _MAX_VARIATIONS),
            _MAX_UPDATE_VALUES,
        )
        for first, second in permutations(values, 2):
            if not checker.list_failing_rules(
                rule_schema, copy_with_defaults(second, rule_schema), copy_with_defaults(first, rule_schema)
            ):
                continue
            if not (before := self._build_manifest_with_value(path, first)):
                continue
            after = replace_at_path(before, path, second)
            was_allowed = not old_validator.admit(before).errors and not old_validator.admit(after, before).errors
            if was_allowed and new_validator.admit(after, before).errors:
                return Update(before, after, "status" if self._is_status_path(path) else "")
        return None


def to_example_path(schema_path: FieldPath) -> FieldPath:
    """Convert `schema_path` to the path in a counterexample, which uses the first list item and a fixed map key."""
    return tuple(_EXAMPLE_MAP_KEY if segment == EACH_VALUE else segment for segment in schema_path)


def _remove_status_subresource(served_version: ServedVersion) -> ServedVersion:
    subresources = replace(served_version.version.subresources, status=None)
    return ServedVersion(served_version.crd, replace(served_version.version, subresources=subresources))


def _iter_violating_strings(query: CounterexampleQuery) -> Iterator[str]:
    """Yield strings that match the old patterns and violate `query.constraint` or one of its allOf branches."""
    old = query.schema_pair.old
    constraint = query.constraint or {}
    # The empty string is a poor example, so try it last.
    for node in (old | {"minLength": max(old.get("minLength", 0), 1)}, old):
        for branch in (constraint, *constraint.get("allOf", ())):
            yield from (result.text for result in search_violating_strings(node, branch) if result.text is not None)


def _copy_with_single_rule(node: Schema, rule: JsonObject) -> Schema:
    return node | {X_VALIDATIONS: [rule]}


def _get_search_paths(query: CounterexampleQuery) -> ReferencedPaths:
    """Return the paths that the search for `query` should vary."""
    old = query.schema_pair.old
    extra_paths = query.extra_paths or {}
    if query.rule:
        return merge_referenced_paths(find_rule_paths(query.rule["rule"]), extra_paths) or ROOT_REFERENCE
    return (
        merge_referenced_paths(find_branch_paths(old), find_branch_paths(old | (query.constraint or {})), extra_paths)
        or ROOT_REFERENCE
    )


def _copy_with_duplicate(items: list[Any], keys: list[str] | None) -> list[Any]:
    """Return `items` with the second item equal to the first, or with the same values for `keys`."""
    first, second, *rest = items
    if keys and type(first) is dict and type(second) is dict:
        return [first, second | {key: first[key] for key in keys if key in first}, *rest]
    return [first, first, *rest]
