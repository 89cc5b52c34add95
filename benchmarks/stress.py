"""Benchmarks this service alone under bursts, churn, concurrent clients and ten times the CRDs."""

import itertools
import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlencode, urlsplit

import msgspec

from benchmarks import report
from benchmarks.client import JSON_MEDIA_TYPE, PROTOBUF_MEDIA_TYPE, V2_PATH, BenchmarkClient
from benchmarks.processes import get_cpu_seconds, get_peak_mib, get_resident_mib, repeat_in_background, wait_until_idle
from benchmarks.report import format_measurement
from tests.harness.api_server import CRDS_PATH, ApiServer
from tests.harness.http import wait_until
from tests.harness.product import Server
from tests.harness.views import fetch_all_documents

CHANGE_COUNT = 1000
_CRD_API_PATH = "apis/apiextensions.k8s.io/v1"


def benchmark_stress(workload, scratch_directory, base_directory):
    report.print_heading(f"Under stress, {len(workload.manifests):,} CRDs", "Result")
    _measure_peak_memory(workload, base_directory)
    _measure_burst(workload, scratch_directory)
    _measure_churn(workload, scratch_directory)
    _measure_concurrent_clients(workload, base_directory)
    _measure_tenfold_workload(workload, scratch_directory)


def _measure_peak_memory(workload, base_directory):
    view_paths = (f"/lint{V2_PATH}", "/views/client.json", "/views/kustomize.json", "/docs/")
    with Server(workload.directory, "--base", base_directory) as server:
        client, peaks = BenchmarkClient(server), [get_peak_mib(server.process)]
        assert workload.is_complete(*client.download_all())
        peaks.append(get_peak_mib(server.process))
        assert client.get(V2_PATH, PROTOBUF_MEDIA_TYPE).status == 200
        assert all(client.get(path).status == 200 for path in view_paths)
        peaks.append(get_peak_mib(server.process))
    label = "Peak memory when loaded, after v2 and all v3, and after the protobuf, `/lint` and the views"
    report.print_row(label, ", ".join(format_measurement(peak, "MiB") for peak in peaks))


def _measure_burst(workload, scratch_directory):
    manifests = list(workload.manifests.values())
    with ApiServer(scratch_directory / "burst") as cluster, Server("--kubeconfig", cluster.kubeconfig) as server:
        poller, cpu_times = BenchmarkClient(server), []
        etags = [poller.get(V2_PATH).etag]
        with repeat_in_background(lambda: etags.append(poller.get(V2_PATH, etag=etags[-1]).etag), 0.5):
            # The quarters are interleaved, so that each has the same mix of sizes.
            for quarter in (manifests[start::4] for start in range(4)):
                start_cpu_seconds = get_cpu_seconds(server.process)
                for manifest in quarter:
                    assert cluster.request(CRDS_PATH, "POST", json.loads(manifest)).status == 201
                cluster.wait_until_published()
                cpu_times.append(get_cpu_seconds(server.process) - start_cpu_seconds)
        with Server("--kubeconfig", cluster.kubeconfig) as fresh_server:
            wait_until(lambda: fetch_all_documents(server) == fetch_all_documents(fresh_server))
    summary = (
        f"{', '.join(format_measurement(cost, 's') for cost in cpu_times)}; {len(set(etags))} states of v2 downloaded"
    )
    report.print_row(
        "Our CPU time for each quarter of a burst, while v2 is polled", f"{summary}; ends equal to a fresh start"
    )


def _measure_churn(workload, scratch_directory):
    """Measure memory under repeated updates. Only the updated CRD is in the cluster; the others come from files."""
    with (
        ApiServer(scratch_directory / "churn") as cluster,
        Server(workload.directory, "--kubeconfig", cluster.kubeconfig) as server,
    ):
        client, memory_samples = BenchmarkClient(server), []
        client.download_all()
        for iteration in range(CHANGE_COUNT + 1):
            changed_crd, marker = workload.build_next_change()
            changed_crd["spec"]["group"] = "churn.example.com"
            changed_crd["metadata"] = {"name": f"{changed_crd['spec']['names']['plural']}.churn.example.com"}
            cluster.apply(changed_crd)
            client.wait_for_change(
                workload.v3_path.replace(workload.group, "churn.example.com"), JSON_MEDIA_TYPE, None, marker
            )
            assert client.get(V2_PATH, JSON_MEDIA_TYPE).status == client.get(V2_PATH, PROTOBUF_MEDIA_TYPE).status == 200
            if iteration in (CHANGE_COUNT // 10, CHANGE_COUNT // 2, CHANGE_COUNT):
                memory_samples.append(format_measurement(get_resident_mib(server.process), "MiB"))
        report.print_row(
            "Memory after 100, 500 and 1,000 updates, each downloaded in every format", ", ".join(memory_samples)
        )

        groups, memory_samples = sorted({path.split("/")[1] for path in workload.definitions})[:20], []
        filters = (
            selected_groups
            for group_count in range(1, 21)
            for selected_groups in itertools.combinations(groups, group_count)
        )
        for iteration, selected_groups in enumerate(itertools.islice(filters, CHANGE_COUNT), 1):
            assert client.get(f"{V2_PATH}?{urlencode({'group': selected_groups}, doseq=True)}").status == 200
            if iteration in (CHANGE_COUNT // 10, CHANGE_COUNT // 2, CHANGE_COUNT):
                memory_samples.append(format_measurement(get_resident_mib(server.process), "MiB"))
        report.print_row(
            "Memory after 100, 500 and 1,000 different filters", ", ".join(memory_samples) or "too few groups"
        )


def _sample_probe_latency(server):
    client = BenchmarkClient(server)
    return repeat_in_background(lambda: max(client.measure_latency("/livez"), client.measure_latency("/readyz")), 0.005)


def _measure_concurrent_clients(workload, base_directory):
    peaks = []
    for client_count in (1, 20):
        with Server(workload.directory, "--base", base_directory) as server, ThreadPoolExecutor(client_count) as pool:
            assert len(set(pool.map(lambda _: BenchmarkClient(server).get(V2_PATH).etag, range(client_count)))) == 1
            peaks.append(format_measurement(get_peak_mib(server.process), "MiB"))
            assert b'crd_openapi_render_duration_seconds_count{format="v2"} 1.0\n' in server.get("/metrics").content
    report.print_row(
        "Peak memory after 1 and after 20 simultaneous cold requests for v2", f"{', '.join(peaks)}; one render"
    )

    with Server(workload.directory, "--base", base_directory) as server, ExitStack() as stack:
        with _sample_probe_latency(server) as probe_latencies, ThreadPoolExecutor() as pool:
            cold_requests = [
                (V2_PATH, JSON_MEDIA_TYPE),
                (V2_PATH, PROTOBUF_MEDIA_TYPE),
                ("/views/client.json", JSON_MEDIA_TYPE),
            ]
            assert all(pool.map(lambda request: BenchmarkClient(server).get(*request).status == 200, cold_requests))
        report.print_row(
            "Slowest probe while v2, its protobuf and the client view render",
            format_measurement(max(probe_latencies), "s"),
        )

        half_size, initial_mib = (
            len(BenchmarkClient(server).get(V2_PATH).content) // 2,
            get_resident_mib(server.process),
        )
        for _ in range(50):
            stalled_socket = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(server.url).port)))
            stalled_socket.sendall(b"GET /openapi/v2 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            assert len(stalled_socket.recv(half_size, socket.MSG_WAITALL)) == half_size
        with _sample_probe_latency(server) as probe_latencies:
            time.sleep(2)
        memory_growth = format_measurement(max(get_resident_mib(server.process) - initial_mib, 0), "MiB")
        report.print_row(
            "Slowest probe while 50 clients stall halfway through v2",
            f"{format_measurement(max(probe_latencies), 's')}; {memory_growth} more",
        )


def _measure_tenfold_workload(workload, scratch_directory):
    copies_directory = scratch_directory / "tenfold"
    groups = {msgspec.json.decode(manifest)["spec"]["group"] for manifest in workload.manifests.values()}
    for file_index, file in enumerate(path for path in workload.directory.rglob("*") if path.is_file()):
        text = file.read_text()
        file_groups = sorted(groups.intersection(re.findall(r"group: (.*)", text)), key=len)
        for copy_index in range(10):
            renamed = text
            for group in file_groups:
                renamed = renamed.replace(f"group: {group}\n", f"group: {group}.c{copy_index}\n")
                renamed = renamed.replace(f".{group}\n", f".{group}.c{copy_index}\n")
            (copies_directory / str(copy_index)).mkdir(parents=True, exist_ok=True)
            (copies_directory / str(copy_index) / f"{file_index}{file.suffix}").write_text(renamed)
    results = []
    for directory in (workload.directory, copies_directory):
        wait_until_idle()
        start_time = time.perf_counter()
        with Server(directory) as server:
            client = BenchmarkClient(server)
            document_count = len(client.download_all()[1].keys() - {_CRD_API_PATH})
            seconds = time.perf_counter() - start_time
            assert client.get(V2_PATH, PROTOBUF_MEDIA_TYPE).status == 200
            assert "error:" not in server.log
            results.append((seconds, get_peak_mib(server.process), document_count))
    (seconds, peak, document_count), (scaled_seconds, scaled_peak, scaled_document_count) = results
    assert scaled_document_count == 10 * document_count
    label = f"At {10 * len(workload.manifests):,} CRDs"
    report.print_row(
        f"{label}: start and download",
        f"{format_measurement(scaled_seconds, 's')}, {scaled_seconds / seconds:.1f} times as long",
    )
    report.print_row(
        f"{label}: peak memory", f"{format_measurement(scaled_peak, 'MiB')}, {scaled_peak / peak:.1f} times as much"
    )
