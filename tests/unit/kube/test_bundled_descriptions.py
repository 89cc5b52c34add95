"""Descriptions are parsed from the `kubernetes` package's source, so a change to its format must fail a test."""

import pytest

from aggregator.kube.bundled import load_bundled_structure
from aggregator.kube.bundled.descriptions import add_descriptions


@pytest.mark.parametrize(
    ("definition", "field"),
    [
        ("io.k8s.api.core.v1.Container", "image"),
        ("io.k8s.api.core.v1.PodSpec", "hostIPC"),
        ("io.k8s.api.apps.v1.DeploymentSpec", "minReadySeconds"),
    ],
)
def test_add_descriptions_sets_type_and_field_descriptions(definition, field):
    structure = load_bundled_structure()
    schema = structure["schemas"][definition]
    assert "description" not in schema
    add_descriptions(structure["schemas"], structure["parameters"])
    assert schema["description"]
    assert schema["properties"][field]["description"]
