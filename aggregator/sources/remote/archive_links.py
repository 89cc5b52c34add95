"""Resolve the symbolic and hard links of an archive against its member list, never the file system."""

import posixpath
from bisect import bisect_left
from collections.abc import Mapping, Set

from aggregator.sources.remote.fetched import FileCollector, UnreadEntry

MAX_TARGET_LENGTH = 4096
_MAX_PATH_SEGMENTS = 128
"""The budget for resolving one link. It also ends cycles."""


def resolve_links(links: Mapping[str, str], files: Set[str], collector: FileCollector, prefix: str) -> dict[str, str]:
    """Return the `files` that `collector` includes only through a link, each with the path of that link.

    `links` maps each link's path to its target. A link that cannot be followed is recorded in `collector`, whose paths
    start with `prefix`. As on disk, a file with several paths is read once.
    """
    link_by_target: dict[str, str] = {}
    sorted_paths = sorted(files | links.keys()) if links else []
    for path in sorted(links):
        target = _resolve_path(path, links)
        if target is not None and target in files:
            if collector.is_file_included(prefix + path) and not collector.is_file_included(prefix + target):
                link_by_target.setdefault(target, path)
        elif target is None or not _is_directory(target, sorted_paths):
            collector.add_broken_link(prefix + path)
        elif collector.is_directory_included(prefix + path) and not collector.is_directory_included(prefix + target):
            entry = UnreadEntry("is a link to a hidden or excluded directory", is_required=True)
            collector.unread_entries[prefix + path] = entry
    return link_by_target


def _resolve_path(path: str, links: Mapping[str, str]) -> str | None:
    """Return `path` with every link replaced by its target, or None if it leaves the archive or exceeds the budget."""
    resolved, pending = "", path.split("/")[::-1]
    for _ in range(_MAX_PATH_SEGMENTS):
        if not pending:
            return resolved
        segment = pending.pop()
        if segment == "..":
            if not resolved:
                return None
            resolved = posixpath.dirname(resolved)
        elif segment not in ("", "."):
            child = posixpath.join(resolved, segment)
            if (target := links.get(child)) is None:
                resolved = child
            elif not target or target.startswith("/") or len(target) > MAX_TARGET_LENGTH:
                return None
            else:
                pending += reversed(target.split("/", _MAX_PATH_SEGMENTS))
    return None


def _is_directory(path: str, sorted_paths: list[str]) -> bool:
    """Return whether any of `sorted_paths` is below `path`. An archive may have no members for its directories."""
    prefix = posixpath.join(path, "")
    index = bisect_left(sorted_paths, prefix)
    return index < len(sorted_paths) and sorted_paths[index].startswith(prefix)
