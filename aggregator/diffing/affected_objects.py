"""Finds the user's objects that an upgrade invalidates or prunes."""

from aggregator.admission.admission_result import AdmissionResult
from aggregator.admission.custom import CustomKindValidator
from aggregator.admission.examples.paths import replace_at_path
from aggregator.admission.kind_registry import KindRegistry
from aggregator.admission.results import SKIPPED_KIND
from aggregator.admission.validator import ManifestValidator, build_empty_result
from aggregator.core.data import JsonObject
from aggregator.diffing.pairing import ComparedCrds
from aggregator.kube.builtins import Builtins
from aggregator.kube.crd.model import Crd, ServedVersion
from aggregator.validation.correlation import NO_OLD_VALUE
from aggregator.validation.errors import NIL_FIELD, UNKNOWN_FIELD_TYPE, FieldError

LOST_FIELD = "LostField"
_PRUNED_DETAIL = "would be dropped from stored objects, and kubectl rejects it as unknown"
_PRUNED_IN_STORAGE_DETAIL = "would be dropped from stored objects, because the storage version lacks it"


class _CrdSetValidator:
    """Validates objects against either the old or the new CRDs."""

    def __init__(self, crds: list[Crd], builtins: Builtins) -> None:
        self._kind_registry = KindRegistry((), builtins).copy_with_crds(crds)
        self._validator = ManifestValidator(self._kind_registry)
        self._kubernetes_version = builtins.types.kubernetes_version
        self._storage_validators: dict[str, CustomKindValidator] = {}

    def find_custom_validator(self, manifest: JsonObject) -> CustomKindValidator | None:
        """Return the validator for `manifest`, or None if none of these CRDs serves its kind."""
        header = build_empty_result(manifest)
        validator = self._kind_registry.find_validator(header.api_version, header.kind)
        return validator if isinstance(validator, CustomKindValidator) else None

    def validate_with_storage(self, manifest: JsonObject) -> AdmissionResult:
        """Validate `manifest`, and report each pruned field as a LOST_FIELD error."""
        result = self._validator.validate_manifest(manifest)
        unknown_fields = _list_unknown_fields(result)
        for error in unknown_fields:
            manifest = replace_at_path(manifest, error.path, NO_OLD_VALUE)
        if unknown_fields:
            # An unknown field suppresses the errors of nearby rules, so validate again without it.
            lost_fields = (error._replace(type=LOST_FIELD, detail=_PRUNED_DETAIL) for error in unknown_fields)
            result.errors = [*lost_fields, *self._validator.validate_manifest(manifest).errors]
        result.errors += self._find_unstored_fields(manifest)
        result.hints.clear()  # the hints would treat a removed field as a misspelling
        return result

    def _find_unstored_fields(self, manifest: JsonObject) -> list[FieldError]:
        """Return an error for each field that the storage version prunes, unless a webhook converts the object."""
        if (validator := self.find_custom_validator(manifest)) is None:
            return []
        crd = validator.served_version.crd
        if validator.served_version.version.storage or crd.conversion.strategy == "Webhook":
            return []
        if crd.name not in self._storage_validators:
            self._storage_validators[crd.name] = CustomKindValidator(
                ServedVersion(crd, crd.storage_version), self._kubernetes_version
            )
        unknown_fields = _list_unknown_fields(self._storage_validators[crd.name].admit(manifest))
        return [error._replace(type=LOST_FIELD, detail=_PRUNED_IN_STORAGE_DETAIL) for error in unknown_fields]


class UpgradeValidator:
    """Reports the errors that an object has under the new CRDs and not under the old ones."""

    def __init__(self, compared_crds: ComparedCrds, builtins: Builtins) -> None:
        self._old_validator = _CrdSetValidator(compared_crds.old, builtins)
        self._new_validator = _CrdSetValidator(compared_crds.new, builtins)

    def validate_manifest(self, manifest: JsonObject) -> AdmissionResult:
        """Return the new errors of `manifest`. An object of a kind that the old CRDs lack is skipped."""
        if not self._old_validator.find_custom_validator(manifest):
            return AdmissionResult(
                manifest, unchecked=[FieldError(("kind",), SKIPPED_KIND, "the old CRDs lack this kind")]
            )
        old_errors = {
            (error.path, error.message) for error in self._old_validator.validate_with_storage(manifest).errors
        }
        result = self._new_validator.validate_with_storage(manifest)
        result.errors = [
            error
            for error in result.errors
            if (error.path, error.message) not in old_errors and not _is_rules_skipped_error(error)
        ]
        return result


def _list_unknown_fields(result: AdmissionResult) -> list[FieldError]:
    return [error for error in result.errors if error.type == UNKNOWN_FIELD_TYPE]


def _is_rules_skipped_error(error: FieldError) -> bool:
    return error.field == NIL_FIELD and error.value is None
