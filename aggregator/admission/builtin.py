"""Validates objects of a built-in kind against its schema. Validation that exists only in Go code is not covered."""

import math
from collections.abc import Iterator
from typing import Any

from aggregator.admission.admission_result import AdmissionResult
from aggregator.admission.decoding import decode_object
from aggregator.admission.metadata import check_root_metadata, normalize_metadata
from aggregator.core.data import FieldPath, JsonObject, decode_json, encode_json
from aggregator.kube.builtins import BuiltinApi
from aggregator.kube.definitions import BASE64_PATTERN, QUANTITY_PATTERN, X_GO_TYPE, BuiltinDefinitions
from aggregator.schema import name_formats
from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, Schema
from aggregator.validation import metadata
from aggregator.validation.errors import FieldError
from aggregator.validation.prepared_schema import PreparedSchema
from aggregator.validation.validator import SchemaValidator

_SUBDOMAIN_NAME_KINDS = (
    "ConfigMap",
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Endpoints",
    "HorizontalPodAutoscaler",
    "Ingress",
    "Job",
    "LimitRange",
    "NetworkPolicy",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "ReplicaSet",
    "ResourceQuota",
    "Secret",
    "ServiceAccount",
    "StorageClass",
)
_NAME_VALIDATORS = dict.fromkeys(_SUBDOMAIN_NAME_KINDS, name_formats.check_dns_subdomain) | {
    "Namespace": name_formats.check_dns_label,
    "Service": name_formats.check_dns_1035_label,
    "StatefulSet": name_formats.check_dns_label,
}
_REDACTED_VALUE = "(hidden)"
_VALIDATOR = SchemaValidator(work_budget=math.inf)


class BuiltinKindValidator:
    """Validates the objects of one built-in kind. Thread-safe."""

    def __init__(self, api: BuiltinApi, kind: str) -> None:
        resource = next(entry for entry in api.resources if entry["kind"] == kind and "/" not in entry["name"])
        self.namespaced = bool(resource.get("namespaced"))
        self._is_secret = (api.group, kind) == ("", "Secret")
        is_kubernetes = "." not in api.group or api.group.endswith(".k8s.io")
        name_validator = (
            _NAME_VALIDATORS.get(kind, name_formats.check_path_segment)
            if is_kubernetes
            else name_formats.check_path_segment
        )
        # A create-only resource, such as TokenReview, is never stored and needs no name.
        self._name_validator = None if resource.get("verbs") == ["create"] else name_validator
        self._schema = BuiltinDefinitions(api).build_resolved_schema(kind)
        self._schema.get("properties", {}).pop("metadata", None)
        self._root_schema = PreparedSchema(self._schema)
        self._resource_schema = PreparedSchema(self._schema | {X_EMBEDDED_RESOURCE: True})

    def admit(
        self, manifest: JsonObject, old_manifest: JsonObject | None = None, *, in_place: bool = False
    ) -> AdmissionResult:
        """Validate `manifest` as a strict create. `old_manifest` is ignored: built-in schemas have no update rules."""
        result = decode_object(manifest if in_place else decode_json(encode_json(manifest)), self._resource_schema)
        normalize_metadata(result.stored_object, namespaced=self.namespaced)
        result.errors += check_root_metadata(result.stored_object, self._name_validator)
        result.errors += map(_describe_pattern_error, _VALIDATOR.validate(result.stored_object, self._root_schema))
        result.errors += _check_pod_templates(result.stored_object, self._schema, ())
        if self._is_secret:
            result.errors[:] = map(_redact_value, result.errors)
        return result


def _check_pod_templates(value: Any, node: Schema, path: FieldPath) -> Iterator[FieldError]:
    """Check the labels and annotations of each PodTemplateSpec in `value`."""
    if type(value) is not dict:
        return
    if node.get(X_GO_TYPE) == "io.k8s.api.core.v1.PodTemplateSpec" and type(value.get("metadata")) is dict:
        template_metadata = {key: value["metadata"].get(key) for key in ("labels", "annotations")}
        object_meta = metadata.parse_metadata(template_metadata, path)
        if isinstance(object_meta, metadata.ValidatedObjectMeta):
            # Values of the wrong type have been reported already.
            yield from (
                error for error in metadata.check_metadata(object_meta, (*path, "metadata")) if type(error.value) is str
            )
    else:
        for name in value.keys() & node.get("properties", {}).keys():
            yield from _check_pod_templates(value[name], node["properties"][name], (*path, name))


def _describe_pattern_error(error: FieldError) -> FieldError:
    """Replace the quantity or base64 pattern in `error.detail` with a description of the format."""
    if QUANTITY_PATTERN in error.detail:
        return error._replace(detail="must be a quantity, such as 2, 500m, 1Gi or 1G")
    if BASE64_PATTERN in error.detail:
        return error._replace(detail="must be base64")
    return error


def _redact_value(error: FieldError) -> FieldError:
    is_safe_to_print = error.type == "TypeInvalid" or error.path[:2] in (
        ("metadata", "name"),
        ("metadata", "namespace"),
    )
    return error if is_safe_to_print else error._replace(value=_REDACTED_VALUE)
