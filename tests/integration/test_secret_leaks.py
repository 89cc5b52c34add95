"""Secrets in CRD files and Helm values do not leak into reports, logs or pages."""

import os

import pytest

import aggregator
from tests.builders.archives import build_chart_files
from tests.builders.files import build_crd_yaml, write_files
from tests.harness import tools
from tests.harness.product import Server, run_cli
from tests.harness.remote import run_web_server

TEMPLATE = """apiVersion: v1
kind: Secret
stringData:
  password: {{ .Values.password }}
  text: {{ tpl (.Values.text | default "text") . }}
{{- range .Values.items }}{{ end }}
{{- if .Values.db }}{{ required "db.host is required" .Values.db.host }}{{ end }}
{{- with .Values.token }}{{ fail (printf "bad token %s %s %q" (upper .) (b64enc .) .) }}{{ end }}
"""
SCHEMA = '{"properties": {"pin": {"pattern": "^[0-9]+$", "maximum": 9}}}'
LEAK_FRAGMENTS = ("hunt", "ter2", "ahvudgvy", "654", "$%^")  # ahvudgvy is "hunter" in lowercased base64.


def assert_no_leak(text):
    assert [fragment for fragment in LEAK_FRAGMENTS if fragment in text.lower()] == [], text


def test_malformed_secret_in_crd_file_is_not_quoted(tmp_path, monkeypatch):
    secrets = [f"kind: Secret\nstringData:\n  password: {value}\n" for value in ("*hunter2", "!!int hunter2")]
    write_files(tmp_path, {"all.yaml": "---\n".join([build_crd_yaml("Widget"), *secrets])})
    monkeypatch.chdir(tmp_path)
    outputs = [run_cli(*command) for command in (["check", "all.yaml"], ["diff", "all.yaml", "all.yaml"])]
    outputs = [result.stdout + result.stderr for result in outputs]
    with Server(tmp_path) as server:
        outputs += [server.get(path).content.decode() for path in ("/diagnostics", "/docs/")]
        outputs.append(server.log)
    for output in outputs:
        assert "an alias does not follow a complete anchor" in output
        assert "hunter2" not in output


@pytest.fixture
def get_helm_error(tmp_path, monkeypatch):
    files = {"templates/secret.yaml": TEMPLATE, "values.schema.json": SCHEMA, "values.yaml": "table: {key: 1}"}
    write_files(tmp_path, build_chart_files("app", files, "app/"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tools.install_helm().parent), prepend=os.pathsep)
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def get_error(**options):
        with pytest.raises(aggregator.SourceError, match="helm:app: helm failed: ") as raised:
            aggregator.load("helm:app", **options)
        return str(raised.value)

    return get_error


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("password=*hunter2", "app/templates/secret.yaml: error converting YAML to JSON: yaml: unknown anchor ***"),
        ("password=!!int hunter2hunter2", "cannot decode"),
        ("password=!!int xy hunter2hunter2", "cannot decode"),
        ("password=xy,hunter2", "key *** has no value"),
        ("hunter2", "key *** has no value"),
        ("text=x{{hunter2}}", "function *** not defined"),
        (r"items=hun\ter2", "<.Values.items>: range can't iterate over ***"),
        ("token=hunter2", "bad token *** *** ***"),
        ("token=x\nter2", "bad token"),
        ("token=$%^", "bad token ***"),
        ("pin=hunter2", "at '/pin': *** does not match pattern"),
        ("pin=87654321", "at '/pin': maximum: got ***"),
        ("pin=7654", "at '/pin': maximum: got ***"),
        (["db.user=app", "db.password=secret"], "(app/templates/secret.yaml:7:23): db.host is required"),
    ],
)
def test_helm_errors_redact_set_values(get_helm_error, setting, expected):
    message = get_helm_error(helm_set=setting)
    assert_no_leak(message)
    assert expected in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("password: *hunter2", "unknown anchor ***"),
        ("password: '*hunter2'", "app/templates/secret.yaml"),
        ("password: '{{hunter2}}'", "invalid map key"),
        ('token: "\\x68unter2"', "bad token *** *** ***"),
        ("items: 87654321", "range can't iterate over ***"),
        ("items: [x]\ntable: hunter2\ndb: {user: x}", "db.host is required"),
        ("# The host is required.\ndb: {password: hunter2}", "db.host is required"),
    ],
)
def test_helm_errors_redact_values_file_content(get_helm_error, tmp_path, content, expected):
    write_files(tmp_path, {"empty.yaml": "", "values.yaml": content})
    message = get_helm_error(helm_values="empty.yaml,values.yaml")
    assert_no_leak(message)
    assert expected in message


def test_helm_error_shows_only_location_with_values_url(get_helm_error):
    with run_web_server({"/values.yaml": "token: hunter2"}) as server:
        message = get_helm_error(helm_values=f"{server.url}/values.yaml?key=hunter2")
    assert "hunter2" not in message
    assert "error in app/templates/secret.yaml:8:28; the message is hidden" in message


def test_missing_values_file_is_named_in_error(get_helm_error):
    assert "absent.yaml: no such file" in get_helm_error(helm_values="absent.yaml")
