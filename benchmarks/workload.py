"""The CRDs under test, and completeness checks for responses and exports."""

from collections import defaultdict
from pathlib import Path

import msgspec

from aggregator.core.manifests.documents import read_documents
from aggregator.sources.files.detection import is_crd
from aggregator.sources.files.scanning import scan_paths
from aggregator.views.reference.urls import build_page_path
from tests.builders.crds import load_snapshot
from tests.harness.protobuf import iter_fields

_DEFAULT_SUBJECTS = ("certificates.cert-manager.io", "instances.ec2.aws.upbound.io")


class _Components(msgspec.Struct):
    schemas: dict[str, msgspec.Raw] = {}


class _Document(msgspec.Struct):
    definitions: dict[str, msgspec.Raw] = {}
    components: _Components | None = None


class _ClientType(msgspec.Struct):
    kinds: list[dict[str, str]] = msgspec.field(name="x-kubernetes-group-version-kind", default=[])


class Workload:
    def __init__(self, directory, subject=None, builtin_paths=()):
        """Load `directory`. `subject` names the CRD to change and explain. CRDs in `builtin_paths` are shadowed."""
        self.directory, self.snapshot = directory, load_snapshot(directory)
        self.files, self.manifests = [], {}
        for file in map(Path, scan_paths([str(directory)]).files):
            if crds := [manifest for manifest in read_objects(file) if is_crd(manifest, is_explicit=False)]:
                self.files.append(file)
                self.manifests |= {crd["metadata"]["name"]: msgspec.json.encode(crd) for crd in crds}
        self.versions = [
            served_version
            for served_version in self.snapshot.list_served_versions()
            if served_version.api_path not in builtin_paths
        ]
        self.definitions = defaultdict(set)
        for served_version in self.versions:
            self.definitions[served_version.api_path].add(served_version.definition_name)

        self.changeable = {}
        """The first served version with a structural schema, by CRD name."""
        for served_version in self.versions:
            if served_version.version.schema.is_structural and served_version.crd.name in self.manifests:
                self.changeable.setdefault(served_version.crd.name, served_version)
        assert self.changeable, f"{directory} has no CRD with a schema"
        names_by_size = sorted(self.changeable, key=lambda name: len(self.manifests[name]))
        self.subject = subject or next(
            (name for name in _DEFAULT_SUBJECTS if name in names_by_size), names_by_size[len(names_by_size) // 2]
        )
        self.served_version = self.changeable[self.subject]
        self.group, self.kind = self.served_version.group, self.served_version.kind
        self.v3_path = f"/openapi/v3/{self.served_version.api_path}"
        self._change_count = 0

    def build_next_change(self):
        """Return the subject CRD with a new description, and the marker bytes that an updated document contains."""
        self._change_count += 1
        changed_crd, marker = (
            msgspec.json.decode(self.manifests[self.subject]),
            f"benchmark change {self._change_count}.",
        )
        get_version_schema(changed_crd, self.served_version.version.name)["description"] = marker
        return changed_crd, marker.encode()

    def is_complete(self, v2, v3):
        return self.is_complete_v2(v2.content) and all(
            path in v3 and v3[path].status == 200 and self.is_complete_v3(v3[path].content, path)
            for path in self.definitions
        )

    def is_complete_v2(self, content):
        actual_names = msgspec.json.decode(content, type=_Document).definitions.keys()
        return all(names <= actual_names for names in self.definitions.values())

    def is_complete_v3(self, content, path=None):
        """Check the v3 document of the group-version `path`, which defaults to the subject's."""
        actual_names = msgspec.json.decode(content, type=_Document).components.schemas.keys()
        return self.definitions[path or self.served_version.api_path] <= actual_names

    def is_complete_protobuf(self, content):
        actual_names = {
            next(iter_fields(pair))[1].tobytes().decode()
            for field_number, field_content in iter_fields(memoryview(content))
            if field_number == 9
            for _, pair in iter_fields(field_content)
        }
        return all(names <= actual_names for names in self.definitions.values())

    def is_complete_client(self, content, versions=None):
        types = msgspec.json.decode(content, type=_Document).components.schemas.values()
        kinds = (kind for schema in types for kind in msgspec.json.decode(schema, type=_ClientType).kinds)
        actual_gvks = {frozenset(kind.items()) for kind in kinds}
        return all(frozenset(served_version.gvk.items()) in actual_gvks for served_version in versions or self.versions)

    def is_complete_check(self, content):
        return msgspec.json.decode(content)["crds"] == self.snapshot.crd_count

    def is_complete_export(self, format_name, output):
        match format_name:
            case "v2" | "kustomize":
                return self.is_complete_v2(output.read_bytes())
            case "client":
                return self.is_complete_client(output.read_bytes())
            case "v3":
                return all(
                    self.is_complete_v3((output / f"{path}.json").read_bytes(), path) for path in self.definitions
                )
            case "jsonschema":
                return all(
                    _contains_kind(output / served_version.file_name, served_version)
                    for served_version in self.versions
                )
            case "html" | "markdown":
                suffix = "html" if format_name == "html" else "md"
                return all(
                    _contains_kind(output / f"{build_page_path(served_version)}.{suffix}", served_version)
                    for served_version in self.versions
                )
        raise ValueError(f"no completeness check for format_name {format_name!r}")


def _contains_kind(file, served_version):
    return file.is_file() and served_version.kind.encode() in file.read_bytes()


def read_objects(path):
    with path.open("rb") as file:
        return [manifest.value for document in read_documents(file) for manifest in document.manifests]


def get_version_schema(manifest, version_name):
    """Return the schema of `version_name` in the CRD `manifest`. In v1beta1, the versions may share one."""
    spec = manifest["spec"]
    version_schemas = (version.get("schema") for version in spec.get("versions", ()) if version["name"] == version_name)
    return (next(version_schemas, None) or spec["validation"])["openAPIV3Schema"]
