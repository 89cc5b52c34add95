"""The write verbs of the CustomResourceDefinition API, which require a registry."""

from collections.abc import Callable, Iterator
from typing import Any

from flask import Response, request

from aggregator.core.status import StatusError
from aggregator.kube.conventions import APPLY_PATCH
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.kube.crd.model import CRD_OF_CRDS
from aggregator.registry import patches
from aggregator.registry.records import StoredRecord
from aggregator.registry.server_side_apply import ApplyRequest
from aggregator.registry.size_limits import check_write_size
from aggregator.registry.store import RegistryStore, WriteResult
from aggregator.server.context import get_current_snapshot, get_server_context
from aggregator.server.routes import request_parsing
from aggregator.server.routes.crds import parameters
from aggregator.server.routes.crds.access import (
    authorize_write,
    is_only_in_file,
    reject_browser_request,
    reject_file_crd_write,
    require_crd_permission,
    require_registry,
)
from aggregator.server.routes.crds.responses import ResponseEncoder, build_list_response, build_object_response
from aggregator.server.routes.warning_headers import add_warnings

_PATCH_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "application/json-patch+json": patches.apply_json_patch,
    "application/merge-patch+json": patches.apply_merge_patch,
    "application/strategic-merge-patch+json": patches.apply_strategic_merge_patch,
}
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_TYPE_META = {"apiVersion": CRD_V1, "kind": CRD_KIND}
"""Typed clients may omit these fields, since the URL implies them."""


def handle_write(name: str = "", subresource: str = "") -> Response:
    """Handle a write to the collection, to one CRD, or to its status."""
    require_registry()
    reject_browser_request()
    verb = "deletecollection" if request.method == "DELETE" and not name else _VERBS[request.method]
    store = authorize_write(verb, name, subresource)
    return request_parsing.run_exclusively(lambda: _dispatch_write(store, verb, name, subresource))


def _dispatch_write(store: RegistryStore, verb: str, name: str, subresource: str) -> Response:
    if verb == "deletecollection":
        return _delete_collection(store)
    encoder = ResponseEncoder()
    if verb == "create":
        return _build_write_response(
            store.create(_TYPE_META | request_parsing.parse_manifest(), parameters.parse_write_options()), encoder
        )
    if verb == "delete":
        return _build_write_response(_delete_crd(store, name), encoder)
    return _build_write_response((_update_crd if verb == "update" else _patch_crd)(store, name, subresource), encoder)


def _update_crd(store: RegistryStore, name: str, subresource: str) -> WriteResult:
    manifest = _TYPE_META | request_parsing.parse_manifest()
    reject_file_crd_write(name)
    return store.update(name, lambda _: manifest, parameters.parse_write_options(subresource))


def _patch_crd(store: RegistryStore, name: str, subresource: str) -> WriteResult:
    options = parameters.parse_write_options(subresource)
    if request.mimetype == APPLY_PATCH:
        apply_request = ApplyRequest(
            request_parsing.require_object(request_parsing.parse_body()),
            parameters.parse_field_manager(),
            request_parsing.parse_bool_parameter("force"),
        )
        check_write_size(apply_request.manifest)
        if is_new := not subresource and not store.journal.get_stored(name):
            require_crd_permission("create", name)
        return store.apply(name, apply_request, options, allow_create=is_new)
    if request.mimetype not in _PATCH_FUNCTIONS:
        raise request_parsing.build_media_type_error(*_PATCH_FUNCTIONS, APPLY_PATCH)
    apply_patch = _PATCH_FUNCTIONS[request.mimetype]
    patch = request_parsing.parse_body()
    check_write_size(patch)
    if is_only_in_file(name) and not subresource and (last_applied := parameters.extract_last_applied(patch)):
        # `kubectl apply` patches a CRD that it can get. Without the file, it would have sent a create.
        require_crd_permission("create", name)
        return store.create(last_applied, options, name)
    reject_file_crd_write(name)
    return store.update(name, lambda current: apply_patch(current, patch), options)


def _delete_crd(store: RegistryStore, name: str) -> WriteResult:
    delete_options = parameters.parse_delete_options()
    reject_file_crd_write(name)
    return store.delete(
        name, delete_options.preconditions or {}, parameters.parse_write_options(dry_run=delete_options.dry_run)
    )


def _delete_collection(store: RegistryStore) -> Response:
    delete_options = parameters.parse_delete_options()
    encoder = ResponseEncoder()
    options = parameters.parse_write_options(dry_run=delete_options.dry_run)
    deleted_records = []
    for record in store.journal.list_stored(parameters.parse_selector()):
        try:
            deleted_records.append(store.delete(record.name, delete_options.preconditions or {}, options).record)
        except StatusError as error:
            if error.code != 404:  # a concurrent request deleted it
                raise
    return build_list_response(encoder.encode_list(deleted_records, store.journal.revision))


def _build_write_response(result: WriteResult, encoder: ResponseEncoder) -> Response:
    response = build_object_response(encoder.encode_object(result.record), 201 if result.is_created else 200)
    warnings = list(result.unknown_field_warnings) if request_parsing.parse_field_validation() == "Warn" else []
    may_be_overridden = len(get_server_context().updater.sources) > 1 or result.record.name == CRD_OF_CRDS
    if may_be_overridden and request.method != "DELETE":
        warnings += _iter_publication_warnings(result.record)
    add_warnings(response, warnings)
    return response


def _iter_publication_warnings(record: StoredRecord) -> Iterator[str]:
    """Yield a warning for each conflict with another source that prevents `record` from being published."""
    (crd,) = record.load_result.crds
    if group := get_current_snapshot().groups.get(crd.group):
        yield from (
            f"not published: {diagnostic.message}"
            for diagnostic in group.diagnostics
            if diagnostic.source == crd.origin.name
        )
        origins = {
            served_version.crd.origin
            for served_version in group.iter_served_versions()
            if served_version.crd.name == crd.name
        }
        yield from (f"not published: {origin.name} overrides it" for origin in origins if origin.type == "file")
