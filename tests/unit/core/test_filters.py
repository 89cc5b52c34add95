"""Filters with `Kind/version` terms or `preferred`."""

import pytest

from aggregator.core.diagnostics import DeclaredGvk
from aggregator.core.errors import NoMatchError
from aggregator.core.filters import GvkFilter
from tests.builders.crds import build_catalog, make_crd
from tests.harness.views import InProcessServer

CRDS = make_crd("Route", versions=("v1alpha2", "v1", "v2beta1")), make_crd("Grant", versions=("v1alpha2", "v1beta1"))


def select_versions(**terms):
    snapshot = build_catalog(*CRDS).get_snapshot()
    gvk_filter = snapshot.resolve_filter(GvkFilter.from_terms(**terms))
    return {
        f"{served_version.kind}/{served_version.version.name}"
        for served_version in snapshot.list_served_versions(gvk_filter)
    }


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({"kinds": ["route/V1", "Grant"]}, {"Route/v1", "Grant/v1alpha2", "Grant/v1beta1"}),
        ({"kinds": ["Route/v1", "Route/v2beta1"]}, {"Route/v1", "Route/v2beta1"}),
        ({"preferred": True}, {"Route/v1", "Grant/v1beta1"}),
        ({"preferred": True, "kinds": ["Route/v1alpha2", "Grant"]}, {"Route/v1alpha2", "Grant/v1beta1"}),
        ({"preferred": True, "versions": ["v1alpha2", "v2beta1"]}, {"Route/v2beta1", "Grant/v1alpha2"}),
    ],
)
def test_filter_selects_expected_versions(terms, expected):
    assert select_versions(**terms) == expected


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"kinds": ["Grant/v1"]}, "close matches: Grant/v1beta1"),
        ({"kinds": ["Route/"]}, "no kind is named 'route/'"),
        ({"kinds": ["Route/v1", "Grant"], "versions": ["v1beta1"]}, "'route/v1' is excluded by the other filter terms"),
    ],
)
def test_unmatched_kind_version_term_raises_no_match_error(terms, message):
    with pytest.raises(NoMatchError, match=message):
        select_versions(**terms)


def test_crd_with_unknown_versions_may_match_kind_version_term():
    gvk_filter = GvkFilter.from_terms(kinds=["Route/v1"])
    assert gvk_filter.may_match(DeclaredGvk("example.com", "Route", None))
    assert not gvk_filter.may_match(DeclaredGvk("example.com", "Grant", None))


def test_query_parameters_apply_filters():
    server = InProcessServer(build_catalog(*CRDS))

    def fetch_kinds(query):
        definitions = server.get(f"/openapi/v2?{query}").json["definitions"]
        return {name.removeprefix("com.example.") for name in definitions if name.endswith(("Route", "Grant"))}

    assert fetch_kinds("preferred=true") == {"v1.Route", "v1beta1.Grant"}
    assert fetch_kinds("kind=Route/v2beta1&preferred=false") == {"v2beta1.Route"}
    response = server.get("/views/client.json?preferred=yes")
    assert response.status == 400
    assert response.json["message"] == "preferred must be true or false"
