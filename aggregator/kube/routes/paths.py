"""Build the routes of a kind in OpenAPI v3 form."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from aggregator.core.data import JsonObject
from aggregator.core.filters import get_group_label
from aggregator.kube.conventions import APPLY_PATCH
from aggregator.kube.crd.model import BUILTIN_STYLE_GROUPS, ServedVersion, build_api_path
from aggregator.kube.types import META_V1_PREFIX, SCALE_DEFINITION_NAME, KubeTypes
from aggregator.schema.keywords import V3_REF_PREFIX, X_GVK

MEDIA_TYPES = ("application/json", "application/yaml")
_PATCH_MEDIA_TYPES = ("application/json-patch+json", "application/merge-patch+json", APPLY_PATCH)
_STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"
_STATUS_TEXTS = {200: "OK", 201: "Created", 202: "Accepted"}

_LIST_PARAMETERS = (
    "allowWatchBookmarks",
    "continue",
    "fieldSelector",
    "labelSelector",
    "limit",
    "resourceVersion",
    "resourceVersionMatch",
    "sendInitialEvents",
    "shardSelector",
    "timeoutSeconds",
    "watch",
)
_WRITE_PARAMETERS = ("dryRun", "fieldManager", "fieldValidation")
_PATCH_PARAMETERS = ("dryRun", "patchFieldManager", "fieldValidation", "force")
_DELETE_PARAMETERS = (
    "dryRun",
    "gracePeriodSeconds",
    "ignoreStoreReadErrorWithClusterBreakingPotential",
    "orphanDependents",
    "propagationPolicy",
)


class RouteFeatures(NamedTuple):
    """The features that determine which routes a kind has."""

    namespaced: bool
    has_status: bool
    has_scale: bool
    has_strategic_merge: bool

    @classmethod
    def from_served_version(cls, served_version: ServedVersion) -> Self:
        """Return the route features of `served_version`."""
        version = served_version.version
        return cls(
            served_version.crd.namespaced,
            version.has_status,
            version.has_scale,
            served_version.group in BUILTIN_STYLE_GROUPS,
        )


class RouteNames(NamedTuple):
    """The names that differ between the routes of two kinds with equal RouteFeatures."""

    api_path: str
    group: str
    version: str
    kind: str
    kind_with_article: str
    plural: str
    definition_name: str
    list_definition_name: str
    tag: str
    operation_infix: str
    capitalized_kind_identifier: str
    kind_identifier: str

    @classmethod
    def from_served_version(cls, served_version: ServedVersion) -> Self:
        """Derive the names in the routes of `served_version`, spelled as kube-apiserver spells them."""
        group, version = served_version.group, served_version.version.name
        short_group = get_group_label(group).removesuffix(".k8s.io")
        return cls(
            api_path=build_api_path(group, version),
            group=group,
            version=version,
            kind=served_version.kind,
            kind_with_article=_add_article(served_version.kind),
            plural=served_version.crd.names.plural,
            definition_name=served_version.definition_name,
            list_definition_name=served_version.list_definition_name,
            tag=f"{_to_camel_case(short_group)}_{_to_camel_case(version)}",
            operation_infix=_capitalize_first(_to_camel_case(short_group)) + _capitalize_first(_to_camel_case(version)),
            capitalized_kind_identifier=_capitalize_first(_to_camel_case(served_version.kind)),
            kind_identifier=_to_camel_case(served_version.kind),
        )


def _add_article(noun: str) -> str:
    """Prefix `noun` with "a" or "an" (apiserver pkg/endpoints/installer.go, GetArticleForNoun)."""
    if noun.endswith("s") and not noun.endswith("ss"):  # treated as a plural
        return noun
    return f"an {noun}" if noun[0].lower() in "aeiou" else f"a {noun}"


@lru_cache(maxsize=256)
def _to_camel_case(name: str) -> str:
    """Convert `name` to camel case.

    A leading digit is a separator (apiserver pkg/endpoints/openapi/openapi.go, ToValidOperationID).
    """
    first, *rest = re.split(r"^[0-9]|[-.]", name)
    return first + "".join(map(_capitalize_first, rest))


def _capitalize_first(word: str) -> str:
    return word[:1].upper() + word[1:]


def build_paths(features: RouteFeatures, names: RouteNames, types: KubeTypes) -> JsonObject:
    """Build a kind's paths with all their operations.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/controller/openapi/builder/builder.go, buildRoute).
    """
    return _RouteBuilder(features, names, types).build()


@dataclass
class _RouteBuilder:
    features: RouteFeatures
    names: RouteNames
    types: KubeTypes

    def build(self) -> JsonObject:
        names = self.names
        paths = {}
        collection_path = f"/{names.api_path}/{names.plural}"
        shared_parameters = self._get_parameters("pretty")
        if self.features.namespaced:
            list_operation = self._build_list_operation(f"{names.capitalized_kind_identifier}ForAllNamespaces")
            all_namespaces_parameters = sorted(
                list_operation.pop("parameters") + shared_parameters, key=lambda parameter: parameter["name"]
            )
            paths[collection_path] = {"get": list_operation, "parameters": all_namespaces_parameters}
            collection_path = f"/{names.api_path}/namespaces/{{namespace}}/{names.plural}"
            shared_parameters = self._get_parameters("namespace", "pretty")
        paths[collection_path] = self._build_collection_operations() | {"parameters": shared_parameters}
        name_parameter = self.types.parameters["namespace"] | {
            "name": "name",
            "description": f"name of the {names.kind}",
        }
        item_parameters = {"parameters": [name_parameter, *shared_parameters]}
        paths[f"{collection_path}/{{name}}"] = (
            self._build_item_operations("", names.definition_name)
            | {"delete": self._build_delete_operation()}
            | item_parameters
        )
        if self.features.has_scale:
            paths[f"{collection_path}/{{name}}/scale"] = (
                self._build_item_operations("scale", SCALE_DEFINITION_NAME) | item_parameters
            )
        if self.features.has_status:
            paths[f"{collection_path}/{{name}}/status"] = (
                self._build_item_operations("status", names.definition_name) | item_parameters
            )
        return paths

    @property
    def _operation_noun(self) -> str:
        return (
            f"Namespaced{self.names.kind_identifier}"
            if self.features.namespaced
            else self.names.capitalized_kind_identifier
        )

    def _build_list_operation(self, noun: str) -> JsonObject:
        description = f"list objects of kind {self.names.kind}"
        return self._build_operation(
            "list", ("list", noun), description, _LIST_PARAMETERS, self.names.list_definition_name
        )

    def _build_collection_operations(self) -> JsonObject:
        kind = self.names.kind
        definition = self.names.definition_name
        noun = self._operation_noun
        create = self._build_operation(
            "post", ("create", noun), f"create {self.names.kind_with_article}", _WRITE_PARAMETERS, definition, 201, 202
        )
        scope = "Namespaced" if self.features.namespaced else ""
        verb_and_noun = ("delete", f"Collection{scope}{self.names.kind_identifier}")
        delete_collection = self._build_operation(
            "deletecollection",
            verb_and_noun,
            f"delete collection of {kind}",
            _LIST_PARAMETERS,
            META_V1_PREFIX + "Status",
        )
        return {
            "get": self._build_list_operation(noun),
            "post": create | _build_request_body(definition),
            "delete": delete_collection,
        }

    def _build_item_operations(self, subresource: str, definition: str) -> JsonObject:
        noun = self._operation_noun + subresource.title()
        target = f"{subresource} of the specified {self.names.kind}".removeprefix(" of ")
        patch_types = (
            (*_PATCH_MEDIA_TYPES, _STRATEGIC_MERGE_PATCH) if self.features.has_strategic_merge else _PATCH_MEDIA_TYPES
        )
        replace = self._build_operation(
            "put", ("replace", noun), f"replace {target}", _WRITE_PARAMETERS, definition, 201
        )
        patch = self._build_operation(
            "patch", ("patch", noun), f"partially update {target}", _PATCH_PARAMETERS, definition
        )
        return {
            "get": self._build_operation("get", ("read", noun), f"read {target}", ("resourceVersion",), definition),
            "put": replace | _build_request_body(definition),
            "patch": patch | _build_request_body(META_V1_PREFIX + "Patch", patch_types),
        }

    def _build_delete_operation(self) -> JsonObject:
        description = f"delete {self.names.kind_with_article}"
        operation = self._build_operation(
            "delete", ("delete", self._operation_noun), description, _DELETE_PARAMETERS, META_V1_PREFIX + "Status", 202
        )
        return operation | {"requestBody": _build_content(META_V1_PREFIX + "DeleteOptions")}

    def _build_operation(
        self,
        action: str,
        verb_and_noun: tuple[str, str],
        description: str,
        parameters: tuple[str, ...],
        response_definition: str,
        *status_codes: int,
    ) -> JsonObject:
        names = self.names
        verb, noun = verb_and_noun
        responses = {
            str(code): {"description": _STATUS_TEXTS[code]} | _build_content(response_definition)
            for code in (200, *status_codes)
        }
        return {
            "tags": [names.tag],
            "description": description,
            "operationId": verb + names.operation_infix + noun,
            "parameters": self._get_parameters(*parameters),
            "responses": responses | {"401": {"description": "Unauthorized"}},
            "x-kubernetes-action": action,
            X_GVK: {"group": names.group, "version": names.version, "kind": names.kind},
        }

    def _get_parameters(self, *names: str) -> list[JsonObject]:
        """Return the parameters among `names` that this Kubernetes version has."""
        return [self.types.parameters[name] for name in names if name in self.types.parameters]


def _build_content(definition: str, media_types: tuple[str, ...] = MEDIA_TYPES) -> JsonObject:
    return {"content": {media_type: {"schema": {"$ref": V3_REF_PREFIX + definition}} for media_type in media_types}}


def _build_request_body(definition: str, media_types: tuple[str, ...] = MEDIA_TYPES) -> JsonObject:
    return {"requestBody": _build_content(definition, media_types) | {"required": True}}
