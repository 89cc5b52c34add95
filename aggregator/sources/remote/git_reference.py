"""Parse git:REF:PATH and git+URL@REF#PATH."""

import os
import re
from typing import NamedTuple

from aggregator.sources.remote.credentials import find_user_info_end, strip_credentials

_SCP_HOST_REGEX = re.compile(r"[^/\\:]+:")
"""The start of user@host:path."""


class GitReference(NamedTuple):
    """A file or directory at a git ref."""

    url: str | None
    """None for the repository that contains the working directory."""
    ref: str
    path: str

    @classmethod
    def parse(cls, source: str) -> GitReference:
        """Parse `source`. The ref defaults to HEAD, and the path to the repository root."""
        if source.startswith("git:"):
            ref, _, path = source.removeprefix("git:").partition(":")
            return cls(None, ref or "HEAD", path)
        text = source.removeprefix("git+")
        # An @ before the host ends the user name.
        scp_host = None if "://" in text else _SCP_HOST_REGEX.match(text)
        start = scp_host.end() if scp_host else find_user_info_end(text)
        remainder, _, path = text[start:].partition("#")
        if ".git@" in remainder:  # then the ref may have an @ too, as in operator@1.0
            ref_separator = remainder.index(".git@") + len(".git")
        elif "@" in remainder and not os.path.isdir(text[:start] + remainder):
            ref_separator = remainder.rindex("@")
        else:
            ref_separator = len(remainder)
        return cls(text[:start] + remainder[:ref_separator], remainder[ref_separator + 1 :] or "HEAD", path)

    @property
    def name(self) -> str:
        """The normalized reference, without credentials."""
        if self.url is None:
            return f"git:{self.ref}:{self.path}"
        return f"git+{strip_credentials(self.url)}@{self.ref}#{self.path}"
