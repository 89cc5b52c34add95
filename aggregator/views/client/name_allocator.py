"""Allocate names that collide neither in the document nor in the code generated from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count

import msgspec

from aggregator.views.client.model import NamedElement

_MAX_NAME_LENGTH = 100
"""Generators name files after types, and file names are limited to 255 bytes."""


class NameRequest(msgspec.Struct, gc=False):
    """A request to name a type or an operation."""

    element: NamedElement
    candidates: Iterator[str]
    """In order of preference. If none is available, the last one gets a numeric suffix."""
    rank: tuple[int, ...] = ()
    weight: int = 1
    is_source_name: bool = False
    """Whether the element has this name in its source too. Such a request wins without a majority of the weight."""
    derived_suffixes: tuple[str, ...] = ()
    """The suffixes of additional names that generators derive from this one."""


class NameAllocator:
    """The namespace of all types, or of all operations. Comparison ignores case and underscores."""

    def __init__(
        self,
        reserved_names: Iterable[str],
        *,
        derived_prefixes: tuple[str, ...] = (),
        derived_suffixes: tuple[str, ...] = (),
    ) -> None:
        """Each assigned name also reserves its variants with `derived_prefixes` and `derived_suffixes`."""
        self._derived_prefixes, self._derived_suffixes = derived_prefixes, derived_suffixes
        self._owners: dict[str, NamedElement | None] = dict.fromkeys(map(_normalize_name, reserved_names))
        self._contested_keys: set[str] = set()
        self._suffix_counters: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    def try_assign_name(self, element: NamedElement, name: str, extra_suffixes: tuple[str, ...] = ()) -> bool:
        """Assign `name` to `element` if it and its derived names are available, and return whether they were."""
        key = _normalize_name(name)
        keys = [key]
        for prefix in self._derived_prefixes:
            keys.append(prefix + key)
        for suffix in self._derived_suffixes + extra_suffixes:
            keys.append(key + suffix)
        if not self._owners.keys().isdisjoint(keys):
            return False
        for key in keys:
            self._owners[key] = element
        element.name = name
        return True

    def release_names(self, elements: set[NamedElement]) -> None:
        """Release the names assigned to `elements`."""
        self._owners = {key: owner for key, owner in self._owners.items() if owner not in elements}

    def get_owner(self, name: str) -> NamedElement | None:
        """Return the element that owns `name`, directly or as a derived name, or None."""
        return self._owners.get(_normalize_name(name))

    def assign_names(self, requests: Iterable[NameRequest]) -> None:
        """Name every unnamed element in `requests`. A contested name stays unassigned unless one request wins it."""
        pending = [(request, "") for request in requests if not request.element.name]
        while pending:
            requests_by_key: dict[str, list[tuple[NameRequest, str]]] = defaultdict(list)
            for request, last_candidate in pending:
                if name := next(request.candidates, None):
                    name = (name if name[0].isalpha() else f"Type{name}")[:_MAX_NAME_LENGTH]
                    requests_by_key[_normalize_name(name)].append((request, name))
                else:
                    self._assign_numbered_name(request, last_candidate)
            pending = []
            for key, competing_requests in requests_by_key.items():
                winner = None if key in self._contested_keys else competing_requests[0][0]
                if winner and len(competing_requests) > 1:
                    winner = _select_winner([request for request, _ in competing_requests])
                    self._contested_keys.add(key)
                for request, name in competing_requests:
                    if request is not winner or not self.try_assign_name(
                        request.element, name, request.derived_suffixes
                    ):
                        pending.append((request, name))

    def _assign_numbered_name(self, request: NameRequest, name: str) -> None:
        numbered_name = name
        while not self.try_assign_name(request.element, numbered_name, request.derived_suffixes):
            numbered_name = f"{name}{next(self._suffix_counters[name])}"


def _select_winner(competing_requests: list[NameRequest]) -> NameRequest | None:
    """Return the top-ranked request with the most weight, if it has the majority or `is_source_name`, else None."""
    max_rank = max(request.rank for request in competing_requests)
    top_ranked = [request for request in competing_requests if request.rank == max_rank]
    heaviest = max(top_ranked, key=lambda request: request.weight)
    has_majority = heaviest.weight * 2 > sum(request.weight for request in top_ranked)
    return heaviest if has_majority or heaviest.is_source_name else None


def _normalize_name(name: str) -> str:
    return name.lower().replace("_", "")
