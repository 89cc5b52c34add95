"""Build the `no-crds` diagnostic: what the files contain instead, and how to get CRDs from it."""

from collections import Counter
from collections.abc import Iterable

from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.text import format_count
from aggregator.kube.crd.model import HELM_TEMPLATE_KIND

_MAX_LISTED_KINDS = 5
_CRD_GENERATOR_KINDS = {
    "CompositeResourceDefinition": (
        "Crossplane XRDs",
        "Crossplane generates CRDs from XRDs in a cluster: install them there, and use --cluster.",
    ),
    HELM_TEMPLATE_KIND: ("a chart's templates", "Pass the chart as helm:CHART to read the output of helm template."),
}
"""The kinds from which CRDs can be generated, each with a description and a hint."""


def build_no_crds_diagnostic(skipped_kinds: Iterable[str]) -> Diagnostic:
    """Build the error for sources without a CRD. `skipped_kinds` has each kind once per file that contains it."""
    file_counts = Counter(sorted(skipped_kinds))
    descriptions, hints = [], []
    for kind, (description, hint) in _CRD_GENERATOR_KINDS.items():
        if count := file_counts.pop(kind, 0):
            descriptions.append(f"{description} ({format_count(count, 'file')})")
            hints.append(hint)
    if file_counts:
        kinds = ", ".join(kind for kind, _ in file_counts.most_common(_MAX_LISTED_KINDS))
        if len(file_counts) > _MAX_LISTED_KINDS:
            kinds += f" and {len(file_counts) - _MAX_LISTED_KINDS} more"
        descriptions.append(f"other kinds ({kinds})")
    message = f"no CRD was found, only {' and '.join(descriptions)}" if descriptions else "no CRD was found"
    return Diagnostic(Code.NO_CRDS, message, specific_hint=" ".join(hints))
