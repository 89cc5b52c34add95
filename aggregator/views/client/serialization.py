"""Serialize a unit to JSON after its types and operations are named."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from aggregator.core.data import JsonObject, decode_json, encode_json, encode_members
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.types import SCALE_DEFINITION_NAME, KubeTypes
from aggregator.schema.keywords import Schema
from aggregator.views.client.definitions import build_fixed_types, get_fixed_type_name
from aggregator.views.client.derived_types import (
    EVENT_SUFFIX,
    LIST_SUFFIX,
    PATCH_SUFFIX,
    build_event_schema,
    build_list_schema,
    build_patch_schema,
)
from aggregator.views.client.operations import build_path_items
from aggregator.views.client.routes import KIND_PLACEHOLDER, LIST_PLACEHOLDER
from aggregator.views.client.schema_paths import SCHEMA_PATH_EXTENSION, format_derived_schema_path
from aggregator.views.client.type_shapes import NAME_PLACEHOLDER, SchemaTemplate
from aggregator.views.client.unit_names import TypeNames, UnitNames
from aggregator.views.client.units import ConvertedUnit
from aggregator.views.fragment import OpenApiFragment, compress_members

_REFERENCE_PATTERN = re.compile(rb'"\$ref":"#/components/schemas/(\w+)"')


@dataclass(frozen=True, slots=True)
class ClientFragment(OpenApiFragment):
    """The JSON of one unit."""

    fixed_type_names: tuple[str, ...]
    """The fixed types that the fragment references."""


def serialize_unit(
    unit: ConvertedUnit, names: UnitNames, served_version: ServedVersion | None, types: KubeTypes
) -> ClientFragment:
    """Serialize the paths and types of `unit`. `served_version` is None for the built-in APIs."""
    templates = unit.decode_templates()
    names_by_definition = _map_definitions_to_names(unit, names, types)
    path_items: JsonObject = {}
    for resource, kind_names in zip(unit.resources, names.kinds, strict=True):
        path_items |= build_path_items(resource, kind_names, names_by_definition)
    paths = encode_members(path_items)
    members = [
        member
        for type_names in names.types
        for member in _iter_schema_members(type_names, templates[type_names.shape_index], served_version, types)
    ]
    schemas = b",".join(b'"%s":%s' % (name.encode(), schema) for name, schema in sorted(members))
    # A regex search is much faster than a schema walk. It cannot match in a description, where quotes are escaped.
    referenced_names = map(bytes.decode, {*_REFERENCE_PATTERN.findall(paths), *_REFERENCE_PATTERN.findall(schemas)})
    fixed_type_names = tuple(sys.intern(name) for name in referenced_names if name in build_fixed_types(types))
    return ClientFragment(compress_members(paths), compress_members(schemas), fixed_type_names)


def _iter_schema_members(
    type_names: TypeNames, template: SchemaTemplate, served_version: ServedVersion | None, types: KubeTypes
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and JSON schema of a type and of each of its derived types."""
    description = template.description if type_names.keeps_description else template.notes
    annotations: Schema = {"description": description} if description else {}
    first_chunk, *remaining_chunks = template.json_template.split(NAME_PLACEHOLDER)
    chunks = [encode_json(annotations | {SCHEMA_PATH_EXTENSION: type_names.schema_path})[:-1], b",", first_chunk[1:]]
    for child_name, chunk in zip(type_names.children, remaining_chunks, strict=True):
        chunks += child_name.encode(), chunk
    schema = b"".join(chunks)
    yield type_names.name, schema
    for suffix, name in type_names.derived_types.items():
        if suffix == LIST_SUFFIX and served_version:
            derived_schema = build_list_schema(served_version, type_names.name, types)
        elif suffix == EVENT_SUFFIX:
            derived_schema = build_event_schema(type_names.name)
        else:
            derived_schema = build_patch_schema(
                type_names.name, decode_json(schema), {"metadata": "ObjectMetaPatch"} | type_names.nested_patches
            )
        yield (
            name,
            encode_json(
                {SCHEMA_PATH_EXTENSION: format_derived_schema_path(type_names.schema_path, suffix)} | derived_schema
            ),
        )


@lru_cache(maxsize=4)
def _map_fixed_definitions(types: KubeTypes) -> dict[str, str]:
    names = {definition: name for definition in types.schemas if (name := get_fixed_type_name(definition, types))}
    return names | {f"{SCALE_DEFINITION_NAME}+{PATCH_SUFFIX}": "ScalePatch"}


def _map_definitions_to_names(unit: ConvertedUnit, names: UnitNames, types: KubeTypes) -> dict[str, str]:
    names_by_definition = dict(_map_fixed_definitions(types))
    for resource, kind_names in zip(unit.resources, names.kinds, strict=True):
        if kind_names.type:
            definition = KIND_PLACEHOLDER if resource.list_kind else kind_names.definition
            names_by_definition[definition] = kind_names.type
            if PATCH_SUFFIX in kind_names.derived_types:
                names_by_definition[f"{definition}+{PATCH_SUFFIX}"] = kind_names.derived_types[PATCH_SUFFIX]
            if LIST_SUFFIX in kind_names.derived_types:
                names_by_definition[LIST_PLACEHOLDER] = kind_names.derived_types[LIST_SUFFIX]
    return names_by_definition
