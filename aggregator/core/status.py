"""An HTTP error, as the Status object that Kubernetes clients expect."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from aggregator.core.data import JsonObject

_REASONS = {410: "Expired", 413: "RequestEntityTooLarge", 414: "", 422: "Invalid", 431: "", 500: "InternalError"}
"""For other codes, Kubernetes' reason is the HTTP reason phrase without spaces."""
NOT_FOUND_MESSAGE = "the server could not find the requested resource"
RETRY_AFTER_HEADERS = {"Retry-After": "1"}


class StatusError(Exception):
    """Ends a request with the HTTP status `code`. `status` is the response body."""

    def __init__(self, code: int, message: str, headers: Mapping[str, str] | None = None, **fields: object) -> None:
        """Build the Status. `fields` are added to it, such as `details` or an overriding `reason`."""
        super().__init__(message)
        self.code = code
        self.headers = dict(headers or {})
        reason = _REASONS.get(code, HTTPStatus(code).phrase.replace(" ", ""))
        failure = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
        self.status: JsonObject = {**failure, "message": message, "reason": reason, **fields, "code": code}


def build_invalid_error(
    group: str, kind: str, name: str, summary: str, causes: Sequence[tuple[str, str, str]]
) -> StatusError:
    """Build the 422 error for an invalid object. Each of `causes` is (reason, message, field).

    Mirrors apimachinery pkg/api/errors/errors.go, NewInvalid.
    """
    qualified_kind = f"{kind}.{group}" if group else kind
    entries = [{"reason": reason, "message": message, "field": field} for reason, message, field in causes]
    details = {"name": name, "group": group, "kind": kind, "causes": entries}
    return StatusError(422, f'{qualified_kind} "{name}" is invalid: {summary}', details=details)
