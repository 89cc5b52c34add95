"""Detect objects that a CRD copies from Kubernetes types, such as Container.

A copy may come from a different Kubernetes version and may lack descriptions. Detection therefore compares fields: most
must match those of the Kubernetes type, recursively.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from aggregator.core.cache import bounded_cache
from aggregator.kube.bundled import load_bundled_structure
from aggregator.kube.types import META_V1_PREFIX
from aggregator.schema.keywords import X_GVK, Schema
from aggregator.schema.walker import get_reference_target
from aggregator.views.client.words import fold_name, split_words

_CORE_V1_PREFIX = "io.k8s.api.core.v1."
_EMBEDDED_BY_CRDS = (
    META_V1_PREFIX + "Condition",
    *(_CORE_V1_PREFIX + name for name in ("ObjectReference", "SecretReference", "ServiceSpec", "Taint")),
    _CORE_V1_PREFIX + "PersistentVolumeClaimStatus",
    *(f"io.k8s.api.apps.v1.{name}" for name in ("DeploymentSpec", "DaemonSetSpec", "StatefulSetUpdateStrategy")),
    *(f"io.k8s.api.autoscaling.v2.{name}" for name in ("HorizontalPodAutoscalerBehavior", "MetricSpec")),
    "io.k8s.api.batch.v1.JobTemplateSpec",
    "io.k8s.api.networking.v1.NetworkPolicySpec",
    "io.k8s.api.rbac.v1.PolicyRule",
)
"""These and their nested types are detected. Other types are rarely copied and would cause false positives."""
_AMBIGUOUS_TYPES = frozenset(("VolumeResourceRequirements", "NodeSelectorRequirement"))
"""These have the same fields as a much more common type, so they are detected only inside their parent type."""
_MIN_FIELD_OVERLAP = 0.6
"""The minimum Jaccard index between the field names of a copy and those of the Kubernetes type."""
_MIN_MATCHING_FIELDS = 3
"""Fewer matching fields, such as `name` and `value`, may be a coincidence."""
_MIN_MATCHING_FIELDS_IF_INEXACT = 6


class _KubernetesType(NamedTuple):
    name: str
    fields: dict[str, Schema]
    nested_types: dict[str, str]
    """The type name of each field that contains objects."""
    parent_fields: set[str]
    """The names of the fields in which Kubernetes uses this type."""


def detect_kubernetes_type(node: Schema, field: str, parent_type: str) -> str:
    """Return the name of the Kubernetes type that `node` copies, or "".

    `field` is the field that contains `node`, and `parent_type` is this function's result for the enclosing object.
    """
    fields = node.get("properties", {})
    if parent_type and (expected_type := _load_kubernetes_types()[parent_type].nested_types.get(field)):
        expected_fields = _load_kubernetes_types()[expected_type].fields.keys()
        # An extra field either comes from a later Kubernetes version or indicates a different type.
        if not fields.keys() <= expected_fields and is_exact_copy(node, best_match := _find_best_match(fields, field)):
            return best_match
        return expected_type if fields.keys() & expected_fields else ""
    return _find_best_match(fields, field)


def is_exact_copy(node: Schema, type_name: str) -> bool:
    """Return whether `node` has exactly the fields of `type_name`, a result of `detect_kubernetes_type`."""
    return bool(type_name) and node.get("properties", {}).keys() == _load_kubernetes_types()[type_name].fields.keys()


@cache
def get_builtin_kind_names() -> frozenset[str]:
    """Return the folded names of the built-in kinds."""
    schemas = load_bundled_structure()["schemas"]
    return frozenset(fold_name(name.rpartition(".")[2]) for name, schema in schemas.items() if X_GVK in schema)


def _find_best_match(fields: Mapping[str, Schema], field: str) -> str:
    ranked_candidates = []
    for kubernetes_type, overlap in _find_overlapping_types(tuple(fields)):
        match_count = _count_matching_fields(fields, kubernetes_type)
        # A small object with an extra field is more likely an unrelated type than a later version of this one.
        in_usual_field = field in kubernetes_type.parent_fields and fields.keys() <= kubernetes_type.fields.keys()
        if match_count and (
            in_usual_field or match_count >= (_MIN_MATCHING_FIELDS if overlap == 1 else _MIN_MATCHING_FIELDS_IF_INEXACT)
        ):
            ranked_candidates.append(
                (
                    (
                        overlap,
                        field in kubernetes_type.parent_fields,
                        _score_name_mentions(kubernetes_type, field, fields),
                    ),
                    kubernetes_type.name,
                )
            )
    ranked_candidates.sort(reverse=True)
    is_tie = len(ranked_candidates) > 1 and ranked_candidates[0][0] == ranked_candidates[1][0]
    return ranked_candidates[0][1] if ranked_candidates and not is_tie else ""


@bounded_cache(4096)
def _find_overlapping_types(field_names: tuple[str, ...]) -> list[tuple[_KubernetesType, float]]:
    """Return each Kubernetes type whose fields overlap enough with `field_names`, with the overlap ratio."""
    candidates = []
    for name, common_count in Counter(
        name for field in field_names for name in _index_types_by_field().get(field, ())
    ).items():
        kubernetes_type = _load_kubernetes_types()[name]
        overlap = common_count / (len(field_names) + len(kubernetes_type.fields) - common_count)
        if overlap >= _MIN_FIELD_OVERLAP and name not in _AMBIGUOUS_TYPES:
            candidates.append((kubernetes_type, overlap))
    return candidates


def _count_matching_fields(fields: Mapping[str, Schema], kubernetes_type: _KubernetesType) -> int:
    """Count the fields shared with `kubernetes_type`, recursively. Return 0 if any has a different type."""
    match_count = 0
    for name in fields.keys() & kubernetes_type.fields.keys():
        actual, expected = fields[name], kubernetes_type.fields[name]
        if "type" in actual and actual["type"] != expected.get("type", actual["type"]):
            return 0
        match_count += 1
        element = actual["items"] if type(actual.get("items")) is dict else actual
        if name in kubernetes_type.nested_types and "properties" in element:
            nested_count = _count_matching_fields(
                element["properties"], _load_kubernetes_types()[kubernetes_type.nested_types[name]]
            )
            if not nested_count:
                return 0
            match_count += nested_count
        elif name in kubernetes_type.nested_types and element.get("type") != "object":
            return 0
    return match_count


def _score_name_mentions(
    kubernetes_type: _KubernetesType, field: str, fields: Mapping[str, Schema]
) -> tuple[bool, bool]:
    """Return whether the first word of the type's name occurs in the descriptions of `fields`, and in `field`.

    This distinguishes types with identical fields, such as SecretKeySelector and ConfigMapKeySelector.
    """
    word = "configmap" if kubernetes_type.name.startswith("ConfigMap") else split_words(kubernetes_type.name)[0].lower()
    return any(word in node.get("description", "").lower() for node in fields.values()), word in field.lower()


@cache
def _load_kubernetes_types() -> dict[str, _KubernetesType]:
    schemas = load_bundled_structure()["schemas"]
    kubernetes_types: dict[str, _KubernetesType] = {}
    pending = [(definition, "") for definition in _EMBEDDED_BY_CRDS] + [(META_V1_PREFIX + "Condition", "conditions")]
    for definition, parent_field in pending:
        name = definition.rpartition(".")[2]
        if name not in kubernetes_types:
            kubernetes_types[name] = _KubernetesType(name, schemas[definition]["properties"], {}, set())
            for field, node in kubernetes_types[name].fields.items():
                target = get_reference_target(node.get("items", node))
                # CRDs embed only a subset of ObjectMeta, and that name is reserved for the full type.
                if "properties" in schemas.get(target, ()) and target != META_V1_PREFIX + "ObjectMeta":
                    kubernetes_types[name].nested_types[field] = target.rpartition(".")[2]
                    pending.append((target, field))
        kubernetes_types[name].parent_fields.add(parent_field)
    return kubernetes_types


@cache
def _index_types_by_field() -> dict[str, list[str]]:
    index = defaultdict(list)
    for kubernetes_type in _load_kubernetes_types().values():
        for field in kubernetes_type.fields:
            index[field].append(kubernetes_type.name)
    return index
