"""Poll a cluster's built-in and aggregated APIs through discovery and /openapi/v3.

/openapi/v2 is never requested: with many CRDs, it costs the API server seconds and gigabytes.
"""

import logging
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Code, DeclaredGvk, Diagnostic
from aggregator.core.logs import RepeatedWarningFilter
from aggregator.core.nesting import decode_bounded
from aggregator.kube.builtins import BuiltinApi, Builtins
from aggregator.kube.crd.model import build_api_path
from aggregator.kube.documents import API_PATH_REGEX, InvalidDocumentError, parse_builtin_api
from aggregator.kube.types import KubeTypes, extract_apps_v1_types, load_bundled_types
from aggregator.kube.version import BUNDLED_KUBERNETES_VERSION, KubernetesVersion
from aggregator.kubeclient.connection import ClusterClient, ClusterError
from aggregator.sources.cluster.backoff import Backoff
from aggregator.sources.cluster.watch import CrdWatch
from aggregator.sources.source import Source, SourceUpdate

log = logging.getLogger(__name__)
log.addFilter(RepeatedWarningFilter())

_POLL_INTERVAL_SECONDS = 10
_STARTUP_TIMEOUT_SECONDS = 120
"""After being unready for this long, an API server no longer counts as starting, and its changes are applied."""
_REQUEST_TIMEOUT_SECONDS = 15
_MAX_DOCUMENT_ATTEMPTS = 100
_APPS_V1_PATH = "apis/apps/v1"
_AGGREGATED_DISCOVERY_ACCEPT = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)


class _DiscoveredApi(NamedTuple):
    group: str
    version: str
    resources: tuple[str, ...]
    is_stale: bool
    is_known_builtin: bool
    """Discovery sets `responseKind.version` for a CRD, and leaves it empty for a built-in resource."""


class _FetchedApi(NamedTuple):
    url: str
    resources: tuple[str, ...]
    api: BuiltinApi | None


class ClusterBuiltinsSource(Source):
    """The APIs of a cluster that are not CRDs."""

    name = "builtins"

    def __init__(self, cluster: ClusterClient, watch: CrdWatch, *, types_only: bool) -> None:
        """With `types_only`, load only the types that CRDs reference, and publish no API."""
        self._cluster = cluster
        self._watch = watch
        self._types_only = types_only
        self._discovery: dict[str, tuple[str, list[_DiscoveredApi]]] = {}
        self._fetched: dict[str, _FetchedApi] = {}
        self._types: tuple[object, KubeTypes] = None, load_bundled_types()
        self._unready_since: float | None = None

    def read(self) -> SourceUpdate:
        """Fetch the new and changed APIs, and return all APIs."""
        try:
            return SourceUpdate(builtins=self._fetch_builtins())
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ClusterError(f"{self._cluster.server_url} sent discovery that cannot be decoded: {error!r}") from None

    def watch(self) -> Iterator[SourceUpdate]:
        """Poll the cluster indefinitely, and retry after failures."""
        backoff = Backoff()
        # The CRD names determine which documents can be skipped.
        self._watch.has_synced.wait()
        while True:
            try:
                if not (self._fetched and self._is_starting()):
                    yield self.read()
            except ClusterError as error:
                if self._watch.is_connected:  # otherwise the watch has logged the failure
                    log.warning("%s; retrying", error)
                time.sleep(backoff.compute_next_delay(error.retry_after))
            else:
                backoff.reset()
                time.sleep(_POLL_INTERVAL_SECONDS)

    def _is_starting(self) -> bool:
        """Return whether the API server is still starting.

        Until it is ready, it lists its groups in a different order and omits aggregated APIs. Applying that would
        change every ETag, and the next poll would change it back.
        """
        try:
            self._cluster.request("/readyz", timeout=_REQUEST_TIMEOUT_SECONDS)
        except ClusterError as error:
            if error.status == 500:
                self._unready_since = self._unready_since or time.monotonic()
                return time.monotonic() - self._unready_since < _STARTUP_TIMEOUT_SECONDS
            if error.status == 0:
                self._unready_since = None
                raise
            # Any other status means that /readyz is forbidden, or that a gateway does not forward it.
        self._unready_since = None
        return False

    def _fetch_builtins(self) -> Builtins:
        version_info = self._get_json("/version")
        urls_by_path = {
            path: entry["serverRelativeURL"] for path, entry in self._get_json("/openapi/v3")["paths"].items()
        }
        fetched: dict[str, _FetchedApi] = {}
        diagnostics: list[Diagnostic] = []

        def try_fetch_api(discovered: _DiscoveredApi, path: str) -> None:
            try:
                fetched[path] = self._fetch_api(discovered, path, urls_by_path.get(path))
            except (ClusterError, InvalidDocumentError) as error:
                if isinstance(error, ClusterError) and (error.status in (401, 429) or path == _APPS_V1_PATH):
                    raise
                if path in self._fetched:
                    fetched[path] = self._fetched[path]
                fallback = "its last good document is served" if path in fetched else "it is omitted"
                message = f"{path}: {error}; {fallback}"
                declared = DeclaredGvk(discovered.group, None, (discovered.version,))
                diagnostics.append(Diagnostic(Code.API_UNAVAILABLE, message, source="cluster", declared=declared))

        for discovered in self._iter_candidate_apis():
            try_fetch_api(discovered, build_api_path(discovered.group, discovered.version))
        for group in sorted({entry.api.group for entry in fetched.values() if entry.api and not self._types_only}):
            if f"apis/{group}" in urls_by_path:
                try_fetch_api(_DiscoveredApi(group, "", (), is_stale=False, is_known_builtin=False), f"apis/{group}")
        self._fetched = fetched
        apis = {path: entry.api for path, entry in fetched.items() if entry.api}
        types = self._get_types(
            KubernetesVersion.parse(version_info.get("gitVersion")) or BUNDLED_KUBERNETES_VERSION,
            apis.get(_APPS_V1_PATH),
        )
        return Builtins.from_apis([] if self._types_only else apis.values(), types, version_info, diagnostics)

    def _iter_candidate_apis(self) -> Iterator[_DiscoveredApi]:
        for discovered in (*self._discover_apis("/api"), *self._discover_apis("/apis")):
            path = build_api_path(discovered.group, discovered.version)
            has_only_crds = all(
                f"{resource}.{discovered.group}" in self._watch.crd_names for resource in discovered.resources
            )
            is_needed = path == _APPS_V1_PATH or not self._types_only
            if (
                is_needed
                and API_PATH_REGEX.fullmatch(path)
                and (discovered.is_stale or discovered.is_known_builtin or not has_only_crds)
            ):
                yield discovered

    def _discover_apis(self, root: str) -> list[_DiscoveredApi]:
        etag, apis = self._discovery.get(root, ("", []))
        response = self._cluster.request(
            root, headers={"Accept": _AGGREGATED_DISCOVERY_ACCEPT} | ({"If-None-Match": etag} if etag else {})
        )
        if response.status == 304:
            return apis
        apis = [
            _DiscoveredApi(
                group["metadata"].get("name", ""),
                version["version"],
                tuple(resource["resource"] for resource in version.get("resources") or ()),
                version.get("freshness") == "Stale",
                any(
                    resource.get("responseKind", {}).get("version") == "" for resource in version.get("resources") or ()
                ),
            )
            for group in decode_bounded(response.content)["items"] or ()
            for version in group.get("versions") or ()
        ]
        self._discovery[root] = response.headers.get("ETag", ""), apis
        return apis

    def _fetch_api(self, discovered: _DiscoveredApi, path: str, url: str | None) -> _FetchedApi:
        if discovered.is_stale:
            raise InvalidDocumentError("the cluster cannot reach this API")
        if url is None:
            raise InvalidDocumentError("the cluster has no v3 document for this API")
        cached = self._fetched.get(path)
        if cached and (cached.url, cached.resources) == (url, discovered.resources):
            return cached
        try:
            resources: list[JsonObject] = self._get_json(f"/{path}")["resources"] if discovered.version else []
        except ValueError, LookupError, TypeError:
            raise InvalidDocumentError("its discovery cannot be decoded") from None
        # If CRDs share a built-in group-version, the API server returns either document at random.
        for _ in range(_MAX_DOCUMENT_ATTEMPTS):
            content = self._cluster.request(f"/openapi/v3/{path}", timeout=_REQUEST_TIMEOUT_SECONDS).content
            api = parse_builtin_api(discovered.group, discovered.version, content, resources)
            if api or not discovered.is_known_builtin:
                return _FetchedApi(url, discovered.resources, api)
        raise InvalidDocumentError("the cluster returns only the CRD document for this group-version")

    def _get_types(self, kubernetes_version: KubernetesVersion, apps_api: BuiltinApi | None) -> KubeTypes:
        if apps_api and self._types[0] != (kubernetes_version, apps_api.digest):
            self._types = (
                (kubernetes_version, apps_api.digest),
                extract_apps_v1_types(kubernetes_version, apps_api.load_document()),
            )
        return self._types[1]

    def _get_json(self, path: str) -> Any:
        return decode_bounded(self._cluster.request(path, timeout=_REQUEST_TIMEOUT_SECONDS).content)
