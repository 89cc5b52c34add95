"""Output of failed downloads and generators, and intact non-CRD files that must not be reported as damaged."""

import json

_STATUS = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 403}
_PATCH_HEADER = (
    "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: widgets.example.com\n"
)
FAILED_DOWNLOADS = {
    "empty": "",
    "comments": "---\n# Source: app/templates/crd.yaml\n",
    "http status": "404: Not Found",
    "html": "<!DOCTYPE html>\n<html>\n<body>Sign in</body>\n</html>\n",
    "xml": '<?xml version="1.0"?>\n<Error><Code>NoSuchKey</Code></Error>',
    "json error": '{\n  "message": "Not Found",\n  "status": "404"\n}\n',
    "registry error": '{"errors":[{"code":"UNAUTHORIZED"}]}',
    "api status": json.dumps(_STATUS, indent=2),
    "minified api status": json.dumps(_STATUS),
    "command error": "error: the server doesn't have a resource type\n",
    "multi-line error": "Error: chart not found\nUse --debug flag to render out invalid YAML\n",
    "shell error": "bash: kustomize: command not found\n",
    "arbitrary json": '{"ok":false,"reason":"denied"}',
    "json with a kind": '{\n  "kind": "Error"\n}\n',
    "plain text": "no healthy upstream",
    "empty list": "apiVersion: v1\nitems: []\nkind: List\n",
    "lfs pointer": f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n",
    "null bytes": "\0" * 64,
}
GLOB_SIBLINGS = {
    "kustomization.yaml": "resources:\n- widget.yaml\n",
    "kustomizeconfig.yaml": "nameReference:\n- kind: Service\n  version: v1\n",
    "Chart.yaml": "apiVersion: v2\nname: app\n",
    "values.yaml": "",
    "role.json": '{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","metadata":{"name":"a"}}',
    "allow.yaml": "apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: a}\n",
    "status.yaml": "apiVersion: example.com/v1\nkind: Status\nmetadata: {name: a}\n",
    "list.yaml": "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Namespace\nkind: List\n",
    "webhook_patch.yaml": f"{_PATCH_HEADER}spec:\n  conversion:\n    strategy: Webhook\n",
    "json_patch.yaml": "- op: remove\n  path: /spec/versions/0\n",
}
RECOGNIZED_FILES = GLOB_SIBLINGS | {
    "package.json": '{"name": "app", "private": true}',
    "tsconfig.json": '{\n  // a comment\n  "compilerOptions": {}\n}\n',
    "ci/default-values.yaml": "",
    "templates/extra.yaml": "{{- range .Values.extra }}\n{{ toYaml . }}\n{{- end }}\n",
}
UNRECOGNIZED_FILES = {
    "dashboard.json": '{"title":"Dash","panels":[]}',
    "settings.json": "{}",
    "disabled.yaml": FAILED_DOWNLOADS["comments"],
    "meta.yaml": "Name: x\nVersion: 1\n",
}
