"""An aggregated API that serves only OpenAPI v2, and names its definitions after Go packages."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.access import write_self_signed_certificate

GROUP = "legacy.example.com"
THINGS_PATH = f"/apis/{GROUP}/v1/things"

_GVK = {"group": GROUP, "version": "v1", "kind": "Thing"}
_RESPONSES = {"200": {"description": "OK", "schema": {"$ref": "#/definitions/example.com~1api~1v1.Thing"}}}
_GET_OPERATION = {"produces": ["application/json"], "responses": _RESPONSES}
_LIST_OPERATION = _GET_OPERATION | {
    "operationId": "listThings",
    "x-kubernetes-action": "list",
    "x-kubernetes-group-version-kind": _GVK,
}
_DOCUMENTS = {
    "/openapi/v2": {
        "swagger": "2.0",
        "info": {"title": "Legacy", "version": "1"},
        "paths": {
            "/apis/": {"get": _GET_OPERATION},
            "/version/": {"get": _GET_OPERATION},
            THINGS_PATH: {"get": _LIST_OPERATION},
        },
        "definitions": {
            "example.com/api/v1.Thing": {
                "type": "object",
                "properties": {"part": {"$ref": "#/definitions/example.com~1api~1v1.Part"}},
                "x-kubernetes-group-version-kind": [_GVK],
            },
            "example.com/api/v1.Part": {"type": "object", "properties": {"weight": {"type": "integer"}}},
        },
    },
    f"/apis/{GROUP}/v1": {
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": f"{GROUP}/v1",
        "resources": [{"name": "things", "singularName": "", "namespaced": False, "kind": "Thing", "verbs": ["list"]}],
    },
}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        document = _DOCUMENTS.get(self.path.partition("?")[0])
        self.send_response(200 if document else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document or {}).encode())


@contextmanager
def run_v2_only_api(cluster, directory):
    """Serve the API on loopback and register it with `cluster` for the duration of the `with` block."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*write_self_signed_certificate(directory))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        spec = {"group": GROUP, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
        spec["service"] = {"name": "legacy", "namespace": "default", "port": server.server_port}
        api_service = {"metadata": {"name": f"v1.{GROUP}"}, "spec": spec | {"insecureSkipTLSVerify": True}}
        cluster.kubectl("create", "service", "externalname", "legacy", "--external-name=localhost")
        assert cluster.request("/apis/apiregistration.k8s.io/v1/apiservices", "POST", api_service).status == 201
        try:
            yield
        finally:
            cluster.kubectl("delete", "apiservice", f"v1.{GROUP}")
            server.shutdown()
