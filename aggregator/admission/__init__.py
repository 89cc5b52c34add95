"""Validates manifests like `kubectl create --dry-run=server`, without a cluster."""
