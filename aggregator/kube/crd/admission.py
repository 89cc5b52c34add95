"""Validate a parsed manifest against kube-apiserver's admission rules for a new CRD.

CEL compilation is a separate stage, `check_crd_rules`, which serving and exporting skip.
"""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.text import suggest_spelling
from aggregator.kube.crd.dialects import CRD_V1, CRD_V1BETA1, KCP_V1ALPHA1
from aggregator.kube.crd.model import Crd
from aggregator.kube.crd.parse import MAX_DIAGNOSTICS_PER_CODE, ParsedCrd, is_reported_by_api_server
from aggregator.kube.crd.rules.identity import check_group
from aggregator.kube.crd.rules.schemas import CrdSchemaChecker
from aggregator.kube.crd.rules.spec import check_selectable_fields, check_spec
from aggregator.kube.crd.spec import CrdManifest, CrdStatus, StoredSchema
from aggregator.kube.crd.spec_schema import build_struct_schema
from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS, X_VALIDATIONS, Schema
from aggregator.validation.metadata import METADATA_FIELDS
from aggregator.validation.prune import prune_unknown_fields

_REJECTION_CODES = (Code.INVALID_CRD, Code.SCHEMALESS, Code.NOT_STRUCTURAL, Code.INADMISSIBLE)
_SCHEMA_ROOT_KEY = "openAPIV3Schema"
_PER_VERSION_HINT = "In v1 it belongs in each entry of spec.versions."
_V1BETA1_FIELD_HINTS: dict[FieldPath, str] = {
    ("spec", "version"): "Remove it: spec.versions lists the versions.",
    ("spec", "validation"): "In v1 it is called schema, and belongs in each entry of spec.versions.",
    ("spec", "subresources"): _PER_VERSION_HINT,
    ("spec", "additionalPrinterColumns"): _PER_VERSION_HINT,
}


def check_crd_admission(parsed: ParsedCrd) -> ParsedCrd:
    """Return `parsed` with admission diagnostics added, and `refused` set on those that fail `kubectl create`.

    Mirrors the validation of a create (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    ValidateCustomResourceDefinition).
    """
    if parsed.manifest.get("apiVersion") == CRD_V1BETA1:
        return parsed  # no cluster accepts v1beta1 any more, so it is only published
    diagnostics = list(parsed.diagnostics)
    if parsed.crd:
        for check_results in _iter_check_results(parsed, parsed.crd):
            diagnostics += islice(check_results, MAX_DIAGNOSTICS_PER_CODE)
    return replace(
        parsed,
        diagnostics=[replace(diagnostic, refused=_is_rejected_by_kubectl(diagnostic)) for diagnostic in diagnostics],
    )


def check_crd_rules(crd: Crd, *, admitted_schemas: Container[StoredSchema] = ()) -> list[Diagnostic]:
    """Compile the CEL rules of `crd`, and return diagnostics for the rejected and the unchecked rules.

    Each diagnostic has the CRD's first line number. Schemas in `admitted_schemas` are skipped.
    """
    if crd.source_api_version == CRD_V1BETA1:
        return []
    diagnostics: list[Diagnostic] = []
    for index, version in enumerate(crd.versions):
        schema_json = (
            version.schema.to_json_bytes()
            if version.schema.is_structural and version.schema not in admitted_schemas
            else b""
        )
        if X_VALIDATIONS.encode() in schema_json:
            from aggregator.kube.crd.rules.cel_compilation import check_compiled_rules

            path: FieldPath = ("spec", "versions", index, "schema")
            diagnostics += _limit_per_code(
                check_compiled_rules(
                    schema_json, path if crd.source_api_version == KCP_V1ALPHA1 else (*path, _SCHEMA_ROOT_KEY)
                )
            )
    return [_attach_crd(diagnostic, crd) for diagnostic in diagnostics]


def list_status_causes(checked_crd: ParsedCrd) -> list[Diagnostic]:
    """Return the causes of kube-apiserver's 422 for a v1 CRD, and the diagnostics for unchecked rules.

    `checked_crd` is a result of `check_crd_admission`. Unknown fields are omitted.
    """
    diagnostics = [
        diagnostic
        for diagnostic in checked_crd.diagnostics
        if diagnostic.is_error or diagnostic.is_unchecked or diagnostic.code in _REJECTION_CODES
    ]
    # The parser accepts kcp's dotless groups, because files may contain them.
    has_group_error = any(diagnostic.path == ("spec", "group") for diagnostic in diagnostics)
    if checked_crd.crd and not has_group_error and (group_error := check_group(checked_crd.crd.group)):
        diagnostics.insert(0, group_error)
    return diagnostics


def _iter_check_results(parsed: ParsedCrd, crd: Crd) -> Iterator[Iterator[Diagnostic]]:
    if parsed.manifest["apiVersion"] == CRD_V1:
        unparsed_fields = {key: parsed.manifest.get(key) for key in ("metadata", "status")}
        yield map(
            _build_unknown_field_diagnostic,
            parsed.unknown_fields + prune_unknown_fields(unparsed_fields, _build_crd_schema()).unknown_paths,
        )
        if parsed.unpublished_field_error:
            yield iter([replace(parsed.unpublished_field_error, code=Code.INADMISSIBLE)])
        else:
            yield check_spec(crd, parsed.manifest.get("metadata"))
    checker = CrdSchemaChecker()
    for index, root, path, reader, is_structural in parsed.schemas:
        version = crd.versions[index]
        selectable_paths = [field.json_path for field in version.selectable_fields]
        yield chain(
            checker.check(root, path, reader, is_structural=is_structural, has_status=version.has_status),
            check_selectable_fields(root, selectable_paths, ("spec", "versions", index, "selectableFields")),
        )


def _attach_crd(diagnostic: Diagnostic, crd: Crd) -> Diagnostic:
    located = crd.build_diagnostic(diagnostic.code, diagnostic.message, diagnostic.path)
    return replace(
        located,
        specific_hint=diagnostic.specific_hint,
        reason=diagnostic.reason,
        refused=_is_rejected_by_kubectl(diagnostic),
    )


def _limit_per_code(diagnostics: Iterator[Diagnostic]) -> Iterator[Diagnostic]:
    """Limit `diagnostics` per code, so that warnings cannot hide a rejection. Stop at the limit of rejections."""
    counts: Counter[Code] = Counter()
    for diagnostic in diagnostics:
        counts[diagnostic.code] += 1
        if counts[diagnostic.code] <= MAX_DIAGNOSTICS_PER_CODE:
            yield diagnostic
        if counts[Code.INADMISSIBLE] == MAX_DIAGNOSTICS_PER_CODE:
            return


def _is_rejected_by_kubectl(diagnostic: Diagnostic) -> bool:
    """Return whether `diagnostic` fails `kubectl create`, whose strict field validation rejects unknown fields."""
    if diagnostic.code is Code.UNKNOWN_KEYWORD:
        return is_reported_by_api_server(diagnostic.path)
    return diagnostic.code in (*_REJECTION_CODES, Code.UNKNOWN_FIELD)


@cache
def _build_crd_schema() -> Schema:
    """Return the schema of a CRD, including the metadata and status fields that the parser does not read."""
    metadata = {"properties": {name: {X_PRESERVE_UNKNOWN_FIELDS: True} for name in METADATA_FIELDS}}
    return {
        "properties": build_struct_schema(CrdManifest)["properties"]
        | {"metadata": metadata, "status": build_struct_schema(CrdStatus)}
    }


def _build_unknown_field_diagnostic(path: FieldPath) -> Diagnostic:
    parent = _build_crd_schema()
    for segment in path[:-1]:
        parent = parent.get("items", {}) if isinstance(segment, int) else parent.get("properties", {}).get(segment, {})
    hint = _V1BETA1_FIELD_HINTS.get(path) or suggest_spelling(path[-1], parent.get("properties", ()))
    return Diagnostic(Code.UNKNOWN_FIELD, "a CRD has no such field", path, specific_hint=hint)
