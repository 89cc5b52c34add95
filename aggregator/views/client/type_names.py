"""Assign each type its previous name, or else the shortest name that is unambiguous in the document."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from aggregator.views.client.derived_types import EVENT_SUFFIX, LIST_SUFFIX, PATCH_SUFFIX
from aggregator.views.client.kind_names import get_domain_words, get_version_suffix, iter_kind_name_candidates
from aggregator.views.client.kubernetes_types import get_builtin_kind_names
from aggregator.views.client.model import ClientType, NamedElement
from aggregator.views.client.name_allocator import NameAllocator, NameRequest
from aggregator.views.client.nouns import get_enclosing_object, is_distinctive
from aggregator.views.client.previous_names import PreviousNames
from aggregator.views.client.reserved import KIND_SUFFIXES
from aggregator.views.client.schema_paths import format_derived_schema_path
from aggregator.views.client.type_shapes import MAP_VALUES_FIELD, NameSource, TypeCategory
from aggregator.views.client.words import Words, find_common_prefix, find_common_suffix, qualify_name, split_words

_MAX_ANCESTORS = 4
"""The maximum number of ancestor fields in a type name."""
_MAX_PATH_LENGTH = 40


class _NamingScope(NamedTuple):
    """The words common to all kinds that contain a type."""

    kind: Words
    """For example, Issuer for Issuer and ClusterIssuer."""
    domain: Words
    """The common suffix of their groups, such as Istio for networking.istio.io and security.istio.io."""
    is_single_kind: bool


def assign_type_names(types: list[ClientType], allocator: NameAllocator, previous_names: PreviousNames) -> None:
    """Name `types` and their derived types. The types that users write most often are named first."""
    _add_derived_types(types)
    _restore_previous_names(types, allocator, previous_names)
    roots = [client_type for client_type in types if not client_type.usages]
    allocator.assign_names(
        NameRequest(root, iter_kind_name_candidates(root.kind), derived_suffixes=KIND_SUFFIXES) for root in roots
    )
    allocator.assign_names(
        NameRequest(derived_type, iter_kind_name_candidates(root.kind, suffix=suffix))
        for root in roots
        for suffix, derived_type in root.derived_types.items()
    )
    nested_types = [
        client_type
        for client_type in types
        if client_type.usages and client_type.shape.category is not TypeCategory.MAP
    ]
    scopes = _compute_scopes(types)
    counterparts = _find_counterparts(types)
    for category in (TypeCategory.OBJECT, TypeCategory.ENUM):
        category_types = [client_type for client_type in nested_types if client_type.shape.category is category]
        allocator.assign_names(
            _build_name_request(client_type, _iter_name_candidates(client_type, scopes[client_type]))
            for client_type in category_types
            if client_type not in counterparts
        )
        for client_type in category_types:
            if client_type in counterparts:
                versioned_name = counterparts[client_type].name + get_version_suffix(client_type.kind)
                if not (
                    client_type.name
                    or (counterparts[client_type].name and allocator.try_assign_name(client_type, versioned_name))
                ):
                    allocator.assign_names(
                        [_build_name_request(client_type, _iter_name_candidates(client_type, scopes[client_type]))]
                    )
    for client_type in sorted(
        (client_type for client_type in types if client_type.shape.category is TypeCategory.MAP), key=_get_map_sort_key
    ):
        allocator.assign_names([NameRequest(client_type, _iter_map_name_candidates(client_type))])
    allocator.assign_names(
        NameRequest(patch, iter([client_type.name + PATCH_SUFFIX]))
        for client_type in nested_types
        if (patch := client_type.derived_types.get(PATCH_SUFFIX))
    )


def _add_derived_types(types: list[ClientType]) -> None:
    def add_derived_type(base_type: ClientType, suffix: str) -> None:
        base_type.derived_types[suffix] = NamedElement(format_derived_schema_path(base_type.schema_path, suffix))

    for root in (client_type for client_type in types if not client_type.usages):
        verbs = {operation.route.verb for operation in root.kind.operations}
        if root.kind.list_kind:
            add_derived_type(root, LIST_SUFFIX)
        if "watch" in verbs:
            add_derived_type(root, EVENT_SUFFIX)
        if "patch" in verbs:
            add_derived_type(root, PATCH_SUFFIX)
            # Patch types at every depth would increase the number of types by half.
            for link in root.shape.links:
                if not link.list_depth and (child := root.children[link.field]).is_object:
                    add_derived_type(child, PATCH_SUFFIX)


def _restore_previous_names(types: list[ClientType], allocator: NameAllocator, previous_names: PreviousNames) -> None:
    """Restore the names of the previous export. If a type has split, its most similar successor keeps the name."""
    candidates_by_name: dict[str, list[tuple[int, int, ClientType]]] = defaultdict(list)
    for client_type in types:
        if client_type.previous_type:
            changed_member_count = len(client_type.previous_type.members ^ set(client_type.shape.members.splitlines()))
            candidates_by_name[client_type.previous_type.name].append(
                (changed_member_count, -len(client_type.usages), client_type)
            )
    successors = [
        (name, min(candidates, key=lambda candidate: candidate[:2])[2])
        for name, candidates in candidates_by_name.items()
    ]
    for name, successor in successors:
        allocator.try_assign_name(successor, name, () if successor.usages else KIND_SUFFIXES)
    for _, successor in successors:
        for suffix, derived_type in successor.derived_types.items():
            kind = successor.kind
            previous_list_type = (
                previous_names.find_kind_type(kind.group, kind.previous_version, kind.list_kind)
                if suffix == LIST_SUFFIX
                else None
            )
            if (
                previous_name := previous_list_type.name
                if previous_list_type
                else previous_names.find_derived_name(successor.previous_type, suffix)
            ):
                allocator.try_assign_name(derived_type, previous_name)


def _compute_scopes(types: list[ClientType]) -> dict[ClientType, _NamingScope]:
    scopes: dict[ClientType, _NamingScope] = {}
    for client_type in types:
        parent_scopes = {scopes[usage.parent]: None for usage in client_type.usages}
        if not parent_scopes:
            scopes[client_type] = _NamingScope(
                client_type.noun, get_domain_words(client_type.kind.group), is_single_kind=True
            )
        elif len(parent_scopes) == 1:
            (scopes[client_type],) = parent_scopes
        else:
            kinds = [scope.kind for scope in parent_scopes]
            common_words = find_common_suffix(kinds) or find_common_prefix(kinds)
            domain = find_common_suffix(scope.domain for scope in parent_scopes)
            scopes[client_type] = _NamingScope(
                _discard_if_generic(common_words), domain, is_single_kind=kinds.count(common_words) == len(kinds)
            )
    return scopes


def _find_counterparts(types: list[ClientType]) -> dict[ClientType, ClientType]:
    """Map each type of a non-preferred version to the type at the same schema path in the preferred version."""
    counterparts: dict[ClientType, ClientType] = {}
    for client_type in types:
        if not client_type.usages:
            counterpart = client_type.kind.preferred_kind.type if client_type.kind.preferred_kind else None
        else:
            parent, link = client_type.usages[0].parent, client_type.usages[0].link
            counterpart = counterparts[parent].children.get(link.field) if parent in counterparts else None
        if counterpart and counterpart is not client_type and counterpart.shape.category is client_type.shape.category:
            counterparts[client_type] = counterpart
    return counterparts


def _build_name_request(client_type: ClientType, candidates: Iterator[Words]) -> NameRequest:
    name_source = client_type.shape.name_source
    # For the name GatewayTls, `spec.tls` outranks any deeper `tls`, and Gateway outranks IstioGateway.
    is_near_root = name_source is NameSource.NONE and client_type.depth <= 2
    rank = (name_source, is_near_root, is_near_root and client_type.kind.title == split_words(client_type.kind.kind))
    is_copy = name_source in (NameSource.COPY, NameSource.EXACT_COPY)
    return NameRequest(
        client_type, map("".join, candidates), rank, client_type.occurrence_count, is_source_name=is_copy
    )


def _iter_name_candidates(client_type: ClientType, scope: _NamingScope) -> Iterator[Words]:
    """Yield candidate names for a nested type, shortest first. Names that describe all its usages come first."""
    noun, is_suggested = client_type.noun, client_type.shape.name_source is not NameSource.NONE
    enclosing_objects = list(dict.fromkeys(map(get_enclosing_object, client_type.usages)))
    context = _find_common_context(
        [_get_context_words(enclosing_object, scope) for enclosing_object in enclosing_objects]
    )
    has_no_qualifier = not context and not scope.kind and client_type.is_object and is_distinctive(noun)
    # Avoid built-in kind names: a field named configMap rarely contains a ConfigMap.
    if is_suggested or ((len(noun) > 1 or has_no_qualifier) and "".join(noun).lower() not in get_builtin_kind_names()):
        yield noun
    # A multi-word noun needs only the kind as a qualifier. Status is added only on a collision with a type in spec.
    is_clear_in_status = len(noun) > 1 and context == (*scope.kind, "Status")
    qualifiers = [scope.kind, context] if is_suggested or is_clear_in_status else [context]
    if len(enclosing_objects) == 1 and enclosing_objects[0].depth > 1:
        qualifiers.append(
            qualify_name(_get_context_words(get_enclosing_object(enclosing_objects[0].usages[0]), scope), context)
        )
    qualifiers += scope.kind, qualify_name(scope.kind, context)
    if not scope.is_single_kind:
        qualifiers += scope.domain[:1] or ("Common",), qualify_name(scope.domain[:1], context)
    yield from (qualify_name(qualifier, noun) for qualifier in dict.fromkeys(qualifiers) if qualifier)
    yield from _iter_path_based_names(client_type)


def _iter_path_based_names(client_type: ClientType) -> Iterator[Words]:
    """Yield names that include successively more of the path from the kind to `client_type`."""
    if client_type.shape.definition:
        package, version = ["", "", *client_type.shape.definition.split(".")][-3:-1]
        yield split_words(package) + client_type.noun
        yield split_words(package) + client_type.noun + split_words(version)
    path = client_type.noun
    enclosing_object = get_enclosing_object(client_type.usages[0])
    yield qualify_name(client_type.kind.title, path)
    for _ in range(_MAX_ANCESTORS):
        if not enclosing_object.usages or len("".join(path)) > _MAX_PATH_LENGTH:
            break
        path, enclosing_object = enclosing_object.noun + path, get_enclosing_object(enclosing_object.usages[0])
        yield qualify_name(client_type.kind.title, path)


def _get_context_words(enclosing_object: ClientType, scope: _NamingScope) -> Words:
    """Return the qualifier for the fields of `enclosing_object`. For a kind's spec, this is the kind."""
    if not enclosing_object.usages:
        return enclosing_object.kind.title
    field = enclosing_object.usages[0].link.field
    if enclosing_object.depth == 1 and field in ("spec", "status"):
        return (*scope.kind, "Status") if field == "status" and scope.kind else scope.kind
    if len(enclosing_object.noun) == 1 and not is_distinctive(enclosing_object.noun):
        return qualify_name(
            _get_context_words(get_enclosing_object(enclosing_object.usages[0]), scope), enclosing_object.noun
        )
    return enclosing_object.noun


def _find_common_context(contexts: list[Words]) -> Words:
    """Return the common suffix of all `contexts`, or else of more than two thirds of them."""
    if len(set(contexts)) == 1:
        return contexts[0]
    last_word, context_count = Counter(context[-1:] for context in contexts).most_common(1)[0]
    if context_count * 3 <= len(contexts) * 2:
        return ()
    return _discard_if_generic(find_common_suffix(context for context in contexts if context[-1:] == last_word))


def _get_map_sort_key(client_type: ClientType) -> tuple[int, int]:
    """Sort inner maps first, since a map is named after its values. The most used map then gets the shortest name."""
    return client_type.shape.field_count, -len(client_type.usages)


def _iter_map_name_candidates(client_type: ClientType) -> Iterator[str]:
    value_type = client_type.children.get(MAP_VALUES_FIELD)
    if client_type.shape.suggested_name:
        yield (value_type.name if value_type else "") + client_type.shape.suggested_name
    yield "".join(client_type.noun) + "Map"
    yield "".join(qualify_name(get_enclosing_object(client_type.usages[0]).noun, client_type.noun)) + "Map"
    yield "".join(qualify_name(client_type.kind.title, client_type.noun)) + "Map"


def _discard_if_generic(words: Words) -> Words:
    return words if is_distinctive(words) else ()
