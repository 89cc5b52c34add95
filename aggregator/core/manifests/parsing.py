"""Parse one document with the fastest parser that is correct for it, and add hints to syntax errors."""

import json
import re
from dataclasses import replace
from typing import Any

from aggregator.core import limits
from aggregator.core.diagnostics import Code, Diagnostic, InvalidInputError
from aggregator.core.manifests.json_values import parse_json_stream
from aggregator.core.manifests.yaml_exact import ExactYamlReader
from aggregator.core.manifests.yaml_fast import try_parse_yaml_fast
from aggregator.core.nesting import NestingError

TEMPLATE_HINT = "Render the chart and pipe it in, with - as the path: helm template --include-crds CHART"
_JSON_START_REGEX = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_LIST_REGEX = re.compile(r'\A\s*\[|kind"?: *"?\w*List\b')
_TEMPLATE_ACTION_REGEX = re.compile(r"(?m)^[^#\n\"']*\{\{")
_HINTS_BY_PATTERN = {
    r"(?m)^ *\t": "Indent with spaces: YAML allows no tab there.",
    r"(?m)[:-]\xa0|^ *\xa0": "Replace the no-break spaces, which come with text copied from a web page.",
    r"(?m)^```": "Remove the Markdown fence.",
    r"(?m)^\s*//": "Remove the // comment: JSON has none.",
    r'".*\\/': "Write / without the backslash, or put the string in single quotes.",
}


def parse_documents(text: str, *, may_be_json: bool = True) -> tuple[list[Any], list[Diagnostic]]:
    """Return the JSON or YAML values in `text`, and warnings for ambiguous booleans and duplicate keys.

    The path of a warning starts with the index of its value. Raise InvalidInputError.
    """
    if len(text) > limits.MAX_DOCUMENT_BYTES and not _LIST_REGEX.search(text):
        message = f"manifest size exceeds the limit of {limits.MAX_DOCUMENT_BYTES // limits.MIB} MiB"
        raise InvalidInputError(Diagnostic(Code.PAST_LIMIT, message))
    json_error = None
    is_dense = _may_have_too_many_values(text)
    is_json = may_be_json and bool(_JSON_START_REGEX.match(text))
    if is_json and not is_dense:
        try:
            return parse_json_stream(text)
        except json.JSONDecodeError as error:
            json_error = Diagnostic(Code.UNREADABLE, f"not valid JSON: {error.msg}", line=error.lineno)
        except UnicodeEncodeError:
            message = "not valid JSON: a string has an escaped lone surrogate"
            raise InvalidInputError(Diagnostic(Code.UNREADABLE, message)) from None
        except RecursionError, NestingError:
            raise InvalidInputError(Diagnostic(Code.PAST_LIMIT, str(NestingError()))) from None
        except ValueError:
            pass  # A number has too many digits. The YAML reader reports its line.
    if not is_dense and (documents := try_parse_yaml_fast(text)) is not None:
        return documents, []
    reader = ExactYamlReader()
    try:
        reader.read(text, allow_escaped_slash=is_json and not json_error)
    except InvalidInputError:
        if json_error:
            raise InvalidInputError(json_error) from None
        raise
    return reader.documents, reader.warnings


def find_template_line(text: str) -> int | None:
    """Return the line number of the first Go template action in `text`, or None."""
    action = _TEMPLATE_ACTION_REGEX.search(text) if "{{" in text else None
    return text.count("\n", 0, action.start()) + 1 if action else None


def add_syntax_hint(error: Diagnostic, text: str) -> Diagnostic:
    """Return `error` with a more specific message or hint, if `text` shows the likely cause."""
    if error.code is not Code.UNREADABLE:
        return error
    if line := find_template_line(text):
        message = "this is a template, such as Helm's, and must be rendered to YAML first"
        return replace(error, message=message, line=line, specific_hint=TEMPLATE_HINT)
    if not error.line:
        return error
    # The parser often reports the line after the error.
    context = "\n".join(text.split("\n", error.line)[max(error.line - 2, 0) : error.line])
    hint = next((hint for pattern, hint in _HINTS_BY_PATTERN.items() if re.search(pattern, context)), "")
    return replace(error, specific_hint=hint)


def _may_have_too_many_values(text: str) -> bool:
    """Return whether `text` may exceed MAX_CRD_VALUES, which only ExactYamlReader enforces while parsing."""
    if len(text) < limits.MAX_CRD_VALUES:
        return False
    separator_count = text.count(",") + text.count("\n")
    return separator_count > limits.MAX_CRD_VALUES and separator_count * 16 > len(text)
