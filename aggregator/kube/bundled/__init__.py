"""The built-in APIs bundled in the wheel, for use without a cluster."""

from functools import cache
from importlib import resources

from aggregator.core.data import JsonObject, decode_json, encode_json
from aggregator.kube.builtins import Builtins
from aggregator.kube.bundled.descriptions import add_descriptions
from aggregator.kube.bundled.structure import expand_documents
from aggregator.kube.documents import API_PATH_REGEX, parse_builtin_api
from aggregator.kube.types import load_bundled_types


def load_bundled_structure() -> JsonObject:
    """Load the built-in APIs in their compact form, which has no descriptions."""
    structure: JsonObject = decode_json((resources.files("aggregator.schemas") / "builtins.json").read_bytes())
    return structure


@cache
def load_bundled_builtins() -> Builtins:
    """Build the built-in APIs from their bundled structure and the Kubernetes client's descriptions."""
    structure = load_bundled_structure()
    add_descriptions(structure["schemas"], structure["parameters"])
    apis = []
    for path, document in expand_documents(structure):
        match = API_PATH_REGEX.fullmatch(path)
        assert match, path
        apis.append(
            parse_builtin_api(match[1] or "", match[2] or "", encode_json(document), structure["resources"].get(path))
        )
    return Builtins.from_apis(filter(None, apis), load_bundled_types(), None, ())
