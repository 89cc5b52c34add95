"""Build hints on how to render a chart whose templates contain CRDs."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath, PurePosixPath
from typing import TYPE_CHECKING

from aggregator.core.manifests.parsing import TEMPLATE_HINT
from aggregator.kube.crd.model import LoadResult
from aggregator.sources.remote.references import CHART_FILE, GIT_PREFIXES, is_chart

if TYPE_CHECKING:
    from aggregator.sources.remote.fetched import FetchedSource


def add_helm_hint(result: LoadResult, path: str, source: FetchedSource | None = None) -> LoadResult:
    """Put the exact helm: source into the hints of template errors. `path` is on disk, or relative to `source`."""
    if not any(diagnostic.specific_hint == TEMPLATE_HINT for diagnostic in result.diagnostics):
        return result
    hint = _build_fetched_hint(source, path) if source else _build_local_hint(path)
    diagnostics = (
        replace(diagnostic, specific_hint=hint) if diagnostic.specific_hint == TEMPLATE_HINT else diagnostic
        for diagnostic in result.diagnostics
    )
    return replace(result, diagnostics=tuple(diagnostics))


def _build_local_hint(path: str) -> str:
    chart = _find_outermost_chart(PurePath(path), lambda directory: is_chart(str(directory)))
    return _format_hint(str(chart)) if chart else TEMPLATE_HINT


def _build_fetched_hint(source: FetchedSource, relative_path: str) -> str:
    from aggregator.sources.remote.archives import find_chart_root

    is_packaged = source.is_archive and find_chart_root(list(source.files))
    if os.path.isdir(source.name) or (is_packaged and not source.name.startswith(GIT_PREFIXES)):
        return _format_hint(source.name)
    chart = _find_outermost_chart(
        PurePosixPath(relative_path), lambda directory: str(directory / CHART_FILE) in source.files
    )
    if not chart:
        return TEMPLATE_HINT
    return f"Helm needs the files of {source.name} in a local directory DIR. {_format_hint(str('DIR' / chart))}"


def _find_outermost_chart(path: PurePath, is_chart_directory: Callable[[PurePath], bool]) -> PurePath | None:
    """Return the outermost chart that contains `path`. A subchart is rendered through its parent, with its values."""
    return next(filter(is_chart_directory, reversed(path.parents)), None)


def _format_hint(chart: str) -> str:
    return f"Pass the chart as helm:{chart}, with --helm-set or --helm-values if a value enables its CRDs."
