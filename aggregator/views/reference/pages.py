"""The format-independent content of the index and of a kind's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aggregator.core.diagnostics import Diagnostic
from aggregator.core.filters import get_group_label
from aggregator.core.text import escape_unprintable
from aggregator.kube.builtins import Builtins
from aggregator.kube.crd.model import ServedVersion
from aggregator.views.reference.changes.presentation import ChangeList, list_version_changes
from aggregator.views.reference.contents import VersionTab
from aggregator.views.reference.fields import FieldNode, build_field_tree, iter_descendants
from aggregator.views.reference.keywords import PageDetail
from aggregator.views.reference.manifest import ExampleManifest, build_example_manifest
from aggregator.views.reference.text import escape_control_characters


class IndexEntry(NamedTuple):
    """One kind in the index."""

    served_version: ServedVersion
    """The kind's preferred version."""
    summary: str
    versions: Sequence[VersionTab]


class IndexPage(NamedTuple):
    """The content of the index: the kinds by group, and the errors that prevented publication."""

    title: str
    groups: dict[str, list[IndexEntry]]
    builtin_groups: set[str]
    """The groups that have no CRD."""
    errors: Sequence[Diagnostic]
    has_changes: bool
    """Whether the site has a changes page."""


class DocumentLink(NamedTuple):
    """A link from a kind's page to that kind in another view."""

    label: str
    purpose: str
    url: str
    """Relative to the site root."""


class PageContext(NamedTuple):
    """The page content that does not derive from the page's own version. Its repr is an input of the ETag."""

    title: str
    versions: Sequence[VersionTab]
    diagnostics: Sequence[Diagnostic]
    is_last_good: bool
    links: Sequence[DocumentLink]


@dataclass(frozen=True, slots=True)
class KindPage:
    """The content of the page of one version of a kind."""

    served_version: ServedVersion
    context: PageContext
    group: str
    warnings: dict[str, str]
    """By heading."""
    resource_details: list[PageDetail]
    root: FieldNode
    fields: list[FieldNode]
    manifest: ExampleManifest
    changes: dict[str, ChangeList]
    """By heading."""
    field_badges: dict[str, str]
    """The badge, `new` or `changed`, of each field that differs from the `--since` baseline, by anchor."""


def build_kind_page(
    served_version: ServedVersion,
    context: PageContext,
    builtins: Builtins,
    previous_version: ServedVersion | None,
    recent_changes: ChangeList | None,
) -> KindPage:
    """Collect the content of the page of `served_version`, including its changes from `previous_version`."""
    changes = (
        {"Recent changes": recent_changes}
        if recent_changes and (recent_changes.entries or recent_changes.rewording_count)
        else {}
    )
    if previous_version:
        changes[f"What changed from {previous_version.version.name}"] = list_version_changes(
            previous_version, served_version
        )
    schema = served_version.version.schema.to_dict() or {}
    root = build_field_tree(served_version, schema)
    return KindPage(
        served_version=served_version,
        context=context,
        group=get_group_label(served_version.group),
        warnings=_build_warnings(served_version, context),
        resource_details=_build_resource_details(served_version),
        root=root,
        fields=list(iter_descendants(root)),
        manifest=build_example_manifest(served_version, schema, builtins),
        changes=changes,
        field_badges=recent_changes.build_field_badges() if recent_changes else {},
    )


def _build_warnings(served_version: ServedVersion, context: PageContext) -> dict[str, str]:
    version = served_version.version
    warnings = {}
    if context.is_last_good:
        warnings["Out of date"] = "This is the last good version of this CRD. Its file cannot be used as it is now."
    if version.deprecated:
        warnings["Deprecated"] = (
            escape_control_characters(version.deprecation_warning or "")
            or f"{served_version.api_version} {served_version.kind} is deprecated."
        )
    if not version.schema.is_structural:
        warnings["Stub"] = "The OpenAPI documents, and so kubectl explain, show no field of this version."
    return warnings


def _build_resource_details(served_version: ServedVersion) -> list[PageDetail]:
    names, version = served_version.crd.names, served_version.version
    subresources = {"status": version.has_status, "scale": version.has_scale}
    values_by_label = {
        "Plural": (names.plural,),
        "Short names": names.short_names,
        "Categories": names.categories,
        "Subresources": tuple(name for name, is_enabled in subresources.items() if is_enabled),
        "Field selectors": tuple(field.json_path.removeprefix(".") for field in version.selectable_fields),
    }
    scope = PageDetail("Scope", text="Namespaced" if served_version.crd.namespaced else "Cluster")
    return [
        scope,
        *(
            PageDetail(label, tuple(map(escape_unprintable, values)))
            for label, values in values_by_label.items()
            if values
        ),
    ]
