"""Compares a running server's documents with kube-apiserver's."""

from tests.harness import parity
from tests.harness.http import wait_until


def create_reference_client(cluster):
    """Return a parity client for `cluster` that always gets the built-in v3 document of a built-in group-version.

    If CRDs share that group-version, the API server returns one of two documents at random. crd-openapi always returns
    the built-in one, so the client retries until the API server does too.
    """
    fetch_document, builtin_paths = parity.client(cluster.url, cluster.token), cluster.get_builtin_paths()

    def fetch_preferring_builtin(path, *accept):
        base_path = path.partition("?")[0]
        if base_path.removeprefix("/openapi/v3/") not in builtin_paths:
            return fetch_document(path, *accept)
        return next(
            document for _ in range(200) if (document := fetch_document(base_path))["info"]["title"] == "Kubernetes"
        )

    return fetch_preferring_builtin


def assert_parity(cluster, server, *, builtins=False, timeout=20):
    """Assert parity and return the group-version count. Retries for `timeout` seconds, as the API server lags."""

    def compare_documents():
        reference, candidate = create_reference_client(cluster), parity.client(server.url, None)
        group_version_count, differences = parity.compare(reference, candidate, builtins=builtins)
        assert not differences, "\n".join([f"{len(differences)} differences", *differences[:20]])
        return group_version_count

    return wait_until(compare_documents, timeout, 0.5)
