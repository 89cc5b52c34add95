"""Inputs for the tests of `diff`: releases from the corpus, and pairs of CRDs."""

import re
from itertools import pairwise

from aggregator.diffing import compare_snapshots
from tests.builders.crds import build_catalog, build_spec_root, make_crd

OPERATORS = ("gateway-api", "cert-manager", "prometheus-operator")
WEBHOOK_CONVERSION = {
    "strategy": "Webhook",
    "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "a", "name": "b"}}},
}


def list_release_pairs(directory):
    """Return the pairs of consecutive release directories in `directory`."""
    return list(pairwise(sorted(directory.iterdir(), key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])))


def diff_crds(old, new):
    """Return the changes from the CRD manifest `old` to `new`."""
    return compare_snapshots(build_catalog(old).get_snapshot(), build_catalog(new).get_snapshot())


def build_crd_with_field(schema):
    """Return a CRD whose `spec.x` has `schema`."""
    return make_crd(schema=build_spec_root(x=schema))


def build_crd_with_versions(*, conversion=None, unserved=(), **spec_schemas):
    """Return a CRD with one version for each schema of `spec`. The first is the storage version."""
    crd = make_crd(
        versions=tuple(spec_schemas), unserved=unserved, **({"conversion": conversion} if conversion else {})
    )
    for version, schema in zip(crd["spec"]["versions"], spec_schemas.values(), strict=True):
        version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}}
    return crd
