"""Error handling for the commands that reserve exit code 1 for findings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import click

from aggregator.core import logs
from aggregator.core.diagnostics import Diagnostic
from aggregator.core.errors import Error, InputError, to_option_names
from aggregator.core.text import escape_unprintable


class _FatalError(click.ClickException):
    exit_code = 2


@contextmanager
def exit_2_on_error(input_error_template: str) -> Iterator[None]:
    """Exit with 2 on any `Error`. The message of an InputError replaces `{}` in `input_error_template`."""
    try:
        yield
    except InputError as error:
        for diagnostic in error.diagnostics:
            log_input_error(diagnostic)
        raise _FatalError(escape_unprintable(input_error_template.format(to_option_names(str(error))))) from None
    except Error as error:
        raise _FatalError(escape_unprintable(to_option_names(str(error)))) from None


def log_input_error(diagnostic: Diagnostic) -> None:
    """Log one of the diagnostics of an InputError, with command-line options instead of parameters in its hint."""
    logs.log_diagnostic(replace(diagnostic, specific_hint=to_option_names(diagnostic.hint)))
