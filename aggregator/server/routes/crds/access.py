"""Authorization for the CRD API. Routes get the lister and the store from functions that authorize a verb."""

from typing import NamedTuple

from flask import current_app, g, request

from aggregator.core.status import StatusError
from aggregator.registry.errors import CRD_API_GROUP, CRD_RESOURCE
from aggregator.registry.lister import CrdLister
from aggregator.registry.source import RegistrySource
from aggregator.registry.store import RegistryStore
from aggregator.server.context import get_server_context, wait_for_initial_load

_READ_ONLY_HEADERS = {"Allow": "GET, HEAD"}


class CrdApi(NamedTuple):
    """The CRD API of one application."""

    lister: CrdLister
    forbidden_message: str = ""
    """If not empty, every read fails with 403 and this message."""
    list_warning: str = ""
    """A warning to send with every list."""


def get_crd_api() -> CrdApi:
    """Return the CRD API of the current application."""
    api: CrdApi = current_app.extensions["crd_api"]
    return api


def authorize_read(verb: str, name: str = "", subresource: str = "") -> CrdLister:
    """Authorize a read and return the lister. Raises StatusError."""
    require_crd_permission(verb, name, subresource)
    if get_crd_api().forbidden_message:
        raise StatusError(403, get_crd_api().forbidden_message)
    wait_for_initial_load()
    return get_crd_api().lister


def require_registry() -> RegistrySource:
    """Return the registry, or raise StatusError if the server has none."""
    registry = get_crd_api().lister.registry
    if registry is None:
        message = "this server's CRDs are read-only: change them at their source, or serve with --registry DIR"
        raise StatusError(405, message, _READ_ONLY_HEADERS)
    return registry


def authorize_write(verb: str, name: str = "", subresource: str = "") -> RegistryStore:
    """Authorize a write and return the registry's store. Raises StatusError."""
    require_crd_permission(verb, name, subresource)
    wait_for_initial_load()
    return require_registry().store


def is_only_in_file(name: str) -> bool:
    """Return whether a file defines the CRD `name` and the registry does not store it."""
    journal = get_crd_api().lister.get_journal()
    return name in journal.file_records and not journal.get_stored(name)


def reject_file_crd_write(name: str) -> None:
    """Raise StatusError if the CRD `name` is defined only in a file."""
    if is_only_in_file(name):
        message = f"{name} comes from a file and is read-only: change the file, or move the CRD to the --registry"
        raise StatusError(405, message, _READ_ONLY_HEADERS)


def require_crd_permission(verb: str, name: str = "", subresource: str = "") -> None:
    """Raise StatusError unless the caller is authorized for `verb` on CustomResourceDefinitions.

    The message mirrors kube-apiserver (apiserver pkg/endpoints/handlers/responsewriters/errors.go, forbiddenMessage).
    """
    reviewer = get_server_context().reviewer
    if reviewer is None:
        return
    if "Impersonate-User" in request.headers:
        # Ignoring the header could run the request with more permissions than the caller intended.
        raise StatusError(403, "this server does not support impersonation")
    attributes = {
        "group": CRD_API_GROUP,
        "version": "v1",
        "resource": CRD_RESOURCE,
        "subresource": subresource,
        "name": name,
    }
    if not reviewer.is_authorized(g.user, {"resourceAttributes": {"verb": verb} | attributes}):
        subject = f"{CRD_RESOURCE}.{CRD_API_GROUP}" + (f' "{name}"' if name else "")
        resource = f"{CRD_RESOURCE}/{subresource}" if subresource else CRD_RESOURCE
        raise StatusError(
            403,
            f'{subject} is forbidden: User "{g.user.username}" cannot {verb} resource "{resource}" '
            f'in API group "{CRD_API_GROUP}" at the cluster scope',
            details=({"name": name} if name else {}) | {"group": CRD_API_GROUP, "kind": CRD_RESOURCE},
        )


def reject_browser_request() -> None:
    """Raise StatusError for a request from a browser, which adds headers that a page cannot remove."""
    if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
        raise StatusError(403, "a web page cannot write to the registry")
