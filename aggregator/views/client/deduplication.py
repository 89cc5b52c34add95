"""Deduplicate types: decide which schema paths share a named type.

Paths with equal shapes share a type if one name describes them all. Shapes are visited in descending order of size, so
all usages of a shape are collected before it is visited. The cost is proportional to the number of types, not the
number of paths.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count

from aggregator.views.client.model import ClientKind, ClientType, NamingUnit, TypeUsage
from aggregator.views.client.nouns import build_usage, derive_noun, group_related_usages
from aggregator.views.client.previous_names import PreviousNames
from aggregator.views.client.words import Words, split_words


def deduplicate_types(units: Iterable[NamingUnit], previous_names: PreviousNames) -> list[ClientType]:
    """Return the types of all kinds in `units`. Each type follows the parent of its first usage."""
    deduplicator = _TypeDeduplicator(previous_names)
    roots = [(kind, unit) for unit in units for kind in unit.kinds]
    deduplicator.add_root_types(sorted(roots, key=lambda root: root[0].preferred_kind is not None))
    deduplicator.add_nested_types()
    return deduplicator.types


class _TypeDeduplicator:
    def __init__(self, previous_names: PreviousNames) -> None:
        self.types: list[ClientType] = []
        self._previous_names = previous_names
        self._types_by_definition: dict[str, ClientType] = {}
        self._pending_usages: dict[int, list[TypeUsage]] = {}
        self._shape_heap: list[tuple[int, int, int]] = []
        self._insertion_counter = count()
        self._visited_count = 0

    def add_root_types(self, kinds: list[tuple[ClientKind, NamingUnit]]) -> None:
        for kind, unit in kinds:
            if kind.root_index is not None:
                shape = unit.shapes[kind.root_index]
                previous_type = self._previous_names.find_kind_type(kind.group, kind.previous_version, kind.kind)
                kind.type = ClientType(
                    schema_path=kind.schema_path,
                    unit=unit,
                    shape_index=kind.root_index,
                    shape=shape,
                    kind=kind,
                    previous_type=previous_type,
                )
                kind.type.noun = split_words(kind.kind)
                self._register_type(kind.type)

    def add_nested_types(self) -> None:
        self._follow_links()
        while self._shape_heap:
            usages = self._pending_usages.pop(heapq.heappop(self._shape_heap)[-1])
            usages.sort(key=lambda usage: (usage.parent.kind.preferred_kind is not None, usage.parent.depth))
            for group, noun in _partition_usages(usages):
                self._add_shared_type(group, noun)
            self._follow_links()

    def _follow_links(self) -> None:
        """Enqueue the child shapes of unvisited types. Definitions, which may be recursive, bypass the queue."""
        while self._visited_count < len(self.types):
            parent = self.types[self._visited_count]
            self._visited_count += 1
            for link in parent.shape.links:
                shape = parent.unit.shapes[link.target_index]
                usage = build_usage(
                    parent,
                    link,
                    shape,
                    self._previous_names.find_child_type(parent.previous_type, link, shape.category),
                )
                if existing_type := self._types_by_definition.get(shape.definition):
                    parent.children[link.field] = existing_type
                    existing_type.previous_type = existing_type.previous_type or usage.previous_type
                elif shape.definition:
                    self._add_shared_type([usage], split_words(shape.suggested_name))
                elif shape.structure_hash in self._pending_usages:
                    self._pending_usages[shape.structure_hash].append(usage)
                else:
                    self._pending_usages[shape.structure_hash] = [usage]
                    heapq.heappush(
                        self._shape_heap, (-shape.field_count, next(self._insertion_counter), shape.structure_hash)
                    )

    def _add_shared_type(self, usages: list[TypeUsage], noun: Words) -> None:
        parent = usages[0].parent
        # Take the schema from the best documented usage.
        representative = max(usages, key=lambda usage: (usage.shape.name_source, usage.shape.field_docs_hash != 0))
        shared_type = ClientType(
            schema_path=f"{parent.schema_path}.{usages[0].link.field}",
            unit=representative.parent.unit,
            shape_index=representative.link.target_index,
            shape=representative.shape,
            kind=parent.kind,
            depth=parent.depth + 1,
            occurrence_count=sum(usage.parent.occurrence_count for usage in usages),
            usages=usages,
            previous_type=next((usage.previous_type for usage in usages if usage.previous_type), None),
            noun=noun,
        )
        for usage in usages:
            usage.parent.children[usage.link.field] = shared_type
        self._register_type(shared_type)

    def _register_type(self, client_type: ClientType) -> None:
        self.types.append(client_type)
        client_type.unit.types.append(client_type)
        if client_type.shape.definition:
            self._types_by_definition[client_type.shape.definition] = client_type


def _partition_usages(usages: list[TypeUsage]) -> list[tuple[list[TypeUsage], Words]]:
    """Partition the `usages` of one shape into types. Usages that shared a type in the previous export still do."""
    related_groups = group_related_usages(usages)
    if not any(usage.previous_type for usage in usages):
        return related_groups
    usages_by_name: dict[str, list[TypeUsage]] = defaultdict(list)
    new_groups = []
    for group, _ in related_groups:
        inherited_name = _find_inherited_name(group)
        unnamed_usages = []
        for usage in group:
            if name := usage.previous_type.name if usage.previous_type else inherited_name:
                usages_by_name[name].append(usage)
            else:
                unnamed_usages.append(usage)
        if unnamed_usages:
            new_groups.append((unnamed_usages, derive_noun(unnamed_usages)))
    return [(group, derive_noun(group)) for group in usages_by_name.values()] + new_groups


def _find_inherited_name(related_usages: list[TypeUsage]) -> str | None:
    """Return the previous type name that new usages inherit from `related_usages`, or None."""
    names = [usage.previous_type.name for usage in related_usages if usage.previous_type]
    shape = related_usages[0].shape
    if shape.is_plain_map:
        # Plain maps are grouped regardless of purpose, so a name with one usage, such as PodLabels, would mislead.
        counts = Counter(names).most_common()
        names = [name for name, usage_count in counts if usage_count > 1 or name == shape.suggested_name]
    return names[0] if names else None
