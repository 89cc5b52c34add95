"""Remove URL credentials from source names and messages."""

import json
import re
from collections.abc import Iterable
from urllib.parse import unquote

# The second alternative matches a password with an unescaped /, ? or #, which looks like a non-numeric port.
_USER_INFO_REGEX = re.compile(r"(?<=://)([^/?#]*|[^/:\[]*:(?!\d*(?:[/?#]|$))[^@]*)@")
_QUERY_REGEX = re.compile(r"\?([^#]*)")
_URL_REGEX = re.compile(r"""://[^\s"']*""")
_MIN_SUBSTRING_SECRET_LENGTH = 6


def strip_credentials(url: str) -> str:
    """Remove the user info and query string from `url`. Return a string that is not a URL unchanged."""
    return _QUERY_REGEX.sub("", _USER_INFO_REGEX.sub("", url, count=1)) if "://" in url else url


def extract_credentials(url: str) -> list[str]:
    """Return the components of `url` that may be secret, both raw and percent-decoded."""
    secrets = []
    if user_info := _USER_INFO_REGEX.search(url):
        # Every ssh URL has the user git, and redacting that word would corrupt git's messages.
        secrets += [component for component in re.split("[:@/?#]", user_info[1]) if component != "git"]
    if "://" in url and (query := _QUERY_REGEX.search(url)):
        secrets += [pair.split("=", 1)[-1] for pair in query[1].split("&")]
    return [*secrets, *map(unquote, secrets)]


def redact_secrets(message: str, secrets: Iterable[str]) -> str:
    """Redact `secrets`, and the credentials of any URL, in the `message` of another program."""
    message = _URL_REGEX.sub(lambda url: strip_credentials(url[0]), message)
    variants = {text for secret in secrets for text in (secret, json.dumps(secret)[1:-1]) if text.strip()}
    for secret in sorted(variants, key=len, reverse=True):
        pattern = re.escape(secret)
        if len(secret) < _MIN_SUBSTRING_SECRET_LENGTH:  # such as 1, which is also part of line numbers and addresses
            pattern = rf"(?<![\w.]){pattern}(?!\w|\.\w)"
        message = re.sub(pattern, "***", message)
    return message


def find_user_info_end(url: str) -> int:
    """Return the index after the user info of `url`, or 0 if it has none."""
    user_info = _USER_INFO_REGEX.search(url)
    return user_info.end() if user_info else 0
