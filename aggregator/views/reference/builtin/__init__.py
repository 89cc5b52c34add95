"""Provides the versions, schemas and minimal manifests of the built-in kinds for their pages."""
