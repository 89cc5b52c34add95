"""Accepts a CRD's names or leaves them pending, and sets the NamesAccepted and Established conditions.

Mirrors kube-apiserver (apiextensions-apiserver pkg/controller/status/naming_controller.go,
calculateNamesAndConditions).
"""

from collections import defaultdict

from aggregator.core.data import JsonObject
from aggregator.kube.conventions import format_timestamp
from aggregator.kube.crd.name_claims import NameClaims

_CONFLICT_PRIORITY = ("listKind", "kind", "shortNames", "singular", "plural")
"""If several names conflict, the API server reports only the first in this order."""


class NamingController:
    """Tracks the accepted names of the stored CRDs, and the CRDs with pending names."""

    def __init__(self) -> None:
        self._claims = NameClaims()
        self._pending: dict[str, dict[str, str]] = defaultdict(dict)

    def add(self, crd: JsonObject) -> bool:
        """Claim the accepted names of `crd`, and return whether that released any other name."""
        name, group, accepted = crd["metadata"]["name"], crd["spec"]["group"], crd["status"]["acceptedNames"]
        self._pending[group].pop(name, None)
        if accepted != crd["spec"]["names"]:
            self._pending[group][name] = crd["metadata"]["creationTimestamp"]
        return self._claims.claim_names(name, group, accepted)

    def remove(self, crd: JsonObject) -> None:
        """Release the names of the deleted `crd`."""
        self._claims.release_names(crd["metadata"]["name"])
        self._pending[crd["spec"]["group"]].pop(crd["metadata"]["name"], None)

    def list_pending(self, group: str) -> list[str]:
        """List the CRDs in `group` that have a requested name that is not accepted, oldest first."""
        creation_timestamps = self._pending[group]
        return sorted(creation_timestamps, key=lambda name: (creation_timestamps[name], name))

    def find_conflicts(self, crd: JsonObject, names: JsonObject) -> dict[str, str]:
        """Return a message for each field of `names` that conflicts with a CRD other than `crd`."""
        conflicts = self._claims.find_conflicts(crd["metadata"]["name"], crd["spec"]["group"], names)
        return {field: f'"{claim.name}" is already in use by {owner}' for field, (claim, owner) in conflicts.items()}

    def apply_name_status(self, crd: JsonObject) -> JsonObject:
        """Return `crd` with its available names accepted and its conditions set. Established never reverts."""
        requested, status = crd["spec"]["names"], crd["status"]
        conflicts = self.find_conflicts(crd, requested)
        accepted = {"kind": "", "plural": ""} | {
            field: requested[field] for field in requested if field not in conflicts
        }
        accepted |= {field: value for field, value in status["acceptedNames"].items() if field in conflicts}
        crd = crd | {"status": status | {"acceptedNames": accepted}}
        if conflicts:
            field = min(conflicts, key=_CONFLICT_PRIORITY.index)
            crd = apply_condition(
                crd, "NamesAccepted", False, f"{field[0].upper()}{field[1:]}Conflict", conflicts[field]
            )
            if not is_condition_true(crd, "Established"):
                return apply_condition(crd, "Established", False, "NotAccepted", "a name is in use by another CRD")
        else:
            crd = apply_condition(crd, "NamesAccepted", True, "NoConflicts", "no other CRD uses these names")
        return apply_condition(crd, "Established", True, "InitialNamesAccepted", "the CRD is published")


def find_condition(crd: JsonObject, condition_type: str) -> JsonObject:
    """Return the condition of `crd` with `condition_type`, or an empty object."""
    return next(
        (condition for condition in crd["status"].get("conditions", ()) if condition.get("type") == condition_type), {}
    )


def is_condition_true(crd: JsonObject, condition_type: str) -> bool:
    """Return whether the condition of `crd` with `condition_type` is true."""
    return find_condition(crd, condition_type).get("status") == "True"


def apply_condition(crd: JsonObject, condition_type: str, status: bool, reason: str, message: str) -> JsonObject:
    """Return `crd` with a condition set. lastTransitionTime changes only if `status` does.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/apihelpers/helpers.go, SetCRDCondition).
    """
    old = find_condition(crd, condition_type)
    transition_time = old.get("lastTransitionTime") if old.get("status") == str(status) else None
    new = {"type": condition_type, "status": str(status), "reason": reason, "message": message}
    new["lastTransitionTime"] = transition_time or format_timestamp()
    conditions = {condition.get("type"): condition for condition in crd["status"].get("conditions", ())} | {
        condition_type: new
    }
    return crd | {"status": crd["status"] | {"conditions": list(conditions.values())}}
