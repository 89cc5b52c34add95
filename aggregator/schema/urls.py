"""Parse URLs as ParseRequestURI in Go's net/url does."""

import re
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import unquote

from aggregator.schema.go_strings import quote_go_string

INVALID_ESCAPE_REGEX = re.compile("%(?![0-9a-fA-F]{2}).{0,2}", re.DOTALL)
_INVALID_HOST_ESCAPE_REGEX = re.compile("%(?!25)[0-7][0-9a-fA-F]")
_INVALID_HOST_CHARACTER_REGEX = re.compile(r"[\x00-\x20#/?@\\^`{|}\x7f]")
_USERINFO_REGEX = re.compile(r"[-A-Za-z0-9._:~!$&'()*+,;=%@]*")


class UrlParseError(ValueError):
    """Raised, with Go's error message, for a string that Go rejects."""


class UrlParts(NamedTuple):
    """The components of a URL."""

    scheme: str
    host: str
    """Includes the port."""
    path: str
    query: str


def find_request_uri_error(text: str) -> str | None:
    """Return Go's error message if `text` is neither an absolute URL nor an absolute path, or else None."""
    try:
        split_request_uri(text)
    except UrlParseError as error:
        return f"parse {quote_go_string(text)}: {error}"
    return None


def split_request_uri(text: str) -> UrlParts:
    """Split `text`, an absolute URL or path, or raise UrlParseError. A fragment stays in the path or query."""
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise UrlParseError("net/url: invalid control character in URL")
    if not text or text.startswith(":"):
        raise UrlParseError("missing protocol scheme" if text else "empty url")
    if text == "*":
        return UrlParts("", "", text, "")
    scheme = match[0] if (match := re.match("[A-Za-z][-+.A-Za-z0-9]*:", text)) else ""
    path, _, query = text[len(scheme) :].partition("?")
    host = ""
    if not path.startswith("/"):
        if not scheme:
            raise UrlParseError("invalid URI for request")
        path = ""
    elif scheme and path.startswith("//"):
        authority, slash, path = path[2:].partition("/")
        host = _parse_host(authority)
        path = slash + path
    _check_escapes(path)
    return UrlParts(scheme[:-1].lower(), host, path, query)


def _parse_host(authority: str) -> str:
    userinfo, _, host = authority.rpartition("@")
    if host.startswith("["):
        if "]" not in host:
            raise UrlParseError("missing ']' in host")
        port = host.rpartition("]")[2]
    else:
        port = host[host.rfind(":") :] if ":" in host else ""
    if not re.fullmatch("(:[0-9]*)?", port):
        raise UrlParseError(f"invalid port {quote_go_string(port)} after host")
    _check_escapes(host)
    if host.startswith("[") and not _is_ipv6(unquote(host[1:].rpartition("]")[0])):
        raise UrlParseError("invalid IP-literal")
    if escape := _INVALID_HOST_ESCAPE_REGEX.search(host.partition("%25")[0] if host.startswith("[") else host):
        raise UrlParseError(f"invalid URL escape {quote_go_string(escape[0])}")
    if character := _INVALID_HOST_CHARACTER_REGEX.search(host):
        raise UrlParseError(f"invalid character {quote_go_string(character[0])} in host name")
    if not _USERINFO_REGEX.fullmatch(userinfo):
        raise UrlParseError("net/url: invalid userinfo")
    _check_escapes(userinfo)
    return unquote(host)


def _is_ipv6(text: str) -> bool:
    try:
        IPv6Address(text)
    except ValueError:
        return False
    return True


def _check_escapes(text: str) -> None:
    if escape := INVALID_ESCAPE_REGEX.search(text):
        raise UrlParseError(f"invalid URL escape {quote_go_string(escape[0])}")
