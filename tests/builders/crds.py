"""Builds CRDs and loads them into catalogs and snapshots."""

import io
import json
from pathlib import Path

from aggregator.catalog.store import Catalog
from aggregator.catalog.updater import CatalogUpdater
from aggregator.sources.factory import open_sources
from aggregator.sources.files.crds import read_crd_file
from aggregator.sources.options import SourceOptions
from aggregator.views import table
from aggregator.views.view import RenderRequest

REPOSITORY_ROOT = Path(__file__).parents[2]
CASES_DIRECTORY = REPOSITORY_ROOT / "tests" / "cases"
STORED_V1_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored" / "v1"
DEMO_DIRECTORY = REPOSITORY_ROOT / "schemas" / "demo"


def build_spec_root(**fields):
    """Return a root schema whose `spec` has the properties `fields`."""
    return {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}


def make_crd(kind="Widget", group="example.com", schema=None, versions=("v1",), unserved=(), **spec):
    schema = build_spec_root(size={"type": "integer"}) if schema is None else schema
    plural = f"{kind.lower()}s"
    entries = [
        {"name": name, "served": name not in unserved, "storage": not index, "schema": {"openAPIV3Schema": schema}}
        for index, name in enumerate(versions)
    ]
    defaults = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": entries}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group or 'core'}"},
        "spec": defaults | spec,
    }


def read_crds(content, source):
    """Load `content` as if it were a file named explicitly on the command line."""
    return read_crd_file(io.BytesIO(content), source, is_explicit=True)


def load_crd(crd, source="test.json"):
    return read_crds(json.dumps(crd).encode(), source)


def build_catalog(*crds):
    catalog = Catalog()
    catalog.update("files", {crd["metadata"]["name"]: load_crd(crd) for crd in crds}, replace_all=True)
    return catalog


def load_snapshot(*paths, **options):
    catalog = Catalog()
    CatalogUpdater(catalog, open_sources(SourceOptions(tuple(map(str, paths)), **options))).read_sources()
    return catalog.get_snapshot()


def render_view(format_name, snapshot, **request):
    """Return a view's document, or its documents by path, even if `snapshot` has errors."""
    (view,) = (view for view in table.VIEWS if view.name == format_name)
    return view.render(RenderRequest(snapshot, links=table.list_view_links(), **request))
