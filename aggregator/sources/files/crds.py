"""Extract the CRDs from the documents of a file."""

from dataclasses import dataclass, field, replace
from typing import IO

from aggregator.core.diagnostics import Code, Diagnostic, InvalidInputError
from aggregator.core.manifests.documents import ParsedManifest, YamlDocument, read_documents
from aggregator.core.manifests.splitting import iter_text_blocks
from aggregator.kube.crd.admission import check_crd_admission
from aggregator.kube.crd.dialects import API_VERSIONS_BY_KIND
from aggregator.kube.crd.model import Crd, LoadResult, Origin
from aggregator.kube.crd.parse import MAX_DIAGNOSTICS_PER_CODE, get_manifest_name, parse_crd
from aggregator.sources.files import detection
from aggregator.sources.files.defects import NO_OBJECT, detect_file_defect, is_manifest_or_patch, is_tool_config

_BLOCK_OVERLAP_LENGTH = 200
"""A long line can span blocks, so each block is searched with this many characters of the previous one."""


def read_crd_file(file: IO[bytes], source: str, *, is_explicit: bool) -> LoadResult:
    """Read the CRDs in the seekable `file`. An invalid document does not affect the others.

    Without `is_explicit`, as for a file found in a directory, errors are reported only if the file contains a CRD. An
    explicit file must contain a CRD, or something that a shell glob matches beside CRDs: other manifests, patches or a
    kustomization.
    """
    if not is_explicit and (skipped := skip_if_no_crds(file)):
        return skipped
    collector = _CrdCollector(source, is_explicit)
    try:
        for document in read_documents(file):
            collector.add(document)
    except InvalidInputError as error:
        if is_explicit or any(map(detection.is_probable_crd, iter_text_blocks(file, errors="replace"))):
            return LoadResult((), tuple(replace(diagnostic, source=source) for diagnostic in error.diagnostics))
        return LoadResult()
    result = collector.build_result()
    if is_explicit and not (collector.has_manifest or result.diagnostics or is_tool_config(source)):
        return LoadResult((), (_build_no_manifest_error(file, source),))
    return result


def _build_no_manifest_error(file: IO[bytes], source: str) -> Diagnostic:
    defect = detect_file_defect(next(iter_text_blocks(file, errors="replace")))
    message = f"no CRD was found: the input {defect or NO_OBJECT}"
    return Diagnostic(Code.NO_CRDS, message, source=source, specific_hint="Check the command that wrote it.")


def skip_if_no_crds(file: IO[bytes]) -> LoadResult | None:
    """Return a result with the kinds in `file`, without parsing it, or None if it may contain a CRD."""
    kinds: set[str] = set()
    overlap = ""
    for block in iter_text_blocks(file, errors="replace"):
        if detection.has_crd_keywords(overlap + block):
            return None
        kinds |= detection.find_kinds_in_text(block)
        overlap = block[-_BLOCK_OVERLAP_LENGTH:]
    return LoadResult(skipped_kinds=tuple(sorted(kinds)))


@dataclass
class _CrdCollector:
    """Collect the CRDs and diagnostics from the documents of one file."""

    source: str
    is_explicit: bool
    crds: list[Crd] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    broken_crd_names: list[str] = field(default_factory=list)
    skipped_kinds: set[str] = field(default_factory=set)
    has_crd: bool = False
    has_manifest: bool = False

    def add(self, document: YamlDocument) -> None:
        if document.errors:
            self._add_unreadable(document)
        manifest_diagnostics: list[tuple[ParsedManifest, Diagnostic]] = []
        for manifest in document.manifests:
            kind = manifest.value.get("kind")
            self.has_manifest |= is_manifest_or_patch(manifest.value)
            if detection.is_crd(manifest.value, is_explicit=self.is_explicit):
                manifest_diagnostics += (
                    (manifest, diagnostic) for diagnostic in self._add_crd(manifest, document.line)
                )
            elif kind is None and detection.has_crd_items(manifest.value):
                self._add_truncated_list(document.line)
            elif isinstance(kind, str) and kind.isidentifier() and kind not in API_VERSIONS_BY_KIND:
                self.skipped_kinds.add(kind[:63])
        self.diagnostics += document.add_line_numbers(manifest_diagnostics)

    def build_result(self) -> LoadResult:
        diagnostics = self.diagnostics if self.is_explicit or self.has_crd else []
        source_diagnostics = tuple(replace(diagnostic, source=self.source) for diagnostic in diagnostics)
        return LoadResult(
            tuple(self.crds), source_diagnostics, tuple(self.broken_crd_names), tuple(sorted(self.skipped_kinds))
        )

    def _add_unreadable(self, document: YamlDocument) -> None:
        declared = detection.find_group_kind_in_text(document.text)
        self.diagnostics += (replace(error, declared=declared) for error in document.errors)
        self.broken_crd_names += detection.find_crd_names_in_text(document.text)
        if detection.is_probable_crd(document.text):
            self.has_crd = True
        else:
            self.skipped_kinds |= detection.find_kinds_in_text(document.text)

    def _add_truncated_list(self, line: int) -> None:
        message = "this list of CRDs has no kind. kubectl prints that last, so the file may be truncated"
        self.diagnostics.append(Diagnostic(Code.UNREADABLE, message, line=line, specific_hint="Save the list again."))
        self.broken_crd_names.append("")
        self.has_crd = True

    def _add_crd(self, manifest: ParsedManifest, line: int) -> tuple[Diagnostic, ...]:
        """Add the CRD in `manifest`, and return the diagnostics that still need a line number."""
        self.has_crd = True
        name = get_manifest_name(manifest.value)
        if str(manifest.value.get("kind")) in API_VERSIONS_BY_KIND:
            result = check_crd_admission(parse_crd(manifest.value, Origin("file", self.source, line))).to_load_result()
        else:
            result = LoadResult(
                (), (Diagnostic(Code.INVALID_CRD, "must be CustomResourceDefinition", ("kind",), name),)
            )
        self.crds += result.crds
        if not result.crds:
            self.broken_crd_names += detection.find_crd_names_in_manifest(manifest.value)
        for code in (Code.YAML_BOOLEAN, Code.DUPLICATE_KEY):
            warnings = [warning for warning in manifest.warnings if warning.code is code]
            self.diagnostics += (replace(warning, crd=name) for warning in warnings[:MAX_DIAGNOSTICS_PER_CODE])
        return result.diagnostics
