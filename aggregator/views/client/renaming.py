"""Apply `--rename`, which sets the name of the type or operation at a schema path.

A type's schema path is `[GROUP/]KIND[/VERSION]`, then dot-separated fields, then `+List`, `+Event` or `+Patch` for a
derived type. An operation's schema path has the form `KIND:get`.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from aggregator.core.errors import InputError
from aggregator.views.client.model import ClientKind, ClientOperation, ClientType, NamedElement
from aggregator.views.client.name_allocator import NameAllocator
from aggregator.views.client.previous_names import IDENTIFIER_PATTERN
from aggregator.views.client.reserved import KIND_SUFFIXES
from aggregator.views.client.schema_paths import SCHEMA_PATH_EXTENSION, format_operation_schema_path

_MAX_DISPLAY_LENGTH = 300


def apply_renames(
    renames: Iterable[tuple[str, str]],
    kinds: list[ClientKind],
    type_allocator: NameAllocator,
    operation_allocator: NameAllocator,
) -> None:
    """Apply each (schema path, name) pair. Raise InputError for an unknown path, or an invalid or colliding name."""
    renames_by_element: dict[NamedElement, tuple[str, str]] = {}
    kinds_by_alias = _index_kinds_by_alias(kinds)
    for kind in kinds:
        for operation in kind.operations:
            operation.schema_path = format_operation_schema_path(kind.schema_path, operation.route)
    for schema_path, name in renames:
        if not re.match(IDENTIFIER_PATTERN, name):
            raise _build_rename_error(
                schema_path, name, "the name must be a letter followed by at most 199 letters, digits or underscores"
            )
        element = _resolve_schema_path(schema_path, kinds_by_alias)
        if isinstance(element, list):
            raise _build_rename_error(
                schema_path, name, _describe_unknown_path(schema_path, element, type_allocator, operation_allocator)
            )
        if (existing_rename := renames_by_element.setdefault(element, (schema_path, name)))[1] != name:
            reason = f"the path shares its type with {existing_rename[0]}, which is renamed to {existing_rename[1]}"
            raise _build_rename_error(schema_path, name, reason)
    for allocator in (type_allocator, operation_allocator):
        allocator.release_names(set(renames_by_element))  # all first, so that names can be swapped
    for element, (schema_path, name) in renames_by_element.items():
        allocator = operation_allocator if isinstance(element, ClientOperation) else type_allocator
        is_kind = isinstance(element, ClientType) and not element.usages
        if not allocator.try_assign_name(element, name, KIND_SUFFIXES if is_kind else ()):
            owner = allocator.get_owner(name)
            conflict = (
                f"{owner.name}, at {owner.schema_path}"
                if owner
                else "a name reserved by the document or generated code"
            )
            raise _build_rename_error(schema_path, name, f"the name collides with {conflict}")


def _index_kinds_by_alias(kinds: list[ClientKind]) -> dict[str, ClientKind]:
    """Map every unambiguous path of a kind, in lower case, to that kind."""
    kinds_by_alias = {}
    for kind in kinds:
        preferred_kind = kind.preferred_kind or kind
        for prefix in (preferred_kind.schema_path, f"{kind.group or 'core'}/{kind.kind}"):
            kinds_by_alias[f"{prefix}/{kind.version}".lower()] = kind
            kinds_by_alias[prefix.lower()] = preferred_kind
    return kinds_by_alias


def _resolve_schema_path(schema_path: str, kinds_by_alias: dict[str, ClientKind]) -> NamedElement | list[str]:
    """Return the element at `schema_path`, or else the valid paths that extend its longest resolvable prefix."""
    boundaries = [match.start() for match in re.finditer(r"[.:+]|$", schema_path[:1000])]
    end = next((end for end in reversed(boundaries) if schema_path[:end].lower() in kinds_by_alias), None)
    if end is None:
        return sorted({kind.schema_path for kind in kinds_by_alias.values()})
    kind = kinds_by_alias[schema_path[:end].lower()]
    remainder = schema_path[end:]
    if remainder.startswith(":") or kind.type is None:
        operations_by_path = {
            f"{schema_path[:end]}:{operation.route.operation_key}": operation for operation in kind.operations
        }
        return operations_by_path.get(schema_path) or list(operations_by_path)
    current_type = kind.type
    while remainder:
        if remainder[0] == "+" and remainder[1:] in current_type.derived_types:
            return current_type.derived_types[remainder[1:]]
        # A field name may itself contain dots.
        fields = [field for field in current_type.children if re.match(rf"\.{re.escape(field)}([.+]|$)", remainder)]
        if not fields:
            segments = [
                *(f".{field}" for field in current_type.children),
                *(f"+{suffix}" for suffix in current_type.derived_types),
            ]
            return [schema_path.removesuffix(remainder) + segment for segment in segments or [""]]
        field = max(fields, key=len)
        current_type, remainder = current_type.children[field], remainder[len(field) + 1 :]
    return current_type


def _describe_unknown_path(
    schema_path: str, valid_paths: list[str], type_allocator: NameAllocator, operation_allocator: NameAllocator
) -> str:
    if (
        element := type_allocator.get_owner(schema_path) or operation_allocator.get_owner(schema_path)
    ) and element.name == schema_path:
        return f"expected a schema path, not a name; its schema path is {element.schema_path}"
    kind_name = schema_path.partition(".")[0].lower()
    qualified_paths = [valid_path for valid_path in valid_paths if valid_path.lower().endswith(f"/{kind_name}")]
    close_matches = qualified_paths or get_close_matches(
        schema_path[:_MAX_DISPLAY_LENGTH], valid_paths, n=5, cutoff=0.4
    )
    hint = (
        f"close matches: {', '.join(close_matches)}"
        if close_matches
        else f"the export lists each schema path under {SCHEMA_PATH_EXTENSION}"
    )
    return f"no renamable type or operation has this schema path; {hint}"


def _build_rename_error(schema_path: str, name: str, reason: str) -> InputError:
    return InputError(f"`rename` {schema_path[:_MAX_DISPLAY_LENGTH]}={name[:_MAX_DISPLAY_LENGTH]}: {reason}")
