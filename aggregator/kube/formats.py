"""The formats that only newer Kubernetes versions enforce, expressed as bounds and patterns."""

import math

from aggregator.kube.version import KubernetesVersion
from aggregator.schema import name_patterns
from aggregator.schema.keywords import Schema

INT32_BOUNDS = (-(1 << 31), (1 << 31) - 1)
_FLOAT32_BOUNDS = (-3.4028235e38, 3.4028235e38)
NUMERIC_FORMAT_BOUNDS = {("integer", "int32"): INT32_BOUNDS, ("number", "float"): _FLOAT32_BOUNDS}
_NAME_FORMAT_CONSTRAINTS = {
    "k8sshortname": {"maxLength": 63, "pattern": f"^{name_patterns.DNS_LABEL_PATTERN}$"},
    "k8slongname": {"maxLength": 253, "pattern": f"^{name_patterns.SUBDOMAIN_PATTERN}$"},
}


def add_format_constraints(node: Schema, kubernetes_version: KubernetesVersion) -> None:
    """Add the constraints that `kubernetes_version` enforces for the format of `node`, in place.

    The enforced formats depend on the version (apiextensions-apiserver pkg/apiserver/validation/formats.go,
    StripUnsupportedFormatsPostProcessorForVersion).
    """
    type_name = node.get("type", "")
    format_name = node.get("format", "").replace("-", "")
    if kubernetes_version.enforces_name_formats and type_name == "string" and format_name in _NAME_FORMAT_CONSTRAINTS:
        node["allOf"] = [*node.get("allOf", ()), _NAME_FORMAT_CONSTRAINTS[format_name]]
    if kubernetes_version.enforces_numeric_formats and (type_name, format_name) in NUMERIC_FORMAT_BOUNDS:
        narrow_bounds(node, NUMERIC_FORMAT_BOUNDS[type_name, format_name])


def narrow_bounds(node: Schema, bounds: tuple[float, float]) -> None:
    """Clamp the minimum and maximum of `node` to `bounds`, in place."""
    minimum, maximum = bounds
    if node.get("minimum", -math.inf) < minimum:
        node["minimum"] = minimum
        node.pop("exclusiveMinimum", None)
    if node.get("maximum", math.inf) > maximum:
        node["maximum"] = maximum
        node.pop("exclusiveMaximum", None)
