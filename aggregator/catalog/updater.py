"""Applies updates from the sources to a catalog."""

import logging
import threading
from collections.abc import Callable, Sequence

from aggregator.catalog.store import Catalog
from aggregator.core.errors import SourceError
from aggregator.core.text import format_count
from aggregator.sources.factory import open_sources
from aggregator.sources.options import SourceOptions
from aggregator.sources.source import Source, SourceUpdate

log = logging.getLogger(__name__)


def load_catalog(options: SourceOptions) -> Catalog:
    """Read the sources in `options` into a new catalog. Raises SourceError."""
    catalog = Catalog()
    CatalogUpdater(catalog, open_sources(options)).read_sources()
    return catalog


class CatalogUpdater:
    """Keeps a catalog in sync with sources. A later source overrides an earlier one's CRD of the same name."""

    def __init__(self, catalog: Catalog, sources: Sequence[Source] = ()) -> None:
        self.catalog, self.sources = catalog, sources
        self.ready = threading.Event()
        """Set once every source has been read completely."""
        self._pending_sources = {source.name for source in sources}
        self._failed_sources: set[str] = set()
        self._lock = threading.Lock()
        for source in sources:
            catalog.update(source.name, {})  # fixes its precedence, regardless of which source loads first
        if not sources:
            self.ready.set()

    def read_sources(self) -> None:
        """Read each source once, in this thread. Raises SourceError."""
        for source in self.sources:
            self._apply_update(source, source.read())

    def start_watching(self, on_fatal_error: Callable[[SourceError], None]) -> None:
        """Start a watch thread for each source. `on_fatal_error` is called if a source raises SourceError."""
        for source in self.sources:
            threading.Thread(
                target=self._watch_source, args=(source, on_fatal_error), name=source.name, daemon=True
            ).start()

    def is_source_running(self, name: str) -> bool:
        """Return whether the watch of the source `name` is still running."""
        return name not in self._failed_sources

    def _watch_source(self, source: Source, on_fatal_error: Callable[[SourceError], None]) -> None:
        try:
            for update in source.watch():
                self._apply_update(source, update)
                if not self.ready.is_set() and not update.is_partial:
                    self._record_initial_load(source)
                elif not update.is_frequent:
                    self.catalog.get_snapshot()  # reports name conflicts now instead of at the next request
        except SourceError as error:
            on_fatal_error(error)
        except Exception:
            self._failed_sources.add(source.name)
            log.exception("The %s source has stopped, and /livez now fails", source.name)

    def _apply_update(self, source: Source, update: SourceUpdate) -> None:
        if update.builtins:
            self.catalog.set_builtins(update.builtins)
        self.catalog.update(source.name, update.load_results, replace_all=update.replace_all)

    def _record_initial_load(self, source: Source) -> None:
        with self._lock:
            self._pending_sources.discard(source.name)
            if not self._pending_sources and not self.ready.is_set():
                snapshot = self.catalog.get_snapshot()
                log.info(
                    "Loaded %s and %d built-in group-versions",
                    format_count(snapshot.crd_count, "CRD"),
                    len(snapshot.builtins.apis),
                )
                self.ready.set()
