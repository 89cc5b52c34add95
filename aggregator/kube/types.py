"""The built-in types and parameters that every CRD's documents reference."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources

from aggregator.core.data import JsonObject, compute_digest, decode_json, encode_json, encode_sorted_json
from aggregator.kube.operations import list_operations
from aggregator.kube.version import BUNDLED_KUBERNETES_VERSION, KubernetesVersion
from aggregator.schema.keywords import X_GVK, X_PRESERVE_UNKNOWN_FIELDS, Schema
from aggregator.schema.walker import collect_reachable_definitions, edit_schema_in_place

META_V1_PREFIX = "io.k8s.apimachinery.pkg.apis.meta.v1."
SCALE_DEFINITION_NAME = "io.k8s.api.autoscaling.v1.Scale"

_ALWAYS_REFERENCED = frozenset(
    META_V1_PREFIX + name for name in ("ObjectMeta", "ListMeta", "Status", "DeleteOptions", "Patch")
)
# kube-apiserver builds CRD documents from client-go's scheme, which lacks these groups.
_SERVER_ONLY_GROUPS = ("admission.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "imagepolicy.k8s.io")


@dataclass(frozen=True, eq=False)
class KubeTypes:
    """The shared schemas, parameters and descriptions of one Kubernetes version."""

    kubernetes_version: KubernetesVersion
    """The Kubernetes version to emulate."""
    schemas: dict[str, Schema]
    parameters: dict[str, JsonObject]
    """The parameters by name. `patchFieldManager` is `fieldManager` with the description that PATCH uses."""
    fields: dict[str, str]
    """The descriptions of `apiVersion`, `kind`, `metadata` and `listMetadata`."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KubeTypes) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str:
        """A digest of everything that affects the documents."""
        # Omit the patch version, so that a cluster upgrade changes only the ETags of documents that change.
        version_features = [self.kubernetes_version.minor, self.kubernetes_version.publishes_empty_selectable_fields]
        return compute_digest(encode_sorted_json([version_features, self.schemas, self.parameters, self.fields]))

    def copy_referenced_schemas(self, *, include_scale: bool) -> dict[str, Schema]:
        """Return a deep copy of the v3 schemas that CRDs reference."""
        roots = {*_ALWAYS_REFERENCED, SCALE_DEFINITION_NAME} if include_scale else set(_ALWAYS_REFERENCED)
        schemas: dict[str, Schema] = decode_json(encode_json(collect_reachable_definitions(roots, self.schemas)))
        return schemas

    def build_object_meta_schema(self) -> Schema:
        """Return the ObjectMeta schema in CRD form, with all references inlined."""
        schemas = self.copy_referenced_schemas(include_scale=False)

        def inline_reference(node: Schema) -> None:
            node.pop("default", None)
            for key in [key for key in node if key.startswith("x-kubernetes-")]:
                del node[key]
            if reference := node.pop("allOf", [node])[0].pop("$ref", None):
                node |= schemas[reference.rpartition("/")[2]] | node
            if node.get("type") == "object" and node.keys().isdisjoint(("properties", "additionalProperties")):
                node[X_PRESERVE_UNKNOWN_FIELDS] = True

        root = schemas[META_V1_PREFIX + "ObjectMeta"]
        edit_schema_in_place(root, inline_reference)
        return root


@cache
def load_bundled_types() -> KubeTypes:
    """Load the types that are bundled with this package."""
    content = (resources.files("aggregator.schemas") / "kubernetes.json").read_bytes()
    return KubeTypes(BUNDLED_KUBERNETES_VERSION, **decode_json(content))


def extract_apps_v1_types(kubernetes_version: KubernetesVersion, apps_v1: JsonObject) -> KubeTypes:
    """Extract the types from the `apps_v1` document, which references all. Raise LookupError if one is missing."""
    all_schemas = apps_v1["components"]["schemas"]
    schemas = _select_shared_schemas(all_schemas)

    collection = apps_v1["paths"]["/apis/apps/v1/namespaces/{namespace}/deployments"]
    item = apps_v1["paths"]["/apis/apps/v1/namespaces/{namespace}/deployments/{name}"]
    patch_parameters = {parameter["name"]: parameter for parameter in item["patch"]["parameters"]}
    parameters = patch_parameters | {
        parameter["name"]: parameter
        for parent in (collection, *list_operations(collection), item["delete"])
        for parameter in parent["parameters"]
    }
    parameters["patchFieldManager"] = patch_parameters["fieldManager"]

    deployment = all_schemas["io.k8s.api.apps.v1.Deployment"]["properties"]
    fields = {name: deployment[name]["description"] for name in ("apiVersion", "kind", "metadata")}
    fields["listMetadata"] = schemas[META_V1_PREFIX + "Status"]["properties"]["metadata"]["description"]
    return KubeTypes(kubernetes_version, schemas, parameters, fields)


def merge_with_bundled_types(kubernetes_version: KubernetesVersion, documents: Iterable[JsonObject]) -> KubeTypes:
    """Return the bundled types, overridden by the definitions of the same name in `documents`."""
    bundled = load_bundled_types()
    all_schemas = dict(bundled.schemas)
    for document in documents:
        all_schemas |= document.get("components", {}).get("schemas", {})
    return KubeTypes(kubernetes_version, _select_shared_schemas(all_schemas), bundled.parameters, bundled.fields)


def _select_shared_schemas(all_schemas: dict[str, Schema]) -> dict[str, Schema]:
    schemas = collect_reachable_definitions({*_ALWAYS_REFERENCED, SCALE_DEFINITION_NAME}, all_schemas)
    delete_options = schemas[META_V1_PREFIX + "DeleteOptions"]
    kinds = [gvk for gvk in delete_options.get(X_GVK, ()) if gvk["group"] not in _SERVER_ONLY_GROUPS]
    return schemas | {META_V1_PREFIX + "DeleteOptions": delete_options | {X_GVK: kinds}}
