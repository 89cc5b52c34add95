"""The `crd-openapi` command: option parsing and output only. The logic is in `aggregator.library`."""

import gc
import sys
from collections import Counter
from importlib import import_module
from typing import Any

import click

from aggregator import __version__
from aggregator.cli.streams import StandardOutputError
from aggregator.core.errors import Error, to_option_names
from aggregator.core.text import escape_unprintable

_COMMAND_NAMES = ["serve", "export", "check", "validate", "diff"]
"""Each command is defined in the module of the same name."""


class _LazyCommandGroup(click.Group):
    """Imports only the invoked command, so that the master process of `serve` does not load the library."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMAND_NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name) if cmd_name in _COMMAND_NAMES else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _reject_repeated_options(click.Context(command, ctx, name), arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            raise click.ClickException(escape_unprintable(to_option_names(str(error)))) from None
        except StandardOutputError as error:
            if ctx.invoked_subcommand == "export":  # export exits with 1 for any unwritable destination
                raise click.ClickException(error.message) from None
            raise
        except KeyboardInterrupt:
            sys.exit(130)  # click would exit with 1, which means that there are findings
        finally:
            gc.freeze()  # skip the garbage collection of all loaded data at interpreter exit


def _reject_repeated_options(context: click.Context, arguments: list[str]) -> None:
    """Raise UsageError if `arguments` repeats a single-valued option, of which click would keep only the last."""
    _, _, parameters = context.command.make_parser(context).parse_args(list(arguments))
    for parameter, count in Counter(parameters).items():
        if count > 1 and isinstance(parameter, click.Option) and not (parameter.multiple or parameter.is_flag):
            raise click.UsageError(f"{parameter.opts[0]} takes one value, but was given {count} times", context)


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="crd-openapi")
def main() -> None:
    """OpenAPI documents for CustomResourceDefinitions, as kube-apiserver serves them."""
    # Parsed schemas are large, short-lived and acyclic, so frequent collections would free nothing.
    gc.set_threshold(200_000, 20, 20)
