"""Compares the JSON Schema view with a real kube-apiserver on mutated objects of public operators."""

import json
import re

import yaml

from tests.builders.crds import CASES_DIRECTORY, load_snapshot
from tests.builders.schema_strategies import iter_mutations
from tests.harness.json_schemas import build_validators


def test_json_schema_matches_api_server_on_mutated_operator_objects(api_server, corpus):
    operators = corpus("operators")
    paths = [
        *(operators / name for name in ("istio", "helm-controller")),
        *operators.glob("gateway-api/*k8s.io_gateways.yaml"),
        *operators.glob("gateway-api/*_httproutes.yaml"),
        *operators.glob("cert-manager/*_certificates.yaml"),
        *operators.glob("prometheus-operator/*_prometheus[er]*.yaml"),
        CASES_DIRECTORY / "codegen" / "awkward.yaml",
    ]
    api_server.create(*paths)
    snapshot = load_snapshot(*paths)
    validators = build_validators(snapshot)
    served_versions = {(version.api_version, version.kind): version for version in snapshot.list_served_versions()}
    comparison_count, mismatches = 0, []
    for manifest in yaml.safe_load_all((CASES_DIRECTORY / "codegen" / "objects.yaml").read_text()):
        if not (served_version := served_versions.get((manifest["apiVersion"], manifest["kind"]))):
            continue
        validator = validators[
            f"{served_version.group}/{served_version.kind.lower()}_{served_version.version.name}.json"
        ]
        collection_path = f"/apis/{served_version.api_version}/namespaces/default/{served_version.crd.names.plural}"
        url = f"{collection_path}?dryRun=All&fieldValidation=Strict"
        for spec in (manifest["spec"], *iter_mutations(manifest["spec"])):
            mutated_manifest = manifest | {"metadata": {"name": "a"}, "spec": spec}
            response = api_server.request(url, "POST", mutated_manifest)
            if not has_only_cel_violations(response, served_version):
                comparison_count += 1
                if validator.is_valid(mutated_manifest) != (response.status == 201):
                    mismatches.append((spec, response.json.get("message")))
    assert mismatches == []
    assert comparison_count > 900


def has_only_cel_violations(response, served_version):
    """Return whether every cause in `response` ends with the message of a CEL rule of `served_version`."""
    causes = response.json.get("details", {}).get("causes") if response.status == 422 else None
    messages = re.findall(rb'"message":("(?:[^"\\]|\\.)*")', served_version.version.schema.to_json_bytes())
    message_suffixes = tuple(json.loads(message).strip() for message in messages)
    return bool(causes) and all(cause["message"].endswith(message_suffixes) for cause in causes)
