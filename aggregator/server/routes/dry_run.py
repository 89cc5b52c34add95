"""Serves `kubectl create --dry-run=server` and `kubectl apply --dry-run=server`. Nothing is stored."""

import re
import uuid
from functools import lru_cache

from flask import Flask, Response, request

from aggregator.admission.custom import CustomKindValidator
from aggregator.admission.kind_registry import KindRegistry, KindValidator
from aggregator.admission.metadata import get_metadata
from aggregator.admission.results import UNCHECKED_RULE
from aggregator.catalog.snapshot import Snapshot
from aggregator.core.cel_engine import require_cel_engine
from aggregator.core.data import JSON_MEDIA_TYPE, JsonObject, encode_json
from aggregator.core.status import NOT_FOUND_MESSAGE, StatusError, build_invalid_error
from aggregator.kube.conventions import APPLY_PATCH, format_timestamp
from aggregator.kube.crd.model import build_api_path, build_api_version
from aggregator.server.context import get_current_snapshot
from aggregator.server.routes import request_parsing
from aggregator.server.routes.warning_headers import add_warnings
from aggregator.validation.error_list import TRUNCATION_MARKER
from aggregator.validation.errors import UNKNOWN_FIELD_TYPE, FieldError

_RESOURCE_PATH_PATTERN = re.compile(r"(?:namespaces/(?P<namespace>[^/]+)/)?(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?")
_PROTOBUF_MEDIA_TYPE = "application/vnd.kubernetes.protobuf"
_PROTOBUF_UNSUPPORTED_MESSAGE = (
    "this server reads objects as JSON or YAML, and this one came as protobuf. Run the command with "
    "--dry-run=client --output=yaml, and pipe that into kubectl create --dry-run=server --filename=-"
)
_MAX_CAUSE_COUNT = 100


def add_routes(app: Flask) -> None:
    """Add the resource routes to `app`."""
    for route in ("/api/<version>/<path:rest>", "/apis/<group>/<version>/<path:rest>"):
        app.add_url_rule(route, "dry_run", _handle_request, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])


def _handle_request(version: str, rest: str, group: str = "") -> Response:
    target = _RESOURCE_PATH_PATTERN.fullmatch(rest)
    # `kubectl apply` gets the object first, and creates it after a 404.
    if request.method in ("GET", "HEAD") or not target:
        raise StatusError(404, NOT_FOUND_MESSAGE)
    snapshot = get_current_snapshot()
    kind = _find_kind(snapshot, group, version, target["plural"])
    validator = _get_kind_registry(snapshot).find_validator(build_api_version(group, version), kind)
    if not validator or validator.namespaced != bool(target["namespace"]):
        raise StatusError(404, NOT_FOUND_MESSAGE)
    is_apply = request.method == "PATCH" and request.mimetype == APPLY_PATCH and target["name"]
    is_create = request.method == "POST" and not target["name"]
    if not request_parsing.is_dry_run() or not (is_create or is_apply):
        message = "this server stores no objects: it supports only a create or an apply with --dry-run=server"
        raise StatusError(405, message)
    if request.mimetype == _PROTOBUF_MEDIA_TYPE:
        raise StatusError(415, _PROTOBUF_UNSUPPORTED_MESSAGE)
    type_fields = {"apiVersion": build_api_version(group, version), "kind": kind}
    metadata_fields = {key: target[key] for key in ("namespace", "name") if target[key]}
    return request_parsing.run_exclusively(
        lambda: _admit_manifest(validator, _read_manifest(type_fields, metadata_fields), group)
    )


def _read_manifest(type_fields: dict[str, str], metadata_fields: dict[str, str]) -> JsonObject:
    """Read the object in the request body, and add the fields that the URL determines."""
    body = (
        request_parsing.require_object(request_parsing.parse_body())
        if request.method == "PATCH"
        else request_parsing.parse_manifest()
    )
    manifest = _merge_url_fields(body, type_fields, "")
    if type(metadata := manifest.get("metadata") or {}) is dict:
        manifest["metadata"] = _merge_url_fields(metadata, metadata_fields, "metadata.")
    return manifest


def _find_kind(snapshot: Snapshot, group: str, version: str, plural: str) -> str:
    path = build_api_path(group, version)
    if api := snapshot.builtins.apis.get(path):
        return str(next((resource["kind"] for resource in api.resources if resource["name"] == plural), ""))
    served_versions = snapshot.group_versions[path].served_versions if path in snapshot.group_versions else ()
    return next(
        (served_version.kind for served_version in served_versions if served_version.crd.names.plural == plural), ""
    )


@lru_cache(maxsize=1)
def _get_kind_registry(snapshot: Snapshot) -> KindRegistry:
    return KindRegistry.from_snapshot(snapshot)


def _merge_url_fields(fields: JsonObject, url_fields: dict[str, str], prefix: str) -> JsonObject:
    """Return `fields` merged with `url_fields`. Raises StatusError if they have different values for a key."""
    for key, value in url_fields.items():
        if fields.get(key) not in (None, "", value):
            raise StatusError(400, f"{prefix}{key} must be {value!r}, as in the URL")
    return fields | url_fields


def _admit_manifest(validator: KindValidator, manifest: JsonObject, group: str) -> Response:
    result = validator.admit(manifest, in_place=True)
    unknown_field_errors = [error for error in result.errors if error.type == UNKNOWN_FIELD_TYPE]
    if unknown_field_errors and request_parsing.parse_field_validation() == "Strict":
        messages = (error.message for error in _truncate_causes(unknown_field_errors))
        raise StatusError(400, f"strict decoding error: {', '.join(messages)}")
    if unknown_field_errors:
        result = validator.admit(result.stored_object, in_place=True)
    if any(error.type == UNCHECKED_RULE for error in result.unchecked):
        require_cel_engine()
    # An unchecked rule also rejects the object.
    causes = [*result.errors, *result.unchecked]
    if not causes and isinstance(validator, CustomKindValidator):
        causes = validator.apply_read_defaults(result.stored_object)
    if causes:
        raise _to_status_error(result.stored_object, _truncate_causes(causes), group)
    result.stored_object["metadata"] |= {
        "uid": str(uuid.uuid4()),
        "generation": 1,
        "creationTimestamp": format_timestamp(),
    }
    response = Response(
        encode_json(result.stored_object), 201, {"Cache-Control": "no-store"}, content_type=JSON_MEDIA_TYPE
    )
    warnings = (
        [*unknown_field_errors, *result.warnings]
        if request_parsing.parse_field_validation() == "Warn"
        else result.warnings
    )
    add_warnings(response, map(_format_field_error, warnings))
    return response


def _truncate_causes(errors: list[FieldError]) -> list[FieldError]:
    return errors if len(errors) <= _MAX_CAUSE_COUNT else [*errors[:_MAX_CAUSE_COUNT], TRUNCATION_MARKER]


def _to_status_error(manifest: JsonObject, errors: list[FieldError], group: str) -> StatusError:
    name = str(get_metadata(manifest).get("name", ""))
    summary = ", ".join(map(_format_field_error, errors))
    causes = [(error.reason, error.message, error.field) for error in errors]
    return build_invalid_error(group, manifest["kind"], name, f"[{summary}]" if len(errors) > 1 else summary, causes)


def _format_field_error(error: FieldError) -> str:
    return error.message if error.type in ("Deprecated", UNKNOWN_FIELD_TYPE) else f"{error.field}: {error.message}"
