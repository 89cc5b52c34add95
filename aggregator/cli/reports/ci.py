"""Report formats for CI systems: GitHub annotations and JUnit XML."""

from collections import defaultdict
from xml.etree import ElementTree

from aggregator.cli.reports.findings import CommandReport, Finding, Subject
from aggregator.cli.reports.locations import find_source_file
from aggregator.core.text import escape_unprintable

_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def format_github_annotations(report: CommandReport) -> str:
    """Return a workflow command for each finding, which GitHub displays at its line in a pull request."""
    return "\n".join([*map(_format_annotation, report.findings), escape_unprintable(report.summary)])


def _format_annotation(finding: Finding) -> str:
    file = find_source_file(finding.subject.source)
    properties = {
        "file": file.path.as_posix() if file else "",
        "line": str(finding.line or "") if file and file.has_lines else "",
        "title": finding.code,
    }
    pairs = (
        f"{key}={escape_unprintable(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items() if value
    )
    message = finding.description if file and file.is_exact else finding.located_description
    return f"::{finding.ci_level} {','.join(pairs)}::{escape_unprintable(message).replace('%', '%25')}"


def format_junit(report: CommandReport) -> str:
    """Return a JUnit XML document with a test case for each subject."""
    findings_by_subject: dict[Subject, list[Finding]] = defaultdict(list, {subject: [] for subject in report.subjects})
    for finding in report.findings:
        findings_by_subject[finding.subject].append(finding)
    suite_name = f"crd-openapi {report.command}"
    suite = ElementTree.Element("testsuite", name=suite_name, tests=str(len(findings_by_subject)))
    for subject, findings in findings_by_subject.items():
        class_name = escape_unprintable(subject.source).strip() or suite_name
        attributes = {"classname": class_name, "name": escape_unprintable(subject.name).strip() or class_name}
        case = ElementTree.SubElement(suite, "testcase", attributes)
        details = "\n".join(escape_unprintable(finding.located_description) for finding in findings)
        if failures := [finding for finding in findings if finding.is_failure]:
            ElementTree.SubElement(case, "failure", message=escape_unprintable(failures[0].message)).text = details
        elif subject.is_skipped:
            ElementTree.SubElement(case, "skipped").text = details
        elif details:
            ElementTree.SubElement(case, "system-out").text = details
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    root = ElementTree.Element("testsuites", name=suite_name)
    root.append(suite)
    ElementTree.indent(root)
    serialized: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return serialized.decode()
