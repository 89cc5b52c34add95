"""Converts a submitted CRD to the form that the API server stores, so that equivalent CRDs have equal bytes."""

import math
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, cast

from aggregator.core.cel_engine import require_cel_engine
from aggregator.core.data import FieldPath, JsonObject, decode_json, encode_json
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.status import StatusError
from aggregator.kube.crd.admission import check_crd_admission, check_crd_rules, list_status_causes
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.kube.crd.model import Crd, LoadResult, Origin
from aggregator.kube.crd.parse import is_reported_by_api_server, parse_crd
from aggregator.kube.types import load_bundled_types
from aggregator.registry.crd_api import build_crd_api_schema
from aggregator.schema.keywords import Schema
from aggregator.schema.walker import edit_schema_in_place
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.prepared_schema import PreparedSchema
from aggregator.validation.prune import prune_unknown_fields
from aggregator.validation.validator import SchemaValidator


class Submission(NamedTuple):
    """A CRD in its stored form, with its diagnostics."""

    manifest: JsonObject
    """Always has `metadata`, `spec.names` and `spec.versions`. Every field has the correct type."""
    load_result: LoadResult
    """Contains no CRD if the manifest is invalid."""
    status_causes: list[Diagnostic]
    unknown_fields: list[FieldPath]
    """The pruned fields that the API server would report as unknown."""


def parse_submission(
    submitted: Any, file: str, *, is_stored: bool = False, previous: LoadResult | None = None
) -> Submission:
    """Parse the CRD `submitted`, and run the admission checks unless `is_stored`.

    CEL rules are not recompiled in schemas that `previous` has, which an older version may have admitted.
    Raises StatusError if `submitted` is not a CRD, or a field outside its schemas has the wrong type.
    """
    if type(submitted) is not dict or (submitted.get("apiVersion"), submitted.get("kind")) != (CRD_V1, CRD_KIND):
        raise StatusError(400, f"the registry holds only objects of apiVersion {CRD_V1} and kind {CRD_KIND}")
    schema = _get_manifest_schema()
    pruned = prune_unknown_fields(submitted, schema)
    manifest = copy_with_defaults(pruned.value, schema)
    for error in SchemaValidator(work_budget=math.inf).validate(manifest, schema, ()):
        if error.type == "TypeInvalid":
            raise StatusError(400, error.detail)
    manifest = {"metadata": {}, "spec": {}} | _omit_empty_fields(manifest, schema.schema)
    _add_defaults(manifest["spec"])
    parsed = parse_crd(manifest, Origin("registry", file))
    if not is_stored:
        parsed = check_crd_admission(parsed)
        parsed.diagnostics += _check_cel_rules(parsed.crd, previous or LoadResult()) if parsed.crd else []
    for parsed_schema in parsed.schemas:
        manifest["spec"]["versions"][parsed_schema.version_index]["schema"] = {"openAPIV3Schema": parsed_schema.root}
    unknown_keyword_paths = [
        path
        for parsed_schema in parsed.schemas
        for path in parsed_schema.reader.unknown_keyword_paths
        if is_reported_by_api_server(path)
    ]
    parsed.diagnostics = [
        diagnostic for diagnostic in parsed.diagnostics if diagnostic.code is not Code.UNKNOWN_KEYWORD
    ]
    return Submission(
        manifest, parsed.to_load_result(), list_status_causes(parsed), pruned.unknown_paths + unknown_keyword_paths
    )


def canonicalize_spec(raw_spec: JsonObject) -> JsonObject:
    """Return the stored form of `raw_spec`, which parsing has accepted. Its schemas are not read."""
    node = cast("PreparedSchema", _get_manifest_schema().fields["spec"])
    spec: JsonObject = _omit_empty_fields(
        copy_with_defaults(prune_unknown_fields(raw_spec, node).value, node), node.schema
    )
    _add_defaults(spec)
    return spec


def _check_cel_rules(crd: Crd, previous: LoadResult) -> list[Diagnostic]:
    admitted_schemas = {version.schema for previous_crd in previous.crds for version in previous_crd.versions}
    diagnostics = check_crd_rules(crd, admitted_schemas=admitted_schemas)
    if any(diagnostic.is_unchecked for diagnostic in diagnostics):
        require_cel_engine()
    # A Status has no field for a hint, and the fix for a rule over the cost limit is not obvious.
    return [
        replace(diagnostic, message=f"{diagnostic.message}. {diagnostic.hint}")
        if diagnostic.reason == "Forbidden"
        else diagnostic
        for diagnostic in diagnostics
    ]


def _add_defaults(spec: JsonObject) -> None:
    """Default `spec` in place.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/apis/apiextensions/v1/deprecated.go,
    SetDefaults_CustomResourceDefinitionSpec).
    """
    names = spec.setdefault("names", {})
    if kind := names.get("kind"):
        names.setdefault("singular", kind.lower())
        names.setdefault("listKind", f"{kind}List")
    spec.setdefault("versions", [])
    spec.setdefault("conversion", {"strategy": "None"})


def _omit_empty_fields(value: Any, node: Schema) -> Any:
    """Drop empty fields as Go's omitempty does. Keep an empty object, which can be significant, as in `status: {}`."""
    if "items" in node:
        return [_omit_empty_fields(item, node["items"]) for item in value]
    if "properties" not in node:
        return value
    result = {}
    for name, field_value in value.items():
        field_schema = node["properties"][name]
        if field_value or (field_value == {} and "additionalProperties" not in field_schema):
            result[name] = _omit_empty_fields(field_value, field_schema)
        elif "default" in field_schema:
            result[name] = field_schema["default"]
    return result


@cache
def _get_manifest_schema() -> PreparedSchema:
    """Return the schema that decodes a CRD manifest as Go does."""

    def match_go_decoding(node: Schema) -> None:
        node.pop("format", None)  # with a format, the validator can accept a value of another type
        if value_schema := node.get("additionalProperties"):
            value_schema["default"] = ""  # for a label or an annotation that is null

    string_schema = {"type": "string"}
    schema: Schema = decode_json(
        encode_json(
            build_crd_api_schema(
                apiVersion=string_schema, kind=string_schema, metadata=load_bundled_types().build_object_meta_schema()
            )
        )
    )
    edit_schema_in_place(schema, match_go_decoding)
    return PreparedSchema(schema)
