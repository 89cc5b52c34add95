"""Type sharing, type names and operation IDs in the client view."""

import pytest
from openapi_spec_validator import validate

from aggregator.views.client.words import split_words, to_singular
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schemas import INTEGER, STRING, build_array, build_record
from tests.harness.client_view import (
    assert_unique_names,
    get_kind_operations,
    get_kind_type_name,
    get_operation_ids,
    get_type_names,
    render_client_view,
)

STRING_MAP = {"type": "object", "additionalProperties": STRING}
REQUIREMENT = build_record("key", "operator", key=STRING, operator=STRING, values=build_array(STRING))


def get_spec_type_names(**fields):
    return get_type_names(render_client_view(make_crd(schema=build_spec_root(**fields))))


def test_type_names_are_short_and_list_items_are_singular():
    rule = build_record(
        retryPolicies=build_array(build_record(count=INTEGER)), mode=STRING | {"enum": ["On", "Off"]}, labels=STRING_MAP
    )
    assert get_spec_type_names(rules=build_array(rule)) == {
        "": "Widget",
        "spec": "WidgetSpec",
        "spec.rules": "WidgetRule",
        "spec.rules.labels": "StringMap",
        "spec.rules.mode": "RuleMode",
        "spec.rules.retryPolicies": "RetryPolicy",
    }


@pytest.mark.parametrize(
    ("plural", "expected"),
    [
        ("metrics", "Metric"),
        ("topics", "Topic"),
        ("analytics", "Analytics"),
        ("policies", "Policy"),
        ("addresses", "Address"),
        ("status", "Status"),
        ("hostIPs", "HostIP"),
        ("tls", "Tls"),
    ],
)
def test_to_singular(plural, expected):
    assert "".join(to_singular(split_words(plural))) == expected


def test_go_type_name_is_taken_from_description():
    item = build_record(host=STRING) | {"description": "UpstreamPeer is one server."}
    assert get_spec_type_names(servers=build_array(item))["spec.servers"] == "UpstreamPeer"


def test_equal_shapes_share_type_regardless_of_descriptions():
    def build_secret_ref(description):
        return build_record(key=STRING | {"description": description}, vault=STRING)

    names = get_spec_type_names(
        tokenSecretRef=build_secret_ref("A"),
        passwordSecretRef=build_secret_ref("B"),
        otherSecretRef=build_record(path=STRING),
    )
    assert names["spec.tokenSecretRef"] == names["spec.passwordSecretRef"] == "SecretRef"
    assert names["spec.otherSecretRef"] == "OtherSecretRef"


def test_shared_name_does_not_start_with_conjunction():
    pair = build_record(certificate=STRING, key=STRING, secret=STRING, store=STRING)
    assert (
        get_spec_type_names(certificateAndKey=pair, brokerChainAndKey=pair)["spec.brokerChainAndKey"]
        == "CertificateAndKey"
    )


def test_unrelated_fields_of_equal_shape_have_separate_types():
    def build_toggle(description):
        return build_record(enabled={"type": "boolean", "description": description})

    names = get_spec_type_names(metrics=build_toggle("Serve metrics."), backup=build_toggle("Make backups."))
    assert (names["spec.metrics"], names["spec.backup"]) == ("WidgetMetrics", "WidgetBackup")


def test_kinds_and_versions_share_types():
    schema = build_spec_root(retryPolicy=build_record(count=INTEGER))
    document = render_client_view(
        make_crd("Issuer", schema=schema, versions=("v1beta1", "v1")), make_crd("ClusterIssuer", schema=schema)
    )
    shared_names = {"spec": "IssuerSpec", "spec.retryPolicy": "RetryPolicy"}
    assert get_type_names(document, "Issuer") == shared_names | {"": "Issuer"}
    assert get_type_names(document, "Issuer", "example.com", "v1beta1") == shared_names | {"": "IssuerV1beta1"}
    assert get_type_names(document, "ClusterIssuer") == shared_names | {"": "ClusterIssuer"}


def test_version_suffix_only_on_types_differing_from_preferred_version():
    crd = make_crd(versions=("v1", "v2"))
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": build_spec_root(old=STRING)}
    document = render_client_view(crd)
    assert get_type_names(document, "Widget", "example.com", "v2") == {"": "Widget", "spec": "WidgetSpec"}
    assert get_type_names(document) == {"": "WidgetV1", "spec": "WidgetSpecV1"}


def test_partial_copy_of_kubernetes_type_gets_its_name():
    selector = build_record(matchExpressions=build_array(REQUIREMENT), matchLabels=STRING_MAP)
    term = build_record("topologyKey", labelSelector=selector, namespaces=build_array(STRING), topologyKey=STRING)
    affinity = build_record(requiredDuringSchedulingIgnoredDuringExecution=build_array(term))
    names = get_spec_type_names(pods=selector, affinity=build_record(podAffinity=affinity, podAntiAffinity=affinity))
    assert names["spec.pods"] == "LabelSelector"
    assert {"Affinity", "PodAffinity", "PodAntiAffinity", "PodAffinityTerm"} <= set(names.values())


def test_exact_copy_has_priority_for_kubernetes_name():
    exact_copy = build_record(
        effect=STRING, key=STRING, operator=STRING, tolerationSeconds={"type": "integer"}, value=STRING
    )
    partial_copy = build_record(effect=STRING, key=STRING, operator=STRING, value=STRING)
    parents = {
        name: build_record(tolerations=build_array(partial_copy), **{name: STRING}) for name in ("agent", "server")
    }
    assert get_spec_type_names(tolerations=build_array(exact_copy), **parents)["spec.tolerations"] == "Toleration"


def test_copy_may_contain_different_field_type_than_original():
    selector = build_record(matchExpressions=build_array(REQUIREMENT), matchLabels=STRING_MAP)
    names = get_spec_type_names(preferred=build_array(build_record(preference=selector, weight={"type": "integer"})))
    assert names["spec.preferred.preference"] == "LabelSelector"


def test_reference_field_is_not_named_after_kubernetes_kind():
    assert get_spec_type_names(configMap=build_record(name=STRING, path=STRING))["spec.configMap"] == "WidgetConfigMap"


def test_small_similar_type_does_not_get_kubernetes_name():
    assert (
        get_spec_type_names(headers=build_array(build_record(name=STRING, value=STRING)))["spec.headers"]
        == "WidgetHeader"
    )


def test_group_prefix_only_on_colliding_kinds():
    document = render_client_view(make_crd("Gateway", "net.alpha.io"), make_crd("Gateway", "net.beta.io"), make_crd())
    assert [get_kind_type_name(document, "Gateway", f"net.{name}.io") for name in ("alpha", "beta")] == [
        "AlphaGateway",
        "BetaGateway",
    ]
    assert {"listAlphaGateways", "getBetaGateway", "getWidget"} <= set(get_operation_ids(document))


def test_operation_ids_contain_kind():
    crd = make_crd("HTTPRoute")
    crd["spec"]["versions"][0]["subresources"] = {"status": {}}
    names = {
        role: operation["operationId"]
        for role, operation in get_kind_operations(render_client_view(crd), "HTTPRoute").items()
    }
    expected = {
        "get": "getHTTPRoute",
        "list": "listHTTPRoutes",
        "watchInAllNamespaces": "watchHTTPRoutesInAllNamespaces",
        "applyStatus": "applyHTTPRouteStatus",
        "deleteCollection": "deleteHTTPRouteCollection",
    }
    assert names.items() >= expected.items()


@pytest.mark.parametrize("kind", ["Configuration", "Status", "Response", "ObjectMeta", "Record"])
def test_kind_name_avoids_reserved_names(kind):
    assert get_kind_type_name(render_client_view(make_crd(kind)), kind) == f"Example{kind}"


def test_kinds_colliding_with_derived_names_get_unique_names():
    foo = make_crd("Foo", schema=build_record(status=build_record(a=STRING), list=build_record(b=STRING)))
    foo["spec"]["versions"][0]["subresources"] = {"status": {}}
    colliding_crds = (make_crd(kind) for kind in ("FooStatus", "FooEvent", "FooPatch", "FooKind", "NewFoo"))
    document = render_client_view(
        foo, *colliding_crds, make_crd("Bar"), make_crd("Bar", "example.io"), make_crd("Bar", "1.example.com")
    )
    validate(document)
    assert_unique_names(document)
    assert get_kind_type_name(document, "FooStatus") == "FooStatus"
    assert get_kind_operations(document, "FooStatus")["get"]["operationId"] == "getFooStatus"
