"""`export --verify`: validate a rendered document with openapi-spec-validator."""

from aggregator.catalog.body import Body
from aggregator.core.data import decode_json
from aggregator.core.errors import ExportError

_MAX_MESSAGE_LENGTH = 300


def verify_openapi(body: Body, format_name: str) -> None:
    """Raise ExportError if `body` is not a valid OpenAPI document."""
    from openapi_spec_validator import validate  # The import takes 0.2 s.

    try:
        validate(decode_json(body.read()))
    except Exception as error:  # The validator raises unrelated types, for example for a dangling reference.
        message = (str(error) or type(error).__name__).splitlines()[0][:_MAX_MESSAGE_LENGTH]
        raise ExportError(f"the {format_name} document is not valid OpenAPI: {message}") from None
