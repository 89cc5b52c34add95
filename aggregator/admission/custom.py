"""Admits the create or update of a custom resource, in the same order as the API server."""

import math
from typing import TYPE_CHECKING, Any

from aggregator.admission.admission_result import AdmissionResult
from aggregator.admission.decoding import apply_object_defaults, bracket_map_keys, decode_object
from aggregator.admission.metadata import check_deletion, check_root_metadata, normalize_metadata
from aggregator.admission.results import UNCHECKED_RULE
from aggregator.core.data import FieldPath, JsonObject, decode_json, encode_json
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.formats import add_format_constraints
from aggregator.kube.version import KubernetesVersion
from aggregator.schema.formats import is_known_format
from aggregator.schema.keywords import (
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
    Schema,
)
from aggregator.schema.name_formats import check_dns_subdomain, check_path_segment
from aggregator.schema.walker import walk_schema
from aggregator.validation.correlation import NO_OLD_VALUE
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.error_list import TRUNCATED_TYPE, ErrorList
from aggregator.validation.errors import NIL_FIELD, UNKNOWN_FIELD_TYPE, FieldError
from aggregator.validation.lists import check_list_types, prune_to_typed_lists
from aggregator.validation.metadata import check_embedded_resource, prune_metadata
from aggregator.validation.prepared_schema import PreparedSchema
from aggregator.validation.prune import prune_unknown_fields
from aggregator.validation.scale import check_scale
from aggregator.validation.validator import SchemaValidator

if TYPE_CHECKING:
    from aggregator.validation.rules.evaluator import RuleEvaluator

_BLOCKING_ERROR_TYPES = frozenset(("Required", "NotSupported", "TooLong", "TooMany", "TypeInvalid", TRUNCATED_TYPE))
"""Error types that prevent CEL evaluation.

All but TRUNCATED_TYPE are upstream's (apiextensions-apiserver pkg/registry/customresource/strategy.go, hasBlockingErr).
"""
_RULES_SKIPPED_ERROR = FieldError(
    (),
    "Invalid",
    "some validation rules were not checked because the object was invalid; "
    "correct the existing errors to complete validation",
    formatted_path=NIL_FIELD,
)
_NOT_STRUCTURAL_ERROR = FieldError(
    (), "UncheckedSchema", "its fields were not checked, because its CRD's schema is not structural"
)


class CustomKindValidator:
    """Validates the objects of one version of a CRD. Thread-safe."""

    def __init__(self, served_version: ServedVersion, kubernetes_version: KubernetesVersion) -> None:
        self.served_version = served_version
        self.namespaced = served_version.crd.namespaced
        version_schema = served_version.version.schema
        schema_json = version_schema.to_json_bytes() if version_schema.is_structural else b""
        has_rules = f'"{X_VALIDATIONS}":'.encode() in schema_json
        self._has_embedded_resources = f'"{X_EMBEDDED_RESOURCE}":'.encode() in schema_json
        self._schema: Schema = (version_schema.to_dict() if schema_json else None) or {X_PRESERVE_UNKNOWN_FIELDS: True}
        self._rule_evaluator = _build_rule_evaluator(version_schema.to_dict() or {}) if has_rules else None
        for node, _ in walk_schema(self._schema, include_branches=True):
            _prepare_node(node, kubernetes_version)
            if served_version.crd.preserve_unknown_fields:
                node[X_PRESERVE_UNKNOWN_FIELDS] = True
        self._root_schema = PreparedSchema(self._schema)
        self._resource_schema = PreparedSchema(self._schema | {X_EMBEDDED_RESOURCE: True})
        self._typed_lists = prune_to_typed_lists(self._schema)
        self._validator = SchemaValidator(work_budget=math.inf, cache_scalars=True)

    def admit(
        self, manifest: JsonObject, old_manifest: JsonObject | None = None, *, in_place: bool = False
    ) -> AdmissionResult:
        """Validate `manifest` as a strict create, or as an update of the object created from `old_manifest`.

        With `in_place`, `manifest` is mutated into the stored object, which saves a copy. Mirrors
        apiextensions-apiserver pkg/registry/customresource/strategy.go, Validate and ValidateUpdate.
        """
        deletion_errors = list(check_deletion(manifest, old_manifest)) if old_manifest else []
        result = self._decode_manifest(manifest if in_place else decode_json(encode_json(manifest)))
        new, errors = result.stored_object, result.errors
        if self.served_version.version.has_status:
            new.pop("status", None)
        old = NO_OLD_VALUE
        if old_manifest:
            old = self._decode_manifest(
                decode_json(encode_json(old_manifest)) | {"apiVersion": self.served_version.api_version}
            ).stored_object
            self._copy_preserved_fields(old, new)
            errors += check_root_metadata(new, check_path_segment)
            errors += deletion_errors
        else:
            errors += check_root_metadata(new, check_dns_subdomain)
        errors += self._validator.validate(new, self._root_schema, old=old)
        if scale := self.served_version.version.subresources.scale:
            errors += check_scale(
                new, (scale.spec_replicas_path, scale.status_replicas_path), scale.label_selector_path
            )
        if self._has_embedded_resources:
            errors += self._check_embedded_resources(new, old)
        # List types are ratcheted: they are not checked if the old object already has duplicates.
        if old is NO_OLD_VALUE or not any(check_list_types(old, self._typed_lists)):
            duplicates = check_list_types(new, self._typed_lists)
            errors += (bracket_map_keys(duplicate, self._schema, duplicate.path) for duplicate in duplicates)
        if self._rule_evaluator:
            self._evaluate_rules(self._rule_evaluator, result, old)
        if not self.served_version.version.schema.is_usable:
            result.unchecked.append(_NOT_STRUCTURAL_ERROR)
        if self.served_version.version.deprecated:
            result.warnings.append(FieldError(("apiVersion",), "Deprecated", self.served_version.deprecation_warning))
        return result

    def copy_with_read_defaults(self, stored_object: JsonObject) -> JsonObject:
        """Return `stored_object` as a read returns it, including the default of a status that the create dropped."""
        defaulted: JsonObject = copy_with_defaults(stored_object, self._resource_schema)
        return defaulted

    def apply_read_defaults(self, stored_object: JsonObject) -> list[FieldError]:
        """Apply the read defaults to `stored_object` in place. Return an error if they exceed MAX_DEFAULTS_BYTES."""
        return apply_object_defaults(stored_object, self._resource_schema)

    def _decode_manifest(self, manifest: JsonObject) -> AdmissionResult:
        result = decode_object(manifest, self._resource_schema)
        normalize_metadata(result.stored_object, namespaced=self.namespaced)
        return result

    def _copy_preserved_fields(self, old: JsonObject, new: JsonObject) -> None:
        """Copy the fields that an update preserves from `old` to `new`."""
        if self.served_version.version.has_status and "status" in old:
            new["status"] = old["status"]
        if type(new["metadata"]) is dict and type(old["metadata"]) is dict:
            # No schema declares resourceVersion, so errors at the root are never ratcheted.
            new["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"] = "1"

    def _check_embedded_resources(self, new: JsonObject, old: Any) -> list[FieldError]:
        """Validate the embedded resources of `new`, then prune their empty metadata fields, which CEL does not see."""
        errors = ErrorList()

        def normalize_resource(resource: JsonObject, path: FieldPath) -> None:
            if path and "metadata" in resource:
                resource["metadata"] = prune_metadata(resource["metadata"])

        def check_resource(resource: JsonObject, path: FieldPath) -> None:
            if path and not errors.is_truncated:
                resource_errors = check_embedded_resource(resource, path)
                errors.extend(bracket_map_keys(error, self._schema, path) for error in resource_errors)
            normalize_resource(resource, path)

        prune_unknown_fields(new, self._resource_schema, visit_resource=check_resource)
        prune_unknown_fields(old, self._resource_schema, visit_resource=normalize_resource)
        return errors

    def _evaluate_rules(self, evaluator: RuleEvaluator, result: AdmissionResult, old: Any) -> None:
        pruned_ancestors: set[FieldPath] = set()
        for error in result.errors:
            if error.type in _BLOCKING_ERROR_TYPES:
                result.errors.append(_RULES_SKIPPED_ERROR)
                return
            if error.type == UNKNOWN_FIELD_TYPE and error.path[0] != "metadata":
                pruned_ancestors.update(error.path[:length] for length in range(len(error.path)))
        rule_result = evaluator.evaluate(result.stored_object, old)
        for error in rule_result.errors:
            # A rule may fail only because a misspelled field was pruned, in which case its error is misleading.
            # The rule's `fieldPath` may have added the last segment of the error's path.
            if error.type == TRUNCATED_TYPE or error.path[:-1] not in pruned_ancestors:
                result.errors.append(error)
        result.warnings += rule_result.warnings
        for rule in rule_result.unchecked:
            result.unchecked.append(
                rule
                if rule.type == TRUNCATED_TYPE
                else FieldError(rule.path, UNCHECKED_RULE, rule.detail, None, rule.field)
            )


def _build_rule_evaluator(schema: Schema) -> RuleEvaluator:
    # Imported lazily: the import takes 25 ms, and `serve` and `export` do not need it.
    from aggregator.validation.rules.evaluator import RuleEvaluator

    return RuleEvaluator(schema)


def _prepare_node(node: Schema, kubernetes_version: KubernetesVersion) -> None:
    """Drop a format that `kubernetes_version` ignores from `node`, and expand int-or-string into its two types.

    Mirrors apiextensions-apiserver pkg/apiserver/validation/formats.go, StripUnsupportedFormatsPostProcessorForVersion.
    """
    add_format_constraints(node, kubernetes_version)
    format_name = node.get("format", "")
    is_unsupported = format_name.startswith("k8s") and not kubernetes_version.enforces_name_formats
    if node.get("type", "string") != "string" or is_unsupported or not is_known_format(format_name):
        node.pop("format", None)
    if node.get(X_INT_OR_STRING):
        node["type"] = ["integer", "string"]
