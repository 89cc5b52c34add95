"""Record metadata about the input files, at read time, that their CRDs and diagnostics do not contain."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aggregator.core.errors import SourceError
from aggregator.core.manifests.splitting import iter_text_blocks
from aggregator.kube.crd.dialects import API_VERSIONS_BY_KIND
from aggregator.sources.files.defects import (
    NO_OBJECT,
    detect_file_defect,
    has_manifest,
    is_schema_document,
    is_tool_config,
)
from aggregator.sources.files.detection import find_crd_names_in_text, find_kinds_in_text, is_probable_crd
from aggregator.sources.files.inputs import InputFile, list_in_memory_inputs
from aggregator.sources.files.scanning import is_within, scan_paths
from aggregator.sources.options import SourceOptions

type FileIdentity = tuple[int, int]
"""A regular file's device and inode."""


class SuspectFile(NamedTuple):
    """A file without a Kubernetes object, a broken link or a submodule. It matters only if a CRD is missing."""

    path: str
    reason: str
    """The text that follows `path` in a message."""
    name: str
    """The key that matches it across a diff: a file's base name, or a link's or submodule's relative path."""
    is_damaged: bool = False
    """Whether the file is empty, an LFS pointer or markup."""
    fingerprint: str = ""
    """A submodule's commit, or the hash of a damaged file."""


class InputInventory(NamedTuple):
    """Input metadata that prevents overwriting an input, and reporting an unreadable CRD as removed."""

    crd_files: Mapping[str, str]
    """The file of each CRD, by CRD name. It is empty for a CRD from a cluster."""
    suspects: tuple[SuspectFile, ...]
    directories: Set[str]
    """The directories on disk that were read."""
    empty_directories: tuple[str, ...]
    """The explicit directories that contain no file other than `suspects`."""
    input_identities: Set[FileIdentity]
    """The files that an export must never replace."""
    sibling_identities: Set[FileIdentity]
    """The other files in input directories. An export may replace one only if it is a previous export."""


def build_inventory(sources: SourceOptions, parsed_files: Set[str], crd_files: Mapping[str, str]) -> InputInventory:
    """Inspect the inputs of `sources`. `parsed_files` are those that yielded a CRD in `crd_files` or a diagnostic."""
    paths = [os.path.normpath(path) for path in sources.paths]
    scan = scan_paths(paths, sources.exclude)
    files = [InputFile(path, file_stat.size, path in scan.explicit_files) for path, file_stat in scan.files.items()]
    candidates = [file for file in (*files, *list_in_memory_inputs(sources)) if file.name not in parsed_files]
    crd_directories = set(map(_get_directory, parsed_files))
    suspects = list(
        _find_suspects(candidates, crd_directories, crd_files.keys(), is_filtered=bool(sources.skipped_files))
    )
    for source in sources.fetched_sources:
        for path, entry in source.unread_entries.items():
            suspects.append(SuspectFile(source.format_file_name(path), entry.reason, path, fingerprint=entry.commit_id))
    intact_files = scan.files.keys() - {suspect.path for suspect in suspects}
    directories = sorted(scan.directories.intersection(paths))
    empty_directories = [root for root in directories if not any(is_within(path, root) for path in intact_files)]
    chart_files = [path for source in sources.fetched_sources for path in _list_chart_files(source.name)]
    return InputInventory(
        crd_files,
        tuple(sorted(suspects)),
        scan.directories,
        tuple(empty_directories),
        _get_identities([*parsed_files, *scan.explicit_files, *_list_auxiliary_files(sources)]),
        _get_identities([*(scan.files.keys() - parsed_files), *chart_files]),
    )


def get_file_identity(path: str | os.PathLike[str]) -> FileIdentity | None:
    """Return the device and inode of `path`, or None if it is not a regular file."""
    if not os.path.isfile(path):
        return None
    file_stat = os.stat(path)
    return file_stat.st_dev, file_stat.st_ino


def _get_identities(paths: Iterable[str | Path]) -> set[FileIdentity]:
    return set(filter(None, map(get_file_identity, paths)))


def get_base_name(name: str) -> str:
    """Return the last component of the name of an input file."""
    return name.removeprefix(_get_directory(name))


def _get_directory(name: str) -> str:
    """Return the parent of a file. At the root of a git tree, a name such as git:main:a.yaml has no separator."""
    return name[: max(name.rfind(separator) for separator in (os.sep, ":", "#")) + 1]


def _find_suspects(
    files: list[InputFile], crd_directories: Set[str], crd_names: Set[str], *, is_filtered: bool
) -> Iterator[SuspectFile]:
    for file in files:
        if is_tool_config(name := get_base_name(file.name)):
            continue
        with suppress(OSError), file.open() as stream:
            text = next(iter_text_blocks(stream, errors="replace"))
            if defect := detect_file_defect(text):
                digest = hashlib.sha256(text.encode()).hexdigest()
                yield SuspectFile(file.name, defect, name, is_damaged=True, fingerprint=digest)
            elif is_schema_document(text):
                continue
            elif is_probable_crd(text) and find_kinds_in_text(text) <= API_VERSIONS_BY_KIND.keys():
                # A patch or a copy has the name of a loaded CRD. With a filter, `crd_names` is incomplete.
                is_decidable = not is_filtered or _get_directory(file.name) in crd_directories
                if is_decidable and crd_names.isdisjoint(find_crd_names_in_text(text)):
                    yield SuspectFile(file.name, "contains only part of a CRD", name)
            elif not has_manifest(stream, text):
                yield SuspectFile(file.name, NO_OBJECT, name)


def _list_auxiliary_files(sources: SourceOptions) -> Iterator[str | Path]:
    """List the files on disk that are read for `sources`, other than manifests."""
    if sources.base:
        yield from sources.base.rglob("*.json")
    for values in sources.helm_values:
        yield from (values, *values.split(","))  # Helm splits --values at commas
    for source in sources.fetched_sources:
        yield source.name.removeprefix("helm:")
    if sources.cluster:
        yield from _list_credential_files(sources)


def _list_credential_files(sources: SourceOptions) -> Iterator[str | Path]:
    from aggregator.kubeclient.auth.target import KubeconfigTarget, resolve_target

    with suppress(SourceError):  # the kubeconfig has changed since the cluster was read
        target = sources.target or resolve_target(sources.kubeconfig, sources.context)
        if isinstance(target, KubeconfigTarget):
            user = target.user
            yield from target.files
            yield from (user.token_file, user.client_certificate, user.client_key)
            yield from (file.parent / target.cluster.certificate_authority for file in target.files)
            if user.plugin:
                yield user.plugin.command


def _list_chart_files(source_name: str) -> Iterator[Path]:
    """List every file of a local helm: chart, since a template can include any of them."""
    if source_name.startswith("helm:"):
        chart = source_name.removeprefix("helm:")
        yield from Path(chart if os.path.exists(chart) else chart.rsplit("@", 1)[0]).rglob("*")
