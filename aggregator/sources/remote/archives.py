"""Read .tar.gz and .zip archives in memory. Nothing is extracted, and no link is followed out of the archive."""

import io
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from isal import igzip, igzip_lib

from aggregator.core import limits
from aggregator.core.errors import SourceError
from aggregator.sources.remote.archive_links import MAX_TARGET_LENGTH, resolve_links
from aggregator.sources.remote.fetched import FileCollector, check_member_count, check_source_size
from aggregator.sources.remote.references import CHART_FILE

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_DIRECTORY_ENTRY = b"PK\x01\x02"
_ZIP_ENCRYPTED_FLAG = 1
_TAR_BLOCK_BYTES = 32 * 1024
_CORRUPTION_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    igzip_lib.IsalError,
    OSError,
    ValueError,
    RuntimeError,
)


class _ArchiveMember(NamedTuple):
    path: str
    size: int
    read: Callable[[], bytes] | None = None
    """Set for a regular file. Valid only until the iteration advances."""
    link_target: str | None = None
    """Relative to the member's directory."""


def has_archive_signature(content: bytes) -> bool:
    """Return whether `content` starts with a zip or gzip signature."""
    return content.startswith((_GZIP_SIGNATURE, *_ZIP_SIGNATURES))


def read_archive(content: bytes, collector: FileCollector, prefix: str = "") -> None:
    """Add the files of the archive `content` to `collector`, with `prefix` before their paths. Raise SourceError."""
    if not has_archive_signature(content):
        raise SourceError("it is neither a .tar.gz nor a .zip archive")
    iter_members = _iter_tar_members if content.startswith(_GZIP_SIGNATURE) else _iter_zip_members
    files: set[str] = set()
    links: dict[str, str] = {}
    with _translate_archive_errors():
        for member in iter_members(content):
            collector.count_member(member.size)
            if member.link_target is not None:
                links[member.path] = member.link_target
            elif member.read:
                files.add(member.path)
                if collector.is_file_included(prefix + member.path):
                    collector.add_file(prefix + member.path, member.read())
        # A tar stream cannot seek, so the files that are included only through a link need a second pass.
        if link_by_target := resolve_links(links, files, collector, prefix):
            for member in iter_members(content):
                if member.read and member.path in link_by_target:
                    collector.add_file(prefix + link_by_target[member.path], member.read())


def read_subcharts(collector: FileCollector) -> None:
    """Add the files of the subchart archives in `collector`, recursively. Raise SourceError."""
    for _ in range(limits.MAX_SUBCHART_DEPTH):
        subcharts = collector.subcharts
        collector.subcharts = {}
        for relative_path, content in subcharts.items():
            try:
                read_archive(content, collector, f"{relative_path}/")
            except SourceError as error:
                raise SourceError(f"{relative_path}: {error}. Fetch it again, or skip it with `exclude`") from None
    if collector.subcharts:
        raise SourceError(f"subchart nesting depth exceeds the limit of {limits.MAX_SUBCHART_DEPTH}")


def find_chart_root(paths: list[str]) -> str | None:
    """Return the top-level directory if `paths` are the files of a packaged chart, or else None."""
    root = paths[0].partition("/")[0] if paths else ""
    is_chart = f"{root}/{CHART_FILE}" in paths and all(path.startswith(f"{root}/") for path in paths)
    return root if is_chart else None


class _LimitedGzipFile(igzip.IGzipFile):
    """A gzip reader that enforces the source size limit, including tar headers, which member sizes omit."""

    def read(self, size: int | None = -1) -> bytes:
        block = super().read(size)
        check_source_size(self.tell())
        return block


def _iter_tar_members(content: bytes) -> Iterator[_ArchiveMember]:
    stream = _LimitedGzipFile(fileobj=io.BytesIO(content))  # type: ignore[no-untyped-call]
    with stream, tarfile.open(fileobj=stream, mode="r|", bufsize=_TAR_BLOCK_BYTES) as archive:
        for info in archive:
            member = _ArchiveMember(_normalize_member_path(info.name), max(info.size, 0))
            if info.issym():
                yield member._replace(link_target=info.linkname)
            elif info.islnk():  # a hard link's target is relative to the root
                yield member._replace(
                    link_target="../" * member.path.count("/") + _normalize_member_path(info.linkname)
                )
            elif info.isfile() and (file := archive.extractfile(info)):
                yield member._replace(read=file.read)
            else:
                yield member
        # tarfile treats a truncated or corrupt header as the end. The trailing gzip checksum detects both.
        while stream.read(limits.MIB):
            pass


def _iter_zip_members(content: bytes) -> Iterator[_ArchiveMember]:
    check_member_count(content.count(_ZIP_DIRECTORY_ENTRY))  # zipfile would first parse them all
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for info in archive.infolist():
            member = _ArchiveMember(_normalize_member_path(info.filename.replace("\\", "/")), info.file_size)
            if stat.S_ISLNK(info.external_attr >> 16):
                target = _read_zip_member(archive, info, MAX_TARGET_LENGTH + 1)
                yield member._replace(link_target=target.decode(errors="replace"))
            elif info.is_dir():
                yield member
            else:
                yield member._replace(read=partial(_read_zip_member, archive, info, info.file_size))


def _read_zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, max_bytes: int) -> bytes:
    if info.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise SourceError(f"{info.filename} is encrypted")
    # zipfile decompresses the other methods without a size limit.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise SourceError(f"{info.filename} uses a compression method other than deflate")
    with archive.open(info) as file:
        return file.read(max_bytes)


def _normalize_member_path(name: str) -> str:
    return posixpath.normpath(name).lstrip("/")


@contextmanager
def _translate_archive_errors() -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise SourceError("the archive is truncated") from None
    except _CORRUPTION_ERRORS as error:  # type: ignore[misc]  # isal declares its error as an instance
        raise SourceError(f"the archive is corrupt or truncated: {error}") from None
