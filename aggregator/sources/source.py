"""The interface that all sources implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from aggregator.kube.builtins import Builtins
from aggregator.kube.crd.model import LoadResult


@dataclass(frozen=True)
class SourceUpdate:
    """The changes in a source since its previous update. An update is published atomically."""

    load_results: Mapping[str, LoadResult | None] = field(default_factory=dict)
    """The current result for each file or cluster object. None removes the entry."""
    replace_all: bool = False
    """Whether to remove the source's entries that are not in `load_results`."""
    is_partial: bool = False
    """Whether part of the source is missing, so that this update does not complete the initial load."""
    builtins: Builtins | None = None
    is_frequent: bool = False
    """Whether updates may arrive in bursts, so that the next snapshot should be built lazily."""


class Source(ABC):
    """A provider of CRDs or built-in APIs. Its methods raise SourceError if the source is unusable."""

    name: str

    @abstractmethod
    def read(self) -> SourceUpdate:
        """Read the entire source once."""

    def watch(self) -> Iterator[SourceUpdate]:
        """Yield the initial state, then an update for each change."""
        yield self.read()

    def get_gauges(self) -> Mapping[str, tuple[str, Callable[[], float]]]:
        """Return the source's metrics by name, each as its help text and a function that returns its value."""
        return {}
