"""Benchmarks this service against a real kube-apiserver. docs/performance.md explains the method."""
