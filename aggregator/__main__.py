"""The entry point of the `crd-openapi` command."""

import sys


def main() -> None:
    """Run the CLI. The import is slow, so it is inside the `try`: SIGINT during it must not print a traceback."""
    try:
        from aggregator import cli
        from aggregator.cli.streams import configure_standard_streams

        configure_standard_streams()
        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
