"""Group the usages of one shape by meaning, and derive the noun that names each group."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from operator import attrgetter

from aggregator.core.cache import bounded_cache
from aggregator.views.client.model import ClientType, TypeUsage
from aggregator.views.client.previous_names import PreviousType
from aggregator.views.client.type_shapes import MAP_VALUES_FIELD, FieldLink, NameSource, TypeCategory, TypeShape
from aggregator.views.client.words import Words, find_common_suffix, split_words, to_singular

_GENERIC_WORD_LIST = """
    config configuration data default entry from id info item key kind list metadata mode name option options param
    parameter params policy ref reference selector setting settings source spec state status template to type value
"""
GENERIC_WORDS = frozenset(_GENERIC_WORD_LIST.split())
"""Words that are too generic to name a type without a qualifier."""
_CATEGORY_SUFFIXES = ("ref", "reference", "selector")
"""A noun with one of these suffixes describes a category of value rather than its purpose."""
_CONJUNCTIONS = ("And", "Or")
_MIN_DISTINCTIVE_FIELD_COUNT = 4
"""Equal shapes with at least this many fields are unlikely to be a coincidence."""
_MAX_NOUN_WORDS = 6
_MAX_NOUN_PAIR_LENGTH = 20
_get_head = attrgetter("head")


def group_related_usages(usages: list[TypeUsage]) -> list[tuple[list[TypeUsage], Words]]:
    """Partition the `usages` of one shape into groups with the same meaning, each paired with its noun."""
    shape = usages[0].shape
    if shape.is_plain_map or _are_equivalent(usages):
        return [(usages, derive_noun(usages[:1]))]
    if shape.category is TypeCategory.MAP:
        groups = _group_usages(usages, _get_suggested_value_name if shape.links else _get_head)
    else:
        # A field has exactly one type, so a spec that contains TCPRouteRules cannot also contain UDPRouteRules.
        default_hash = next((usage.shape.nested_names_hash for usage in usages if usage.shape.nested_names_hash), 0)
        hash_groups = _group_usages(usages, lambda usage: usage.shape.nested_names_hash or default_hash)
        groups = [group for hash_group in hash_groups for group in _group_by_suggested_name(hash_group)]
    order = {id(usage): index for index, usage in enumerate(usages)}
    for group in groups:
        group.sort(key=lambda usage: order[id(usage)])
    return [(group, derive_noun(group)) for group in groups]


def _are_equivalent(usages: list[TypeUsage]) -> bool:
    """Return whether `usages` agree on every grouping criterion, as they do across the versions of a kind."""
    signatures = {
        (usage.noun, usage.shape.suggested_name, usage.shape.nested_names_hash, _get_suggested_value_name(usage))
        for usage in usages
    }
    return len(signatures) == 1


def _group_by_suggested_name(usages: list[TypeUsage]) -> list[list[TypeUsage]]:
    """Group `usages` by suggested name. A usage without one joins a group that shares a similarity key."""
    suggested_groups = _group_usages(
        [usage for usage in usages if usage.shape.suggested_name], lambda usage: usage.shape.suggested_name
    )
    groups_by_key: dict[Hashable, list[TypeUsage]] = {}
    for group in sorted(suggested_groups, key=len, reverse=True):
        for usage in group:
            for key in _iter_similarity_keys(usage):
                groups_by_key.setdefault(key, group)
    unmatched: list[TypeUsage] = []
    for usage in usages:
        if not usage.shape.suggested_name:
            next(
                (groups_by_key[key] for key in _iter_similarity_keys(usage) if key in groups_by_key), unmatched
            ).append(usage)
    return suggested_groups + (_group_by_field_name(unmatched) if unmatched else [])


def derive_noun(usages: list[TypeUsage]) -> Words:
    """Return the noun that describes the values of `usages`."""
    if suggested_name := next(
        (usage.shape.suggested_name for usage in usages if usage.shape.name_source is not NameSource.NONE), None
    ):
        return split_words(suggested_name)
    return _find_common_noun(usages) or usages[0].noun


def get_enclosing_object(usage: TypeUsage) -> ClientType:
    """Return the nearest object type that encloses `usage`, skipping maps."""
    parent = usage.parent
    while not parent.is_object:
        parent = parent.usages[0].parent
    return parent


def build_usage(parent: ClientType, link: FieldLink, shape: TypeShape, previous_type: PreviousType | None) -> TypeUsage:
    """Build the usage of `shape` by the field `link` of `parent`."""
    noun = to_singular(parent.noun) if link.field == MAP_VALUES_FIELD else get_field_noun(link.field, link.list_depth)
    return TypeUsage(parent, link, shape, previous_type, noun, get_noun_head(noun))


@bounded_cache(16384)
def get_field_noun(field: str, list_depth: int) -> Words:
    """Return the noun for one value of `field`, singularized if `list_depth` is not 0."""
    words = split_words(field)[-_MAX_NOUN_WORDS:]
    return to_singular(words) if list_depth else words


def _get_suggested_value_name(usage: TypeUsage) -> str:
    """Return the suggested name of the value type if `usage` is a map of a named type, else ""."""
    is_typed_map = usage.shape.category is TypeCategory.MAP and usage.shape.links
    return usage.parent.unit.shapes[usage.shape.links[0].target_index].suggested_name if is_typed_map else ""


@bounded_cache(16384)
def get_noun_head(noun: Words) -> str:
    """Return the last word of `noun` in lower case, preceded by the previous word if it is in `GENERIC_WORDS`."""
    words = [word.lower() for word in to_singular(noun)]
    return "".join(words[-2:] if words[-1] in GENERIC_WORDS else words[-1:])


def _iter_similarity_keys(usage: TypeUsage) -> Iterator[Hashable]:
    """Yield the keys that `usage` shares with usages of the same meaning, most significant first."""
    if usage.shape.field_docs_hash:
        yield usage.shape.field_docs_hash
    yield usage.head
    if usage.shape.field_count >= _MIN_DISTINCTIVE_FIELD_COUNT:
        yield "the shape alone", usage.shape.structure_hash


def _group_by_field_name(usages: list[TypeUsage]) -> list[list[TypeUsage]]:
    """Group `usages` that have no suggested name."""
    shape = usages[0].shape
    similar_groups = (
        [usages]
        if shape.field_count >= _MIN_DISTINCTIVE_FIELD_COUNT
        else _group_usages(usages, lambda usage: usage.shape.field_docs_hash or usage.head)
    )
    # Merge groups whose nouns have the same head, even if their descriptions differ.
    usages_by_head: dict[str, list[TypeUsage]] = defaultdict(list)
    for group in similar_groups:
        for subgroup in [group] if _find_common_noun(group) else _group_usages(group, _get_head):
            usages_by_head[get_noun_head(derive_noun(subgroup))] += subgroup
    return list(usages_by_head.values())


def _find_common_noun(usages: list[TypeUsage]) -> Words:
    """Return a noun that describes all `usages`, or an empty tuple."""
    nouns = list(dict.fromkeys([usage.noun for usage in usages]))
    if len(nouns) == 1:
        return nouns[0]
    common_suffix = find_common_suffix(nouns) or find_common_suffix(map(to_singular, nouns))
    # The common suffix of certificateAndKey and chainAndKey, AndKey, is not a noun.
    if common_suffix and common_suffix[0] in _CONJUNCTIONS:
        return min(nouns, key=len)
    if is_distinctive(common_suffix):
        return common_suffix
    head, head_count = Counter([usage.head for usage in usages]).most_common(1)[0]
    most_common_noun = find_common_suffix(to_singular(usage.noun) for usage in usages if usage.head == head)
    is_category = head_count > 1 and head.endswith(_CATEGORY_SUFFIXES)
    if is_distinctive(most_common_noun) and (head_count * 2 > len(usages) or is_category):
        return most_common_noun
    shape = usages[0].shape
    if common_suffix and shape.field_count >= _MIN_DISTINCTIVE_FIELD_COUNT:
        return common_suffix
    if len(nouns) == 2:
        distinctive_nouns = list(filter(is_distinctive, nouns))
        pair = (*nouns[0][: len(nouns[0]) - len(common_suffix)], "Or", *nouns[1])
        if len(distinctive_nouns) == 1:
            return distinctive_nouns[0]
        return pair if len("".join(pair)) <= _MAX_NOUN_PAIR_LENGTH else common_suffix
    members = [split_words(member) for member in shape.members.splitlines()]
    if shape.category is TypeCategory.OBJECT and len(members) == 2:
        return (*members[0], "And", *members[1], *common_suffix)
    if shape.category is TypeCategory.OBJECT and len(members) <= 3:
        return (*(word for member in members for word in member), *common_suffix)
    return common_suffix


def is_distinctive(noun: Words) -> bool:
    """Return whether `noun` has a word that is not in `GENERIC_WORDS`."""
    return any(word.lower() not in GENERIC_WORDS for word in noun)


def _group_usages(usages: list[TypeUsage], key: Callable[[TypeUsage], Hashable]) -> list[list[TypeUsage]]:
    groups = defaultdict(list)
    for usage in usages:
        groups[key(usage)].append(usage)
    return list(groups.values())
