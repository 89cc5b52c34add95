"""Names and formats that the Kubernetes API defines."""

from datetime import UTC, datetime

APPLY_PATCH = "application/apply-patch+yaml"
"""The media type of a server-side apply."""
CRDS_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"


def format_timestamp(epoch_seconds: float | None = None) -> str:
    """Format `epoch_seconds`, or the current time, as a metav1.Time."""
    timestamp = datetime.now(UTC) if epoch_seconds is None else datetime.fromtimestamp(epoch_seconds, UTC)
    return timestamp.strftime("%Y-%m-%dT%H:%M:%SZ")
