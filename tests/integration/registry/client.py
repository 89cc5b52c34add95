"""An HTTP client for the CustomResourceDefinition API of crd-openapi or kube-apiserver."""

import json
from contextlib import closing, contextmanager

from tests.harness.api_server import CRDS_PATH
from tests.harness.http import fetch, open_connection

JSON_TYPE = "application/json"
MERGE_PATCH_TYPE = "application/merge-patch+json"
STRATEGIC_PATCH_TYPE = "application/strategic-merge-patch+json"
JSON_PATCH_TYPE = "application/json-patch+json"
APPLY_PATCH_TYPE = "application/apply-patch+yaml"


class CrdClient:
    def __init__(self, server):
        self.server = server
        self._headers = {"Authorization": f"Bearer {server.token}"} if hasattr(server, "token") else {}

    def send(self, method, path="", body=None, content_type=JSON_TYPE, headers=None):
        request_headers = self._headers | ({"Content-Type": content_type} if content_type else {}) | (headers or {})
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        return fetch(self.server.url + CRDS_PATH + path, method, request_headers, content, self.server.ca)

    def create(self, crd):
        response = self.send("POST", "", crd)
        assert response.status == 201, response.content
        return response.json

    def get(self, name):
        response = self.send("GET", f"/{name}")
        assert response.status in (200, 404), response.content
        return response.json if response.status == 200 else None

    def list_names(self, query=""):
        return [crd["metadata"]["name"] for crd in self.send("GET", query).json["items"]]

    def merge_patch(self, name, patch):
        response = self.send("PATCH", f"/{name}", patch, MERGE_PATCH_TYPE)
        assert response.status == 200, response.content
        return response.json

    @contextmanager
    def watch(self, query=""):
        with closing(open_connection(self.server.url, self.server.ca, 60)) as connection:
            connection.request("GET", f"{CRDS_PATH}?watch=true&{query}", headers=self._headers)
            with closing(connection.getresponse()) as response:
                yield response


def get_conditions(crd):
    return {
        condition["type"]: (condition["status"], condition["reason"])
        for condition in crd["status"].get("conditions") or ()
    }


def get_crd_name(crd):
    return crd["metadata"]["name"]
