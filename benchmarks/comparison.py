"""Compares startup time, update latency, throughput and memory with kube-apiserver's."""

import time
from itertools import pairwise
from statistics import median

import msgspec

from benchmarks import report
from benchmarks.client import JSON_MEDIA_TYPE, PROTOBUF_MEDIA_TYPE, V2_PATH, BenchmarkClient
from benchmarks.processes import get_peak_mib, get_peak_mib_or_zero, repeat_in_background, wait_until_idle
from tests.harness.api_server import CRDS_PATH, ApiServer
from tests.harness.http import wait_until
from tests.harness.product import Server

RUN_COUNT = 3


def compare_with_api_server(workload, scratch_directory, base_directory):
    report.print_heading(f"{len(workload.manifests):,} CRDs", "kube-apiserver", "crd-openapi", "Ratio")
    cluster = ApiServer(scratch_directory / "cluster")
    wait_until_idle()
    start_time = time.perf_counter()
    with cluster:
        api_server_seconds = populate_cluster(cluster, workload, start_time)
        _compare_startup(cluster, workload, base_directory, api_server_seconds)
        with Server("--kubeconfig", cluster.kubeconfig) as server:
            _compare_serving(cluster, server, workload)
            api_server_peak = get_peak_mib(cluster.process)
            peak_after_changes = get_peak_mib(server.process)
        server_peak = max(peak_after_changes, measure_startup_peak_mib(workload, "--kubeconfig", cluster.kubeconfig))
        report.print_ratio("Peak memory, from the cluster", api_server_peak, server_peak, "MiB")
    server_peak = measure_startup_peak_mib(workload, workload.directory, "--base", base_directory)
    report.print_ratio("Peak memory, from files with built-ins", api_server_peak, server_peak, "MiB")


def measure_startup_peak_mib(workload, *arguments, env=None):
    """Return the peak memory until all documents are downloaded, including short-lived child processes.

    Sampling the processes slows them, so this run is not timed.
    """
    with Server(*arguments, ready=False, env=env) as server:
        with repeat_in_background(lambda: get_peak_mib_or_zero(server.process), 0.01) as peaks:
            wait_until(lambda: server.get("/readyz").status == 200, 180, 0.02)
            client = BenchmarkClient(server)
            documents, protobuf = client.download_all(), client.get(V2_PATH, PROTOBUF_MEDIA_TYPE)
        assert workload.is_complete(*documents)
        assert workload.is_complete_protobuf(protobuf.content)
        # Between fork and exec, a child reports its parent's memory, so a peak must last for two samples.
        return max(get_peak_mib(server.process), *map(min, pairwise(peaks)))


def populate_cluster(cluster, workload, start_time):
    """Create the CRDs and download every document. Return the seconds since `start_time`, excluding verification."""
    client, check_seconds = BenchmarkClient(cluster), 0.0
    cluster.kubectl("create", "--recursive", "--validate=false", f"--filename={workload.directory}")
    expected_paths = workload.definitions.keys()
    while not expected_paths <= msgspec.json.decode(client.get("/openapi/v3").content)["paths"].keys():
        time.sleep(0.05)
    while True:
        documents, end_time = client.download_all(), time.perf_counter()
        if workload.is_complete(*documents):
            return end_time - start_time - check_seconds
        check_seconds += time.perf_counter() - end_time


def _measure_startup_seconds(workload, *arguments):
    wait_until_idle()
    start_time = time.perf_counter()
    with Server(*arguments) as server:
        documents, end_time = BenchmarkClient(server).download_all(), time.perf_counter()
    assert workload.is_complete(*documents)
    return end_time - start_time


def _compare_startup(cluster, workload, base_directory, api_server_seconds):
    for label, arguments in (
        ("Start on files, until v2 and all v3 are downloaded", [workload.directory]),
        ("The same, with built-ins (`--base`)", [workload.directory, "--base", base_directory]),
        ("The same, ours from the running cluster", ["--kubeconfig", cluster.kubeconfig]),
    ):
        report.print_ratio(
            label,
            api_server_seconds,
            median(_measure_startup_seconds(workload, *arguments) for _ in range(RUN_COUNT)),
            "s",
        )


def _compare_serving(cluster, server, workload):
    api_server_client, server_client = BenchmarkClient(cluster), BenchmarkClient(server)
    assert workload.is_complete(*server_client.download_all())

    def compare_servers(label, measure, unit="s", run_count=RUN_COUNT):
        def measure_when_idle(client):
            wait_until_idle()
            return measure(client)

        clients = (api_server_client, server_client)
        medians = [median(measure_when_idle(client) for _ in range(run_count)) for client in clients]
        report.print_ratio(label, *medians, unit)

    def build_update_measurement(path, accept, is_complete):
        return lambda client: measure_update_latency(cluster, workload, client, path, accept, is_complete)

    def time_explain(client):
        start_time = time.perf_counter()
        (cluster if client is api_server_client else server).kubectl("explain", workload.subject)
        return time.perf_counter() - start_time

    v3_path = workload.v3_path
    compare_servers(
        "First v2 protobuf request",
        lambda client: client.measure_latency(V2_PATH, accept=PROTOBUF_MEDIA_TYPE),
        run_count=1,
    )
    compare_servers(
        "A CRD changes, until fresh v2 JSON is downloaded",
        build_update_measurement(V2_PATH, JSON_MEDIA_TYPE, workload.is_complete_v2),
    )
    compare_servers(
        "The same, v2 protobuf", build_update_measurement(V2_PATH, PROTOBUF_MEDIA_TYPE, workload.is_complete_protobuf)
    )
    compare_servers(
        "The same, that CRD's v3 document",
        build_update_measurement(v3_path, JSON_MEDIA_TYPE, workload.is_complete_v3),
        run_count=7,
    )
    api_server_client.get(V2_PATH)
    server_client.get(V2_PATH)
    compare_servers("Unchanged v2, gzip", lambda client: client.measure_latency(V2_PATH), run_count=7)
    compare_servers("Unchanged v2, not compressed", lambda client: client.measure_latency(V2_PATH, encoding="identity"))
    compare_servers(
        "Requests for that v3 document, gzip accepted", lambda client: client.measure_request_rate(v3_path), "/s", 1
    )
    compare_servers(
        "304 answers for it", lambda client: client.measure_request_rate(v3_path, client.get(v3_path).etag), "/s", 1
    )
    compare_servers("`kubectl explain` with a cold cache", time_explain)


def measure_update_latency(cluster, workload, client, path, accept, is_complete):
    """Return the seconds from the response to a CRD update until `path` is downloaded with that update."""
    changed_crd, marker = workload.build_next_change()
    crd_path = f"{CRDS_PATH}/{workload.subject}"
    changed_crd["metadata"] = cluster.request(crd_path).json["metadata"]
    etag = client.get(path, accept).etag
    wait_until_idle()
    assert cluster.request(crd_path, "PUT", changed_crd).status == 200
    start_time = time.perf_counter()
    response, check_seconds = client.wait_for_change(path, accept, etag, marker)
    assert is_complete(response.content)
    return response.finished_at - start_time - check_seconds
