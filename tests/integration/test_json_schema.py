"""Compares validation by the JSON Schema view with a real kube-apiserver's."""

import json

from tests.builders.crds import build_catalog
from tests.harness.json_schemas import build_validators
from tests.tables.json_schema_objects import build_probe_crd, generate_probes


def test_json_schema_validation_matches_server_dry_run(api_server):
    api_server.apply(build_probe_crd())
    api_server.wait_until_published()
    validator = build_validators(build_catalog(build_probe_crd()).get_snapshot())["example.com/probe_v1.json"]
    manifests = []
    for index, (manifest, _) in enumerate(generate_probes()):
        annotations = manifest["metadata"].get("annotations", {}) | {"index": str(index)}
        manifests.append(manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}})
    result = api_server.kubectl(
        "create",
        "--dry-run=server",
        "--filename=-",
        "--output=jsonpath={.metadata.annotations.index} ",
        stdin="\n".join(map(json.dumps, manifests)),
        check=False,
    )
    accepted_indexes = set(map(int, result.stdout.split()))
    assert len(manifests) > 180
    server_mismatches = [
        manifest
        for index, (manifest, is_valid) in enumerate(generate_probes())
        if (index in accepted_indexes) != is_valid
    ]
    assert server_mismatches == []
    assert [manifest for manifest, is_valid in generate_probes() if validator.is_valid(manifest) != is_valid] == []
