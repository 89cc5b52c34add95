"""Validates one manifest of any kind."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from sys import intern
from typing import Any

import msgspec

from aggregator.admission.admission_result import AdmissionResult
from aggregator.admission.custom import CustomKindValidator
from aggregator.admission.kind_registry import KindRegistry
from aggregator.admission.metadata import get_metadata
from aggregator.admission.results import SKIPPED_KIND, UNCHECKED_RULE, UNREADABLE, Problem, Result
from aggregator.core.data import JsonObject, encode_json
from aggregator.core.diagnostics import Code
from aggregator.core.nesting import NestingError, encode_bounded
from aggregator.kube.crd.admission import check_crd_admission, check_crd_rules
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.kube.crd.model import Crd, Origin
from aggregator.kube.crd.parse import parse_crd
from aggregator.kube.crd.rules.ca_bundle import has_invalid_ca_bundle
from aggregator.kube.crd.rules.updates import check_update
from aggregator.validation.errors import FieldError

type ObjectIdentity = tuple[str, str, str, str]
"""An object's group, kind, namespace and name."""
_MAX_IDENTIFIER_LENGTH = 400


def _parse_float(number: str) -> int | float:
    """Parse `number`, converting a whole value to int: kubectl's JSON encoder sends 1.0 as 1."""
    value = float(number)
    return int(value) if value.is_integer() and abs(value) < 1 << 63 else value


decode_manifest = msgspec.json.Decoder(float_hook=_parse_float).decode


@dataclass(frozen=True)
class ManifestValidator:
    """Validates manifests against the kinds in `kind_registry`, except those that are configured to be skipped."""

    kind_registry: KindRegistry
    skip_unknown: bool = False
    skip_kinds: frozenset[str] = frozenset()
    """The names of the kinds to skip, in lower case."""
    existing_objects: dict[ObjectIdentity, bytes] = field(default_factory=dict)
    """The JSON of each existing object, by identity."""

    def add_existing_object(self, manifest: JsonObject) -> None:
        """Register `manifest` as an existing object, so that a manifest with the same identity is an update."""
        if identity := self._get_identity(manifest):
            self.existing_objects[identity] = encode_json(manifest)

    def validate_manifest(self, manifest: JsonObject, old: JsonObject | None = None) -> AdmissionResult:
        """Validate `manifest` as an update of `old` or of an entry in `existing_objects`, or else as a create."""
        try:
            encoded_manifest = encode_bounded(manifest)
            encoded_old = encode_bounded(old) if old else None
        except NestingError as error:
            return AdmissionResult(manifest, [FieldError((), UNREADABLE, str(error))])
        manifest = decode_manifest(encoded_manifest)
        api_version = manifest.get("apiVersion")
        kind_name = manifest.get("kind")
        if not (type(api_version) is str and type(kind_name) is str and api_version and kind_name):
            missing_keys = (key for key in ("apiVersion", "kind") if not _truncate_identifier(manifest.get(key)))
            return AdmissionResult(manifest, [FieldError((key,), "Required") for key in missing_keys])
        if kind_name.lower() in self.skip_kinds:
            return AdmissionResult(manifest, unchecked=[FieldError(("kind",), SKIPPED_KIND, "this kind is skipped")])
        identity = self._get_identity(manifest) if self.existing_objects else None
        old_json = encoded_old or (identity and self.existing_objects.get(identity))
        old = decode_manifest(old_json) if old_json else None
        if (api_version, kind_name) == (CRD_V1, CRD_KIND):
            return _validate_crd(manifest, old)
        validator = self.kind_registry.find_validator(api_version, kind_name)
        if validator is None:
            return self._build_unknown_kind_result(manifest, api_version, kind_name)
        result = validator.admit(manifest, old, in_place=True)
        if isinstance(validator, CustomKindValidator) and _is_never_established(validator.served_version.crd):
            result.errors.insert(0, _build_unknown_kind_error(api_version, kind_name))
            crd_name = validator.served_version.crd.name
            message = f"{crd_name} is never Established, because its caBundle holds no PEM certificate."
            result.hints["kind",] = f"{message} {Code.INVALID_CA_BUNDLE.hint}"
        return result

    def _build_unknown_kind_result(self, manifest: JsonObject, api_version: str, kind: str) -> AdmissionResult:
        error = _build_unknown_kind_error(api_version, kind)
        can_be_missing_crd = self.kind_registry.can_be_missing_crd(api_version, kind)
        if self.skip_unknown and can_be_missing_crd:
            return AdmissionResult(manifest, unchecked=[error._replace(type=SKIPPED_KIND)])
        if close_matches := self.kind_registry.find_close_matches(api_version, kind):
            hint = f"Close matches: {', '.join(close_matches)}."
        else:
            hint = (
                "Add the CRD for this kind, or skip unknown kinds."
                if can_be_missing_crd
                else "Correct apiVersion or kind, or skip this kind by name."
            )
        return AdmissionResult(manifest, [error], hints={("kind",): hint})

    def _get_identity(self, manifest: JsonObject) -> ObjectIdentity | None:
        header = build_empty_result(manifest)
        validator = self.kind_registry.find_validator(header.api_version, header.kind)
        namespace = "" if validator and not validator.namespaced else header.namespace or "default"
        name = get_metadata(manifest).get("name")
        return (header.api_version.rpartition("/")[0], header.kind, namespace, name) if type(name) is str else None


def build_empty_result(manifest: JsonObject, source: str = "", line: int | None = None) -> Result:
    """Return a result that identifies `manifest` and has no problems."""
    metadata = get_metadata(manifest)
    name = _truncate_identifier(metadata.get("name") or metadata.get("generateName"))
    # Intern the strings that many results share: all results stay in memory until the report is written.
    api_version = intern(_truncate_identifier(manifest.get("apiVersion")))
    kind = intern(_truncate_identifier(manifest.get("kind")))
    return Result(api_version, kind, name, intern(_truncate_identifier(metadata.get("namespace"))), source, line)


def _truncate_identifier(value: Any) -> str:
    return value[:_MAX_IDENTIFIER_LENGTH] if type(value) is str else ""


def build_result(
    manifest: JsonObject, admission_result: AdmissionResult, lines: Iterable[int | None], source: str = ""
) -> Result:
    """Convert `admission_result` to a Result. `lines` yields the object's line, then one line per problem."""
    line_iterator = iter(lines)
    result = build_empty_result(manifest, source, next(line_iterator, None))
    if not admission_result.problems:
        return result

    def build_problems(errors: list[FieldError]) -> tuple[Problem, ...]:
        return tuple(
            Problem(
                error.field,
                error.reason,
                error.message,
                next(line_iterator, None),
                admission_result.hints.get(error.path, ""),
            )
            for error in errors
        )

    return result._replace(
        errors=build_problems(admission_result.errors),
        warnings=build_problems(admission_result.warnings),
        unchecked=build_problems(admission_result.unchecked),
    )


def _build_unknown_kind_error(api_version: str, kind: str) -> FieldError:
    return FieldError(("kind",), "UnknownKind", f'no matches for kind "{kind}" in version "{api_version}"')


def _is_never_established(crd: Crd) -> bool:
    """Return whether an invalid caBundle blocks `crd`. A CRD from a cluster is published only if it is Established."""
    return crd.origin.type == "file" and has_invalid_ca_bundle(crd.conversion)


def _validate_crd(manifest: JsonObject, old_manifest: JsonObject | None) -> AdmissionResult:
    result = AdmissionResult(manifest)
    crd_admission = check_crd_admission(parse_crd(manifest, Origin("file", "")))
    diagnostics = [*crd_admission.diagnostics, *(check_crd_rules(crd_admission.crd) if crd_admission.crd else ())]
    if crd_admission.crd and old_manifest:
        if old_crd := parse_crd(old_manifest, Origin("file", "")).crd:
            diagnostics += check_update(old_crd, crd_admission.crd)
        else:
            result.unchecked.append(FieldError((), "UncheckedUpdate", "the old object is not a valid CRD"))
    for diagnostic in diagnostics:
        if diagnostic.is_unchecked:
            result.unchecked.append(FieldError(diagnostic.path, UNCHECKED_RULE, diagnostic.message))
        elif diagnostic.is_error or diagnostic.refused:
            result.errors.append(FieldError(diagnostic.path, f"FieldValue{diagnostic.reason}", diagnostic.message))
        else:
            result.warnings.append(FieldError(diagnostic.path, "CrdWarning", diagnostic.message))
        result.hints[diagnostic.path] = diagnostic.hint
    return result
