"""Render helm:CHART[@VERSION] with Helm."""

import os
import re
from dataclasses import dataclass, field
from functools import partial

from aggregator.core.errors import SourceError
from aggregator.sources.remote.credentials import extract_credentials
from aggregator.sources.remote.fetched import read_limited
from aggregator.sources.remote.helm_errors import redact_values
from aggregator.sources.remote.subprocesses import open_process_output

# A version has no slash, which follows the @ of user info, and no colon, which follows the @ of a digest.
_CHART_VERSION_REGEX = re.compile(r"(.+)@([^@/\\:]+)")


@dataclass(frozen=True)
class HelmOptions:
    """The values of Helm's --values and --set options."""

    values_options: tuple[str, ...] = field(default=(), repr=False)
    set_options: tuple[str, ...] = field(default=(), repr=False)

    def list_secrets(self) -> list[str]:
        """List the credentials in the URLs of values files."""
        return [secret for url in self.values_options for secret in extract_credentials(url)]


def render_chart(source: str, options: HelmOptions) -> bytes:
    """Return the output of `helm template --include-crds` for `source`. Raise SourceError."""
    chart = source.removeprefix("helm:")
    if not chart:
        raise SourceError("expected the form helm:CHART or helm:CHART@VERSION")
    arguments = ["template", "--include-crds"]
    if not os.path.exists(chart) and (match := _CHART_VERSION_REGEX.fullmatch(chart)):
        chart = match[1]
        arguments.append(f"--version={match[2]}")
    arguments += [f"--values={values}" for values in options.values_options]
    arguments += [f"--set={setting}" for setting in options.set_options]
    redact_stderr = partial(redact_values, values_options=options.values_options, set_options=options.set_options)
    with open_process_output("helm", [*arguments, "--", chart], redact_stderr=redact_stderr) as output:
        return read_limited(output)
