"""Resolve the target cluster and its credentials as kubectl does."""
