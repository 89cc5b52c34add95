"""The OpenAPI v3 objects that are converted, with the field types that the conversion relies on.

Decoding into these structs validates an external document at the speed of the JSON parser.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from aggregator.schema.keywords import V3_REF_PREFIX, X_GVK


class _OpenApiStruct(msgspec.Struct, rename="camel", gc=False):
    pass


class GvkExtension(_OpenApiStruct):
    """An entry of x-kubernetes-group-version-kind."""

    group: str
    version: str
    kind: str


class _ExternalDocs(_OpenApiStruct):
    description: str = ""
    url: str = ""


class OpenApiSchema(_OpenApiStruct):
    """A schema's keywords."""

    ref: Annotated[str, msgspec.Meta(pattern=f"^{V3_REF_PREFIX}.+$")] = msgspec.field(default="", name="$ref")
    type: str | list[str] = ""
    format: str = ""
    title: str = ""
    description: str = ""
    pattern: str = ""
    required: tuple[str, ...] = ()
    enum: tuple[Any, ...] = ()
    minimum: float = 0
    maximum: float = 0
    multiple_of: float = 0
    min_length: int = 0
    max_length: int = 0
    min_items: int = 0
    max_items: int = 0
    min_properties: int = 0
    max_properties: int = 0
    exclusive_minimum: bool = False
    exclusive_maximum: bool = False
    unique_items: bool = False
    read_only: bool = False
    external_docs: _ExternalDocs | UnsetType = UNSET
    properties: dict[str, OpenApiSchema] | UnsetType = UNSET
    items: OpenApiSchema | UnsetType = UNSET
    additional_properties: OpenApiSchema | bool = False
    all_of: tuple[OpenApiSchema, ...] = ()
    any_of: tuple[OpenApiSchema, ...] = ()
    one_of: tuple[OpenApiSchema, ...] = ()
    negated: OpenApiSchema | UnsetType = msgspec.field(default=UNSET, name="not")
    kinds: tuple[GvkExtension, ...] = msgspec.field(default=(), name=X_GVK)


class _ParameterSchema(_OpenApiStruct):
    type: str = ""
    format: str = ""
    unique_items: bool = False


class _Parameter(_OpenApiStruct):
    name: str
    location: Literal["query", "path", "header"] = msgspec.field(name="in")
    description: str = ""
    schema: _ParameterSchema | UnsetType = UNSET


class _Media(_OpenApiStruct):
    schema: OpenApiSchema | UnsetType = UNSET


class _RequestOrResponse(_OpenApiStruct):
    description: str = ""
    content: dict[str, _Media] = msgspec.field(default_factory=dict)


class _OpenApiOperation(_OpenApiStruct):
    tags: tuple[str, ...] = ()
    summary: str = ""
    description: str = ""
    operation_id: str = ""
    deprecated: bool = False
    parameters: tuple[_Parameter, ...] = ()
    request_body: _RequestOrResponse | UnsetType = UNSET
    responses: dict[str, _RequestOrResponse] | UnsetType = UNSET
    kind: GvkExtension | UnsetType = msgspec.field(default=UNSET, name=X_GVK)
    action: str = msgspec.field(default="", name="x-kubernetes-action")


class _PathItem(_OpenApiStruct):
    parameters: tuple[_Parameter, ...] = ()
    get: _OpenApiOperation | UnsetType = UNSET
    put: _OpenApiOperation | UnsetType = UNSET
    post: _OpenApiOperation | UnsetType = UNSET
    delete: _OpenApiOperation | UnsetType = UNSET
    options: _OpenApiOperation | UnsetType = UNSET
    head: _OpenApiOperation | UnsetType = UNSET
    patch: _OpenApiOperation | UnsetType = UNSET


class _OpenApiComponents(_OpenApiStruct):
    schemas: dict[str, OpenApiSchema] = msgspec.field(default_factory=dict)


class _Info(_OpenApiStruct):
    title: str = ""


class ShallowOpenApiDocument(_OpenApiStruct):
    """A document's title and path keys. The remaining content is not validated."""

    paths: dict[str, msgspec.Raw]
    info: _Info = msgspec.field(default_factory=_Info)


class OpenApiDocument(_OpenApiStruct):
    """A document's paths and schemas."""

    paths: dict[str, _PathItem]
    components: _OpenApiComponents = msgspec.field(default_factory=_OpenApiComponents)
