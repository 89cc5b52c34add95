"""Runs validators, generators and compilers on the views of public operators and of the edge cases."""

import json
import re

import pytest
from openapi_spec_validator import validate

from aggregator.schema.keywords import X_GVK
from tests.builders.crds import CASES_DIRECTORY, make_crd
from tests.builders.schemas import INT_OR_STRING_SCHEMA, STRING, build_array, build_record
from tests.harness import generators
from tests.harness.generators import IS_FULL_RUN, read_recipe, run_export, run_shell
from tests.harness.product import Server
from tests.tables.json_schema_objects import build_probe_crd, generate_probes

OPERATORS = ("cert-manager", "helm-controller", "keda")
FULL_RUN_OPERATORS = ("argo-cd", "cloudnative-pg", "gateway-api", "istio", "kcp", "prometheus-operator")
EDGE_CASE_DIRECTORIES = [CASES_DIRECTORY / name for name in ("edge", "kcp", "legacy", "codegen")]
TSC_COMMAND = "tsc --strict --noEmit --target es2022 --module es2022 --moduleResolution bundler calls.ts"

TYPESCRIPT_RESOURCES = """
const gateway: K8sGateway = {
  apiVersion: "gateway.networking.k8s.io/v1",
  kind: "Gateway",
  metadata: { name: "edge" },
  spec: {
    gatewayClassName: "edge",
    addresses: [{ value: "192.0.2.7" }],
    listeners: [{ name: "http", port: 80, protocol: "HTTP" }],
  },
};
const chart: HelmChart = {
  apiVersion: "helm.cattle.io/v1",
  kind: "HelmChart",
  spec: { set: { replicas: 3, tag: "stable" }, values: { nested: [1, { two: true }] } },
};
"""
TYPESCRIPT_CALLS = {
    "TypeScript with openapi-typescript": """
import createClient from "openapi-fetch";
import type { HelmChart, K8sGateway, paths } from "./api.js";
const client = createClient<paths>();
const params = { path: { namespace: "default" } };
const gateways = "/apis/gateway.networking.k8s.io/v1/namespaces/{namespace}/gateways";
await client.POST(gateways, { params, body: gateway });
await client.POST("/apis/helm.cattle.io/v1/namespaces/{namespace}/helmcharts", { params, body: chart });
const port: number | undefined = (await client.GET(gateways, { params })).data?.items[0].spec.listeners[0].port;
await client.DELETE(`${gateways}/{name}`, { params: { path: { namespace: "default", name: "edge" } } });
// @ts-expect-error: a Gateway needs listeners
await client.POST(gateways, { params, body: { ...gateway, spec: { gatewayClassName: "edge" } } });
""",
    "TypeScript with openapi-generator": """
import { GatewayApi, HelmApi, type HelmChart, type K8sGateway } from "./kube/index.js";
const [api, namespace] = [new GatewayApi(), "default"];
await api.createK8sGateway({ namespace, body: gateway });
await new HelmApi().createHelmChart({ namespace, body: chart });
const port: number = (await api.listK8sGateways({ namespace })).items[0].spec.listeners[0].port;
await api.deleteK8sGateway({ namespace, name: "edge" });
// @ts-expect-error: a Gateway needs listeners
await api.createK8sGateway({ namespace, body: { spec: {} } });
""",
}


@pytest.fixture
def project(corpus, tmp_path):
    """A directory with the client view of the kinds that trigger generator bugs."""
    kinds = (
        "Gateway",
        "HTTPRoute",
        "VirtualService",
        "HelmChart",
        "PodMonitor",
        "Loom",
        "LoomStatus",
        "Kiln",
        "Estate",
    )
    filters = [] if IS_FULL_RUN else ["--version=v1", *(f"--kind={kind}" for kind in kinds)]
    run_export("client", tmp_path / "client.json", corpus("operators"), *EDGE_CASE_DIRECTORIES, *filters)
    return tmp_path


@pytest.mark.parametrize("source", ["cases", *OPERATORS, *FULL_RUN_OPERATORS * IS_FULL_RUN])
def test_python_generators_emit_model_for_every_kind(corpus, tmp_path, source):
    paths = EDGE_CASE_DIRECTORIES if source == "cases" else [corpus("operators") / source]
    document = json.loads(run_export("client", tmp_path / "client.json", *paths).read_bytes())
    validate(document)
    assert run_shell(read_recipe("codegen.md", "Python with openapi-python-client"), tmp_path) == "Generating kube\n"
    assert run_shell(read_recipe("codegen.md", "Pydantic models"), tmp_path) == ""
    kinds = {name.lower() for name, schema in document["components"]["schemas"].items() if X_GVK in schema}
    for module in ("kube.models", "models"):
        exported_names = run_shell(f"python -B -c 'import {module} as found; print(*dir(found))'", tmp_path)
        assert kinds <= set(exported_names.lower().split())


def test_python_models_accept_null_in_nullable_fields(tmp_path):
    nullable = {"nullable": True}
    spec = build_record("text", text=STRING | nullable, spare=build_record(name=STRING) | nullable)
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(schema=build_record(spec=spec))))
    run_export("client", tmp_path / "client.json", tmp_path / "crd.json")
    for heading in ("Python with openapi-python-client", "Pydantic models"):
        run_shell(read_recipe("codegen.md", heading), tmp_path)
    (tmp_path / "read.py").write_text(
        "import json, kube.models, models\n"
        "given = {'text': None, 'spare': None}\n"
        "plain = kube.models.WidgetSpec.from_dict(given).to_dict()\n"
        "print(json.dumps([plain, models.WidgetSpec(**given).model_dump()]))"
    )
    assert json.loads(run_shell("python -B read.py", tmp_path)) == [{"text": None, "spare": None}] * 2


def test_pydantic_enums_and_constrained_strings_equal_builtin_strings(tmp_path):
    mode, name = STRING | {"enum": ["On", "Off"]}, STRING | {"maxLength": 9, "pattern": "^[a-z]+$"}
    name_map = {"type": "object", "additionalProperties": name}
    spec = build_record(
        mode=mode,
        modes=build_array(mode),
        name=name,
        names=build_array(name),
        keyed=name_map,
        port=INT_OR_STRING_SCHEMA,
    )
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(schema=build_record(spec=spec))))
    run_export("client", tmp_path / "client.json", tmp_path / "crd.json")
    run_shell(read_recipe("codegen.md", "Pydantic models"), tmp_path)
    (tmp_path / "read.py").write_text(
        "import models\n"
        "given = {'mode': 'On', 'modes': ['Off'], 'name': 'a', 'names': ['b'], 'keyed': {'c': 'd'}, 'port': 'http'}\n"
        "widget = models.Widget(spec=given)\n"
        "print(widget.kind == 'Widget', [key for key, value in given.items() if getattr(widget.spec, key) != value])"
    )
    assert run_shell("python -B read.py", tmp_path) == "True []\n"


@pytest.mark.parametrize("heading", TYPESCRIPT_CALLS)
def test_typescript_calls_compile(project, heading):
    bin_directories = generators.install_java(), *generators.create_node_project(project)
    run_shell(read_recipe("codegen.md", heading), project, *bin_directories)
    (project / "calls.ts").write_text(TYPESCRIPT_RESOURCES + TYPESCRIPT_CALLS[heading])
    assert run_shell(TSC_COMMAND, project, *bin_directories) == ""


def test_go_client_builds(project):
    run_shell(read_recipe("codegen.md", "Go"), project, generators.install_java(), generators.install_go())
    assert "Picks *int64" in (project / "kube" / "model_loom_spec.go").read_text()


def test_redocly_builds_reference_page(project):
    run_shell(
        read_recipe("codegen.md", "A reference page with Redocly"), project, *generators.create_node_project(project)
    )
    assert "Create VirtualService" in (project / "api.html").read_text()


def run_node_script(directory, script, **values):
    (directory / "values.json").write_text(json.dumps(values))
    (directory / "script.cjs").write_text(f'const {{ {", ".join(values)} }} = require("./values.json");\n{script}')
    return json.loads(run_shell("node script.cjs", directory, *generators.create_node_project(directory)))


def test_every_schema_compiles_in_ajv_and_python(corpus, tmp_path):
    sources = [corpus(name) for name in ("operators", *("aws",) * IS_FULL_RUN)]
    files = sorted(run_export("jsonschema", tmp_path / "schemas", *sources, *EDGE_CASE_DIRECTORIES).rglob("*.json"))
    files += run_export("jsonschema", tmp_path / "builtins", "--builtins").glob("*/*.json")
    script = """
    const Ajv = require("ajv");
    const compile = (file) => new Ajv({ strictTypes: false, code: { optimize: false } }).compile(require(file));
    console.log(files.filter(compile).length);
    """
    assert run_node_script(tmp_path, script, files=list(map(str, files))) == len(files) > 190
    for pattern in {
        pattern_literal for file in files for pattern_literal in re.findall(r'"pattern": (".*")', file.read_text())
    }:
        re.compile(json.loads(pattern))


def test_ajv_results_match_api_server(tmp_path):
    (tmp_path / "crd.json").write_text(json.dumps(build_probe_crd()))
    run_export("jsonschema", tmp_path / "schemas", tmp_path / "crd.json")
    script = """
    const Ajv = require("ajv");
    const validate = new Ajv({ strictTypes: false }).compile(require("./schemas/example.com/probe_v1.json"));
    console.log(JSON.stringify(probes.filter(([manifest, valid]) => validate(manifest) !== valid)));
    """
    assert run_node_script(tmp_path, script, probes=generate_probes()) == []


def get_editor_diagnostics(directory, text, settings=None):
    """Return yaml-language-server's messages for the manifest `text` in the workspace `directory`, offline."""
    script = """
    const rpc = require("vscode-jsonrpc/node");
    const server = require("child_process").spawn("yaml-language-server", ["--stdio"]);
    const editor = rpc.createMessageConnection(server.stdout, server.stdin);
    const off = { enable: false };
    const settings = { yaml: { validate: true, schemaStore: off, kubernetesCRDStore: off, ...own } };
    editor.onRequest(() => null);
    editor.onNotification("textDocument/publishDiagnostics", ({ diagnostics }) => {
      console.log(JSON.stringify(diagnostics.map((found) => found.message)));
      server.kill();
      process.exit();
    });
    editor.listen();
    editor.sendRequest("initialize", { processId: null, rootUri, capabilities: {} }).then(() => {
      editor.sendNotification("initialized", {});
      editor.sendNotification("workspace/didChangeConfiguration", { settings });
    });
    editor.onRequest("workspace/configuration", ({ items }) => {
      const textDocument = { uri: `${rootUri}/deploy/app.yaml`, languageId: "yaml", version: 1, text };
      setTimeout(() => editor.sendNotification("textDocument/didOpen", { textDocument }), 500);
      return items.map(({ section }) => settings[section] ?? {});
    });
    """
    return run_node_script(directory, script, rootUri=directory.as_uri(), text=text, own=settings or {})


def test_language_server_uses_documented_schema_comment(tmp_path):
    run_shell(read_recipe("jsonschema.md", "Export the schemas"), tmp_path)
    manifest = read_recipe("jsonschema.md", "For one file", "yaml")
    assert get_editor_diagnostics(tmp_path, f"{manifest}  colour: red\n") == ["Property colour is not allowed."]


MULTI_DOCUMENT_YAML = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicaz: 2
  selector: {matchLabels: {app: shop}}
  template: {spec: {containers: [{name: shop, resources: {limits: {cpu: 1, memory: 1GB}}}]}}
---
apiVersion: observatory.example.com/v1
kind: Telescope
metadata: {name: north}
spec: {apertureMillimetres: 400, colour: red}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {ports: [{port: 80, targetPort: http}]}
---
replicas: of a values file
"""


@pytest.mark.parametrize("served", [False, True], ids=["exported", "served"])
def test_yaml_schemas_setting_validates_every_document_in_file(tmp_path, served):
    run_shell(read_recipe("jsonschema.md", "Export the schemas"), tmp_path)
    schemas = json.loads(read_recipe("jsonschema.md", "In an editor", "json"))["yaml.schemas"]
    with Server("--demo", "--builtins") as server:
        if served:
            schemas = {f"{server.url}/jsonschema/all.json": globs for globs in schemas.values()}
        first_message, second_message, third_message = get_editor_diagnostics(
            tmp_path, MULTI_DOCUMENT_YAML, {"schemas": schemas}
        )
    assert {first_message[:18], second_message[:18]} == {"Property replicaz ", "String does not ma"}
    assert third_message == "Property colour is not allowed."
