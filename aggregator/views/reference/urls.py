"""Page paths and field anchors. Users link to them, so they must remain stable."""

import re
from collections.abc import Iterable
from functools import reduce

from aggregator.core.data import compute_digest
from aggregator.core.filters import get_group_label
from aggregator.kube.crd.model import ServedVersion

RELATIVE_ROOT_URL = "../../"
"""The site root, relative to a kind's page."""
MAX_FIELD_PATH_LENGTH = 512
"""Longer paths are abbreviated. Otherwise page size would be quadratic in schema size."""

_RESERVED_NAMES = ("index.html", "index.md", "changes.html", "changes.md", "core")
"""The top-level pages, and the directory of the empty group. A group of such a name gets the suffix `_`."""
_UNSAFE_CHARACTER = re.compile(r"[^\w$-]", re.ASCII)


def build_page_path(served_version: ServedVersion, version: str = "") -> str:
    """Return a kind's page path without a suffix. It uses the plural, since two kinds may differ only in case."""
    directory = (
        f"{served_version.group}_" if served_version.group in _RESERVED_NAMES else get_group_label(served_version.group)
    )
    return f"{directory}/{version or served_version.version.name}/{served_version.crd.names.plural}"


def encode_anchor_segment(name: str) -> str:
    """Return the anchor segment for `name`, percent-encoded with ~ instead of %, which browsers do not decode."""
    if name.isascii() and name.isalnum():
        return name
    return _UNSAFE_CHARACTER.sub(lambda match: "~" + match[0].encode().hex("~"), name) or "~"


def build_child_anchor(parent_anchor: str, name: str) -> str:
    """Return the anchor of the field `name` under `parent_anchor`. The root's anchor is empty."""
    anchor = f"{parent_anchor}.{encode_anchor_segment(name)}" if parent_anchor else encode_anchor_segment(name)
    return anchor if len(anchor) <= MAX_FIELD_PATH_LENGTH else f"~~{compute_digest(anchor)}"


def build_anchor(names: Iterable[str]) -> str:
    """Return the anchor of the field at the path `names`."""
    return reduce(build_child_anchor, names, "")
