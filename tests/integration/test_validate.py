"""`crd-openapi validate` and dry runs against `serve`, through their public interfaces."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
import yaml

import aggregator
from tests.builders.crds import REPOSITORY_ROOT, build_spec_root, make_crd
from tests.harness.product import Server, run_cli

IMMUTABLE_STRING = {
    "type": "string",
    "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}],
}
CRD = make_crd(
    schema=build_spec_root(
        size={"type": "integer", "maximum": 5}, mode={"type": "string", "default": "calm"}, zone=IMMUTABLE_STRING
    )
)
MIXED_MANIFESTS = """\
# Source: shop/templates/widget.yaml
apiVersion: example.com/v1
kind: Widget
metadata: {name: good}
spec: {size: 1.0}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: bad}
spec:
  size: 9
  mdoe: wild
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: Shop}
spec:
  hard: {memory: 1GB, cpu: 1}
---
apiVersion: example.com/v2
kind: widget
metadata: {name: unknown}
"""


def build_widget_json(name="a", **spec):
    return json.dumps({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec})


@pytest.fixture
def crd_path(tmp_path):
    (tmp_path / "crd.json").write_text(json.dumps(CRD))
    return tmp_path / "crd.json"


def run_validate(*arguments, stdin=None, exit_code=1):
    process = run_cli("validate", "--json", *arguments, stdin=stdin)
    assert process.returncode == exit_code, process.stderr
    return json.loads(process.stdout)["results"]


def test_errors_report_line_field_reason_and_hint(crd_path):
    results = run_validate("-", "--crds", crd_path, stdin=MIXED_MANIFESTS)
    assert [(result["line"], result["name"], result["verdict"]) for result in results] == [
        (2, "good", "valid"),
        (7, "bad", "invalid"),
        (14, "Shop", "invalid"),
        (20, "unknown", "invalid"),
    ]
    assert [
        (error["line"], error["field"], error["reason"], error["hint"])
        for result in results
        for error in result["errors"]
    ] == [
        (12, "spec.mdoe", "UnknownField", "Did you mean mode?"),
        (11, "spec.size", "FieldValueInvalid", ""),
        (16, "metadata.name", "FieldValueInvalid", ""),
        (18, "spec.hard.memory", "FieldValueInvalid", ""),
        (21, "kind", "UnknownKind", "Close matches: example.com/v1 Widget."),
    ]


def test_skip_options_skip_kinds():
    results = run_validate(
        "-", "--skip-unknown", "--skip-kind=resourcequota", "--strict", stdin=MIXED_MANIFESTS, exit_code=0
    )
    assert {result["verdict"] for result in results} == {"skipped"}


def test_crds_among_manifests_are_loaded_in_any_order_and_checked():
    rejected_crd = make_crd("Gadget", schema=build_spec_root(untyped={}))
    stream = "\n".join((build_widget_json(size=9), json.dumps(CRD), json.dumps(rejected_crd)))
    assert [(result["line"], result["verdict"]) for result in run_validate("-", stdin=stream)] == [
        (1, "invalid"),
        (2, "valid"),
        (3, "invalid"),
    ]


def test_non_manifest_files_are_skipped(tmp_path):
    (tmp_path / "kustomization.yaml").write_text("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n")
    (tmp_path / "values.yaml").write_text("kind: Deployment\nreplicas: 1\n")
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\n")
    (tmp_path / "notes.yaml").write_text("a: [\n")
    assert run_validate(tmp_path, "--allow-empty", exit_code=0) == []
    assert run_cli("validate", tmp_path).returncode == 2
    (tmp_path / "cut.yaml").write_text("apiVersion: v1\nmetadata: {name: a}\n")
    (tmp_path / "broken.yaml").write_text("apiVersion: v1\nkind: [\n")
    assert [result["errors"][0]["reason"] for result in run_validate(tmp_path)] == ["Unreadable", "FieldValueRequired"]


def test_immutable_field_change_is_detected_against_git_ref(crd_path, tmp_path):
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy" / "a.json").write_text(build_widget_json(zone="north"))
    script = "git init -qb main && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(script, shell=True, cwd=tmp_path, check=True)
    (tmp_path / "deploy" / "a.json").write_text(build_widget_json(zone="south"))
    (tmp_path / "deploy" / "b.json").write_text(build_widget_json("new", zone="south"))
    process = run_cli("validate", "deploy", "--crds", crd_path, "--old", "git:main:deploy", cwd=tmp_path)
    assert process.returncode == 1
    assert "is immutable" in process.stdout
    assert "1 valid, 1 invalid" in process.stdout


@pytest.mark.parametrize("format_name", ["text", "json", "markdown", "github", "junit", "sarif"])
def test_reports_omit_secret_values(format_name):
    header = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"
    bodies = (
        "data: {a: hunter2!}",
        "stringData: {a: 2001234}",
        "data: {a: *hunter2}",
        "data: {a: !!int hunter2}",
        "data: hunter2",
    )
    process = run_cli("validate", "-", "--format", format_name, stdin="\n---\n".join(header + body for body in bodies))
    assert process.returncode == 1
    assert "hunter2" not in process.stdout + process.stderr
    assert "2001234" not in process.stdout


def test_ci_reports_escape_manifest_strings(crd_path, tmp_path):
    (file := tmp_path / "a, b.json").write_text(build_widget_json(**{"<b>\n::error::[x](y)\x01": 1}))

    def render_report(format_name):
        return run_cli("validate", file, "--crds", crd_path, "--format", format_name).stdout

    annotation, summary = render_report("github").splitlines()
    assert annotation.startswith(f"::error file={tmp_path}/a%2C b.json,line=1,title=unknown-field::Widget a: ")
    assert summary == "1 object: 0 valid, 1 invalid, 0 skipped"
    (case,) = ElementTree.fromstring(render_report("junit")).iter("testcase")
    assert case.get("name") == "Widget a"
    assert case.find("failure") is not None
    (result,) = json.loads(render_report("sarif"))["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].endswith("/a%2C%20b.json")
    assert "&lt;b>" in render_report("markdown")


def test_check_supports_github_format(tmp_path):
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(schema=build_spec_root(untyped={}))))
    assert run_cli("check", tmp_path, "--format=github").stdout.startswith(f"::error file={tmp_path}/crd.json,line=1,")


def test_unusable_input_exits_with_2(tmp_path):
    (tmp_path / "broken.json").write_text(json.dumps(make_crd(scope="Nowhere")))
    (tmp_path / "rendered").mkdir()
    (tmp_path / "rendered" / "all.yaml").touch()
    for arguments, stdin, expected_message in (
        ([tmp_path / "rendered" / "all.yaml"], "", "all.yaml is empty"),
        ([tmp_path / "rendered"], "", "there is no manifest"),
        (["-"], "", "standard input is empty"),
        (["-"], "Error: the chart is broken", "standard input contains no manifest"),
        (["-", "--crds", tmp_path, "--skip-unknown"], build_widget_json(), "nothing was validated"),
        (["missing.yaml"], "", "does not exist"),
    ):
        process = run_cli("validate", *arguments, stdin=stdin)
        assert process.returncode == 2
        assert expected_message in process.stderr
        assert process.stdout == ""


def test_parallel_validation_preserves_object_order(crd_path, tmp_path):
    (tmp_path / "many.yaml").write_text(
        "\n---\n".join(
            yaml.safe_dump(json.loads(build_widget_json(f"w{index}", size=index % 7))) for index in range(6000)
        )
    )
    results = run_validate(tmp_path / "many.yaml", "--crds", crd_path)
    assert [(result["name"], result["verdict"] == "valid") for result in results] == [
        (f"w{index}", index % 7 < 6) for index in range(6000)
    ]


def test_subinterpreters_receive_old_objects_when_thread_prevents_fork(crd_path, tmp_path):
    for name, zone in (("old", "a"), ("new", "b")):
        (tmp_path / name).write_text("\n".join(build_widget_json(f"w{index}", zone=zone) for index in range(5000)))
    with ThreadPoolExecutor(1) as executor:
        validation = executor.submit(
            aggregator.load(crd_path).validate_files, tmp_path / "new", old=tmp_path / "old"
        ).result()
    assert validation.counts == {"valid": 0, "invalid": 5000, "skipped": 0}


def test_pre_commit_hook_entries_run(crd_path, tmp_path):
    hooks = {
        hook["id"]: hook["entry"].split()
        for hook in yaml.safe_load((REPOSITORY_ROOT / ".pre-commit-hooks.yaml").read_text())
    }
    (tmp_path / "a.json").write_text(build_widget_json(size=9))
    assert run_cli(*hooks["crd-openapi-validate"][1:], "--crds", crd_path, tmp_path / "a.json").returncode == 1
    (empty_file := tmp_path / "values.yaml").touch()
    assert (
        run_cli(*hooks["crd-openapi-validate"][1:], "--crds", crd_path, empty_file, tmp_path / "a.json").returncode == 1
    )
    assert run_cli(*hooks["crd-openapi-validate"][1:], "--crds", crd_path, empty_file).returncode == 0
    other_files = {"package.json": '{"name": "a"}', "words.json": '["a"]', "ci.yaml": "on: push\njobs: {}\n"}
    for name, content in other_files.items():
        (tmp_path / name).write_text(content)
    assert run_cli(*hooks["crd-openapi-validate"][1:], *other_files, cwd=tmp_path).returncode == 0
    assert run_cli(*hooks["crd-openapi-check"][1:], crd_path).returncode == 0


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    (file := tmp_path_factory.mktemp("crds") / "crd.json").write_text(json.dumps(CRD))
    with Server(file, "--builtins") as server:
        yield server


@pytest.mark.parametrize("verb", ["create", "apply", "apply --server-side"])
def test_kubectl_dry_run_matches_api_server(server, api_server, verb):
    api_server.apply(CRD)
    api_server.wait_until_published()

    def run_dry_run(target, manifest):
        return target.kubectl(*verb.split(), "--dry-run=server", "-ojson", "-f-", stdin=manifest, check=False)

    actual, expected = (
        json.loads(run_dry_run(target, build_widget_json(size=1)).stdout) for target in (server, api_server)
    )
    assert actual["spec"] == expected["spec"]
    assert actual["metadata"]["namespace"] == "default"
    assert (
        run_dry_run(server, build_widget_json(size=9)).stderr
        == run_dry_run(api_server, build_widget_json(size=9)).stderr
        != ""
    )
    assert 'unknown field "spec.colour"' in run_dry_run(server, build_widget_json(colour=1)).stderr
    assert server.get("/apis/example.com/v1/namespaces/default/widgets/a").status == 404


def test_dry_run_validates_builtin_kind_against_schema(server):
    template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, %s: {a: b}}"
    assert "created" in server.kubectl("create", "--dry-run=server", "-f-", stdin=f"---\n{template % 'data'}").stdout
    assert (
        "unknown field"
        in server.kubectl("create", "--dry-run=server", "-f-", stdin=f"---\n{template % 'date'}", check=False).stderr
    )


def test_protobuf_dry_run_error_suggests_working_command(server):
    command = ("create", "deployment", "web", "--image=web")
    stderr = server.kubectl(*command, "--dry-run=server", check=False).stderr
    assert "--dry-run=client --output=yaml, and pipe that into kubectl create --dry-run=server --filename=-" in stderr

    manifest = server.kubectl(*command, "--dry-run=client", "--output=yaml").stdout
    assert "created" in server.kubectl("create", "--dry-run=server", "--filename=-", stdin=manifest).stdout


def test_write_without_dry_run_is_rejected(server):
    for verb in ("create", "apply"):
        assert "stores no objects" in server.kubectl(verb, "-f-", stdin=build_widget_json(), check=False).stderr


def test_rules_of_crd_among_manifests_are_compiled(tmp_path):
    field = {"type": "integer", "x-kubernetes-validations": [{"rule": "self == 'a'"}]}
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(schema=build_spec_root(size=field))))
    (result,) = aggregator.load(demo=True).validate_files(tmp_path).results
    assert [error.field.rpartition(".")[2] for error in result.errors] == ["rule"]


def test_unknown_metadata_field_does_not_suppress_rule_errors():
    spec = {"apertureMillimetres": 400, "focalLengthMillimetres": 300}
    telescope = {"apiVersion": "observatory.example.com/v1", "kind": "Telescope", "spec": spec}
    result = aggregator.load(demo=True).validate(telescope | {"metadata": {"name": "a", "label": {}}})
    assert [error.field for error in result.errors] == ["metadata.label", "spec"]


def test_server_and_library_modules_do_not_import_cel():
    code = "import sys, aggregator.library.api, aggregator.server.application; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert "aggregator.server.routes.dry_run" in modules
    assert "aggregator.cel" not in modules


def test_manifest_with_wrong_key_case_is_not_skipped():
    (result,) = run_validate("-", stdin="apiversion: v1\nKind: ConfigMap\nmetadata: {name: a}")
    assert [error["field"] for error in result["errors"]] == ["apiVersion", "kind"]


@pytest.mark.parametrize("kind", ["SecretList", ">-\n  Secret"])
def test_secret_value_parsed_as_yaml_alias_is_not_printed(kind):
    process = run_cli("validate", "-", stdin=f"apiVersion: v1\nkind: {kind}\nstringData: {{a: *sesame}}")
    assert process.returncode == 2
    assert "sesame" not in process.stdout + process.stderr


def test_number_overflow_is_reported_as_error():
    telescope = {"apiVersion": "observatory.example.com/v1", "kind": "Telescope", "metadata": {"name": "a"}}
    result = aggregator.load(demo=True).validate(telescope | {"spec": {"apertureMillimetres": 10**400}})
    assert result.errors[0].field == "spec.apertureMillimetres"


def test_dry_run_returns_status_default(tmp_path):
    crd = make_crd()
    version = crd["spec"]["versions"][0] | {"subresources": {"status": {}}}
    version["schema"]["openAPIV3Schema"]["properties"]["status"] = {"type": "string", "default": "new"}
    crd["spec"]["versions"] = [version]
    (tmp_path / "crd.json").write_text(json.dumps(crd))
    manifest = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "status": "done"}
    with Server(tmp_path) as server:
        stdout = server.kubectl("create", "--dry-run=server", "--output=json", "-f-", stdin=json.dumps(manifest)).stdout
    assert json.loads(stdout)["status"] == "new"


def test_object_of_non_structural_crd_is_skipped_as_unchecked(crd_path):
    crd_path.write_text(json.dumps(make_crd(schema=build_spec_root(size={"maximum": 5}))))
    (result,) = run_validate("-", "--crds", crd_path, stdin=build_widget_json(size=9), exit_code=2)
    assert result["verdict"] == "skipped"
    assert result["unchecked"][0]["reason"] == "UncheckedSchema"
    assert run_validate("-", "--crds", crd_path, "--strict", stdin=build_widget_json(size=9))


@pytest.mark.parametrize("arguments", [["-", "--old", "-"], ["-", "--crds", "-"], ["-", "/dev/stdin"]])
def test_standard_input_is_read_only_once(arguments):
    process = run_cli("validate", *arguments, stdin=build_widget_json())
    assert process.returncode == 2
    assert "standard input can be read only once" in process.stderr


def test_each_skipped_kind_is_reported_once():
    process = run_cli(
        "validate", "-", "--skip-unknown", "--strict", stdin=f"{build_widget_json('a')}\n{build_widget_json('b')}"
    )
    assert process.returncode == 0
    assert process.stdout.count("2 objects of example.com/v1 Widget skipped") == 1
