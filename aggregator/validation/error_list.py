"""A list of field errors whose memory is bounded."""

from collections.abc import Iterable
from typing import Self, override

from aggregator.core import limits
from aggregator.core.text import truncate_text
from aggregator.validation.errors import NIL_FIELD, FieldError

TRUNCATED_TYPE = "Truncated"
TRUNCATION_MARKER = FieldError(
    (), TRUNCATED_TYPE, "this list is truncated; there may be more problems", formatted_path=NIL_FIELD
)


class ErrorList(list[FieldError]):
    """Holds up to `limits.MAX_ERRORS_PER_OBJECT` errors, followed by TRUNCATION_MARKER if more were added."""

    @property
    def is_truncated(self) -> bool:
        """Whether further errors are discarded."""
        return bool(self) and self[-1].type == TRUNCATED_TYPE

    @override
    def append(self, error: FieldError) -> None:
        if self.is_truncated:
            return
        if len(self) >= limits.MAX_ERRORS_PER_OBJECT:
            error = TRUNCATION_MARKER
        elif max(len(error.detail), len(error.formatted_path or "")) > limits.MAX_ERROR_TEXT_LENGTH:
            error = error._replace(
                detail=truncate_text(error.detail, limits.MAX_ERROR_TEXT_LENGTH), formatted_path=error.field
            )
        super().append(error)

    @override
    def extend(self, errors: Iterable[FieldError]) -> None:
        """Append `errors`, and stop consuming them once the list is truncated."""
        for error in errors:
            self.append(error)
            if self.is_truncated:
                return

    @override
    def __iadd__(self, errors: Iterable[FieldError]) -> Self:  # type: ignore[override]
        self.extend(errors)
        return self
