"""Diagnostics: errors that prevent a CRD from being published, and warnings about one that is published."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

import msgspec

from aggregator.core.data import FieldPath, format_path

type Severity = Literal["error", "warning"]
type Reason = Literal[
    "Invalid", "TypeInvalid", "Required", "Forbidden", "NotSupported", "Duplicate", "TooLong", "TooMany"
]


class Code(Enum):
    """A diagnostic code, with its severity and its default hint. The names are stable."""

    UNREADABLE = "error", "Correct the file, or move it out of the directory."
    INVALID_CRD = "error", "Correct the field; kube-apiserver rejects this CRD too."
    NAME_CONFLICT = "error", "Rename or remove one of the two."
    PAST_LIMIT = "error", "Reduce its size; x-kubernetes-preserve-unknown-fields can replace a deep subschema."
    NO_CRDS = "error", "Specify files or directories that contain CustomResourceDefinitions."
    BUILTIN_GROUP = "warning", "Move the CRD to a group or version that is not built in."
    API_UNAVAILABLE = "warning", "Repair or delete the APIService; `kubectl get apiservices` shows its state."
    NOT_SERVED = "warning", "Set served: true on a version."
    SCHEMALESS = "warning", "Add schema.openAPIV3Schema to the version."
    NOT_STRUCTURAL = "warning", "Make the schema structural."
    ROOT_COLLAPSED = "warning", "Preserve unknown fields below the root instead, or read OpenAPI v3."
    YAML_BOOLEAN = "warning", "Quote it if it is a string, or write true or false."
    DUPLICATE_KEY = "warning", "Remove one of the two, or correct its indentation."
    UNKNOWN_KEYWORD = "warning", "Correct its spelling or remove it."
    UNKNOWN_FIELD = "warning", "Correct its spelling or its indentation, or remove it."
    INADMISSIBLE = "warning", "Correct it: the CRD is published here, but kube-apiserver rejects it on creation."
    INVALID_CA_BUNDLE = "warning", "Remove the placeholder; a CA injector fills in a missing caBundle."
    UNCHECKED_RULE = "warning", "Validate it on a cluster with `kubectl create --dry-run=server`."
    DUPLICATE_OPERATION_ID = "warning", "Generate clients from the client view, or rename one of the two."

    def __init__(self, severity: Severity, hint: str) -> None:
        self.severity = severity
        self.hint = hint

    @property
    def slug(self) -> str:
        """The user-facing name, such as invalid-crd."""
        return self.name.lower().replace("_", "-")


class DeclaredGvk(NamedTuple):
    """The group, kind and versions that a CRD declares. A field is None if an invalid manifest omits it."""

    group: str | None = None
    kind: str | None = None
    versions: tuple[str, ...] | None = None


_UNDECLARED = DeclaredGvk()


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One error or warning about the input: its message, its location and a hint."""

    code: Code
    message: str
    path: FieldPath = ()
    """The path of the offending field, from the manifest's root."""
    crd: str = ""
    source: str = ""
    """A file's path, or the name of another source."""
    line: int | None = None
    specific_hint: str = ""
    reason: Reason = "Invalid"
    """The `reason` of the corresponding Status cause."""
    declared: DeclaredGvk = _UNDECLARED
    refused: bool = False
    """Whether `kubectl create` would fail on the CRD for this reason."""

    @property
    def is_error(self) -> bool:
        """Whether the severity is error, which prevents the input from being published."""
        return self.code.severity == "error"

    @property
    def is_unchecked(self) -> bool:
        """Whether it reports that a rule or a default could not be checked."""
        return self.code is Code.UNCHECKED_RULE

    @property
    def hint(self) -> str:
        """The suggested fix."""
        return self.specific_hint or self.code.hint

    @property
    def cause(self) -> str:
        """The public API's name for `message`."""
        return self.message

    @property
    def cure(self) -> str:
        """The public API's name for `hint`."""
        return self.hint

    @property
    def field(self) -> str:
        """`path` as a string, such as spec.versions[0].name."""
        return format_path(self.path)

    @property
    def location(self) -> str:
        """The source, followed by the line if that is known."""
        return f"{self.source}:{self.line}" if self.line else self.source

    def __str__(self) -> str:
        segments = (self.location, self.crd, self.field, self.message)
        return f"{': '.join(filter(None, segments))} [{self.code.slug}]"


class InvalidInputError(Exception):
    """The input is invalid, for the reasons in `diagnostics`."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("; ".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


def build_inadmissible(path: FieldPath, message: str, reason: Reason = "Invalid", hint: str = "") -> Diagnostic:
    """Build the diagnostic for a field that kube-apiserver rejects."""
    return Diagnostic(Code.INADMISSIBLE, message, path, specific_hint=hint, reason=reason)


def build_not_supported(path: FieldPath, value: str | None, allowed: tuple[str, ...]) -> Diagnostic:
    """Build the diagnostic for a `value` that is None or not in `allowed`."""
    message = f"must be {', '.join(allowed[:-1])} or {allowed[-1]}"
    return build_inadmissible(path, message, "Required" if value is None else "NotSupported")


def convert_msgspec_error(error: msgspec.ValidationError, path: FieldPath = ()) -> Diagnostic:
    """Convert msgspec's `error` for the value at `path` to a diagnostic with the path of the invalid field."""
    message, _, location = str(error).partition(" - at `$")
    segments = location.rstrip("`").replace("[", ".").replace("]", "").split(".")
    path += tuple(int(segment) if segment.isdigit() else segment for segment in segments if segment)
    if missing_field := message.partition("missing required field ")[2]:
        return Diagnostic(Code.INVALID_CRD, "is required", (*path, missing_field.strip("`")), reason="Required")
    message = message.replace(" | null", "").replace("`", "")
    return Diagnostic(Code.INVALID_CRD, message[0].lower() + message[1:], path)
