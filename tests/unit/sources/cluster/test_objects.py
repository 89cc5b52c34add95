import json

import pytest

from aggregator.sources.cluster.objects import WatchEvent, decode_as, load_cluster_crd
from tests.builders.crds import make_crd


@pytest.mark.parametrize("depth", [500, 2000, 20_000, 1_000_000])
def test_deep_crd_in_watch_event_is_past_limit(depth):
    crd = make_crd(schema={"type": "object", "default": "NESTED"}, unknown="NESTED")
    crd["status"] = {"conditions": [{"type": "Established", "status": "True"}]}
    content = json.dumps({"type": "ADDED", "object": crd}).replace('"NESTED"', "[" * depth + "]" * depth)
    load_result = load_cluster_crd(decode_as(content.encode(), WatchEvent).object)
    assert [(diagnostic.code.slug, diagnostic.crd) for diagnostic in load_result.diagnostics] == [
        ("past-limit", "widgets.example.com")
    ]
