"""Find the files that a filtered export does not need to parse.

CRDs affect each other only within a group, where their names may conflict. So a file is skipped only if it
unambiguously contains one CRD, in a group from which the filter selects nothing.
"""

import re
from contextlib import suppress
from typing import NamedTuple

from aggregator.core import limits
from aggregator.core.diagnostics import DeclaredGvk
from aggregator.core.errors import SourceError
from aggregator.core.filters import GvkFilter
from aggregator.core.manifests.splitting import iter_text_blocks
from aggregator.sources.files.detection import find_group_kind_in_text, has_crd_keywords
from aggregator.sources.files.inputs import InputFile, list_inputs
from aggregator.sources.options import SourceOptions

_PREAMBLE_REGEX = re.compile(r"\A(?:\n|#.*|---)*")
_GROUP_IN_NAME_REGEX = re.compile(r"\n  name: [a-z0-9-]+\.(.+)")
_STATUS_REGEX = re.compile(r"\nstatus:(?:\n .*)*")
_UNIQUE_MARKERS = ("apiextensions.k8s.io/v1", "\n  group:", "\n    kind:")
"""Each must occur once: a truncated second CRD still has its apiVersion, and a duplicate key overrides the first."""


class _PrescanResult(NamedTuple):
    """The result of scanning a file without parsing it."""

    group: str | None
    """The group of the file's only CRD, or None if that is ambiguous."""
    may_be_selected: bool


def find_skippable_files(gvk_filter: GvkFilter, sources: SourceOptions) -> frozenset[str]:
    """Return the files on disk that cannot affect what `gvk_filter` selects."""
    if sources.cluster or not (gvk_filter.groups or gvk_filter.kinds):
        return frozenset()
    with suppress(OSError, SourceError):  # the error is reported when the files are read
        results = {file: _prescan_file(file, gvk_filter) for file in list_inputs(sources)}
        needed_groups = gvk_filter.groups or {result.group for result in results.values() if result.may_be_selected}
        if None not in needed_groups:
            skippable = (file for file, result in results.items() if result.group and result.group not in needed_groups)
            return frozenset(file.name for file in skippable if file.compressed is None)
    return frozenset()


def _prescan_file(file: InputFile, gvk_filter: GvkFilter) -> _PrescanResult:
    if file.size > limits.MAX_DOCUMENT_BYTES:
        return _PrescanResult(None, may_be_selected=True)
    with file.open() as stream:
        text = "".join(iter_text_blocks(stream, errors="replace"))
    declared = find_group_kind_in_text(text)
    if declared.group and declared.kind and _is_unambiguous(text, declared):
        return _PrescanResult(declared.group, gvk_filter.may_match(declared))
    lowercase_text = text.lower()
    return _PrescanResult(
        None, has_crd_keywords(text) and any(term.partition("/")[0] in lowercase_text for term in gvk_filter.kinds)
    )


def _is_unambiguous(text: str, declared: DeclaredGvk) -> bool:
    """Return whether `text` is a single decodable document that is consistent with the `declared` group and kind."""
    if "\n---" in _PREAMBLE_REGEX.sub("", text, count=1) or "\N{REPLACEMENT CHARACTER}" in text:
        return False
    name_match = _GROUP_IN_NAME_REGEX.search(text)
    without_status = _STATUS_REGEX.sub("", text)  # status repeats the names
    return bool(name_match and name_match[1] == declared.group) and all(
        without_status.count(marker) == 1 for marker in _UNIQUE_MARKERS
    )
