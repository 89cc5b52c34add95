"""Looks up the validator for an apiVersion and kind."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache, cached_property

from aggregator.admission.builtin import BuiltinKindValidator
from aggregator.admission.custom import CustomKindValidator
from aggregator.admission.misspellings import is_within_one_edit
from aggregator.catalog.snapshot import Snapshot
from aggregator.kube.builtins import Builtins
from aggregator.kube.bundled import load_bundled_builtins
from aggregator.kube.crd.model import Crd, ServedVersion, build_api_path, build_api_version

type KindValidator = CustomKindValidator | BuiltinKindValidator
_REMOVED_BUILTIN_GROUPS = frozenset(("extensions", "settings.k8s.io", "auditregistration.k8s.io"))


class KindRegistry:
    """The validators for custom and built-in kinds. Each validator is built on first use."""

    def __init__(self, versions: Iterable[ServedVersion], builtins: Builtins) -> None:
        self._versions = {
            (served_version.api_version, served_version.kind): served_version for served_version in versions
        }
        self._declared_builtins = builtins
        self._validators: dict[tuple[str, str], KindValidator] = {}

    def __reduce__(self) -> tuple[type[KindRegistry], tuple[list[ServedVersion], Builtins]]:
        """Omit the cached validators, which cannot be pickled."""
        return KindRegistry, (list(self._versions.values()), self._declared_builtins)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> KindRegistry:
        """Build a registry of the kinds in `snapshot`. If it has no built-in APIs, the bundled ones are used."""
        return cls(snapshot.list_served_versions(), snapshot.builtins)

    def copy_with_crds(self, crds: list[Crd]) -> KindRegistry:
        """Return a copy that also has the kinds of `crds`. Each replaces an existing CRD of the same name."""
        names = {crd.name for crd in crds}
        retained = [
            served_version for served_version in self._versions.values() if served_version.crd.name not in names
        ]
        added = [ServedVersion(crd, version) for crd in crds for version in crd.versions if version.served]
        return KindRegistry(retained + added, self._declared_builtins)

    def find_validator(self, group_version: str, kind: str) -> KindValidator | None:
        """Return the validator for `kind` in `group_version`, or None if the kind is unknown."""
        key = group_version, kind
        if key not in self._validators:
            group, _, version = group_version.rpartition("/")
            if served_version := self._versions.get(key):
                self._validators[key] = CustomKindValidator(
                    served_version, self._declared_builtins.types.kubernetes_version
                )
            elif (api := self._get_builtins().apis.get(build_api_path(group, version))) and kind in api.kinds:
                self._validators[key] = BuiltinKindValidator(api, kind)
        return self._validators.get(key)

    def can_be_missing_crd(self, group_version: str, kind: str) -> bool:
        """Return whether a missing CRD could explain an unknown kind, as opposed to a typo or a wrong version.

        Several operators may share a group, so a known group of CRDs alone does not rule that out.
        """
        group = group_version.rpartition("/")[0]
        if group in _get_builtin_groups():
            return False
        if "." not in group:  # invalid for a CRD, but other tools use such groups, as in skaffold/v4beta1
            return not any(kind in api.kinds for api in load_bundled_builtins().apis.values())
        return not any(is_within_one_edit(kind, name) for name in self._kinds_by_group.get(group, ()))

    @cached_property
    def _kinds_by_group(self) -> dict[str, set[str]]:
        kinds: dict[str, set[str]] = defaultdict(set)
        for served_version in self._versions.values():
            kinds[served_version.crd.group].add(served_version.kind)
        for api in self._get_builtins().apis.values():
            kinds[api.group].update(api.kinds)
        return kinds

    def find_close_matches(self, group_version: str, kind: str) -> list[str]:
        """Return up to five registered kinds whose names resemble `kind`, each as "apiVersion Kind"."""
        apis = self._get_builtins().apis.values()
        registered_kinds = [
            *self._versions,
            *((build_api_version(api.group, api.version), name) for api in apis for name in api.kinds),
        ]
        close_names = get_close_matches(kind[:100].lower(), {name.lower() for _, name in registered_kinds}, cutoff=0.8)
        matches = sorted((api_version, name) for api_version, name in registered_kinds if name.lower() in close_names)
        matches.sort(key=lambda match: (close_names.index(match[1].lower()), match[0] != group_version))
        return [f"{api_version} {name}" for api_version, name in matches[:5]]

    def _get_builtins(self) -> Builtins:
        return self._declared_builtins if self._declared_builtins.apis else load_bundled_builtins()


@cache
def _get_builtin_groups() -> frozenset[str]:
    return _REMOVED_BUILTIN_GROUPS | {api.group for api in load_bundled_builtins().apis.values()}
