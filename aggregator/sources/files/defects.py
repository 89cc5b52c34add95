"""Distinguish files with Kubernetes objects from files that may have replaced a CRD, such as error output."""

import os
import re
from typing import IO

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.manifests.documents import read_documents
from aggregator.kube.crd.dialects import API_VERSIONS_BY_KIND
from aggregator.kube.crd.model import HELM_TEMPLATE_KIND
from aggregator.kube.crd.parse import get_manifest_name
from aggregator.sources.files.detection import find_kinds_in_text

NO_OBJECT = "contains no Kubernetes object"
_TOOL_CONFIG_NAME_REGEX = re.compile(
    r"Kustomization|(?:kustomization|kustomizeconfig|Chart|(?:.*[-._])?values(?:[-._].*)?)\.ya?ml"
    r"|(?:package|package-lock|tsconfig|renovate)\.json"
)
_LFS_POINTER_REGEX = re.compile(r"\nversion https://\S+/spec/v1\n")
_MARKUP_REGEX = re.compile(r"\s*<[!?A-Za-z]")
_SCHEMA_DOCUMENT_START_REGEX = re.compile(r'\n\{\s*"(?:swagger|openapi|components|definitions|\$schema)"')
_MANIFEST_OR_PATCH_KEY_REGEX = re.compile(r"""\b(?:kind|op)["']?\s*:""")
_CRD_LIST_KINDS = frozenset(("List", *(f"{kind}List" for kind in API_VERSIONS_BY_KIND)))


def is_tool_config(path: str) -> bool:
    """Return whether `path` is named like a tool's configuration file, which may be empty and needs no kind."""
    return bool(_TOOL_CONFIG_NAME_REGEX.fullmatch(os.path.basename(path)))


def is_schema_document(text: str) -> bool:
    """Return whether `text` starts like an OpenAPI or JSON Schema export, even with sorted keys or conflict markers."""
    return bool(_SCHEMA_DOCUMENT_START_REGEX.search(text))


def is_manifest_or_patch(value: JsonObject) -> bool:
    """Return whether `value` is a Kubernetes object or a patch, rather than an error response or a truncated list."""
    kind = value.get("kind")
    if not isinstance(kind, str):
        return {"op", "path"} <= value.keys()  # a JSON Patch operation
    if kind in API_VERSIONS_BY_KIND:
        return bool(get_manifest_name(value))
    is_status = (value.get("apiVersion"), kind) == ("v1", "Status")
    return not is_status and kind not in _CRD_LIST_KINDS and ("apiVersion" in value or "metadata" in value)


def has_manifest(file: IO[bytes], first_block: str) -> bool:
    """Return whether `file` has a Kubernetes object, a patch or a Helm template. It is parsed only if necessary."""
    kinds = find_kinds_in_text(first_block)
    has_resource_kind = any(
        kind != "Status" and not kind.endswith("List") for kind in kinds - API_VERSIONS_BY_KIND.keys()
    )
    if HELM_TEMPLATE_KIND in kinds or (has_resource_kind and "apiVersion" in first_block):
        return True
    if not _MANIFEST_OR_PATCH_KEY_REGEX.search(first_block):
        return False
    try:
        return any(is_manifest_or_patch(item.value) for document in read_documents(file) for item in document.manifests)
    except InvalidInputError:
        return False


def detect_file_defect(first_block: str) -> str | None:
    """Return a description such as "is empty" if `first_block` is clearly not YAML or JSON, or else None."""
    if first_block == "\n":  # `iter_text_blocks` prepends a line feed
        return "is empty"
    if _LFS_POINTER_REGEX.match(first_block):
        return "is a Git LFS pointer"
    return "contains HTML or XML" if _MARKUP_REGEX.match(first_block) else None
