"""Converts exceptions to responses with a Kubernetes Status object."""

import logging

from flask import Response, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from aggregator.core.data import encode_json
from aggregator.core.errors import (
    FilterError,
    InputError,
    MissingEngineError,
    NoMatchError,
    RenderError,
    to_option_names,
)
from aggregator.core.status import NOT_FOUND_MESSAGE, StatusError

log = logging.getLogger(__name__)

_STATUS_CODES: dict[type, int] = {
    NoMatchError: 404,
    FilterError: 400,
    RenderError: 409,
    InputError: 409,
    MissingEngineError: 501,
}


def build_error_response(error: Exception) -> Response:
    """Build the response to a request that raised `error`."""
    status_error = _to_status_error(error)
    return Response(
        encode_json(status_error.status), status_error.code, status_error.headers, content_type="application/json"
    )


def _to_status_error(error: Exception) -> StatusError:
    if isinstance(error, StatusError):
        return error
    if type(error) in _STATUS_CODES:
        return StatusError(_STATUS_CODES[type(error)], to_option_names(str(error)))
    if isinstance(error, MethodNotAllowed):
        allowed_methods = ", ".join(sorted(error.valid_methods or ()))
        return StatusError(405, f"this path allows only {allowed_methods}", headers={"Allow": allowed_methods})
    if isinstance(error, HTTPException) and error.code:
        return StatusError(error.code, NOT_FOUND_MESSAGE if error.code == 404 else error.description or error.name)
    log.error("%s %s failed", request.method, request.path, exc_info=error)
    return StatusError(500, "the request failed; the server's log has the cause")
