"""Assembles the Flask application."""

from flask import Flask, Response, request

from aggregator.catalog.report import build_diagnostics_document
from aggregator.server import auth
from aggregator.server.context import ServerContext, get_current_snapshot
from aggregator.server.errors import build_error_response
from aggregator.server.gunicorn.wsgi import ROUTE_ENVIRON_KEY
from aggregator.server.responses import send_document
from aggregator.server.routes import discovery, metrics, probes, views
from aggregator.views import reference


def create_app(context: ServerContext) -> Flask:
    """Create the application. Routes that are added later are authenticated too."""
    app = Flask(__name__, static_folder=None)
    app.extensions["server_context"] = context
    # Werkzeug's redirects are absolute, and would lose a proxy's path prefix.
    app.url_map.strict_slashes = False
    app.url_map.merge_slashes = False
    for blueprint in (discovery.blueprint, probes.blueprint, metrics.blueprint):
        app.register_blueprint(blueprint)
    app.register_blueprint(discovery.blueprint, url_prefix=views.LINT_PREFIX, name="lint_discovery")
    views.add_routes(app)
    app.add_url_rule("/", "home", lambda: Response(None, 302, {"Location": str(reference.HTML_VIEW.index_route)[1:]}))
    app.add_url_rule(
        "/diagnostics", "diagnostics", lambda: send_document(build_diagnostics_document(get_current_snapshot()))
    )
    app.register_error_handler(Exception, build_error_response)
    app.before_request(_record_route)
    auth.install_auth_hooks(app)
    app.after_request(_add_nosniff_header)
    metrics.register_metrics(context)
    return app


def _record_route() -> None:
    if request.url_rule:
        request.environ[ROUTE_ENVIRON_KEY] = request.url_rule.rule


def _add_nosniff_header(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
