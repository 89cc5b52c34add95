"""Input over a limit is rejected in bounded memory with an error that names the file. Input just below is accepted."""

import json
import resource

import pytest
import yaml

from tests.builders.crds import build_spec_root, make_crd
from tests.harness.product import run_cli

MIB = 1 << 20


def build_nested_schema(depth):
    schema = {"x-kubernetes-int-or-string": True}
    for _ in range(depth - 1):
        schema = {"type": "object", "properties": {"a": schema}}
    return schema


def build_crd_with_schema_json(text):
    return json.dumps(make_crd(schema="SCHEMA")).replace('"SCHEMA"', text)


def build_crd_with_description(description_length):
    return json.dumps(make_crd(schema=build_spec_root(a={"type": "string", "description": "x" * description_length})))


def build_alias_bomb(leaf):
    anchors = "".join(f"l{level + 1}: &l{level + 1} [{', '.join([f'*l{level}'] * 9)}]\n" for level in range(12))
    return f"l0: &l0 {leaf}\n{anchors}{yaml.safe_dump(make_crd())}"


OVER_LIMIT_CASES = {
    "101 levels": lambda: json.dumps(make_crd(schema=build_nested_schema(101))),
    "5,000 levels": lambda: build_crd_with_schema_json(
        '{"type":"object","properties":{"a":' * 5000 + "{}" + "}}" * 5000
    ),
    "deep default": lambda: build_crd_with_schema_json('{"type":"object","default":' + "[" * 150 + "]" * 150 + "}"),
    "1,000,000 brackets": lambda: "a: " + "[" * 1_000_000,
    "1,000,000 dashes": lambda: "- " * 1_000_000 + "a",
    "9 MiB": lambda: build_crd_with_description(9 * MIB),
    "100 MiB": lambda: build_crd_with_description(100 * MIB),
    "millions of values in YAML": lambda: "kind: CustomResourceDefinition\nspec:\n" + "- {}\n" * 3_000_000,
    "millions of values in JSON": lambda: build_crd_with_schema_json(
        '{"type":"object","enum":[' + "{}," * 5_000_000 + "1]}"
    ),
    "aliases of strings": lambda: build_alias_bomb("x" * 1000),
    "aliases of empty lists": lambda: build_alias_bomb("[]"),
}


def export_in_512_mib(file):
    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))

    return run_cli("export", file, "--format=v2", "--output=-", preexec_fn=limit_address_space)


@pytest.mark.parametrize("case", OVER_LIMIT_CASES)
def test_input_over_limit_is_rejected(tmp_path, case):
    (tmp_path / "large.yaml").write_text(OVER_LIMIT_CASES[case]())
    result = export_in_512_mib(tmp_path / "large.yaml")
    assert result.returncode == 1
    assert result.stdout == ""
    assert "large.yaml" in result.stderr
    assert "past-limit" in result.stderr
    assert len(result.stderr) < 2000


def test_oversized_file_is_rejected_without_reading(tmp_path):
    with open(tmp_path / "huge.yaml", "wb") as sparse_file:
        sparse_file.truncate(4096 * MIB)
    assert "past-limit" in export_in_512_mib(tmp_path / "huge.yaml").stderr


@pytest.mark.parametrize(
    "build_text",
    [
        lambda: yaml.safe_dump(make_crd(schema=build_nested_schema(100))),
        lambda: build_crd_with_description(8 * MIB - 200),
    ],
)
def test_input_just_below_limit_is_exported(tmp_path, build_text):
    (tmp_path / "large.yaml").write_text(build_text())
    result = export_in_512_mib(tmp_path / "large.yaml")
    assert "properties" in json.loads(result.stdout)["definitions"]["com.example.v1.Widget"]
