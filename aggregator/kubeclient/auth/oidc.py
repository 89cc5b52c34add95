"""The `oidc` auth-provider: use the kubeconfig's ID token, and refresh it when it expires.

(client-go plugin/pkg/client/auth/oidc/oidc.go, oidcAuthProvider.idToken)
"""

import base64
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import msgspec
import urllib3

from aggregator.core.errors import SourceError
from aggregator.core.http_client import describe_root_cause
from aggregator.kubeclient.auth.credentials import Credentials
from aggregator.kubeclient.auth.entries import ClusterEntry, read_as_base64
from aggregator.kubeclient.auth.token_store import check_can_save_tokens, save_tokens
from aggregator.kubeclient.transport import open_pool

_EXPIRY_MARGIN_SECONDS = 10
"""Refresh a token this long before it expires (client-go plugin/pkg/client/auth/oidc/oidc.go, idTokenExpired)."""
_REQUEST_TIMEOUT_SECONDS = 30
_REDIRECT_ONLY_RETRY = urllib3.Retry(total=None, connect=0, read=0, other=0, status=0, redirect=5)
_ERROR_CODES = ("invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type")


class _IdTokenClaims(msgspec.Struct):
    exp: float = 0


class _OidcDiscovery(msgspec.Struct):
    token_endpoint: str


class _TokenResponse(msgspec.Struct):
    id_token: str
    refresh_token: str | None = None


def get_oidc_credentials(config: Mapping[str, str], file: Path | None, user_name: str) -> Credentials:
    """Return credentials with an unexpired ID token. Raise SourceError.

    `config` is from the user `user_name` in `file`. New tokens are saved there, because many issuers accept a refresh
    token only once, and kubectl needs the new one.
    """
    id_token = config.get("id-token", "")
    if time.time() >= _get_expiry(id_token):
        for key in ("refresh-token", "idp-issuer-url", "client-id"):
            if not config.get(key):
                raise SourceError(f"the OIDC id-token is missing or has expired, and there is no {key}")
        assert file, "an auth-provider comes from a file"
        check_can_save_tokens(file, user_name, config["refresh-token"])
        tokens = _refresh_tokens(config)
        id_token = tokens.id_token
        refresh_token = tokens.refresh_token or config["refresh-token"]
        save_tokens(file, user_name, {"id-token": id_token, "refresh-token": refresh_token})
    return Credentials(f"Bearer {id_token}", expires_at=_get_expiry(id_token))


def _get_expiry(id_token: str) -> float:
    """Return when to refresh `id_token`, or 0 if it cannot be decoded. The API server verifies the signature."""
    try:
        _header, payload, _signature = id_token.split(".")
        claims = msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=_IdTokenClaims, strict=False)
    except ValueError, msgspec.MsgspecError:
        return 0
    return claims.exp - _EXPIRY_MARGIN_SECONDS


def _refresh_tokens(config: Mapping[str, str]) -> _TokenResponse:
    ca_data = config.get("idp-certificate-authority-data", "")
    if not ca_data and config.get("idp-certificate-authority"):
        ca_data = read_as_base64(Path(config["idp-certificate-authority"]))
    try:
        endpoint = _discover_token_endpoint(config["idp-issuer-url"], ca_data)
        response = _request_tokens(endpoint, ca_data, config)
        if response.status != 200:
            # The rest of the response may quote the token.
            code = next((code for code in _ERROR_CODES if code.encode() in response.data), response.status)
            raise SourceError(f"the OIDC issuer rejected the refresh-token ({code}): log in again")
        return msgspec.json.decode(response.data, type=_TokenResponse)
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise SourceError(f"cannot reach the OIDC issuer: {describe_root_cause(error)}") from None
    except ValueError, msgspec.MsgspecError:
        raise SourceError("the OIDC issuer's response lacks a valid token_endpoint or id_token") from None


def _discover_token_endpoint(issuer: str, ca_data: str) -> str:
    url = issuer.rstrip("/") + "/.well-known/openid-configuration"
    with open_pool(ClusterEntry(server=url, certificate_authority_data=ca_data)) as pool:
        response = pool.request("GET", url, timeout=_REQUEST_TIMEOUT_SECONDS, retries=_REDIRECT_ONLY_RETRY)
    if response.status != 200:
        raise SourceError(f"the OIDC issuer returned {response.status} for its discovery document")
    return msgspec.json.decode(response.data, type=_OidcDiscovery).token_endpoint


def _request_tokens(endpoint: str, ca_data: str, config: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
    """Exchange the refresh token. Like kubectl, try the client credentials in a header first, then in the form."""
    client_id = config["client-id"]
    client_secret = config.get("client-secret", "")
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    basic_auth_headers = urllib3.make_headers(basic_auth=f"{quote_plus(client_id)}:{quote_plus(client_secret)}")
    with open_pool(ClusterEntry(server=endpoint, certificate_authority_data=ca_data)) as pool:

        def post_form(fields: dict[str, str], request_headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
            body = urlencode(fields)
            return pool.request(
                "POST", endpoint, body=body, headers=request_headers, timeout=_REQUEST_TIMEOUT_SECONDS, redirect=False
            )

        response = post_form(form, headers | basic_auth_headers)
        if response.status == 200:
            return response
        form["client_id"] = client_id
        if client_secret:
            form["client_secret"] = client_secret
        return post_form(form, headers)
