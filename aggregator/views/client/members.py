"""Select the fields of an object that can be declared as members of a generated class."""

import keyword
import re
from collections.abc import Iterator, Mapping

from aggregator.core.cache import bounded_cache
from aggregator.schema.keywords import Schema
from aggregator.views.client.words import fold_name

_FIELD_NAME_PATTERN = re.compile(r"[-A-Za-z0-9_./]+")
_PYTHON_CLASS_MEMBERS = ("additionalproperties", "additionalkeys", "todict", "fromdict", "tojson", "fromjson", "tostr")
_GO_STRUCT_METHODS = ("tomap", "marshaljson", "unmarshaljson")
_NAMES_USED_BY_METHODS = ("d", "cls", "cast", "fielddict", "str", "classmethod", "fieldvalidator")
"""Identifiers in generated Python that a field of the same name would shadow."""
_TYPES_IN_ANNOTATIONS = frozenset(("datetime", "float", "int"))
_DERIVED_PREFIXES = ("get", "has", "set", "unset", "var")
_VALIDATOR_SUFFIXES = ("validateenum", "validateregularexpression")
"""The suffixes of the field validator methods in openapi-generator's Python."""
_DERIVED_SUFFIXES = ("ok", "nil", "item", "itemdata", *_VALIDATOR_SUFFIXES)
_RESERVED_IDENTIFIERS = frozenset((*_PYTHON_CLASS_MEMBERS, *_GO_STRUCT_METHODS, *_NAMES_USED_BY_METHODS))


def list_declarable_fields(fields: Mapping[str, Schema]) -> list[str]:
    """Return the sorted names of the declarable `fields`. Of colliding names, such as aB and a_b, keep only one."""
    safe_identifiers = set(map(_get_safe_identifier, fields))
    if len(safe_identifiers) == len(fields) and None not in safe_identifiers:  # fast path: no collision is possible
        return sorted(fields)
    used_identifiers = set(_RESERVED_IDENTIFIERS)
    names = []
    # Shortest first, because derived identifiers are always longer than the field name.
    for name in sorted(
        fields, key=lambda name: (len(fold_name(name)), not name.isalnum(), not name[:1].islower(), name)
    ):
        identifier = fold_name(name)
        if identifier and identifier not in used_identifiers and _FIELD_NAME_PATTERN.fullmatch(name):
            used_identifiers.update(_iter_generated_identifiers(identifier, fields[name]))
            names.append(name)
    return sorted(names)


def find_shadowed_types(members: list[str]) -> frozenset[str]:
    """Return the Python types that `members` shadow in a class from openapi-generator."""
    return _TYPES_IN_ANNOTATIONS.intersection(map(str.lower, members))


@bounded_cache(16384)
def _get_safe_identifier(name: str) -> str | None:
    """Return the identifier for the field `name`, or None if it is invalid, reserved or derivable from another."""
    identifier = fold_name(name)
    may_be_derived = identifier.startswith(_DERIVED_PREFIXES) or identifier.endswith(_DERIVED_SUFFIXES)
    is_usable = identifier and identifier not in _RESERVED_IDENTIFIERS and _FIELD_NAME_PATTERN.fullmatch(name)
    return identifier if is_usable and not may_be_derived else None


def _iter_generated_identifiers(identifier: str, field: Schema) -> Iterator[str]:
    """Yield `identifier` and the names of the methods and variables that generators derive from it."""
    yield from (identifier, f"get{identifier}", f"has{identifier}", f"set{identifier}", f"{identifier}ok")
    if field.get("nullable"):
        yield from (f"unset{identifier}", f"{identifier}nil")
    if identifier[0].isdigit() or keyword.iskeyword(identifier):
        yield f"var{identifier}"
    if "pattern" in field or "enum" in field:
        yield from (identifier + suffix for suffix in _VALIDATOR_SUFFIXES)
    while type(field.get("items")) is dict:  # loop variables in openapi-python-client
        identifier += "type0item" if field.get("nullable") else "item"
        field = field["items"]
        yield from (identifier, f"{identifier}data")
