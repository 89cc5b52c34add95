"""Fetches kube-apiserver's results for the expressions in tests/tables/cel_expressions.py, and loads the recording."""

import hashlib
import json
from pathlib import Path

from tests.builders.schemas import add_rules, build_object
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import wait_until
from tests.tables.cel_expressions import COMPILED_EXPRESSIONS, EVALUATED_EXPRESSIONS, SPEC_SCHEMA, SPEC_VALUE

RECORDING_PATH = Path(__file__).parents[1] / "tables" / "cel_results.json"
_VALUE_PREFIX = "evaluates to "


def load_recorded_results():
    return json.loads(RECORDING_PATH.read_text(encoding="utf-8"))


def fetch_server_results(api_server):
    return {"evaluation": _fetch_evaluations(api_server), "compilation": _fetch_compilations(api_server)}


def build_crd(name, root):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}
    names = {"plural": name, "singular": f"{name}one", "kind": name.title(), "listKind": f"{name.title()}List"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{name}.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]},
    }


def build_probe_schema(expression):
    """Return SPEC_SCHEMA with two rules: one fails if `expression` raises an error, and one reports its value."""
    return add_rules(
        SPEC_SCHEMA,
        {"rule": f"[{expression}].size() == 1", "message": expression},
        {"rule": "false", "message": "no value", "messageExpression": f"'{_VALUE_PREFIX}%s'.format([{expression}])"},
    )


def summarize_errors(errors):
    """Summarize the (reason, message) pairs of a probe schema as a digest, a verdict and the value, if there is one.

    The digest covers every reason and message, so the recording need not copy upstream's error messages.
    """
    digest = hashlib.sha256(json.dumps(sorted(errors)).encode()).hexdigest()[:12]
    for _, message in errors:
        if _VALUE_PREFIX in message:
            return f"{digest} value {message.partition(_VALUE_PREFIX)[2]}"
    return f"{digest} {'error' if len(errors) > 1 else 'unformattable'}"


def _fetch_evaluations(api_server):
    # Each expression has its own field, which attributes the causes to it.
    expressions = {f"case{index}": expression for index, expression in enumerate(EVALUATED_EXPRESSIONS)}
    schema = build_object(**{field: build_probe_schema(expression) for field, expression in expressions.items()})
    url = "/apis/example.com/v1/functions"
    api_server.store_in_etcd(build_crd("functions", schema))
    wait_until(lambda: api_server.request(url).status == 200)
    manifest = {"apiVersion": "example.com/v1", "kind": "Functions", "metadata": {"name": "one"}}
    errors = {expression: [] for expression in EVALUATED_EXPRESSIONS}
    for cause in _fetch_causes(api_server, url, manifest | dict.fromkeys(expressions, SPEC_VALUE)):
        errors[expressions[cause["field"]]].append((cause["reason"], cause["message"]))
    assert all(errors.values()), "the server did not evaluate every expression"
    return {expression: summarize_errors(pairs) for expression, pairs in errors.items()}


def _fetch_compilations(api_server):
    crd = build_crd("compiled", build_object(spec=add_rules(SPEC_SCHEMA, *COMPILED_EXPRESSIONS)))
    causes = _fetch_causes(api_server, CRDS_PATH, crd)
    invalid_fields = [cause["field"] for cause in causes if cause["reason"] == "FieldValueInvalid"]
    return {
        expression: "rejected" if any(field.endswith(f"[{index}].rule") for field in invalid_fields) else "accepted"
        for index, expression in enumerate(COMPILED_EXPRESSIONS)
    }


def _fetch_causes(api_server, url, manifest):
    response = api_server.request(f"{url}?dryRun=All", "POST", manifest)
    assert response.status == 422, response.content
    return response.json["details"]["causes"]
