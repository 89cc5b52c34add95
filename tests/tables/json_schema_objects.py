"""Objects on which a JSON Schema can easily disagree with kube-apiserver."""

from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schemas import (
    INT_OR_STRING_SCHEMA,
    INTEGER,
    PRESERVE_UNKNOWN,
    STRING,
    build_array,
    build_record,
    build_string,
)

EMBEDDED = {"type": "object", "x-kubernetes-embedded-resource": True}

POD = {"apiVersion": "v1", "kind": "Pod"}


_ADDRESS = build_record(type=STRING | {"default": "IP"}, value=STRING) | {
    "oneOf": [
        {"properties": {"type": {"enum": ["IP"]}, "value": {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}}},
        {"properties": {"type": {"not": {"enum": ["IP"]}}}},
    ]
}
_ONE_OF = build_record(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}

# (field schema, valid values, invalid values)
_FIELD_CASES = [
    (STRING, ["", None], [1, [], {}]),
    (INTEGER, [1, 1.0, 2**40], [1.5, "1", True]),
    (INTEGER | {"format": "int32"}, [2**31 - 1, 2**31], []),
    (INTEGER | {"minimum": 0, "maximum": 9, "exclusiveMaximum": True}, [0, 8], [-1, 9]),
    ({"type": "number", "multipleOf": 0.5}, [1.5], [1, 1.2]),
    ({"type": "number", "multipleOf": 2.5}, [2, 7.5], [5]),
    ({"type": "number", "minimum": 0.5, "maximum": 2.5, "exclusiveMaximum": True}, [0, 1, 2.25], [0.25, 2]),
    ({"type": "number", "multipleOf": 0.01}, [0.07], [1]),
    (build_record(a=STRING, b=STRING | {"default": "x"}) | {"minProperties": 1}, [{}], []),
    (build_record(a=STRING, b=STRING) | {"minProperties": 1}, [{"a": ""}], [{}]),
    ({"type": "object", "additionalProperties": STRING, "required": ["a"]}, [{"a": ""}], [{}, {"a": None}, {"a": 1}]),
    (PRESERVE_UNKNOWN | {"required": ["a"]}, [1, {"a": 1, "b": 2}], [{}]),
    (STRING | {"minLength": 2, "maxLength": 2}, ["ab", "🔥窯"], ["a", "abc"]),
    (STRING | {"enum": ["a"]}, ["a", None], ["b"]),
    (STRING | {"enum": ["a"], "nullable": True}, ["a"], [None]),
    (STRING | {"pattern": r"^((?i)matte|gloss)\z"}, ["MATTE", "Gloss"], ["matte\n", "mat"]),
    (STRING | {"pattern": r"^\d+$"}, ["12"], ["12\n", "\N{ARABIC-INDIC DIGIT ONE}"]),
    (STRING | {"pattern": r"^[[:alpha:]]\p{Greek}.$"}, ["aλ🔥", "aλ\r"], ["aa!", "aλ\n"]),
    (INT_OR_STRING_SCHEMA, [1, "1", None], [1.5, True, {}]),
    (INT_OR_STRING_SCHEMA | {"pattern": "^[0-9]+%$", "minimum": 1}, [1, "5%"], [0, "5", "5%\n"]),
    (build_record("a", a=STRING), [{"a": ""}], [{}, {"a": None}, {"a": "", "b": 1}, {"a": "", "b": None}]),
    (build_record("a", a=STRING | {"default": "x"}), [{}, {"a": None}], [{"a": 1}]),
    (build_record("a", a=STRING | {"nullable": True}), [{"a": None}], [{}]),
    ({"type": "object"}, [{}], [{"a": 1}]),
    (build_array(STRING) | {"minItems": 1, "maxItems": 2}, [["a"]], [[], ["a"] * 3, [None]]),
    (build_array(STRING | {"nullable": True}), [[None]], [[1]]),
    (build_array(STRING | {"default": "x"}), [[None]], []),
    (build_array(STRING) | {"x-kubernetes-list-type": "set"}, [["a", "b"]], [["a", "a"]]),
    ({"type": "object", "additionalProperties": INTEGER}, [{"a": 1, "b": None}], [{"a": "1"}]),
    ({"type": "object", "additionalProperties": True}, [{"a": 1, "b": [{}]}], [{"a": {"b": 1}}, {"a": [{"b": 1}]}]),
    (PRESERVE_UNKNOWN, [1, None, {"a": {"b": None}}], []),
    (build_record(a=build_record(b=STRING)) | PRESERVE_UNKNOWN, [{"c": {"d": 1}}], [{"a": {"c": 1}}, {"a": 1}]),
    (build_array(build_record(a=build_record())) | PRESERVE_UNKNOWN, [[{"c": 1}]], [[{"a": {"c": 1}}]]),
    (
        EMBEDDED | {"properties": {"spec": build_record(a=STRING)}},
        [POD, POD | {"metadata": {"labels": {"a": "b"}, "creationTimestamp": None}}],
        [{"kind": "Pod"}, POD | {"kind": ""}, POD | {"other": 1}, POD | {"metadata": {"other": 1}}],
    ),
    (EMBEDDED | PRESERVE_UNKNOWN, [POD | {"other": 1}], [{}, POD | {"metadata": {"name": 1}}]),
    (_ONE_OF, [{"a": ""}, {"a": "", "b": None}, None], [{}, {"a": "", "b": ""}, {"a": None}]),
    (
        _ADDRESS,
        [{"value": "192.0.2.1"}, {"type": None, "value": "::1"}, {"type": "Host", "value": "a"}],
        [{"value": "a"}, {"type": "IP", "value": "192.0.2.256"}],
    ),
    (
        build_string("date-time"),
        ["2024-02-29T23:59:59.5+01:00", "2024-01-01T00:00:00Zthen"],
        ["2023-02-29T00:00:00Z", "2024-01-01", "today"],
    ),
    (build_string("date"), ["2000-02-29"], ["1900-02-29", "2024-04-31"]),
    (build_string("byte"), ["YQ==", "YWJj"], ["YQ", "a b", ""]),
    (build_string("duration"), ["1h30m", "0", "3 days", "1.5s"], ["soon", "5", ""]),
    (build_string("ipv4"), ["192.0.2.1", "192.000.2.1", "::ffff:192.0.2.1"], ["192.0.2", "::1", "1:192.0.2.1"]),
    (build_string("ipv6"), ["::", "2001:db8::1", "1:2:3:4:5:6:7:8", "1::192.0.2.1"], ["1::2::3", "192.0.2.1", "1:2"]),
    (build_string("ipv6"), [], ["::192.0.02.1", "00001::"]),
    (build_string("cidr"), ["192.0.2.0/24", "2001:db8::/32", "02001:db8::/32"], ["192.0.2.0", "192.0.2.0/33"]),
    (build_string("uuid"), ["123E4567-e89b-12d3-a456-426614174000"], ["123e4567"]),
    (build_string("uri"), ["https://example.com/a?b", "/a", "urn:a"], ["example.com", ""]),
    (build_string("email"), ["a@example.com", "A <a@example.com>", "a@ example.com"], ["a", "@"]),
    (build_string("hostname"), ["a", "a-", "a-b.example.com"], ["a_b", "-a", "a b"]),
    (build_string("mac"), ["00:00:5e:00:53:01"], ["00:00:5e", "00:00:5e:00:53:01:02", "00:00:5e-00-53-01"]),
    (build_string("hexcolor"), ["#fff"], ["#ffff"]),
    (build_string("k8s-short-name"), ["a-b", "a.b"], []),
    (build_string("unheard-of"), ["a"], []),
]
_OWNER = POD | {"name": "a", "uid": "1"}
_VALID_ROOTS = [
    {"metadata": {"generateName": "a-"}},
    {"metadata": {"name": "a.b", "labels": {"example.com/A_b": ""}, "annotations": {"Example.com/a": "b c"}}},
    {"metadata": {"name": "a", "creationTimestamp": None, "labels": None, "ownerReferences": [_OWNER]}},
    {"spec": None},
    {"status": {}},
    {"status": {"phase": "Unlisted"}},
]
_INVALID_ROOTS = [
    {"metadata": {}},
    {"metadata": {"name": "Upper"}},
    {"metadata": {"name": "a" * 21}},
    {"metadata": {"name": "a", "nmespace": "b"}},
    {"metadata": {"name": "a", "labels": {"a b": "c"}}},
    {"metadata": {"name": "a", "labels": {"a": "b c"}}},
    {"metadata": {"name": "a", "labels": {"a": 1}}},
    {"metadata": {"name": "a", "finalizers": ["a b"]}},
    {"metadata": {"name": "a", "ownerReferences": [POD]}},
    {"apiVersion": "example.com/v2"},
    {"kind": "Other"},
    {"status": {"other": 1}},
    {"other": 1},
]


def build_probe_crd():
    schema = build_spec_root(**{f"f{index}": field for index, (field, _, _) in enumerate(_FIELD_CASES)})
    schema["properties"]["metadata"] = {"type": "object", "properties": {"name": STRING | {"maxLength": 20}}}
    schema["properties"]["status"] = build_record("phase", phase=STRING | {"enum": ["Done"]})
    crd = make_crd("Probe", schema=schema)
    crd["spec"]["versions"][0]["subresources"] = {"status": {}}
    return crd


def build_all_formats_crd():
    names = """bsonobjectid byte cidr creditcard date date-time duration email hexcolor hostname ipv4 ipv6 isbn isbn10
        isbn13 mac rgbcolor ssn uri uuid uuid3 uuid4 uuid5"""
    return make_crd("Format", schema=build_spec_root(**{name: build_string(name) for name in names.split()}))


def generate_probes():
    """Return (manifest, is_valid) pairs for the CRD from `build_probe_crd`."""
    probes = [(root, True) for root in _VALID_ROOTS] + [(root, False) for root in _INVALID_ROOTS]
    for index, (_, valid, invalid) in enumerate(_FIELD_CASES):
        for values, is_valid in ((valid, True), (invalid, False)):
            probes += [({"spec": {f"f{index}": value}}, is_valid) for value in values]
    base = {"apiVersion": "example.com/v1", "kind": "Probe", "metadata": {"name": "probe"}}
    return [(base | root, is_valid) for root, is_valid in probes]
