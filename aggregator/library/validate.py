"""Validates the manifests in files, in parallel if the input is large."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from aggregator.admission.admission_result import AdmissionResult
from aggregator.admission.results import UNREADABLE, Problem, Result, Validation
from aggregator.admission.validator import ManifestValidator, build_result
from aggregator.core import limits
from aggregator.core.data import FieldPath, JsonObject
from aggregator.core.diagnostics import Diagnostic, InvalidInputError
from aggregator.core.errors import SourceError
from aggregator.core.manifests.documents import ParsedManifest, YamlDocument, is_empty_list, read_documents
from aggregator.core.manifests.splitting import DocumentChunk
from aggregator.core.parallel import get_worker_count, parallel_map
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.kube.crd.model import Crd, Origin
from aggregator.kube.crd.parse import parse_crd
from aggregator.sources.files.defects import is_tool_config
from aggregator.sources.files.inputs import InputFile, find_sources_without, list_inputs
from aggregator.sources.options import SourceOptions
from aggregator.validation.errors import FieldError

_logger = logging.getLogger(__name__)
_COST_FACTOR = 4
"""The CPU time per byte of validating manifests, relative to parsing CRDs."""
_MAX_UNSPLIT_FILE_BYTES = 200 * 1024
_MAX_EMPTY_LIST_BYTES = 4096
_KUSTOMIZE_API_PREFIX = "kustomize.config.k8s.io/"
_MANIFEST_KEYS = frozenset(("apiversion", "kind", "metadata"))


type ManifestCallback = Callable[[JsonObject], AdmissionResult]
"""Validates one manifest. It must be picklable, since worker processes call it."""


class _ValidationShard(NamedTuple):
    """The work of one process: every `shard_count`-th document of the input."""

    validate_manifest: ManifestCallback
    files: list[InputFile]
    shard_index: int
    shard_count: int


def list_manifest_files(sources: SourceOptions, *, allow_unchecked: bool) -> list[InputFile]:
    """List the files of `sources`. Raises SourceError for a submodule or a broken link, unless `allow_unchecked`."""
    for source in sources.fetched_sources:
        for path, entry in source.unread_entries.items():
            if entry.is_required and not allow_unchecked:
                hint = "To skip it, use `exclude` or `allow_unchecked`"
                raise SourceError(f"{source.format_file_name(path)} {entry.reason}. {hint}")
            if entry.is_required:
                _logger.warning("%s was not checked: it %s", source.format_file_name(path), entry.reason)
    return list_inputs(sources)


def prepare_validator(
    validator: ManifestValidator,
    files: list[InputFile],
    old: SourceOptions,
    *,
    allow_empty: bool,
    allow_unchecked: bool,
) -> ManifestValidator:
    """Return a copy of `validator` with the CRDs in `files` and the objects in `old`.

    Raises SourceError if `old` cannot be read, or if one of its sources has no manifest and `allow_empty` is not set.
    """
    old_files = list_manifest_files(old, allow_unchecked=allow_unchecked)
    validator = replace(
        validator,
        kind_registry=validator.kind_registry.copy_with_crds([crd for file in files for crd in _iter_crds(file)]),
        existing_objects={},
    )
    nonempty_files = _add_existing_objects(validator, old_files)
    if old and not allow_empty:
        nonempty_files |= _find_empty_lists(old_files, nonempty_files)
        if problems := _describe_empty_input(old, old_files, nonempty_files):
            raise SourceError(f"the old objects cannot be read: {next(iter(problems.values()))}")
    return validator


def validate_files(
    validate_manifest: ManifestCallback,
    sources: SourceOptions,
    files: list[InputFile],
    *,
    allow_empty: bool = False,
    allow_empty_lists: bool = False,
) -> Validation:
    """Call `validate_manifest` for each object in `files`, which are those of `sources`.

    Raises SourceError if a file cannot be read. A source without a manifest is an error too, since the command that
    wrote it has probably failed. `allow_empty` permits any such source, and `allow_empty_lists` an empty `List`.
    """
    worker_count = get_worker_count(sum(file.size for file in files), cost_factor=_COST_FACTOR, picklable=True)
    shard_results = parallel_map(
        _validate_shard,
        [_ValidationShard(validate_manifest, files, index, worker_count) for index in range(worker_count)],
        worker_count,
    )
    file_indexes = {file.name: file_index for file_index, file in enumerate(files)}
    results = [result for shard in shard_results for result in shard if result.kind]
    # Deduplicate, since every process reports the same error for a binary file.
    results += dict.fromkeys(result for shard in shard_results for result in shard if not result.kind)
    nonempty_files = {result.source for result in results}
    if allow_empty_lists:
        nonempty_files |= _find_empty_lists(files, nonempty_files)
    if not allow_empty and (problems := _describe_empty_input(sources, files, nonempty_files)):
        if not results:
            raise SourceError(next(iter(problems.values())))
        results += (
            Result(source=name, errors=(Problem("", UNREADABLE, message),)) for name, message in problems.items()
        )
    results.sort(key=lambda result: (file_indexes.get(result.source, len(files)), result.line or 0))
    return Validation(tuple(results))


def _find_empty_lists(files: list[InputFile], nonempty_files: set[str]) -> set[str]:
    candidates = (file for file in files if file.name not in nonempty_files and file.size <= _MAX_EMPTY_LIST_BYTES)
    return {file.name for file in candidates if any(map(is_empty_list, _iter_documents(file)))}


def _describe_empty_input(sources: SourceOptions, files: list[InputFile], nonempty_files: set[str]) -> dict[str, str]:
    """Return an error message by name for each source without a manifest. A glob may also match tool configuration."""
    sizes = {file.name: file.size for file in files}
    names = find_sources_without(sources, nonempty_files)
    messages = {
        name: f"{name} {'is empty' if sizes.get(name) == 0 else 'contains no manifest'}"
        for name in names
        if (name in sizes and not is_tool_config(name)) or (name not in sizes and nonempty_files)
    }
    return messages if messages or nonempty_files else {"": "there is no manifest among the given paths"}


def _iter_crds(file: InputFile) -> Iterator[Crd]:
    """Yield the CRDs in `file`. Their errors are reported later, when they are validated as manifests."""
    for document in _iter_documents(
        file, lambda chunks: (chunk for chunk in chunks if CRD_KIND.encode() in chunk.content)
    ):
        for manifest in document.manifests:
            if (manifest.value.get("apiVersion"), manifest.value.get("kind")) == (CRD_V1, CRD_KIND):
                yield from parse_crd(manifest.value, Origin("file", file.name)).to_load_result().crds


def _add_existing_objects(validator: ManifestValidator, old_files: list[InputFile]) -> set[str]:
    """Add the objects in `old_files` to `validator`, and return the names of the files that have any."""
    nonempty_files = set()
    for file in old_files:
        for document in _iter_documents(file):
            if problems := _find_read_errors(file, document):
                problem = problems[0]
                raise SourceError(f"the old objects cannot be read: {file.name}:{problem.line}: {problem.message}")
            for manifest in document.manifests:
                if _is_manifest(manifest.value):
                    validator.add_existing_object(manifest.value)
                    nonempty_files.add(file.name)
    return nonempty_files


def _validate_shard(shard: _ValidationShard) -> list[Result]:
    results: list[Result] = []
    for file_index, file in enumerate(shard.files):
        # A small file is assigned to one shard. The documents of a large file are distributed round-robin.
        if file.size > _MAX_UNSPLIT_FILE_BYTES:
            documents = _iter_documents(file, lambda chunks: islice(chunks, shard.shard_index, None, shard.shard_count))
        else:
            documents = _iter_documents(file) if file_index % shard.shard_count == shard.shard_index else iter(())
        for document in documents:
            results += _validate_document(shard.validate_manifest, file, document)
    return results


def _iter_documents(
    file: InputFile, select_chunks: Callable[[Iterator[DocumentChunk]], Iterable[DocumentChunk]] = iter
) -> Iterator[YamlDocument]:
    if file.size > limits.MAX_FILE_BYTES:
        raise SourceError(f"{file.name} is larger than {limits.MAX_FILE_BYTES // limits.MIB} MiB")
    try:
        with file.open() as stream:
            yield from read_documents(stream, select_chunks)
    except InvalidInputError as error:
        yield YamlDocument("apiVersion", 1, errors=error.diagnostics)
    except OSError as error:
        raise SourceError(f"{file.name}: {error.strerror}") from None


def _validate_document(validate_manifest: ManifestCallback, file: InputFile, document: YamlDocument) -> list[Result]:
    if errors := _find_read_errors(file, document):
        return [Result(source=file.name, line=errors[0].line, errors=errors)]
    validated: list[tuple[ParsedManifest, AdmissionResult]] = []
    fields: list[tuple[ParsedManifest, FieldPath]] = []
    for manifest in document.manifests:
        if not _is_manifest(manifest.value):
            continue
        admission_result = validate_manifest(manifest.value)
        for warning in manifest.warnings:
            admission_result.warnings.append(_to_warning(warning))
        validated.append((manifest, admission_result))
        fields.append((manifest, ()))
        for problem in admission_result.problems:
            fields.append((manifest, problem.path))
    lines = iter(document.find_lines(fields))
    return [
        build_result(manifest.value, admission_result, lines, file.name) for manifest, admission_result in validated
    ]


def _find_read_errors(file: InputFile, document: YamlDocument) -> tuple[Problem, ...]:
    """Return the reasons why `document` is not readable as manifests: parse errors, or a Status response."""
    if document.errors and _should_be_manifest(file, document):
        return tuple(
            Problem("", UNREADABLE, error.message, error.line, error.specific_hint) for error in document.errors
        )
    values = [manifest.value for manifest in document.manifests]
    if len(values) == 1 and (values[0].get("apiVersion"), values[0].get("kind")) == ("v1", "Status"):
        (line,) = document.find_lines([(document.manifests[0], ())])
        return (Problem("", UNREADABLE, "this is an API server's Status response, not a manifest", line),)
    return ()


def _should_be_manifest(file: InputFile, document: YamlDocument) -> bool:
    """Return whether a parse error counts. An invalid file in a directory may be a template or tool configuration."""
    return file.is_explicit or "apiVersion" in document.text


def _is_manifest(value: JsonObject) -> bool:
    """Return whether `value` is a manifest.

    One of `_MANIFEST_KEYS` is not enough: Chart.yaml has an apiVersion, and a chart's values may have a kind.
    """
    if str(value.get("apiVersion")).startswith(_KUSTOMIZE_API_PREFIX):
        return False
    is_truncated_list = "apiVersion" in value and "items" in value  # kubectl prints `kind` after `items`
    return is_truncated_list or len(_MANIFEST_KEYS.intersection(map(str.lower, value))) > 1


def _to_warning(diagnostic: Diagnostic) -> FieldError:
    return FieldError(diagnostic.path, diagnostic.code.name.title().replace("_", ""), diagnostic.message)
