"""Parse YAML as kubectl does, with limits on nesting depth and alias expansion.

kubectl converts YAML to JSON with sigs.k8s.io/yaml (apimachinery pkg/util/yaml/decoder.go, YAMLToJSONDecoder.Decode).

No message quotes a scalar, an anchor or a custom tag, because each may be an unquoted password.
"""

import base64
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import yaml

from aggregator.core import limits
from aggregator.core.diagnostics import Code, Diagnostic, InvalidInputError
from aggregator.core.nesting import NestingError

_PLAIN_SCALARS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **{f"{sign}.{word}": math.inf for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")},
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_AMBIGUOUS_BOOLEANS = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF"), False),
}
_INTEGER_REGEX = re.compile(r"[-+]?(?:(0[0-7]+)|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
_FLOAT_REGEX = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_DATE_REGEX = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ].+)?")
_TAG_PREFIX = "tag:yaml.org,2002:"
_TYPES_BY_TAG = {
    f"{_TAG_PREFIX}int": (int,),
    f"{_TAG_PREFIX}float": (int, float),
    f"{_TAG_PREFIX}bool": (bool,),
    f"{_TAG_PREFIX}null": (type(None),),
}
_MERGE_TAGS = ("!", f"{_TAG_PREFIX}merge")
_NO_KEY = object()
_MERGE_KEY = object()

_AMBIGUOUS_ESCAPE_REGEX = re.compile(r"(?<!\\)((?:\\\\)*)\\(?=['/])")
_BACKSLASH_PLACEHOLDER = "\ufdd0"
"""A Unicode noncharacter, reserved for internal use."""


def resolve_plain_scalar(text: str) -> Any:
    """Return the value of the unquoted scalar `text`: None, a boolean, a number or `text` itself."""
    if text in _PLAIN_SCALARS:
        return _PLAIN_SCALARS[text]
    if text[0] not in "+-.0123456789":
        return _AMBIGUOUS_BOOLEANS.get(text, text)
    digits = text if text[0] == "." else text.replace("_", "")
    if match := _INTEGER_REGEX.fullmatch(digits):
        number = int(digits, 8 if match[1] else 0)
        if -(1 << 63) <= number < 1 << 64:
            return number
    if _FLOAT_REGEX.fullmatch(digits) and math.isfinite(float_value := float(digits)):
        return float_value
    return text


@dataclass(slots=True)
class _OpenCollection:
    """A mapping or sequence whose end event has not been read yet."""

    value: Any
    anchor: str | None
    start_counts: tuple[int, int]
    is_flow_style: bool
    key: Any = _NO_KEY
    explicit_keys: set[str] = field(default_factory=set)
    """The keys of `value`, without those from a merge, which may be overridden."""
    height: int = 1
    """The nesting depth so far, including this collection and expanded aliases."""


@dataclass
class ExactYamlReader:
    """Build values from the YAML events of one string. The path of a warning starts with its document's index."""

    documents: list[Any] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    _stack: list[_OpenCollection] = field(default_factory=list)
    _anchors: dict[str, tuple[Any, int, int, int]] = field(default_factory=dict)
    _byte_count: int = 0
    _value_count: int = 0
    _item_start_counts: tuple[int, int] = (0, 0)
    _aliased_bytes: int = 0
    _warning_counts: Counter[Code] = field(default_factory=Counter)

    def read(self, text: str, *, allow_escaped_slash: bool = False) -> None:
        """Parse `text` into `documents` and `warnings`. Raise InvalidInputError with a line relative to `text`.

        Set `allow_escaped_slash` for JSON, which allows that escape.
        """
        event = None
        try:
            for event in parse_events(text, allow_escaped_slash=allow_escaped_slash):
                self._handle_event(event)
        except yaml.MarkedYAMLError as error:
            message = f"not valid YAML: {' '.join(filter(None, (error.problem, error.context)))}"
            line = error.problem_mark.line + 1 if error.problem_mark else None
            if "maximum nesting" in message:
                raise InvalidInputError(Diagnostic(Code.PAST_LIMIT, str(NestingError()), line=line)) from None
            raise InvalidInputError(Diagnostic(Code.UNREADABLE, message, line=line)) from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            raise InvalidInputError(Diagnostic(Code.UNREADABLE, f"not valid YAML: {error.reason}", line=line)) from None
        except UnicodeDecodeError:
            # libyaml accepts overlong and surrogate %-escapes in a tag. The preceding event locates the error.
            line = event.end_mark.line + 1 if event else 1
            message = "not valid YAML: a tag has %-escapes that are not UTF-8"
            raise InvalidInputError(Diagnostic(Code.UNREADABLE, message, line=line)) from None

    def _handle_event(self, event: Any) -> None:
        event_type = type(event)
        if event_type is yaml.ScalarEvent:
            size = len(event.value) + 1
            self._count_against_limits(event, size, 1)
            value = self._resolve_scalar(event)
            if event.anchor:
                self._anchors[event.anchor] = "<<" if value is _MERGE_KEY else value, size, 1, 0
            self._add_value(event, value)
        elif event_type is yaml.MappingStartEvent or event_type is yaml.SequenceStartEvent:
            self._check_depth(event, 1)
            counts = self._byte_count, self._value_count
            if self._starts_list_item():
                self._item_start_counts = counts
            empty: Any = {} if event_type is yaml.MappingStartEvent else []
            self._stack.append(_OpenCollection(empty, event.anchor, counts, bool(event.flow_style)))
            self._count_against_limits(event, 2, 1)
        elif event_type is yaml.MappingEndEvent or event_type is yaml.SequenceEndEvent:
            collection = self._stack.pop()
            if collection.anchor:
                size, value_count = collection.start_counts
                self._anchors[collection.anchor] = (
                    collection.value,
                    self._byte_count - size,
                    self._value_count - value_count,
                    collection.height,
                )
            self._update_height(collection.height)
            self._add_value(event, collection.value)
        elif event_type is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                _raise_input_error(
                    event, "an alias does not follow a complete anchor; quote a string that starts with *"
                )
            value, size, value_count, height = self._anchors[event.anchor]
            self._check_depth(event, height)
            self._update_height(height)
            if type(value) is list and self._stack and self._stack[-1].key is _MERGE_KEY:
                _raise_input_error(event, "<< can only merge mappings, and not the alias of a list")
            self._aliased_bytes += size
            self._count_against_limits(event, size, value_count)
            self._add_value(event, value)

    def _check_depth(self, event: Any, height: int) -> None:
        if len(self._stack) + height > limits.MAX_DOCUMENT_DEPTH:
            _raise_input_error(event, str(NestingError()), Code.PAST_LIMIT)

    def _update_height(self, child_height: int) -> None:
        if self._stack:
            self._stack[-1].height = max(self._stack[-1].height, child_height + 1)

    def _starts_list_item(self) -> bool:
        """Return whether the next value is an item of a List. The limits apply to each item separately."""
        depth = len(self._stack)
        return (depth == 1 and type(self._stack[0].value) is list) or (depth == 2 and self._stack[0].key == "items")

    def _count_against_limits(self, event: Any, size: int, value_count: int) -> None:
        self._byte_count += size
        self._value_count += value_count
        if (
            self._byte_count - self._item_start_counts[0] > limits.MAX_CRD_BYTES
            or self._aliased_bytes > limits.MAX_CRD_BYTES
        ):
            _raise_input_error(
                event, f"larger than {limits.MAX_CRD_BYTES // limits.MIB} MiB once aliases expand", Code.PAST_LIMIT
            )
        if self._value_count - self._item_start_counts[1] > limits.MAX_CRD_VALUES:
            _raise_input_error(
                event, f"more than {limits.MAX_CRD_VALUES:,} values once aliases expand", Code.PAST_LIMIT
            )

    def _resolve_scalar(self, event: Any) -> Any:
        text: str = event.value
        is_plain = not event.style
        if is_plain and "?" in text and self._stack and self._stack[-1].is_flow_style:
            _raise_input_error(
                event, "not valid YAML: between brackets or braces, kubectl needs quotes around a string with a ?"
            )
        if text == "<<" and self._expects_key() and (event.tag in _MERGE_TAGS or (is_plain and not event.tag)):
            return _MERGE_KEY
        if event.tag:
            return _resolve_tagged_scalar(event)
        if not is_plain:
            return text
        if text in _AMBIGUOUS_BOOLEANS:
            self._add_warning(event, Code.YAML_BOOLEAN, "YAML reads this unquoted word as a boolean")
        return resolve_plain_scalar(text)

    def _expects_key(self) -> bool:
        return bool(self._stack) and type(self._stack[-1].value) is dict and self._stack[-1].key is _NO_KEY

    def _add_warning(self, event: Any, code: Code, message: str) -> None:
        self._warning_counts[code] += 1
        if self._warning_counts[code] > limits.MAX_YAML_WARNINGS:
            return
        segments = (
            len(collection.value) if type(collection.value) is list else collection.key for collection in self._stack
        )
        path = (len(self.documents), *(segment for segment in segments if isinstance(segment, str | int)))
        self.warnings.append(Diagnostic(code, message, path, line=event.start_mark.line + 1))

    def _add_value(self, event: Any, value: Any) -> None:
        if not self._stack:
            self.documents.append(value)
            return
        parent = self._stack[-1]
        if type(parent.value) is list:
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            parent.key = value if type(value) is str or value is _MERGE_KEY else _format_key(event, value)
            if parent.key in parent.explicit_keys:
                self._add_warning(event, Code.DUPLICATE_KEY, "this key is repeated, and only its last value counts")
            elif parent.key is not _MERGE_KEY:
                parent.explicit_keys.add(parent.key)
        else:
            key, parent.key = parent.key, _NO_KEY
            if key is not _MERGE_KEY:
                parent.value[key] = value
                return
            # Unlike in the YAML specification, a merge overrides the keys written before it.
            for merged in reversed(value if type(value) is list else [value]):
                if type(merged) is not dict:
                    _raise_input_error(event, "<< can only merge mappings")
                parent.value.update(merged)


def _resolve_tagged_scalar(event: Any) -> Any:
    """Return the value of a tagged scalar. It must be valid for a standard tag, and is a string for any other tag."""
    text: str = event.value
    if event.tag == f"{_TAG_PREFIX}binary":
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
        except ValueError:
            _raise_input_error(event, "the !!binary value is invalid base64")
    if event.tag in _TYPES_BY_TAG:
        value = resolve_plain_scalar(text)
        is_valid = type(value) in _TYPES_BY_TAG[event.tag]
    else:
        value = text
        is_valid = event.tag != f"{_TAG_PREFIX}timestamp" or bool(_DATE_REGEX.fullmatch(text))
    if not is_valid:
        _raise_input_error(event, f"the value is not a valid !!{event.tag.removeprefix(_TAG_PREFIX)}")
    return value


def _format_key(event: Any, key: Any) -> str:
    if isinstance(key, bool):
        return str(key).lower()
    if not isinstance(key, int | float):
        _raise_input_error(event, "a key must be a string or a number, not null, a list or a mapping")
    return f"{key:g}" if isinstance(key, float) else str(key)


def _raise_input_error(event: Any, message: str, code: Code = Code.UNREADABLE) -> NoReturn:
    raise InvalidInputError(Diagnostic(code, message, line=event.start_mark.line + 1))


def parse_events(text: str, *, allow_escaped_slash: bool = False) -> Iterator[Any]:
    r"""Parse `text` into YAML events. Raise yaml.YAMLError.

    In double quotes, kubectl accepts \' and rejects \/, and libyaml does the opposite. Quoting is only determined by
    parsing, so such a backslash is replaced by a placeholder first and checked afterwards.
    """
    if ("\\'" not in text and "\\/" not in text) or _BACKSLASH_PLACEHOLDER in text:
        return iter(yaml.parse(text, Loader=yaml.CSafeLoader))
    return _parse_with_placeholders(
        _AMBIGUOUS_ESCAPE_REGEX.sub(rf"\1{_BACKSLASH_PLACEHOLDER}", text), allow_escaped_slash
    )


def _parse_with_placeholders(text: str, allow_escaped_slash: bool) -> Iterator[Any]:
    for event in yaml.parse(text, Loader=yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent) and _BACKSLASH_PLACEHOLDER in event.value:
            if event.style != '"':
                event.value = event.value.replace(_BACKSLASH_PLACEHOLDER, "\\")
            elif f"{_BACKSLASH_PLACEHOLDER}/" in event.value and not allow_escaped_slash:
                mark: Any = event.start_mark
                raise yaml.MarkedYAMLError(problem=r"kubectl does not support the escape \/", problem_mark=mark)
            else:
                event.value = event.value.replace(_BACKSLASH_PLACEHOLDER, "")
        yield event
