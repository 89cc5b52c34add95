"""A change between two sets of CRDs, as the library returns it and `diff --json` prints it."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from aggregator.core.data import EACH_ITEM, EACH_VALUE, FieldPath, JsonObject, MapKey, format_path
from aggregator.core.text import escape_surrogates
from aggregator.kube.crd.model import Crd, Origin
from aggregator.kube.crd.spec import Version

type ChangeLevel = Literal["breaking", "risky", "safe"]
CHANGE_LEVELS: tuple[ChangeLevel, ...] = ("breaking", "risky", "safe")

type ChangeCode = Literal[
    "crd-added",
    "crd-removed",
    "crd-rejected",
    "scope-changed",
    "name-changed",
    "alias-added",
    "alias-removed",
    "conversion-changed",
    "version-added",
    "version-removed",
    "version-served",
    "version-unserved",
    "stored-version-removed",
    "storage-changed",
    "deprecation-changed",
    "subresource-added",
    "subresource-removed",
    "subresource-changed",
    "selectable-field-added",
    "selectable-field-removed",
    "columns-changed",
    "schema-not-structural",
    "field-added",
    "field-removed",
    "field-not-stored",
    "required-added",
    "required-removed",
    "unknown-fields-kept",
    "unknown-fields-dropped",
    "embedded-resource-changed",
    "type-changed",
    "nullable-changed",
    "default-changed",
    "enum-narrowed",
    "enum-widened",
    "limit-tightened",
    "limit-loosened",
    "pattern-changed",
    "format-changed",
    "list-type-changed",
    "map-type-changed",
    "junctor-changed",
    "rule-added",
    "rule-changed",
    "rule-removed",
    "description-changed",
    "keyword-changed",
]
"""The change codes. They are stable, because `--accept` files refer to them."""


class Update(NamedTuple):
    """A write to an existing object that the old CRD accepts and the new CRD rejects or stores differently."""

    before: JsonObject
    """The object to create. If it has a status, that is then written to /status."""
    after: JsonObject
    subresource: str = ""
    """`status` for a write to /status, otherwise empty."""


@dataclass(frozen=True, slots=True)
class Change:
    """One difference in a CRD, with its compatibility level."""

    level: ChangeLevel
    code: ChangeCode
    message: str
    crd: str
    kind: str
    origin: Origin
    """The origin of the new CRD, or of the old CRD if it was removed."""
    version: str = ""
    """Empty for a change to the whole CRD."""
    path_segments: FieldPath = ()
    """The path from the object's root to the changed field."""
    path_in_crd: FieldPath = ()
    example: JsonObject | None = None
    """A manifest that the old CRD accepts and the new CRD rejects or stores differently."""
    update: Update | None = None
    """Replaces `example` where a create cannot demonstrate the change: for a status or a transition rule."""
    accepted: str = ""
    """The reason from the matching `--accept` entry, or empty."""

    @property
    def path(self) -> str:
        """The field path, such as spec.rules[*].name. It is empty unless a field changed."""
        return format_schema_path(self.path_segments)

    @property
    def status_only(self) -> bool:
        """Whether the change affects only the status, which controllers write and manifests omit."""
        return self.path_segments[:1] == ("status",)

    @property
    def alpha(self) -> bool:
        """Whether the change is in an alpha version, which has no stability guarantee."""
        return bool(re.fullmatch(r"v\d+alpha\d+", self.version))

    def to_json(self) -> JsonObject:
        """Return the entry for this change in `diff --json`."""
        return {
            "level": self.level,
            "code": self.code,
            "crd": self.crd,
            "kind": self.kind,
            "version": self.version,
            "path": self.path,
            "message": self.message,
            "statusOnly": self.status_only,
            "alpha": self.alpha,
            "source": escape_surrogates(self.origin.name),
            "accepted": self.accepted or None,
            "example": self.example,
            "update": self.update._asdict() if self.update else None,
        }


def format_schema_path(segments: FieldPath) -> str:
    """Format `segments` as a schema path, such as `spec.rules[*].labels.*`."""
    wildcards = {EACH_ITEM: MapKey("*"), EACH_VALUE: "*"}
    return format_path(wildcards.get(segment, segment) for segment in segments)


def build_change(
    crd: Crd, version: Version | None, level: ChangeLevel, code: ChangeCode, message: str, *relative_path: str | int
) -> Change:
    """Build a change to `crd` or its `version`. `relative_path` leads from `spec` or the version to the setting."""
    base_path: FieldPath = ("spec", "versions", crd.versions.index(version)) if version in crd.versions else ("spec",)
    name = version.name if version else ""
    return Change(
        level, code, message, crd.name, crd.names.kind, crd.origin, name, path_in_crd=(*base_path, *relative_path)
    )


def attach_counterexample(change: Change, counterexample: JsonObject | Update | None) -> Change:
    """Return `change` as a breaking change with `counterexample`, or unmodified if `counterexample` is None."""
    if isinstance(counterexample, Update):
        return replace(change, level="breaking", update=counterexample)
    return replace(change, level="breaking", example=counterexample) if counterexample else change
