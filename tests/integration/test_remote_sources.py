"""URLs, archives, git and Helm, through the CLI, the server and the library."""

import base64
import os
import pty
import signal
import ssl
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import aggregator
from aggregator.core import limits
from tests.builders.archives import build_chart_files, build_tgz, build_zip
from tests.builders.files import build_crd_yaml, write_files
from tests.harness import tools
from tests.harness.certificates import Certificate
from tests.harness.exports import read_directory
from tests.harness.http import wait_until
from tests.harness.product import COMMAND, Server, run_cli
from tests.harness.remote import commit_files, run_git, run_web_server
from tests.tables.damaged_files import FAILED_DOWNLOADS

FILES = {"crds/gadget.yaml": build_crd_yaml("Gadget"), "crds/widget.yaml": build_crd_yaml("Widget")}
BUNDLE = "---\n".join(FILES.values())
SECRET = "hunter2hunter2"
TEMPLATES = {
    "templates/extra.yaml": "{{- if .Values.extra }}\n" + build_crd_yaml("Extra") + "{{- end }}\n",
    "templates/fail.yaml": '{{- if .Values.token }}{{ fail (print "bad token " .Values.token) }}{{ end }}',
}
SOURCES = [
    "{url}/crds.yaml",
    "{url}/latest",
    "{url}/crds.zip",
    "{root}/crds.tar.gz",
    "{root}/crds.zip",
    "git:release/1:crds",
    "git:main:crds.tgz",
    "git+file://{root}/repo@v1#crds",
    "helm:{root}/chart",
    "helm:local/app@1.0.0",
]


@pytest.fixture(scope="module")
def remotes(tmp_path_factory):
    """Provide the same two CRDs in every source type. The repository, with a later commit, is the cwd."""
    root = tmp_path_factory.mktemp("remote")
    write_files(root, {"crds.tar.gz": build_tgz(FILES), "crds.zip": build_zip(FILES), **FILES})
    write_files(root / "chart", build_chart_files("app", FILES | TEMPLATES))
    first_commit = commit_files(root / "repo", FILES | {".gitattributes": "crds/widget.yaml export-ignore\n"})
    run_git(root / "repo", "branch", "release/1")
    run_git(root / "repo", "tag", "--annotate", "--message=One", "v1")
    commit_files(root / "repo", {"crds/later.yaml": build_crd_yaml("Later"), "crds.tgz": build_tgz(FILES)})
    responses = {
        "/crds.yaml": BUNDLE,
        "/crds.zip": build_zip(FILES),
        "/latest": (302, {"Location": "/app-1.0.0.tgz"}, ""),
        "/app-1.0.0.tgz": build_tgz(build_chart_files("app", FILES, "app/")),
        "/index.yaml": "apiVersion: v1\nentries:\n  app:\n  - {name: app, version: 1.0.0, urls: [app-1.0.0.tgz]}\n",
        "/page": "\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
        "/cut": (200, {"Content-Length": len(BUNDLE)}, FILES["crds/gadget.yaml"]),
        "/cut-chunks": (200, {"Transfer-Encoding": "chunked"}, "5\r\nkind:\r\n"),
        "/role.yaml": "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role",
        "/huge": (200, {"Content-Length": limits.MAX_FILE_BYTES + 1}, ""),
        "/loop": (302, {"Location": "/loop"}, ""),
        "/private/info/refs": (401, {"WWW-Authenticate": "Basic"}, ""),
    }
    with run_web_server(responses) as web_server, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PATH", str(tools.install_helm().parent), prepend=os.pathsep)
        for name in ("HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"):
            monkeypatch.setenv(name, str(root / "helm"))
        monkeypatch.setenv("KUBECONFIG", os.devnull)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(root / "repo")
        subprocess.run(["helm", "repo", "add", "local", web_server.url], check=True, capture_output=True)
        placeholders = {
            "root": root,
            "url": web_server.url,
            "host": web_server.host,
            "first": first_commit,
            "secret": SECRET,
        }
        yield SimpleNamespace(
            root=root,
            web_server=web_server,
            local_crds=aggregator.load(root / "crds"),
            expand_placeholders=lambda text: text.format(**placeholders),
        )


@pytest.mark.parametrize("source", SOURCES)
def test_remote_source_renders_same_bytes_as_local_files(remotes, source):
    source = remotes.expand_placeholders(source)
    result = run_cli("export", source, "--format=v2", "--output=-")
    assert result.stderr == ""
    assert result.returncode == 0
    assert result.stdout == remotes.local_crds.render("v2").decode()
    assert aggregator.load(source).render_files("v3") == remotes.local_crds.render_files("v3")


def test_server_does_not_refetch_sources_after_worker_restart(remotes, tmp_path):
    commit_files(tmp_path, {"local.yaml": build_crd_yaml("Local"), "other.yaml": build_crd_yaml("Other")})
    write_files(tmp_path, {"a.tgz": build_tgz({"a.yaml": build_crd_yaml("Packed")})})
    with run_web_server({"/a": build_crd_yaml("Downloaded")}) as web_server:
        url = f"http://me:{SECRET}@{web_server.host}/a?token={SECRET}"
        sources = [url, tmp_path / "a.tgz", "git:main:local.yaml", f"git+{tmp_path}#other.yaml", "helm:local/app"]
        with Server(*sources, env={"GIT_DIR": str(tmp_path / ".git")}) as server:
            before = server.get("/apis/example.com/v1").json
            for kind in ("Downloaded", "Packed", "Local", "Other", "Widget"):
                assert kind in str(before)
            pid = server.process.pid
            os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGKILL)
            wait_until(lambda: server.log.count("Loaded 6 CRDs") == 2)
            assert server.get("/apis/example.com/v1").json == before
            assert len(web_server.requests) == 1
            assert SECRET not in server.log


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("http://me:{secret}@{host}/absent?key={secret}", "{url}/absent: the server returned 404"),
        ("{url}/page", "{url}/page: it is an HTML page"),
        ("{url}/cut", "{url}/cut: the download is truncated"),
        ("{url}/role.yaml --demo", "{url}/role.yaml: no CRD was found, only other kinds (Role)"),
        ("git:v2:crds", "git:v2:crds: the repository has no branch, tag or commit v2"),
        ("git+{root}/repo@v2#crds", "couldn't find remote ref v2"),
        ("helm:{root}/chart --helm-set=token={secret}", "bad token ***"),
    ],
)
def test_export_of_failing_source_prints_one_error_and_writes_nothing(remotes, tmp_path, arguments, expected_message):
    arguments = [*remotes.expand_placeholders(arguments).split(), "--format=v3", "--output", tmp_path / "out"]
    result = run_cli("export", *arguments, env={"TMPDIR": str(tmp_path)})
    (message,) = result.stderr.splitlines()
    assert remotes.expand_placeholders(expected_message) in message
    assert result.returncode == 1
    assert result.stdout == ""
    assert SECRET not in message
    assert list(tmp_path.iterdir()) == []


def test_server_with_failing_source_does_not_start(remotes):
    result = run_cli("serve", "--bind=127.0.0.1:0", f"{remotes.web_server.url}/absent", timeout=60)
    assert result.returncode == 4
    assert len(result.stderr.splitlines()) == 1
    assert "404" in result.stderr


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("{url}/cut-chunks", "truncated"),
        ("{url}/huge", "exceeds the limit of 512 MiB"),
        ("{url}/loop", "redirects more than 10 times"),
        ("http://me:a/{secret}@{host}/a", "malformed"),
        ("oci://me:{secret}@{host}/a", "Prefix a chart with helm:"),
        ("git:v1:absent", "no file or directory absent"),
        ("git:v1:../outside", "no file or directory ../outside"),
        ("git:--help:crds", "not the name of a branch"),
        ("git+{root}/repo@--help", "not the name of a branch"),
        ("git+--help@v1", "expected the form"),
        ("git+ext::true@v1", "transport 'ext' not allowed"),
        ("git+{root}/repo@abc1234", "full hash"),
        ("git+{url}/private", "terminal prompts disabled"),
        ("git+http://{secret}@{host}/private?key={secret}@v1", "git failed"),
        ("helm:--help", "helm failed"),
        ("helm:local/app@2.0.0", "helm failed.*2.0.0"),
        ("helm:http://me:{secret}@{host}/absent.tgz?key={secret}", "404"),
    ],
)
def test_load_raises_source_error_with_reason(remotes, source, expected_message, monkeypatch, capfd):
    monkeypatch.delenv("GIT_ASKPASS", raising=False)
    with pytest.raises(aggregator.SourceError, match=expected_message) as raised:
        aggregator.load(remotes.expand_placeholders(source))
    assert SECRET not in str(raised.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("source", "program"), [("git:v1:crds", "git"), ("helm:local/app", "helm")])
def test_missing_program_is_named_in_error(source, program, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(aggregator.SourceError, match=f"{program} is required, but is not on the PATH"):
        aggregator.load(source)


@pytest.mark.parametrize("source", ["{url}/slow", "git+{url}/slow", "helm:{url}/slow"])
def test_unresponsive_server_times_out(remotes, source, monkeypatch):
    monkeypatch.setattr(limits, "READ_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(limits, "FETCH_TIMEOUT_SECONDS", 0.3)
    remotes.web_server.responses |= dict.fromkeys(["/slow", "/slow/info/refs"], lambda: time.sleep(5) or 404)
    with pytest.raises(aggregator.SourceError, match=r"timed out after 0\.2 s without data|timed out after 0\.3 s"):
        aggregator.load(remotes.expand_placeholders(source))


@pytest.mark.parametrize(
    "source",
    ["git:{first}:", "git:HEAD~1:./crds/", "git+{root}/repo@{first}", "git+file://{root}/repo@release/1#/crds"],
)
def test_reading_git_ref_does_not_modify_repository(remotes, source, monkeypatch):
    repository = remotes.root / "repo"
    # Git sets these variables when it runs a hook.
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository / ".git/index"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(repository / ".git/objects"))
    before = read_directory(repository)
    assert aggregator.load(remotes.expand_placeholders(source)).render("v2") == remotes.local_crds.render("v2")
    assert read_directory(repository) == before


@pytest.mark.parametrize("protocol_version", ["0", "2"])
@pytest.mark.parametrize(("object_format", "default_format"), [("sha256", "sha1"), ("sha1", "sha256")])
def test_git_source_reads_both_object_formats(
    remotes, tmp_path, monkeypatch, object_format, default_format, protocol_version
):
    run_git(tmp_path, "init", "--initial-branch=main", f"--object-format={object_format}")
    commit_id = commit_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_DEFAULT_HASH", default_format)
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'protocol.version={protocol_version}'")
    for ref in ("HEAD", "main", commit_id):
        for source in (f"git:{ref}:crds", f"git+file://{tmp_path}@{ref}#crds"):
            assert aggregator.load(source).render("v2") == remotes.local_crds.render("v2"), source
    with pytest.raises(aggregator.SourceError, match="couldn't find remote ref absent"):
        aggregator.load(f"git+file://{tmp_path}@absent")
    with pytest.raises(aggregator.SourceError, match="full hash"):
        aggregator.load(f"git+file://{tmp_path}@{commit_id[:-1]}")


def test_git_source_follows_only_symlinks_within_repository(tmp_path, monkeypatch):
    files = {
        "repo/a.txt": build_crd_yaml("A"),
        "repo/more/b.yaml": build_crd_yaml("B"),
        "repo/crds/old/c.yaml": build_crd_yaml("C"),
    }
    write_files(tmp_path, files | {"out.yaml": build_crd_yaml("Out")})
    links = {"a.yaml": "../a.txt", "more": "../more", "loop": ".", "out.yaml": tmp_path / "out.yaml"}
    for name, target in links.items():
        (tmp_path / "repo/crds" / name).symlink_to(target)
    commit_files(tmp_path / "repo", {})
    monkeypatch.chdir(tmp_path / "repo/more")
    for source in ("git:main:crds", "git:main:../crds"):
        assert [crd.names.kind for crd in aggregator.load(source, exclude="/old").crds] == ["A", "B"]


@pytest.mark.parametrize("source", ["git:HEAD:crds", "git+file://{repository}#crds"])
def test_export_does_not_overwrite_working_copy_of_git_source(tmp_path, monkeypatch, source):
    commit_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)
    result = run_cli("export", source.format(repository=tmp_path), "--format=v2", "--output=crds/gadget.yaml")
    assert result.returncode == 1
    assert "may be one of the inputs" in result.stderr
    assert run_git(tmp_path, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("entry", "reason"),
    [("vendor", "is a git submodule"), ("link.yaml", "is a link"), ("large.yaml", "is a Git LFS pointer")],
)
def test_unread_git_entry_fails_comparison_unless_excluded(tmp_path, monkeypatch, entry, reason):
    if entry == "vendor":
        commit_files(tmp_path / entry, {"a.yaml": build_crd_yaml("A")})
    elif entry == "link.yaml":
        (tmp_path / entry).symlink_to("../absent.yaml")
    else:
        write_files(tmp_path, {entry: FAILED_DOWNLOADS["lfs pointer"]})
    commit_files(tmp_path, FILES)
    write_files(tmp_path, {"crds/added.yaml": build_crd_yaml("Added")})
    monkeypatch.chdir(tmp_path)
    for arguments, exit_code in (
        (("diff", "git:main:", "crds"), 2),
        (("export", "crds", "--since=git:main:", "--format=markdown", "--output=out"), 1),
        (("serve", "crds", "--since=git:main:", "--bind=127.0.0.1:0"), 4),
    ):
        result = run_cli(*arguments, timeout=60)
        assert result.returncode == exit_code
        assert f"git:main:{entry}: {reason}" in result.stderr
    for arguments in (["git:main:"], ["crds", "--exclude", entry], ["crds", "--allow-unchecked"]):
        assert run_cli("diff", "git:main:", *arguments).returncode == 0


def test_submodule_fails_comparison_only_if_it_may_contain_missing_crd(tmp_path, monkeypatch):
    def diff_with_first_commit(source):
        return [
            change.code for change in aggregator.diff(aggregator.load("git:first:"), aggregator.load(source)).changes
        ]

    commit_files(tmp_path / "docs/theme", {"README.md": "1"})
    commit_files(tmp_path, FILES)
    run_git(tmp_path, "branch", "first")
    commit_files(tmp_path, {"crds/added.yaml": build_crd_yaml("Added")})
    monkeypatch.chdir(tmp_path)
    assert diff_with_first_commit(".") == diff_with_first_commit("git:main:") == ["crd-added"]
    commit_files(tmp_path / "docs/theme", {"a.yaml": build_crd_yaml("A")})
    commit_files(tmp_path, {})
    for source in (".", "git:main:"):
        with pytest.raises(aggregator.RenderError, match="theme: is a git submodule"):
            diff_with_first_commit(source)
    with pytest.raises(aggregator.SourceError, match="theme is a git submodule"):
        aggregator.load(demo=True).validate_files("git:main:")
    assert aggregator.load(demo=True).validate_files("git:main:", allow_unchecked=True)


@pytest.mark.parametrize("body", ["", "404: Not Found", '{"message": "Not Found"}'])
def test_url_without_crds_fails_validation_despite_other_sources(remotes, body):
    remotes.web_server.responses["/no-crds"] = (200, {}, body)
    result = run_cli("validate", "-", "--demo", "--crds", f"{remotes.web_server.url}/no-crds", stdin=BUNDLE)
    assert result.returncode == 2
    assert "/no-crds: no CRD was found" in result.stderr


def test_values_are_passed_to_helm(remotes, tmp_path):
    chart, values = f"helm:{remotes.root}/chart", write_files(tmp_path, {"v.yaml": "extra: true"}) / "v.yaml"
    assert len(aggregator.load(chart, helm_values=values).crds) == 3
    assert len(aggregator.load(chart, helm_values=[values], helm_set="extra=false").crds) == 2
    result = run_cli(
        "check", "--helm-values", values, env={"CRD_OPENAPI_PATHS": f"{remotes.root}/crds:{chart} git:v1:crds"}
    )
    assert result.stdout.startswith("3 CRDs published")
    with pytest.raises(aggregator.SourceError, match="require a source of the form helm:"):
        aggregator.load(remotes.root / "chart", helm_set="extra=true")


def test_export_of_chart_with_templated_crds_suggests_helm_prefix(remotes, tmp_path):
    result = run_cli("export", remotes.root / "chart", "--format=v2", "--output", tmp_path / "out")
    assert result.returncode == 1
    assert f"helm:{remotes.root}/chart," in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("chart", "output"), [("app", "app/crds/a.yaml"), ("app@1.0.0", "app/files/schema.txt"), ("app.tgz", "app.tgz")]
)
def test_export_does_not_overwrite_input_chart_files(remotes, tmp_path, chart, output):
    files = build_chart_files("app", {"crds/a.yaml": build_crd_yaml("A"), "files/schema.txt": "type: object"}, "app/")
    before = read_directory(write_files(tmp_path, files | {"app.tgz": build_tgz(files)}))
    with pytest.raises(aggregator.ExportError, match="is one of the inputs"):
        aggregator.load(f"helm:{tmp_path / chart}").export("v2", tmp_path / output)
    assert read_directory(tmp_path) == before


@pytest.mark.parametrize("option", [["--base"], []])
def test_url_used_as_path_is_reported_without_password(option):
    result = run_cli("check", *option, " http://user:sesame@127.0.0.1:1/a.tgz")
    assert result.returncode == 2
    assert "127.0.0.1:1/a.tgz" in result.stderr
    assert "sesame" not in result.stderr


def test_credentials_are_not_forwarded_on_cross_origin_redirect(remotes):
    with run_web_server(
        {"/a": (302, {"Location": "/b"}, ""), "/b": (307, {"Location": remotes.web_server.url + "/latest"}, "")}
    ) as web_server:
        crds = aggregator.load(f"http://me:{SECRET}%2F@{web_server.host}/a?key={SECRET}")
    authorization = "Basic " + base64.b64encode(f"me:{SECRET}/".encode()).decode()
    assert web_server.requests == [(f"/a?key={SECRET}", authorization), ("/b", authorization)]
    assert remotes.web_server.requests[-2:] == [("/latest", None), ("/app-1.0.0.tgz", None)]
    assert SECRET not in repr((crds.crds, crds.render_files("html")))


def test_urls_differing_only_in_query_are_both_read(remotes):
    remotes.web_server.responses |= {"/get?a": build_crd_yaml("A"), "/get?b": build_crd_yaml("B")}
    assert len(aggregator.load(f"{remotes.web_server.url}/get?a", f"{remotes.web_server.url}/get?b").crds) == 2


def test_tls_is_verified_and_redirect_to_http_is_rejected(remotes, tmp_path, monkeypatch):
    certificate, key = Certificate("server", is_ca=True).write(tmp_path / "server")
    tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls_context.load_cert_chain(certificate, key)
    with run_web_server(
        {"/a": BUNDLE, "/down": (302, {"Location": f"{remotes.web_server.url}/crds.yaml"}, "")}, tls_context
    ) as web_server:
        with pytest.raises(aggregator.SourceError, match="certificate is not trusted"):
            aggregator.load(f"{web_server.url}/a")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len(aggregator.load(f"{web_server.url}/a").crds) == 2
        with pytest.raises(aggregator.SourceError, match="from https to http"):
            aggregator.load(f"{web_server.url}/down")


def test_proxy_environment_variables_are_honored(remotes, monkeypatch):
    url = f"{remotes.web_server.url}/crds.yaml"
    with run_web_server({url: build_crd_yaml("Proxied")}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert len(aggregator.load(url).crds) == 2
        monkeypatch.setenv("no_proxy", "")
        assert [crd.names.kind for crd in aggregator.load(url).crds] == ["Proxied"]


def test_download_progress_is_printed_to_terminal(remotes):
    master_fd, slave_fd = pty.openpty()
    subprocess.run([COMMAND, "check", f"{remotes.web_server.url}/crds.yaml?key={SECRET}"], stderr=slave_fd, check=True)
    output = os.read(master_fd, 10_000).decode()
    os.close(master_fd)
    os.close(slave_fd)
    assert "Downloaded 0.0 of 0.0 MiB" in output
    assert SECRET not in output


def test_loading_local_files_does_not_import_remote_modules(remotes):
    script = "import sys, aggregator; aggregator.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, remotes.root / "crds"], text=True).split()
    assert not {"aggregator.sources.remote.reading", "tarfile", "urllib.request"} & set(modules)
