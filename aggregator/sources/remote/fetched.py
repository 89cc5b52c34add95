"""Store the files of a source in memory, within the limits on size and entry count."""

import os
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from isal import isal_zlib

from aggregator.core import limits
from aggregator.core.compressed import GZIP_WBITS
from aggregator.core.errors import SourceError
from aggregator.sources.remote.references import CHART_FILE

type PathFilter = Callable[[str], bool]
"""A predicate that selects the files to read. It takes a relative path with / separators."""


class UnreadEntry(NamedTuple):
    """An entry of an archive or a git tree whose content is not available."""

    reason: str
    """The text that follows the entry's name in a message."""
    is_required: bool
    """False for a link that is not named like a manifest: it matters only if its target was a directory."""
    commit_id: str = ""
    """The commit of a submodule."""


@dataclass(frozen=True)
class FetchedSource:
    """The files of one source, gzip-compressed because a server keeps them in memory for its lifetime."""

    name: str
    """The source reference, without credentials."""
    files: dict[str, bytes] = field(repr=False)
    """By relative path with / separators. A single-file source has the path ""."""
    is_archive: bool = False
    unread_entries: dict[str, UnreadEntry] = field(default_factory=dict)
    """By relative path."""

    def format_file_name(self, relative_path: str) -> str:
        """Return the display name of the file at `relative_path`. Names sort like paths on disk."""
        separator = "" if not relative_path or self.name.endswith((":", "#", "/")) else os.sep
        return self.name + separator + relative_path.replace("/", os.sep)

    def get_files_by_name(self) -> dict[str, bytes]:
        """Return `files` keyed by display name."""
        return {self.format_file_name(relative_path): content for relative_path, content in self.files.items()}


@dataclass
class FileCollector:
    """Collect the files of one source. Methods raise SourceError if a limit is exceeded."""

    path_filter: PathFilter
    files: dict[str, bytes] = field(default_factory=dict)
    subcharts: dict[str, bytes] = field(default_factory=dict)
    """The archives in `charts` directories, which are opened only if the source is a chart."""
    unread_entries: dict[str, UnreadEntry] = field(default_factory=dict)
    _member_count: int = 0
    _total_bytes: int = 0

    def is_file_included(self, relative_path: str) -> bool:
        """Return whether the file at `relative_path` should be passed to `add_file`."""
        return self.path_filter(
            f"{relative_path}/{CHART_FILE}" if is_subchart_archive(relative_path) else relative_path
        )

    def is_directory_included(self, relative_path: str) -> bool:
        """Return whether the manifests in the directory `relative_path` would be read. The root is ""."""
        return self.path_filter(posixpath.join(relative_path, "*.yaml"))

    def add_submodule(self, relative_path: str, commit_id: str) -> None:
        """Record a git submodule, unless it is excluded."""
        if self.is_directory_included(relative_path):
            self.unread_entries[relative_path] = UnreadEntry(
                "is a git submodule", is_required=True, commit_id=commit_id
            )

    def add_broken_link(self, relative_path: str) -> None:
        """Record a link that is dangling, circular or points outside the source, unless it is excluded."""
        is_required = self.is_file_included(relative_path)
        if is_required or (self.is_directory_included(relative_path) and not posixpath.splitext(relative_path)[1]):
            self.unread_entries[relative_path] = UnreadEntry("is a link whose target is not in the source", is_required)

    def count_member(self, size: int) -> None:
        """Count a member of `size` bytes against the limits, before it is read."""
        self._member_count += 1
        self._total_bytes += size
        check_member_count(self._member_count)
        check_source_size(self._total_bytes)

    def add_file(self, relative_path: str, content: bytes) -> None:
        """Store `content` as the file or subchart archive at `relative_path`."""
        if is_subchart_archive(relative_path):
            self.subcharts[relative_path] = content
        else:
            self.files[relative_path] = compress_gzip(content)


def is_subchart_archive(relative_path: str) -> bool:
    """Return whether `relative_path` is a Helm dependency archive, charts/*.tgz."""
    return relative_path.endswith(".tgz") and relative_path.split("/")[-2:-1] == ["charts"]


def compress_gzip(content: bytes) -> bytes:
    """Compress `content` with gzip."""
    return isal_zlib.compress(content, 1, GZIP_WBITS)


def read_limited(stream: IO[bytes]) -> bytes:
    """Read `stream` to EOF. Raise SourceError as soon as it exceeds MAX_FILE_BYTES."""
    blocks, size = [], 0
    while block := stream.read(limits.MIB):
        size += len(block)
        check_source_size(size)
        blocks.append(block)
    return b"".join(blocks)


def check_source_size(size_bytes: int) -> None:
    """Raise SourceError if `size_bytes` exceeds MAX_FILE_BYTES."""
    if size_bytes > limits.MAX_FILE_BYTES:
        limit_mib = limits.MAX_FILE_BYTES // limits.MIB
        raise SourceError(f"source size of at least {size_bytes:,} bytes exceeds the limit of {limit_mib} MiB")


def check_member_count(count: int) -> None:
    """Raise SourceError if `count` exceeds MAX_SOURCE_ENTRIES."""
    if count > limits.MAX_SOURCE_ENTRIES:
        raise SourceError(f"source exceeds the limit of {limits.MAX_SOURCE_ENTRIES:,} entries")
