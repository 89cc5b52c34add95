"""The minimal manifest on a kind's page."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec
import yaml

from aggregator.admission.examples import build_minimal_manifest, format_yaml
from aggregator.admission.kind_registry import KindRegistry
from aggregator.admission.validator import ManifestValidator
from aggregator.core.cache import bounded_cache
from aggregator.core.data import JsonObject, decode_json, encode_json
from aggregator.kube.builtins import Builtins
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.crd.spec import Conversion, StoredSchema
from aggregator.schema.keywords import JUNCTORS, X_VALIDATIONS, Schema
from aggregator.views.reference.builtin.kinds import is_builtin
from aggregator.views.reference.manifest_schema import reduce_manifest_schema


class ExampleManifest(NamedTuple):
    """A manifest, with a caption that states its limitations."""

    yaml: str
    """Empty if none was found."""
    caption: str


_NO_MANIFEST = ExampleManifest("", "No manifest was found that meets all the rules of this kind.")
_PLACEHOLDER_CAPTION = "Values are placeholders."
_KIND_DEPENDENT_KEYWORDS = frozenset((X_VALIDATIONS, *JUNCTORS, "enum"))
"""Without these keywords at its root, a schema's result does not depend on apiVersion or kind."""


def build_example_manifest(served_version: ServedVersion, schema: Schema, builtins: Builtins) -> ExampleManifest:
    """Build the minimal manifest of `served_version`. Its YAML is empty unless it passes validation."""
    if is_builtin(served_version):
        return _validate_example(
            _get_builtin_manifest(served_version.api_version, served_version.kind), KindRegistry([], builtins)
        )
    schema = reduce_manifest_schema(schema)
    stored_schema = StoredSchema(encode_json(schema), is_structural=served_version.version.schema.is_structural)
    crd = msgspec.structs.replace(
        served_version.crd, conversion=Conversion()
    )  # a placeholder caBundle must not fail validation
    reduced_version = ServedVersion(crd, msgspec.structs.replace(served_version.version, schema=stored_schema))
    return _validate_example(_build_manifest(served_version, schema), KindRegistry([reduced_version], builtins))


def _get_builtin_manifest(api_version: str, kind: str) -> JsonObject | None:
    """Return a manifest of a built-in kind that a cluster accepts, or None if none is bundled."""
    fields = _load_builtin_manifests().get(api_version, {}).get(kind)
    if fields is None:
        return None
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "example"}} | fields


@cache
def _load_builtin_manifests() -> dict[str, dict[str, JsonObject]]:
    content = files(__package__).joinpath("builtin", "manifests.yaml").read_bytes()
    manifests: dict[str, dict[str, JsonObject]] = yaml.safe_load(content)
    return manifests


def _build_manifest(served_version: ServedVersion, schema: Schema) -> JsonObject | None:
    if not _KIND_DEPENDENT_KEYWORDS.isdisjoint(schema):
        return build_minimal_manifest(served_version.api_version, served_version.kind, schema)
    manifest = _build_generic_manifest(encode_json(schema))
    return manifest and manifest | {"apiVersion": served_version.api_version, "kind": served_version.kind}


@bounded_cache()
def _build_generic_manifest(encoded_schema: bytes) -> JsonObject | None:
    """Build one manifest for all kinds whose reduced schema is `encoded_schema`."""
    return build_minimal_manifest("example.com/v1", "Example", decode_json(encoded_schema))


def _validate_example(manifest: JsonObject | None, kind_registry: KindRegistry) -> ExampleManifest:
    if manifest is None or (admission_result := ManifestValidator(kind_registry).validate_manifest(manifest)).errors:
        return _NO_MANIFEST
    if admission_result.unchecked:
        return ExampleManifest(
            format_yaml(manifest), f"{_PLACEHOLDER_CAPTION} Some rules could not be checked, and may ask for more."
        )
    return ExampleManifest(format_yaml(manifest), _PLACEHOLDER_CAPTION)
