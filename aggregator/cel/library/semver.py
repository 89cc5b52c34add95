"""Semantic versions (apiserver pkg/cel/library/semverlib.go, stringToSemver and normalizeAndParse)."""

import re
from typing import Any

from aggregator.cel.library.values import EvaluationError, FunctionTable, OpaqueValue, build_parse_predicate
from aggregator.schema.go_strings import quote_go_string

_IDENTIFIER_REGEX = re.compile("[-0-9A-Za-z]+")


def get_precedence_key(version: OpaqueValue) -> tuple[Any, ...]:
    """Return a sort key for `version` that starts with the major, minor and patch numbers."""
    core, _, prerelease = version.value.partition("-")
    identifiers = tuple(
        (0, int(identifier)) if identifier.isdigit() else (1, identifier) for identifier in prerelease.split(".")
    )
    return *map(int, core.split(".")), not prerelease, identifiers


def _normalize_version(text: str) -> str:
    components = [re.sub("^0+(?=[0-9])", "", component) for component in text.removeprefix("v").split(".", 2)]
    components = [
        f"0{component}" if re.match("[^0-9].", component, re.DOTALL) else component for component in components
    ]
    if len(components) < 3 and re.search("[-+]", components[-1]):
        raise EvaluationError("short version cannot contain PreRelease/Build meta data")
    return ".".join([*components, "0", "0"][:3])


def _check_number(text: str, label: str) -> None:
    if not re.fullmatch("[0-9]*", text):
        raise EvaluationError(f"Invalid character(s) found in {label.lower()} {quote_go_string(text)}")
    if len(text) > 1 and text.startswith("0"):
        raise EvaluationError(f"{label} must not contain leading zeroes {quote_go_string(text)}")
    if not text or len(text) > 20 or int(text) >= 2**64:
        reason = "value out of range" if text else "invalid syntax"
        raise EvaluationError(f"strconv.ParseUint: parsing {quote_go_string(text)}: {reason}")


def _parse_version(text: str, normalize: bool = False) -> OpaqueValue:
    text = _normalize_version(text) if normalize else text
    if not text:
        raise EvaluationError("Version string empty")
    if text.count(".") < 2:
        raise EvaluationError("No Major.Minor.Patch elements found")
    major, minor, remainder = text.split(".", 2)
    remainder, plus, build = remainder.partition("+")
    patch, dash, prerelease = remainder.partition("-")
    for number, label in ((major, "Major"), (minor, "Minor"), (patch, "Patch")):
        _check_number(number, f"{label} number")
    for identifier in prerelease.split(".") if dash else ():
        if not _IDENTIFIER_REGEX.fullmatch(identifier):
            raise EvaluationError(
                f"Invalid character(s) found in prerelease {quote_go_string(identifier)}"
                if identifier
                else "Prerelease is empty"
            )
        if identifier.isdigit():
            _check_number(identifier, "Numeric PreRelease version")
    for identifier in build.split(".") if plus else ():
        if not _IDENTIFIER_REGEX.fullmatch(identifier):
            raise EvaluationError(
                f"Invalid character(s) found in build meta data {quote_go_string(identifier)}"
                if identifier
                else "Build meta data is empty"
            )
    return OpaqueValue("kubernetes.Semver", f"{major}.{minor}.{remainder}")


def _compare_versions(left: OpaqueValue, right: OpaqueValue) -> int:
    return (get_precedence_key(left) > get_precedence_key(right)) - (
        get_precedence_key(left) < get_precedence_key(right)
    )


FUNCTIONS: FunctionTable = {
    "string.semver": _parse_version,
    "string.isSemver": build_parse_predicate(_parse_version),
    "kubernetes.Semver.major": lambda version: get_precedence_key(version)[0],
    "kubernetes.Semver.minor": lambda version: get_precedence_key(version)[1],
    "kubernetes.Semver.patch": lambda version: get_precedence_key(version)[2],
    "kubernetes.Semver.isLessThan": lambda left, right: _compare_versions(left, right) < 0,
    "kubernetes.Semver.isGreaterThan": lambda left, right: _compare_versions(left, right) > 0,
    "kubernetes.Semver.compareTo": _compare_versions,
}
