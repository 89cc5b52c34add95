"""Writes schemas/builtins.json from a real kube-apiserver: python -m scripts.make_builtins

aggregator/kube/bundled/structure.py documents the compact format and expands it.
"""

import json
import tempfile
from pathlib import Path

from aggregator.kube.operations import HTTP_METHODS
from aggregator.schema.keywords import V3_REF_PREFIX, X_GVK
from aggregator.schema.walker import walk_schema
from aggregator.sources.factory import open_sources
from aggregator.sources.options import SourceOptions
from tests.harness.api_server import ApiServer

BUILTINS_PATH = Path(__file__).parents[1] / "schemas" / "builtins.json"


def build_builtins_json(kubeconfig):
    """Return the file's content for a cluster without CRDs, with one line for each schema, path or resource."""
    *_, update = (source.read() for source in open_sources(SourceOptions(cluster=True, kubeconfig=str(kubeconfig))))
    structure = _StructureBuilder()
    for path, api in update.builtins.documents.items():
        document = api.load_document()
        structure.paths[path] = {url: structure.compact_path_item(item) for url, item in document["paths"].items()}
        for name, schema in document["components"]["schemas"].items():
            for node, _ in walk_schema(schema, include_branches=True):
                node.pop("description", None)
            assert structure.schemas.setdefault(name, schema) == schema, (
                f"two documents define the schema {name} differently"
            )
    sections = {
        "mediaTypes": _format_json(structure.media_types, 1),
        "parameters": _format_json(dict(sorted(structure.parameters.items())), 1),
        "schemas": _format_json(dict(sorted(structure.schemas.items())), 1),
        "paths": _format_json(structure.paths, 2),
        "resources": _format_json({path: api.resources for path, api in update.builtins.apis.items()}, 2),
    }
    return "{\n" + ",\n".join(f'"{name}":{text}' for name, text in sections.items()) + "\n}\n"


class _StructureBuilder:
    def __init__(self):
        self.media_types, self.parameters, self.schemas, self.paths = {}, {}, {}, {}

    def compact_path_item(self, item):
        operations = {method: self._compact_operation(item[method]) for method in HTTP_METHODS if method in item}
        return operations | self._compact_parameters(item)

    def _compact_operation(self, operation):
        (tag,) = operation["tags"]
        compact = {"tag": tag, "id": operation["operationId"], **self._compact_parameters(operation)}
        if body := operation.get("requestBody"):
            compact["body"] = self._compact_content(body)
            if not body.get("required"):
                compact["bodyIsOptional"] = True
        compact["codes"] = [int(code) for code in operation["responses"] if code != "401"]
        compact["answer"] = self._compact_content(operation["responses"]["200"])
        if X_GVK in operation:
            compact["action"] = operation["x-kubernetes-action"]
            compact["kind"] = "{group}/{version}/{kind}".format_map(operation[X_GVK])
        return compact

    def _compact_parameters(self, parent):
        keys = []
        for parameter in parent.get("parameters", ()):
            stripped = {key: value for key, value in parameter.items() if key != "description"}
            keys.append(_intern_value(self.parameters, parameter["name"], stripped))
        return {"parameters": " ".join(keys)} if keys else {}

    def _compact_content(self, body):
        schema = next(iter(body["content"].values()))["schema"]
        key = _intern_value(self.media_types, "m", list(body["content"]))
        return [key, schema["$ref"].removeprefix(V3_REF_PREFIX) if "$ref" in schema else schema]


def _intern_value(table, name, value):
    """Add `value` to `table` and return its key: `name`, with a numeric suffix if `name` has a different value."""
    key, suffix = name, 1
    while table.setdefault(key, value) != value:
        suffix += 1
        key = f"{name}{suffix}"
    return key


def _format_json(value, levels):
    """Serialize `value` as JSON, with one line for each member of the first `levels` levels."""
    if not levels:
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, list):
        return "[\n" + ",\n".join(_format_json(item, levels - 1) for item in value) + "\n]"
    return (
        "{\n" + ",\n".join(f"{json.dumps(key)}:{_format_json(item, levels - 1)}" for key, item in value.items()) + "\n}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, ApiServer(Path(directory)) as server:
        BUILTINS_PATH.write_text(build_builtins_json(server.kubeconfig))
