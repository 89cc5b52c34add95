"""Parses the request parameters that only the CRD API has."""

from typing import Any

import msgspec
from flask import request

from aggregator.core.data import JsonObject
from aggregator.core.nesting import decode_bounded
from aggregator.core.status import StatusError
from aggregator.kube.conventions import LAST_APPLIED_ANNOTATION
from aggregator.registry.patches import apply_merge_patch
from aggregator.registry.selectors import Selector
from aggregator.registry.store import WriteOptions
from aggregator.server.routes.request_parsing import is_dry_run, parse_body, parse_field_validation, require_object

_MAX_FIELD_MANAGER_LENGTH = 128


class DeleteOptions(msgspec.Struct, rename="camel"):
    """The supported fields of the body of a delete request."""

    dry_run: list[str] | None = None
    preconditions: dict[str, str | None] | None = None


def extract_last_applied(patch: Any) -> JsonObject | None:
    """Return the last-applied manifest in a `patch` from client-side `kubectl apply`, or None for other patches."""
    try:
        annotation = patch["metadata"]["annotations"][LAST_APPLIED_ANNOTATION]
        manifest: JsonObject = apply_merge_patch(
            require_object(decode_bounded(annotation.encode())),
            {"metadata": {"annotations": {LAST_APPLIED_ANNOTATION: annotation}}},
        )
    except KeyError, TypeError, AttributeError, msgspec.DecodeError:
        return None
    return manifest


def parse_delete_options() -> DeleteOptions:
    """Parse the body of a delete request."""
    try:
        return msgspec.convert(parse_body() or {}, DeleteOptions)
    except msgspec.ValidationError as error:
        raise StatusError(400, f"the body must be DeleteOptions: {error}") from None


def parse_write_options(subresource: str = "", dry_run: list[str] | None = None) -> WriteOptions:
    """Parse the options of a write. `dry_run` has the values from DeleteOptions."""
    return WriteOptions(is_dry_run(dry_run or ()), parse_field_validation() == "Strict", bool(subresource))


def parse_field_manager() -> str:
    """Parse the fieldManager parameter, which server-side apply requires.

    The length limit mirrors kube-apiserver (apimachinery pkg/apis/meta/v1/validation/validation.go,
    ValidateFieldManager).
    """
    if not 0 < len(manager := request.args.get("fieldManager", "")) <= _MAX_FIELD_MANAGER_LENGTH:
        raise StatusError(
            422, f"server-side apply needs a fieldManager of up to {_MAX_FIELD_MANAGER_LENGTH} characters"
        )
    return manager


def parse_selector() -> Selector:
    """Parse the fieldSelector and labelSelector parameters."""
    return Selector.parse(request.args.get("fieldSelector", ""), request.args.get("labelSelector", ""))
