"""Diagnostic messages, hints and severities."""

import re

from aggregator.catalog.report import Report, collect_diagnostics
from aggregator.core.data import format_path
from aggregator.core.diagnostics import Code, Diagnostic
from tests.builders.admission import build_field_crd
from tests.builders.crds import REPOSITORY_ROOT, build_catalog, load_crd, make_crd
from tests.builders.schemas import STRING


def test_duplicate_operation_ids_are_reported():
    with_status = make_crd("Foo")
    with_status["spec"]["versions"][0]["subresources"] = {"status": {}}
    crds = with_status, make_crd("FooStatus"), make_crd(group="a-b.example.com"), make_crd(group="a.b.example.com")
    diagnostics = collect_diagnostics(build_catalog(*crds).get_snapshot())
    assert {diagnostic.code for diagnostic in diagnostics} == {Code.DUPLICATE_OPERATION_ID}
    assert [(diagnostic.crd, diagnostic.cause) for diagnostic in diagnostics] == [
        (
            "foostatuss.example.com",
            "v1 shares the operationId readExampleComV1NamespacedFooStatus and 2 more with Foo in example.com/v1",
        ),
        (
            "widgets.a.b.example.com",
            "v1 shares the operationId listABExampleComV1WidgetForAllNamespaces and 7 more"
            " with Widget in a-b.example.com/v1",
        ),
    ]


def test_misplaced_and_misspelled_fields_have_hints():
    crd = build_field_crd(STRING | {"maxlength": 1})
    crd["spec"]["subresources"] = {"status": {}}
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = [{"name": "A", "type": "string", "JSONPath": ".a"}]
    actual = {
        format_path(diagnostic.path[-1:]): (diagnostic.code.slug, diagnostic.cure)
        for diagnostic in load_crd(crd).diagnostics
    }
    assert actual.pop("jsonPath")[0] == "inadmissible"
    assert actual == {
        "maxlength": ("unknown-keyword", "Did you mean maxLength?"),
        "JSONPath": ("unknown-field", "Did you mean jsonPath?"),
        "subresources": ("unknown-field", "In v1 it belongs in each entry of spec.versions."),
    }


def test_check_guide_lists_every_code_with_severity():
    documented_codes = re.findall(
        r"(?m)^\| `([-a-z]+)` \| (error|warning) \|", (REPOSITORY_ROOT / "docs/guides/check.md").read_text()
    )
    report = Report(0, ())
    assert sorted(documented_codes) == sorted((code.slug, report.get_severity(Diagnostic(code, ""))) for code in Code)
