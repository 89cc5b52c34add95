"""Runs the documented recipes verbatim against a real kube-apiserver."""

import shutil

import pytest

from tests.builders.crds import REPOSITORY_ROOT
from tests.harness import generators
from tests.harness.generators import read_recipe, run_shell

EXPECTED_OUTPUT = read_recipe("codegen.md", "Python with openapi-python-client", "text")
RUN_TYPESCRIPT_SCRIPT = read_recipe("codegen.md", "Connecting from TypeScript")
TYPE_ERROR_SNIPPETS = {
    "TypeScript with openapi-typescript": """
const [item, params] = [`${gateways}/{name}`, { path }] as const;
await client.PATCH(item, { params, body: { metadata: { labels: { old: null } }, spec: { listeners: null } } });
// @ts-expect-error: there is no such field
await client.PATCH(item, { params, body: { spec: { gatewayClasName: "a" } } satisfies GatewayPatch });
// @ts-expect-error: the field is a string
await client.PATCH(item, { params, body: { spec: { gatewayClassName: 5 } } });
// @ts-expect-error: a list is replaced whole, so its items are complete
await client.PATCH(item, { params, body: { spec: { listeners: [{ name: "a" }] } } });
// @ts-expect-error: only an apply can force
await client.PATCH(item, { params: { path, query: { force: true } }, body: {} });
// @ts-expect-error: an apply needs a field manager
await client.PATCH(`${item}/`, { params, body: gateway });
// @ts-expect-error: a list cannot watch
await client.GET(gateways, { params: { path, query: { watch: true } } });
// @ts-expect-error: the kind is a literal
await client.POST(gateways, { params, body: { ...gateway, kind: "Gatway" } });
""",
    "TypeScript with openapi-generator": """
GatewayPatchToJSONTyped({ metadata: { labels: { old: null } }, spec: { listeners: null } });
// @ts-expect-error: there is no such field
GatewayPatchToJSONTyped({ spec: { gatewayClasName: "a" } });
// @ts-expect-error: an apply needs a field manager
await api.applyGateway({ namespace, name, body: gateway });
// @ts-expect-error: the kind is a literal
await api.createGateway({ namespace, body: { ...gateway, kind: "Gatway" } });
""",
}
BUFFERED_WATCH_CALLS = {
    "Python with openapi-python-client": (
        'watch_gateways.sync("default", client=client, timeout_seconds=1).payload.read()'
    ),
    "Python with openapi-generator": 'api.watch_gateways("default", timeout_seconds=1)',
}


@pytest.fixture(scope="module")
def cluster(api_server):
    api_server.create(REPOSITORY_ROOT / "docs/examples/crds")
    return api_server


@pytest.fixture
def project(cluster, tmp_path):
    """A directory with the documented client.json. Teardown deletes the cluster's Gateways."""
    shutil.copytree(REPOSITORY_ROOT / "docs/examples/crds", tmp_path / "crds")
    run_shell(read_recipe("codegen.md", "Generating clients"), tmp_path)
    yield tmp_path
    cluster.kubectl("delete", "gateways", "--all")


@pytest.mark.parametrize("heading", BUFFERED_WATCH_CALLS)
def test_python_recipe_runs(cluster, project, heading):
    run_shell(read_recipe("codegen.md", heading), project, generators.install_java())
    watch_statement = f"print(json.loads({BUFFERED_WATCH_CALLS[heading]})['type'])"
    (project / "main.py").write_text(read_recipe("codegen.md", heading, "python") + watch_statement)
    assert run_shell("python -B main.py", project, KUBECONFIG=str(cluster.kubeconfig)) == EXPECTED_OUTPUT + "ADDED\n"


@pytest.mark.parametrize("heading", TYPE_ERROR_SNIPPETS)
def test_typescript_recipe_runs_and_invalid_calls_do_not_compile(cluster, project, heading):
    bin_directories = generators.install_java(), *generators.create_node_project(project)
    run_shell(read_recipe("codegen.md", heading), project, *bin_directories)
    (project / "package.json").write_text("{}")
    (project / "cluster.ts").write_text(read_recipe("codegen.md", "Connecting from TypeScript", "ts"))
    uncalled_function = f"export async function mistakes() {{{TYPE_ERROR_SNIPPETS[heading]}}}"
    (project / "main.ts").write_text(read_recipe("codegen.md", heading, "ts") + uncalled_function)
    assert (
        run_shell(RUN_TYPESCRIPT_SCRIPT, project, *bin_directories, KUBECONFIG=str(cluster.kubeconfig))
        == EXPECTED_OUTPUT
    )


def test_go_recipe_runs_with_client_go_stub(cluster, project):
    bin_directories = generators.install_java(), generators.install_go()
    run_shell(read_recipe("codegen.md", "Go"), project, *bin_directories)
    (project / "main.go").write_text(read_recipe("codegen.md", "Go", "go"))
    shutil.copytree(REPOSITORY_ROOT / "tests/harness/client_go", project / "client-go")
    run_shell("go mod edit -replace k8s.io/client-go=./client-go && go mod tidy", project, *bin_directories)
    connection_variables = {"SERVER": cluster.url, "TOKEN": cluster.token, "SSL_CERT_FILE": str(cluster.ca)}
    assert run_shell("go run .", project, *bin_directories, **connection_variables) == EXPECTED_OUTPUT
