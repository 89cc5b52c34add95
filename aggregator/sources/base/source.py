"""Read built-in APIs from a directory: a v3 export, a Kubernetes checkout, or its api/openapi-spec/v3."""

from contextlib import suppress
from pathlib import Path

import msgspec

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.errors import SourceError
from aggregator.core.nesting import decode_bounded
from aggregator.kube.builtins import EXPORT_DISCOVERY_FILE, EXPORT_GROUPS_PREFIX, BuiltinApi, Builtins
from aggregator.kube.crd.model import get_version_sort_key
from aggregator.kube.documents import API_PATH_REGEX, InvalidDocumentError, parse_builtin_api
from aggregator.kube.types import KubeTypes, extract_apps_v1_types, merge_with_bundled_types
from aggregator.kube.version import BUNDLED_KUBERNETES_VERSION, KubernetesVersion
from aggregator.sources.base.checkout import OPENAPI_DIRECTORY, detect_kubernetes_version
from aggregator.sources.source import Source, SourceUpdate


class _ExportedDiscovery(msgspec.Struct):
    version: JsonObject | None = None
    resources: dict[str, list[JsonObject]] = msgspec.field(default_factory=dict)


class BaseDirectorySource(Source):
    """The built-in APIs in a base directory, which is read once."""

    name = "base"

    def __init__(self, directory: Path) -> None:
        self._directory = directory / OPENAPI_DIRECTORY if (directory / OPENAPI_DIRECTORY).is_dir() else directory

    def read(self) -> SourceUpdate:
        """Read the built-in APIs."""
        discovery = self._read_discovery()
        apis: dict[str, BuiltinApi] = {}
        diagnostics = []
        files = {_get_api_path(file.relative_to(self._directory)): file for file in self._directory.rglob("*.json")}
        # The order in an export is that of the cluster's discovery.
        for path in dict.fromkeys((*discovery.resources, *sorted(files))):
            if path in files and (match := API_PATH_REGEX.fullmatch(path)):
                try:
                    content = files[path].read_bytes()
                    if api := parse_builtin_api(match[1] or "", match[2] or "", content, discovery.resources.get(path)):
                        apis[path] = api
                except (OSError, InvalidDocumentError) as error:
                    diagnostics.append(Diagnostic(Code.UNREADABLE, str(error), source=str(files[path])))
        if not apis and diagnostics:
            raise SourceError(f"{diagnostics[0].source} cannot be read: {diagnostics[0].message}")
        if not apis:
            raise SourceError(
                f"{self._directory} contains no built-in API. Create a base with: "
                "crd-openapi export --cluster --format v3 --output DIR"
            )
        if not discovery.resources:
            apis = dict(sorted(apis.items(), key=lambda item: (item[1].group, get_version_sort_key(item[1].version))))
        return SourceUpdate(
            builtins=Builtins.from_apis(
                apis.values(), self._load_types(apis, discovery), discovery.version, diagnostics
            )
        )

    def _read_discovery(self) -> _ExportedDiscovery:
        file = self._directory / EXPORT_DISCOVERY_FILE
        try:
            discovery: _ExportedDiscovery = (
                decode_bounded(file.read_bytes(), _ExportedDiscovery) if file.exists() else _ExportedDiscovery()
            )
        except (OSError, msgspec.MsgspecError) as error:
            raise SourceError(f"{file} cannot be read: {error}") from None
        return discovery

    def _load_types(self, apis: dict[str, BuiltinApi], discovery: _ExportedDiscovery) -> KubeTypes:
        document = apis.get("apis/apps/v1", next(iter(apis.values()))).load_document()
        kubernetes_version = (
            KubernetesVersion.parse((discovery.version or {}).get("gitVersion"))
            or KubernetesVersion.parse(document.get("info", {}).get("version"))
            or detect_kubernetes_version(self._directory, document.get("components", {}).get("schemas", {}))
            or BUNDLED_KUBERNETES_VERSION
        )
        with suppress(LookupError):  # a filtered export may lack Deployment
            return extract_apps_v1_types(kubernetes_version, document)
        return merge_with_bundled_types(kubernetes_version, (api.load_document() for api in apis.values()))


def _get_api_path(file: Path) -> str:
    """Return the API path of `file`: apis/apps/v1.json in an export, apis__apps__v1_openapi.json in a checkout."""
    name = file.as_posix().removesuffix(".json").removesuffix("_openapi").replace("__", "/")
    return f"apis/{name.removeprefix(EXPORT_GROUPS_PREFIX)}" if name.startswith(EXPORT_GROUPS_PREFIX) else name
