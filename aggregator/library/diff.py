"""Runs `diff`: compares two snapshots, then applies the files of manifests and accepted changes."""

from aggregator.admission.results import SKIPPED_KIND, UNCHECKED_RULE, Result
from aggregator.catalog.snapshot import Snapshot
from aggregator.core.cel_engine import require_cel_engine
from aggregator.core.errors import SourceError
from aggregator.diffing import compare_snapshots
from aggregator.diffing.acceptances import apply_acceptances, find_stale_acceptances, read_acceptances
from aggregator.diffing.admission import check_admission, find_unchecked_diagnostics
from aggregator.diffing.affected_objects import UpgradeValidator
from aggregator.diffing.model import CHANGE_LEVELS
from aggregator.diffing.pairing import ComparedCrds
from aggregator.diffing.result import Diff
from aggregator.kube.builtins import Builtins
from aggregator.library.validate import list_manifest_files, validate_files
from aggregator.sources.options import SourceOptions


def diff_snapshots(
    old: Snapshot, new: Snapshot, manifests: SourceOptions, accept: str | None, *, allow_unchecked: bool
) -> Diff:
    """Compare the snapshots `old` and `new`.

    Raises SourceError if `manifests` or `accept` cannot be read, and MissingEngineError if a rule needs the CEL engine
    and `allow_unchecked` is not set.
    """
    acceptances = read_acceptances(accept) if accept else []
    compared_crds = ComparedCrds.from_snapshots(old, new)
    objects = (
        _validate_objects(compared_crds, new.builtins, manifests, allow_unchecked=allow_unchecked)
        if manifests
        else None
    )
    if objects and allow_unchecked:
        objects = tuple(result._replace(allow_unchecked=True) for result in objects)
    admission = check_admission(old, new)
    changes = apply_acceptances([*admission.rejections, *compare_snapshots(old, new)], acceptances)
    changes.sort(key=lambda change: CHANGE_LEVELS.index(change.level))
    crd_names = tuple(
        sorted(crd.name for old_crd, new_crd in compared_crds.list_pairs() if (crd := new_crd or old_crd))
    )
    unchecked = tuple(dict.fromkeys((*admission.unchecked, *find_unchecked_diagnostics(compared_crds, changes))))
    stale = tuple(find_stale_acceptances(changes, acceptances))
    diff = Diff(tuple(changes), crd_names, objects, stale, unchecked, allow_unchecked)
    if not allow_unchecked and _has_unchecked_rule(diff):
        require_cel_engine()
    return diff


def _has_unchecked_rule(diff: Diff) -> bool:
    return any(diagnostic.is_unchecked for diagnostic in diff.unchecked) or any(
        problem.reason == UNCHECKED_RULE for result in diff.unchecked_objects for problem in result.unchecked
    )


def _validate_objects(
    compared_crds: ComparedCrds, builtins: Builtins, manifests: SourceOptions, *, allow_unchecked: bool
) -> tuple[Result, ...]:
    """Return each object of the old CRDs' kinds with the errors that the upgrade introduces. Raises SourceError."""
    validator = UpgradeValidator(compared_crds, builtins)
    files = list_manifest_files(manifests, allow_unchecked=allow_unchecked)
    results = validate_files(validator.validate_manifest, manifests, files, allow_empty_lists=True).results
    for result in results:
        if not result.kind and result.is_unreadable:
            location = f"{result.source}:{result.line}: " if result.line else ""
            raise SourceError(f"{location}{result.errors[0].message}")
    return tuple(result for result in results if all(problem.reason != SKIPPED_KIND for problem in result.unchecked))
