"""Served documents after cluster changes that the watch misses, and during API server startup."""

import json
import threading
import time
from types import SimpleNamespace

from aggregator.kubeclient.connection import ClusterClient
from aggregator.sources.cluster import builtins, drift
from aggregator.sources.cluster.watch import CrdWatch
from tests.builders.crds import build_spec_root, make_crd
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import wait_until
from tests.harness.product import Server
from tests.harness.views import fetch_all_documents


def test_watch_recovers_from_etcd_restore_with_lower_or_higher_revision(api_server):
    api_server.apply(make_crd("Kept"))
    api_server.wait_until_published()
    api_server.etcdctl("snapshot", "save", api_server.directory / "backup.db")
    api_server.apply(make_crd("Lost"))
    api_server.apply(make_crd("Kept", schema=build_spec_root(lost={"type": "string"})))
    api_server.wait_until_published()
    api_server.advance_revision(100)
    arguments = ("--kubeconfig", api_server.kubeconfig, "--no-builtins")
    with Server(*arguments) as running_server, Server(*arguments) as suspended_server:
        assert b"Lost" in running_server.get("/openapi/v2").content
        old_revision = api_server.advance_revision(1)
        # This server is suspended until the cluster's revision exceeds the last one that it observed.
        with suspended_server.suspend():
            api_server.restore(api_server.directory / "backup.db")
            api_server.apply(make_crd("New"))
            api_server.wait_until_published()
            wait_until(lambda: "the cluster's revision decreased from" in running_server.log, 60)
            assert api_server.advance_revision(200) > old_revision
        with Server(*arguments) as fresh_server:
            assert [resource["kind"] for resource in fresh_server.get("/apis/example.com/v1").json["resources"]] == [
                "Kept",
                "New",
            ]
            wait_until(
                lambda: (
                    fetch_all_documents(running_server)
                    == fetch_all_documents(suspended_server)
                    == fetch_all_documents(fresh_server)
                ),
                60,
            )
        assert "the watch missed a change to" in suspended_server.log


def test_concurrent_changes_are_not_reported_as_drift(api_server, monkeypatch, caplog):
    monkeypatch.setattr(drift, "_CHECK_INTERVAL_SECONDS", 0)
    monkeypatch.setattr("aggregator.sources.cluster.watch._WATCH_TIMEOUT_RANGE_SECONDS", (1, 1))
    cluster, drift_responses = ClusterClient(str(api_server.kubeconfig)), []

    def request_after_change(path, query, **options):
        """Before each drift check, apply a change that the watch has not reported yet."""
        if query.get("resourceVersion") == "0":
            api_server.apply(
                make_crd("Busy", schema=build_spec_root(**{f"field{len(drift_responses)}": {"type": "string"}}))
            )
            drift_responses.append(cluster.request(path, query=query, **options))
            return drift_responses[-1]
        return cluster.request(path, query=query, **options)

    for _ in CrdWatch(SimpleNamespace(request=request_after_change, stream=cluster.stream)).watch():
        if len(drift_responses) >= 3:
            break
    assert "Listing the CRDs again" not in caplog.text
    listed_crds = json.loads(drift_responses[-1].content)["items"]
    assert len(listed_crds) == len(api_server.request(CRDS_PATH).json["items"])
    assert not any("spec" in crd for crd in listed_crds)


def test_api_server_restart_keeps_builtins_digest(api_server, monkeypatch):
    monkeypatch.setattr(builtins, "_POLL_INTERVAL_SECONDS", 0.02)
    monkeypatch.setattr(builtins.Backoff, "compute_next_delay", lambda *_: 0.02)
    cluster, digests, stop_event = ClusterClient(str(api_server.kubeconfig)), [], threading.Event()
    watch = CrdWatch(cluster)
    watch.read()

    def collect_digests():
        for change in builtins.ClusterBuiltinsSource(cluster, watch, types_only=False).watch():
            digests.append(change.builtins.digest)
            if stop_event.is_set():
                return

    watch_thread = threading.Thread(target=collect_digests, daemon=True)
    watch_thread.start()
    wait_until(lambda: digests, 60)
    api_server.kill()
    api_server.start()
    time.sleep(0.5)
    stop_event.set()
    watch_thread.join(60)
    assert len(set(digests)) == 1
    assert not watch_thread.is_alive()
