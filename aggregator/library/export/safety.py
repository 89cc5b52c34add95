"""Checks that prevent an input mistake from destroying an input file or a previous export."""

import re
from collections.abc import Mapping
from pathlib import Path

from aggregator.catalog.snapshot import Document, Snapshot
from aggregator.core.diagnostics import Code
from aggregator.core.errors import ExportError
from aggregator.core.manifests.splitting import iter_text_blocks
from aggregator.library.export.directory import read_export_record
from aggregator.sources.files.defects import is_schema_document
from aggregator.sources.files.detection import find_kinds_in_text
from aggregator.sources.inventory import InputInventory, get_file_identity

_API_PATH = re.compile(rb'"/(apis/[^/"]+/[^/"]+)/([^"]*)":\{')
"""Matches a key of an OpenAPI document's `paths`. Captures the group-version and the remaining path."""
_DEFINITION_KIND = re.compile(rb'"x-kubernetes-group-version-kind":\[[^\]]*')
"""The kinds of a definition. They identify the CRDs in a document without `paths`, such as Kustomize's."""
_API_VERSION_KEY = re.compile(r"""\bapiVersion["']?\s*:""")
_ARCHIVE_SIGNATURES = (b"\x1f\x8b", b"PK\x03\x04")
_SCHEMA_FILE = re.compile(r"(?!core/|groups/)([^/]+)/[^/]+_([^/_]+)\.json")
"""Matches a file of a JSON Schema catalog. Captures the group and the version."""
_PAGE_FILE = re.compile(r"(?!core/)([^/]+?)_?/([^/]+)/[^/]+\.(?:html|md)")
"""Matches the reference page of a kind. Captures the group and the version."""
type ExportTargets = Mapping[Path, Document | None]
"""Maps each file that an export would write to its new content, and each file that it would remove to None."""


def require_replaceable_file(path: Path, inputs: InputInventory) -> None:
    """Raise ExportError if the output file `path` is, or could be, an input.

    An input can come from a pipe, git or a URL, where its inode is unknown, so the file's content is checked too.
    """
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        is_archive = file.read(4).startswith(_ARCHIVE_SIGNATURES)
        if not is_archive and is_schema_document(next(iter_text_blocks(file, errors="replace"))):
            return
        if get_file_identity(path) in inputs.sibling_identities:
            raise _build_export_error(f"{path} is one of the inputs")
        blocks = iter_text_blocks(file, errors="replace")
        if is_archive or any(_API_VERSION_KEY.search(block) or find_kinds_in_text(block) for block in blocks):
            content = "is an archive" if is_archive else "contains Kubernetes objects"
            raise _build_export_error(f"{path} {content}, and may be one of the inputs. To replace it, remove it first")


def require_no_data_loss(
    snapshot: Snapshot, inputs: InputInventory, format_name: str, output: Path, targets: ExportTargets
) -> None:
    """Raise ExportError if writing `targets` would overwrite an input, or drop a kind because of faulty input."""
    for target in targets:
        if get_file_identity(target) in inputs.input_identities:
            raise _build_export_error(f"{target} is one of the inputs")
    _require_no_api_loss(snapshot, output, format_name)
    suspects = [*inputs.empty_directories, *(suspect.path for suspect in inputs.suspects)]
    output_identities = set(filter(None, map(get_file_identity, targets))) if suspects else set()
    suspects = [path for path in suspects if get_file_identity(path) not in output_identities]
    if suspects and any(_would_lose_kinds(path, document) for path, document in targets.items()):
        reason = f"{suspects[0]} contains no usable CRD, and {output} would lose a kind"
        hint = f"Repair that input or skip it with `exclude`. If the loss is intended, remove {output} first"
        raise _build_export_error(f"{reason}. {hint}")


def _require_no_api_loss(snapshot: Snapshot, output: Path, format_name: str) -> None:
    """Raise ExportError if the previous export at `output` has an API that is probably missing by accident.

    That is an unavailable aggregated API, or any group if the sources have no CRD at all.
    """
    has_crds = bool(snapshot.list_served_versions() or snapshot.hidden_versions)
    unavailable_apis = [
        diagnostic.declared for diagnostic in snapshot.diagnostics if diagnostic.code is Code.API_UNAVAILABLE
    ]
    unavailable_paths = {f"apis/{api.group}/{version}" for api in unavailable_apis for version in api.versions or ()}
    if has_crds and not unavailable_paths:
        return
    builtin_groups = {api.group for api in snapshot.builtins.apis.values()}
    hint = f"If that is intended, remove {output} first"
    for api in sorted(_find_exported_apis(output, format_name) - snapshot.builtins.documents.keys()):
        if api in unavailable_paths:
            raise _build_export_error(f"{api} is unavailable, and {output} would lose it. {hint}")
        if not has_crds and api.split("/")[1] not in builtin_groups:
            raise _build_export_error(f"the sources have no CRD, and {output} would lose {api}. {hint}")


def _would_lose_kinds(path: Path, replacement: Document | None) -> bool:
    if replacement is None or not path.is_file():
        return path.is_file()
    old, new = path.read_bytes(), replacement.get_body().read()
    return not all(set(pattern.findall(old)) <= set(pattern.findall(new)) for pattern in (_API_PATH, _DEFINITION_KIND))


def _find_exported_apis(output: Path, format_name: str) -> set[str]:
    """Return the group-versions in a previous export of OpenAPI, JSON Schemas or pages, as apis/GROUP/VERSION."""
    if output.is_file():
        return {api.decode(errors="replace") for api, _ in _API_PATH.findall(output.read_bytes())}
    names = [name for recorded_format, name in read_export_record(output) if recorded_format == format_name]
    matches = (_SCHEMA_FILE.fullmatch(name) or _PAGE_FILE.fullmatch(name) for name in names)
    kind_apis = {f"apis/{match[1]}/{match[2]}" for match in matches if match}
    return kind_apis | {name.removesuffix(".json") for name in names if name.startswith("apis/")}


def _build_export_error(reason: str) -> ExportError:
    return ExportError(f"nothing was written, because {reason}")
