"""The registry's errors, as Kubernetes Status objects."""

from collections.abc import Sequence

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Diagnostic
from aggregator.core.status import StatusError, build_invalid_error
from aggregator.kube.crd.dialects import CRD_KIND

CRD_API_GROUP = "apiextensions.k8s.io"
CRD_RESOURCE = "customresourcedefinitions"
_MAX_CAUSE_COUNT = 50


def build_not_found_error(name: str) -> StatusError:
    """Build the 404 error for a CRD that is not stored."""
    return StatusError(404, f'{CRD_RESOURCE}.{CRD_API_GROUP} "{name}" not found', details=_build_details(name))


def build_already_exists_error(name: str) -> StatusError:
    """Build the 409 error for creating a CRD that already exists."""
    message = f'{CRD_RESOURCE}.{CRD_API_GROUP} "{name}" already exists'
    return StatusError(409, message, reason="AlreadyExists", details=_build_details(name))


def build_conflict_error(name: str, detail: str) -> StatusError:
    """Build the 409 error for a write that conflicts with another."""
    return StatusError(
        409, f'{CRD_RESOURCE}.{CRD_API_GROUP} "{name}" was not changed: {detail}', details=_build_details(name)
    )


def build_invalid_crd_error(name: str, diagnostics: Sequence[Diagnostic]) -> StatusError:
    """Build the 422 error that lists the `diagnostics` of the CRD `name`."""
    causes = [
        (f"FieldValue{diagnostic.reason}", diagnostic.message, diagnostic.field)
        for diagnostic in diagnostics[:_MAX_CAUSE_COUNT]
    ]
    summary = "; ".join(f"{field}: {message}" if field else message for _, message, field in causes)
    return build_invalid_error(CRD_API_GROUP, CRD_KIND, name, summary, causes)


def _build_details(name: str) -> JsonObject:
    return {"name": name, "group": CRD_API_GROUP, "kind": CRD_RESOURCE}
