"""The site's scripts, styles and icon. Scripts and styles are concatenated to reduce the number of requests."""

from functools import cache
from importlib.resources import files

from aggregator.catalog.snapshot import Document

JAVASCRIPT_MEDIA_TYPE = "text/javascript; charset=utf-8"
ASSETS = {
    "icon.svg": ("icon.svg",),
    "page.js": tuple(
        f"page/{name}.js"
        for name in ("shared", "fields", "groups", "target", "outline", "trail", "copy", "place", "start")
    ),
    "search.js": tuple(f"search/{name}.js" for name in ("query", "index", "ranking", "results", "box")),
    "style.css": tuple(
        f"style/{name}.css"
        for name in ("basics", "bar", "search", "sidebar", "text", "index", "kind", "fields", "changes", "print")
    ),
}
"""The source files of each asset, in order. The scripts share one scope."""

_MEDIA_TYPES = {"svg": "image/svg+xml", "js": JAVASCRIPT_MEDIA_TYPE, "css": "text/css; charset=utf-8"}


@cache
def load_asset(name: str) -> Document:
    """Return the asset `name`, a key of `ASSETS`."""
    content = b"\n".join(files(__package__).joinpath(path).read_bytes() for path in ASSETS[name])
    return Document.from_bytes(content, _MEDIA_TYPES[name.rpartition(".")[2]])
