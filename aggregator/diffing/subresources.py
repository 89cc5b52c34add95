"""Compares the /status and /scale subresources of two versions."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from aggregator.diffing.counterexamples import CounterexampleFinder
from aggregator.diffing.model import Change, attach_counterexample, build_change
from aggregator.diffing.normalization import build_root_pair
from aggregator.diffing.schemas.pairs import CounterexampleQuery, SchemaDifference, SchemaPair, get_allowed_types
from aggregator.diffing.schemas.prover import is_constraint_implied
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.formats import INT32_BOUNDS
from aggregator.kube.version import KubernetesVersion
from aggregator.schema.keywords import Schema

_REPLICA_COUNT_SCHEMA: Schema = {"minimum": 0, "maximum": INT32_BOUNDS[1]}


def compare_status(old: ServedVersion, new: ServedVersion, kubernetes_version: KubernetesVersion) -> Iterator[Change]:
    """Yield a change if the /status subresource was added or removed."""
    if old.version.has_status == new.version.has_status:
        return
    build_version_change = partial(build_change, new.crd, new.version)
    root = build_root_pair(old, new)
    status = root.find_descendant(("status",))
    if not new.version.has_status:
        change = build_version_change("breaking", "subresource-removed", "lost /status, so writes to it fail")
    elif status is None:
        change = build_version_change("safe", "subresource-added", "gained /status", "subresources")
    else:
        message = "gained /status, so other writes no longer set the status"
        change = build_version_change("breaking", "subresource-added", message, "subresources")
    yield attach_counterexample(
        change,
        CounterexampleFinder(old, new, root.old, kubernetes_version).find(CounterexampleQuery(status))
        if status
        else None,
    )


def compare_scale(old: ServedVersion, new: ServedVersion) -> Iterator[Change]:
    """Yield a change if the /scale subresource was added or removed, or if its paths changed."""
    build_version_change = partial(build_change, new.crd, new.version)
    old_scale, new_scale = old.version.subresources.scale, new.version.subresources.scale
    if old_scale == new_scale:
        return
    if new_scale is None:
        yield build_version_change(
            "breaking", "subresource-removed", "lost /scale, which autoscalers and kubectl scale use"
        )
    elif old_scale is None:
        yield build_version_change("safe", "subresource-added", "gained /scale", "subresources")
    elif not old_scale.label_selector_path and old_scale == replace(new_scale, label_selector_path=""):
        yield build_version_change("safe", "subresource-changed", "/scale gained a label selector", "subresources")
    else:
        yield build_version_change(
            "breaking", "subresource-changed", "/scale reads and writes other fields", "subresources"
        )


def compare_scale_constraints(old: ServedVersion, new: ServedVersion, root: SchemaPair) -> Iterator[SchemaDifference]:
    """Yield a difference for each field that /scale newly constrains.

    The API server validates these fields on every write (apiextensions-apiserver
    pkg/registry/customresource/validator.go, ValidateScaleSpec and ValidateScaleStatus).
    """
    old_scale_fields = _get_scale_fields(old)
    for json_path, is_replica_count in _get_scale_fields(new).items():
        field = root.find_descendant(tuple(json_path.removeprefix(".").split(".")))
        if field is None or old_scale_fields.get(json_path) == is_replica_count:
            continue
        if is_replica_count and not (
            get_allowed_types(field.old) == {"integer"} and is_constraint_implied(field, _REPLICA_COUNT_SCHEMA)
        ):
            message = f"must now be a whole number from 0 to {INT32_BOUNDS[1]}, because /scale reads it"
            yield SchemaDifference(
                field, "risky", "limit-tightened", message, CounterexampleQuery(field, (-1, INT32_BOUNDS[1] + 1))
            )
        elif not is_replica_count and get_allowed_types(field.old) != {"string"}:
            message = "must now be a string, because /scale reads it"
            yield SchemaDifference(field, "risky", "type-changed", message, CounterexampleQuery(field, (1,)))


def _get_scale_fields(served_version: ServedVersion) -> dict[str, bool]:
    """Map the JSON path of each field that /scale reads to whether it is a replica count."""
    if (scale := served_version.version.subresources.scale) is None:
        return {}
    fields = {scale.spec_replicas_path: True, scale.status_replicas_path: True, scale.label_selector_path: False}
    return {path: is_replica_count for path, is_replica_count in fields.items() if path}
