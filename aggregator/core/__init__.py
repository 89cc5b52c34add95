"""Utilities that all packages share: JSON, limits, diagnostics, errors and filters."""
