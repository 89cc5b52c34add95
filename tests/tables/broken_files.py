"""Malformed CRD files, and files that contain no CRD."""

import json

import yaml

from tests.builders.crds import make_crd

CRD_YAML = yaml.safe_dump(make_crd("Gadget"))
CRD_HEADER = (
    "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: gadgets.example.com\n"
)
HELM_TEMPLATE = "{{- if .Values.create }}\nkind: Role\n{{- end }}\n"
BROKEN_CRDS = {
    "syntax": f"{CRD_YAML}a: [".encode(),
    "invalid utf-8": CRD_YAML.encode() + b"# caf\xe9",
    "template": f"{HELM_TEMPLATE}{CRD_YAML}".encode(),
    "json": json.dumps(make_crd())[:-5].encode(),
    "utf-16": f"{CRD_YAML}a: [".encode("utf-16"),
    "followed by malformed document": f"{CRD_YAML}---\na: [".encode(),
    "missing document separator": f"{CRD_YAML}apiVersion: v1\nkind: Secret\n".encode(),
    "spec not indented": f"{CRD_HEADER}spec:\ngroup: example.com".encode(),
    "spec over-indented": f"{CRD_HEADER}  spec:\n    group: example.com".encode(),
    "truncated": f"{CRD_HEADER}spec:\n  group: example.com".encode(),
}
