"""Validate names and labels, with the API server's error messages."""

import re
from collections.abc import Callable
from typing import NamedTuple

from aggregator.schema.name_patterns import DNS_LABEL_PATTERN, SUBDOMAIN_PATTERN

type NameValidator = Callable[[str], list[str]]
"""Returns the error messages for a name, or an empty list if it is valid."""

_NAME_PART_PATTERN = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ENDS_RULE = "must start and end with an alphanumeric character"


class _NameFormat(NamedTuple):
    max_length: int
    pattern: re.Pattern[str]
    description: str
    examples: tuple[str, ...]

    @property
    def mismatch_message(self) -> str:
        examples = " or ".join(f"'{example}', " for example in self.examples)
        return f"{self.description} (e.g. {examples}regex used for validation is '{self.pattern.pattern}')"

    def check(self, text: str) -> list[str]:
        is_too_long = len(text.encode(errors="replace")) > self.max_length
        errors = [f"must be no more than {self.max_length} characters"] if is_too_long else []
        return errors if self.pattern.fullmatch(text) else [*errors, self.mismatch_message]


_DNS_LABEL = _NameFormat(
    63,
    re.compile(DNS_LABEL_PATTERN),
    f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and {_ENDS_RULE}",
    ("my-name", "123-abc"),
)
_SUBDOMAIN = _NameFormat(
    253,
    re.compile(SUBDOMAIN_PATTERN),
    f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and {_ENDS_RULE}",
    ("example.com",),
)
_DNS_1035_LABEL = _NameFormat(
    63,
    re.compile("[a-z]([-a-z0-9]*[a-z0-9])?"),
    "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic "
    "character, and end with an alphanumeric character",
    ("my-name", "abc-123"),
)
_LABEL_VALUE = _NameFormat(
    63,
    re.compile(f"({_NAME_PART_PATTERN})?"),
    f"a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and {_ENDS_RULE}",
    ("MyValue", "my_value", "12345"),
)
_NAME_PART = _NameFormat(
    63,
    re.compile(_NAME_PART_PATTERN),
    f"must consist of alphanumeric characters, '-', '_' or '.', and {_ENDS_RULE}",
    ("MyName", "my.name", "123-abc"),
)

check_dns_subdomain: NameValidator = _SUBDOMAIN.check
check_dns_1035_label: NameValidator = _DNS_1035_LABEL.check
check_label_value: NameValidator = _LABEL_VALUE.check


def check_dns_label(text: str) -> list[str]:
    """Return the errors of `text` as a DNS label (apimachinery pkg/util/validation/validation.go, IsDNS1123Label)."""
    errors = _DNS_LABEL.check(text)
    if "." in text and _SUBDOMAIN.pattern.fullmatch(text):
        errors[-1] = "must not contain dots"
    return errors


def check_qualified_name(text: str) -> list[str]:
    """Return the errors of `text` as a label key: an optional DNS subdomain and slash, then a name.

    Mirrors upstream (apimachinery pkg/api/validate/content/kube.go, IsLabelKey).
    """
    prefix, slash, name = text.rpartition("/")
    if "/" in prefix:
        suffix = "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
        return [f"a qualified name {_NAME_PART.mismatch_message} {suffix}"]
    errors: list[str] = []
    if slash:
        errors += (
            f"prefix part {error}" for error in (check_dns_subdomain(prefix) if prefix else ["must be non-empty"])
        )
    if not name:
        errors.append("name part must be non-empty")
    return errors + [f"name part {error}" for error in _NAME_PART.check(name)]


def check_path_segment(text: str) -> list[str]:
    """Return the errors of `text` as a URL path segment."""
    if text in (".", ".."):
        return [f"may not be '{text}'"]
    return [f"may not contain '{character}'" for character in "/%" if character in text]


def check_name_prefix(validator: NameValidator, prefix: str) -> list[str]:
    """Return the errors of the generateName `prefix` under `validator`.

    A suffix is appended later, so it may end in a hyphen (apimachinery pkg/api/validation/generic.go,
    maskTrailingDash).
    """
    if validator is check_path_segment:
        return validator(f"{prefix}a")
    return validator(f"{prefix[:-2]}a" if len(prefix) > 1 and prefix.endswith("-") else prefix)
