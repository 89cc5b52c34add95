"""Runs CRD admission and returns its errors as the causes of a Status."""

from aggregator.kube.crd import admission
from aggregator.kube.crd.model import Origin
from aggregator.kube.crd.parse import parse_crd


def get_admission_errors(crd):
    result = admission.check_crd_admission(parse_crd(crd, Origin("file", "test")))
    rule_diagnostics = admission.check_crd_rules(result.crd) if result.crd else []
    return admission.list_status_causes(result) + [diagnostic for diagnostic in rule_diagnostics if diagnostic.refused]
