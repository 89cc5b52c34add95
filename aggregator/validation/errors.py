"""Field errors in kube-apiserver's format."""

from typing import Any, NamedTuple

from aggregator.core import limits
from aggregator.core.data import FieldPath, encode_sorted_json, format_path
from aggregator.core.diagnostics import Diagnostic, build_inadmissible
from aggregator.core.text import truncate_text
from aggregator.schema.go_numbers import format_go_float

_LABELS_BY_TYPE = {
    "Invalid": "Invalid value",
    "TypeInvalid": "Invalid value",
    "Required": "Required value",
    "Forbidden": "Forbidden",
    "NotSupported": "Unsupported value",
    "Duplicate": "Duplicate value",
    "TooLong": "Too long",
    "TooMany": "Too many",
}
NIL_FIELD = "<nil>"
"""The API server's field name for an error without a field path."""
UNKNOWN_FIELD_TYPE = "UnknownField"
_TYPES_WITH_VALUE = ("Invalid", "TypeInvalid", "NotSupported", "Duplicate", "TooMany")


class FieldError(NamedTuple):
    """One entry of `causes` in the API server's 422 response."""

    path: FieldPath
    """The path from the object root to the invalid value."""
    type: str
    """An API server type such as Invalid, Required or NotSupported, or this project's UnknownField or Deprecated."""
    detail: str = ""
    value: Any = None
    """The value that the message quotes, if `type` includes one."""
    formatted_path: str | None = None
    """The path in the API server's format, if that differs from `format_path(path)`."""

    @property
    def field(self) -> str:
        """The field path in the API server's format, such as spec.rules[0].name."""
        field = format_path(self.path) if self.formatted_path is None else self.formatted_path
        return truncate_text(field, limits.MAX_ERROR_TEXT_LENGTH)

    @property
    def reason(self) -> str:
        """The API server's name for the error type, such as FieldValueRequired."""
        return f"FieldValue{self.type}" if self.type in _LABELS_BY_TYPE else self.type

    @property
    def message(self) -> str:
        """The API server's message (apimachinery pkg/util/validation/field/errors.go, ErrorBody)."""
        formatted_value = ""
        if self.type in _TYPES_WITH_VALUE:
            formatted_value = (
                format_go_float(self.value) if type(self.value) is float else encode_sorted_json(self.value).decode()
            )
        return ": ".join(
            filter(
                None,
                (
                    _LABELS_BY_TYPE.get(self.type),
                    truncate_text(formatted_value, limits.MAX_ERROR_TEXT_LENGTH),
                    self.detail,
                ),
            )
        )

    def to_diagnostic(self, base_path: FieldPath = ()) -> Diagnostic:
        """Convert to a CRD diagnostic, for an error in the CRD's metadata or in the default at `base_path`."""
        reason: Any = self.type
        return build_inadmissible(base_path + self.path, self.detail.removeprefix("in body ") or "is required", reason)
