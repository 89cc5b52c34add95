"""Resolve the target cluster once, so that later kubeconfig changes cannot switch to another cluster.

gunicorn's master process imports this module, so it must not import the Kubernetes client or urllib3.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from aggregator.core.errors import SourceError
from aggregator.kubeclient.auth.entries import (
    ClusterEntry,
    UserEntry,
    load_credential_files,
    parse_cluster,
    parse_context,
    parse_user,
)
from aggregator.kubeclient.auth.kubeconfig import Kubeconfig, list_kubeconfig_files


@dataclass(frozen=True)
class InClusterTarget:
    """The cluster that this pod runs in. Its URL comes from the environment, which cannot change."""

    description = "the pod's service account"


@dataclass(frozen=True)
class KubeconfigTarget:
    """A kubeconfig context, with its cluster and user entries at the time of resolution."""

    description: str
    files: tuple[Path, ...]
    context_name: str
    cluster_name: str
    user_name: str
    cluster: ClusterEntry
    user: UserEntry
    user_file: Path | None


type ClusterTarget = InClusterTarget | KubeconfigTarget


def resolve_target(kubeconfig: str | None = None, context: str | None = None) -> ClusterTarget:
    """Return the cluster that kubectl would use with `kubeconfig` and `context`. Raise SourceError.

    This only reads files: it runs no plugin and opens no connection. The in-cluster fallback follows client-go
    (tools/clientcmd/merged_client_builder.go, DeferredLoadingClientConfig.ClientConfig).
    """
    files = list_kubeconfig_files(kubeconfig)
    description = f"the kubeconfig {os.pathsep.join(map(str, files))}"
    try:
        config = Kubeconfig(files)
        context = context or config.current_context
        if not context and not kubeconfig and os.environ.get("KUBERNETES_SERVICE_HOST"):
            return InClusterTarget()
        if not any(os.path.exists(file) for file in files):
            raise SourceError("there is no such file")
        if not context:
            raise SourceError("it has no current-context")
        return _resolve_context(config, context, files, description)
    except SourceError as error:
        raise SourceError(f"cannot use {description}: {error}") from None


def _resolve_context(
    config: Kubeconfig, context_name: str, files: tuple[Path, ...], description: str
) -> KubeconfigTarget:
    context_entry = config.find_entry("context", context_name)
    if not context_entry:
        raise SourceError(f'it has no context "{context_name}"')
    context = parse_context(context_entry.fields)
    cluster_entry = config.find_entry("cluster", context.cluster)
    if not cluster_entry:
        raise SourceError(f'it has no cluster "{context.cluster}"')
    cluster = parse_cluster(cluster_entry.fields, cluster_entry.file.parent)
    # A context may lack a user, as it does for `kubectl proxy`.
    user, user_file = UserEntry(), None
    if user_entry := config.find_entry("user", context.user):
        user_file = user_entry.file
        user = load_credential_files(parse_user(user_entry.fields, user_file.parent))
    return KubeconfigTarget(description, files, context_name, context.cluster, context.user, cluster, user, user_file)
