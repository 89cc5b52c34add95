"""The objects, enums and maps of a kind before names are assigned.

Names depend on the whole document, but schema conversion must not. Each schema is therefore converted once into shapes,
which are the only input to naming, and templates, which have a placeholder for each reference.
"""

from enum import IntEnum

import msgspec

NAME_PLACEHOLDER = b"\0"
"""The placeholder for the name in a reference. JSON cannot contain this byte, so CRD content never matches it."""
FREE_FORM_TYPE_NAME = "FreeFormObject"
"""The name of a map with unconstrained values."""
MAP_VALUES_FIELD = "*"
"""The pseudo-field that links a map to its value type."""


class TypeCategory(IntEnum):
    """The category of a named type."""

    OBJECT = 0
    ENUM = 1
    MAP = 2


class NameSource(IntEnum):
    """The origin of a suggested name. If two types request the same name, the higher value wins."""

    NONE = 0
    DESCRIPTION = 1
    """The description in the CRD starts with the name, as a Go doc comment does."""
    COPY = 2
    """The object is a copy of the Kubernetes type of this name, with some fields added or removed."""
    EXACT_COPY = 3
    DEFINITION = 4
    """The schema is a definition of a built-in API."""


class FieldLink(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A field that references a named type."""

    field: str
    target_index: int
    """The index of the target's shape in the same unit."""
    list_depth: int
    """The number of lists between the field and the target."""


class TypeShape(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """One object, enum or map of a schema.

    Naming may compare `structure_hash`, `field_docs_hash` and `description_hash` only with each other or with 0: see
    `compute_naming_digest`.
    """

    category: TypeCategory
    structure_hash: int
    """A checksum that is equal for shapes that differ only in the descriptions from their source."""
    links: tuple[FieldLink, ...] = ()
    """In the order of the placeholders in the template."""
    members: str = ""
    """The fields of an object or the values of an enum, separated by newlines."""
    field_count: int = 0
    """The number of fields, counted recursively."""
    field_docs_hash: int = 0
    """A checksum of the structure and field descriptions, or 0 if there are none. Equality suggests one Go type."""
    nested_names_hash: int = 0
    """A checksum of the nested type names parsed from descriptions, or 0 if there are none."""
    description_hash: int = 0
    """A checksum of the structure and the type's description, or 0 if there is none."""
    suggested_name: str = ""
    """For a map of a named type, this is the suffix to append to that type's name."""
    name_source: NameSource = NameSource.NONE
    definition: str = ""
    """The name of the OpenAPI definition, if any. Such a shape is never deduplicated."""

    @property
    def is_plain_map(self) -> bool:
        """Whether the shape is a map whose name is independent of its usage, such as StringMap."""
        return self.category is TypeCategory.MAP and bool(self.suggested_name) and not self.links


class SchemaTemplate(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The schema of a shape."""

    json_template: bytes
    """The schema without its description, as JSON with a `NAME_PLACEHOLDER` in each reference."""
    description: str = ""
    notes: str = ""
    """The generated notes without the source description, which may not apply to every usage of the type."""
