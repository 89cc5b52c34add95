"""Builds small manifests that a schema accepts, for the reference pages and the counterexamples of `diff`."""

from aggregator.admission.examples.manifests import build_minimal_manifest
from aggregator.admission.examples.yaml_writer import AMBIGUOUS_YAML_SCALAR, format_yaml

__all__ = ["AMBIGUOUS_YAML_SCALAR", "build_minimal_manifest", "format_yaml"]
