"""A source only yields updates, and `CatalogUpdater` publishes them."""

from queue import Queue

import pytest

from aggregator.catalog.store import Catalog
from aggregator.catalog.updater import CatalogUpdater
from aggregator.core.errors import SourceError
from aggregator.sources.source import Source, SourceUpdate
from tests.builders.crds import load_crd, make_crd
from tests.harness.http import wait_until
from tests.harness.views import InProcessServer


class ScriptedSource(Source):
    """Yields a Widget CRD, then each item of the `updates` queue. `None` raises `SourceError`."""

    name = "scripted"

    def __init__(self):
        self.updates = Queue()

    def read(self):
        return SourceUpdate({"first": load_crd(make_crd())})

    def watch(self):
        yield self.read()
        yield from iter(self.updates.get, None)
        raise SourceError("the script has ended")


def list_published_kinds(catalog):
    return [resource["kind"] for resource in InProcessServer(catalog).get("/apis/example.com/v1").json["resources"]]


def test_read_sources_publishes_crds():
    CatalogUpdater(catalog := Catalog(), [ScriptedSource()]).read_sources()
    assert list_published_kinds(catalog) == ["Widget"]


@pytest.mark.parametrize(
    ("update", "expected_kinds"),
    [
        (SourceUpdate({"second": load_crd(make_crd("Gadget"))}), ["Gadget", "Widget"]),
        (SourceUpdate({"first": None, "second": load_crd(make_crd("Gadget"))}), ["Gadget"]),
        (SourceUpdate({"second": load_crd(make_crd("Gadget"))}, replace_all=True), ["Gadget"]),
    ],
    ids=["added", "removed", "replaced"],
)
def test_start_watching_publishes_each_update(update, expected_kinds):
    source, catalog, errors = ScriptedSource(), Catalog(), []
    updater = CatalogUpdater(catalog, [source])
    updater.start_watching(errors.append)
    assert updater.ready.wait(60)
    assert list_published_kinds(catalog) == ["Widget"]
    source.updates.put(update)
    source.updates.put(None)
    assert list(map(str, wait_until(lambda: errors))) == ["the script has ended"]
    assert sorted(list_published_kinds(catalog)) == expected_kinds
