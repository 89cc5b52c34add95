"""Patterns for Kubernetes names."""

import re

# These patterns mean the same in Python and Go, so JSON Schemas can use them too.
DNS_LABEL_PATTERN = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN_PATTERN = rf"{DNS_LABEL_PATTERN}(\.{DNS_LABEL_PATTERN})*"
NAME_PART_PATTERN = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
QUALIFIED_NAME_PATTERN = f"({SUBDOMAIN_PATTERN}/)?{NAME_PART_PATTERN}"

DNS_LABEL_REGEX = re.compile(f"(?=.{{,63}}$){DNS_LABEL_PATTERN}")
DNS_1035_LABEL_REGEX = re.compile(f"(?=[a-z]){DNS_LABEL_REGEX.pattern}")
"""A DNS label that starts with a letter, as the names of resources and versions must."""
KIND_REGEX = re.compile(DNS_1035_LABEL_REGEX.pattern, re.IGNORECASE | re.ASCII)
SUBDOMAIN_REGEX = re.compile(f"(?=.{{,253}}$){SUBDOMAIN_PATTERN}")
