import json
import re
import shutil

import pytest
import yaml

from tests.builders.crds import REPOSITORY_ROOT
from tests.docs.pages import DOCS_DIRECTORY, CodeBlock, read_code_blocks
from tests.harness import tools
from tests.harness.http import fetch
from tests.harness.remote import commit_files, run_git

# The `sh` block count of each guide. tests/generators runs the recipes of codegen.md and the block of jsonschema.md.
# Only the image build in deployment.md is untested, because it pulls a base image.
EXPECTED_BLOCK_COUNTS = {
    "check.md": 2,
    "codegen.md": 10,
    "deployment.md": 2,
    "diff.md": 2,
    "export.md": 2,
    "jsonschema.md": 1,
    "kubectl.md": 6,
    "kustomize.md": 3,
    "operations.md": 1,
    "python.md": 1,
    "reference-pages.md": 2,
    "registry.md": 1,
    "terraform.md": 2,
    "validate.md": 2,
}


@pytest.fixture
def cluster_terminal(terminal, api_server):
    terminal.env["KUBECONFIG"] = str(api_server.kubeconfig)
    return terminal


def test_guide_shell_block_counts_match_tested_counts():
    assert {
        page.name: len(read_code_blocks(page)) for page in (DOCS_DIRECTORY / "guides").glob("*.md")
    } == EXPECTED_BLOCK_COUNTS


def test_check_guide_accepts_valid_crds_and_reports_invalid_crd(terminal):
    valid_block, invalid_block = read_code_blocks("guides/check.md")
    assert terminal.run(valid_block).count("1 CRD published, 0 errors, 0 warnings") == 2
    terminal.run(invalid_block, exit_code=1)
    json_block = invalid_block._replace(code=f"{invalid_block.code.strip()} --json", output="")
    (expected_report,) = read_code_blocks("guides/check.md", language="json")
    assert json.loads(terminal.run(json_block, exit_code=1)) == json.loads(expected_report.code)


def test_validate_guide_accepts_valid_manifests_and_reports_invalid_ones(terminal):
    valid_block, invalid_block = read_code_blocks("guides/validate.md")
    assert terminal.run(valid_block).count("0 invalid, 0 skipped") == 2
    terminal.run(invalid_block, exit_code=1)


def test_diff_guide_fails_until_breaking_change_is_accepted(terminal):
    review, accept = read_code_blocks("guides/diff.md")
    assert terminal.run(review, exit_code=1) == review.output
    (terminal.directory / "accepted.yaml").write_text(read_code_blocks("guides/diff.md", language="yaml")[0].code)
    assert "1 accepted" in terminal.run(accept)


def test_validate_guide_ci_recipe_and_pre_commit_hooks_pass(terminal):
    steps, config = (yaml.safe_load(block.code) for block in read_code_blocks("guides/validate.md", "In CI", "yaml"))
    shutil.copyfile(terminal.directory / "resources.yaml", terminal.directory / "deploy" / "telescopes.yaml")
    commit_files(terminal.directory, {})
    run_git(terminal.directory, "update-ref", "refs/remotes/origin/main", "HEAD")
    terminal.env["GITHUB_BASE_REF"] = "main"
    assert "2 valid" in terminal.run(CodeBlock("", "sh", steps[-1]["run"]))
    hooks = {hook["id"]: hook for hook in yaml.safe_load((REPOSITORY_ROOT / ".pre-commit-hooks.yaml").read_text())}
    for configured_hook in config["repos"][0]["hooks"]:
        hook = hooks[configured_hook["id"]]
        files = ["deploy/telescopes.yaml"] if hook.get("pass_filenames", True) else []
        output = terminal.run(CodeBlock("", "sh", " ".join([hook["entry"], *configured_hook["args"], *files])))
        assert re.search("2 valid|0 errors", output)


def test_codegen_guide_second_export_renames_type(terminal):
    terminal.run(*read_code_blocks("guides/codegen.md", "Generating clients"))
    assert '"GatewayListener":' in (terminal.directory / "client.json").read_text()
    terminal.run(*read_code_blocks("guides/codegen.md", "Keeping names"))
    document = (terminal.directory / "client.json").read_text()
    assert '"Listener":' in document
    assert '"GatewayListener":' not in document


def test_export_check_fails_until_files_are_written(terminal):
    export, check = read_code_blocks("guides/export.md")
    assert "would write observatory.example.com/telescope_v1.json" in terminal.run(check, exit_code=1)
    terminal.run(export)
    assert terminal.run(check) == ""


def test_kubectl_and_helm_work_without_cluster(terminal):
    serve, explain = read_code_blocks("guides/kubectl.md", "Without a cluster")
    (validate,) = read_code_blocks("guides/kubectl.md", "Validating manifests")
    with terminal.run_server(serve):
        assert "The diameter of the main mirror" in terminal.run(explain)
        assert "condition met" in terminal.run(*read_code_blocks("guides/kubectl.md", "Reading CRDs"))
        assert "north created (server dry run)" in terminal.run(
            *read_code_blocks("guides/kubectl.md", "Server-side dry runs")
        )
        output = terminal.run(validate)
        assert "north created (dry run)" in output
        assert "kind: Telescope" in output
        for name in ("chart/templates/telescope.yaml", "telescope.yaml"):
            manifest = terminal.directory / name
            manifest.write_text(manifest.read_text().replace("aperture", "aperure"))
            assert 'unknown field "aperureMillimetres"' in terminal.run(validate, exit_code=1)


def test_terraform_plans_without_cluster(terminal):
    serve, plan = read_code_blocks("guides/terraform.md")
    executable, plugin_directory = tools.install_terraform()
    terminal.env["PATH"] = f"{executable.parent}:{terminal.env['PATH']}"
    terminal.env |= {"CHECKPOINT_DISABLE": "1", "TF_CLI_ARGS_init": f"-plugin-dir={plugin_directory}"}
    config_path = terminal.directory / "terraform" / "main.tf"
    valid_config = config_path.read_text().replace("http://127.0.0.1:8080", terminal.url)
    with terminal.run_server(serve):
        config_path.write_text(valid_config)
        terminal.run(plan)
        config_path.write_text(valid_config.replace("aperture", "aperure"))
        assert "aperureMillimetres" in terminal.run(plan._replace(output=""), exit_code=1)


def test_proxy_backend_requires_bearer_token(cluster_terminal, api_server):
    with cluster_terminal.run_server(*read_code_blocks("guides/kubectl.md", "In front of a cluster")):
        url = f"{cluster_terminal.url}/openapi/v3"
        assert fetch(url).status == 401
        assert "apis/apps/v1" in fetch(url, headers={"Authorization": f"Bearer {api_server.token}"}).json["paths"]


@pytest.mark.parametrize("heading", ["Export the schema", "For another release"])
def test_kustomize_merges_example_resources(cluster_terminal, heading):
    cluster_terminal.run(*read_code_blocks("guides/kustomize.md", heading))
    (kustomization,) = read_code_blocks("guides/kustomize.md", "Use it", "yaml")
    (cluster_terminal.directory / "kustomization.yaml").write_text(kustomization.code)
    output = cluster_terminal.run(*read_code_blocks("guides/kustomize.md", "Use it"))
    specs = {resource["kind"]: resource["spec"] for resource in yaml.safe_load_all(output)}
    assert [listener["port"] for listener in specs["Gateway"]["listeners"]] == [8443, 80]
    containers = specs["Deployment"]["template"]["spec"]["containers"]
    assert [container["image"] for container in containers] == ["shop:2", "logs:1"]


def test_deployment_guide_installs_chart(cluster_terminal, api_server):
    shutil.copytree(REPOSITORY_ROOT / "helm", cluster_terminal.directory / "helm")
    cluster_terminal.run(*read_code_blocks("guides/deployment.md", "The chart"))
    (deployment,) = api_server.request("/apis/apps/v1/namespaces/crd-openapi/deployments").json["items"]
    assert deployment["spec"]["replicas"] == 2


def test_operations_guide_reads_readiness_and_metrics(terminal):
    with terminal.run_server(CodeBlock("", "sh", "crd-openapi serve --demo")):
        assert "crd_openapi_ready 1" in terminal.run(*read_code_blocks("guides/operations.md"))


def test_python_guide_pytest_suite_passes(terminal):
    (suite,) = read_code_blocks("guides/python.md", language="python")
    (terminal.directory / "test_crds.py").write_text(suite.code)
    assert "3 passed" in terminal.run(*read_code_blocks("guides/python.md"))


def test_reference_pages_are_served_and_exported(terminal):
    export, serve = read_code_blocks("guides/reference-pages.md")
    with terminal.run_server(serve):
        assert b"Telescope" in fetch(f"{terminal.url}/docs/").content
    terminal.run(export)
    for page in ("site/index.html", "reference/observatory.example.com/v1/telescopes.md"):
        assert "Telescope" in (terminal.directory / page).read_text()


def test_registry_guide_script_saves_openapi_document(terminal):
    terminal.run(*read_code_blocks("guides/registry.md"))
    swagger = json.loads((terminal.directory / "swagger.json").read_text())
    assert "io.k8s.networking.gateway.v1.Gateway" in swagger["definitions"]
