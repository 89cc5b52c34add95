"""Rename the definitions of an external v3 document so that a `$ref` needs no escapes.

Some aggregated APIs name a definition after its Go package, as in `example.com/api/v1.Widget`. A reference encodes each
slash as `~1`, which kubectl does not decode: one such name makes it reject the whole v2 document.
"""

import re
from urllib.parse import unquote

from aggregator.core.data import JsonObject
from aggregator.kube.operations import iter_body_schemas
from aggregator.schema.keywords import V3_REF_PREFIX
from aggregator.schema.walker import get_ref_name, list_ref_nodes

_UNSAFE_CHARACTER_REGEX = re.compile(r"[^A-Za-z0-9._-]")
"""Matches a character that OpenAPI 3.0 does not allow in a component name."""


def build_safe_names(names: frozenset[str]) -> dict[str, str]:
    """Map each of `names` that has an unsafe character to a new, unused name. A slash becomes a dot."""
    renames: dict[str, str] = {}
    used_names = set(names)
    for name in sorted(filter(_UNSAFE_CHARACTER_REGEX.search, names)):
        safe_name = _UNSAFE_CHARACTER_REGEX.sub("_", _unescape_pointer_token(name).replace("/", "."))
        while safe_name in used_names:
            safe_name += "_"
        used_names.add(safe_name)
        renames[name] = safe_name
    return renames


def sanitize_definition_names(document: JsonObject) -> None:
    """Rename the definitions of the v3 `document` and update their references, in place."""
    schemas = document.get("components", {}).get("schemas", {})
    renames = build_safe_names(frozenset(schemas))
    if not renames:
        return
    for root in (*schemas.values(), *iter_body_schemas(document["paths"])):
        for node in list_ref_nodes(root):
            ref_name = get_ref_name(node["$ref"])
            # Some servers do not escape references, and some also escape the definition name.
            if safe_name := renames.get(_unescape_pointer_token(ref_name)) or renames.get(ref_name):
                node["$ref"] = V3_REF_PREFIX + safe_name
    document["components"]["schemas"] = {renames.get(name, name): schema for name, schema in schemas.items()}


def _unescape_pointer_token(token: str) -> str:
    """Decode one reference token of a JSON pointer in a URL fragment (RFC 6901)."""
    return unquote(token).replace("~1", "/").replace("~0", "~")
