"""Download one URL into memory."""

import gzip
import io
import re
import ssl
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPException, IncompleteRead
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, InvalidChunkLength
from urllib3.util import Url, parse_url

from aggregator.core import limits
from aggregator.core.errors import SourceError
from aggregator.core.http_client import (
    USER_AGENT,
    UrlOrigin,
    create_pool,
    create_tls_context,
    describe_root_cause,
    encode_basic_auth,
    follow_redirects,
    iter_causes,
    parse_proxy_url,
)
from aggregator.sources.remote.fetched import check_source_size, read_limited

_HTML_START_REGEX = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|!--|html|head|body)", re.IGNORECASE)
_TAR_HEADER_REGEX = re.compile(rb".{257}ustar(?:\x0000|  \x00)", re.DOTALL)
_UNSUPPORTED_ENCODINGS = {"br", "compress", "deflate", "zstd"}
"""Other values, such as `aws-chunked` or a charset, are object store metadata that leaves the body unchanged."""


def download_url(url: str, report_progress: Callable[[str], None]) -> bytes:
    """Return the decoded content of the http or https `url`, calling `report_progress`. Raise SourceError."""
    deadline = time.monotonic() + limits.FETCH_TIMEOUT_SECONDS
    try:
        with ExitStack() as pools, closing(_open_url(url, pools)) as response:
            if response.status != 200:
                raise SourceError(f"the server returned {response.status} {response.reason}")
            body = _read_body(response, deadline, report_progress)
    except (HTTPError, OSError, HTTPException, ValueError) as error:
        raise SourceError(_describe_error(error)) from None
    content = _decode_body(body, response.headers.get("Content-Encoding", ""))
    if _HTML_START_REGEX.match(content):
        raise SourceError("it is an HTML page. Use the URL of the raw file, and check that it needs no login")
    return content


def _open_url(initial_url: str, pools: ExitStack) -> BaseHTTPResponse:
    """Send a GET and follow redirects. The user info of `initial_url` is sent only to the same origin."""
    context = create_tls_context()
    context.load_default_certs()
    initial_url, initial_user_info = _split_user_info(initial_url)

    def send_request(url: str) -> BaseHTTPResponse:
        url, user_info = _split_user_info(url)
        if UrlOrigin.from_url(url) == UrlOrigin.from_url(initial_url):
            user_info = initial_user_info
        headers = {"User-Agent": USER_AGENT} | ({"Authorization": encode_basic_auth(user_info)} if user_info else {})
        pool = pools.enter_context(create_pool(context, _select_proxy(url), timeout=limits.READ_TIMEOUT_SECONDS))
        return pool.urlopen("GET", url, headers=headers, redirect=False, preload_content=False)

    return follow_redirects(
        send_request, initial_url, lambda current, target, _status: target.scheme in ("https", current.scheme)
    )


def _split_user_info(url: str) -> tuple[str, str]:
    """Return `url` without its user info and fragment, and the user info."""
    parsed = parse_url(url)
    if not parsed.host:
        raise ValueError("the URL has no host")
    return parsed._replace(auth=None, fragment=None).url, parsed.auth or ""


def _select_proxy(url: str) -> Url | None:
    # Only the environment is read: querying macOS for its proxies crashes a process that forks later.
    proxies = getproxies_environment()
    parsed = urlsplit(url)
    proxy = proxies.get(parsed.scheme)
    if not proxy or proxy_bypass_environment(parsed.netloc, proxies):
        return None
    return parse_proxy_url(proxy if "://" in proxy else f"http://{proxy}", f"{parsed.scheme.upper()}_PROXY")


def _read_body(response: BaseHTTPResponse, deadline: float, report_progress: Callable[[str], None]) -> bytes:
    body = io.BytesIO()
    content_length = response.length_remaining or 0
    check_source_size(content_length)
    total_suffix = f" of {content_length / limits.MIB:.1f}" if content_length else ""
    # urllib3's own decoder accepts a truncated gzip stream, and would pass a partial file as complete.
    while block := response.read1(limits.MIB, decode_content=False):
        body.write(block)
        check_source_size(body.tell())
        if time.monotonic() > deadline:
            raise SourceError(f"the download timed out after {limits.FETCH_TIMEOUT_SECONDS} s")
        report_progress(f"{body.tell() / limits.MIB:.1f}{total_suffix} MiB")
    return body.getvalue()


def _decode_body(body: bytes, content_encoding: str) -> bytes:
    encodings = {encoding.strip() for encoding in content_encoding.lower().split(",")}
    if unsupported := encodings & _UNSUPPORTED_ENCODINGS:
        raise SourceError(f"the response has Content-Encoding: {min(unsupported)}, and only gzip is supported")
    if not encodings & {"gzip", "x-gzip"}:
        return body
    try:
        with gzip.open(io.BytesIO(body)) as stream:
            content = read_limited(stream)  # type: ignore[arg-type]
    except EOFError, gzip.BadGzipFile, zlib.error:
        raise SourceError("the response has Content-Encoding: gzip, but its body is truncated or corrupt") from None
    # Apache and object stores may label a .tar.gz file as a gzip-encoded tar file.
    return body if _TAR_HEADER_REGEX.match(content) else content


def _describe_error(error: BaseException) -> str:
    for cause in iter_causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                return f"its certificate is not trusted: {cause.verify_message}. Set SSL_CERT_FILE to its CA bundle"
            case TimeoutError():
                return f"the request timed out after {limits.READ_TIMEOUT_SECONDS} s without data"
            case IncompleteRead() | InvalidChunkLength():
                return "the download is truncated"
            case ValueError():  # Its message quotes the URL, which may contain a password.
                return "the URL or its redirect is malformed"
            case OSError(strerror=str(reason)):
                return f"the download failed: {reason}"
    return f"the download failed: {describe_root_cause(error)}"
