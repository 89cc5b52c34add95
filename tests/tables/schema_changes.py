"""Changes to the schema of one field, by level, with the expected change codes and counterexample values."""

from aggregator.schema.keywords import X_LIST_MAP_KEYS, X_LIST_TYPE, X_MAP_TYPE
from tests.builders.crds import make_crd
from tests.builders.schemas import (
    BOOLEAN,
    INT_OR_STRING_SCHEMA,
    INTEGER,
    NUMBER,
    PRESERVE_UNKNOWN,
    STRING,
    build_bounded_array,
    build_bounded_map,
    build_object,
    build_rules,
)

SHORT_STRING = STRING | {"maxLength": 9}


EMBEDDED = {"x-kubernetes-embedded-resource": True}

FIELD_OMITTED = "the counterexample omits the field"
UPDATE_ONLY = "the counterexample requires an update"


def build_keyed_array(*keys):
    return build_bounded_array(build_object("a", "b", a=SHORT_STRING, b=INTEGER)) | (
        {X_LIST_TYPE: "map", X_LIST_MAP_KEYS: list(keys)} if keys else {}
    )


def build_one_of(*names):
    return {"oneOf": [{"required": [name]} for name in names]}


OBJECT_AB, OBJECT_ABC = build_object(a=SHORT_STRING, b=INTEGER), build_object(a=SHORT_STRING, b=INTEGER, c=SHORT_STRING)
MODE_OBJECT = build_object("mode", mode=STRING | {"enum": ["a", "b"]})
EXTENDED_MODE_OBJECT = build_object("mode", mode=STRING | {"enum": ["a", "b", "c"]}, c=SHORT_STRING)
NESTED_ARRAY = {"type": "array", "maxItems": 2, "items": build_object("n", n=build_bounded_array(INTEGER))}
SUM_RULE_PREFIX = "(size(self) > 0 ? self[0].n.size() : 0) + (size(self) > 1 ? self[1].n.size() : 0) <= "
NULLABLE = {"nullable": True}
EMBEDDED_RESOURCE = {"type": "object"} | PRESERVE_UNKNOWN | EMBEDDED
A_OR_B = STRING | {"pattern": "^(a|b)$"}
REFS = build_object(refs=build_bounded_array(build_object("kind", kind=SHORT_STRING)))
ONE_OF_AB = build_rules("[has(self.a), has(self.b)].filter(x, x == true).size() == 1")
NO_EMPTY_VALUE = build_rules("self.all(k, self[k].size() > 0)")
OBJECT_WITH_DEFAULT = build_object(**OBJECT_AB["properties"], c=SHORT_STRING | {"default": "z"})
NULLABLE_A = build_object(a=SHORT_STRING | NULLABLE, b=INTEGER)
AT_MOST_ONE_PROPERTY = {"allOf": [{"maxProperties": 1}]}
P_IS_EMPTY = {"allOf": [{"properties": {"p": {"maxProperties": 0}}}]}
EQUAL_FIELDS = build_rules("dyn(self.p) == dyn(self.q)")
IMMUTABLE = build_rules("self == oldSelf")
UNIQUE_ITEMS = build_rules("size(self) < 5 && self.all(x, self.exists_one(y, x == y))")
ATOMIC_MAP = {X_MAP_TYPE: "atomic"}


def build_object_with_limit_rules(limit, field_count):
    """Return an object schema with `field_count` integer fields, each with a rule that it is less than `limit`."""
    names = [f"f{index}" for index in range(field_count)]
    return build_object(**dict.fromkeys(names, INTEGER)) | build_rules(
        *(f"!has(self.{name}) || self.{name} < {limit}" for name in names)
    )


# name: (old, new, space-separated expected codes)
SAFE_CHANGES = {
    "optional field added": (OBJECT_AB, OBJECT_ABC, "field-added"),
    "required field in new optional parent": (
        OBJECT_AB,
        build_object(**OBJECT_AB["properties"], c=build_object("d", d=STRING)),
        "field-added",
    ),
    "new required field with default": (
        OBJECT_AB,
        build_object("c", **OBJECT_AB["properties"], c=STRING | {"default": "z"}),
        "field-added",
    ),
    "defaulted field made required": (
        build_object(a=STRING | {"default": "z"}),
        build_object("a", a=STRING | {"default": "z"}),
        "required-added",
    ),
    "rule replaced by required": (
        OBJECT_AB | build_rules("has(self.a)"),
        OBJECT_AB | {"required": ["a"]},
        "rule-removed required-added",
    ),
    "no longer required": (OBJECT_AB | {"required": ["a"]}, OBJECT_AB, "required-removed"),
    "default on required field": (
        build_object("a", a=STRING),
        build_object("a", a=STRING | {"default": "z"}),
        "default-changed",
    ),
    "nested default made explicit": (
        build_object(a=INTEGER | {"default": 1}) | {"default": {}},
        build_object(a=INTEGER | {"default": 1}) | {"default": {"a": 1}},
        "default-changed",
    ),
    "enum value added": (STRING | {"enum": ["a"]}, STRING | {"enum": ["b", "a"]}, "enum-widened"),
    "enum reordered": (STRING | {"enum": ["a", "b"]}, STRING | {"enum": ["b", "a"]}, ""),
    "rule replaced by enum": (
        SHORT_STRING | build_rules("self in ['a', 'b']"),
        SHORT_STRING | {"enum": ["a", "b"]},
        "enum-narrowed rule-removed",
    ),
    "enum of both booleans": (BOOLEAN, BOOLEAN | {"enum": [True, False]}, "enum-narrowed"),
    "limit implied by enum": (STRING | {"enum": ["a"]}, SHORT_STRING | {"enum": ["a"]}, "limit-tightened"),
    "limit implied by properties": (OBJECT_AB, OBJECT_AB | {"maxProperties": 2}, "limit-tightened"),
    "rule replaced by limit": (STRING | build_rules("size(self) < 10"), SHORT_STRING, "limit-tightened rule-removed"),
    "higher maximum": (INTEGER | {"maximum": 1}, INTEGER | {"maximum": 2}, "limit-loosened"),
    "inclusive bound to equivalent exclusive bound": (
        INTEGER | {"minimum": 1},
        INTEGER | {"minimum": 0, "exclusiveMinimum": True},
        "limit-loosened",
    ),
    "exclusive bound to equivalent inclusive bound": (
        INTEGER | {"minimum": 0, "exclusiveMinimum": True},
        INTEGER | {"minimum": 1},
        "limit-tightened",
    ),
    "minimum length of 0": (STRING, STRING | {"minLength": 0}, "limit-loosened"),
    "multipleOf replaced by its divisor": (INTEGER | {"multipleOf": 4}, INTEGER | {"multipleOf": 2}, "limit-loosened"),
    "wider pattern": (STRING | {"pattern": "^[a-c]+$"}, STRING | {"pattern": "^[a-z]*$"}, "pattern-changed"),
    "equivalent pattern": (STRING | {"pattern": "^[0-9]+$"}, STRING | {"pattern": r"^\d\d*$"}, "pattern-changed"),
    "format removed": (STRING | {"format": "uuid"}, STRING, "format-changed"),
    "unvalidated format added": (STRING, STRING | {"format": "colour"}, "format-changed"),
    "int32 to int64": (INTEGER | {"format": "int32"}, INTEGER | {"format": "int64"}, "format-changed"),
    "integer to number": (INTEGER, NUMBER, "type-changed"),
    "string to int-or-string": (STRING, INT_OR_STRING_SCHEMA, "type-changed"),
    "int-or-string anyOf made explicit": (
        INT_OR_STRING_SCHEMA,
        INT_OR_STRING_SCHEMA | {"anyOf": [INTEGER, STRING]},
        "junctor-changed",
    ),
    "nullable": (STRING, STRING | {"nullable": True}, "nullable-changed"),
    "unknown fields preserved": (OBJECT_AB, OBJECT_AB | PRESERVE_UNKNOWN, "unknown-fields-kept"),
    "removed field preserved as unknown": (
        OBJECT_ABC | PRESERVE_UNKNOWN,
        OBJECT_AB | PRESERVE_UNKNOWN,
        "field-removed",
    ),
    "atomic list type made explicit": (
        build_bounded_array(STRING),
        build_bounded_array(STRING) | {X_LIST_TYPE: "atomic"},
        "list-type-changed",
    ),
    "keys reordered": (build_keyed_array("a", "b"), build_keyed_array("b", "a"), "list-type-changed"),
    "branches reordered": (OBJECT_AB | build_one_of("a", "b"), OBJECT_AB | build_one_of("b", "a"), "junctor-changed"),
    "branch for new field": (
        OBJECT_AB | build_one_of("a", "b"),
        OBJECT_ABC | build_one_of("a", "b", "c"),
        "junctor-changed field-added",
    ),
    "oneOf replaced by rule": (
        OBJECT_AB | build_one_of("a", "b"),
        OBJECT_AB | build_rules("has(self.a) || has(self.b)"),
        "junctor-changed rule-added",
    ),
    "description added": (STRING, STRING | {"description": "d"}, "description-changed"),
    "rule reformatted": (
        OBJECT_AB | build_rules("has(self.a)&&self.a!='x'"),
        OBJECT_AB | build_rules('has(self.a) &&\n  (self.a != "x")'),
        "rule-changed",
    ),
    "variable renamed": (
        build_bounded_array(INTEGER) | build_rules("self.all(a, a % 2 == 0)"),
        build_bounded_array(INTEGER) | build_rules("self.all(b, b % 2 == 0)"),
        "rule-changed",
    ),
    "rule message added": (
        INTEGER | build_rules("self > 1"),
        INTEGER | build_rules({"rule": "self > 1", "message": "m"}),
        "rule-changed",
    ),
    "rules reordered": (
        INTEGER | build_rules("self > 1", "self < 5"),
        INTEGER | build_rules("self < 5", "self > 1"),
        "",
    ),
    "rule split": (
        INTEGER | build_rules("self > 1 && self % 2 == 0"),
        INTEGER | build_rules("self % 2 == 0"),
        "rule-added rule-removed",
    ),
    "rule loosened": (INTEGER | build_rules("self > 5"), INTEGER | build_rules("self > 3"), "rule-changed"),
    "rule about new field": (
        OBJECT_AB,
        OBJECT_ABC | build_rules("!(has(self.a) && has(self.c))"),
        "rule-added field-added",
    ),
    "rule about new enum value": (
        MODE_OBJECT,
        EXTENDED_MODE_OBJECT | build_rules("(self.mode == 'c') == has(self.c)"),
        "rule-added field-added enum-widened",
    ),
    "rule that new field's default passes": (
        OBJECT_AB,
        build_object(**OBJECT_AB["properties"], c=SHORT_STRING | {"default": "z"})
        | build_rules("self.c != 'y' || !has(self.a)"),
        "rule-added field-added",
    ),
    "comprehension over new field": (
        build_bounded_array(OBJECT_AB),
        build_bounded_array(OBJECT_ABC) | build_rules("self.all(i, !has(i.c) || i.c != '')"),
        "rule-added field-added",
    ),
    "count of new enum value": (
        build_bounded_array(MODE_OBJECT),
        build_bounded_array(EXTENDED_MODE_OBJECT) | build_rules("self.filter(i, i.mode == 'c').size() <= 1"),
        "rule-added field-added enum-widened",
    ),
    "sum rule implied by limits": (NESTED_ARRAY, NESTED_ARRAY | build_rules(SUM_RULE_PREFIX + "18"), "rule-added"),
    "immutable new field": (
        OBJECT_AB,
        build_object(**OBJECT_AB["properties"], c=SHORT_STRING | build_rules("self == oldSelf")),
        "field-added",
    ),
    "default below immutable object": (OBJECT_AB | IMMUTABLE, OBJECT_WITH_DEFAULT | IMMUTABLE, "field-added"),
    "default in items that rule keeps unique": (
        build_bounded_array(OBJECT_AB) | UNIQUE_ITEMS,
        build_bounded_array(OBJECT_WITH_DEFAULT) | UNIQUE_ITEMS,
        "field-added",
    ),
    "default in items of set": (
        build_bounded_array(OBJECT_AB | ATOMIC_MAP) | {X_LIST_TYPE: "set"},
        build_bounded_array(OBJECT_WITH_DEFAULT | ATOMIC_MAP) | {X_LIST_TYPE: "set"},
        "field-added",
    ),
    "default below rule on map keys": (
        build_bounded_map(OBJECT_AB) | build_rules("self.all(k, k != 'x' && has(self[k].a))"),
        build_bounded_map(OBJECT_WITH_DEFAULT) | build_rules("self.all(k, k != 'x' && has(self[k].a))"),
        "field-added",
    ),
    "default below junctor on other fields": (
        OBJECT_AB | build_one_of("a", "b"),
        OBJECT_WITH_DEFAULT | build_one_of("a", "b"),
        "field-added",
    ),
    "ancestor's default that sets new field": (
        OBJECT_AB | {"default": {}},
        OBJECT_ABC | {"default": {"c": "z"}},
        "default-changed field-added",
    ),
    "many rules loosened": (
        build_object_with_limit_rules(5, 40),
        build_object_with_limit_rules(9, 40),
        "rule-changed " * 40,
    ),
    "comprehension loosened in conditional": (
        REFS | build_rules("has(self.refs) ? self.refs.all(r, r.kind == 'a') : true"),
        REFS | build_rules("has(self.refs) ? self.refs.all(r, r.kind == 'a' || r.kind == 'b') : true"),
        "rule-changed",
    ),
    "comprehension loosened in disjunction": (
        REFS | build_rules("!has(self.refs) || self.refs.all(r, r.kind in ['a'])"),
        REFS | build_rules("!has(self.refs) || self.refs.all(r, r.kind in ['a', 'b'])"),
        "rule-changed",
    ),
    "new field in generated one-of": (
        OBJECT_AB | ONE_OF_AB,
        OBJECT_ABC | build_rules("[has(self.a), has(self.b), has(self.c)].filter(x, x == true).size() == 1"),
        "rule-changed field-added",
    ),
    "one-of as sum": (
        OBJECT_AB | build_rules("[has(self.a), has(self.b)].exists_one(x, x)"),
        OBJECT_AB | build_rules("(has(self.a) ? 1 : 0) + (has(self.b) ? 1 : 0) == 1"),
        "rule-added rule-removed",
    ),
    "lengths implied by pattern": (A_OR_B, A_OR_B | {"minLength": 1, "maxLength": 1}, "limit-tightened " * 2),
    "enum implied by pattern": (A_OR_B, A_OR_B | {"enum": ["a", "b"]}, "enum-narrowed"),
    "pattern for newly allowed strings": (
        INTEGER,
        INT_OR_STRING_SCHEMA | {"pattern": "%$"},
        "type-changed pattern-changed",
    ),
    "bound for newly allowed numbers": (
        STRING,
        INT_OR_STRING_SCHEMA | {"minimum": 1},
        "type-changed limit-tightened",
    ),
    "wider format": (STRING | {"format": "uuid4"}, STRING | {"format": "uuid"}, "format-changed"),
    "password format added": (STRING, STRING | {"format": "password"}, "format-changed"),
    "int32 for enum": (INTEGER | {"enum": [1]}, INTEGER | {"enum": [1], "format": "int32"}, "format-changed"),
    "embedded resource name made explicit": (
        EMBEDDED_RESOURCE,
        EMBEDDED_RESOURCE | build_object(metadata=build_object(name=STRING)),
        "",
    ),
    "transition rule loosened": (
        OBJECT_AB | build_rules("has(self.a) == has(oldSelf.a)"),
        OBJECT_AB | build_rules("!has(oldSelf.a) || has(self.a)"),
        "rule-added rule-removed",
    ),
}

# name: (old, new, code)
RISKY_CHANGES = {
    "rule implied by arithmetic": (
        INTEGER | build_rules("self % 4 == 0"),
        INTEGER | build_rules("self % 2 == 0"),
        "rule-changed",
    ),
    "pattern with word boundary": (STRING | {"pattern": "^a$"}, STRING | {"pattern": r"^a\b"}, "pattern-changed"),
    "object made atomic": (OBJECT_AB, OBJECT_AB | {X_MAP_TYPE: "atomic"}, "map-type-changed"),
    "map list made atomic": (build_keyed_array("a"), build_keyed_array(), "list-type-changed"),
    "list map key added": (build_keyed_array("a"), build_keyed_array("a", "b"), "list-type-changed"),
    "int64 to int32": (INTEGER | {"format": "int64"}, INTEGER | {"format": "int32"}, "format-changed"),
    "float format added": (NUMBER, NUMBER | {"format": "float"}, "format-changed"),
    "type changed under rule": (INTEGER | build_rules("self > 1"), NUMBER | build_rules("self > 1"), "type-changed"),
}

# name: (old, new, code, spec.x of the counterexample)
BREAKING_CHANGES = {
    "field removed": (OBJECT_ABC, OBJECT_AB, "field-removed", {"c": "example"}),
    "field made required": (OBJECT_AB, OBJECT_AB | {"required": ["a"]}, "required-added", {}),
    "new required field": (OBJECT_AB, OBJECT_ABC | {"required": ["c"]}, "required-added", {}),
    "type changed": (STRING, INTEGER, "type-changed", "example"),
    "number to integer": (NUMBER, INTEGER, "type-changed", 1.5),
    "int-or-string to string": (INT_OR_STRING_SCHEMA, STRING, "type-changed", 1),
    "type for unknown field": (
        OBJECT_AB | PRESERVE_UNKNOWN,
        OBJECT_ABC | PRESERVE_UNKNOWN,
        "type-changed",
        {"c": 1},
    ),
    "unknown fields dropped": (OBJECT_AB | PRESERVE_UNKNOWN, OBJECT_AB, "unknown-fields-dropped", {"key1": {}}),
    "map value limit tightened": (
        build_bounded_map(STRING),
        build_bounded_map(SHORT_STRING),
        "limit-tightened",
        {"key1": "a" * 10},
    ),
    "object made embedded resource": (
        {"type": "object"} | PRESERVE_UNKNOWN,
        {"type": "object"} | PRESERVE_UNKNOWN | EMBEDDED,
        "embedded-resource-changed",
        {},
    ),
    "no longer nullable": (STRING | {"nullable": True}, STRING, "nullable-changed", None),
    "null no longer defaulted": (
        STRING | {"default": "a"},
        STRING | {"default": "a", "nullable": True},
        "nullable-changed",
        None,
    ),
    "default added": (STRING, STRING | {"default": "a"}, "default-changed", FIELD_OMITTED),
    "default changed": (INTEGER | {"default": 1}, INTEGER | {"default": 2}, "default-changed", FIELD_OMITTED),
    "default removed": (BOOLEAN | {"default": False}, BOOLEAN, "default-changed", FIELD_OMITTED),
    "default beyond maxProperties": (
        OBJECT_AB | {"maxProperties": 2},
        build_object(**OBJECT_AB["properties"], c=STRING | {"default": "z"}) | {"maxProperties": 2},
        "field-added",
        {"a": "example", "b": 1},
    ),
    "default below allOf": (
        OBJECT_AB | AT_MOST_ONE_PROPERTY,
        OBJECT_WITH_DEFAULT | AT_MOST_ONE_PROPERTY,
        "field-added",
        {"a": "example"},
    ),
    "default below oneOf": (
        OBJECT_AB | {"oneOf": [{"maxProperties": 1}, {"minProperties": 3}]},
        OBJECT_WITH_DEFAULT | {"oneOf": [{"maxProperties": 1}, {"minProperties": 3}]},
        "field-added",
        {"a": "example"},
    ),
    "default below junctor of list": (
        build_bounded_array(OBJECT_AB) | {"allOf": [{"items": {"maxProperties": 0}}]},
        build_bounded_array(OBJECT_WITH_DEFAULT) | {"allOf": [{"items": {"maxProperties": 0}}]},
        "field-added",
        [{}],
    ),
    "default below one junctor while another is removed": (
        OBJECT_AB | AT_MOST_ONE_PROPERTY | build_one_of("a"),
        OBJECT_WITH_DEFAULT | AT_MOST_ONE_PROPERTY,
        "field-added",
        {"a": "example"},
    ),
    "default below enum of objects": (
        OBJECT_AB | {"enum": [{}]},
        OBJECT_WITH_DEFAULT | {"enum": [{}]},
        "field-added",
        {},
    ),
    "default for existing field below enum of objects": (
        OBJECT_AB | {"enum": [{"a": "y", "b": 1}, {"a": "x"}]},
        build_object(a=SHORT_STRING, b=INTEGER | {"default": 1}) | {"enum": [{"a": "y", "b": 1}, {"a": "x"}]},
        "default-changed",
        {"a": "x"},
    ),
    "default below enum in junctor": (
        OBJECT_AB | {"anyOf": [{"enum": [{}]}]},
        OBJECT_WITH_DEFAULT | {"anyOf": [{"enum": [{}]}]},
        "field-added",
        {},
    ),
    "default below rule that compares objects": (
        build_object("p", "q", p=OBJECT_AB, q=OBJECT_AB) | EQUAL_FIELDS,
        build_object("p", "q", p=OBJECT_AB, q=OBJECT_WITH_DEFAULT) | EQUAL_FIELDS,
        "field-added",
        {"p": {}, "q": {}},
    ),
    "ancestor's default that sets new field below junctor": (
        build_object(p=OBJECT_AB | {"default": {}}) | P_IS_EMPTY,
        build_object(p=OBJECT_ABC | {"default": {"c": "z"}}) | P_IS_EMPTY,
        "default-changed",
        {},
    ),
    "a null below not": (
        OBJECT_AB | {"not": {"minProperties": 1}},
        NULLABLE_A | {"not": {"minProperties": 1}},
        "nullable-changed",
        {"a": None},
    ),
    "a null below an immutable object": (
        OBJECT_AB | IMMUTABLE,
        NULLABLE_A | IMMUTABLE,
        "nullable-changed",
        {"a": None},
    ),
    "enum value removed": (STRING | {"enum": ["a", "b"]}, STRING | {"enum": ["a"]}, "enum-narrowed", "b"),
    "enum added": (STRING, STRING | {"enum": ["a"]}, "enum-narrowed", "example"),
    "lower maximum": (INTEGER | {"maximum": 900}, INTEGER | {"maximum": 500}, "limit-tightened", 501),
    "exclusive minimum": (
        NUMBER | {"minimum": 0.5},
        NUMBER | {"minimum": 0.5, "exclusiveMinimum": True},
        "limit-tightened",
        0.5,
    ),
    "multipleOf increased": (INTEGER | {"multipleOf": 2}, INTEGER | {"multipleOf": 4}, "limit-tightened", 2),
    "minLength added": (STRING, STRING | {"minLength": 1}, "limit-tightened", ""),
    "maxLength added with pattern": (
        STRING | {"pattern": "^x+$"},
        SHORT_STRING | {"pattern": "^x+$"},
        "limit-tightened",
        "x" * 10,
    ),
    "maxItems lowered": (
        build_bounded_array(INTEGER),
        build_bounded_array(INTEGER, maxItems=2),
        "limit-tightened",
        [1, 2, 3],
    ),
    "minItems added": (
        build_bounded_array(INTEGER),
        build_bounded_array(INTEGER, minItems=1),
        "limit-tightened",
        [],
    ),
    "maxProperties lowered": (
        build_bounded_map(INTEGER),
        build_bounded_map(INTEGER) | {"maxProperties": 1},
        "limit-tightened",
        {"key1": 1, "key2": 1},
    ),
    "narrower pattern": (STRING | {"pattern": "^[a-f]+$"}, STRING | {"pattern": "^[a-e]+$"}, "pattern-changed", "f"),
    "format added": (STRING, STRING | {"format": "date-time"}, "format-changed", "example"),
    "list made set": (
        build_bounded_array(INTEGER),
        build_bounded_array(INTEGER) | {X_LIST_TYPE: "set"},
        "list-type-changed",
        [1, 1],
    ),
    "list map key removed": (
        build_keyed_array("a", "b"),
        build_keyed_array("a"),
        "list-type-changed",
        [{"a": "example", "b": 1}, {"a": "example", "b": 2}],
    ),
    "oneOf added": (OBJECT_AB, OBJECT_AB | build_one_of("a", "b"), "junctor-changed", {}),
    "anyOf to oneOf": (
        OBJECT_AB | {"anyOf": build_one_of("a", "b")["oneOf"]},
        OBJECT_AB | {"anyOf": build_one_of("a", "b")["oneOf"]} | build_one_of("a", "b"),
        "junctor-changed",
        {"a": "example", "b": 1},
    ),
    "rule added": (OBJECT_AB, OBJECT_AB | build_rules("!has(self.b) || self.b != 77"), "rule-added", {"b": 77}),
    "rule tightened": (INTEGER | build_rules("self > 3"), INTEGER | build_rules("self > 4"), "rule-changed", 4),
    "rule that reads optional field": (OBJECT_AB, OBJECT_AB | build_rules("self.a != 'x'"), "rule-added", {}),
    "rule violated by new default": (
        OBJECT_AB,
        build_object(**OBJECT_AB["properties"], c=SHORT_STRING | {"default": "z"})
        | build_rules("!(has(self.b) && has(self.c))"),
        "rule-added",
        {"b": 1},
    ),
    "rule that needs key of new map with default": (
        {"type": "object"},
        {"type": "object", "additionalProperties": SHORT_STRING | {"default": "z"}} | build_rules("self.a == 'z'"),
        "rule-added",
        {},
    ),
    "rule on duplicates": (
        build_bounded_array(INTEGER | {"enum": [1]}),
        build_bounded_array(INTEGER | {"enum": [1]}) | build_rules("self.all(a, self.exists_one(b, a == b))"),
        "rule-added",
        [1, 1],
    ),
    "field named *": (
        build_object(**{"*": STRING}),
        build_object(**{"*": SHORT_STRING}),
        "limit-tightened",
        {"*": "a" * 10},
    ),
    "map's key that looks escaped": (
        build_bounded_map(INTEGER) | build_rules("'a-b' in self && self['a-b'] == 1 && size(self) == 1"),
        build_bounded_map(INTEGER) | build_rules("'a-b' in self && self.a__dash__b == 1 && size(self) == 1"),
        "rule-changed",
        {"a-b": 1},
    ),
    "null satisfies required in not": (
        OBJECT_AB | {"not": {"required": ["a"]}},
        build_object(a=SHORT_STRING | NULLABLE, b=INTEGER) | {"not": {"required": ["a"]}},
        "nullable-changed",
        {"a": None},
    ),
    "null counts toward maxProperties": (
        OBJECT_AB | {"maxProperties": 0},
        build_object(a=SHORT_STRING | NULLABLE, b=INTEGER) | {"maxProperties": 0},
        "nullable-changed",
        {"a": None},
    ),
    "null in map that rule reads": (
        {"type": "object", "additionalProperties": SHORT_STRING} | NO_EMPTY_VALUE,
        {"type": "object", "additionalProperties": SHORT_STRING | NULLABLE} | NO_EMPTY_VALUE,
        "nullable-changed",
        {"key1": None},
    ),
    "default invalidated by nested defaults": (
        OBJECT_AB,
        build_object(
            **OBJECT_AB["properties"], c=build_object(d=INTEGER | {"default": 1}) | {"default": {}, "maxProperties": 0}
        ),
        "field-added",
        {},
    ),
    "enum narrower than pattern": (A_OR_B, A_OR_B | {"enum": ["a"]}, "enum-narrowed", "b"),
    "enum where null was allowed": (A_OR_B | NULLABLE, A_OR_B | NULLABLE | {"enum": ["a", "b"]}, "enum-narrowed", None),
    "pattern in branch": (
        STRING | {"allOf": [{"pattern": "^[a-f]+$"}]},
        STRING | {"allOf": [{"pattern": "^[a-e]+$"}]},
        "junctor-changed",
        "f",
    ),
    "maxLength added to base64 string": (
        STRING | {"format": "byte"},
        STRING | {"format": "byte", "maxLength": 18},
        "limit-tightened",
        "a" * 20,
    ),
    "comprehension under different condition": (
        build_object("refs", on=BOOLEAN, **REFS["properties"])
        | build_rules("has(self.on) ? self.refs.all(r, r.kind == 'a') : true"),
        build_object("refs", on=BOOLEAN, **REFS["properties"])
        | build_rules("!has(self.on) ? self.refs.all(r, r.kind == 'a') : true"),
        "rule-changed",
        {"refs": [{"kind": "aa"}]},
    ),
    "at most one to exactly one": (
        OBJECT_AB | build_rules("[has(self.a), has(self.b)].filter(x, x == true).size() <= 1"),
        OBJECT_AB | ONE_OF_AB,
        "rule-changed",
        {},
    ),
    "IP family restricted": (
        STRING | build_rules("isCIDR(self) && size(self) < 99"),
        STRING | build_rules("isCIDR(self) && cidr(self).ip().family() == 4"),
        "rule-added",
        "2001:db8::/32",
    ),
    "embedded resource name limited": (
        EMBEDDED_RESOURCE,
        EMBEDDED_RESOURCE | build_object(metadata=build_object(name=SHORT_STRING)),
        "limit-tightened",
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a" * 10}},
    ),
    "field made immutable": (SHORT_STRING, SHORT_STRING | build_rules("self == oldSelf"), "rule-added", UPDATE_ONLY),
}


def build_status_crd(root, **subresources):
    crd = make_crd(schema=root)
    crd["spec"]["versions"][0]["subresources"] = {"status": {}, **subresources}
    return crd


COUNTER_ROOT = build_object(spec=build_object(n=INTEGER), status=build_object(n=INTEGER))
BOUNDED_INTEGER = INTEGER | {"minimum": 0, "maximum": 9}
SCALE_SUBRESOURCE = {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"}

# name: (old CRD, new CRD, (code, path, "example" or the subresource that its update writes to))
BREAKING_ROOT_CHANGES = {
    "status field removed": (
        build_status_crd(COUNTER_ROOT),
        build_status_crd(build_object(spec=build_object(n=INTEGER), status=build_object())),
        ("field-removed", "status.n", "status"),
    ),
    "transition rule in status": (
        build_status_crd(COUNTER_ROOT),
        build_status_crd(
            build_object(spec=build_object(n=INTEGER), status=build_object(n=INTEGER | build_rules("self >= oldSelf")))
        ),
        ("rule-added", "status.n", "status"),
    ),
    "root rule on status": (
        build_status_crd(COUNTER_ROOT),
        build_status_crd(COUNTER_ROOT | build_rules("!has(self.status) || !has(self.status.n)")),
        ("rule-added", "", "status"),
    ),
    "/scale for spec that may be negative": (
        build_status_crd(build_object(spec=build_object(n=INTEGER), status=build_object(n=BOUNDED_INTEGER))),
        build_status_crd(
            build_object(spec=build_object(n=INTEGER), status=build_object(n=BOUNDED_INTEGER)), scale=SCALE_SUBRESOURCE
        ),
        ("limit-tightened", "spec.n", "example"),
    ),
    "/scale for status that may be negative": (
        build_status_crd(build_object(spec=build_object(n=BOUNDED_INTEGER), status=build_object(n=INTEGER))),
        build_status_crd(
            build_object(spec=build_object(n=BOUNDED_INTEGER), status=build_object(n=INTEGER)), scale=SCALE_SUBRESOURCE
        ),
        ("limit-tightened", "status.n", "status"),
    ),
    "enum that lacks kind": (
        build_status_crd(build_object(kind=STRING)),
        build_status_crd(build_object(kind=STRING | {"enum": ["Other"]})),
        ("enum-narrowed", "kind", "example"),
    ),
    "unknown fields at root": (
        build_status_crd(COUNTER_ROOT | PRESERVE_UNKNOWN),
        build_status_crd(COUNTER_ROOT),
        ("unknown-fields-dropped", "", "example"),
    ),
}
