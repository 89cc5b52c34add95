"""Convert kube-apiserver's OpenAPI v3 paths, of a CRD or a built-in API, to routes that generated clients can call."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import msgspec

from aggregator.core.data import JsonObject, encode_json
from aggregator.kube.conventions import APPLY_PATCH
from aggregator.kube.operations import HTTP_METHODS
from aggregator.kube.routes.paths import RouteFeatures, RouteNames, build_paths
from aggregator.kube.types import KubeTypes
from aggregator.schema.walker import get_ref_name
from aggregator.views.client.words import to_pascal_case

ACTION_EXTENSION = "x-kubernetes-action"
PLAIN_TEXT_BODY = "text"
"""A pseudo-definition for a plain text body, such as a pod log."""
KIND_PLACEHOLDER = "kind"
LIST_PLACEHOLDER = "list"
"""The definition names of the kind and its list in the routes of a CRD."""

# The connect action, as in exec, is omitted: generated methods cannot use such connections.
_VERBS_BY_ACTION = {
    "list": "list",
    "get": "get",
    "post": "create",
    "put": "replace",
    "patch": "patch",
    "delete": "delete",
    "deletecollection": "delete",
}
# The object of a BOOKMARK event has only metadata, so it does not match the event type.
_BOOKMARK_PARAMETERS = ("allowWatchBookmarks", "sendInitialEvents")
_UNSUPPORTED_PARAMETERS = {
    "list": ("watch", *_BOOKMARK_PARAMETERS),
    "delete": ("watch", *_BOOKMARK_PARAMETERS),
    "watch": ("watch", *_BOOKMARK_PARAMETERS, "continue", "limit", "pretty", "resourceVersionMatch"),
    "patch": ("force",),
}
"""Per verb, the parameters that the API server rejects or ignores, or whose response the client cannot parse."""
_NAME_PARAMETER = {"name": "name", "in": "path", "description": "The object's name.", "required": True}
_PARAMETER_REF_PREFIX = "#/components/parameters/"


class OperationRoute(NamedTuple):
    """One operation on a kind, before names are assigned to it and its types."""

    path: str
    method: str
    verb: str
    subresource: str
    scope: str
    """"InAllNamespaces", "Collection" or ""."""
    action: str
    parameters: msgspec.Raw
    request_definition: str | None
    """The definition of the request body, or "" for an untyped object."""
    response_definition: str | None
    responses: tuple[tuple[str, str], ...]
    """The status code and description of each 2xx response."""

    @property
    def name_suffix(self) -> str:
        """The suffix after the kind in the operation name, such as Status."""
        return to_pascal_case(self.subresource) + self.scope

    @property
    def operation_key(self) -> str:
        """The key that identifies the operation within its kind, such as patchStatus."""
        return self.verb + self.name_suffix


def build_shared_parameters(types: KubeTypes) -> JsonObject:
    """Return the shared parameters that operations reference, keyed by name."""
    parameters = {key: _simplify_parameter(parameter) for key, parameter in types.parameters.items()}
    parameters["applyFieldManager"] = parameters["patchFieldManager"] | {"required": True}
    parameters["name"] = _simplify_parameter(_NAME_PARAMETER)
    return {key: parameters[key] for key in sorted(parameters) if key not in ("watch", *_BOOKMARK_PARAMETERS)}


def parse_resource_plural(path: str) -> str:
    """Return the plural name of the resource that `path` belongs to."""
    return next(reversed(path.partition("/{name}")[0].split("/")))


@lru_cache(maxsize=64)
def build_crd_routes(features: RouteFeatures, types: KubeTypes) -> tuple[OperationRoute, ...]:
    """Return the routes of any CRD with `features`. Their paths contain the placeholders <root> and <plural>."""
    placeholders = RouteNames(*RouteNames._fields)._replace(
        api_path="<root>", plural="<plural>", definition_name=KIND_PLACEHOLDER, list_definition_name=LIST_PLACEHOLDER
    )
    paths = build_paths(features, placeholders, types)
    watch_paths = {_build_watch_path(path, "/<root>") for path in paths}
    # The API server advertises apply on the scale subresource of a custom resource (apiextensions-apiserver
    # pkg/controller/openapi/builder/builder.go, buildRoute), but responds to it with an internal error.
    return tuple(
        route for route in iter_routes(paths, "/<root>", watch_paths, types) if route.operation_key != "applyScale"
    )


def iter_routes(paths: JsonObject, api_root: str, watch_paths: set[str], types: KubeTypes) -> Iterator[OperationRoute]:
    """Yield the routes in the `paths` of one kind.

    `api_root` is the path of the group-version. A watch route is yielded only if its path is in `watch_paths`.
    """
    namespaced = any("{namespace}" in path for path in paths)
    for path, path_item in paths.items():
        for method in HTTP_METHODS:
            if (action := path_item.get(method, {}).get(ACTION_EXTENSION)) not in _VERBS_BY_ACTION:
                continue
            operation, verb = path_item[method], _VERBS_BY_ACTION[action]
            scope = "Collection" if action == "deletecollection" else ""
            if namespaced and "{namespace}" not in path:
                scope = "InAllNamespaces"
            parameters = [*path_item.get("parameters", ()), *operation.get("parameters", ())]
            success_responses = {
                code: response for code, response in operation["responses"].items() if code.startswith("2")
            }
            route = OperationRoute(
                path,
                method,
                verb,
                path.partition("/{name}/")[2],
                scope,
                action,
                _encode_parameters(parameters, verb, types),
                _get_body_definition(operation.get("requestBody", {})),
                _get_body_definition(next(iter(success_responses.values()), {})),
                tuple((code, response["description"]) for code, response in success_responses.items()),
            )
            yield route
            # OpenAPI allows one operation per path and method. Watch and apply differ from list and patch in their
            # types, so they use alternative paths that the API server handles equivalently.
            if verb == "list" and _build_watch_path(path, api_root) in watch_paths:
                yield route._replace(
                    path=_build_watch_path(path, api_root),
                    verb="watch",
                    action="watchlist",
                    parameters=_encode_parameters(parameters, "watch", types),
                )
            elif verb == "patch" and APPLY_PATCH in operation.get("requestBody", {}).get("content", ()):
                yield route._replace(
                    path=f"{path}/",
                    verb="apply",
                    parameters=_encode_parameters(parameters, "apply", types),
                    request_definition=route.response_definition,
                    responses=(("200", "OK"), ("201", "Created")),
                )


def _build_watch_path(path: str, api_root: str) -> str:
    return f"{api_root}/watch{path.removeprefix(api_root)}"


def _get_body_definition(body: JsonObject) -> str | None:
    for media in body.get("content", {}).values():
        if schema := media.get("schema"):
            if "$ref" in schema:
                return get_ref_name(schema["$ref"])
            return PLAIN_TEXT_BODY if schema.get("type") == "string" else ""
    return None


def _encode_parameters(parameters: list[JsonObject], verb: str, types: KubeTypes) -> msgspec.Raw:
    supported = {
        parameter["name"]: parameter
        for parameter in parameters
        if parameter["name"] not in _UNSUPPORTED_PARAMETERS.get(verb, ())
    }
    # Path parameters become positional arguments, so they come first, in path order.
    ordered = sorted(
        supported.values(), key=lambda parameter: (parameter["in"] != "path", parameter["name"] != "namespace")
    )
    return msgspec.Raw(encode_json([_build_parameter_or_reference(parameter, verb, types) for parameter in ordered]))


def _build_parameter_or_reference(parameter: JsonObject, verb: str, types: KubeTypes) -> JsonObject:
    name = parameter["name"]
    shared_parameter = _NAME_PARAMETER if name == "name" else types.parameters.get(name)
    if not shared_parameter or shared_parameter["in"] != parameter["in"] or name in ("watch", *_BOOKMARK_PARAMETERS):
        return _simplify_parameter(parameter)
    key = f"{verb}FieldManager" if name == "fieldManager" and verb in ("patch", "apply") else name
    return {"$ref": _PARAMETER_REF_PREFIX + key}


def _simplify_parameter(parameter: JsonObject) -> JsonObject:
    return parameter | {"schema": {"type": parameter.get("schema", {}).get("type", "string")}}
