"""Identify the release, chart or application that installed a CRD, from its labels and annotations."""

import re
from typing import Any, NamedTuple

_CHART_VERSION_SUFFIX = re.compile(r"-v?\d+\.\d+.*")


class CrdOwner(NamedTuple):
    """What a CRD's metadata records about its installation, most specific first. An unrecorded value is empty."""

    helm_release: str = ""
    """The Helm release, as NAMESPACE/NAME."""
    flux_release: str = ""
    """Flux's HelmRelease, as NAMESPACE/NAME. Flux also labels the CRDs in a chart's crds/, which Helm does not."""
    chart: str = ""
    """The chart's name, without its version."""
    part_of: str = ""
    name: str = ""
    instance: str = ""

    @classmethod
    def from_metadata(cls, metadata: Any) -> CrdOwner:
        """Read a manifest's `metadata`. Values of the wrong type are ignored."""
        labels, annotations = (_get_string_map(metadata, key) for key in ("labels", "annotations"))
        return cls(
            helm_release=_join_values(annotations, "meta.helm.sh/release-namespace", "meta.helm.sh/release-name"),
            flux_release=_join_values(labels, "helm.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name"),
            chart=_CHART_VERSION_SUFFIX.sub("", labels.get("helm.sh/chart") or labels.get("chart", "")),
            part_of=labels.get("app.kubernetes.io/part-of", ""),
            name=labels.get("app.kubernetes.io/name", ""),
            instance=labels.get("app.kubernetes.io/instance", ""),
        )

    def matches(self, other: CrdOwner) -> bool:
        """Return whether the most specific value that both owners record is equal.

        `instance` counts only if neither records anything else, because unrelated projects use values like "default".
        """
        for value, other_value in zip(self[:-1], other[:-1], strict=True):
            if value and other_value:
                return value == other_value
        return bool(self.instance) and self == other


UNKNOWN_OWNER = CrdOwner()


def _get_string_map(metadata: Any, key: str) -> dict[str, str]:
    entries = metadata.get(key) if isinstance(metadata, dict) else None
    return {name: value for name, value in entries.items() if type(value) is str} if isinstance(entries, dict) else {}


def _join_values(entries: dict[str, str], *keys: str) -> str:
    return "/".join(filter(None, map(entries.get, keys)))
