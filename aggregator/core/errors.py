"""The library's public exceptions. Each message is one human-readable line.

A message names a parameter of the library in backticks. The CLI and the server pass it through `to_option_names`.
"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aggregator.core.diagnostics import Diagnostic

_PARAMETER_REGEX = re.compile(
    r"`(allow_unchecked|base|builtins=False|exclude|helm_set|helm_values|keep_names|rename|since|title|verify)`"
)


class Error(Exception):
    """The base class of the library's exceptions."""


class SourceError(Error):
    """A source cannot be read."""


class FilterError(Error):
    """A filter on group, version or kind is invalid."""


class NoMatchError(FilterError):
    """A filter term matches nothing."""


class RenderError(Error):
    """The requested document cannot be rendered from the sources."""

    def __init__(self, message: str, diagnostics: Iterable["Diagnostic"] = ()) -> None:
        super().__init__(message)
        self.diagnostics = tuple(diagnostics)
        """The input errors that prevent rendering, if any."""
        for diagnostic in self.diagnostics[:10]:
            self.add_note(str(diagnostic))


class InputError(RenderError):
    """The CRDs have errors or are incomplete, or another input, such as the `keep_names` file, is invalid."""


class ExportError(Error):
    """The destination is not writable, or writing to it would lose data."""


class MissingEngineError(Error):
    """The input has a CEL rule, and the CEL engine is not installed."""


def to_option_names(message: str) -> str:
    """Replace each library parameter in `message` with its command-line option: `keep_names` with --keep-names."""
    return _PARAMETER_REGEX.sub(lambda match: _format_option(match[1]), message)


def _format_option(parameter: str) -> str:
    name = parameter.replace("_", "-")
    return f"--no-{name.removesuffix('=False')}" if name.endswith("=False") else f"--{name}"
