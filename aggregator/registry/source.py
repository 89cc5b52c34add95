"""The registry as one of the server's sources."""

from pathlib import Path

from aggregator.catalog.store import Catalog
from aggregator.kube.crd.model import CRD_OF_CRDS
from aggregator.registry.crd_api import build_crd_api
from aggregator.registry.directory import RegistryDirectory
from aggregator.registry.store import RegistryStore
from aggregator.sources.source import Source, SourceUpdate


class RegistrySource(Source):
    """Reads the directory at startup. Later writes update the catalog directly, so the next request sees them."""

    name = "registry"
    store: RegistryStore
    """Set by `read`."""

    def __init__(self, directory: Path, catalog: Catalog) -> None:
        """Open and lock `directory`. Raises SourceError if it is unusable, or another server has locked it."""
        self._directory = RegistryDirectory(directory)
        self._catalog = catalog

    def read(self) -> SourceUpdate:
        """Recover the stored CRDs."""
        self.store = RegistryStore(self._directory, lambda load_results: self._catalog.update(self.name, load_results))
        # This key cannot collide with a file name, and sorts before all of them.
        return SourceUpdate({f"/{CRD_OF_CRDS}": build_crd_api()})
