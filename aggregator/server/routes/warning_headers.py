"""The Warning headers of a Kubernetes API response."""

from collections.abc import Iterable

from flask import Response
from werkzeug.http import quote_header_value

from aggregator.core.text import truncate_text

_MAX_WARNING_COUNT = 80
"""Python's http.client rejects a response with more than 100 headers."""
_MAX_WARNING_LENGTH = 500
_MAX_TOTAL_WARNING_LENGTH = 4096


def add_warnings(response: Response, warnings: Iterable[str]) -> None:
    """Add a Warning header for each of `warnings`, up to limits that HTTP clients accept. kubectl prints them."""
    total_length = 0
    for index, warning in enumerate(warnings):
        # Escape text from a CRD, so that the header is one line of ASCII.
        text = truncate_text(warning.encode("unicode_escape").decode(), _MAX_WARNING_LENGTH)
        total_length += len(text)
        is_over_limit = index == _MAX_WARNING_COUNT or total_length > _MAX_TOTAL_WARNING_LENGTH
        if is_over_limit:
            text = "too many warnings; the list is truncated"
        response.headers.add("Warning", f"299 - {quote_header_value(text, allow_token=False)}")
        if is_over_limit:
            return
