"""The Kubernetes URL library (apiserver pkg/cel/library/urls.go, stringToUrl)."""

import re
from urllib.parse import quote, unquote_plus, unquote_to_bytes

from aggregator.cel.library.values import EvaluationError, FunctionTable, OpaqueValue
from aggregator.schema.go_strings import quote_go_string
from aggregator.schema.urls import (
    INVALID_ESCAPE_REGEX,
    UrlParseError,
    UrlParts,
    find_request_uri_error,
    split_request_uri,
)

_ESCAPED_PATH_REGEX = re.compile(r"[-A-Za-z0-9_.~!$&'()*+,;=:@\[\]%/]*")


def _parse_url(text: str) -> OpaqueValue:
    message = find_request_uri_error(text)
    if not message and (escape := INVALID_ESCAPE_REGEX.search(text.partition("#")[2])):
        message = f"parse {quote_go_string(text)}: invalid URL escape {quote_go_string(escape[0])}"
    if message:
        raise EvaluationError(f"URL parse error during conversion from string: {message}")
    scheme = split_request_uri(text).scheme
    return OpaqueValue("kubernetes.URL", scheme + text[len(scheme) :].removesuffix("#"))


def _split_url(url: OpaqueValue) -> UrlParts:
    """Split `url` as upstream's second parse does, which supports fragments and hosts without a scheme."""
    text = url.value.partition("#")[0]
    try:
        if re.match("//(?!/)", text):
            return split_request_uri(f"x:{text}")._replace(scheme="")
        return split_request_uri(text)
    except UrlParseError as error:
        raise EvaluationError(str(error)) from None


def _split_host_port(url: OpaqueValue) -> tuple[str, str]:
    host, port = _split_url(url).host, ""
    if match := re.search(r":([0-9]*)\Z", host):
        host, port = host[: match.start()], match[1]
    return host[1:-1] if host.startswith("[") and host.endswith("]") else host, port


def _get_escaped_path(url: OpaqueValue) -> str:
    path = _split_url(url).path
    return path if _ESCAPED_PATH_REGEX.fullmatch(path) else quote(unquote_to_bytes(path), safe="$&+,/:;=@")


def _parse_query(url: OpaqueValue) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in _split_url(url).query.split("&"):
        if pair and ";" not in pair and not INVALID_ESCAPE_REGEX.search(pair):
            key, _, value = pair.partition("=")
            values.setdefault(unquote_plus(key), []).append(unquote_plus(value))
    return values


FUNCTIONS: FunctionTable = {
    "string.url": _parse_url,
    "string.isURL": lambda text: find_request_uri_error(text) is None,
    "kubernetes.URL.getScheme": lambda url: _split_url(url).scheme,
    "kubernetes.URL.getHost": lambda url: _split_url(url).host,
    "kubernetes.URL.getHostname": lambda url: _split_host_port(url)[0],
    "kubernetes.URL.getPort": lambda url: _split_host_port(url)[1],
    "kubernetes.URL.getEscapedPath": _get_escaped_path,
    "kubernetes.URL.getQuery": _parse_query,
}
