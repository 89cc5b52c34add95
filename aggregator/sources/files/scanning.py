"""Find the files under the paths that the user specified."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import TYPE_CHECKING, NamedTuple

from aggregator.core.errors import SourceError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


class FileStat(NamedTuple):
    """The `stat` fields that change whenever a file changes."""

    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int


@dataclass
class ScanResult:
    """The state of the scanned paths at one point in time."""

    files: dict[str, FileStat] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    """The error message for each file or directory that cannot be read."""
    explicit_files: set[str] = field(default_factory=set)
    """The files that the user specified, as keys of `files`."""
    directories: set[str] = field(default_factory=set)
    """The directories that were traversed."""


def scan_paths(paths: Iterable[str], exclude: Sequence[str] = ()) -> ScanResult:
    """List the files to read. Each of `paths` is included regardless of its suffix and of `exclude`."""
    result = ScanResult()
    seen: dict[tuple[int, int], str] = {}
    for path in paths:
        _DirectoryWalker(path, _compile_excludes(exclude, path) if exclude else None, result, seen).add(path)
    return result


def build_file_filter(directory: str, exclude: Sequence[str]) -> Callable[[str], bool]:
    """Return a predicate that applies the rules of `scan_paths` to a `directory` that is not on disk.

    The predicate takes a relative path with / separators.
    """
    exclude_spec = _compile_excludes(exclude, directory) if exclude else None

    def is_included(relative_path: str) -> bool:
        segments = relative_path.split("/")
        if not _has_manifest_suffix(relative_path) or any(map(_is_hidden, segments)):
            return False
        if exclude_spec is None:
            return True
        # A negated glob cannot re-include a file in an excluded directory.
        parents = accumulate(f"{segment}/" for segment in segments[:-1])
        return not any(map(exclude_spec.match_file, chain(parents, [relative_path])))

    return is_included


def is_within(path: str, directory: str) -> bool:
    """Return whether `path` is below `directory`. Both must come from the same scan."""
    return path.startswith(os.path.join(directory, ""))


def _has_manifest_suffix(path: str) -> bool:
    return path.lower().endswith(_MANIFEST_SUFFIXES)


def _is_hidden(name: str) -> bool:
    """Return whether `name` is hidden, like .git, editor swap files and a ConfigMap's ..data directory."""
    return name.startswith(".")


def _compile_excludes(globs: Iterable[str], directory: str = ".") -> GitIgnoreSpec:
    """Compile `globs` as the lines of a .gitignore in `directory`. Raise SourceError if one is malformed."""
    from pathspec import GitIgnoreSpec  # a 9 ms import that only `exclude` needs

    prefix = directory.replace(os.sep, "/").rstrip("/") + "/"
    lines = []
    for glob in globs:
        glob = glob.replace(os.sep, "/")
        lines.append(glob.removeprefix(".") if glob.startswith("./") else glob)
        # Shell completion is relative to the working directory, so a glob may start with `directory` itself.
        if (relative_glob := glob.removeprefix("./")).startswith(prefix):
            lines.append("/" + relative_glob.removeprefix(prefix))
    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error) as error:
        raise SourceError(f"invalid exclude glob: {error}") from None


@dataclass
class _DirectoryWalker:
    """Add the files under `root` to `result`."""

    root: str
    exclude_spec: GitIgnoreSpec | None
    result: ScanResult
    seen: dict[tuple[int, int], str]
    """The first path of each device and inode, so that links do not cause duplicates."""

    def add(self, path: str) -> None:
        is_explicit = path == self.root
        is_included = is_explicit or _has_manifest_suffix(path)
        try:
            file_stat = os.stat(path)
            identity = (file_stat.st_dev, file_stat.st_ino)
            if stat.S_ISDIR(file_stat.st_mode) and identity not in self.seen:
                is_included = True
                self.seen[identity] = path
                self._add_directory(path)
            elif is_included and stat.S_ISREG(file_stat.st_mode):
                first_path = self.seen.setdefault(identity, path)
                self.result.files[first_path] = FileStat(
                    file_stat.st_ino, file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns
                )
                if is_explicit:
                    self.result.explicit_files.add(first_path)
        except OSError as error:
            if is_included and (is_explicit or os.path.lexists(path)):
                self.result.failures[path] = error.strerror or "cannot be read"

    def _add_directory(self, directory: str) -> None:
        with os.scandir(directory) as listing:
            entries = sorted((entry for entry in listing if not _is_hidden(entry.name)), key=lambda entry: entry.name)
        self.result.directories.add(directory)
        for entry in entries:
            if not self._is_excluded(entry.path):
                self.add(entry.path)

    def _is_excluded(self, path: str) -> bool:
        if self.exclude_spec is None:
            return False
        relative_path = path.removeprefix(os.path.join(self.root, ""))
        return self.exclude_spec.match_file(relative_path + "/" if os.path.isdir(path) else relative_path)
