"""Validate the fields of a v1 CRD other than its schemas."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Code, Diagnostic, build_inadmissible, build_not_supported
from aggregator.kube.crd.rules.ca_bundle import CA_BUNDLE_PATH, has_invalid_ca_bundle
from aggregator.kube.crd.spec import (
    Conversion,
    CrdSpec,
    PrinterColumn,
    ScaleSubresource,
    Version,
    WebhookClientConfig,
    WebhookService,
)
from aggregator.schema import name_patterns
from aggregator.schema.formats import split_url
from aggregator.schema.json_paths import find_field_schema
from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS, Schema
from aggregator.validation.errors import FieldError
from aggregator.validation.metadata import check_metadata, parse_metadata

_COLUMN_TYPES = ("boolean", "date", "integer", "number", "string")
_COLUMN_FORMATS = ("byte", "date", "date-time", "double", "float", "int32", "int64", "password")
_MAX_WARNING_BYTES = 256
_APPROVAL_ANNOTATION = "api-approved.kubernetes.io"
_MAX_SELECTABLE_FIELDS = 8


def check_spec(spec: CrdSpec, metadata: Any) -> Iterator[Diagnostic]:
    """Check a CRD's metadata, versions and conversion.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    validateCustomResourceDefinitionSpec and validateAPIApproval).
    """
    yield from _check_crd_metadata(metadata, spec.group, ("metadata",))
    if spec.preserve_unknown_fields:
        hint = f"Remove it, and write {X_PRESERVE_UNKNOWN_FIELDS}: true in the schemas."
        yield build_inadmissible(("spec", "preserveUnknownFields"), "cannot be true in a new CRD", hint=hint)
    for index, version in enumerate(spec.versions):
        yield from _check_version(version, ("spec", "versions", index))
    yield from _check_conversion(spec.conversion, ("spec", "conversion"))


def _check_crd_metadata(raw_metadata: Any, group: str, path: FieldPath) -> Iterator[Diagnostic]:
    metadata = parse_metadata(raw_metadata or {}, path)
    if isinstance(metadata, FieldError):
        yield metadata.to_diagnostic()
        return
    yield from (error.to_diagnostic() for error in check_metadata(metadata, path))
    if len(metadata.name or "") > 253:
        yield build_inadmissible((*path, "name"), "is longer than 253 characters")
    if metadata.generate_name not in (None, "", metadata.name):
        yield build_inadmissible((*path, "generateName"), "a CRD's name cannot be generated", hint="Remove it.")
    if f".{group}".endswith((".k8s.io", ".kubernetes.io")):
        approval = str((metadata.annotations or {}).get(_APPROVAL_ANNOTATION) or "")
        url = split_url(approval)
        if not approval.startswith("unapproved") and not (url and url.scheme and url.netloc):
            message = "a group under k8s.io or kubernetes.io needs this annotation to record its API review"
            hint = 'Set it to the URL of the review, or to a string that starts with "unapproved".'
            yield build_inadmissible(
                (*path, "annotations", _APPROVAL_ANNOTATION), message, "Invalid" if approval else "Required", hint
            )


def _check_version(version: Version, path: FieldPath) -> Iterator[Diagnostic]:
    if (warning := version.deprecation_warning) is not None:
        if not version.deprecated:
            yield build_inadmissible((*path, "deprecationWarning"), "needs deprecated: true beside it")
        elif not warning.isprintable() or not 0 < len(warning.encode()) <= _MAX_WARNING_BYTES:
            yield build_inadmissible(
                (*path, "deprecationWarning"), f"must be one line of 1 to {_MAX_WARNING_BYTES} printable bytes"
            )
    if version.subresources.scale:
        yield from _check_scale(version.subresources.scale, (*path, "subresources", "scale"))
    for index, column in enumerate(version.additional_printer_columns):
        yield from _check_printer_column(column, (*path, "additionalPrinterColumns", index))


def _check_scale(scale: ScaleSubresource, path: FieldPath) -> Iterator[Diagnostic]:
    yield from _check_json_path(scale.spec_replicas_path, (*path, "specReplicasPath"), ".spec.")
    yield from _check_json_path(scale.status_replicas_path, (*path, "statusReplicasPath"), ".status.")
    if scale.label_selector_path:
        yield from _check_json_path(scale.label_selector_path, (*path, "labelSelectorPath"), ".spec.", ".status.")


def _check_printer_column(column: PrinterColumn, path: FieldPath) -> Iterator[Diagnostic]:
    if not column.name:
        yield build_inadmissible((*path, "name"), "is required", "Required")
    if column.type not in _COLUMN_TYPES:
        yield build_not_supported((*path, "type"), column.type or None, _COLUMN_TYPES)
    if column.format and column.format not in _COLUMN_FORMATS:
        yield build_not_supported((*path, "format"), column.format, _COLUMN_FORMATS)
    yield from _check_json_path(column.json_path, (*path, "jsonPath"), ".")


def _check_json_path(json_path: str, path: FieldPath, *prefixes: str) -> Iterator[Diagnostic]:
    if not json_path.startswith(prefixes):
        message = f"must be a JSON path that starts with {' or '.join(map(repr, prefixes))}"
        yield build_inadmissible(path, message, "Invalid" if json_path else "Required")


def _check_conversion(conversion: Conversion, path: FieldPath) -> Iterator[Diagnostic]:
    if conversion.strategy not in ("None", "Webhook"):
        yield build_not_supported((*path, "strategy"), conversion.strategy or None, ("None", "Webhook"))
    webhook = conversion.webhook
    path = (*path, "webhook")
    if conversion.strategy == "Webhook":
        yield from _check_client_config(webhook.client_config or WebhookClientConfig(), (*path, "clientConfig"))
        if has_invalid_ca_bundle(conversion):
            message = "holds no PEM certificate, so the CRD is created but never Established (InvalidCABundle)"
            yield Diagnostic(Code.INVALID_CA_BUNDLE, message, CA_BUNDLE_PATH)
        yield from _check_review_versions(webhook.conversion_review_versions, (*path, "conversionReviewVersions"))
    elif webhook.client_config or webhook.conversion_review_versions:
        yield build_inadmissible(path, "needs strategy: Webhook beside it", "Forbidden")


def _check_review_versions(versions: tuple[str, ...], path: FieldPath) -> Iterator[Diagnostic]:
    if "v1" not in versions and "v1beta1" not in versions:
        yield build_inadmissible(path, "must list v1 or v1beta1", "Invalid" if versions else "Required")
    if len(set(versions)) < len(versions):
        yield build_inadmissible(path, "lists a version twice")
    for index, version in enumerate(versions):
        if not name_patterns.DNS_1035_LABEL_REGEX.fullmatch(version):
            yield build_inadmissible((*path, index), "is not the name of a version")


def _check_client_config(config: WebhookClientConfig, path: FieldPath) -> Iterator[Diagnostic]:
    if (config.url is None) == (config.service is None):
        yield build_inadmissible(path, "needs a url or a service, and not both", "Required")
    elif config.service:
        yield from _check_service(config.service, (*path, "service"))
    else:
        url = split_url(config.url or "")
        if not url or url.scheme != "https" or not url.netloc or "@" in url.netloc or url.query or url.fragment:
            yield build_inadmissible((*path, "url"), "must be an https URL with a host, and no user, query or fragment")
    try:
        base64.b64decode(config.ca_bundle.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        yield build_inadmissible(
            (*path, "caBundle"), "is not base64", hint="Encode it, or leave it out for a CA injector to fill."
        )


def _check_service(service: WebhookService, path: FieldPath) -> Iterator[Diagnostic]:
    for key, value in (("name", service.name), ("namespace", service.namespace)):
        if not value:
            yield build_inadmissible((*path, key), "is required", "Required")
    if not 0 < service.port <= 65535:
        yield build_inadmissible((*path, "port"), "must be from 1 to 65535")
    if service.path and service.path != "/":
        first_segment, *segments = service.path.removesuffix("/").split("/")
        if first_segment or not all(map(name_patterns.SUBDOMAIN_REGEX.fullmatch, segments)):
            message = "must start with a slash, and have only lower-case letters, digits, - and . between slashes"
            yield build_inadmissible((*path, "path"), message)


def check_selectable_fields(root: Schema, json_paths: Sequence[str], path: FieldPath) -> Iterator[Diagnostic]:
    """Check that `json_paths` are within the count limit, are unique, and refer to scalar fields of `root`.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    ValidateCustomResourceSelectableFields).
    """
    seen: set[str] = set()
    for index, json_path in enumerate(json_paths):
        field_path = (*path, index, "jsonPath")
        field = find_field_schema(root, json_path, allow_brackets=False)
        if field is None:
            yield build_inadmissible(field_path, "must lead, by dots alone, to a field that the schema declares")
        elif f"{json_path}.".startswith(".metadata."):
            yield build_inadmissible(field_path, "cannot lead into metadata")
        elif field.get("type") not in ("string", "integer", "boolean"):
            yield build_inadmissible(field_path, "must lead to a string, an integer or a boolean")
        elif json_path in seen:
            yield build_inadmissible(field_path, "is listed twice", "Duplicate")
        seen.add(json_path)
    if len(seen) > _MAX_SELECTABLE_FIELDS:
        yield build_inadmissible(path, f"a version can have at most {_MAX_SELECTABLE_FIELDS}")
