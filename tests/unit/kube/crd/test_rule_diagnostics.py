"""Which CRDs get CEL compilation diagnostics, and at which paths and lines."""

import gzip
from collections import Counter

import pytest
import yaml

from aggregator.core.diagnostics import Code
from aggregator.kube.crd.admission import check_crd_rules
from aggregator.kube.crd.dialects import CRD_V1BETA1, KCP_V1ALPHA1
from aggregator.kube.crd.parse import MAX_DIAGNOSTICS_PER_CODE
from aggregator.registry import canonical
from aggregator.schema.keywords import X_VALIDATIONS
from aggregator.sources.files.field_lines import add_field_lines
from aggregator.sources.options import SourceOptions
from tests.builders.admission import build_field_crd, build_rule_crd
from tests.builders.crds import load_crd, make_crd, read_crds
from tests.builders.schemas import INTEGER, STRING, build_object

ILL_TYPED_CRD = build_rule_crd(rule="self > 1")
TOO_DEEP_RULE = {"rule": "(" * 200 + "true" + ")" * 200}


def get_rule_diagnostics(manifest):
    return check_crd_rules(*load_crd(manifest).crds)


def find_rule_line(text):
    return next(number for number, line in enumerate(text.split("\n"), 1) if "self > 1" in line)


def test_add_field_lines_reads_stream_and_falls_back_to_crd_line_for_missing_file(tmp_path):
    text, name = yaml.safe_dump_all([make_crd("Gadget"), ILL_TYPED_CRD]), str(tmp_path / "gone")
    crd = read_crds(text.encode(), name).crds[1]
    diagnostics = check_crd_rules(crd)
    stream_options = SourceOptions(streams={name: gzip.compress(text.encode())})
    assert [diagnostic.line for diagnostic in add_field_lines(diagnostics, stream_options)] == [find_rule_line(text)]
    assert [diagnostic.line for diagnostic in add_field_lines(diagnostics, SourceOptions())] == [crd.origin.line]


def test_rule_exceeding_engine_limit_is_unchecked_and_hides_no_rejection():
    diagnostics = get_rule_diagnostics(
        build_field_crd(STRING | {X_VALIDATIONS: [TOO_DEEP_RULE] * 60 + [{"rule": "1"}] * 60})
    )
    counts = Counter((diagnostic.code, diagnostic.refused) for diagnostic in diagnostics)
    assert counts == dict.fromkeys([(Code.UNCHECKED_RULE, False), (Code.INADMISSIBLE, True)], MAX_DIAGNOSTICS_PER_CODE)
    assert "unchecked" in diagnostics[0].cause


def test_same_rule_is_type_checked_per_schema():
    rejections = [
        bool(get_rule_diagnostics(build_rule_crd(build_object(a=field_schema), rule="self.a > 1")))
        for field_schema in (INTEGER, STRING, INTEGER)
    ]
    assert rejections == [False, True, False]


def test_same_rule_cost_is_estimated_per_schema():
    text, array_schema = "self.all(a, self.all(b, a == b))", {"type": "array", "items": STRING | {"maxLength": 10}}
    schemas = [array_schema | {"maxItems": count} for count in (10, 100_000, 10)]
    assert [bool(get_rule_diagnostics(build_rule_crd(schema, rule=text))) for schema in schemas] == [False, True, False]


def test_v1beta1_rules_are_skipped_and_kcp_rules_use_kcp_paths():
    assert get_rule_diagnostics(ILL_TYPED_CRD | {"apiVersion": CRD_V1BETA1}) == []
    version = ILL_TYPED_CRD["spec"]["versions"][0]
    spec = ILL_TYPED_CRD["spec"] | {"versions": [version | {"schema": version["schema"]["openAPIV3Schema"]}]}
    metadata = {"name": "today.widgets.example.com"}
    (diagnostic,) = get_rule_diagnostics(
        {"apiVersion": KCP_V1ALPHA1, "kind": "APIResourceSchema", "metadata": metadata, "spec": spec}
    )
    assert diagnostic.field == f"spec.versions[0].schema.properties.spec.properties.it.{X_VALIDATIONS}[0].rule"


@pytest.mark.parametrize(("text", "is_rejected"), [("self > 1", False), ("self > 2", True)])
def test_registry_accepts_invalid_stored_rule_until_schema_changes(text, is_rejected):
    stored = canonical.parse_submission(ILL_TYPED_CRD, "stored", is_stored=True)
    assert stored.load_result.crds
    assert stored.status_causes == []
    updated = canonical.parse_submission(build_rule_crd(rule=text), "stored", previous=stored.load_result)
    assert bool(updated.status_causes) == is_rejected
