"""Name kinds, operations and tags. A name includes the group or version only to resolve a collision."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from aggregator.core.cache import bounded_cache
from aggregator.core.filters import get_group_label
from aggregator.kube.crd.model import get_version_sort_key
from aggregator.views.client.model import ClientKind
from aggregator.views.client.name_allocator import NameAllocator, NameRequest
from aggregator.views.client.previous_names import PreviousNames
from aggregator.views.client.routes import OperationRoute
from aggregator.views.client.words import Words, fold_name, qualify_name, split_words, to_pascal_case

_TOP_LEVEL_DOMAINS = frozenset(("com", "dev", "io", "net", "org", "sh"))


def assign_kind_titles(kinds: list[ClientKind], reserved_names: frozenset[str]) -> None:
    """Set `title`, `schema_path` and `preferred_kind` on each kind. `reserved_names` must be folded."""
    kinds_by_folded_name: dict[str, dict[tuple[str, str], list[ClientKind]]] = defaultdict(lambda: defaultdict(list))
    for kind in kinds:
        kinds_by_folded_name[fold_name(kind.kind)][kind.group, kind.kind].append(kind)
    for folded_name, colliding_kinds in kinds_by_folded_name.items():
        qualifiers = _find_distinctive_labels([group for group, _ in colliding_kinds], folded_name)
        for (group, kind_name), versions in colliding_kinds.items():
            title = qualifiers[group] + split_words(kind_name)
            if fold_name("".join(title)) in reserved_names:
                title = get_group_words(group) + title
            schema_path = f"{group or 'core'}/{kind_name}" if len(colliding_kinds) > 1 else kind_name
            preferred = min(versions, key=lambda kind: get_version_sort_key(kind.version))
            for kind in versions:
                kind.title, kind.schema_path = title, schema_path
                if kind is not preferred:
                    kind.preferred_kind, kind.schema_path = preferred, f"{schema_path}/{kind.version}"


def assign_previous_versions(kinds: list[ClientKind], previous_names: PreviousNames) -> None:
    """Set `previous_version` on each kind: its version, or the one that it replaced since the previous export."""
    current_gvks = {(kind.group, kind.version, kind.kind) for kind in kinds}
    for kind in kinds:
        kind.previous_version = kind.version
        if kind.preferred_kind or previous_names.find_kind_type(kind.group, kind.version, kind.kind):
            continue
        for version in previous_names.list_unsuffixed_versions(kind.group, kind.kind):
            if (kind.group, version, kind.kind) not in current_gvks:
                kind.previous_version = version


def get_group_words(group: str) -> Words:
    """Return the words of the first DNS label of `group`."""
    return split_words(group.partition(".")[0] or "core")


def get_domain_words(group: str) -> Words:
    """Return each DNS label of `group` as one word, omitting top-level domains."""
    return tuple(
        to_pascal_case(label) for label in get_group_label(group).split(".") if label not in _TOP_LEVEL_DOMAINS
    )


def get_version_suffix(kind: ClientKind) -> str:
    """Return the version of `kind` as a name suffix."""
    return to_pascal_case(kind.version)


def iter_kind_name_candidates(
    kind: ClientKind, prefix: str = "", suffix: str = "", *, use_plural: bool = False
) -> Iterator[str]:
    """Yield candidate names for `kind` with `prefix` and `suffix`, such as getGatewayStatus, shortest first."""
    title = "".join(kind.title)
    if use_plural:
        title = title.removesuffix(to_pascal_case(kind.kind)) + capitalise_plural(kind.kind, kind.plural)
    if not kind.preferred_kind:
        yield prefix + title + suffix
    yield prefix + title + suffix + get_version_suffix(kind)
    yield prefix + to_pascal_case(get_group_label(kind.group)) + title + suffix + get_version_suffix(kind)


@bounded_cache()
def capitalise_plural(kind: str, plural: str) -> str:
    """Return `plural` with the capitalization of `kind`: httproutes becomes HTTPRoutes."""
    prefix_length = 0
    while prefix_length < len(kind) and plural.startswith(kind[: prefix_length + 1].lower()):
        prefix_length += 1
    return to_pascal_case(kind[:prefix_length] + plural[prefix_length:])


def assign_operation_names(kinds: list[ClientKind], allocator: NameAllocator, previous_names: PreviousNames) -> None:
    """Assign a name to every operation of `kinds`."""
    if previous_names:
        for kind in kinds:
            _restore_operation_names(kind, allocator, previous_names)
    # Names with different verbs cannot collide, and allocating one verb at a time uses far less memory.
    for verb in {route.verb for kind in kinds for route in kind.routes}:
        # getFooStatus goes to the kind FooStatus rather than to the status subresource of Foo.
        allocator.assign_names(
            NameRequest(
                operation,
                _iter_operation_name_candidates(kind, operation.route),
                rank=(not operation.route.subresource,),
            )
            for kind in kinds
            for operation in kind.operations
            if operation.route.verb == verb
        )


def _restore_operation_names(kind: ClientKind, allocator: NameAllocator, previous_names: PreviousNames) -> None:
    for operation in kind.operations:
        path = kind.format_route_path(operation.route).replace(f"/{kind.version}/", f"/{kind.previous_version}/", 1)
        if previous_operation := previous_names.find_operation(path, operation.route.method):
            allocator.try_assign_name(operation, previous_operation.name)
            # In 0.1.0 exports, openapi-generator named the argument of a patch body requestBody.
            operation.body_name = previous_operation.body_name or (
                "requestBody" if operation.route.verb == "patch" else None
            )


def _iter_operation_name_candidates(kind: ClientKind, route: OperationRoute) -> Iterator[str]:
    return iter_kind_name_candidates(kind, route.verb, route.name_suffix, use_plural=route.verb in ("list", "watch"))


def assign_kind_tags(kinds: list[ClientKind], previous_names: PreviousNames) -> None:
    """Set `tag` on each kind from its group. Generators emit a class or package per tag."""
    groups_by_words: dict[Words, set[str]] = defaultdict(set)
    for kind in kinds:
        groups_by_words[get_group_words(kind.group)].add(kind.group)
    tags_by_group = {}
    for group_words, groups in groups_by_words.items():
        for group, distinctive_labels in _find_distinctive_labels(groups).items():
            tag = "".join(qualify_name(group_words, distinctive_labels))
            tags_by_group[group] = tag if tag[:1].isalpha() else f"Api{tag}"
    # 0.1.0 exports have a tag per version, which must not be reused for a different version.
    tags_by_group |= {
        group: tag for (group, version), tag in previous_names.tags.items() if not fold_name(tag).endswith(version)
    }
    for kind in kinds:
        kind.tag = previous_names.tags.get((kind.group, kind.version), tags_by_group[kind.group])


def _find_distinctive_labels(groups: Iterable[str], kind: str = "") -> dict[str, Words]:
    """Map each group to the fewest labels that distinguish it from the others: Istio for networking.istio.io."""
    labels_by_group = {group: get_group_label(group).split(".") for group in groups}
    ignored_labels = set.intersection(*map(set, labels_by_group.values())) | {kind}
    candidate_labels = {
        group: [label for label in group_labels if label not in ignored_labels]
        for group, group_labels in labels_by_group.items()
    }
    labels_without_tld = {
        group: [label for label in group_labels if label not in _TOP_LEVEL_DOMAINS]
        for group, group_labels in candidate_labels.items()
    }
    if len(set(map(tuple, labels_without_tld.values()))) == len(labels_without_tld):
        candidate_labels = labels_without_tld
    prefix_counts: dict[tuple[str, ...], int] = defaultdict(int)
    for group_labels in candidate_labels.values():
        for length in range(1, len(group_labels) + 1):
            prefix_counts[tuple(group_labels[:length])] += 1
    distinctive_labels = {}
    for group, group_labels in candidate_labels.items():
        length = next(
            (length for length in range(1, len(group_labels)) if prefix_counts[tuple(group_labels[:length])] == 1),
            len(group_labels),
        )
        distinctive_labels[group] = split_words("-".join(group_labels[:length]))
    return distinctive_labels
