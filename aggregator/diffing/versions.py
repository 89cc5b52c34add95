"""Compares the schema and the settings of an old and a new version of a CRD."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from aggregator.core.data import EACH_ITEM, EACH_VALUE, FieldPath
from aggregator.diffing.counterexamples import CounterexampleFinder
from aggregator.diffing.model import Change, attach_counterexample, build_change
from aggregator.diffing.normalization import build_root_pair
from aggregator.diffing.schemas.pairs import SchemaDifference
from aggregator.diffing.schemas.walk import iter_differences
from aggregator.diffing.subresources import compare_scale, compare_scale_constraints, compare_status
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.version import KubernetesVersion
from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS

_ELEMENT_KEYWORDS: dict[str | int, FieldPath] = {EACH_ITEM: ("items",), EACH_VALUE: ("additionalProperties",)}


def compare_schemas(
    old: ServedVersion, new: ServedVersion, kubernetes_version: KubernetesVersion | None = None
) -> Iterator[Change]:
    """Yield the schema changes from `old` to `new`. Counterexamples are searched only with a `kubernetes_version`."""
    if _get_validation_settings(old) == _get_validation_settings(new):
        return
    if not (old.version.schema.is_usable and new.version.schema.is_usable):
        message = "the schema changed, and cannot be compared because the old or the new one is not structural"
        yield build_change(new.crd, new.version, "risky", "schema-not-structural", message, "schema")
        if _preserves_unknown_fields(old) and not _preserves_unknown_fields(new):
            message = "no longer keeps undeclared keys"
            yield build_change(new.crd, new.version, "breaking", "unknown-fields-dropped", message, "schema")
        return
    root = build_root_pair(old, new)
    finder = CounterexampleFinder(old, new, root.old, kubernetes_version) if kubernetes_version else None
    scale_differences = compare_scale_constraints(old, new, root) if old.version.name == new.version.name else ()
    for difference in chain(iter_differences(root), scale_differences):
        example = finder.find(difference.query) if finder and difference.query else None
        yield attach_counterexample(build_schema_change(difference, new), example)


def compare_settings(old: ServedVersion, new: ServedVersion, kubernetes_version: KubernetesVersion) -> Iterator[Change]:
    """Yield the changes from `old` to `new` outside the schema."""
    old_version, new_version = old.version, new.version
    build_version_change = partial(build_change, new.crd, new_version)
    if old_version.deprecated != new_version.deprecated:
        yield build_version_change(
            "safe", "deprecation-changed", f"is {'now' if new_version.deprecated else 'no longer'} deprecated"
        )
    elif old_version.deprecation_warning != new_version.deprecation_warning:
        yield build_version_change("safe", "deprecation-changed", "its warning changed")
    yield from compare_status(old, new, kubernetes_version)
    yield from compare_scale(old, new)
    old_paths, new_paths = (
        {field.json_path for field in version.selectable_fields} for version in (old_version, new_version)
    )
    for path in sorted(old_paths - new_paths):
        yield build_version_change("breaking", "selectable-field-removed", f"field selectors can no longer name {path}")
    for path in sorted(new_paths - old_paths):
        yield build_version_change(
            "safe", "selectable-field-added", f"field selectors can now name {path}", "selectableFields"
        )
    if old_version.additional_printer_columns != new_version.additional_printer_columns:
        yield build_version_change(
            "safe", "columns-changed", "the columns of kubectl get changed", "additionalPrinterColumns"
        )


def _get_validation_settings(served_version: ServedVersion) -> tuple[object, ...]:
    return (
        served_version.version.schema,
        served_version.crd.preserve_unknown_fields,
        served_version.version.subresources.scale,
    )


def _preserves_unknown_fields(served_version: ServedVersion) -> bool:
    schema = served_version.version.schema.to_dict()
    return served_version.crd.preserve_unknown_fields or not schema or X_PRESERVE_UNKNOWN_FIELDS in schema


def build_schema_change(difference: SchemaDifference, new: ServedVersion) -> Change:
    """Return the change for `difference`, located in the schema of `new`."""
    schema_path: FieldPath = ("schema", "openAPIV3Schema")
    for segment in difference.schema_pair.path:
        schema_path += _ELEMENT_KEYWORDS.get(segment, ("properties", segment))
    change = build_change(new.crd, new.version, difference.level, difference.code, difference.message, *schema_path)
    return replace(change, path_segments=difference.schema_pair.path)
