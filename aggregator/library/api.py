"""The Python API. The command line is a thin layer over it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from aggregator.admission.kind_registry import KindRegistry
from aggregator.admission.results import SKIPPED_KIND, UNCHECKED_RULE, Result, Validation
from aggregator.admission.results import Problem as Problem
from aggregator.admission.validator import ManifestValidator, build_result
from aggregator.catalog.report import Report, collect_diagnostics, sort_diagnostics
from aggregator.catalog.updater import load_catalog
from aggregator.core.cel_engine import require_cel_engine
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.errors import InputError, NoMatchError, RenderError, SourceError
from aggregator.core.filters import MATCH_ALL, GvkFilter
from aggregator.core.logs import log_diagnostic
from aggregator.core.parallel import ProgressCallback, get_worker_count, parallel_map
from aggregator.kube.crd.admission import check_crd_rules
from aggregator.kube.crd.model import Crd, count_schema_bytes
from aggregator.library.export import Exported, export_view
from aggregator.library.input_checks import (
    inspect_inputs,
    require_all_files_read,
    require_comparable,
    require_complete_input,
    require_crd_in_each_source,
    require_crds_in_files,
    require_no_damaged_files,
    require_no_errors,
)
from aggregator.library.validate import list_manifest_files, prepare_validator, validate_files
from aggregator.sources.files.field_lines import add_field_lines
from aggregator.sources.files.narrowing import find_skippable_files
from aggregator.sources.options import SourceOptions
from aggregator.views import table
from aggregator.views.view import FileView, PreviousExport, RenderRequest, View, ViewOptions

if TYPE_CHECKING:
    from aggregator.diffing.result import Diff

type PathLike = str | os.PathLike[str]
type StrOrIterable = str | Iterable[str]
"""One string or several."""


class RenderOptions(TypedDict, total=False):
    """The filters and options of the rendering methods, named like the options of `crd-openapi export`."""

    group: StrOrIterable
    version: StrOrIterable
    kind: StrOrIterable
    preferred: bool
    title: str | None
    keep_names: PathLike | None
    rename: Mapping[str, str]
    since: CrdSet | None
    progress: ProgressCallback


def load(
    *sources: PathLike,
    cluster: bool = False,
    kubeconfig: PathLike | None = None,
    context: str | None = None,
    builtins: bool | None = None,
    base: PathLike | None = None,
    demo: bool = False,
    exclude: StrOrIterable = (),
    helm_values: PathLike | Iterable[PathLike] = (),
    helm_set: StrOrIterable = (),
) -> CrdSet:
    """Read CRDs once from `sources`. The options are those of the command line.

    A source is a file, a directory, an archive, a URL, or a reference that starts with git:, git+ or helm:.
    `builtins=True` adds the built-in Kubernetes APIs, and `builtins=False` omits those of a cluster.
    An invalid file or CRD is reported in the result's `diagnostics`. Raises SourceError only if a source cannot be
    read at all.
    """
    source_options = SourceOptions(
        tuple(os.fspath(source) for source in sources),
        cluster=cluster,
        kubeconfig=os.fspath(kubeconfig) if kubeconfig else None,
        context=context,
        builtins=builtins,
        base=Path(base) if base else None,
        demo=demo,
        exclude=_to_strings(exclude),
        helm_values=_to_strings(helm_values),
        helm_set=_to_strings(helm_set),
    ).resolve()
    if not source_options:
        raise SourceError("no source was given: pass files or directories, or set cluster, builtins, base or demo")
    return CrdSet(source_options)


class CrdSet:
    """The CRDs that `load` read. Immutable and thread-safe.

    The rendering methods accept the filters and options of `RenderOptions`. They raise FilterError if a filter term
    matches nothing, and InputError if the input has an error in a CRD that the filter may match.
    """

    def __init__(self, sources: SourceOptions) -> None:
        catalog = load_catalog(sources)
        self._sources = sources
        self._snapshot = catalog.get_snapshot()
        self._file_crds = [crd for crd in catalog.list_all_crds() if crd.origin.type == "file"]
        self._inputs = inspect_inputs(self._snapshot, sources)

    def __repr__(self) -> str:
        return f"<CrdSet of {self._snapshot.crd_count} CRDs>"

    @property
    def crds(self) -> tuple[Crd, ...]:
        """The CRDs that have a published version, sorted by name."""
        crds_by_name = {
            served_version.crd.name: served_version.crd for served_version in self._snapshot.list_served_versions()
        }
        return tuple(crds_by_name[name] for name in sorted(crds_by_name))

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The problems that prevent or alter publication, sorted by file and line."""
        return collect_diagnostics(self._snapshot)

    @property
    def input_diagnostics(self) -> tuple[Diagnostic, ...]:
        """The subset of `diagnostics` found while reading the input, which requires no rendering."""
        return self._snapshot.diagnostics

    def check(self, *, allow_unchecked: bool = False, progress: ProgressCallback = iter) -> Report:
        """Return a report of the diagnostics, including those from compiling the CEL rules.

        Raises MissingEngineError if there is a rule and no CEL engine, unless `allow_unchecked` is set.
        """
        schema_bytes = count_schema_bytes(version for crd in self._file_crds for version in crd.versions)
        diagnostics_per_crd = parallel_map(check_crd_rules, self._file_crds, get_worker_count(schema_bytes), progress)
        diagnostics = (*self.diagnostics, *add_field_lines(chain(*diagnostics_per_crd), self._sources))
        report = Report(self._snapshot.crd_count, sort_diagnostics(diagnostics), allow_unchecked)
        if report.unchecked and not allow_unchecked:
            require_cel_engine()
        return report

    def validate(
        self, manifest: Mapping[str, Any], old: Mapping[str, Any] | None = None, *, allow_unchecked: bool = False
    ) -> Result:
        """Validate `manifest` as the API server would on create, or on update if `old` is given."""
        admission_result = ManifestValidator(self._kind_registry).validate_manifest(
            dict(manifest), dict(old) if old else None
        )
        return _apply_unchecked_policy(
            build_result(dict(manifest), admission_result, ()), allow_unchecked=allow_unchecked
        )

    def validate_files(
        self,
        *manifests: PathLike,
        old: PathLike | Iterable[PathLike] = (),
        exclude: StrOrIterable = (),
        skip_unknown: bool = False,
        skip_kind: StrOrIterable = (),
        allow_empty: bool = False,
        allow_unchecked: bool = False,
    ) -> Validation:
        """Validate each object in the files, directories or URLs `manifests`, as `crd-openapi validate` does.

        Raises SourceError if a source cannot be read at all.
        """
        new_sources, old_sources = (
            SourceOptions(_to_strings(paths), exclude=_to_strings(exclude)).resolve() for paths in (manifests, old)
        )
        return validate_sources(
            self,
            new_sources,
            old_sources,
            skip_unknown=skip_unknown,
            skip_kind=skip_kind,
            allow_empty=allow_empty,
            allow_unchecked=allow_unchecked,
        )

    @cached_property
    def _kind_registry(self) -> KindRegistry:
        # Otherwise the objects of an unreadable CRD would count as unknown kinds, which may be skipped.
        require_no_errors(self._snapshot, MATCH_ALL)
        require_crds_in_files(self._snapshot, self._sources, self._inputs)
        return KindRegistry.from_snapshot(self._snapshot)

    def render(self, format_name: str, /, **options: Unpack[RenderOptions]) -> bytes:
        """Return the document of the single-file format `format_name`."""
        view, request = self._prepare_request(format_name, **options)
        if not isinstance(view, FileView):
            raise RenderError(f"{format_name} is a directory format: call render_files or export")
        return view.render(request).get_body().read()

    def render_files(self, format_name: str, /, **options: Unpack[RenderOptions]) -> dict[str, bytes]:
        """Return the documents of the directory format `format_name`, by relative path."""
        view, request = self._prepare_request(format_name, **options)
        if isinstance(view, FileView):
            raise RenderError(f"{format_name} is a single-file format: call render or export")
        return {path: document.get_body().read() for path, document in view.render(request).items()}

    def export(
        self,
        format_name: str,
        output: PathLike,
        /,
        *,
        check: bool = False,
        verify: bool = False,
        **options: Unpack[RenderOptions],
    ) -> Exported:
        """Write `format_name` to the file or directory `output`. With `check`, only compare and write nothing.

        With `verify`, first validate the document with openapi-spec-validator. Raises ExportError if that fails, if the
        output cannot be written, or if an input or a previous export would be lost.
        """
        view, request = self._prepare_request(format_name, verify=verify, **options)
        return export_view(view, request, self._inputs, os.fspath(output), check=check, verify=verify)

    def _prepare_request(
        self,
        format_name: str,
        *,
        group: StrOrIterable = (),
        version: StrOrIterable = (),
        kind: StrOrIterable = (),
        preferred: bool = False,
        title: str | None = None,
        keep_names: PathLike | None = None,
        rename: Mapping[str, str] | None = None,
        since: CrdSet | None = None,
        progress: ProgressCallback = iter,
        verify: bool = False,
    ) -> tuple[View, RenderRequest]:
        view = _get_view(format_name)
        for name, value in {"keep_names": keep_names, "rename": rename, "since": since, "verify": verify}.items():
            if value and name not in view.supported_options:
                formats = [candidate.name for candidate in table.VIEWS if name in candidate.supported_options]
                raise RenderError(f"`{name}` is for {' or '.join(formats)}, not for {format_name}")
        if since:
            require_comparable(since._snapshot, since._sources, "the CRDs of `since`")
        options = ViewOptions(
            title,
            None if keep_names is None else _read_previous_export(keep_names),
            tuple(sorted((rename or {}).items())),
            since._snapshot if since else None,
        )
        request = RenderRequest(
            self._snapshot,
            GvkFilter.from_terms(_to_strings(group), _to_strings(version), _to_strings(kind), preferred=preferred),
            table.list_view_links(),
            progress=progress,
            all_builtins=self._sources.has_explicit_builtins,
            options=options,
        )
        require_complete_input(view, request, self._sources)
        if since:
            require_all_files_read(since._inputs, self._inputs, "the CRDs of `since`")
            require_all_files_read(self._inputs, since._inputs, "the CRDs")
        request = view.prepare_request(request)
        if request.snapshot is not self._snapshot:  # the bundled built-in APIs were added, and may shadow CRDs
            for diagnostic in request.snapshot.diagnostics:
                if diagnostic.code is Code.BUILTIN_GROUP:
                    log_diagnostic(diagnostic)
        return view, request


def load_filtered(sources: SourceOptions, format_name: str, gvk_filter: GvkFilter) -> CrdSet:
    """Load the resolved `sources` for `format_name`, skipping the files that `gvk_filter` cannot match."""
    if not _get_view(format_name).reads_all_crds and (skippable_files := find_skippable_files(gvk_filter, sources)):
        crds = CrdSet(replace(sources, skipped_files=skippable_files))
        with suppress(NoMatchError):  # the error's suggestions require all CRDs to be loaded
            crds._snapshot.resolve_filter(gvk_filter, include_builtins=False)
            return crds
    return CrdSet(sources)


def validate_sources(
    crds: CrdSet,
    new: SourceOptions,
    old: SourceOptions,
    *,
    skip_unknown: bool,
    skip_kind: StrOrIterable,
    allow_empty: bool,
    allow_unchecked: bool,
    require_crd_per_source: bool = False,
) -> Validation:
    """Implement `CrdSet.validate_files` for resolved sources, so that the CLI can resolve them with progress output.

    `require_crd_per_source` is for sources that cannot come from a glob, such as the values of `--crds`.
    """
    skipped_kinds = frozenset(kind.lower() for kind in _to_strings(skip_kind))
    validator = ManifestValidator(crds._kind_registry, skip_unknown, skipped_kinds)
    if require_crd_per_source:
        require_crd_in_each_source(crds._sources, {crd.origin.name for crd in crds._file_crds})
    files = list_manifest_files(new, allow_unchecked=allow_unchecked)
    validator = prepare_validator(validator, files, old, allow_empty=allow_empty, allow_unchecked=allow_unchecked)
    results = validate_files(validator.validate_manifest, new, files, allow_empty=allow_empty).results
    problems = (
        problem for result in results if result.kind.lower() not in skipped_kinds for problem in result.unchecked
    )
    if any(problem.reason == SKIPPED_KIND for problem in problems):
        require_no_damaged_files(crds._inputs, allow_unchecked=allow_unchecked)
    return Validation(tuple(_apply_unchecked_policy(result, allow_unchecked=allow_unchecked) for result in results))


def _apply_unchecked_policy(result: Result, *, allow_unchecked: bool) -> Result:
    """Record `allow_unchecked` in `result`. Without it, raise MissingEngineError if a rule needed the CEL engine."""
    if allow_unchecked:
        return result._replace(allow_unchecked=True)
    if any(problem.reason == UNCHECKED_RULE for problem in result.unchecked):
        require_cel_engine()
    return result


def diff(
    old: CrdSet,
    new: CrdSet,
    *,
    manifests: PathLike | Iterable[PathLike] = (),
    exclude: StrOrIterable = (),
    accept: PathLike | None = None,
    allow_unchecked: bool = False,
) -> "Diff":
    """Report what an upgrade from the `old` CRDs to the `new` CRDs breaks, as `crd-openapi diff` does.

    Raises InputError if `old` or `new` has an error, and SourceError if `manifests` or `accept` cannot be read.
    Raises MissingEngineError if there is a rule to check and no CEL engine, unless `allow_unchecked` is set.
    """
    manifest_sources = SourceOptions(_to_strings(manifests), exclude=_to_strings(exclude)).resolve()
    return diff_sources(
        old, new, manifest_sources, os.fspath(accept) if accept else None, allow_unchecked=allow_unchecked
    )


def diff_sources(
    old: CrdSet, new: CrdSet, manifests: SourceOptions, accept: str | None, *, allow_unchecked: bool
) -> Diff:
    """Implement `diff` for resolved `manifests`, so that the CLI can resolve them with progress output."""
    from aggregator.library.diff import diff_snapshots  # deferred: it imports CEL, which `export` does not need

    for crds, side_name in ((old, "the old CRDs"), (new, "the new CRDs")):
        require_comparable(crds._snapshot, crds._sources, side_name)
    require_all_files_read(old._inputs, new._inputs, "the old CRDs", allow_unchecked=allow_unchecked)
    require_all_files_read(new._inputs, old._inputs, "the new CRDs", allow_unchecked=allow_unchecked)
    return diff_snapshots(old._snapshot, new._snapshot, manifests, accept, allow_unchecked=allow_unchecked)


def _get_view(format_name: str) -> View:
    views = {view.name: view for view in table.VIEWS}
    if format_name not in views:
        raise RenderError(f"unknown format {format_name!r}; expected one of {', '.join(views)}")
    return views[format_name]


def _read_previous_export(path: PathLike) -> PreviousExport:
    if not path:  # for example, from an unset shell variable
        raise InputError("`keep_names` is an empty path")
    try:
        return PreviousExport(os.fspath(path), Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the `keep_names` file {path}: {error.strerror}") from None


def _to_strings(values: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    return (os.fspath(values),) if isinstance(values, str | os.PathLike) else tuple(map(str, values or ()))
