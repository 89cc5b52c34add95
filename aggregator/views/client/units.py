"""Convert the units of the client view: one per CRD version, and one for all built-in APIs."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import msgspec
from msgspec.structs import replace

from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JsonObject, compute_digest
from aggregator.core.filters import GvkFilter
from aggregator.kube.builtins import Builtins
from aggregator.kube.crd.model import ServedVersion, build_api_path
from aggregator.kube.operations import list_operations
from aggregator.kube.routes.paths import RouteFeatures
from aggregator.schema.keywords import X_GVK, Schema
from aggregator.views.client.definitions import KindConverters, collect_builtin_shapes, collect_kind_shapes
from aggregator.views.client.model import ClientResource
from aggregator.views.client.routes import build_crd_routes, iter_routes, parse_resource_plural
from aggregator.views.client.shape_table import ShapeTable
from aggregator.views.client.type_shapes import SchemaTemplate, TypeShape
from aggregator.views.openapi.merge import merge_schemas
from aggregator.views.openapi.v2_base import iter_filtered_documents

_decode_shapes = msgspec.msgpack.Decoder(list[TypeShape]).decode
_decode_templates = msgspec.msgpack.Decoder(list[SchemaTemplate]).decode
_encode_msgpack = msgspec.msgpack.Encoder().encode
_ROUTE_SIZE_BYTES = 1000
"""The estimated memory size of a built-in route. CRD routes are shared and are not counted."""


@dataclass(frozen=True, slots=True)
class ConvertedUnit:
    """The cached form of a unit, which is independent of all other CRDs."""

    resources: tuple[ClientResource, ...]
    compressed_shapes: CompressedChunk
    compressed_templates: CompressedChunk
    layout_digest: str
    """A digest of the resources and shapes, excluding the checksums."""
    checksums: bytes

    @classmethod
    def from_shape_table(cls, shape_table: ShapeTable, resources: tuple[ClientResource, ...]) -> Self:
        """Encode and compress the contents of `shape_table`."""
        shapes = [shape_table.shapes[index] for index in range(len(shape_table.shapes))]
        templates = [shape_table.templates[index] for index in range(len(shapes))]
        layout = _encode_msgpack(
            [resources, [replace(shape, structure_hash=0, field_docs_hash=0, description_hash=0) for shape in shapes]]
        )
        checksums = array(
            "Q",
            [
                value
                for shape in shapes
                for value in (shape.structure_hash, shape.field_docs_hash, shape.description_hash)
            ],
        )
        return cls(
            resources,
            CompressedChunk.from_bytes(_encode_msgpack(shapes)),
            CompressedChunk.from_bytes(_encode_msgpack(templates)),
            compute_digest(layout),
            checksums.tobytes(),
        )

    @property
    def memory_size(self) -> int:
        """The estimated memory size in bytes."""
        routes_size = sum(
            len(resource.routes) * _ROUTE_SIZE_BYTES for resource in self.resources if not resource.list_kind
        )
        return (
            self.compressed_shapes.memory_size
            + self.compressed_templates.memory_size
            + len(self.checksums)
            + routes_size
        )

    def decode_shapes(self) -> list[TypeShape]:
        """Return the decompressed shapes."""
        return _decode_shapes(self.compressed_shapes.decompress())

    def decode_templates(self) -> list[SchemaTemplate]:
        """Return the decompressed schema template of each shape."""
        return _decode_templates(self.compressed_templates.decompress())


def convert_kind(served_version: ServedVersion, converters: KindConverters) -> ConvertedUnit:
    """Convert one CRD version."""
    names = served_version.crd.names
    version = served_version.version
    routes = build_crd_routes(RouteFeatures.from_served_version(served_version), converters.types)
    resource = ClientResource(
        served_version.group,
        version.name,
        served_version.kind,
        0,
        names.plural,
        routes,
        names.list_kind,
        version.deprecated,
    )
    return ConvertedUnit.from_shape_table(collect_kind_shapes(served_version, converters), (resource,))


def convert_builtins(builtins: Builtins, gvk_filter: GvkFilter) -> ConvertedUnit:
    """Convert the built-in kinds that match `gvk_filter`."""
    documents = list(iter_filtered_documents(builtins.apis.values(), gvk_filter))
    schemas: dict[str, Schema] = {}
    for document in documents:
        merge_schemas(schemas, document["components"]["schemas"], document["paths"])
    shape_table = collect_builtin_shapes(schemas, builtins.types)
    indexes_by_definition = {shape.definition: index for index, shape in shape_table.shapes.items()}
    resources = []
    for document in documents:
        for plural, (gvk, paths) in _group_paths_by_resource(document["paths"]).items():
            routes = tuple(iter_routes(paths, f"/{build_api_path(*gvk[:2])}", set(document["paths"]), builtins.types))
            root_definitions = (
                route.response_definition
                for route in routes
                if route.verb in ("get", "create") and not route.subresource
            )
            root_index = indexes_by_definition.pop(next(root_definitions, None) or "", None)
            resources.append(ClientResource(*gvk, root_index, plural, routes))
    # Operations also reference list kinds, and kinds such as Eviction that have no top-level resource.
    referenced_definitions = {
        definition
        for resource in resources
        for route in resource.routes
        for definition in (route.request_definition, route.response_definition)
    }
    for definition in sorted(name for name in indexes_by_definition if name and name in referenced_definitions):
        group, version, kind = ["", "", *definition.split(".")][-3:]
        gvk = (schemas[definition].get(X_GVK) or [{"group": group, "version": version, "kind": kind}])[0]
        resources.append(ClientResource(gvk["group"], gvk["version"], gvk["kind"], indexes_by_definition[definition]))
    return ConvertedUnit.from_shape_table(shape_table, tuple(resources))


def _group_paths_by_resource(paths: JsonObject) -> dict[str, tuple[tuple[str, str, str], JsonObject]]:
    """Map each plural to its GVK and paths. The paths of a subresource, such as scale, belong to the parent."""
    gvks_by_plural: dict[str, tuple[str, str, str]] = {}
    paths_by_plural: dict[str, JsonObject] = defaultdict(dict)
    for path, path_item in paths.items():
        paths_by_plural[parse_resource_plural(path)][path] = path_item
        for operation in list_operations(path_item):
            if X_GVK in operation and "/{name}/" not in path:
                gvk = operation[X_GVK]
                gvks_by_plural[parse_resource_plural(path)] = gvk["group"], gvk["version"], gvk["kind"]
    return {plural: (gvk, paths_by_plural[plural]) for plural, gvk in gvks_by_plural.items()}
