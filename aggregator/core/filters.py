"""A filter on group, version and kind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Self

from aggregator.core import limits
from aggregator.core.data import compute_digest
from aggregator.core.diagnostics import DeclaredGvk
from aggregator.core.errors import FilterError, NoMatchError

type Gvk = tuple[str, str, str]
"""A group, a version and a kind."""


@dataclass(frozen=True, slots=True)
class GvkFilter:
    """A filter that matches a GVK if the group, the version and the kind each match one of its terms.

    An empty term list matches anything. Case is ignored. A kind may be paired with a version, as in HTTPRoute/v1.
    """

    groups: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    preferred: bool = False
    """Whether to keep only each kind's preferred version. It takes effect through `select_preferred`."""
    superseded: frozenset[Gvk] = field(default=frozenset(), repr=False)
    """The versions that `preferred` excludes."""
    superseded_digest: str = ""
    """Replaces `superseded` in the repr, which is hashed into ETags and must be equal in every process."""

    @classmethod
    def from_terms(
        cls,
        groups: Iterable[str] = (),
        versions: Iterable[str] = (),
        kinds: Iterable[str] = (),
        *,
        preferred: bool = False,
    ) -> Self:
        """Build a filter from user-supplied terms. Raises FilterError if there are more than MAX_FILTER_TERMS."""
        term_lists = [[get_group_label(group) for group in groups], list(versions), list(kinds)]
        if sum(map(len, term_lists)) > limits.MAX_FILTER_TERMS:
            raise FilterError(f"a filter may have at most {limits.MAX_FILTER_TERMS} terms")
        groups, versions, kinds = (tuple(sorted({term.lower() for term in terms})) for terms in term_lists)
        return cls(groups, versions, kinds, preferred)

    def __bool__(self) -> bool:
        return bool(self.groups or self.versions or self.kinds or self.preferred)

    def matches(self, group: str, version: str, kind: str) -> bool:
        """Return whether the filter matches `group`, `version` and `kind`."""
        return self.may_match(DeclaredGvk(group, kind, (version,))) and (group, version, kind) not in self.superseded

    def select_preferred(self, available: Iterable[Gvk], rank: Callable[[str], Any]) -> Self:
        """Return a filter that keeps, of each kind's matching versions, only the one with the lowest `rank`."""
        matching = sorted((gvk for gvk in available if self.matches(*gvk)), key=lambda gvk: rank(gvk[1]))
        preferred_versions: dict[tuple[str, str], str] = {}
        for group, version, kind in matching:
            preferred_versions.setdefault((group, kind), version)
        superseded = self.superseded | {gvk for gvk in matching if preferred_versions[gvk[0], gvk[2]] != gvk[1]}
        return replace(self, superseded=superseded, superseded_digest=compute_digest(repr(sorted(superseded))))

    def may_match(self, declared: DeclaredGvk) -> bool:
        """Return whether a CRD could match. A field of `declared` that is None matches any term."""
        group, kind, versions = declared
        if versions is not None and self.versions:
            versions = tuple(version for version in versions if version in self.versions)
            if not versions:
                return False
        has_group = not self.groups or group is None or get_group_label(group) in self.groups
        return has_group and (not self.kinds or kind is None or self._has_kind(kind.lower(), versions))

    def _has_kind(self, kind: str, versions: tuple[str, ...] | None) -> bool:
        if versions is None:
            return any(term.partition("/")[0] == kind for term in self.kinds)
        return kind in self.kinds or any(f"{kind}/{version}" in self.kinds for version in versions)

    def check_terms_match(self, available: list[Gvk]) -> None:
        """Raise NoMatchError unless every term matches in `available`: a typo would silently drop results."""
        available = [(get_group_label(group), version, kind) for group, version, kind in available]
        dimensions: list[tuple[str, Iterable[str], Callable[[Gvk], str]]] = [
            ("group", self.groups, lambda gvk: gvk[0]),
            ("version", self.versions, lambda gvk: gvk[1]),
            ("kind", [term for term in self.kinds if "/" not in term], lambda gvk: gvk[2]),
            ("kind", [term for term in self.kinds if "/" in term], lambda gvk: f"{gvk[2]}/{gvk[1]}"),
        ]
        for label, terms, get_term in dimensions:
            names = {get_term(gvk).lower(): get_term(gvk) for gvk in available}
            if unknown := [term for term in terms if term not in names]:
                suffix = _format_close_matches(unknown[0], names)
                raise NoMatchError(f"no {label} is named {unknown[0][:253]!r}{suffix}")
        matching = [gvk for gvk in available if self.matches(*gvk)]
        for label, terms, get_term in reversed(dimensions):
            if unused := sorted(set(terms) - {get_term(gvk).lower() for gvk in matching}):
                suggestions = ", ".join(["/".join(gvk) for gvk in available if get_term(gvk).lower() == unused[0]][:5])
                raise NoMatchError(
                    f"{label} {unused[0]!r} is excluded by the other filter terms; close matches: {suggestions}"
                )


def _format_close_matches(term: str, names: dict[str, str]) -> str:
    substring_matches = [name for name in sorted(names) if term and term in name]
    suggestions = list(dict.fromkeys(get_close_matches(term[:253], names, n=5) + substring_matches))[:5]
    return f"; close matches: {', '.join(names[name] for name in suggestions)}" if suggestions else ""


MATCH_ALL = GvkFilter()


def get_group_label(group: str) -> str:
    """Return the name of `group` in filters, pages and generated names: core for the empty group."""
    return group or "core"
