"""The result of naming, per unit. Serializing a unit depends on other units only through these records."""

from typing import Self

import msgspec

from aggregator.views.client.derived_types import ANY_OBJECT, PATCH_SUFFIX
from aggregator.views.client.model import ClientKind, ClientType, NamingUnit
from aggregator.views.client.type_shapes import TypeCategory


class TypeNames(msgspec.Struct, array_like=True, gc=False):
    """The names needed to serialize one type."""

    shape_index: int
    """The index of the schema template."""
    name: str
    schema_path: str
    keeps_description: bool
    children: list[str]
    """One type name per placeholder in the template."""
    derived_types: dict[str, str]
    """Keyed by suffix."""
    nested_patches: dict[str, str]
    """If the type has a patch type: the name of the patch type of each object or map field."""


class KindNames(msgspec.Struct, array_like=True, gc=False):
    """The names needed to serialize the operations of one kind."""

    schema_path: str
    tag: str
    operations: list[tuple[str, str | None]]
    """The operation ID and request body name of each route."""
    definition: str
    """The definition name by which routes reference the kind's type."""
    type: str | None
    derived_types: dict[str, str]


class UnitNames(msgspec.Struct, array_like=True, gc=False):
    """The names needed to serialize one unit."""

    kinds: list[KindNames]
    types: list[TypeNames]

    @classmethod
    def from_unit(cls, unit: NamingUnit) -> Self:
        """Collect the names assigned in `unit`."""
        return cls(list(map(_collect_kind_names, unit.kinds)), list(map(_collect_type_names, unit.types)))


def _collect_kind_names(kind: ClientKind) -> KindNames:
    operations = [(operation.name, operation.body_name) for operation in kind.operations]
    if root := kind.type:
        return KindNames(
            kind.schema_path, kind.tag, operations, root.shape.definition, root.name, _collect_derived_names(root)
        )
    return KindNames(kind.schema_path, kind.tag, operations, "", None, {})


def _collect_type_names(client_type: ClientType) -> TypeNames:
    return TypeNames(
        client_type.shape_index,
        client_type.name,
        client_type.schema_path,
        # A description that applies to only some usages of the type stays on their fields.
        {usage.shape.description_hash for usage in client_type.usages} <= {0, client_type.shape.description_hash},
        [client_type.children[link.field].name for link in client_type.shape.links],
        _collect_derived_names(client_type),
        _collect_nested_patches(client_type) if PATCH_SUFFIX in client_type.derived_types else {},
    )


def _collect_derived_names(client_type: ClientType) -> dict[str, str]:
    return {suffix: derived_type.name for suffix, derived_type in client_type.derived_types.items()}


def _collect_nested_patches(client_type: ClientType) -> dict[str, str]:
    nested_patches = {}
    for link in client_type.shape.links:
        child = client_type.children[link.field]
        if not link.list_depth and child.shape.category is not TypeCategory.ENUM:
            nested_patches[link.field] = (
                child.derived_types[PATCH_SUFFIX].name if PATCH_SUFFIX in child.derived_types else ANY_OBJECT
            )
    return nested_patches
