"""Validate a CRD's names, scope and version list. A CRD that fails these checks cannot be published."""

from collections.abc import Iterator

from aggregator.core.diagnostics import Code, Diagnostic, Reason
from aggregator.kube.crd.model import BUILTIN_STYLE_GROUPS, Crd
from aggregator.kube.crd.spec import Names
from aggregator.schema.name_patterns import DNS_1035_LABEL_REGEX, KIND_REGEX, SUBDOMAIN_REGEX

_DOTLESS_GROUPS = BUILTIN_STYLE_GROUPS | {"autoscaling"}
"""The groups without a dot that kcp uses and kube-apiserver rejects."""


def build_invalid_crd(message: str, *path: str | int, reason: Reason = "Invalid") -> Diagnostic:
    """Build an INVALID_CRD diagnostic for the field at `path`."""
    return Diagnostic(Code.INVALID_CRD, message, path, reason=reason)


def check_identity(crd: Crd, metadata_name: str, *, has_name_prefix: bool, has_group: bool) -> Iterator[Diagnostic]:
    """Check the group, name, scope, names and versions of `crd`.

    kcp prefixes `metadata_name` (`has_name_prefix`), and may omit an empty `spec.group` (`has_group`).
    """
    if crd.group not in _DOTLESS_GROUPS and (group_error := check_group(crd.group)):
        yield group_error
    elif has_name_prefix:
        if metadata_name.partition(".")[2] != crd.name:
            yield build_invalid_crd(f"must be a prefix, a dot and {crd.name[:400]!r}", "metadata", "name")
    elif metadata_name != crd.name and not has_group:
        yield build_invalid_crd("is required", "spec", "group", reason="Required")
    elif metadata_name != crd.name:
        yield build_invalid_crd(f"must be the plural and the group: {crd.name[:400]!r}", "metadata", "name")
    if crd.scope not in ("Namespaced", "Cluster"):
        yield build_invalid_crd(
            "must be Namespaced or Cluster", "spec", "scope", reason="NotSupported" if crd.scope else "Required"
        )
    yield from _check_names(crd.names)
    yield from _check_versions(crd)


def check_group(group: str) -> Diagnostic | None:
    """Return an error unless `group` is a DNS subdomain with at least one dot.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    validateCustomResourceDefinitionSpec).
    """
    if "." in group and SUBDOMAIN_REGEX.fullmatch(group):
        return None
    message = "must be a lower-case domain name with at least one dot"
    return build_invalid_crd(message, "spec", "group", reason="Invalid" if group else "Required")


def _build_label_error(*path: str | int) -> Diagnostic:
    message = "must be up to 63 letters, digits and inner hyphens, starting with a letter; only a kind has capitals"
    return build_invalid_crd(message, "spec", *path)


def _check_names(names: Names) -> Iterator[Diagnostic]:
    for key, name, regex in (
        ("plural", names.plural, DNS_1035_LABEL_REGEX),
        ("singular", names.singular, DNS_1035_LABEL_REGEX),
        ("kind", names.kind, KIND_REGEX),
        ("listKind", names.list_kind, KIND_REGEX),
    ):
        if not regex.fullmatch(name):
            yield _build_label_error("names", key)
    for key, values in (("shortNames", names.short_names), ("categories", names.categories)):
        yield from (
            _build_label_error("names", key, index)
            for index, name in enumerate(values)
            if not DNS_1035_LABEL_REGEX.fullmatch(name)
        )
    if names.kind == names.list_kind:
        yield build_invalid_crd("must differ from the kind", "spec", "names", "listKind")


def _check_versions(crd: Crd) -> Iterator[Diagnostic]:
    versions = crd.versions
    for index, version in enumerate(versions):
        if not DNS_1035_LABEL_REGEX.fullmatch(version.name):
            yield _build_label_error("versions", index, "name")
    if len({version.name for version in versions}) < len(versions):
        yield build_invalid_crd("two versions have the same name", "spec", "versions")
    if sum(version.storage for version in versions) != 1:
        yield build_invalid_crd("exactly one version must have storage: true", "spec", "versions")
