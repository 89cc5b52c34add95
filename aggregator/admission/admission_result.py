"""The result of admitting one object."""

import msgspec

from aggregator.core.data import FieldPath, JsonObject
from aggregator.validation.errors import FieldError


class AdmissionResult(msgspec.Struct):
    """The object as the API server would store it, with its errors and warnings."""

    stored_object: JsonObject
    errors: list[FieldError] = []
    warnings: list[FieldError] = []
    unchecked: list[FieldError] = []
    """The CEL rules that could not be evaluated."""
    hints: dict[FieldPath, str] = {}
    """The hint for the problem at each path."""

    @property
    def problems(self) -> list[FieldError]:
        """The errors, the warnings and the unchecked rules, in that order."""
        return [*self.errors, *self.warnings, *self.unchecked]
