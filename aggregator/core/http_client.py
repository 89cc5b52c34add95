"""The HTTP client that downloads and cluster connections share: TLS, proxies and redirects, on urllib3."""

import base64
import ssl
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes, urljoin

import urllib3
from urllib3 import BaseHTTPResponse
from urllib3.contrib.socks import SOCKSProxyManager
from urllib3.util import Url, parse_url

from aggregator import __version__
from aggregator.core import limits
from aggregator.core.errors import SourceError

USER_AGENT = f"crd-openapi/{__version__}"
DEFAULT_PORTS = {"http": 80, "https": 443}


class UrlOrigin(NamedTuple):
    """The scheme, host and port that urllib3 connects to for a URL."""

    scheme: str | None
    host: str | None
    port: int | None

    @classmethod
    def from_url(cls, url: str) -> UrlOrigin:
        """Return the origin of `url`. Raises ValueError if `url` is malformed."""
        parsed = parse_url(url)
        return cls(parsed.scheme, parsed.host, parsed.port or DEFAULT_PORTS.get(parsed.scheme or ""))

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"


class RedirectError(SourceError):
    """A redirect with the HTTP status `status_code` was not followed."""

    def __init__(self, message: str, status_code: int) -> None:
        super().__init__(message)
        self.status_code = status_code


def create_tls_context() -> ssl.SSLContext:
    """Create a client context that verifies certificates as curl and Go do. It has no trusted CA yet."""
    # ssl.create_default_context() and urllib3's default set VERIFY_X509_STRICT, which rejects many private CAs,
    # for example for a missing Authority Key Identifier or keyUsage extension.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # Any trusted certificate is a trust anchor, including an intermediate CA's or the server's own.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def parse_proxy_url(url: str, setting_name: str) -> Url:
    """Parse the proxy URL that `setting_name` configures. Raises SourceError."""
    # The message omits `url`, which may contain a password.
    error = SourceError(f"{setting_name} is not an http, https or socks5 URL")
    try:
        proxy = parse_url(url)
    except ValueError:
        raise error from None
    if proxy.scheme not in ("http", "https", "socks5", "socks5h") or not proxy.host:
        raise error
    return proxy


def create_pool(context: ssl.SSLContext, proxy: Url | None, **options: Any) -> urllib3.PoolManager:
    """Create a connection pool that never retries. `context` verifies both the server and an HTTPS `proxy`."""
    options |= {"ssl_context": context, "retries": False}
    if proxy is None:
        return urllib3.PoolManager(**options)
    if proxy.scheme in ("socks5", "socks5h"):
        # kubectl always has the proxy resolve the server's name, which urllib3 calls socks5h.
        return SOCKSProxyManager(proxy._replace(scheme="socks5h").url, **options)
    headers = {"Proxy-Authorization": encode_basic_auth(proxy.auth)} if proxy.auth else {}
    # urllib3's errors may quote the proxy's URL, so it must not contain the password.
    proxy_url = proxy._replace(auth=None).url
    return urllib3.ProxyManager(proxy_url, proxy_headers=headers, proxy_ssl_context=context, **options)


def encode_basic_auth(user_info: str) -> str:
    """Return the basic authentication header value for a URL's percent-encoded `USER[:PASSWORD]`."""
    user, _, password = user_info.partition(":")
    return f"Basic {base64.b64encode(unquote_to_bytes(f'{user}:{password}')).decode()}"


def follow_redirects(
    send_request: Callable[[str], BaseHTTPResponse], url: str, is_allowed: Callable[[UrlOrigin, UrlOrigin, int], bool]
) -> BaseHTTPResponse:
    """Return the first response that is not a redirect, with its body unread. Raises RedirectError.

    `is_allowed` receives the current origin, the target origin and the status of each redirect.
    """
    for _ in range(limits.MAX_REDIRECTS + 1):
        response = send_request(url)
        location = response.get_redirect_location()
        if not location:
            return response
        release_response(response)
        try:
            current_origin, url = UrlOrigin.from_url(url), urljoin(url, location)
            target_origin = UrlOrigin.from_url(url)
        except ValueError:
            raise RedirectError("it redirects to a malformed URL", response.status) from None
        if not is_allowed(current_origin, target_origin, response.status):
            message = f"it redirects from {current_origin.scheme} to {target_origin}"
            raise RedirectError(f"{message}, where this request must not be sent", response.status)
    raise RedirectError(f"it redirects more than {limits.MAX_REDIRECTS} times", response.status)


def release_response(response: BaseHTTPResponse) -> None:
    """Return the connection to its pool, closed if part of the body is unread."""
    if not response.closed:
        response.close()
    response.release_conn()


def iter_causes(error: BaseException) -> Iterator[BaseException]:
    """Yield `error` and each exception in its chain, ending with the root cause."""
    cause: BaseException | None = error
    while cause is not None:
        yield cause
        # urllib3 passes some causes only as constructor arguments.
        wrapped = next((argument for argument in cause.args if isinstance(argument, BaseException)), None)
        cause = cause.__cause__ or cause.__context__ or wrapped


def describe_root_cause(error: BaseException) -> str:
    """Describe the root cause of `error` in one line."""
    *_, root_cause = iter_causes(error)
    return " ".join(str(root_cause).split()) or type(root_cause).__name__
