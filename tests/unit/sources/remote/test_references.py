import pytest

import aggregator
from aggregator.sources.remote.credentials import extract_credentials, redact_secrets, strip_credentials
from aggregator.sources.remote.git_reference import GitReference
from aggregator.sources.remote.references import is_remote_source
from tests.builders.files import build_crd_yaml, write_files


@pytest.mark.parametrize("path", [r"C:\crds", "C://crds", "crds/git:main", "github", "-"])
def test_local_path_is_not_remote_source(path):
    assert not is_remote_source(path)


def test_existing_path_takes_precedence_over_remote_syntax(tmp_path, monkeypatch):
    monkeypatch.chdir(
        write_files(tmp_path, {"git:main:crds/a.yaml": build_crd_yaml("A"), "helm:b": build_crd_yaml("B")})
    )
    assert len(aggregator.load("git:main:crds", "helm:b").crds) == 2


@pytest.mark.parametrize(
    ("source", "expected_fields"),
    [
        ("git:release/1.0:config/crd", (None, "release/1.0", "config/crd")),
        ("git:HEAD@{1}", (None, "HEAD@{1}", "")),
        ("git+https://example.com/r", ("https://example.com/r", "HEAD", "")),
        ("git+https://u:p@example.com/r#a@b", ("https://u:p@example.com/r", "HEAD", "a@b")),
        ("git+https://u:p#/q@example.com/r@a/b#c", ("https://u:p#/q@example.com/r", "a/b", "c")),
        ("git+ssh://git@example.com:22/r.git@app@1.0#c", ("ssh://git@example.com:22/r.git", "app@1.0", "c")),
        ("git+git@example.com:o/r@release/1#c", ("git@example.com:o/r", "release/1", "c")),
        ("git+git@example.com:o/r#c", ("git@example.com:o/r", "HEAD", "c")),
        ("git+https://[::1]:8443/r@v1", ("https://[::1]:8443/r", "v1", "")),
        (r"git+C:\work\r@v1#c", (r"C:\work\r", "v1", "c")),
    ],
)
def test_git_reference_parses_url_revision_and_path(source, expected_fields):
    assert GitReference.parse(source) == GitReference(*expected_fields)


@pytest.mark.parametrize("user_info", ["hunter2", "me:hunter2", "me@corp:hunter2", "me:a/hunter2", "me:a#?hunter2"])
def test_credentials_are_removed(user_info):
    url = f"https://{user_info}@example.com:8443/a@1/crds.yaml?signature=open%20sesame"
    assert strip_credentials(url) == "https://example.com:8443/a@1/crds.yaml"
    assert redact_secrets("hunter2, open sesame", extract_credentials(url)) == "***, ***"
