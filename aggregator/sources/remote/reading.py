"""Fetch any remote source or archive. Errors are prefixed with the source name and have credentials redacted."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aggregator.core.errors import SourceError
from aggregator.sources.remote.archives import find_chart_root, has_archive_signature, read_archive, read_subcharts
from aggregator.sources.remote.credentials import extract_credentials, redact_secrets, strip_credentials
from aggregator.sources.remote.fetched import (
    FetchedSource,
    FileCollector,
    PathFilter,
    check_source_size,
    is_subchart_archive,
)
from aggregator.sources.remote.git import read_git
from aggregator.sources.remote.git_reference import GitReference
from aggregator.sources.remote.helm import HelmOptions, render_chart
from aggregator.sources.remote.references import CHART_FILE, GIT_PREFIXES, UNSUPPORTED_ARCHIVE_SUFFIXES, is_archive

_MAX_MESSAGE_LENGTH = 1000


def fetch_source(
    source: str, path_filter: PathFilter, helm_options: HelmOptions, report_progress: Callable[[str], None]
) -> FetchedSource:
    """Fetch `source`, a remote source or an archive on disk. Raise SourceError.

    `report_progress` is called with progress messages.
    """
    collector = FileCollector(path_filter)
    is_on_disk = is_archive(source)
    git_reference = GitReference.parse(source) if source.startswith(GIT_PREFIXES) and not is_on_disk else None
    name = (
        git_reference.name if git_reference else os.path.normpath(source) if is_on_disk else strip_credentials(source)
    )
    secrets = extract_credentials(git_reference.url or "" if git_reference else source)
    if source.startswith("helm:"):
        secrets += helm_options.list_secrets()
    report_progress(f"Reading {name}")
    with _wrap_errors(name, secrets):
        if name.lower().endswith(UNSUPPORTED_ARCHIVE_SUFFIXES) and not source.startswith("helm:"):
            raise SourceError("only .tar.gz, .tgz and .zip archives are supported. Extract it first")
        content: bytes | None
        if is_on_disk:
            content = _read_file(Path(source))
        elif git_reference:
            content = read_git(git_reference, collector)
        elif source.startswith("helm:"):
            content = render_chart(source, helm_options)
        else:
            content = _fetch_url(source, lambda progress: report_progress(f"Downloaded {progress} from {name}"))
        is_archive_content = is_on_disk or has_archive_signature(content or b"")
        if content is not None and is_archive_content:
            read_archive(content, collector)
        elif content is not None:
            collector.add_file("", content)
        if CHART_FILE in collector.files or (is_archive_content and find_chart_root(list(collector.files))):
            read_subcharts(collector)
    return FetchedSource(name, collector.files, is_archive_content, collector.unread_entries)


def fetch_subcharts(chart: str, path_filter: PathFilter) -> FetchedSource:
    """Read the subchart archives in the directory `chart`. Raise SourceError."""
    collector = FileCollector(path_filter)
    name = os.path.normpath(chart)
    with _wrap_errors(name, []):
        for path in sorted(Path(chart).glob("charts/**/*.tgz")):
            relative_path = path.relative_to(chart).as_posix()
            if is_subchart_archive(relative_path) and collector.is_file_included(relative_path) and path.is_file():
                collector.add_file(relative_path, _read_file(path))
        read_subcharts(collector)
    return FetchedSource(name, collector.files, unread_entries=collector.unread_entries)


def _read_file(path: Path) -> bytes:
    check_source_size(path.stat().st_size)
    return path.read_bytes()


def _fetch_url(url: str, report_progress: Callable[[str], None]) -> bytes:
    from aggregator.sources.remote.download import download_url  # only URLs need urllib and ssl

    if not url.lower().startswith(("http://", "https://")):
        raise SourceError("the scheme is not http or https. Prefix a chart with helm: and a repository with git+")
    return download_url(url, report_progress)


@contextmanager
def _wrap_errors(name: str, secrets: list[str]) -> Iterator[None]:
    try:
        yield
    except (SourceError, OSError, ValueError) as error:  # ValueError is for a null character in an argument
        message = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        line = " ".join(redact_secrets(message, secrets).split())
        raise SourceError(f"{name}: {line[:_MAX_MESSAGE_LENGTH]}") from None
