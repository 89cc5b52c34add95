"""Rejects input that is probably a mistake, and would silently produce an incomplete result."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Set

from aggregator.catalog.report import collect_diagnostics
from aggregator.catalog.snapshot import Snapshot
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.errors import InputError
from aggregator.core.filters import GvkFilter
from aggregator.core.text import format_count
from aggregator.sources.files.inputs import find_sources_without
from aggregator.sources.files.no_crds import build_no_crds_diagnostic
from aggregator.sources.inventory import InputInventory, SuspectFile, build_inventory, get_base_name
from aggregator.sources.options import SourceOptions
from aggregator.views.view import RenderRequest, View

_logger = logging.getLogger(__name__)


def inspect_inputs(snapshot: Snapshot, sources: SourceOptions) -> InputInventory:
    """Inspect the files from which `snapshot` was read."""
    reported_files = {diagnostic.source for diagnostic in snapshot.diagnostics}
    reported_files -= {diagnostic.source for diagnostic in snapshot.diagnostics if diagnostic.refused}
    crds = (served_version.crd for served_version in (*snapshot.list_served_versions(), *snapshot.hidden_versions))
    crd_files = {crd.name: crd.origin.name if crd.origin.type == "file" else "" for crd in crds}
    return build_inventory(sources, snapshot.source_files | reported_files | sources.skipped_files, crd_files)


def require_complete_input(view: View, request: RenderRequest, sources: SourceOptions) -> None:
    """Raise InputError for an error in a CRD that the filter may match, or for empty input."""
    snapshot = request.snapshot
    require_no_errors(snapshot, request.gvk_filter)
    # CRDs from other sources must not mask the failure of a command whose output was piped or redirected.
    if sources.has_files and not snapshot.source_files:
        no_crds_diagnostics = [
            diagnostic for diagnostic in collect_diagnostics(snapshot) if diagnostic.code is Code.NO_CRDS
        ]
        details = "".join(f": {diagnostic.message}. {diagnostic.hint}" for diagnostic in no_crds_diagnostics)
        raise InputError(f"the given paths contain no served CustomResourceDefinition{details}")
    if not snapshot.list_served_versions() and not (view.can_include_builtins(request) and snapshot.builtins.apis):
        subject = "the cluster has" if sources.cluster else "the sources have"
        raise InputError(f"{view.name} requires CRDs, but {subject} none")


def require_comparable(snapshot: Snapshot, sources: SourceOptions, side_name: str) -> None:
    """Raise InputError if a CRD is unreadable or the files contain none, which a comparison would report as removal."""
    if errors := [diagnostic for diagnostic in snapshot.diagnostics if diagnostic.is_error]:
        raise InputError(f"{side_name} have {format_count(len(errors), 'error')}", errors)
    if sources.has_files and not any(group.accepted_crds for group in snapshot.groups.values()):
        raise InputError(f"{side_name} are missing", [build_no_crds_diagnostic(snapshot.skipped_kinds)])


def require_all_files_read(
    inputs: InputInventory, other_side: InputInventory, side_name: str, *, allow_unchecked: bool = False
) -> None:
    """Raise InputError if a suspect in `inputs` may hide a CRD of `other_side`, which would count as added or removed.

    With `allow_unchecked`, log the suspects instead.
    """
    if errors := _build_errors(inputs.empty_directories, ()):
        raise InputError(f"{side_name} have {format_count(len(errors), 'error')}", errors)
    _reject_suspects(_select_suspects(inputs, other_side), f"{side_name} have", allow_unchecked=allow_unchecked)


def _select_suspects(inputs: InputInventory, other_side: InputInventory) -> list[SuspectFile]:
    """Return the suspects in `inputs` that can explain why it lacks a CRD of `other_side`."""
    missing_files = {path for name, path in other_side.crd_files.items() if name not in inputs.crd_files}
    if not missing_files:
        return []
    missing_names = set(map(get_base_name, missing_files))
    unmatched = Counter(map(_get_match_key, inputs.suspects)) - Counter(map(_get_match_key, other_side.suspects))

    def may_hide_crd(suspect: SuspectFile) -> bool:
        suffix = os.sep + os.path.normpath(suspect.name)
        if get_base_name(suspect.path) in missing_names or any(suffix + os.sep in path for path in missing_files):
            return True
        # If the other side has a submodule checked out, the missing CRDs are known not to come from it.
        is_checked_out = any(directory.endswith(suffix) for directory in other_side.directories)
        return _get_match_key(suspect) in unmatched and not is_checked_out

    return list(filter(may_hide_crd, inputs.suspects))


def require_crds_in_files(snapshot: Snapshot, sources: SourceOptions, inputs: InputInventory) -> None:
    """Raise InputError if a named directory has no manifests, or if the file sources together have no CRD."""
    errors = _build_errors(inputs.empty_directories, ())
    crds = (crd for group in snapshot.groups.values() for crd in group.accepted_crds)
    if not errors and sources.has_files and not any(crd.origin.type == "file" for crd in crds):
        errors = [build_no_crds_diagnostic(snapshot.skipped_kinds)]
    if errors:
        raise InputError(f"the input has {format_count(len(errors), 'error')}", errors)


def require_crd_in_each_source(sources: SourceOptions, crd_files: Set[str]) -> None:
    """Raise InputError for each source that contains none of `crd_files`."""
    if errors := _build_errors(find_sources_without(sources, crd_files), ()):
        raise InputError(f"the input has {format_count(len(errors), 'error')}", errors)


def require_no_damaged_files(inputs: InputInventory, *, allow_unchecked: bool) -> None:
    """Raise InputError if a file in `inputs` is unmistakably damaged. With `allow_unchecked`, log it instead."""
    suspects = (suspect for suspect in inputs.suspects if suspect.is_damaged)
    _reject_suspects(suspects, "the input has", allow_unchecked=allow_unchecked)


def _reject_suspects(suspects: Iterable[SuspectFile], message_prefix: str, *, allow_unchecked: bool) -> None:
    if allow_unchecked:
        for suspect in suspects:
            _logger.warning("%s was not checked: it %s", suspect.path, suspect.reason)
    elif errors := _build_errors((), suspects):
        raise InputError(f"{message_prefix} {format_count(len(errors), 'error')}", errors)


def _get_match_key(suspect: SuspectFile) -> tuple[str, str, str]:
    return suspect.name, suspect.reason, suspect.fingerprint


def _build_errors(empty_directories: Iterable[str], suspects: Iterable[SuspectFile]) -> list[Diagnostic]:
    errors = [Diagnostic(Code.NO_CRDS, "no CRD was found", source=directory) for directory in empty_directories]
    hint = "It may be the source of a missing CRD. Restore its content, or skip it with `exclude`."
    return errors + [
        Diagnostic(Code.UNREADABLE, suspect.reason, source=suspect.path, specific_hint=hint) for suspect in suspects
    ]


def require_no_errors(snapshot: Snapshot, gvk_filter: GvkFilter) -> None:
    """Raise InputError for an error in a CRD that `gvk_filter` may match."""
    if errors := [
        diagnostic
        for diagnostic in snapshot.diagnostics
        if diagnostic.is_error and gvk_filter.may_match(diagnostic.declared)
    ]:
        raise InputError(f"the input has {format_count(len(errors), 'error')}", errors)
