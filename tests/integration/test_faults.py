"""Under concurrent reads and writes, responses stay consistent during faults and converge to those of a new server."""

import http.client
import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.builders.crds import build_spec_root, make_crd
from tests.harness.api_server import ApiServer
from tests.harness.fault_proxy import FaultProxy
from tests.harness.http import wait_until
from tests.harness.kubectl import write_kubeconfig
from tests.harness.product import Server
from tests.harness.views import fetch_all_documents, find_dangling_refs

CHURN_GROUP = "churn.example.com"


class TrafficGenerator:
    def __init__(self, cluster, server):
        self.cluster, self.server = cluster, server
        self.counts, self.stop_event = Counter(), threading.Event()
        self.content_hashes, self.write_indexes = {}, itertools.count()

    @contextmanager
    def run_in_background(self):
        """Start the reader and writer threads, wait until each has succeeded once, and yield their counters."""
        self.counts, self.stop_event = Counter(), threading.Event()
        with ThreadPoolExecutor() as executor:
            futures = [executor.submit(self._read_documents), executor.submit(self._write_crds)]
            try:
                wait_until(lambda: self.counts["reads"] and self.counts["writes"])
                yield self.counts
            finally:
                self.stop_event.set()
                for future in futures:
                    future.result()

    def _read_documents(self):
        for path in itertools.cycle(["/openapi/v2", f"/openapi/v3/apis/{CHURN_GROUP}/v1", "/apis"]):
            if self.stop_event.wait(0.05):
                return
            try:
                response = self.server.get(path)
            except OSError, http.client.HTTPException:
                response = None
            if not response or response.status != 200:
                self.counts["failed reads"] += 1
                continue
            self.counts["reads"] += 1
            assert find_dangling_refs(response.json) == []
            content_hash = hash(response.content)
            assert self.content_hashes.setdefault((path, response.headers["ETag"]), content_hash) == content_hash

    def _write_crds(self):
        for index in self.write_indexes:
            if self.stop_event.wait(0.2):
                return
            crd = make_crd(f"Churn{index % 3}", CHURN_GROUP, build_spec_root(**{f"field{index}": {"type": "string"}}))
            with suppress(AssertionError):  # the API server may be starting
                self.cluster.apply(crd)
                if index % 5 == 0:
                    self.cluster.delete(crd["metadata"]["name"])
                self.counts["writes"] += 1


class FaultInjector:
    def __init__(self, cluster, proxy, server, token_file):
        self.cluster, self.proxy, self.server, self.token_file = cluster, proxy, server, token_file

    def _apply_event_fault(self, fault):
        self.proxy.event_faults.append(fault)
        wait_until(lambda: not self.proxy.event_faults)

    def _reject_requests(self, status):
        self.proxy.error_statuses += [status, status]
        self._apply_event_fault("reset")

    def inject_connection_reset(self):
        self._apply_event_fault("reset")

    def inject_half_open_connection(self):
        self._apply_event_fault("silence")

    def inject_too_many_requests(self):
        self._reject_requests(429)

    def inject_server_error(self):
        self._reject_requests(500)

    def inject_truncated_event(self):
        self._apply_event_fault("cut")

    def inject_undecodable_event(self):
        self._apply_event_fault("garble")

    def inject_expired_continue_token(self):
        def compact_etcd():
            revision = json.loads(self.cluster.etcdctl("put", "/tick", "1", "--write-out=json"))["header"]["revision"]
            self.cluster.etcdctl("compact", str(revision))

        self.proxy.before_next_page.append(compact_etcd)
        self._apply_event_fault("garble")

    def inject_api_server_restart(self):
        self.cluster.kill()
        self.cluster.start()

    def inject_token_rotation(self):
        tokens_file = self.cluster.directory / "tokens.csv"
        tokens_file.write_text(tokens_file.read_text().replace("alice,alice", "rotated,alice"))
        self.inject_api_server_restart()
        # Wait for the 401 first: the token file is also reread once a minute, which could prevent it.
        wait_until(lambda: "returned 401" in self.server.log)
        self.token_file.write_text("rotated")

    def inject_worker_restart(self):
        master = psutil.Process(self.server.process.pid)
        (worker,) = master.children()
        worker.kill()
        wait_until(lambda: [child.pid != worker.pid for child in master.children()] == [True])


FAULTS = [name.removeprefix("inject_") for name in vars(FaultInjector) if name.startswith("inject_")]
EXPECTED_LOG_MESSAGES = {
    "half_open_connection": "timed out",
    "too_many_requests": "returned 429",
    "server_error": "returned 500",
    "undecodable_event": "decoded",
    "expired_continue_token": "returned 410",
    "token_rotation": "returned 401",
}
"""The log message that confirms that each fault reached the server."""


@pytest.fixture(scope="module")
def fault_injector(tmp_path_factory):
    """Start one cluster and one server that watches it through the proxy. All faults share them."""
    directory = tmp_path_factory.mktemp("faults")
    # Without its watch cache, the API server lets a compaction expire a continue token immediately.
    with ApiServer(directory, "--watch-cache=false") as cluster, FaultProxy(cluster) as proxy:
        cluster.kubectl("create", "clusterrole", "crds", "--verb=list,watch", "--resource=customresourcedefinitions")
        cluster.kubectl("create", "clusterrolebinding", "crds", "--clusterrole=crds", "--user=alice")
        for index in range(105):  # more than one page
            cluster.apply(make_crd(f"Filler{index}", f"filler{index % 7}.example.com"))
        cluster.apply(make_crd("Anchor", CHURN_GROUP))
        cluster.wait_until_published()
        token_file = directory / "token"
        token_file.write_text("alice")
        kubeconfig = write_kubeconfig(directory / "proxied", proxy.url, proxy.ca, tokenFile=str(token_file))
        with Server("--kubeconfig", kubeconfig, "--no-builtins") as server:
            yield FaultInjector(cluster, proxy, server, token_file)


@pytest.fixture(scope="module")
def traffic(fault_injector):
    return TrafficGenerator(fault_injector.cluster, fault_injector.server)


@pytest.mark.parametrize("fault", FAULTS)
def test_server_recovers_from_fault(fault_injector, traffic, fault):
    cluster, server = fault_injector.cluster, fault_injector.server
    marker_group, log_start = f"marker{FAULTS.index(fault)}.example.com", len(server.log)
    with traffic.run_in_background() as counts:
        getattr(fault_injector, f"inject_{fault}")()
        start_time = time.monotonic()
        cluster.apply(make_crd(group=marker_group))
        wait_until(lambda: server.get(f"/apis/{marker_group}/v1").status == 200, 120)
        print(f"{fault}: recovered after {time.monotonic() - start_time:.1f} s")
    print(dict(counts))
    if fault != "worker_restart":  # SIGKILL drops the worker's open connections.
        assert counts["failed reads"] == 0
    if fault in EXPECTED_LOG_MESSAGES:
        assert EXPECTED_LOG_MESSAGES[fault] in server.log[log_start:]
    assert "Traceback" not in server.log
    with Server("--kubeconfig", cluster.kubeconfig, "--no-builtins") as fresh_server:
        wait_until(lambda: fetch_all_documents(server) == fetch_all_documents(fresh_server))
