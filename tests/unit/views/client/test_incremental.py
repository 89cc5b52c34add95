"""An incremental render recomputes only the affected cache entries and equals a full render byte for byte."""

from copy import deepcopy
from random import Random

import pytest

from tests.builders.crds import build_catalog, build_spec_root, load_crd, make_crd, render_view
from tests.builders.schemas import STRING, build_array, build_record

DESCRIPTIONS = ("", "One.", "Two.", "PortRule is a rule.", "HostRule is a rule.")


def render_client_bytes(catalog):
    return render_view("client", catalog.get_snapshot()).get_body().read()


def update_and_render(catalog, crd):
    """Replace `crd` in `catalog` and render. Return the names of the recomputed cache entries and the document."""
    render_names = []
    catalog.cache.on_render = lambda name, _: render_names.append(name)
    catalog.update("files", {crd["metadata"]["name"]: load_crd(crd)})
    return render_names, render_client_bytes(catalog)


@pytest.mark.parametrize(
    ("box_schema", "expected_render_names"),
    [
        (build_record(size=STRING | {"description": "New."}), ["fragment", "fragment", "client"]),
        (build_record(size=STRING | {"description": "Old.", "maxLength": 3}), ["fragment", "fragment", "client"]),
        (build_record(width=STRING), ["fragment", "client-names", "fragment", "client"]),
    ],
)
def test_crd_change_renders_only_affected_cache_entries(box_schema, expected_render_names):
    other_crds = [make_crd(kind, schema=build_spec_root(**{kind: STRING})) for kind in "AC"]
    catalog = build_catalog(
        *other_crds, make_crd("B", schema=build_spec_root(box=build_record(size=STRING | {"description": "Old."})))
    )
    render_client_bytes(catalog)
    crd = make_crd("B", schema=build_spec_root(box=box_schema))
    render_names, body = update_and_render(catalog, crd)
    assert render_names == expected_render_names
    assert body == render_client_bytes(build_catalog(crd, *other_crds))


def generate_schema(random, depth=2):
    if not depth or random.random() < 0.2:
        return deepcopy(random.choice([STRING, STRING, STRING | {"enum": ["On", "Off"]}]))
    names = random.sample(["rules", "port", "hostRule"] if depth > 1 else ["a", "b"], random.randint(1, 2))
    record = build_record(**{name: generate_schema(random, depth - 1) for name in names})
    return random.choice([record, record, build_array(record), {"type": "object", "additionalProperties": record}])


def iter_nodes(node):
    yield node
    for child in (*node.get("properties", {}).values(), node.get("items"), node.get("additionalProperties")):
        if child:
            yield from iter_nodes(child)


def mutate_schema(random, schema):
    node = random.choice(list(iter_nodes(schema)))
    if random.random() < 0.6:
        node["description"] = random.choice(DESCRIPTIONS)
    elif node["type"] == "string":
        node["maxLength"] = random.randint(5, 7)
    elif "properties" in node:
        node["properties"]["b"] = generate_schema(random, 1)


@pytest.mark.parametrize("seed", range(8))
def test_incremental_render_equals_full_render(seed):
    random = Random(seed)
    shared_schema = generate_schema(random)
    schemas = {kind: build_spec_root(one=deepcopy(shared_schema), other=generate_schema(random)) for kind in "ABC"}
    crds = {kind: make_crd(kind, schema=schema) for kind, schema in schemas.items()}
    catalog, name_reuse_count = build_catalog(*crds.values()), 0
    render_client_bytes(catalog)
    for _ in range(30):
        kind = random.choice("ABC")
        mutate_schema(random, schemas[kind]["properties"]["spec"])
        crds[kind] = make_crd(kind, schema=schemas[kind])
        render_names, body = update_and_render(catalog, crds[kind])
        assert body == render_client_bytes(build_catalog(*reversed(crds.values())))
        name_reuse_count += "fragment" in render_names and "client-names" not in render_names
    assert name_reuse_count
