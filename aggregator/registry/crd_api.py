"""Describes apiextensions.k8s.io/v1 as if it were a CRD. Without that, kubectl cannot explain or write one."""

from aggregator.catalog.snapshot import READ_ONLY_CRD_API_ORIGIN
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.kube.crd.model import CRD_OF_CRDS, LoadResult, Origin
from aggregator.kube.crd.parse import parse_crd
from aggregator.kube.crd.spec import CrdManifest, CrdSpec, CrdStatus
from aggregator.kube.crd.spec_schema import build_struct_schema
from aggregator.registry.errors import CRD_API_GROUP, CRD_RESOURCE
from aggregator.schema.keywords import Schema


def build_crd_api_schema(**extra_fields: Schema) -> Schema:
    """Return the schema of a CRD, with `extra_fields` in addition to `spec` and `status`."""
    spec = build_struct_schema(CrdSpec) | {"required": ["group", "names", "scope", "versions"]}
    return build_struct_schema(CrdManifest) | {
        "properties": {"spec": spec, "status": build_struct_schema(CrdStatus), **extra_fields}
    }


def build_crd_api(*, read_only: bool = False) -> LoadResult:
    """Return the CRD to publish. `read_only` is for a server without a registry."""
    names = {"kind": CRD_KIND, "plural": CRD_RESOURCE, "shortNames": ["crd", "crds"], "categories": ["api-extensions"]}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {} if read_only else {"status": {}}}
    versions = [version | {"schema": {"openAPIV3Schema": build_crd_api_schema()}}]
    spec = {"group": CRD_API_GROUP, "scope": "Cluster", "names": names, "versions": versions}
    manifest = {"apiVersion": CRD_V1, "metadata": {"name": CRD_OF_CRDS}, "spec": spec}
    return parse_crd(
        manifest, READ_ONLY_CRD_API_ORIGIN if read_only else Origin("own API", "registry")
    ).to_load_result()
