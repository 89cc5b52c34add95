"""CEL rule errors, compared with a real kube-apiserver."""

import json
import subprocess
import sys

import pytest

from aggregator.cel.compiler import compile_expression
from aggregator.core.manifests.parsing import parse_documents
from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS, X_VALIDATIONS
from aggregator.schema.walker import walk_schema
from aggregator.validation.correlation import NO_OLD_VALUE
from aggregator.validation.rules.evaluator import RuleEvaluator
from tests.builders.schemas import INTEGER, STRING, add_rules, build_list, build_map, build_object
from tests.harness.cel_results import build_crd, fetch_server_results, load_recorded_results
from tests.harness.http import wait_until


class InstalledKind:
    """A schema installed in the API server and in a `RuleEvaluator`.

    The CRD is written directly to etcd, so it can have rules that are valid only when stored or exceed the cost budget.
    """

    def __init__(self, server, name, root):
        self._server, self._name, self._evaluator = server, name, RuleEvaluator(root)
        self._url = f"/apis/example.com/v1/{name}"
        server.store_in_etcd(build_crd(name, root))
        wait_until(lambda: server.request(self._url).status == 200)

    def collect_errors(self, spec, old=NO_OLD_VALUE):
        """Return the errors of `RuleEvaluator` and of the API server. `old` is stored without validation."""
        base_manifest = {"apiVersion": "example.com/v1", "kind": self._name.title(), "metadata": {"name": "one"}}
        if old is NO_OLD_VALUE:
            response = self._server.request(f"{self._url}?dryRun=All", "POST", base_manifest | {"spec": spec})
        else:
            old = base_manifest | {"spec": old}
            stored_manifest = old | {"metadata": {"name": "one", "uid": "1", "generation": 1}}
            self._server.etcdctl("put", f"/registry/example.com/{self._name}/one", stdin=json.dumps(stored_manifest))
            metadata = self._server.request(f"{self._url}/one").json["metadata"]
            response = self._server.request(
                f"{self._url}/one?dryRun=All", "PUT", base_manifest | {"metadata": metadata, "spec": spec}
            )
        assert response.status in (200, 201, 422), response.content
        causes = response.json["details"]["causes"] if response.status == 422 else []
        result = self._evaluator.evaluate(base_manifest | {"spec": spec}, old)
        assert result.unchecked == []
        actual = sorted((error.field, error.reason, error.message) for error in result.errors)
        return actual, sorted((cause["field"], cause["reason"], cause["message"]) for cause in causes)


def test_recorded_results_match_api_server(api_server):
    """If this fails, run `python -m scripts.record_cel_results`."""
    assert load_recorded_results() == fetch_server_results(api_server)


def test_has_on_optional_in_conditional_branch_is_not_bool(api_server):
    conditional = "(self.n > 0 ? has(self.?inner.a) : true)"
    templates = ("{}", "!{}", "{} && self.n > 0", "{} || self.n > 0", "{} == true", "{} != false")
    rules = [
        {"rule": template.format(conditional), "messageExpression": f"'form {template}'"} for template in templates
    ]
    kind = InstalledKind(
        api_server,
        "branches",
        build_object(spec=add_rules(build_object(n=INTEGER, inner=build_object(a=INTEGER)), *rules)),
    )

    for spec in ({"n": 0}, {"n": 1}, {"n": 1, "inner": {}}, {"n": 1, "inner": {"a": 1}}):
        actual, expected = kind.collect_errors(spec)

        assert actual == expected != [], spec


@pytest.fixture(scope="module")
def update_kind(api_server):
    bounded_integer = add_rules(INTEGER, "self < 10")
    item = add_rules(
        build_object(name=STRING, value=add_rules(bounded_integer, "self >= oldSelf")) | {"required": ["name"]},
        "self.value != 7",
    )
    optional_rule = {"rule": "self > oldSelf.orValue(0)", "optionalOldSelf": True, "message": "must grow"}
    spec = build_object(
        small=bounded_integer,
        fixed=add_rules(
            build_object(tags=build_list(STRING, "set"), free={"x-kubernetes-preserve-unknown-fields": True}),
            "self == oldSelf",
        ),
        loose=add_rules(
            build_object(
                a=STRING | {"nullable": True}, b=STRING | {"nullable": True}, free={X_PRESERVE_UNKNOWN_FIELDS: True}
            )
            | {X_PRESERVE_UNKNOWN_FIELDS: True},
            "self == oldSelf",
            "self != oldSelf",
        ),
        growing=add_rules(
            INTEGER,
            *(
                optional_rule | {"messageExpression": f"'was %d'.format([oldSelf.{accessor}])"}
                for accessor in ("orValue(0)", "value()")
            ),
        ),
        keyed=build_list(item, "map", "name"),
        plain=build_list(bounded_integer),
        byName=add_rules(
            build_map(bounded_integer),
            {"rule": "!('x' in self)", "fieldPath": "['x.y']", "reason": "FieldValueForbidden"},
        ),
        port=add_rules({"x-kubernetes-int-or-string": True}, "self < 10"),
        inner=add_rules(
            build_object() | {"x-kubernetes-embedded-resource": True, "x-kubernetes-preserve-unknown-fields": True},
            "self.kind == self.metadata.name",
        ),
        text=add_rules(
            STRING,
            {"rule": "self != 'a'", "reason": "FieldValueDuplicate"},
            {"rule": " self != 'a' ", "reason": "FieldValueRequired"},
            {"rule": "self == 'ok'", "messageExpression": "self", "message": " fallback "},
        ),
    )
    root = add_rules(
        build_object(spec=spec),
        {"rule": "self.spec.?small.orValue(0) != 5", "fieldPath": ".spec.byName.k"},
        "self.spec.?small.orValue(0) != 6 && self.metadata.name == 'one'",
    )
    return InstalledKind(api_server, "updates", root)


def build_keyed_spec(**values):
    return {"keyed": [{"name": name, "value": value} for name, value in values.items()]}


@pytest.mark.parametrize(
    ("spec", "old"),
    [
        ({"small": 5, "growing": 0, "plain": [1, 11], "byName": {"x": 11}, "port": "a", "text": "a"}, NO_OLD_VALUE),
        (
            {"small": 6, "text": " \n ", "inner": {"apiVersion": "v1", "kind": "A"}, "keyed": [{"name": "a"}]},
            NO_OLD_VALUE,
        ),
        ({"text": "a\nb"}, NO_OLD_VALUE),
        ({"text": "a\rb"}, NO_OLD_VALUE),
        ({"text": "é" * 2561}, NO_OLD_VALUE),
        ({"small": 11, "plain": [11], "port": "a", "text": "b"}, {"small": 11, "plain": [11], "port": "a"}),
        (
            {"small": 12, "plain": [11, 1], "byName": {"a": 11, "b": 11}},
            {"small": 11, "plain": [11], "byName": {"a": 11}},
        ),
        ({"growing": 1, "fixed": {"tags": ["a", "b"]}}, {"growing": 1, "fixed": {"tags": ["b", "a"]}}),
        ({"growing": 2, "fixed": {"free": {"a": 1}}}, {"growing": 1, "fixed": {"free": {"a": 2}}}),
        (build_keyed_spec(a=7, b=1, c=11, d=7), build_keyed_spec(c=11, b=2, a=7)),
    ],
)
def test_rule_errors_match_api_server_fields_reasons_and_messages(update_kind, spec, old):
    actual, expected = update_kind.collect_errors(spec, old)

    assert actual == expected != []


@pytest.mark.parametrize("old", [{"a": None}, {"a": "x"}, {"free": 1}, {"unknown": 1}])
def test_equality_with_null_and_undeclared_fields_matches_api_server(update_kind, old):
    for new in ({"b": None}, {"b": "x"}, {"free": 2}, {"unknown": 2}, {"other": 1}, old):
        actual, expected = update_kind.collect_errors({"loose": new}, {"loose": old})

        assert actual == expected, new


_OPTIONAL_OLD_SELF_SCHEMA = build_object(
    wait=STRING | {"format": "duration"},
    when=STRING | {"format": "date-time"},
    ratio={"type": "number"},
    tags=build_list(STRING, "set"),
    inner=build_object(a=STRING) | {"nullable": True},
    namespace=STRING,
    **{"a-b": INTEGER},
) | {X_PRESERVE_UNKNOWN_FIELDS: True}


@pytest.fixture(scope="module")
def optional_old_self_kind(api_server):
    """Install each rule together with its negation, so that every result produces an error."""
    expressions = [
        "self == oldSelf.value()",
        "oldSelf.value() == self",
        "oldSelf.orValue(self).tags == self.tags",
        "self.wait >= oldSelf.value().wait",
        "self.?when == oldSelf.?when",
        "oldSelf.value().when < self.when",
        "self.ratio - oldSelf.value().ratio < 1.0",
        "self.ratio >= oldSelf.?ratio.orValue(0.0)",
        "self.tags == oldSelf.value().tags",
        "oldSelf.value().tags.all(tag, tag in self.tags)",
        "has(oldSelf.value().inner)",
        "oldSelf.?inner.?a.hasValue()",
        "oldSelf.?wait.orValue(self.wait) > self.wait",
        "oldSelf.value().namespace == 'a'",
        "oldSelf.value().__namespace__ == 'a'",
        "has(oldSelf.a__dash__b)",
    ]
    rules = [
        {"rule": template.format(expression), "optionalOldSelf": True}
        for expression in expressions
        for template in ("{}", "!({})")
    ]
    return InstalledKind(api_server, "optionals", build_object(spec=add_rules(_OPTIONAL_OLD_SELF_SCHEMA, *rules)))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"wait": "1m", "when": "2024-01-01T00:00:00Z"},
        {"ratio": 2},
        {"ratio": 2.5},
        {"inner": None},
        {"inner": {"a": "b"}, "namespace": "a", "a-b": 1},
        {"undeclared": 1},
    ],
)
def test_optional_old_self_is_untyped_json(optional_old_self_kind, changes):
    old = {"tags": ["a", "b"]} | changes
    for new in (old, old | {"tags": ["b", "a"]}):
        actual, expected = optional_old_self_kind.collect_errors(new, old)

        assert actual == expected != []


def test_old_values_of_wrong_type_fail_when_rule_reads_them(api_server):
    mistyped_values = [
        (STRING, "a", [1, 1.5, [], {}]),
        ({"type": "number"}, 1, ["a", True]),
        (build_list(STRING), ["a"], ["a", [None], [1]]),
        (build_object(a=STRING), {"a": "a"}, [[], {"a": 1}]),
        (STRING | {"format": "date"}, "2024-01-01", ["", "soon", "2024-02-30", "2024-13-01", "2024-01-01T00:00:00Z"]),
        (STRING | {"format": "date-time"}, "2024-01-01T00:00:00Z", ["soon", "2024-01-01", "2024-01-01T24:00:00Z"]),
    ]
    cases = [(node, new, old) for node, new, old_values in mistyped_values for old in old_values]
    nodes, new, old = ({f"f{index}": case[column] for index, case in enumerate(cases)} for column in range(3))
    spec = build_object(**{name: add_rules(node, "oldSelf == self") for name, node in nodes.items()})

    actual, expected = InstalledKind(api_server, "mistyped", build_object(spec=spec)).collect_errors(new, old)

    assert actual == expected
    assert len(actual) == len(cases)


@pytest.fixture(scope="module")
def cost_kind(api_server):
    spec = build_object(
        pairs=add_rules(build_list(INTEGER), "self.all(a, self.all(b, a + b >= 0))"),
        unique=add_rules(build_list(STRING), "self.all(a, self.exists_one(b, a == b))"),
        filtered=add_rules(
            build_list(build_object(k=INTEGER)),
            "self.all(a, size(self.filter(b, b.?k.orValue(0) > 0 ? true : a == b)) > 0)",
        ),
        texts=build_list(add_rules(STRING, "self.contains(self)")),
    )
    return InstalledKind(api_server, "costs", build_object(spec=spec))


@pytest.mark.parametrize(
    ("name", "within_limit", "over_limit"),
    [
        ("pairs", [1] * 377, [1] * 378),
        ("unique", [str(number) for number in range(576)], [str(number) for number in range(577)]),
        ("filtered", [{"k": 1}] * 249, [{"k": 1}] * 250),
        ("texts", ["a" * 9000] * 12, ["a" * 9000] * 13),
        ("texts", ["a" * 9990], ["a" * 10001]),
    ],
)
def test_cost_limits_match_api_server(cost_kind, name, within_limit, over_limit):
    assert cost_kind.collect_errors({name: within_limit}) == ([], [])

    actual, expected = cost_kind.collect_errors({name: over_limit})

    assert actual == expected != []


@pytest.mark.parametrize("name", ["operators", "aws"])
def test_all_corpus_rules_compile(corpus, name):
    rule_count = 0
    for path in corpus(name).rglob("*.yaml"):
        if X_VALIDATIONS.encode() not in (data := path.read_bytes()):
            continue
        for document in filter(None, parse_documents(data.decode())[0]):
            for version in document.get("spec", {}).get("versions", ()):
                for node, schema_path in walk_schema(version["schema"]["openAPIV3Schema"]):
                    for rule in node.get(X_VALIDATIONS, ()):
                        options = {
                            "is_resource": not schema_path,
                            "optional_old_self": rule.get("optionalOldSelf", False),
                        }
                        assert str(compile_expression(node, rule["rule"], **options).result_type) == "bool"
                        rule_count += 1

    assert rule_count > 200


def test_missing_cel_engine_leaves_rules_unchecked_and_import_is_lazy():
    script = """
import sys
from aggregator.validation.rules.evaluator import RuleEvaluator
assert RuleEvaluator({"type": "object"}).evaluate({}).unchecked == [] and "cel_expr_python" not in sys.modules
sys.modules["cel_expr_python"] = None
evaluator = RuleEvaluator({"type": "object", "x-kubernetes-validations": [{"rule": "true"}]})
print(evaluator.evaluate({}).unchecked[0].detail)
"""
    stdout = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout

    assert "uv tool install --python 3.14 ." in stdout
