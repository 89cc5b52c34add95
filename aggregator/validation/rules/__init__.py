"""Evaluate a schema's x-kubernetes-validations on a value."""
