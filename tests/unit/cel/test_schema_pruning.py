"""Compiling a rule against a schema pruned to its referenced fields does not change its results."""

from random import Random

from aggregator.cel.schema_pruning import prune_unreferenced_fields
from aggregator.validation.rules import node_rules
from aggregator.validation.rules.node_rules import NodeRules
from tests.builders.schemas import INTEGER, STRING, add_rules, build_list, build_object

NESTED_SCHEMA = build_object(n=INTEGER, tags=build_list(STRING, "set"), **{"a-b": STRING, "namespace": STRING}) | {
    "nullable": True
}
ROOT_SCHEMA = build_object(
    a=NESTED_SCHEMA, b=NESTED_SCHEMA, items=build_list(NESTED_SCHEMA), kind=STRING, metadata=build_object(name=STRING)
)
FIELD_SELECTORS = (
    "",
    ".a",
    ".b",
    ".a.n",
    ".b.n",
    ".a.tags",
    ".b.tags",
    ".a.a__dash__b",
    ".a.__namespace__",
    ".items[0].n",
    ".nope",
    ".?a",
    ".?a.n",
    ".kind",
    ".metadata.name",
)
RULE_TEMPLATES = (
    "has({0})",
    "{0} == {1}",
    "has({0}) && {0} != {1}",
    "[{0}].all(self, self == self)",
    "type({0}) == type({1})",
    "[{0}].exists(x, has(x.n))",
    "size({0}) > 1",
)


def test_pruning_keeps_only_referenced_fields():
    properties = prune_unreferenced_fields(ROOT_SCHEMA, "has(self.a) && oldSelf.b.n > 0 // self.items")["properties"]
    assert list(properties) == ["a", "b", "kind", "metadata"]
    assert properties["a"]["properties"] == {}
    assert properties["b"]["properties"] == {"n": INTEGER}
    assert prune_unreferenced_fields(ROOT_SCHEMA, "self.a == self.b")["properties"]["a"] == NESTED_SCHEMA


def test_leading_dot_resolves_to_same_variable():
    rules = NodeRules(add_rules(ROOT_SCHEMA, ".self.a.n > 5"), is_resource=False)
    actual = [rules.evaluate({"a": {"n": n}}, None, is_metered=False).results[0].evaluation.value for n in (5, 6)]
    assert actual == [False, True]


def test_shared_compilation_does_not_change_results(monkeypatch):
    def generate_nested_value():
        fields = {"n": rng.randrange(2), "tags": rng.sample("xy", 2), "a-b": "x", "namespace": "x"}
        return rng.choice([None, fields, fields, {"n": 1}])

    def generate_root_value():
        return {
            "a": generate_nested_value(),
            "b": generate_nested_value(),
            "items": [generate_nested_value()],
            "kind": "x",
            "metadata": {"name": "x"},
        }

    def evaluate_rule(max_shared_bytes):
        monkeypatch.setattr(node_rules, "_MAX_SHARED_RULE_BYTES", max_shared_bytes)
        return NodeRules(node, is_resource=is_resource).evaluate(new, old, is_metered=is_metered)

    rng, observed_values = Random(0), set()
    for _ in range(600):
        operands = [rng.choice(["self", "oldSelf"]) + rng.choice(FIELD_SELECTORS) for _ in range(2)]
        node, new, old = (
            add_rules(ROOT_SCHEMA, rng.choice(RULE_TEMPLATES).format(*operands)),
            generate_root_value(),
            generate_root_value(),
        )
        is_resource, is_metered = rng.random() < 0.5, rng.random() < 0.5
        expected = evaluate_rule(0)
        assert evaluate_rule(10_000) == expected, (node["x-kubernetes-validations"], new, old)
        observed_values.add(expected.results[0].evaluation.value)
    assert observed_values == {True, False, None}
