"""Find the line numbers of CRD fields, for diagnostics that are created after the file was read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, NamedTuple

from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Diagnostic, InvalidInputError
from aggregator.core.manifests.documents import read_documents
from aggregator.kube.crd.parse import get_manifest_name
from aggregator.sources.files.detection import is_crd
from aggregator.sources.files.inputs import list_in_memory_inputs
from aggregator.sources.options import SourceOptions


class CrdFieldReference(NamedTuple):
    """A field of a CRD."""

    source: str
    line: int | None
    """The first line of the CRD, or None if the source is not a file."""
    crd: str
    path: FieldPath


def find_field_lines(
    fields: Iterable[CrdFieldReference], sources: SourceOptions
) -> dict[CrdFieldReference, int | None]:
    """Return the line number of each of `fields` by rereading the files.

    If a CRD has moved or been removed since it was loaded, its fields keep the CRD's line.
    """
    lines = {field: field.line for field in fields}
    fields_by_source: dict[str, list[CrdFieldReference]] = defaultdict(list)
    for field in lines:
        if field.line:
            fields_by_source[field.source].append(field)
    in_memory_files = {file.name: file for file in list_in_memory_inputs(sources)}
    for source, source_fields in fields_by_source.items():
        with (
            suppress(OSError, InvalidInputError),
            in_memory_files[source].open() if source in in_memory_files else open(source, "rb") as file,
        ):
            lines.update(_locate_fields(file, source_fields))
    return lines


def add_field_lines(diagnostics: Iterable[Diagnostic], sources: SourceOptions) -> list[Diagnostic]:
    """Return `diagnostics` with the line number of each field instead of the first line of its CRD."""
    pairs = [
        (diagnostic, CrdFieldReference(diagnostic.source, diagnostic.line, diagnostic.crd, diagnostic.path))
        for diagnostic in diagnostics
    ]
    lines = find_field_lines((field for _, field in pairs), sources)
    return [replace(diagnostic, line=lines[field]) for diagnostic, field in pairs]


def _locate_fields(file: IO[bytes], fields: list[CrdFieldReference]) -> Iterator[tuple[CrdFieldReference, int]]:
    for document in read_documents(file):
        matches = [
            (manifest, field)
            for field in fields
            if field.line == document.line
            for manifest in document.manifests
            # kcp adds a prefix to the name.
            if is_crd(manifest.value, is_explicit=True)
            and f".{get_manifest_name(manifest.value)}".endswith(f".{field.crd}")
        ]
        lines = document.find_lines([(manifest, field.path) for manifest, field in matches])
        yield from zip((field for _, field in matches), lines, strict=True)
