"""CEL expressions whose results on kube-apiserver are recorded in cel_results.json, and the value of their `self`."""

from pathlib import Path

from tests.builders.schemas import INTEGER, STRING, build_list, build_map, build_object

_PAIRS = build_list(build_object(name=STRING, value=INTEGER) | {"required": ["name"]}, "map", "name")
_REFERENCE = build_object(name=STRING, namespace=STRING) | {"required": ["name", "namespace"]}
_REFERENCES = build_list(_REFERENCE, "map", "name", "namespace")
_FIELDS = {
    "text": (STRING, "Hello wörld"),
    "long": (STRING, "a" * 64),
    "count": (INTEGER, 3),
    "whole": (INTEGER, 1.0),
    "ratio": ({"type": "number"}, 2),
    "port": ({"x-kubernetes-int-or-string": True}, "80%"),
    "data": (STRING | {"format": "byte"}, "aGk="),
    "blob": (STRING | {"format": "byte"}, "aGk+"),
    "wait": (STRING | {"format": "duration"}, "1h30m"),
    "days": (STRING | {"format": "duration"}, "2 days"),
    "when": (STRING | {"format": "date-time"}, "2024-03-10T12:34:56.789000001Z"),
    "lower": (STRING | {"format": "date-time"}, "2024-03-10t12:34:56z"),
    "day": (STRING | {"format": "date"}, "2024-02-29"),
    "words": (build_list(STRING), ["a", "b"]),
    "empty": (build_list(STRING), []),
    "bare": (build_object(a=INTEGER), {}),
    "numbers": (build_list(INTEGER), [3, 1, 2]),
    "set": (build_list(INTEGER, "set"), [2, 1]),
    "pairs": (_PAIRS, [{"name": "a", "value": 1}, {"name": "b", "value": 2}]),
    "labels": (build_map(STRING), {"app": "web"}),
    "holes": (build_list(STRING | {"nullable": True}), ["a", None]),
    "blanks": (build_map(INTEGER | {"nullable": True}), {"a": None, "b-c": 1}),
    "ports": (build_list({"x-kubernetes-int-or-string": True}), [80, "http"]),
    "sets": (build_map(build_list(STRING, "set")), {"a": ["x", "y"], "b": ["y", "x"]}),
    "waits": (build_list(STRING | {"format": "duration"}, "set"), ["1m", "30s"]),
    "zoned": (STRING | {"format": "date-time"}, "2024-03-10T23:30:00-02:00"),
    "ancient": (STRING | {"format": "date-time"}, "0000-02-29T23:00:00+01:00"),
    "offside": (STRING | {"format": "date-time"}, "2024-03-10T12:34:56.5+25:00"),
    "blobs": (build_list(STRING | {"format": "byte"}), ["aGk+"]),
    "gaps": (build_list(build_object(a=INTEGER) | {"nullable": True}), [None, {"a": 1}]),
    "refs": (_REFERENCES, [{"name": "a", "namespace": "x"}, {"name": "a", "namespace": "y"}]),
    "nothing": (STRING | {"nullable": True}, None),
    **{name: (STRING, name) for name in ("a-b", "a.b", "a/b", "a__b", "namespace")},
}
SPEC_SCHEMA = build_object(missing=STRING, **{"if": STRING}, **{name: node for name, (node, _) in _FIELDS.items()})
SPEC_VALUE = {name: value for name, (_, value) in _FIELDS.items()}

EVALUATED_EXPRESSIONS = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()[1:]
COMPILED_EXPRESSIONS = [
    "self.count == 1.0", "self.count < 1.0", "self.nope", "nope", "nope()", "self.text.size", "self.count",
    "[1, 'a'] == []", "{1: 1, 2: 'a'} == {}", "[self.port, 1] == []", "[[], [1]] == []", "[null, self] == []",
    "self.text == null", "self.wait == null", "self.numbers == null", "self == null", "self.pairs[0] == self",
    "self.text.matches('(')", "self.text.find('(') == ''", "duration('x') > self.wait", "int('x') == 1",
    "timestamp('x') > self.when", "'%d'.format(['a']) == ''", "'%s'.format([]) == ''", "'a'.format([1]) == ''",
    "self.numbers.sort() == []", "self.numbers.first().hasValue()", "quantity('1').sign() == 1", "has(self)",
    "self.count.all(x, true)", "self.numbers.all(x, x)", "self.numbers.all(1, true)", "self.text && true",
    "(true ? 1 : 'a') == 1", "(true ? self.port : 'a') == 1", "self.labels[1] == ''", "'text' in self",
    "size(self) == 1", "self['text'] == ''", "self.?count == 1", "self.?nope.hasValue()", "self.`a-b` == ''",
    "self.pairs.isSorted()", "self.words.sum() == ''", "math.abs(1) == 1", "cel.bind(a, 1, a == 1)", "1 +",
    "self.text.reverse() == ''", "self.port", "-self.wait < self.wait", "[].all(x, x.a)", "A{} == 1",
    "self.numbers.map(x, [x])[0][0] == 1", "type(self.count) == string", "self.labels.all(k, k, true)",
    "optional.none().orValue(1) == 1", "{}.a == 1", "self.numbers.existsOne(n, n == 1)", "[].min() == 1",
]  # fmt: skip
"""Candidate rules for a new CRD. Only whether they compile is recorded."""
