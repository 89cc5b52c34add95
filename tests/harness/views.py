"""Fetches a server's documents in forms that are easy to compare."""

from aggregator.catalog.updater import CatalogUpdater
from aggregator.server.context import ServerContext
from aggregator.server.flask_app import create_app
from tests.harness import parity
from tests.harness.http import HttpResponse

AGGREGATED_HEADERS = {"Accept": parity.AGGREGATED}
PROTOBUF_HEADERS = {"Accept": "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"}


def fetch_all_documents(server):
    """Return the ETag and the content of every OpenAPI and discovery document."""
    index = server.get("/openapi/v3").json["paths"]
    paths = ["/openapi/v2", "/openapi/v3", "/api", "/apis", *(f"/{path}" for path in index)]
    requests = [(path, {}) for path in paths + [entry["serverRelativeURL"] for entry in index.values()]]
    requests += [("/openapi/v2", PROTOBUF_HEADERS), ("/apis", AGGREGATED_HEADERS)]
    responses = {(path, *headers.values()): server.get(path, headers) for path, headers in requests}
    return {key: (response.headers["ETag"], response.content) for key, response in responses.items()}


def find_dangling_refs(document):
    """Return the unresolvable references of a v2 or v3 `document`. Its CRDs must have no field called $ref."""
    dangling_refs = []

    def visit_node(node):
        if isinstance(node, dict):
            if isinstance(node.get("$ref"), str):
                target = document
                for segment in node["$ref"].split("/")[1:]:
                    target = (target or {}).get(segment)
                if target is None:
                    dangling_refs.append(node["$ref"])
            node = list(node.values())
        if isinstance(node, list):
            for child in node:
                visit_node(child)

    visit_node(document)
    return dangling_refs


class InProcessServer:
    """The Flask application for `catalog`, with the same `get` method as `Server`."""

    def __init__(self, catalog):
        self._client = create_app(ServerContext(CatalogUpdater(catalog))).test_client()

    def get(self, path, headers=None):
        response = self._client.get(path, headers=headers)
        return HttpResponse(response.status_code, response.headers, response.get_data())
