"""Compares the working tree with a baseline commit in alternating runs: commands, update latency and memory."""

import compileall
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.client import JSON_MEDIA_TYPE, PROTOBUF_MEDIA_TYPE, V2_PATH, BenchmarkClient
from benchmarks.comparison import measure_startup_peak_mib, measure_update_latency
from benchmarks.processes import get_peak_mib, time_call, wait_until_idle
from benchmarks.report import format_measurement
from tests.builders.crds import REPOSITORY_ROOT
from tests.harness.api_server import ApiServer
from tests.harness.product import Server, run_cli
from tests.harness.remote import run_git

DEFAULT_BASELINE_REF = "50fc8fd"
ROUND_COUNT = 3
QUICK_ROUND_COUNT = 9
V2_CHANGE_COUNT, V3_CHANGE_COUNT = 7, 15
"""Changes per round. Each takes milliseconds, so detecting a 10% difference needs many samples."""


def compare_with_baseline(workload, scratch_directory, base_directory, ref):
    environments = [
        _prepare_environment(tree) for tree in (_unpack_commit(ref, scratch_directory / "baseline"), REPOSITORY_ROOT)
    ]

    def compare_trees(measure, round_count=ROUND_COUNT):
        """Print a row for each result of `measure`, which maps a tree's environment to values by (label, unit)."""
        results = [[measure(env) for env in environments] for _ in range(round_count)]
        for label, unit in results[0][0]:
            _print_comparison(label, unit, [(old[label, unit], new[label, unit]) for old, new in results])

    report.print_heading(f"{len(workload.manifests):,} CRDs", ref, "Working tree", "Share", "Shares of single rounds")
    for format_name in ("client", "html", "markdown"):
        compare_trees(partial(_measure_export, workload, format_name))
    compare_trees(
        partial(_measure_check, "`check`, with any compiling of CEL", workload.directory, workload.is_complete_check)
    )
    compare_trees(
        partial(_measure_check, "`check --demo`", "--demo", lambda stdout: json.loads(stdout)["crds"]),
        QUICK_ROUND_COUNT,
    )
    compare_trees(partial(_measure_single_kind_export, workload))
    compare_trees(partial(_measure_peak_from_files, workload, base_directory))
    with ApiServer(scratch_directory / "baseline-cluster") as cluster:
        cluster.create(*workload.files)
        compare_trees(partial(_measure_cluster_watch, cluster, workload))


def _unpack_commit(ref, tree):
    archive = tree.with_suffix(".tar")
    run_git(REPOSITORY_ROOT, "archive", f"--output={archive}", ref, "aggregator", "schemas")
    tree.mkdir()
    subprocess.run(["tar", "--extract", "--file", archive], cwd=tree, check=True)
    # Use the wheel's layout. Otherwise the editable install would supply the working tree's schemas.
    (tree / "schemas").rename(tree / "aggregator" / "schemas")
    return tree


def _prepare_environment(tree):
    """Byte-compile `tree`, and return the environment variables that make the command import it."""
    assert compileall.compile_dir(tree / "aggregator", quiet=1)
    env = {"PYTHONPATH": str(tree)}
    script = "import aggregator.schemas; print(aggregator.__file__, aggregator.schemas.__file__, sep='\\n')"
    module_paths = subprocess.check_output([sys.executable, "-P", "-c", script], env=env, text=True).splitlines()
    assert all(Path(file).is_relative_to(tree) for file in module_paths), module_paths
    return env


def _print_comparison(label, unit, pairs):
    old, new = (median(values) for values in zip(*pairs, strict=True))
    ratios = [after / before for before, after in pairs]
    report.print_row(
        label,
        format_measurement(old, unit),
        format_measurement(new, unit),
        f"{new / old:.0%}",
        f"{min(ratios):.0%} to {max(ratios):.0%}",
    )


def _time_export(arguments, is_complete, env):
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory) / "output"
        timing = time_call(run_cli, "export", *arguments, "--output", output, env=env)
        assert timing.result.returncode == 0, timing.result.stderr
        assert is_complete(output)
    return timing


def _measure_export(workload, format_name, env):
    timing = _time_export(
        [workload.directory, "--format", format_name], partial(workload.is_complete_export, format_name), env
    )
    return {(f"`export --format {format_name}`", "s"): timing.wall_seconds}


def _measure_single_kind_export(workload, env):
    arguments = [workload.directory, "--format=client", "--group", workload.group or "core", "--kind", workload.kind]
    timing = _time_export(
        arguments, lambda file: workload.is_complete_client(file.read_bytes(), [workload.served_version]), env
    )
    return {("One kind's client view, by a filter: CPU time", "s"): timing.cpu_seconds}


def _measure_check(label, source, is_complete, env):
    timing = time_call(run_cli, "check", source, "--json", env=env)
    assert timing.result.stdout, timing.result.stderr
    assert is_complete(timing.result.stdout)
    return {(label, "s"): timing.wall_seconds}


def _measure_peak_from_files(workload, base_directory, env):
    peak = measure_startup_peak_mib(workload, workload.directory, "--base", base_directory, env=env)
    return {("Peak memory, from files with built-ins", "MiB"): peak}


def _measure_cluster_watch(cluster, workload, env):
    """Measure update latency and peak memory. Only one server watches at a time, so the other cannot slow it."""
    wait_until_idle()
    with Server("--kubeconfig", cluster.kubeconfig, env=env) as server:
        client, measurements = BenchmarkClient(server), {}
        assert workload.is_complete(*client.download_all())
        assert workload.is_complete_protobuf(client.get(V2_PATH, PROTOBUF_MEDIA_TYPE).content)
        for label, change_count, *document in (
            (
                "A CRD changes, until fresh v2 JSON is downloaded",
                V2_CHANGE_COUNT,
                V2_PATH,
                JSON_MEDIA_TYPE,
                workload.is_complete_v2,
            ),
            ("The same, v2 protobuf", V2_CHANGE_COUNT, V2_PATH, PROTOBUF_MEDIA_TYPE, workload.is_complete_protobuf),
            (
                "The same, that CRD's v3 document",
                V3_CHANGE_COUNT,
                workload.v3_path,
                JSON_MEDIA_TYPE,
                workload.is_complete_v3,
            ),
        ):
            measurements[label, "s"] = median(
                measure_update_latency(cluster, workload, client, *document) for _ in range(change_count)
            )
        peak_after_changes = get_peak_mib(server.process)
    peak = max(peak_after_changes, measure_startup_peak_mib(workload, "--kubeconfig", cluster.kubeconfig, env=env))
    return measurements | {("Peak memory, from the cluster", "MiB"): peak}
