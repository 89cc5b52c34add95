"""The `crd-openapi diff` command."""

import json
from xml.etree import ElementTree

import pytest
import yaml

import aggregator
from aggregator.schema.keywords import X_MAP_TYPE
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schemas import INTEGER, STRING, build_object, build_rules
from tests.harness.product import run_cli
from tests.harness.remote import commit_files

VERSIONS = ("v1", "v1alpha1")
OLD_CRDS = [
    make_crd(kind, schema=build_spec_root(size=INTEGER, mode=STRING, part=build_object(a=STRING)), versions=VERSIONS)
    for kind in ("Widget", "Gadget")
]
NEW_SCHEMA = build_spec_root(
    size=INTEGER | {"maximum": 5}, colour=STRING, part=build_object(a=STRING) | {X_MAP_TYPE: "atomic"}
)
NEW_CRDS = [make_crd(kind, schema=NEW_SCHEMA, versions=VERSIONS) for kind in ("Widget", "Gadget")]
EXPECTED_REPORT = """\
16 changes in 2 CRDs: 8 breaking, 4 risky, 4 safe

Breaking
  spec.mode: was removed [field-removed]
      in Gadget, Widget (v1, v1alpha1)
  spec.size: maximum 5 was added [limit-tightened]
      in Gadget, Widget (v1, v1alpha1)
      example: 6

Risky
  spec.part: is now atomic, so server-side apply replaces it whole [map-type-changed]
      in Gadget, Widget (v1, v1alpha1)

Safe
  4 field-added

Add --verbose for full examples, every field and the safe changes.
"""
MANIFESTS_YAML = """\
apiVersion: example.com/v1
kind: Widget
metadata: {name: fine}
spec: {size: 1}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: hurt}
spec:
  size: 9
  mode: wild
  typo: was wrong before
---
apiVersion: other.example.com/v1
kind: Stranger
metadata: {name: unknown}
---
"""
ACCEPTED_YAML = """\
- code: field-removed
  path: spec.mode
  reason: Nobody set it.
- {code: limit-tightened, kind: Widget, reason: No widget is that large.}
- {code: crd-removed, reason: Left from the last release.}
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, crds in (("old.yaml", OLD_CRDS), ("new.yaml", NEW_CRDS)):
        (tmp_path / name).write_text(yaml.safe_dump_all(crds))
    return tmp_path


def run_diff(*options, old="old.yaml", new="new.yaml", exit_code=1, **cli_options):
    process = run_cli("diff", old, new, *options, **cli_options)
    assert process.returncode == exit_code, process.stderr
    assert "Traceback" not in process.stderr
    return process.stderr if exit_code == 2 else process.stdout


def test_text_report_counts_groups_and_collapses_changes():
    assert run_diff() == EXPECTED_REPORT
    assert run_diff(new="old.yaml", exit_code=0) == "No changes in 2 CRDs\n"
    verbose_report = run_diff("--verbose")
    assert "spec.colour: was added" in verbose_report
    assert "        kind: Gadget\n" in verbose_report


def test_repeated_pattern_is_reported_once_and_markdown_lists_all_fields(working_directory):
    for name, field in (("old.yaml", STRING), ("new.yaml", STRING | {"pattern": "^1s$"})):
        (working_directory / name).write_text(
            yaml.safe_dump(make_crd(schema=build_spec_root(ttl=field, timeout=field)))
        )
    assert run_diff().count("must now match") == 1
    assert "  - `spec.timeout`\n" in run_diff("--format", "markdown")


def test_json_report_matches_library():
    report = json.loads(run_diff("--json"))
    assert report == aggregator.diff(aggregator.load("old.yaml"), aggregator.load("new.yaml")).to_json()
    expected = {
        "level": "breaking",
        "code": "field-removed",
        "crd": "gadgets.example.com",
        "version": "v1",
        "path": "spec.mode",
    }
    assert report["changes"][0].items() >= expected.items()
    assert report["changes"][0]["example"]["spec"] == {"mode": "example"}


def test_fail_on_sets_exit_code(working_directory):
    assert run_diff("--fail-on=never", exit_code=0) == EXPECTED_REPORT
    (working_directory / "reviewed.yaml").write_text(
        "- {code: field-removed, reason: r}\n- {code: limit-tightened, reason: r}"
    )
    assert "0 breaking, 4 risky, 4 safe, 8 accepted" in run_diff("--accept=reviewed.yaml", exit_code=0)
    assert "4 risky" in run_diff("--accept=reviewed.yaml", "--fail-on=risky")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_accept_file_reports_reasons_and_stale_entries(working_directory, encoding):
    (working_directory / "reviewed.yaml").write_text(ACCEPTED_YAML, encoding, newline="\r\n")
    report = run_diff("--accept=reviewed.yaml")
    assert "2 breaking, 4 risky, 4 safe, 6 accepted" in report
    assert "      in Widget (v1, v1alpha1)\n      because No widget is that large.\n" in report
    assert "Stale\n  reviewed.yaml:5: this accepted change does not occur: crd-removed\n" in report


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("- code: field-removed\n", ":1: 'reason' is required"),
        (
            "- {code: feild-removed, reason: r}",
            ":1: unknown change code 'feild-removed'. Did you mean field-removed?",
        ),
        ("\n- {code: crd-removed, reason: r, pth: a}", ":2: unknown key 'pth'. Did you mean path?"),
        ("- {code: crd-removed, reason: r, version: 1}", ":1: 'version' must be a string"),
        (
            "- {code: crd-removed, reason: r}\n- field-removed",
            ":2: an entry must be a mapping with 'code' and 'reason'",
        ),
        ("- {code: [", ":"),
    ],
)
def test_invalid_accept_file_is_rejected(working_directory, content, expected_message):
    (working_directory / "reviewed.yaml").write_text(content)
    assert f"reviewed.yaml{expected_message}" in run_diff("--accept=reviewed.yaml", exit_code=2)


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_accept_file_can_be_stdin(path):
    assert "6 accepted" in run_diff("--accept", path, stdin=ACCEPTED_YAML)
    assert "standard input can be read only once" in run_diff(
        "--accept", path, old="-", stdin=ACCEPTED_YAML, exit_code=2
    )


def test_accept_file_has_size_limit():
    assert "/dev/zero: the accepted changes exceed the limit of 4 MiB" in run_diff("--accept=/dev/zero", exit_code=2)


@pytest.mark.parametrize("format_name", ["text", "markdown", "json", "github", "junit", "sarif"])
def test_unchecked_rule_is_reported_and_exits_with_2(working_directory, format_name):
    deep_rule = build_rules(" + ".join(["self"] * 40) + " > 0")
    (working_directory / "old.yaml").write_text(json.dumps(make_crd()))
    (working_directory / "new.yaml").write_text(json.dumps(make_crd(schema=build_spec_root(size=INTEGER | deep_rule))))
    for options, exit_code in (([], 2), (["--allow-unchecked"], 0)):
        process = run_cli("diff", "old.yaml", "new.yaml", "--format", format_name, *options)
        assert process.returncode == exit_code
        assert "exceeds the nesting depth limit of 32" in process.stdout


def test_missing_cel_engine_fails_diff_but_not_html_export(working_directory):
    (working_directory / "cel_expr_python.py").write_text("raise ImportError")
    environment = {"PYTHONPATH": str(working_directory)}
    for name, limit in (("old.yaml", 9), ("new.yaml", 5)):
        (working_directory / name).write_text(
            json.dumps(make_crd(schema=build_spec_root(size=INTEGER | build_rules(f"self < {limit}"))))
        )
    (error_line,) = run_diff(env=environment, exit_code=2).splitlines()
    assert "uv tool install" in error_line
    assert "could not be checked" in run_diff("--allow-unchecked", env=environment, exit_code=0)
    process = run_cli("export", "new.yaml", "--since=old.yaml", "--format=html", "--output=site", env=environment)
    assert process.returncode == 0, process.stderr


def test_manifests_report_only_new_errors(working_directory):
    # A CRD among the manifests must not replace the old or the new CRD.
    (working_directory / "objects.yaml").write_text(MANIFESTS_YAML + yaml.safe_dump(OLD_CRDS[0]))
    assert run_diff("--manifests=objects.yaml").split("\n\n")[-2].splitlines() == [
        "Your objects: 1 of 2 affected",
        "  objects.yaml:11: Widget hurt: spec.mode: would be dropped from stored objects, "
        "and kubectl rejects it as unknown",
        "  objects.yaml:10: Widget hurt: spec.size: Invalid value: 9: "
        "spec.size in body should be less than or equal to 5",
    ]


def list_manifest_errors(working_directory, new_crd):
    """Return (name, field, reason) for each error in MANIFESTS_YAML when `new_crd` replaces the old CRDs."""
    (working_directory / "new.yaml").write_text(yaml.safe_dump(new_crd))
    (working_directory / "objects.yaml").write_text(MANIFESTS_YAML)
    report = aggregator.diff(aggregator.load("old.yaml"), aggregator.load("new.yaml"), manifests="objects.yaml")
    return [(result.name, error.field, error.reason) for result in report.affected for error in result.errors]


def test_unknown_field_does_not_mask_new_rule_error(working_directory):
    new = make_crd(schema=build_object(spec=build_object(size=INTEGER) | build_rules("self.size < 5")))
    assert list_manifest_errors(working_directory, new) == [
        ("hurt", "spec.mode", "LostField"),
        ("hurt", "spec", "FieldValueInvalid"),
    ]


def test_field_missing_from_new_storage_version_is_lost(working_directory):
    new = make_crd(schema=build_spec_root(size=INTEGER), versions=("v2",))
    new["spec"]["versions"].append(OLD_CRDS[0]["spec"]["versions"][0] | {"storage": False})
    assert list_manifest_errors(working_directory, new) == [("hurt", "spec.mode", "LostField")]


def test_manifest_of_removed_crd_fails_even_if_change_is_accepted(working_directory):
    (working_directory / "new.yaml").write_text(json.dumps(OLD_CRDS[1]))
    (working_directory / "reviewed.yaml").write_text("- {code: crd-removed, reason: r}")
    report = json.loads(run_diff("--manifests=-", "--accept=reviewed.yaml", "--json", stdin=MANIFESTS_YAML))
    assert [(entry["name"], entry["errors"][0]["reason"]) for entry in report["affected"]] == [
        ("fine", "UnknownKind"),
        ("hurt", "UnknownKind"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "kind: ConfigMap\napiVersion: v1\n",
        yaml.safe_dump(NEW_CRDS[0]) + "---\nkind: CustomResourceDefinition\nspec: [",
    ],
)
def test_empty_or_unparsable_source_is_not_reported_as_removals(working_directory, content):
    (working_directory / "new.yaml").write_text(content)
    assert "nothing was compared, because the new CRDs" in run_diff(exit_code=2)


def test_ci_reports_locate_changed_field(working_directory):
    line = (working_directory / "new.yaml").read_text().splitlines().index("              size:") + 1
    expected = f"::error file=new.yaml,line={line},title=limit-tightened::widgets.example.com: v1 spec.size: maximum 5"
    assert expected in run_diff("--format=github")
    results = json.loads(run_diff("--format=sarif"))["runs"][0]["results"]
    assert [result["level"] for result in results] == ["error"] * 8 + ["warning"] * 4
    assert len(ElementTree.fromstring(run_diff("--format=junit")).findall(".//failure")) == 2


def test_crd_strings_are_escaped_in_reports(working_directory):
    rule = {"rule": "self < 5", "message": "<b>[a](http://b)</b> \x1b[31m`"}
    for name, size in (("old.yaml", INTEGER), ("new.yaml", INTEGER | build_rules(rule))):
        (working_directory / name).write_text(json.dumps(make_crd(schema=build_spec_root(**{"</details>\n```": size}))))
    assert "\x1b" not in run_diff("--verbose")
    item, *example = run_diff("--format=markdown").split("### Breaking\n\n")[1].splitlines()
    assert item.endswith(r"a rule was added: `<b>[a](http://b)</b>` \\x1b\[31m\` (`rule-added`)")
    assert example[2] == "  ````yaml"
    assert example[-3] == "  ````"


def test_git_ref_is_compared_with_working_tree(working_directory):
    commit_files(working_directory, {"crds/all.yaml": yaml.safe_dump_all(OLD_CRDS)})
    (working_directory / "crds" / "all.yaml").write_text(yaml.safe_dump_all(NEW_CRDS))
    assert run_diff(old="git:HEAD:crds", new="crds") == EXPECTED_REPORT


def test_cluster_source_is_limited_to_compared_groups_and_uses_stored_versions(working_directory, api_server):
    api_server.apply(make_crd("Stranger", "other.example.com"))
    for versions, unserved in ((("v1", "v2"), ()), (("v2", "v1", "v3"), ("v1", "v3"))):
        api_server.apply(make_crd(versions=versions, unserved=unserved))
    api_server.wait_until_published()
    (working_directory / "new.yaml").write_text(json.dumps(make_crd(versions=("v2",))))
    report = json.loads(run_diff("--kubeconfig", api_server.kubeconfig, "--json", old="cluster:"))
    assert [(entry["level"], entry["code"], entry["version"]) for entry in report["changes"]] == [
        ("breaking", "stored-version-removed", "v1"),
        ("safe", "version-removed", "v3"),
    ]
