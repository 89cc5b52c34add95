"""Render the client view in three cached stages: convert each unit, name all types, and serialize each unit."""

import gc
from functools import partial

from msgspec import Raw, msgpack

from aggregator.catalog.body import Body
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JsonObject, compute_digest, encode_members
from aggregator.core.parallel import get_worker_count, parallel_map
from aggregator.kube.crd.model import ServedVersion, count_schema_bytes
from aggregator.schema.walker import collect_reachable_definitions
from aggregator.views.client import kind_names, nouns, words
from aggregator.views.client.definitions import KindConverters, build_fixed_types
from aggregator.views.client.derived_types import WATCH_ERROR
from aggregator.views.client.naming import assign_document_names, compute_naming_digest
from aggregator.views.client.operations import build_shared_responses
from aggregator.views.client.previous_names import BEARER_SCHEME
from aggregator.views.client.routes import build_shared_parameters
from aggregator.views.client.serialization import ClientFragment, serialize_unit
from aggregator.views.client.unit_names import UnitNames
from aggregator.views.client.units import ConvertedUnit, convert_builtins, convert_kind
from aggregator.views.fragment import strip_leading_comma
from aggregator.views.view import RenderRequest

_BEARER_SECURITY_SCHEME = {"type": "http", "scheme": "bearer", "description": "A token that the API server accepts."}
_MIN_UNITS_FOR_GC = 500
"""Naming leaves about 30 KiB of cyclic garbage per unit, and a server rarely runs a full garbage collection."""
_WORD_CACHES = (
    words.split_words,
    words.to_pascal_case,
    words.fold_name,
    words.to_singular,
    nouns.get_field_noun,
    nouns.get_noun_head,
    kind_names.capitalise_plural,
)

type ConvertedUnits = dict[ServedVersion | None, ConvertedUnit]
"""Units keyed by CRD version. The key None is the unit of the built-in APIs."""


def convert_units(request: RenderRequest, *, include_builtins: bool) -> ConvertedUnits:
    """Convert the selected CRDs, and the selected built-in kinds if `include_builtins` is true."""
    served_versions = request.snapshot.list_served_versions(request.gvk_filter, include_crd_api=include_builtins)
    converters = KindConverters(request.snapshot.builtins.types)
    worker_count = get_worker_count(count_schema_bytes(served_version.version for served_version in served_versions))
    crd_units = parallel_map(
        partial(_get_kind_unit, request, converters), served_versions, worker_count, request.progress
    )
    units: ConvertedUnits = {None: _get_builtin_unit(request)} if include_builtins else {}
    units.update(zip(served_versions, crd_units, strict=True))
    return units


def assemble_document(request: RenderRequest, units: ConvertedUnits) -> Body:
    """Assemble the document from `units`."""
    types = request.snapshot.builtins.types
    fragments = _render_fragments(request, units)
    referenced_types = {WATCH_ERROR}.union(*(fragment.fixed_type_names for fragment in fragments))
    components = {
        "securitySchemes": {BEARER_SCHEME: _BEARER_SECURITY_SCHEME},
        "parameters": build_shared_parameters(types),
        "responses": build_shared_responses(),
        "schemas": collect_reachable_definitions(referenced_types, build_fixed_types(types)),
    }
    return Body.join(
        (
            b'{%s,"paths":{' % encode_members(_build_header(request)),
            *strip_leading_comma([fragment.paths for fragment in fragments]),
            b'},"components":{' + encode_members(components)[:-1],  # `schemas` is not closed yet
            *(fragment.schemas for fragment in fragments),
            b"}}}",
        )
    )


def _build_header(request: RenderRequest) -> JsonObject:
    title = request.options.title or "Kubernetes resources"
    return {
        "openapi": "3.0.3",
        "info": {"title": title, "version": f"1.{request.snapshot.builtins.types.kubernetes_version.minor}"},
        "servers": [{"url": "https://kubernetes.default.svc", "description": "The API server, as a pod reaches it."}],
        "security": [{BEARER_SCHEME: []}],
    }


def _render_fragments(request: RenderRequest, units: ConvertedUnits) -> list[ClientFragment]:
    named_units = list(zip(units, units.values(), _get_encoded_names(request, list(units.values())), strict=True))
    worker_count = get_worker_count(
        count_schema_bytes(served_version.version for served_version in units if served_version)
    )
    return parallel_map(lambda named_unit: _get_fragment(request, *named_unit), named_units, worker_count)


def _get_builtin_unit(request: RenderRequest) -> ConvertedUnit:
    builtins, gvk_filter = request.snapshot.builtins, request.gvk_filter
    convert_unit = partial(convert_builtins, builtins, gvk_filter)
    return request.snapshot.cache.get(builtins.digest, "client-base", gvk_filter, convert_unit, transient=True)


def _get_kind_unit(request: RenderRequest, converters: KindConverters, served_version: ServedVersion) -> ConvertedUnit:
    convert_unit = partial(convert_kind, served_version, converters)
    return request.snapshot.cache.get(
        served_version.digest, "fragment", ("client", converters.types.digest), convert_unit
    )


def _get_encoded_names(request: RenderRequest, units: list[ConvertedUnit]) -> list[Raw]:
    """Return the `UnitNames` of each unit as MessagePack, so that only those of a changed unit are decoded."""
    builtins, options = request.snapshot.builtins, request.options

    def compute_names() -> CompressedChunk:
        names = assign_document_names(units, build_fixed_types(builtins.types), options)
        compressed_names = CompressedChunk.from_bytes(
            msgpack.encode([Raw(msgpack.encode(unit_names)) for unit_names in names])
        )
        del names
        if len(units) >= _MIN_UNITS_FOR_GC:
            _clear_name_caches()
        return compressed_names

    cache_key = (builtins.types.digest, compute_naming_digest(units), options.naming_key)
    # Cache under the built-ins' digest, which survives CRD changes. The entry is transient, so stale ones are evicted.
    compressed_names = request.snapshot.cache.get(
        builtins.digest, "client-names", cache_key, compute_names, transient=True
    )
    return msgpack.decode(compressed_names.decompress(), type=list[Raw])


def _clear_name_caches() -> None:
    """Clear the name caches and run `gc.collect()`, so that the allocator can release its arenas."""
    for function in _WORD_CACHES:
        function.cache_clear()
    gc.collect()


def _get_fragment(
    request: RenderRequest, served_version: ServedVersion | None, unit: ConvertedUnit, encoded_names: Raw
) -> ClientFragment:
    types = request.snapshot.builtins.types

    def render_fragment() -> ClientFragment:
        return serialize_unit(unit, msgpack.decode(encoded_names, type=UnitNames), served_version, types)

    if not served_version:
        return render_fragment()
    cache_key = ("client", types.digest, compute_digest(bytes(encoded_names)))
    return request.snapshot.cache.get(
        served_version.digest, "fragment", cache_key, render_fragment, transient=bool(request.gvk_filter)
    )
