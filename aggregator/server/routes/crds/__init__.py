"""The CustomResourceDefinition API over HTTP."""

from flask import Flask

from aggregator.kube.conventions import CRDS_PATH
from aggregator.server.routes.crds.access import CrdApi
from aggregator.server.routes.crds.reads import handle_read
from aggregator.server.routes.crds.writes import handle_write
from aggregator.server.routes.views import LINT_PREFIX

_WRITE_METHODS = {
    CRDS_PATH: ["POST", "DELETE"],
    f"{CRDS_PATH}/<name>": ["PUT", "PATCH", "DELETE"],
    f"{CRDS_PATH}/<name>/<any(status):subresource>": ["PUT", "PATCH"],
}


def add_routes(app: Flask, api: CrdApi) -> None:
    """Add the routes of the CRD API to `app`."""
    app.extensions["crd_api"] = api
    for route, methods in _WRITE_METHODS.items():
        app.add_url_rule(route, "read_crds", handle_read)
        app.add_url_rule(route, "write_crds", handle_write, methods=methods)
        # Discovery under /lint also lists this API.
        app.add_url_rule(LINT_PREFIX + route, "read_crds", handle_read)
        if not api.lister.registry:
            app.add_url_rule(LINT_PREFIX + route, "write_crds", handle_write, methods=methods)
