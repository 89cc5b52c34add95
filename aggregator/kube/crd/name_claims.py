"""Track which CRD owns each name in a group."""

from typing import NamedTuple

from aggregator.core.data import JsonObject

_NAMESPACES = {"kind": "kind", "listKind": "kind", "plural": "name", "singular": "name", "shortNames": "name"}
"""Kinds and list kinds share one namespace in a group. Plurals, singulars and short names share another."""


class CrdNameClaim(NamedTuple):
    """One name, in one of a group's two namespaces."""

    group: str
    namespace: str
    name: str


class NameClaims:
    """Assigns each name to the first CRD that claims it. `names` has the layout of a manifest's `spec.names`.

    Mirrors the naming controller (apiextensions-apiserver pkg/controller/status/naming_controller.go,
    calculateNamesAndConditions).
    """

    def __init__(self) -> None:
        self._owners: dict[CrdNameClaim, str] = {}
        self._claims: dict[str, set[CrdNameClaim]] = {}

    def find_conflicts(self, crd_name: str, group: str, names: JsonObject) -> dict[str, tuple[CrdNameClaim, str]]:
        """Map each field of `names` that conflicts with another CRD to the claim and that CRD's name."""
        return {
            field: (claim, owner)
            for field in _NAMESPACES
            for claim in _list_claims(group, names, field)
            if (owner := self._owners.get(claim, crd_name)) != crd_name
        }

    def claim_names(self, crd_name: str, group: str, names: JsonObject) -> bool:
        """Replace the claims of `crd_name` with `names`. Return whether any name was released."""
        previous_claims = self.release_names(crd_name)
        self._claims[crd_name] = {claim for field in _NAMESPACES for claim in _list_claims(group, names, field)}
        self._owners |= dict.fromkeys(self._claims[crd_name], crd_name)
        return not previous_claims <= self._claims[crd_name]

    def release_names(self, crd_name: str) -> set[CrdNameClaim]:
        """Remove and return the claims of `crd_name`."""
        released = self._claims.pop(crd_name, set())
        for claim in released:
            del self._owners[claim]
        return released


def _list_claims(group: str, names: JsonObject, field: str) -> list[CrdNameClaim]:
    value = names.get(field) or []
    return [CrdNameClaim(group, _NAMESPACES[field], name) for name in ([value] if isinstance(value, str) else value)]
