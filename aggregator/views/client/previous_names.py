"""Read the names in a previous export, for `--keep-names`."""

import json
import re
from collections import defaultdict
from typing import Annotated, NamedTuple

import msgspec

from aggregator.core.errors import InputError
from aggregator.core.nesting import NestingError, decode_bounded
from aggregator.schema.keywords import X_GVK
from aggregator.schema.walker import get_ref_name
from aggregator.views.client.schema_paths import SCHEMA_PATH_EXTENSION, format_derived_schema_path
from aggregator.views.client.type_shapes import FREE_FORM_TYPE_NAME, MAP_VALUES_FIELD, FieldLink, TypeCategory
from aggregator.views.client.words import fold_name, to_pascal_case
from aggregator.views.view import PreviousExport

BEARER_SCHEME = "BearerToken"
"""The name of the client view's security scheme."""
IDENTIFIER_PATTERN = r"\A[A-Za-z][A-Za-z0-9_]{0,199}\Z"
"""Matches names that every generator accepts as an identifier and as a file name."""
_MAP_NAME_PATTERN = re.compile(rf"^{FREE_FORM_TYPE_NAME}|Map\d*$")
_Identifier = Annotated[str, msgspec.Meta(pattern=IDENTIFIER_PATTERN)]


class _ExportedGvk(msgspec.Struct, frozen=True):
    group: str = ""
    version: str = ""
    kind: str = ""


class _ExportedSchema(msgspec.Struct, rename={"ref": "$ref", "all_of": "allOf", "values": "additionalProperties"}):
    ref: str = ""
    all_of: list[_ExportedSchema] = []
    properties: dict[str, _ExportedSchema] | None = None
    items: _ExportedSchema | None = None
    values: _ExportedSchema | bool = False
    enum: list[object] | None = None
    nullable: bool = False
    kinds: list[_ExportedGvk] = msgspec.field(default=[], name=X_GVK)
    schema_path: str = msgspec.field(default="", name=SCHEMA_PATH_EXTENSION)


class PreviousOperation(msgspec.Struct):
    """The names of one operation in a previous export."""

    name: _Identifier = msgspec.field(name="operationId")
    tags: list[_Identifier] = []
    body_name: _Identifier | None = msgspec.field(default=None, name="x-codegen-request-body-name")
    gvk: _ExportedGvk = msgspec.field(default=_ExportedGvk(), name=X_GVK)


class _ExportedSecurityScheme(msgspec.Struct):
    type: str = ""


class _SecurityComponents(msgspec.Struct, rename="camel"):
    security_schemes: dict[str, _ExportedSecurityScheme] = {}


class _DocumentProbe(msgspec.Struct):
    """The subset of a JSON object that identifies it as a client view."""

    components: _SecurityComponents = msgspec.field(default_factory=_SecurityComponents)


class _ExportedComponents(msgspec.Struct):
    schemas: dict[_Identifier, _ExportedSchema]


class _ExportedDocument(msgspec.Struct):
    components: _ExportedComponents
    paths: dict[str, dict[str, PreviousOperation]]


class PreviousType(NamedTuple):
    """A type in a previous export."""

    name: str
    schema: _ExportedSchema

    @property
    def category(self) -> TypeCategory | None:
        """The category of the type, or None if it is not an object, an enum or a map."""
        if self.schema.properties is not None:
            return TypeCategory.OBJECT
        if self.schema.enum is not None:
            return TypeCategory.ENUM
        return TypeCategory.MAP if self.schema.values is not False else None

    @property
    def members(self) -> set[str]:
        """The fields of an object, or the values of an enum."""
        return set(self.schema.properties or map(str, self.schema.enum or ()))


class PreviousNames:
    """An index of the names of the kinds, field types and operations in a previous export."""

    def __init__(self, export: PreviousExport | None) -> None:
        """Parse `export`. Raise InputError if it is not a client view."""
        document = _parse_export(export) if export else _ExportedDocument(_ExportedComponents({}), {})
        self._schemas = document.components.schemas
        self._paths = document.paths
        self._names_by_gvk = {gvk: name for name, schema in self._schemas.items() for gvk in schema.kinds}
        self._unsuffixed_versions: dict[tuple[str, str], list[str]] = defaultdict(list)
        for gvk, name in self._names_by_gvk.items():
            if not fold_name(name).endswith(fold_name(gvk.version)):
                self._unsuffixed_versions[gvk.group, gvk.kind].append(gvk.version)
        self._names_by_schema_path = {schema.schema_path: name for name, schema in self._schemas.items()}
        operations = (
            operation for path_item in self._paths.values() for operation in path_item.values() if operation.tags
        )
        self.tags = {(operation.gvk.group, operation.gvk.version): operation.tags[0] for operation in operations}
        """Keyed by group and version."""

    def __bool__(self) -> bool:
        return bool(self._schemas or self._paths)

    def find_kind_type(self, group: str, version: str, kind: str) -> PreviousType | None:
        """Return the previous type of a kind, or None."""
        name = self._names_by_gvk.get(_ExportedGvk(group, version, kind))
        return PreviousType(name, self._schemas[name]) if name else None

    def list_unsuffixed_versions(self, group: str, kind: str) -> list[str]:
        """Return the versions of `kind` whose type names have no version suffix, so another version can reuse them."""
        return self._unsuffixed_versions.get((group, kind), [])

    def find_child_type(
        self, parent: PreviousType | None, link: FieldLink, category: TypeCategory
    ) -> PreviousType | None:
        """Return the previous type of the field `link` of `parent`, or None if its name does not suit `category`."""
        if parent is None:
            return None
        node = (
            parent.schema.values if link.field == MAP_VALUES_FIELD else (parent.schema.properties or {}).get(link.field)
        )
        if not isinstance(node, _ExportedSchema):
            return None
        # 0.1.0 exports do not name enums and maps. Use the class name that openapi-python-client generated for them.
        name = parent.name + (to_pascal_case(link.field) or "AdditionalProperty")
        while node.items:
            node, name = node.items, name + ("Type0Item" if node.nullable else "Item")
        if node.nullable:
            name += "Type0"
        if target := (node.all_of[0] if node.all_of else node).ref:
            name = get_ref_name(target)
            node = self._schemas.get(name, _ExportedSchema())
        previous_type = PreviousType(name, node)
        # An object without fields is exported as a map. A name derived from its path stays valid if it gains fields.
        gained_fields = category is TypeCategory.OBJECT and node.values is True and not _MAP_NAME_PATTERN.search(name)
        return previous_type if previous_type.category is category or gained_fields else None

    def find_derived_name(self, base_type: PreviousType | None, suffix: str) -> str | None:
        """Return the previous name of the event or patch type derived from `base_type`, or None."""
        return (
            self._names_by_schema_path.get(format_derived_schema_path(base_type.schema.schema_path, suffix))
            if base_type
            else None
        )

    def find_operation(self, path: str, method: str) -> PreviousOperation | None:
        """Return the previous operation for `path` and `method`, or None."""
        return self._paths[path].get(method) if path in self._paths else None


def _parse_export(export: PreviousExport) -> _ExportedDocument:
    try:
        # A Windows shell or editor may have added a byte order mark or saved the file as UTF-16.
        text = export.content.decode(json.detect_encoding(export.content))
        schemes = decode_bounded(text.encode(), _DocumentProbe).components.security_schemes
        # Kubernetes OpenAPI documents have a security scheme with the same name, but of type apiKey.
        if schemes.get(BEARER_SCHEME) == _ExportedSecurityScheme("http"):
            return msgspec.json.decode(text, type=_ExportedDocument)
        reason = "the document is not a client view"
    except NestingError as error:
        reason = f"the document is nested too deeply ({error})"
    except msgspec.ValidationError as error:
        reason = f"the document has an invalid structure ({error})"
    except (msgspec.DecodeError, UnicodeError) as error:
        reason = f"the file is not JSON ({error})" if export.content.strip() else "the file is empty"
    raise InputError(
        f"the names to keep cannot be read from {export.name}: {reason}. Pass an export of the client view"
    )
