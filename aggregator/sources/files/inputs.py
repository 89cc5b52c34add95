"""List the input files of the sources, on disk or in memory, regardless of their content."""

import gzip
import io
import os
from collections.abc import Set
from typing import IO, NamedTuple

from isal import isal_zlib

from aggregator.core import limits
from aggregator.core.compressed import GZIP_WBITS
from aggregator.core.errors import SourceError
from aggregator.sources.files.scanning import scan_paths
from aggregator.sources.options import SourceOptions


class InputFile(NamedTuple):
    """A file on disk or in memory."""

    name: str
    size: int
    is_explicit: bool
    """Whether the user specified the file itself, rather than a parent directory."""
    compressed: bytes | None = None
    """The gzip-compressed content, or None for a file on disk."""

    @classmethod
    def from_gzip(cls, name: str, compressed: bytes, *, is_explicit: bool) -> InputFile:
        """Build an in-memory file. The size is read from the gzip trailer of `compressed`."""
        return cls(name, int.from_bytes(compressed[-4:], "little"), is_explicit, compressed)

    def open(self) -> IO[bytes]:
        """Open the file. A large in-memory file is decompressed as a stream, which is slower but uses less memory."""
        if self.compressed is None:
            return open(self.name, "rb")
        if self.compressed and self.size <= limits.MAX_DOCUMENT_BYTES:
            return io.BytesIO(isal_zlib.decompress(self.compressed, GZIP_WBITS))
        return io.BufferedReader(gzip.GzipFile(fileobj=io.BytesIO(self.compressed)))


def list_inputs(sources: SourceOptions) -> list[InputFile]:
    """List the files of the resolved `sources`, those on disk first. Raise SourceError for an unreadable path."""
    scan = scan_paths(map(os.path.normpath, sources.paths), sources.exclude)
    for path, message in scan.failures.items():
        raise SourceError(f"{path}: {message}")
    files = [InputFile(path, file_stat.size, path in scan.explicit_files) for path, file_stat in scan.files.items()]
    return files + list_in_memory_inputs(sources)


def list_in_memory_inputs(sources: SourceOptions) -> list[InputFile]:
    """List the in-memory files of the resolved `sources`: streams and fetched sources."""
    files = [InputFile.from_gzip(name, compressed, is_explicit=True) for name, compressed in sources.streams.items()]
    for source in sources.fetched_sources:
        files += (
            InputFile.from_gzip(name, compressed, is_explicit=name == source.name)
            for name, compressed in source.get_files_by_name().items()
        )
    return files


def find_sources_without(sources: SourceOptions, file_names: Set[str]) -> list[str]:
    """Return the names of the paths, streams and fetched sources that contain none of the files in `file_names`."""
    files_by_source: dict[str, list[str]] = {name: [name] for name in sources.streams}
    for path in map(os.path.normpath, sources.paths):
        files_by_source[path] = list(scan_paths([path], sources.exclude).files)
    for source in sources.fetched_sources:  # subchart archives have the name of their chart's directory
        files_by_source.setdefault(source.name, []).extend(source.get_files_by_name())
    # A file that two sources share is read once, under its first name.
    real_paths = set(map(os.path.realpath, file_names))
    return [name for name, files in files_by_source.items() if real_paths.isdisjoint(map(os.path.realpath, files))]
