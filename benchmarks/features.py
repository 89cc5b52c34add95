"""Benchmarks each feature through each interface that offers it, with one run in a new process."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import yaml

from aggregator.views.reference.urls import build_page_path
from benchmarks import inputs, report
from benchmarks.client import V2_PATH, BenchmarkClient
from benchmarks.processes import time_call, wait_until_idle
from benchmarks.report import format_measurement
from tests.harness import tools
from tests.harness.product import Server, run_cli
from tests.harness.remote import run_web_server

DRY_RUN_COUNT = 100

_LIBRARY_PROGRAM = """
import json, sys, time
start_time = time.perf_counter()
from aggregator import load, diff
{load}
load_end_time = time.perf_counter()
result = {call}
print(load_end_time - start_time, time.perf_counter() - load_end_time, file=sys.stderr)
assert result
if isinstance(result, dict):
    print(json.dumps(result))
"""


class HttpCase(NamedTuple):
    requests: Sequence[tuple[str, str | None]]
    """Pairs of a path and a POST body, which is None for a GET."""
    is_complete: Callable[[bytes], bool]
    options: Sequence = ()
    """Command-line options for `serve`."""
    kubectl: Callable[[Server], bool] | None = None
    """Runs kubectl, and returns whether its output is complete."""


class Case(NamedTuple):
    """A feature to measure. `command` and `call` run in the directory of the inputs, and write to `out` in it."""

    label: str
    is_complete: Callable[[str], bool] | None = None
    """Receives the stdout of the command or the library program."""
    command: str | None = None
    call: str | None = None
    http: HttpCase | None = None
    load: str = "crds = load('crds')"


def benchmark_features(workload, scratch_directory, base_directory):
    directory = scratch_directory / "features"
    inputs.create_remote_sources(workload, directory)
    (directory / "crds").symlink_to(workload.directory)
    (directory / "base").symlink_to(base_directory)
    process = run_cli("export", "crds", "--format=client", "--output=client.json", cwd=directory)
    assert process.returncode == 0, process.stderr
    env = {"PATH": f"{tools.install_helm().parent}{os.pathsep}{os.environ['PATH']}", "NO_PROXY": "127.0.0.1"}
    with run_web_server({"/crds.tar.gz": (directory / "crds.tar.gz").read_bytes()}) as web_server:
        cases = _build_cases(workload, directory, f"{web_server.url}/crds.tar.gz")
        report.print_heading(
            f"Features, {len(workload.manifests):,} CRDs",
            "Command",
            "Its CPU time",
            "Library: import and load, then the call",
            "HTTP: first, again",
            "kubectl",
        )
        for case in cases:
            local_cells = (
                [*_measure_command(case, directory, env), _measure_library(case, directory, env)]
                if case.command
                else ["", "", ""]
            )
            report.print_row(case.label, *local_cells, *(_measure_http(case.http, workload) if case.http else ["", ""]))


def _build_cases(workload, directory, url):
    subject, output_path = workload.served_version, directory / "out"
    changed_versions = inputs.write_changed_copy(workload, directory / "changed")
    manifests = inputs.build_valid_manifests(workload)
    sampled_manifests = {
        served_version: manifests[served_version]
        for served_version in inputs.sample_evenly(list(manifests), DRY_RUN_COUNT)
    }
    for name, texts in (("all.yaml", manifests), ("few.yaml", sampled_manifests)):
        (directory / name).write_text("---\n".join(texts.values()))

    def build_get_case(path, is_complete, *options, kubectl=None):
        return HttpCase([(path, None)], is_complete, options, kubectl)

    def build_export_check(name):
        return lambda _: workload.is_complete_export(name, output_path)

    def build_export_case(name, http=None):
        command, call = f"export crds --format {name} --output out", f"crds.export('{name}', 'out')"
        return Case(f"`export --format {name}`", build_export_check(name), command, call, http)

    def build_source_case(label, source):
        command, load = f"export {source} --format v2 --output out", f"crds = load('{source}')"
        return Case(f"v2 from {label}", build_export_check("v2"), command, "crds.export('v2', 'out')", load=load)

    def build_validate_case(label, file, object_count, http=None):
        command, call = f"validate {file} --crds crds --json", f"crds.validate_files('{file}').to_json()"
        return Case(label, lambda stdout: json.loads(stdout)["valid"] == object_count, command, call, http)

    def build_explain_check(resource, api_version, kind):
        return lambda server: kind in server.kubectl("explain", resource, f"--api-version={api_version}").stdout

    def build_create_check(dry_run, prefix=""):
        arguments = ("create", f"--dry-run={dry_run}", "--output=name", "--filename", directory / "few.yaml")
        return lambda server: (
            len(server.kubectl(*arguments, prefix=prefix).stdout.splitlines()) == len(sampled_manifests)
        )

    def has_links_to(versions, page):
        """Return whether `page` links to at least one version of each CRD in `versions`."""
        links = set(page.decode().split('"'))
        linked_crds = {
            served_version.crd.name
            for served_version in workload.versions
            if f"{build_page_path(served_version)}.html" in links
        }
        return {served_version.crd.name for served_version in versions} <= linked_crds

    def has_pod(v2):
        return b'"io.k8s.api.core.v1.PodSpec"' in v2 and workload.is_complete_v2(v2)

    def has_expected_changes(stdout):
        return {change["crd"] for change in json.loads(stdout)["changes"]} == {
            served_version.crd.name for served_version in changed_versions
        }

    explain_check = build_explain_check(subject.crd.names.plural, subject.api_version, subject.kind)
    load_both = "crds, changed = load('crds'), load('changed')"
    dry_run_case = HttpCase(
        [_build_dry_run_request(*pair) for pair in sampled_manifests.items()],
        lambda body: b'"uid"' in body,
        kubectl=build_create_check("server"),
    )
    return [
        build_export_case("v2", build_get_case(V2_PATH, workload.is_complete_v2)),
        build_export_case("v3", build_get_case(workload.v3_path, workload.is_complete_v3, kubectl=explain_check)),
        build_export_case("client", build_get_case("/views/client.json", workload.is_complete_client)),
        Case(
            "`export --format kustomize --base`",
            build_export_check("kustomize"),
            "export crds --base base --format kustomize --output out",
            "crds.export('kustomize', 'out')",
            build_get_case("/views/kustomize.json", has_pod, "--base", directory / "base"),
            load="crds = load('crds', base='base')",
        ),
        build_export_case(
            "jsonschema", build_get_case(f"/jsonschema/{subject.file_name}", lambda body: subject.kind.encode() in body)
        ),
        build_export_case("html", build_get_case("/docs/", partial(has_links_to, workload.versions))),
        build_export_case("markdown"),
        Case(
            "`export --format client --check`",
            lambda _: workload.is_complete_export("client", directory / "client.json"),
            "export crds --format client --output client.json --check",
            "crds.export('client', 'client.json', check=True).up_to_date",
        ),
        Case(
            "`export --format client --keep-names`, after the changes",
            build_export_check("client"),
            "export changed --format client --keep-names client.json --output out",
            "crds.export('client', 'out', keep_names='client.json')",
            load="crds = load('changed')",
        ),
        Case(
            "`export --format v2 --builtins`",
            lambda _: has_pod(output_path.read_bytes()),
            "export crds --builtins --format v2 --output out",
            "crds.export('v2', 'out')",
            build_get_case(V2_PATH, has_pod, "--builtins", kubectl=build_explain_check("pods", "v1", "Pod")),
            load="crds = load('crds', builtins=True)",
        ),
        Case(
            "`export --format html --since`",
            lambda _: (
                workload.is_complete_export("html", output_path)
                and has_links_to(changed_versions, (output_path / "changes.html").read_bytes())
            ),
            "export crds --format html --since changed --output out",
            "crds.export('html', 'out', since=changed)",
            build_get_case(
                "/docs/changes.html", partial(has_links_to, changed_versions), "--since", directory / "changed"
            ),
            load=load_both,
        ),
        Case(
            "`check`",
            workload.is_complete_check,
            "check crds --json",
            "crds.check().to_json()",
            build_get_case("/diagnostics", workload.is_complete_check),
        ),
        build_validate_case(
            f"`validate`, {len(manifests):,} objects, each of another kind or version", "all.yaml", len(manifests)
        ),
        build_validate_case(
            f"`validate` and dry runs, {len(sampled_manifests)} of those",
            "few.yaml",
            len(sampled_manifests),
            dry_run_case,
        ),
        Case(
            "`/lint`",
            http=build_get_case(
                f"/lint{V2_PATH}", workload.is_complete_v2, kubectl=build_create_check("client", "/lint")
            ),
        ),
        Case(
            f"`diff`, with {len(changed_versions)} CRDs changed",
            has_expected_changes,
            "diff crds changed --fail-on never --json",
            "diff(crds, changed).to_json()",
            load=load_both,
        ),
        build_source_case("an archive", "crds.tar.gz"),
        build_source_case("an archive's URL", url),
        build_source_case("`git:`", "git:HEAD:chart/crds"),
        build_source_case("`helm:`", "helm:chart"),
    ]


def _build_dry_run_request(served_version, text):
    namespace = "/namespaces/default" if served_version.crd.namespaced else ""
    return f"/{served_version.api_path}{namespace}/{served_version.crd.names.plural}?dryRun=All", json.dumps(
        yaml.safe_load(text)
    )


def _verify_output(case, process, directory):
    """Check the stdout or output files of `process`, and delete the files before the next run."""
    # `check` exits with 1 for a CRD that this service publishes but a cluster would reject.
    assert process.returncode == 0 or (case.command.startswith("check") and process.stdout), process.stderr
    assert case.is_complete(process.stdout), process.args
    if (output_path := directory / "out").is_dir():
        shutil.rmtree(output_path)
    output_path.unlink(missing_ok=True)


def _measure_command(case, directory, env):
    timing = time_call(run_cli, *case.command.split(), cwd=directory, env=env)
    _verify_output(case, timing.result, directory)
    return format_measurement(timing.wall_seconds, "s"), format_measurement(timing.cpu_seconds, "s")


def _measure_library(case, directory, env):
    program = [sys.executable, "-c", _LIBRARY_PROGRAM.format(load=case.load, call=case.call)]
    wait_until_idle()
    process = subprocess.run(program, cwd=directory, env=os.environ | env, capture_output=True, text=True, check=False)
    _verify_output(case, process, directory)
    return " + ".join(format_measurement(float(seconds), "s") for seconds in process.stderr.split()[-2:])


def _measure_http(http, workload):
    """Time the requests with a cold and then a warm render cache. kubectl runs last, with a cold client cache."""
    with Server(workload.directory, *http.options) as server:
        client, durations = BenchmarkClient(server), []
        for _ in ("first", "again"):
            wait_until_idle()
            start_time = time.perf_counter()
            responses = [client.post(path, body) if body else client.get(path) for path, body in http.requests]
            durations.append(format_measurement(responses[-1].finished_at - start_time, "s"))
            assert all(response.status in (200, 201) and http.is_complete(response.content) for response in responses)
        if not http.kubectl:
            return ", ".join(durations), ""
        timing = time_call(http.kubectl, server)
        assert timing.result
        return ", ".join(durations), format_measurement(timing.wall_seconds, "s")
