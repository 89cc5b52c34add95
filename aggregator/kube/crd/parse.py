"""Parse a manifest into a Crd, with the checks that publishing needs. `check_crd_admission` adds the rest."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from aggregator.core import limits
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import FieldPath, JsonObject, encode_sorted_json
from aggregator.core.diagnostics import Code, DeclaredGvk, Diagnostic, InvalidInputError, convert_msgspec_error
from aggregator.core.text import suggest_spelling
from aggregator.kube.crd import dialects
from aggregator.kube.crd.model import CRD_OF_CRDS, Crd, LoadResult, Origin
from aggregator.kube.crd.ownership import CrdOwner
from aggregator.kube.crd.rules.identity import build_invalid_crd, check_identity
from aggregator.kube.crd.spec import NO_SCHEMA, CrdManifest, CrdSpec, StoredSchema
from aggregator.kube.crd.spec_schema import build_struct_schema
from aggregator.schema.keywords import ELEMENT_KEYWORDS, X_PRESERVE_UNKNOWN_FIELDS, Schema
from aggregator.schema.reader import KNOWN_KEYWORDS, SchemaReader
from aggregator.schema.structural import check_structural
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.prune import prune_unknown_fields

MAX_DIAGNOSTICS_PER_CODE = 50
_PRUNING_HINT = "Write spec.preserveUnknownFields: false (a v1beta1 CRD takes it to be true), or read OpenAPI v3."


class ParsedSchema(NamedTuple):
    """The parsed schema of one version, which admission reuses instead of parsing it again."""

    version_index: int
    root: Schema
    path: FieldPath
    reader: SchemaReader
    is_structural: bool


@dataclass
class ParsedCrd:
    """The result of parsing one manifest."""

    manifest: JsonObject
    origin: Origin
    crd: Crd | None = None
    """Possibly incomplete. It can be published only if no diagnostic is an error."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    schemas: list[ParsedSchema] = field(default_factory=list)
    unknown_fields: list[FieldPath] = field(default_factory=list)
    unpublished_field_error: Diagnostic | None = None
    """A type error in a field that is not published. If set, `crd` omits all unpublished fields."""

    def to_load_result(self) -> LoadResult:
        """Return the CRD with its warnings, or only the errors if there are any. Add the origin to each."""
        errors = [diagnostic for diagnostic in self.diagnostics if diagnostic.is_error]
        crds = (self.crd,) if self.crd and not errors else ()
        if not self.diagnostics:
            return LoadResult(crds)
        name = crds[0].name if crds else get_manifest_name(self.manifest)
        declared = self._get_declared_gvk()
        # Limit the diagnostics per code, so that one frequent code cannot hide the others.
        by_code: dict[Code, list[Diagnostic]] = {}
        for diagnostic in dict.fromkeys(errors or self.diagnostics):
            by_code.setdefault(diagnostic.code, []).append(diagnostic)
        retained = (diagnostic for same_code in by_code.values() for diagnostic in same_code[:MAX_DIAGNOSTICS_PER_CODE])
        _, source, line = self.origin
        return LoadResult(
            crds,
            tuple(
                replace(diagnostic, crd=name, source=source, line=line, declared=declared) for diagnostic in retained
            ),
        )

    def _get_declared_gvk(self) -> DeclaredGvk:
        """Return the group, kind and versions that the manifest declares, omitting each that has an error."""
        if not self.crd:
            match self.manifest:
                case {"metadata": {"name": str(name)}, "spec": {"group": str(group)}} if name.endswith(f".{group}"):
                    return DeclaredGvk(group)
            return DeclaredGvk()
        error_paths = {diagnostic.path for diagnostic in self.diagnostics if diagnostic.is_error}
        versions = tuple(version.name for version in self.crd.versions)
        version_paths = {("spec", "versions"), *(("spec", "versions", index, "name") for index in range(len(versions)))}
        return DeclaredGvk(
            self.crd.group if error_paths.isdisjoint({("spec", "group"), ("metadata", "name")}) else None,
            self.crd.names.kind if ("spec", "names", "kind") not in error_paths else None,
            versions if error_paths.isdisjoint(version_paths) else None,
        )


def parse_crd(manifest: JsonObject, origin: Origin, *, terminating: bool = False) -> ParsedCrd:
    """Parse a v1 or v1beta1 CRD, or kcp's APIResourceSchema. `manifest` may be malformed, and is not modified."""
    parsed = ParsedCrd(manifest, origin)
    api_versions = dialects.API_VERSIONS_BY_KIND.get(str(manifest.get("kind")), (dialects.CRD_V1,))
    try:
        if manifest.get("apiVersion") not in api_versions:
            raise InvalidInputError(
                build_invalid_crd(f"must be {' or '.join(api_versions)}", "apiVersion", reason="NotSupported")
            )
        v1_manifest = dialects.convert_to_v1(manifest)
        spec = _read_spec(v1_manifest, parsed)
        names = spec.names
        names = msgspec.structs.replace(
            names, singular=names.singular or names.kind.lower(), list_kind=names.list_kind or f"{names.kind}List"
        )
        fields: JsonObject = msgspec.structs.asdict(spec) | {
            "names": names,
            "stored_versions": _get_stored_versions(manifest),
        }
        owner = CrdOwner.from_metadata(manifest.get("metadata"))
        parsed.crd = Crd(
            **fields, origin=origin, owner=owner, terminating=terminating, source_api_version=manifest["apiVersion"]
        )
        is_kcp = manifest["apiVersion"] == dialects.KCP_V1ALPHA1
        has_group = v1_manifest["spec"].get("group") is not None
        parsed.diagnostics += check_identity(
            parsed.crd, get_manifest_name(manifest), has_name_prefix=is_kcp, has_group=has_group
        )
        parsed.crd = _read_schemas(parsed.crd, v1_manifest["spec"].get("versions") or [], parsed)
        if origin.type == "file":
            parsed.crd = msgspec.structs.replace(parsed.crd, compressed_skeleton=_build_skeleton(v1_manifest, parsed))
        if not any(version.served for version in parsed.crd.versions):
            message = "no version is served, so none is published"
            parsed.diagnostics.append(Diagnostic(Code.NOT_SERVED, message, ("spec", "versions")))
    except InvalidInputError as error:
        parsed.diagnostics += error.diagnostics
    return parsed


def get_manifest_name(manifest: JsonObject) -> str:
    """Return `metadata.name` of `manifest`, truncated to 400 characters, or "" if it is absent."""
    metadata = manifest.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return name[:400] if isinstance(name, str) else ""


def _get_stored_versions(manifest: JsonObject) -> tuple[str, ...]:
    match manifest:
        case {"status": {"storedVersions": list(names)}}:
            return tuple(name for name in names if type(name) is str)
    return ()


def is_reported_by_api_server(keyword_path: FieldPath) -> bool:
    """Return whether the API server reports the unknown keyword at `keyword_path`.

    It does not report those below `items` or `additionalProperties`.
    """
    segments = iter(keyword_path[:-1])
    for segment in segments:
        if segment in ELEMENT_KEYWORDS:
            return False
        if segment == "properties":
            next(segments, None)  # skip the field name
    return True


def _read_spec(manifest: JsonObject, parsed: ParsedCrd) -> CrdSpec:
    """Decode the spec except its schemas. Raise InvalidInputError if a published field has the wrong type."""
    if isinstance(converted := _convert_value(manifest, CrdManifest), CrdManifest):
        return converted.spec
    # Retry without nulls and unknown fields, which the API server drops.
    schema = build_struct_schema(CrdManifest)
    pruned = prune_unknown_fields(manifest | {"metadata": None, "status": None}, schema)
    parsed.unknown_fields = pruned.unknown_paths
    manifest = copy_with_defaults(pruned.value, schema)
    if isinstance(converted := _convert_value(manifest, CrdManifest), CrdManifest):
        return converted.spec
    if not isinstance(spec := manifest.get("spec"), dict):
        raise InvalidInputError(converted)
    _drop_unpublished_fields(spec)
    if isinstance(published_spec := _convert_value(spec, CrdSpec), CrdSpec):
        parsed.unpublished_field_error = converted
        return published_spec
    # msgspec stops at the first error, so convert each field separately.
    diagnostics = [] if "names" in spec else [build_invalid_crd("is required", "spec", "names", reason="Required")]
    for field_info in msgspec.structs.fields(CrdSpec):
        if (key := field_info.encode_name) in spec:
            diagnostics.append(_convert_value(spec[key], field_info.type, "spec", key))
    raise InvalidInputError(*(diagnostic for diagnostic in diagnostics if isinstance(diagnostic, Diagnostic)))


def _convert_value(value: Any, target_type: Any, *path: str) -> Any:
    """Return `value` converted to `target_type`, or a Diagnostic if the conversion fails."""
    try:
        return msgspec.convert(value, target_type, dec_hook=_skip_schema)
    except msgspec.ValidationError as error:
        return convert_msgspec_error(error, path)


def _skip_schema(_target_type: type, value: Any) -> StoredSchema:
    if not isinstance(value, dict) or value.keys() - {"openAPIV3Schema"}:
        raise TypeError("Expected an object that holds openAPIV3Schema")
    return NO_SCHEMA


def _drop_unpublished_fields(spec: JsonObject) -> None:
    """Remove the fields that only a cluster needs from `spec`: the conversion, printer columns and scale paths."""
    spec.pop("conversion", None)
    for version in spec["versions"] if isinstance(spec.get("versions"), list) else ():
        if isinstance(version, dict):
            version.pop("additionalPrinterColumns", None)
            match version:
                case {"subresources": {"scale": dict(scale)}}:
                    scale.clear()


def _build_skeleton(manifest: JsonObject, parsed: ParsedCrd) -> CompressedChunk:
    """Return what the CRD API serves besides the schemas. Drop mistyped values, which clients cannot decode."""
    spec = {key: value for key, value in manifest["spec"].items() if key != "validation"}
    spec["versions"] = [version | {"schema": None} for version in spec.get("versions") or ()]
    if parsed.unpublished_field_error:
        spec = deepcopy(spec)
        _drop_unpublished_fields(spec)
    raw_metadata = manifest.get("metadata")
    metadata = {}
    for key in ("labels", "annotations"):
        if isinstance(raw_metadata, dict) and isinstance(values := raw_metadata.get(key), dict) and values:
            metadata[key] = {name: text or "" for name, text in values.items() if isinstance(text, str | None)}
    return CompressedChunk.from_bytes(encode_sorted_json({"metadata": metadata, "spec": spec}))


def _read_schemas(crd: Crd, raw_versions: list[JsonObject], parsed: ParsedCrd) -> Crd:
    """Return `crd` with its schemas. Raise InvalidInputError for a mistyped keyword or an exceeded limit."""
    versions = []
    total_bytes = 0
    for index, version in enumerate(crd.versions):
        raw_schema = (raw_versions[index].get("schema") or {}).get("openAPIV3Schema")
        path = dialects.get_schema_path(parsed.manifest, index)
        if raw_schema is None:
            message = f"{version.name} has no schema, so only a stub is published"
            parsed.diagnostics.append(Diagnostic(Code.SCHEMALESS, message, path, reason="Required"))
            versions.append(version)
            continue
        reader = SchemaReader()
        root = reader.read(
            dialects.strip_recursive_schemas(raw_schema) if crd.name == CRD_OF_CRDS else raw_schema, path
        )
        schema_json = encode_sorted_json(root)
        if (total_bytes := total_bytes + len(schema_json)) > limits.MAX_CRD_BYTES:
            message = f"its schemas are larger than {limits.MAX_CRD_BYTES // limits.MIB} MiB"
            raise InvalidInputError(Diagnostic(Code.PAST_LIMIT, message))
        diagnostics = list(islice(check_structural(root, path, reader.nodes_to_check), MAX_DIAGNOSTICS_PER_CODE))
        unknown_paths = sorted(reader.unknown_keyword_paths, key=is_reported_by_api_server, reverse=True)
        unknown_paths = unknown_paths[:MAX_DIAGNOSTICS_PER_CODE]
        parsed.diagnostics += [*diagnostics, *map(_build_unknown_keyword_diagnostic, unknown_paths)]
        if not diagnostics and version.served and (crd.preserve_unknown_fields or root.get(X_PRESERVE_UNKNOWN_FIELDS)):
            parsed.diagnostics.append(_build_collapsed_root_diagnostic(root, path))
        parsed.schemas.append(ParsedSchema(index, root, path, reader, is_structural=not diagnostics))
        versions.append(
            msgspec.structs.replace(version, schema=StoredSchema(schema_json, is_structural=not diagnostics))
        )
    return msgspec.structs.replace(crd, versions=tuple(versions))


def _build_collapsed_root_diagnostic(root: Schema, path: FieldPath) -> Diagnostic:
    message = "the root preserves unknown fields, so OpenAPI v2 shows no field at all"
    if root.get(X_PRESERVE_UNKNOWN_FIELDS):
        return Diagnostic(Code.ROOT_COLLAPSED, message, (*path, X_PRESERVE_UNKNOWN_FIELDS))
    return Diagnostic(Code.ROOT_COLLAPSED, message, ("spec", "preserveUnknownFields"), specific_hint=_PRUNING_HINT)


def _build_unknown_keyword_diagnostic(path: FieldPath) -> Diagnostic:
    hint = suggest_spelling(path[-1], KNOWN_KEYWORDS)
    return Diagnostic(Code.UNKNOWN_KEYWORD, "is not a schema keyword, and is dropped", path, specific_hint=hint)
