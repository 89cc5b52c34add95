"""The CustomResourceDefinition API: it serves the CRDs from files, and with `--registry` accepts writes."""
