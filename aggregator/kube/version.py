"""A Kubernetes version, and the version-dependent behaviour of its API server."""

import re
from typing import NamedTuple, Self


class KubernetesVersion(NamedTuple):
    """Kubernetes 1.MINOR.PATCH."""

    minor: int
    patch: int = 0

    @classmethod
    def parse(cls, version: object) -> Self | None:
        """Parse a `version` such as `v1.31.6-eks-1` or `1.34`. Return None if it has another format."""
        match = re.match(r"v?1\.(\d+)(?:\.(\d+))?", str(version))
        return cls(int(match[1]), int(match[2] or 0)) if match else None

    @property
    def publishes_empty_selectable_fields(self) -> bool:
        """Whether a kind without selectable fields has an empty `x-kubernetes-selectable-fields`.

        The fix that removed it went into 1.33 and 1.31.6, but into no patch of 1.32.
        """
        return self.minor == 32 or (self.minor == 31 and self.patch < 6)

    @property
    def enforces_name_formats(self) -> bool:
        """Whether the API server validates `k8s-short-name` and `k8s-long-name` in custom resources."""
        return self.minor >= 35

    @property
    def enforces_numeric_formats(self) -> bool:
        """Whether the API server validates the ranges of `int32` and `float` in custom resources."""
        return self.minor >= 36


BUNDLED_KUBERNETES_VERSION = KubernetesVersion(34)
"""The version to emulate when neither a cluster nor a base specifies one."""
