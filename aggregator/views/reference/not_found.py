"""The content of the server's 404 page."""

from collections import defaultdict
from difflib import get_close_matches
from typing import NamedTuple

from aggregator.core.filters import get_group_label
from aggregator.core.text import escape_unprintable
from aggregator.kube.crd.model import ServedVersion
from aggregator.views.reference.contents import SiteContents

_MAX_MATCHES = 12
_MAX_PATH_LENGTH = 300
_MIN_SIMILARITY = 0.75


class NotFoundPage(NamedTuple):
    """The requested path, with suggestions."""

    title: str
    path: str
    matches: list[ServedVersion]
    group: str | None
    """The group that `path` appears to name."""


def build_not_found_page(contents: SiteContents, title: str, path: str) -> NotFoundPage:
    """Suggest the kinds whose name resembles the last segment of `path`, or else the kinds of its group."""
    path = escape_unprintable(path[:_MAX_PATH_LENGTH])
    path_segments = path.lower().strip("/").removesuffix(".html").removesuffix(".md").split("/")
    groups = {get_group_label(versions[0].group) for versions in contents.kinds}
    group = next(iter(get_close_matches(path_segments[0], groups, n=1, cutoff=_MIN_SIMILARITY)), None)
    group_kinds = [versions for versions in contents.kinds if get_group_label(versions[0].group) == group]
    is_group = len(path_segments) == 1 and path_segments[0] in groups
    similar_kinds = (
        []
        if is_group
        else _find_similar_kinds(path_segments[-1], group_kinds)
        + _find_similar_kinds(path_segments[-1], contents.kinds)
    )
    matches = dict.fromkeys(_select_version(versions, path_segments) for versions in similar_kinds or group_kinds)
    return NotFoundPage(title, path, list(matches)[:_MAX_MATCHES], group)


def _find_similar_kinds(name: str, kinds: list[list[ServedVersion]]) -> list[list[ServedVersion]]:
    kinds_by_name = defaultdict(list)
    for versions in kinds:
        names = versions[0].crd.names
        for alias in (names.kind.lower(), names.plural, *names.short_names):
            kinds_by_name[alias].append(versions)
    return [
        versions
        for alias in get_close_matches(name, kinds_by_name, n=6, cutoff=_MIN_SIMILARITY)
        for versions in kinds_by_name[alias]
    ]


def _select_version(versions: list[ServedVersion], path_segments: list[str]) -> ServedVersion:
    """Return the version named in `path_segments`, or else the preferred version."""
    return next(
        (served_version for served_version in versions if served_version.version.name in path_segments), versions[0]
    )
