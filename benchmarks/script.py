"""Benchmarks a codegen script that starts a server, runs `kubectl create` on the CRDs and downloads every document."""

import time

from benchmarks import report
from benchmarks.comparison import populate_cluster
from benchmarks.processes import time_call, wait_until_idle
from tests.harness.api_server import ApiServer
from tests.harness.product import Server, run_cli


def benchmark_codegen_script(workload, scratch_directory, _base_directory):
    report.print_heading("A codegen script", "kube-apiserver", "crd-openapi", "Ratio")
    cluster = ApiServer(scratch_directory / "script")
    wait_until_idle()
    start_time = time.perf_counter()
    with cluster:
        api_server_seconds = populate_cluster(cluster, workload, start_time)
    wait_until_idle()
    start_time = time.perf_counter()
    with Server("--registry", scratch_directory / "registry") as server:
        server_seconds = populate_cluster(server, workload, start_time)
    report.print_ratio(
        "Start, `kubectl create`, download v2 and all v3; ours is `--registry`", api_server_seconds, server_seconds, "s"
    )
    output = scratch_directory / "client.json"
    export_timing = time_call(run_cli, "export", workload.directory, "--format=client", "--output", output)
    assert workload.is_complete_export("client", output)
    report.print_ratio(
        "The same, against `export --format client`", api_server_seconds, export_timing.wall_seconds, "s"
    )
