"""The search index files, in load order: kinds, field names, field descriptions.

They are scripts, because a page opened from a file: URL cannot fetch other data.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import count

import msgspec

from aggregator.catalog.body import Body
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import encode_json
from aggregator.core.filters import get_group_label
from aggregator.kube.crd.model import ServedVersion
from aggregator.views.reference import summaries
from aggregator.views.reference.contents import SiteContents
from aggregator.views.reference.urls import build_page_path

_SHARD_COUNT = 8
_SCRIPT_PREFIX = CompressedChunk.from_bytes(b'document.dispatchEvent(new CustomEvent("search-index",{detail:{')
_SCRIPT_SUFFIX = CompressedChunk.from_bytes(b"}}));\n")


def build_search_renderers(contents: SiteContents) -> dict[str, Callable[[], Body]]:
    """Return the render function of each index file, by path."""
    files: dict[str, Callable[[], Body]] = {"search/kinds.js": partial(_render_kinds, contents)}
    for shard_index in range(_SHARD_COUNT):
        files[f"search/fields-{shard_index}.js"] = partial(_render_outlines, contents, shard_index)
        files[f"search/descriptions-{shard_index}.js"] = partial(_render_descriptions, contents, shard_index)
    return files


def _render_kinds(contents: SiteContents) -> Body:
    entries = []
    for versions in contents.kinds:
        names = versions[0].crd.names
        group = get_group_label(versions[0].group)
        aliases = [names.plural, *names.short_names]
        entries.append([names.kind, group, aliases, names.categories, list(map(build_page_path, versions))])
    shard_indexes = sorted(set(map(_get_shard_index, contents.kinds)))
    return Body.join(
        [_SCRIPT_PREFIX, b'"kinds":%s,"parts":%s' % (encode_json(entries), encode_json(shard_indexes)), _SCRIPT_SUFFIX]
    )


def _get_shard_index(versions: list[ServedVersion]) -> int:
    # Kinds of the same name in different groups tend to have the same descriptions.
    return zlib.crc32(versions[0].kind.encode()) % _SHARD_COUNT


def _list_shard_entries(
    contents: SiteContents, shard_index: int, encode_entry: Callable[[list[ServedVersion]], bytes]
) -> list[CompressedChunk]:
    """Return an entry for each kind in `shard_index`. Each is cached separately to survive changes to other kinds."""

    def get_entry(versions: list[ServedVersion]) -> CompressedChunk:
        key = encode_entry.__name__, tuple(served_version.digest for served_version in versions)
        owner = contents.get_cache_owner(versions[0])
        return contents.snapshot.cache.get(
            owner, "reference-search-entry", key, lambda: CompressedChunk.from_bytes(encode_entry(versions))
        )

    return [get_entry(versions) for versions in contents.kinds if _get_shard_index(versions) == shard_index]


def _render_outlines(contents: SiteContents, shard_index: int) -> Body:
    return Body.join(
        [
            _SCRIPT_PREFIX,
            b'"outlines":[',
            *_list_shard_entries(contents, shard_index, _encode_kind_outlines),
            b"]",
            _SCRIPT_SUFFIX,
        ]
    )


def _encode_kind_outlines(versions: list[ServedVersion]) -> bytes:
    return b"\n%s," % encode_json(
        [
            [build_page_path(served_version), summaries.format_field_outline(served_version)]
            for served_version in versions
        ]
    )


def _render_descriptions(contents: SiteContents, shard_index: int) -> Body:
    """Render the distinct descriptions of `shard_index`, and for each page the index of each field's description."""
    indexes = _create_string_table()
    pages: list[object] = []
    for entry in _list_shard_entries(contents, shard_index, _encode_kind_descriptions):
        descriptions, kind_pages = msgspec.msgpack.decode(entry.decompress())
        remapped_indexes = [indexes[text] for text in descriptions]
        pages += ([path, [remapped_indexes[index] for index in kind_indexes]] for path, kind_indexes in kind_pages)
    return Body.join([_SCRIPT_PREFIX, b'"descriptions":\n%s\n' % encode_json([list(indexes), pages]), _SCRIPT_SUFFIX])


def _encode_kind_descriptions(versions: list[ServedVersion]) -> bytes:
    """Return the data of `_render_descriptions` for one kind, as MessagePack for fast decoding."""
    indexes = _create_string_table()
    pages = [
        [build_page_path(served_version), [indexes[text] for text in summaries.list_descriptions(served_version)]]
        for served_version in versions
    ]
    return msgspec.msgpack.encode([list(indexes), pages])


def _create_string_table() -> dict[str, int]:
    """Return a mapping that assigns the next index to each new string."""
    return defaultdict(count().__next__)
