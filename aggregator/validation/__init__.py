"""Prune, default and validate a value as kube-apiserver does."""
