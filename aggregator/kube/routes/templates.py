"""Render the JSON of a kind's routes from a template that is built once per RouteFeatures value."""

import re
from functools import lru_cache

from aggregator.core.data import JsonObject, encode_members
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.operations import drop_field_validation
from aggregator.kube.routes.paths import MEDIA_TYPES, RouteFeatures, RouteNames, build_paths
from aggregator.kube.routes.v2_conversion import V2PathConverter
from aggregator.kube.types import KubeTypes

# Placeholders start with a private-use character, which Kubernetes' descriptions do not contain.
_PLACEHOLDERS = RouteNames(*(f"\ue000{index:02}" for index in range(len(RouteNames._fields))))
_PLACEHOLDER_REGEX = re.compile("\ue000([0-9]{2})".encode())


def encode_path_members(
    served_version: ServedVersion, types: KubeTypes, *, v2: bool, omit_field_validation: bool
) -> bytes:
    """Return the JSON of the paths of `served_version`, without the enclosing braces."""
    template, name_indexes = _build_template(
        RouteFeatures.from_served_version(served_version), types, v2, omit_field_validation
    )
    # Names are validated DNS labels, so they need no JSON escaping.
    names = [name.encode() for name in RouteNames.from_served_version(served_version)]
    chunks = template.copy()
    chunks[1::2] = [names[index] for index in name_indexes]
    return b"".join(chunks)


def build_shared_v2_parameters(types: KubeTypes) -> JsonObject:
    """Return every entry of the v2 `parameters` object that a CRD's routes can reference."""
    converter = V2PathConverter(MEDIA_TYPES)
    converter.convert_paths(
        build_paths(
            RouteFeatures(namespaced=True, has_status=True, has_scale=True, has_strategic_merge=False),
            _PLACEHOLDERS,
            types,
        )
    )
    return converter.shared_parameters


@lru_cache(maxsize=128)
def _build_template(
    features: RouteFeatures, types: KubeTypes, v2: bool, omit_field_validation: bool
) -> tuple[list[bytes], list[int]]:
    routes = build_paths(features, _PLACEHOLDERS, types)
    if omit_field_validation:
        drop_field_validation(routes)
    if v2:
        routes = V2PathConverter(MEDIA_TYPES).convert_paths(routes)
    chunks = _PLACEHOLDER_REGEX.split(encode_members(routes))
    return chunks, [int(index) for index in chunks[1::2]]
