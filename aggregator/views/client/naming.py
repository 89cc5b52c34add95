"""Name every type and operation of the client view.

`assign_document_names` is a pure function of the units' shapes and the options. It is the only stage that reads every
unit, because each name must be unique in the document and as short as the other names allow. It runs as follows:

1. `kind_names` assigns each kind a title and a tag, qualified by its group if two kinds collide.
2. `deduplication` merges the schema paths of equal shape into one type, if one noun from `nouns` describes them all.
3. `type_names` lists the candidate names of each type, shortest first, and `name_allocator` assigns them: first to
   kinds, then to nested objects, enums and maps. Names collide if they differ only in case or punctuation, or if a
   generator derives one from the other (`reserved`).
4. `kind_names` names the operations, and `renaming` applies the user's renames.

Throughout, a name from the export passed to `--keep-names` (`previous_names`) precedes every other candidate.

`document` caches the result under `compute_naming_digest`, which must cover everything that naming reads from the
units.
"""

from array import array
from collections.abc import Iterator, Sequence
from itertools import count

from aggregator.core.data import compute_digest
from aggregator.schema.keywords import Schema
from aggregator.views.client import reserved
from aggregator.views.client.deduplication import deduplicate_types
from aggregator.views.client.kind_names import (
    assign_kind_tags,
    assign_kind_titles,
    assign_operation_names,
    assign_previous_versions,
)
from aggregator.views.client.model import ClientKind, NamingUnit
from aggregator.views.client.name_allocator import NameAllocator
from aggregator.views.client.previous_names import PreviousNames
from aggregator.views.client.renaming import apply_renames
from aggregator.views.client.type_names import assign_type_names
from aggregator.views.client.unit_names import UnitNames
from aggregator.views.client.units import ConvertedUnit
from aggregator.views.client.words import fold_name, to_pascal_case
from aggregator.views.view import ViewOptions


def compute_naming_digest(units: Sequence[ConvertedUnit]) -> str:
    """Return a digest of everything in `units` that affects naming.

    Naming only compares checksums with each other and with 0, so each is replaced by the index of its first occurrence.
    A changed description or constraint thus changes the digest only if it changes which shapes are equal.
    """
    checksums = array("Q", b"".join(unit.checksums for unit in units))
    first_occurrences = array("I", map({0: 0}.setdefault, checksums, count(1)))
    return compute_digest(first_occurrences.tobytes(), "".join(unit.layout_digest for unit in units))


def _collect_reserved_names(fixed_types: dict[str, Schema]) -> set[str]:
    # Generators emit classes for the maps and enums inside the fixed types, named after the type and the field.
    nested_class_names = [
        name + to_pascal_case(field) + suffix
        for name, schema in fixed_types.items()
        for field, node in schema.get("properties", {}).items()
        if node.get("type") == "object" or "enum" in node
        for suffix in ("", "Enum", "Type0")
    ]
    return {*reserved.RESERVED_TYPE_NAMES, *fixed_types, *nested_class_names}


def assign_document_names(
    converted_units: Sequence[ConvertedUnit], fixed_types: dict[str, Schema], options: ViewOptions
) -> Iterator[UnitNames]:
    """Return the names of each unit. Raise InputError if `options.keep_names` or a rename is invalid."""
    units = [
        NamingUnit(list(map(ClientKind.from_resource, unit.resources)), unit.decode_shapes())
        for unit in converted_units
    ]
    reserved_names = _collect_reserved_names(fixed_types)
    previous_names = PreviousNames(options.keep_names)
    kinds = [kind for unit in units for kind in unit.kinds]
    assign_kind_titles(kinds, frozenset(map(fold_name, reserved_names)))
    assign_previous_versions(kinds, previous_names)
    assign_kind_tags(kinds, previous_names)
    tag_class_names = {kind.tag + suffix for kind in kinds for suffix in reserved.TAG_SUFFIXES}
    type_allocator = NameAllocator(reserved_names | tag_class_names, derived_prefixes=reserved.TYPE_PREFIXES)
    operation_allocator = NameAllocator((), derived_suffixes=reserved.OPERATION_SUFFIXES)
    assign_type_names(deduplicate_types(units, previous_names), type_allocator, previous_names)
    assign_operation_names(kinds, operation_allocator, previous_names)
    if options.renames:
        apply_renames(options.renames, kinds, type_allocator, operation_allocator)
    return map(UnitNames.from_unit, units)
