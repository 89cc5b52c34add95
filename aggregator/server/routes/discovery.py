"""/api, /apis and /version."""

from dataclasses import replace

from flask import Blueprint, Response, request

from aggregator.core.data import JSON_MEDIA_TYPE
from aggregator.server import discovery
from aggregator.server.context import get_current_snapshot
from aggregator.server.responses import negotiate_conversion, send_document

blueprint = Blueprint("discovery", __name__)


@blueprint.get("/version")
def get_server_version() -> Response:
    """Serve /version."""
    return send_document(discovery.build_version_info(get_current_snapshot()))


@blueprint.get("/api")
@blueprint.get("/apis")
def get_discovery_root() -> Response:
    """Serve /api or /apis, in the aggregated format if the client requests it."""
    is_core = request.path.rstrip("/").endswith("/api")
    if version := negotiate_conversion("APIGroupDiscoveryList", "apidiscovery.k8s.io", ("v2", "v2beta1")):
        media_type = f"{JSON_MEDIA_TYPE};g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
        return send_document(
            replace(
                discovery.build_aggregated_discovery(get_current_snapshot(), version, is_core=is_core),
                media_type=media_type,
            )
        )
    return send_document(discovery.build_legacy_discovery(get_current_snapshot(), is_core=is_core))


@blueprint.get("/apis/<group>")
def get_api_group(group: str) -> Response:
    """Serve the versions of `group`."""
    return send_document(discovery.build_api_group(get_current_snapshot(), group))


@blueprint.get("/api/<version>")
@blueprint.get("/apis/<group>/<version>")
def get_resource_list(version: str, group: str = "") -> Response:
    """Serve the resources of a group-version."""
    return send_document(discovery.build_resource_list(get_current_snapshot(), group, version))
