"""No parser message quotes a scalar, regardless of how a document that contains a secret is corrupted."""

import io
import json
import random

import pytest
from flask import Flask

from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.errors import SourceError
from aggregator.core.manifests.documents import read_documents
from aggregator.core.manifests.parsing import parse_documents
from aggregator.core.status import StatusError
from aggregator.diffing.acceptances import read_acceptances
from aggregator.kubeclient.auth.target import resolve_target
from aggregator.server.routes import request_parsing

MARKER = "hunter2"
MUTATION_COUNT = 500
SECRET = {"apiVersion": "v1", "kind": "Secret", "stringData": {"user": "admin", "password": MARKER}}
MANIFESTS = [
    f"apiVersion: v1\nkind: Secret\nstringData:\n  user: admin\n  password: {MARKER}\n",
    f'kind: Secret\nstringData: {{user: [admin], password: "{MARKER}"}}\n',
    f"kind: List\nitems:\n- stringData:\n    password: |\n      {MARKER}\n",
    json.dumps(SECRET),
    json.dumps([SECRET], indent=2),
]
KUBECONFIG = f"""current-context: a
contexts: [{{name: a, context: {{cluster: a, user: a}}}}]
clusters: [{{name: a, cluster: {{server: "https://127.0.0.1:1"}}}}]
users:
- name: a
  user:
    token: {MARKER}
"""
FRAGMENTS = [
    *(bytes([character]) for character in b"*&!%@`|>?:-#,[]{}\"'\\\t\n\r \x00\x1b\xff"),
    *(f"!!{tag} ".encode() for tag in ("int", "float", "bool", "null", "binary", "timestamp", "map", "set", "merge")),
    *(b"!!", b"!<", b"!e!", b"!%ff", b"!%c0%80", b"!%ed%a0%80", b"\\x", b"\\u", b"\\U", b"\\/", b"\\'", b"\\ud800"),
    *(b"\n%", b"\n%TAG ", b"\n%YAML ", b"\n---\n", b"\n...\n", b"<<: ", b"<<: *", b"&a ", b"*a ", b": ", b"{{"),
    *(b"\n  password: ", b'", "password": "', b"\xef\xbb\xbf", b"\xc2\x85", b"1e999", b"0x", b"[" * 300),
]


def generate_mutations(documents):
    """Yield each document with each fragment before MARKER, then MUTATION_COUNT seeded random mutations."""
    encoded_documents, marker = [document.encode() for document in documents], MARKER.encode()
    for content in encoded_documents:
        for fragment in FRAGMENTS:
            yield content.replace(marker, fragment + marker)
    generator = random.Random(0)
    for _ in range(MUTATION_COUNT):
        content = generator.choice(encoded_documents)
        for _ in range(generator.randint(1, 3)):
            marker_index = max(content.find(marker), 0)
            index = generator.choice([marker_index, marker_index + len(marker), generator.randint(0, len(content))])
            deleted_length = generator.choice([0, 0, 0, 1, 2, len(content)])
            content = content[:index] + generator.choice(FRAGMENTS) + content[index + deleted_length :]
        yield content


def read_manifest_messages(content, _path):
    try:
        documents = list(read_documents(io.BytesIO(content)))
    except InvalidInputError as error:
        return [repr(error.diagnostics)]
    messages = [repr(error) for document in documents for error in document.errors]
    warnings = [warning for document in documents for manifest in document.manifests for warning in manifest.warnings]
    # A warning's path consists of keys, and a mutation can turn the marker into a key.
    return messages + [f"{warning.cause} {warning.cure}" for warning in warnings]


def read_kubeconfig_messages(content, path):
    path.write_bytes(content)
    try:
        resolve_target(str(path))
    except SourceError as error:
        return [str(error)]
    return []


def read_accept_messages(content, path):
    path.write_bytes(content)
    try:
        read_acceptances(str(path))
    except SourceError as error:
        return [str(error)]
    return []


APP = Flask(__name__)


def read_http_body_messages(content, _path):
    messages = []
    for content_type in ("application/json", "application/yaml"):
        with APP.test_request_context(method="POST", data=content, content_type=content_type):
            try:
                request_parsing.parse_body()
            except StatusError as error:
                messages.append(str(error))
    return messages


@pytest.mark.parametrize(
    ("read_messages", "documents"),
    [
        (read_manifest_messages, MANIFESTS),
        (read_accept_messages, MANIFESTS),
        (read_http_body_messages, MANIFESTS),
        (read_kubeconfig_messages, [KUBECONFIG]),
    ],
)
def test_messages_never_contain_marker(read_messages, documents, tmp_path, capfd):
    message_count = 0
    for content in generate_mutations(documents):
        for message in read_messages(content, tmp_path / "input"):
            assert MARKER[:4] not in message, content
            assert "0xff" not in message, content
            message_count += 1
    assert message_count > MUTATION_COUNT / 2
    assert capfd.readouterr() == ("", "")


def test_boolean_warning_is_independent_of_value():
    warnings = [parse_documents(f"password: {word}")[1] for word in ("y", "yes", "No", "OFF")]
    assert [warning.code.slug for warning in warnings[0]] == ["yaml-boolean"]
    assert all(warning == warnings[0] for warning in warnings)
