"""Finds the new CRDs that a cluster rejects, and the rules and schemas that a comparison could not check."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from aggregator.catalog.snapshot import Snapshot
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.parallel import get_worker_count, parallel_map
from aggregator.diffing.model import Change, build_change
from aggregator.diffing.pairing import ComparedCrds
from aggregator.diffing.schemas.pairs import truncate_line
from aggregator.kube.crd.admission import check_crd_rules
from aggregator.kube.crd.dialects import CRD_V1BETA1
from aggregator.kube.crd.model import Crd, count_schema_bytes


class UpgradeAdmissionResult(NamedTuple):
    """The result of applying a cluster's admission rules to the new CRDs."""

    rejections: list[Change]
    unchecked: list[Diagnostic]


def check_admission(old: Snapshot, new: Snapshot) -> UpgradeAdmissionResult:
    """Report each reason for which a cluster rejects a CRD in `new`, unless it also applies to the CRD in `old`."""
    pairs = [(old_crd, new_crd) for old_crd, new_crd in ComparedCrds.from_snapshots(old, new).list_pairs() if new_crd]
    changed_versions = (
        version
        for old_crd, new_crd in pairs
        for version in new_crd.versions
        if not old_crd or version not in old_crd.versions
    )
    worker_count = get_worker_count(count_schema_bytes(changed_versions))
    rule_results = parallel_map(lambda pair: _check_rules(*pair), pairs, worker_count)
    old_diagnostics = _index_diagnostics(old)
    new_diagnostics = _index_diagnostics(new)
    result = UpgradeAdmissionResult([], [])
    for (old_crd, new_crd), rule_result in zip(pairs, rule_results, strict=True):
        old_causes = set(map(_get_cause_key, old_diagnostics[old_crd.name, old_crd.origin.name] if old_crd else ()))
        result.rejections.extend(
            _build_rejection(new_crd, diagnostic)
            for diagnostic in new_diagnostics[new_crd.name, new_crd.origin.name]
            if diagnostic.refused and _get_cause_key(diagnostic) not in old_causes
        )
        if old_crd and old_crd.source_api_version != new_crd.source_api_version == CRD_V1BETA1:
            removed_api = new_crd.build_diagnostic(
                Code.INADMISSIBLE, f"{CRD_V1BETA1} was removed in 1.22", ("apiVersion",)
            )
            result.rejections.append(_build_rejection(new_crd, removed_api))
        result.rejections.extend(rule_result.rejections)
        result.unchecked.extend(rule_result.unchecked)
    return result


def find_unchecked_diagnostics(compared_crds: ComparedCrds, changes: Iterable[Change]) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each non-structural schema or unchecked old rule that affects unaccepted risky `changes`.

    A counterexample must pass every old rule, so one unchecked rule can hide that a change is breaking.
    """
    risky_changes: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if change.level == "risky" and change.version and not change.accepted:
            risky_changes[change.crd].append(change)
    for old, new in compared_crds.list_pairs():
        if not (old and new and new.name in risky_changes):
            continue
        for change in risky_changes[new.name]:
            if change.code == "schema-not-structural":
                message = f"is unchecked: the old or the new schema of {change.version} is not structural"
                yield new.build_diagnostic(Code.NOT_STRUCTURAL, message, change.path_in_crd)
        version_names = {change.version for change in risky_changes[new.name]}
        risky_schemas = {version.schema for version in old.versions if version.name in version_names}
        other_schemas = {version.schema for version in old.versions} - risky_schemas
        yield from map(_mark_unchecked, check_crd_rules(old, admitted_schemas=other_schemas))


def _check_rules(old: Crd | None, new: Crd) -> UpgradeAdmissionResult:
    """Compile the rules of the schemas that changed, as the API server does on an update.

    See apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    suppressExpressionCostForUnchangedSchema.
    """
    diagnostics = check_crd_rules(new, admitted_schemas={version.schema for version in old.versions} if old else ())
    has_rejection = any(diagnostic.refused for diagnostic in diagnostics)
    old_causes = set(map(_get_cause_key, check_crd_rules(old))) if old and has_rejection else set()
    result = UpgradeAdmissionResult([], [])
    for diagnostic in diagnostics:
        # A cluster that has the new CRD, or an old CRD with the same error, may be more lenient than this check.
        if diagnostic.refused and new.origin.type != "cluster" and _get_cause_key(diagnostic) not in old_causes:
            result.rejections.append(_build_rejection(new, diagnostic))
        else:
            result.unchecked.append(_mark_unchecked(diagnostic))
    return result


def _index_diagnostics(snapshot: Snapshot) -> dict[tuple[str, str], list[Diagnostic]]:
    """Return the diagnostics of `snapshot` by CRD name and source."""
    index = defaultdict(list)
    for diagnostic in snapshot.diagnostics:
        index[diagnostic.crd, diagnostic.source].append(diagnostic)
    return index


def _get_cause_key(diagnostic: Diagnostic) -> tuple[Code, str, Sequence[str]]:
    """Return a key that matches `diagnostic` across both CRDs. It omits list indexes: versions and rules may move."""
    return diagnostic.code, diagnostic.message, tuple(segment for segment in diagnostic.path if type(segment) is str)


def _build_rejection(crd: Crd, diagnostic: Diagnostic) -> Change:
    message = f"a cluster rejects the new CRD: {diagnostic.field}: {truncate_line(diagnostic.message)}"
    return replace(build_change(crd, None, "breaking", "crd-rejected", message), path_in_crd=diagnostic.path)


def _mark_unchecked(diagnostic: Diagnostic) -> Diagnostic:
    if diagnostic.is_unchecked:
        return diagnostic
    return replace(diagnostic, code=Code.UNCHECKED_RULE, message=f"is unchecked: {diagnostic.message}", refused=False)
