"""The kinds, types and operations of one document during deduplication and naming."""

from dataclasses import dataclass, field, fields
from typing import Self

import msgspec

from aggregator.kube.crd.model import build_api_path
from aggregator.views.client.previous_names import PreviousType
from aggregator.views.client.routes import OperationRoute
from aggregator.views.client.type_shapes import FieldLink, TypeCategory, TypeShape
from aggregator.views.client.words import Words


class NamedElement(msgspec.Struct, eq=False, gc=False):
    """A type or an operation."""

    schema_path: str = ""
    """Set on an operation only if there are renames to apply."""
    name: str = ""


class ClientOperation(NamedElement, kw_only=True):
    """One route of one kind."""

    route: OperationRoute
    body_name: str | None = "body"
    """The name of the body argument in openapi-generator. If None, it is derived from the body's type name."""


@dataclass(eq=False, slots=True)
class NamingUnit:
    """The kinds and types that one CRD version, or all built-in APIs together, contribute to the document."""

    kinds: list[ClientKind]
    shapes: list[TypeShape]
    types: list[ClientType] = field(default_factory=list)
    """The types whose schema template comes from this unit."""


@dataclass(eq=False, slots=True)
class ClientResource:
    """One version of a kind, as its CRD or its built-in API describes it."""

    group: str
    version: str
    kind: str
    root_index: int | None
    """The index of the root shape. None if an aggregated API describes operations but no type."""
    plural: str = ""
    routes: tuple[OperationRoute, ...] = ()
    list_kind: str = ""
    """Non-empty if the list type must be generated, as for a CRD."""
    deprecated: bool = False

    @property
    def gvk(self) -> dict[str, str]:
        """The value of x-kubernetes-group-version-kind."""
        return {"group": self.group, "kind": self.kind, "version": self.version}

    def format_route_path(self, route: OperationRoute) -> str:
        """Return the path of `route` with the <root> and <plural> placeholders substituted."""
        return route.path.replace("<root>", build_api_path(self.group, self.version)).replace("<plural>", self.plural)


@dataclass(eq=False, slots=True)
class ClientKind(ClientResource):
    """A resource with the names assigned to it in one document."""

    operations: list[ClientOperation] = field(default_factory=list)
    """One per route."""
    tag: str = ""
    type: ClientType | None = None
    preferred_kind: ClientKind | None = None
    """The preferred version of the same kind in this document. None if this is the preferred version."""
    title: Words = ()
    """The kind name, prefixed with the group labels needed to make it unique."""
    schema_path: str = ""
    previous_version: str = ""
    """The version in the previous export whose names this kind reuses."""

    @classmethod
    def from_resource(cls, resource: ClientResource) -> Self:
        """Create an unnamed kind from `resource`."""
        attributes = {attribute.name: getattr(resource, attribute.name) for attribute in fields(ClientResource)}
        return cls(**attributes, operations=[ClientOperation(route=route) for route in resource.routes])


class TypeUsage(msgspec.Struct):
    """A field of type `parent` that references another type."""

    parent: ClientType
    link: FieldLink
    shape: TypeShape
    previous_type: PreviousType | None
    noun: Words
    """The noun for a single value, derived from the field name."""
    head: str
    """The head of `noun`, from `get_noun_head`: `secretref` for tokenSecretRef."""


class ClientType(NamedElement, kw_only=True, gc=True):
    """A named schema, shared by one or more schema paths."""

    unit: NamingUnit
    shape_index: int
    """The index of the shape that provides the schema template."""
    shape: TypeShape
    kind: ClientKind
    """The kind of the first usage."""
    depth: int = 0
    occurrence_count: int = 1
    usages: list[TypeUsage] = []
    """The first usage determines `schema_path`."""
    previous_type: PreviousType | None = None
    noun: Words = ()
    """The base name, before collisions with other types are resolved."""
    children: dict[str, ClientType] = {}
    """Keyed by field name."""
    derived_types: dict[str, NamedElement] = {}
    """The list, event and patch types, if any, keyed by suffix."""

    @property
    def is_object(self) -> bool:
        """Whether the type is an object with declared fields."""
        return self.shape.category is TypeCategory.OBJECT
