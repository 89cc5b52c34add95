"""Validate and parse the v3 document of a built-in or aggregated API."""

import re
from collections.abc import Iterator

import msgspec

from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JsonObject, compute_digest, decode_json, encode_json, encode_sorted_json
from aggregator.core.nesting import decode_bounded
from aggregator.kube.builtins import CRD_DOCUMENT_TITLE, BuiltinApi
from aggregator.kube.crd.model import build_api_path
from aggregator.kube.openapi_types import OpenApiDocument, ShallowOpenApiDocument
from aggregator.kube.operations import collect_path_ref_names, list_operations
from aggregator.kube.reference_names import build_safe_names, sanitize_definition_names
from aggregator.schema.keywords import X_GVK
from aggregator.schema.walker import collect_ref_names, get_ref_name

API_PATH_REGEX = re.compile(r"(?:api(?=/)|apis/([a-z0-9][-a-z0-9.]*))(?:/([a-z][-a-z0-9]*))?")
"""Matches the path of a group-version or of a group."""

_REFERENCE_REGEX = re.compile(rb'"\$ref"\s*:\s*"([^"]*)"')
_VERBS_BY_ACTION = {"post": "create", "put": "update", "watchlist": "watch", "connect": "get"}


class InvalidDocumentError(ValueError):
    """Raised when an API's OpenAPI document or discovery data is invalid."""


def parse_builtin_api(
    group: str, version: str, content: bytes, resources: list[JsonObject] | None
) -> BuiltinApi | None:
    """Parse the v3 document `content`, or return None if it describes CRDs. Raise InvalidDocumentError if invalid.

    If `resources` is None, infer the discovery data from the paths.
    """
    shallow_document = _decode_as(content, ShallowOpenApiDocument)
    if shallow_document.info.title == CRD_DOCUMENT_TITLE:
        return None
    content = _remove_foreign_paths(content, shallow_document, group, version)
    document = _decode_as(content, OpenApiDocument)
    names = frozenset(document.components.schemas)
    if missing := _find_dangling_references(content, names):
        raise InvalidDocumentError(f"the document references the undefined schema {min(missing)}")
    names |= frozenset(build_safe_names(names).values())
    if resources is not None and not all(map(_is_resource, resources)):
        raise InvalidDocumentError("the discovery data lists a resource without a name or a kind")
    if resources is None:
        resources = _infer_resources(group, version, decode_json(content)["paths"])
    kinds = frozenset(resource["kind"] for resource in resources if "/" not in resource["name"])
    digest = compute_digest(group, version, content, encode_sorted_json(resources))
    return BuiltinApi(
        group, version, digest, CompressedChunk.from_bytes(content), resources, kinds, frozenset(document.paths), names
    )


def _decode_as[T](content: bytes, document_type: type[T]) -> T:
    try:
        document: T = decode_bounded(content, document_type)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InvalidDocumentError(f"the document is not valid OpenAPI v3: {error}") from None
    return document


def _remove_foreign_paths(content: bytes, shallow_document: ShallowOpenApiDocument, group: str, version: str) -> bytes:
    """Remove the paths of other APIs from `content`, so that they cannot overwrite the real ones in v2.

    For an API that serves only v2, the API server converts the whole document, including /version/, /apis/ and the
    API's other versions.
    """
    root = f"/{build_api_path(group, version).removesuffix('/')}/"

    def is_api_path(path: str) -> bool:
        directory = path.removesuffix("/") + "/"
        return directory.startswith(root) if version else directory == root

    api_paths = {path: item for path, item in shallow_document.paths.items() if is_api_path(path)}
    if len(api_paths) == len(shallow_document.paths):
        return content
    if not api_paths:
        raise InvalidDocumentError(f"the document has the path {min(shallow_document.paths)}, and none under {root}")
    members = _decode_as(content, dict[str, msgspec.Raw])
    return encode_json({**members, "paths": api_paths})


def _is_resource(entry: object) -> bool:
    return isinstance(entry, dict) and all(isinstance(entry.get(key), str) for key in ("name", "kind"))


def _find_dangling_references(content: bytes, defined_names: frozenset[str]) -> frozenset[str]:
    candidates = {get_ref_name(target.decode(errors="replace")) for target in set(_REFERENCE_REGEX.findall(content))}
    if candidates <= defined_names:
        return frozenset()
    # Only a schema traversal distinguishes a reference from a default value that contains "$ref".
    document = decode_json(content)
    sanitize_definition_names(document)
    schemas = document.get("components", {}).get("schemas", {})
    referenced = collect_path_ref_names(document["paths"]).union(*map(collect_ref_names, schemas.values()))
    return frozenset(referenced - schemas.keys())


def _infer_resources(group: str, version: str, paths: JsonObject) -> list[JsonObject]:
    resources: dict[str, JsonObject] = {}
    for name, namespaced, operation in _iter_resource_operations(f"/{build_api_path(group, version)}/", paths):
        gvk = operation[X_GVK]
        singular = "" if "/" in name else gvk["kind"].lower()
        group_override = {"group": gvk["group"], "version": gvk["version"]} if gvk["group"] != group else {}
        new_resource = {
            "name": name,
            "singularName": singular,
            "namespaced": False,
            **group_override,
            "kind": gvk["kind"],
        }
        resource = resources.setdefault(name, new_resource | {"verbs": []})
        resource["namespaced"] |= namespaced
        action = operation.get("x-kubernetes-action", "get")
        resource["verbs"] = sorted({*resource["verbs"], _VERBS_BY_ACTION.get(action, action)})
    return [resources[name] for name in sorted(resources)]


def _iter_resource_operations(root: str, paths: JsonObject) -> Iterator[tuple[str, bool, JsonObject]]:
    for path, item in paths.items():
        route = path.removeprefix(root).removeprefix("watch/")
        segments = route.removeprefix("namespaces/{namespace}/").split("/")
        name = "/".join(segment for segment in segments if segment and not segment.startswith("{"))
        for operation in list_operations(item):
            if name and X_GVK in operation:
                yield name, "{namespace}" in route, operation
