"""Which labels and annotations give two CRDs the same owner."""

import pytest

from aggregator.kube.crd.ownership import CrdOwner


def build_owner(release=None, chart=None, **labels):
    labels = {f"app.kubernetes.io/{key.replace('_', '-')}": value for key, value in labels.items()}
    annotations = dict(
        zip(("meta.helm.sh/release-namespace", "meta.helm.sh/release-name"), release or (), strict=False)
    )
    return CrdOwner.from_metadata({"labels": labels | {"helm.sh/chart": chart}, "annotations": annotations})


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"release": ("n", "a")}, {"release": ("n", "a"), "name": "x"}, True),
        ({"release": ("n", "a")}, {"release": ("other", "a")}, False),
        ({"release": ("n", "a"), "part_of": "x"}, {"release": ("n", "b"), "part_of": "x"}, False),
        ({"release": ("n", "a"), "chart": "k8s-app-1.2.3"}, {"chart": "k8s-app-v2.0.0-rc.1"}, True),
        ({"chart": "app-1.2.3"}, {"chart": "app-extra-1.2.3"}, False),
        ({"part_of": "x", "name": "a"}, {"part_of": "x", "name": "b"}, True),
        ({"name": "a"}, {"name": "a"}, True),
        ({"instance": "a"}, {"instance": "a"}, True),
        ({"instance": "default", "part_of": "x"}, {"instance": "default", "name": "y"}, False),
        ({"managed_by": "Helm"}, {"managed_by": "Helm"}, False),
        ({"name": 1}, {"name": 1}, False),
    ],
)
def test_most_specific_shared_value_determines_match(first, second, expected):
    assert build_owner(**first).matches(build_owner(**second)) is expected
    assert build_owner(**second).matches(build_owner(**first)) is expected


def test_flux_release_labels_identify_owner():
    first, second = (
        CrdOwner.from_metadata(
            {"labels": {"helm.toolkit.fluxcd.io/namespace": "n", "helm.toolkit.fluxcd.io/name": name}}
        )
        for name in "ab"
    )
    assert first.matches(first) is True
    assert first.matches(second) is False
