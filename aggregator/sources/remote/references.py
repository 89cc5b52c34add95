"""Distinguish remote sources from local paths. Every command imports this module, so keep its imports cheap."""

import os
import re

REMOTE_SOURCE_PREFIX = re.compile(r"git[:+]|helm:|[A-Za-z][A-Za-z0-9+.-]+://")
"""A scheme has at least two characters, so that a Windows drive letter does not match."""
GIT_PREFIXES = ("git:", "git+")
CHART_FILE = "Chart.yaml"
UNSUPPORTED_ARCHIVE_SUFFIXES = (".tar", ".xz", ".txz", ".bz2", ".zst", ".yaml.gz", ".yml.gz", ".json.gz")
"""The suffixes of archives and compressed files that cannot be read."""


def is_remote_source(source: str) -> bool:
    """Return whether `source` is a URL or starts with git:, git+ or helm:, and is not an existing path."""
    return bool(REMOTE_SOURCE_PREFIX.match(source)) and not os.path.exists(source)


def is_archive(path: str) -> bool:
    """Return whether `path` is a file with an archive suffix."""
    return path.lower().endswith((".tgz", ".tar.gz", ".zip", *UNSUPPORTED_ARCHIVE_SUFFIXES)) and os.path.isfile(path)


def is_chart(directory: str) -> bool:
    """Return whether `directory` is the root of a Helm chart."""
    return os.path.isfile(os.path.join(directory, CHART_FILE))


def is_cluster_source(source: str) -> bool:
    """Return whether `source` has the form `cluster:[CONTEXT]` and is not an existing path."""
    return source.startswith("cluster:") and not os.path.lexists(source)
