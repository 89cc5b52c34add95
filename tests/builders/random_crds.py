"""Generates seeded CRDs that are valid or nearly valid, because many errors in one would mask an incorrect check."""

from copy import deepcopy

from aggregator.schema.keywords import (
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_MAP_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
)
from tests.builders.admission import POD, build_field_crd, build_root_crd
from tests.tables.admission import INT_OR_STRING_BRANCHES, STATUS_SUBRESOURCE

NAMES = ["a", "b", "name", "kind", "metadata", "apiVersion", "labels", "items"]
SCALARS = ["", "a", "ab", "a/b", "a/b/c", "é", "2020-02-30", 0, 1, 2, -1, 6, 1 << 40, 0.5, 1.5, -2.5, True, False]
FORMATS = {
    "bsonobjectid": ["507f1f77bcf86cd799439011"],
    "byte": ["YQ==", "YWJj", "YWI="],
    "cidr": ["10.0.0.0/8", "fd00::/64", "10.0.0.1/32"],
    "date": ["2020-02-29", "0000-01-01"],
    "date-time": ["2020-02-29T23:59:59Z", "2021-01-01t00:00:00.5+01:00"],
    "duration": ["1h30m", "0", "2 days", "1.5s", "3wk"],
    "hexcolor": ["#fa0", "ffAA00"],
    "hostname": ["example.com", "a-b.io", "localhost", "a-b"],
    "ipv4": ["10.0.0.1", "255.01.1.1"],
    "ipv6": ["::1", "fd00::10:0:1", "::ffff:1.2.3.4"],
    "k8s-long-name": ["a.b-c"],
    "k8s-short-name": ["0a-b"],
    "mac": ["00:1a:2B:3c:4d:5e", "0000.5e00.5301"],
    "uri": ["https://example.com:80/a", "/a", "urn:a"],
    "uuid": ["123e4567-e89b-42d3-a456-426614174000"],
    "uuid4": ["123e4567-e89b-42d3-a456-426614174000"],
    "rgbcolor": ["rgb(1, 20,255)"],
    "ssn": ["111-11-1111"],
    "unheard-of": ["a"],
}
_PATTERN_TOKENS = r"a . ( ) (?: (?i) (?P<n> (?<m> (?= [ ] [^ - [:alpha:] * + ? {2} {1001} {2,1} | ^ $ \ \d \C \Q \E"
_PATTERN_TOKENS += r" \pL \p{Greek} \p{Foo} \1 \0 \x41 \u0041 \z \Z \b \/ \_ \e é"

_CONSTRAINTS = {
    "enum": [["a"], [1, 2], [1.5, True], [{}, [], None], [{"a": 1}, [1]]],
    "format": ["date", "int32", "other"],
    "pattern": ["^a", "b$"],
    "required": [["a"], ["name"], ["a", "b"]],
    "multipleOf": [2, 0.5, 1.5, 0],
    "exclusiveMinimum": [True],
    "exclusiveMaximum": [True],
    **dict.fromkeys(("minimum", "maximum"), (0, 1, 1.5, -2.5)),
    **{f"{bound}{suffix}": [0, 1, 2] for bound in ("min", "max") for suffix in ("Length", "Items", "Properties")},
}
_MUTATIONS = {
    "type": ["object", "array", "string", "integer", None, "null"],
    "description": ["d", ""],
    "example": [1],
    "externalDocs": [{"url": "https://example.com"}],
    "nullable": [True, False],
    "uniqueItems": [True, False],
    "items": [None, {}, {"type": "string"}, [{"type": "string"}], []],
    "properties": [None, {}, {"a": {}}, {"name": {"type": "string"}}],
    "additionalProperties": [True, False, None, {}, {"type": "string"}],
    "anyOf": [INT_OR_STRING_BRANCHES, [], [{}]],
    "allOf": [[{"anyOf": INT_OR_STRING_BRANCHES}], [{"anyOf": INT_OR_STRING_BRANCHES, "minimum": 1}]],
    "$ref": ["", "#/a"],
    "definitions": [{}],
    "required": [[]],
    "enum": [[]],
    "default": [{}, [], "a", 1, None],
    X_PRESERVE_UNKNOWN_FIELDS: [True, True, False],
    X_EMBEDDED_RESOURCE: [True, True, False],
    X_INT_OR_STRING: [True, True, False],
    X_LIST_TYPE: ["atomic", "set", "map", ""],
    X_LIST_MAP_KEYS: [["a"], ["name"], []],
    X_MAP_TYPE: ["atomic", "granular"],
    X_VALIDATIONS: [
        [{"rule": "true"}],
        [{"rule": "has(dyn(oldSelf).a)"}],
        [{"rule": "self == oldSelf"}],
        [{"rule": "self.size() < 2", "messageExpression": "string(self)"}],
        [{"rule": "self.all(x, self.exists_one(y, x == y))"}],
        *([{"rule": "true", "fieldPath": path}] for path in (".a", "['a']", ".a[0]", "a", ".metadata", ".", ".a.b")),
    ],
}


def generate_structural_crd(random):
    """Return a CRD with a structural schema in which one or two random nodes are mutated."""
    nodes = []
    schema = _generate_schema(random, nodes, 3, "object", default_probability=0.05)
    for _ in range(random.choice((1, 1, 2))):
        keyword = random.choice(list(_MUTATIONS))
        random.choice(nodes)[keyword] = deepcopy(random.choice(_MUTATIONS[keyword]))
    for node in nodes:
        _avoid_api_server_crash(node)
    return (
        build_root_crd(schema, **random.choice(({}, {}, STATUS_SUBRESOURCE)))
        if random.random() < 0.4
        else build_field_crd(schema)
    )


def generate_rule_crd(random):
    """Return a CRD with one or two rules, which may be ill-typed, over the cost limit or violated by a default."""
    nodes = []
    schema = _generate_schema(random, nodes, 3, default_probability=0.1)
    for node in random.choices([node for node in nodes if "type" in node or X_INT_OR_STRING in node] or nodes, k=2):
        node[X_VALIDATIONS] = deepcopy(random.choice(_MUTATIONS[X_VALIDATIONS]))
        _avoid_api_server_crash(node)
    return build_field_crd(schema)


def _avoid_api_server_crash(node):
    """Shorten a fieldPath below a boolean `additionalProperties`, which makes the API server drop the connection."""
    if type(node.get("additionalProperties")) is bool and node.get(X_VALIDATIONS, [{}])[0].get("fieldPath") == ".a.b":
        node[X_VALIDATIONS][0]["fieldPath"] = ".a"


def generate_default_crd(random):
    schema = _generate_schema(random, [], 2, default_probability=0.1)
    return build_field_crd(schema | {"default": _generate_value(random, schema)})


def generate_format_crd(random):
    format_name = random.choice(list(FORMATS))
    text = random.choice(FORMATS[format_name])
    index = random.randrange(len(text) + 1)
    text = text[:index] + random.choice(["", "", *"019aZ-.:/ ="]) + text[index + random.randrange(2) :]
    return build_field_crd({"type": "string", "format": format_name, "default": text})


def generate_pattern_crd(random):
    return build_field_crd(
        {"type": "string", "pattern": "".join(random.choices(_PATTERN_TOKENS.split(), k=random.randint(1, 4)))}
    )


def _generate_schema(random, nodes, depth, kind=None, *, default_probability):
    def generate_child(kind=None):
        return _generate_schema(random, nodes, depth - 1, kind, default_probability=default_probability)

    containers = ["object", "object", "array", "map", "keyed", "resource"] * bool(depth)
    kind = kind or random.choice(["string", "integer", "number", "boolean", "any", "either", *containers])
    if kind in ("object", "resource"):
        reserved_field_types = {"kind": "string", "apiVersion": "string", "metadata": "object"}
        names = random.sample(NAMES, random.randint(1, 2)) if depth > 0 else []
        node = {
            "type": "object",
            "properties": {name: generate_child(reserved_field_types.get(name)) for name in names},
        }
        node |= {X_EMBEDDED_RESOURCE: True} if kind == "resource" else {}
        node |= {X_PRESERVE_UNKNOWN_FIELDS: True} if random.random() < 0.15 else {}
    elif kind == "keyed":
        items = generate_child("object") | {"required": ["name"]}
        items["properties"]["name"] = generate_child("string")
        nodes.append(items)
        node = {"type": "array", "items": items, X_LIST_TYPE: "map", X_LIST_MAP_KEYS: ["name"]}
    elif kind == "array":
        node = {"type": "array", "items": generate_child()}
    elif kind == "map":
        node = {
            "type": "object",
            "additionalProperties": random.choice((True, False, generate_child(), generate_child(), generate_child())),
        }
    else:
        node = {"any": {X_PRESERVE_UNKNOWN_FIELDS: True}, "either": {X_INT_OR_STRING: True}}.get(kind, {"type": kind})
    node |= _generate_constraints(random, nodes, 2) | ({"nullable": True} if random.random() < 0.05 else {})
    if random.random() < default_probability:
        node["default"] = _generate_value(random, node)
    nodes.append(node)
    return node


def _generate_constraints(random, nodes, depth):
    constraints = {
        key: random.choice(_CONSTRAINTS[key]) for key in random.sample(list(_CONSTRAINTS), random.choice((0, 0, 1, 2)))
    }
    if depth and random.random() < 0.2:
        branches = [_generate_constraints(random, nodes, depth - 1) for _ in range(2)]
        if random.random() < 0.4:
            nested_constraints = _generate_constraints(random, nodes, 0)
            branches[0] |= random.choice(
                ({"items": nested_constraints}, {"properties": {random.choice(NAMES): nested_constraints}})
            )
        nodes += branches
        junctor = random.choice(("allOf", "anyOf", "oneOf", "not"))
        constraints[junctor] = branches[0] if junctor == "not" else branches
    return constraints


def _generate_value(random, node):
    """Return a random value that usually has the type of `node`."""
    node = node if isinstance(node, dict) else {}
    kind = node.get("type") if random.random() < 0.93 else None
    if kind == "array":
        return [_generate_value(random, node["items"]) for _ in range(random.randrange(3))]
    if kind == "object":
        fields = node.get("properties", {})
        names = [name for name in NAMES if random.random() < (0.7 if name in fields else 0.04)]
        members = {name: _generate_value(random, fields.get(name, node.get("additionalProperties"))) for name in names}
        return POD | members if X_EMBEDDED_RESOURCE in node else members
    types = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}.get(kind)
    candidates = [*SCALARS, None, {}, [], {"a": 1}, [1], [{"a": 1}]]
    return deepcopy(random.choice([value for value in candidates if not types or type(value) in types]))
