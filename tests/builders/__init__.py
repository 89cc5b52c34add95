"""Builds CRDs, schemas and files."""
