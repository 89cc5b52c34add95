"""SARIF 2.1.0, with the properties that GitHub code scanning requires."""

import json
import os
from typing import NamedTuple
from urllib.parse import quote

from aggregator import __version__
from aggregator.cli.reports.findings import CommandReport, Finding
from aggregator.cli.reports.locations import find_source_file
from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Code
from aggregator.core.text import escape_unprintable

_SCHEMA_URI = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


class _RuleTemplate(NamedTuple):
    title: str
    description: str
    help: str


_RULE_TEMPLATES = {
    "check": _RuleTemplate(
        "CRD",
        "The CustomResourceDefinition is not published as written, or a cluster would reject it.",
        "Run `crd-openapi check` on the CRD to reproduce the finding.",
    ),
    "validate": _RuleTemplate(
        "Manifest",
        "The Kubernetes API server would reject the object or warn about it, or the object could not be checked.",
        "Correct the field that the message names. Run `crd-openapi validate` on the file to reproduce the finding.",
    ),
    "diff": _RuleTemplate(
        "CRD upgrade",
        "Upgrading from the old CustomResourceDefinition to the new one can break existing objects or clients.",
        "Run `crd-openapi diff --verbose` for an example. Revert the change, move it to a new API version, "
        "or list it with a reason in the file of `--accept`.",
    ),
}
_HINTS_BY_CHECK_CODE = {code.slug: code.hint for code in Code}


def format_sarif(report: CommandReport) -> str:
    """Return a SARIF log with one run."""
    rules = [_build_rule(report.command, code) for code in sorted({finding.code for finding in report.findings})]
    driver = {"name": "crd-openapi", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "results": list(map(_build_result, report.findings))}
    return json.dumps({"$schema": _SCHEMA_URI, "version": "2.1.0", "runs": [run]}, indent=2)


def _build_rule(command: str, code: str) -> JsonObject:
    template = _RULE_TEMPLATES[command]
    title = f"{template.title}: {code.replace('-', ' ')}"
    hint = _HINTS_BY_CHECK_CODE.get(code, "") if command == "check" else ""
    return {
        "id": code,
        "shortDescription": _build_message(title),
        "fullDescription": _build_message(f"{title}. {template.description}"),
        "help": _build_message(f"{hint} {template.help}".lstrip()),
    }


def _build_result(finding: Finding) -> JsonObject:
    file = find_source_file(finding.subject.source)
    if not file:
        # GitHub requires a location, and rejects a URI whose scheme is not the checkout's. So this one is relative.
        uri = quote(finding.subject.source or "no source", safe="", errors="backslashreplace")
    else:
        uri = file.path.as_uri() if file.path.is_absolute() else quote(os.fsencode(file.path.as_posix()))
    line = finding.line if not file or file.has_lines else None
    location = {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    return {
        "ruleId": finding.code,
        "level": finding.ci_level,
        "message": _build_message(finding.description if file and file.is_exact else finding.located_description),
        "locations": [{"physicalLocation": location}],
    }


def _build_message(text: str) -> JsonObject:
    """Escape placeholders such as `{0}`, and embedded links such as `[text](target)`."""
    return {"text": escape_unprintable(text).replace("{", "{{").replace("}", "}}").replace("](", "]\\(")}
