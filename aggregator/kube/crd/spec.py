"""The fields of a v1 CustomResourceDefinition, declared once.

The parser, the admission rules, unknown field detection and the registry's OpenAPI all derive from these types. Their
descriptions and class docstrings are published: `kubectl explain crd` prints them against the registry.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import compute_digest, decode_json
from aggregator.schema.keywords import Schema

type Int32 = Annotated[int, Meta(ge=-(1 << 31), lt=1 << 31, extra_json_schema={"format": "int32"})]
_DEFAULT_FALSE = Meta(extra_json_schema={"default": False})


def _describe_field(description: str) -> Meta:
    return Meta(description=description)


class StoredSchema:
    """A version's schema as kube-apiserver stores it, kept as compressed JSON with sorted keys."""

    __slots__ = ("compressed", "digest", "is_structural")

    def __init__(self, schema_json: bytes = b"", *, is_structural: bool = False) -> None:
        self.compressed = CompressedChunk.from_bytes(schema_json)
        self.digest = compute_digest(schema_json)
        self.is_structural = is_structural
        """False when the schema is missing or not structural, so that only a stub is published."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredSchema) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"StoredSchema({self.digest})"

    @property
    def is_usable(self) -> bool:
        """Whether the accepted values are known: the schema is structural, or is missing and accepts any value."""
        return self.is_structural or not self.compressed.uncompressed_size

    def to_json_bytes(self) -> bytes:
        """Return the schema's JSON, which is empty if the version has no schema."""
        return self.compressed.decompress()

    def to_dict(self) -> Schema | None:
        """Return a newly decoded schema that the caller may modify, or None if the version has no schema."""
        return decode_json(self.to_json_bytes()) if self.compressed.uncompressed_size else None


NO_SCHEMA = StoredSchema()


class _CrdStruct(msgspec.Struct, rename="camel", frozen=True, forbid_unknown_fields=True, gc=False):
    pass


class Names(_CrdStruct, frozen=True):
    """What the kind is called."""

    plural: Annotated[str, _describe_field("As URLs spell it.")]
    kind: Annotated[str, _describe_field("As manifests spell it.")]
    singular: Annotated[str, _describe_field("The kind in lower case unless given.")] = ""
    list_kind: Annotated[str, _describe_field("The kind of a list; KINDList unless given.")] = ""
    short_names: Annotated[tuple[str, ...], _describe_field("Abbreviations for kubectl.")] = ()
    categories: Annotated[tuple[str, ...], _describe_field("Sets to join, such as all.")] = ()


class PrinterColumn(_CrdStruct, frozen=True):
    """A column of kubectl get."""

    name: str = ""
    type: str = ""
    format: str = ""
    description: str = ""
    priority: Int32 = 0
    json_path: str = ""


class SelectableField(_CrdStruct, frozen=True):
    """A field that a field selector may name."""

    json_path: str


class StatusSubresource(_CrdStruct, frozen=True):
    """Write {} to add /status."""


class ScaleSubresource(_CrdStruct, frozen=True):
    """Adds /scale, which reads and writes these fields."""

    spec_replicas_path: str = ""
    status_replicas_path: str = ""
    label_selector_path: str = ""


class Subresources(_CrdStruct, frozen=True):
    """The paths below an object."""

    status: StatusSubresource | None = None
    scale: ScaleSubresource | None = None


class Version(_CrdStruct, frozen=True):
    """One version of the kind, served or not."""

    name: Annotated[str, _describe_field("Such as v1 or v2beta1.")]
    served: Annotated[bool, _describe_field("Whether it is published."), _DEFAULT_FALSE] = False
    storage: Annotated[bool, _describe_field("True for exactly one version."), _DEFAULT_FALSE] = False
    deprecated: Annotated[bool, _describe_field("Whether its users are warned.")] = False
    deprecation_warning: Annotated[str | None, _describe_field("The text of that warning.")] = None
    schema: StoredSchema = NO_SCHEMA
    subresources: Subresources = Subresources()
    selectable_fields: tuple[SelectableField, ...] = ()
    additional_printer_columns: tuple[PrinterColumn, ...] = ()

    @property
    def has_status(self) -> bool:
        """Whether the status subresource is enabled."""
        return self.subresources.status is not None

    @property
    def has_scale(self) -> bool:
        """Whether the scale subresource is enabled."""
        return self.subresources.scale is not None


class WebhookService(_CrdStruct, frozen=True):
    """A Service of the cluster that runs the webhook."""

    name: str = ""
    namespace: str = ""
    path: str = ""
    port: Annotated[Int32, Meta(extra_json_schema={"default": 443})] = 443


class WebhookClientConfig(_CrdStruct, frozen=True):
    """Where the webhook is: at a URL, or behind a Service."""

    url: str | None = None
    service: WebhookService | None = None
    ca_bundle: Annotated[str, Meta(extra_json_schema={"format": "byte"})] = ""


class Webhook(_CrdStruct, frozen=True):
    """The webhook that converts objects."""

    client_config: WebhookClientConfig | None = None
    conversion_review_versions: tuple[str, ...] = ()


class Conversion(_CrdStruct, frozen=True):
    """How a cluster converts between versions. It is kept here, and never called."""

    strategy: Annotated[str, _describe_field("None or Webhook.")] = ""
    webhook: Webhook = Webhook()


class CrdSpec(_CrdStruct, frozen=True):
    """The kind, as its author wants it."""

    names: Names
    group: Annotated[str, _describe_field("A domain name. The CRD is named PLURAL.GROUP.")] = ""
    scope: Annotated[str, _describe_field("Namespaced or Cluster.")] = ""
    versions: tuple[Version, ...] = ()
    conversion: Conversion = Conversion("None")
    preserve_unknown_fields: Annotated[bool, _describe_field("A remnant of v1beta1; leave it out.")] = False


class CrdCondition(_CrdStruct, frozen=True):
    """NamesAccepted, Established or, after a deletion, Terminating."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Annotated[str, Meta(extra_json_schema={"format": "date-time"})] = ""
    observed_generation: int = 0


class CrdStatus(_CrdStruct, frozen=True):
    """Kept by the server. Only storedVersions can be written, through /status."""

    accepted_names: Annotated[
        Names | None, _describe_field("The names in force, which a conflict keeps from changing.")
    ] = None
    stored_versions: Annotated[tuple[str, ...], _describe_field("Each version that has been the storage version.")] = ()
    conditions: tuple[CrdCondition, ...] = ()
    observed_generation: int = 0


class CrdManifest(_CrdStruct, frozen=True):
    """Declares a kind of resource. This server publishes its OpenAPI, and holds no objects of it."""

    spec: CrdSpec
    api_version: str = ""
    kind: str = ""
    metadata: Any = None
    status: Any = None
