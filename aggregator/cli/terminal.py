"""Progress output on standard error, shown only if it is a terminal."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from aggregator.core.text import escape_unprintable

if TYPE_CHECKING:
    from aggregator.core.parallel import ProgressCallback


def create_progress_bar(label: str, *, min_item_count: int = 1) -> ProgressCallback:
    """Return a progress callback that displays a bar if there are at least `min_item_count` items."""

    def track_progress(items: Sequence[Any]) -> Iterator[Any]:
        hidden = len(items) < min_item_count or not sys.stderr.isatty()
        with click.progressbar(items, label=label, file=sys.stderr, hidden=hidden) as bar:
            yield from bar

    return track_progress


@contextmanager
def open_status_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that overwrites the status line with its argument. Clear the line on exit."""
    current_line = ""

    def update_status(text: str) -> None:
        nonlocal current_line
        if sys.stderr.isatty():
            line = escape_unprintable(text)[: shutil.get_terminal_size().columns - 1]
            if line != current_line:
                click.echo(f"\r{line.ljust(len(current_line))}\r", err=True, nl=False)
                current_line = line

    try:
        yield update_status
    finally:
        update_status("")


def print_status(text: str) -> None:
    """Print `text` to standard error if that is a terminal."""
    if sys.stderr.isatty():
        click.echo(escape_unprintable(text), err=True)
