"""Parses request bodies and query parameters, for the CRD API and for dry runs."""

import contextvars
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from flask import Response, request

from aggregator.core import limits
from aggregator.core.data import JSON_MEDIA_TYPE, JsonObject, decode_json, encode_json
from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.manifests.parsing import parse_documents
from aggregator.core.nesting import NestingError, decode_bounded
from aggregator.core.status import StatusError

_YAML_MEDIA_TYPE = "application/yaml"
_BODY_EXECUTOR = ThreadPoolExecutor(max_workers=1)
"""One thread rather than a lock, because malloc retains freed memory in a separate arena for each thread."""


def run_exclusively(handler: Callable[[], Response]) -> Response:
    """Run `handler`, which decodes the request body, while no other such handler runs.

    A decoded body takes up to 50 times its size. Handlers share one core, so concurrency would only add memory.
    """

    def run_handler() -> Response:
        try:
            return handler()
        except StatusError as error:
            traceback.clear_frames(error.__traceback__)  # frees the decoded body before the next one is decoded
            raise

    return _BODY_EXECUTOR.submit(contextvars.copy_context().run, run_handler).result()


def parse_manifest() -> JsonObject:
    """Parse the object in the body of a create or an update."""
    # The Python client and `kubectl --raw` send no Content-Type. A web page could too, so browsers must send one.
    is_untyped = not request.mimetype and not request.user_agent.string.startswith("Mozilla/")
    if request.mimetype not in (JSON_MEDIA_TYPE, _YAML_MEDIA_TYPE) and not is_untyped:
        raise build_media_type_error(JSON_MEDIA_TYPE, _YAML_MEDIA_TYPE)
    return require_object(parse_body())


def require_object(value: Any) -> JsonObject:
    """Return `value`, or raise StatusError if it is not an object."""
    if type(value) is not dict:
        raise StatusError(400, "the body must be an object")
    return value


def build_media_type_error(*supported: str) -> StatusError:
    """Build the 415 error that lists the `supported` media types."""
    return StatusError(415, f"Content-Type must be one of {', '.join(supported)}")


def parse_body() -> Any:
    """Parse the body as JSON or YAML. Return None if it is empty."""
    content = request.environ["wsgi.input"].read(limits.MAX_REQUEST_BYTES + 1)
    if len(content) > limits.MAX_REQUEST_BYTES:
        raise StatusError(413, f"the request body exceeds the limit of {limits.MAX_REQUEST_BYTES // limits.MIB} MiB")
    # A truncated YAML manifest can still be valid, and a truncated DeleteOptions can lose its dryRun.
    if len(content) < (request.content_length or 0):
        raise StatusError(400, "the body ended before its Content-Length")
    try:
        return _decode_body(content) if content else None
    except UnicodeError:  # Its message quotes the invalid byte.
        raise StatusError(400, "the body cannot be read: not valid UTF-8 text") from None
    except (msgspec.MsgspecError, InvalidInputError) as error:
        raise StatusError(400, f"the body cannot be read: {error}") from None


def _decode_body(content: bytes) -> Any:
    try:
        return decode_bounded(content)
    except msgspec.DecodeError as error:
        if isinstance(error, NestingError) or not request.mimetype.endswith("yaml"):
            raise
    documents = [document for document in parse_documents(content.decode())[0] if document is not None]
    if len(documents) != 1:
        raise StatusError(400, "the body must be one YAML document")
    return decode_json(encode_json(documents[0]))  # copies YAML aliases, so that no two fields share a value


def is_dry_run(body_values: Iterable[str] = ()) -> bool:
    """Return whether the dryRun parameter, or `body_values` from a DeleteOptions body, requests a dry run."""
    values = {*request.args.getlist("dryRun"), *body_values}
    if values - {"All"}:
        raise StatusError(400, "dryRun must be All")
    return bool(values)


def parse_field_validation() -> str:
    """Parse the fieldValidation parameter: Ignore, Warn or Strict."""
    if (directive := request.args.get("fieldValidation") or "Warn") not in ("Ignore", "Warn", "Strict"):
        raise StatusError(400, "fieldValidation must be Ignore, Warn or Strict")
    return directive


def parse_bool_parameter(name: str) -> bool:
    """Parse the boolean query parameter `name`. It is false only if absent, "0" or "false".

    Mirrors kube-apiserver (apimachinery pkg/runtime/conversion.go, Convert_Slice_string_To_bool).
    """
    return request.args.get(name, "false").lower() not in ("0", "false")


def parse_int_parameter(name: str) -> int:
    """Parse the query parameter `name` as a non-negative integer. The default is 0."""
    text = request.args.get(name) or "0"
    if not (text.isascii() and text.isdecimal() and len(text) < 20):
        raise StatusError(400, f"{name} must be a non-negative integer")
    return int(text)
