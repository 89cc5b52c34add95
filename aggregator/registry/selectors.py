"""Label and field selectors."""

import re
from typing import NamedTuple, Self

from aggregator.core import limits
from aggregator.core.status import StatusError
from aggregator.registry.records import CrdRecord

_TERM_PATTERN = re.compile(r"(?:[^,(]|\([^()]*\)|\()+")
_KEY_PATTERN = r"(?P<key>[\w./-]+)"
_EQUALITY_PATTERN = re.compile(rf"{_KEY_PATTERN}\s*(?P<operator>!=|==?)\s*(?P<values>[^\s=!,()]*)")
_MEMBERSHIP_PATTERN = re.compile(rf"{_KEY_PATTERN}\s+(?P<operator>in|notin)\s*\((?P<values>[^()]*)\)")
_EXISTENCE_PATTERN = re.compile(rf"(?P<operator>!?)\s*{_KEY_PATTERN}")
_NAME_FIELD = "metadata.name"


class _Requirement(NamedTuple):
    key: str
    values: frozenset[str] | None
    """None for any value."""
    is_negated: bool

    def matches(self, actual: dict[str, str]) -> bool:
        return (self.key in actual and (self.values is None or actual[self.key] in self.values)) != self.is_negated


class Selector(NamedTuple):
    """The requirements of a list or watch request on a CRD's name and labels."""

    fields: tuple[_Requirement, ...] = ()
    labels: tuple[_Requirement, ...] = ()

    @classmethod
    def parse(cls, fields: str, labels: str) -> Self:
        """Parse the field selector `fields` and the label selector `labels`. Raises StatusError."""
        selector = cls(
            _parse_requirements(fields, _EQUALITY_PATTERN),
            _parse_requirements(labels, _EQUALITY_PATTERN, _MEMBERSHIP_PATTERN, _EXISTENCE_PATTERN),
        )
        if any(requirement.key != _NAME_FIELD for requirement in selector.fields):
            raise StatusError(400, f"a field selector can name only {_NAME_FIELD}")
        return selector

    @property
    def required_name(self) -> str:
        """The name that the field selector requires, or "" if it requires none."""
        return next((name for field in self.fields if not field.is_negated for name in field.values or ()), "")

    def matches(self, record: CrdRecord) -> bool:
        """Return whether `record` meets every requirement."""
        return all(field.matches({_NAME_FIELD: record.name}) for field in self.fields) and all(
            label.matches(record.labels) for label in self.labels
        )


def _parse_requirements(selector: str, *patterns: re.Pattern[str]) -> tuple[_Requirement, ...]:
    terms = [term.strip() for term in _TERM_PATTERN.findall(selector.strip())]
    if len(terms) > limits.MAX_FILTER_TERMS:
        raise StatusError(400, f"the selector exceeds the limit of {limits.MAX_FILTER_TERMS} terms")
    requirements = []
    for term in terms:
        match = next(filter(None, (pattern.fullmatch(term) for pattern in patterns)), None)
        if not match:
            raise StatusError(400, f"the selector {term!r} is not supported")
        values = None if match.re is _EXISTENCE_PATTERN else frozenset(map(str.strip, match["values"].split(",")))
        requirements.append(_Requirement(match["key"], values, match["operator"] in ("!", "!=", "notin")))
    return tuple(requirements)
