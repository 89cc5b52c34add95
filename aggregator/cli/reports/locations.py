"""Maps the source of a finding to a file in the repository, as GitHub expects it."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from aggregator.sources.remote.git_reference import GitReference
from aggregator.sources.remote.references import is_archive, is_remote_source


class SourceFile(NamedTuple):
    """The file that a source refers to."""

    path: Path
    """Relative to the repository root, or absolute for a file outside the repository."""
    is_exact: bool = True
    """False if the source is the file's content at a git ref, or a member of the archive at `path`."""
    has_lines: bool = True
    """False for an archive, to which a finding's line number does not apply."""


def find_source_file(source: str) -> SourceFile | None:
    """Return the file for `source`, or None for a stream, a URL, a rendered chart or a cluster."""
    if is_remote_source(source):
        reference = GitReference.parse(source) if source.startswith("git:") else None
        if not reference or not reference.path:
            return None
        # As in git, the path starts at the repository root unless its first segment is . or ..
        if reference.path.replace(os.sep, "/").partition("/")[0] in (".", ".."):
            return SourceFile(_to_repository_path(reference.path), is_exact=False)
        return SourceFile(Path(reference.path), is_exact=False)
    if os.path.isfile(source) or os.path.isdir(source):
        return SourceFile(_to_repository_path(source))
    if archive := next(filter(is_archive, map(str, Path(source).parents)), None):
        return SourceFile(_to_repository_path(archive), is_exact=False, has_lines=False)
    return None


def _to_repository_path(path: str) -> Path:
    """Return `path` relative to the repository root, or as an absolute path if it is outside.

    The root is that of the working directory's repository, else that of `path`'s, else the working directory.
    """
    real_path = Path(os.path.realpath(path))
    working_directory = Path.cwd()
    root = _find_repository_root(working_directory) or _find_repository_root(real_path.parent) or working_directory
    return real_path.relative_to(root) if real_path.is_relative_to(root) else real_path


@lru_cache(maxsize=1024)
def _find_repository_root(directory: Path) -> Path | None:
    # git itself is not run: a CI container often lacks it, or it rejects a checkout that another user owns.
    return next((parent for parent in (directory, *directory.parents) if os.path.exists(parent / ".git")), None)
