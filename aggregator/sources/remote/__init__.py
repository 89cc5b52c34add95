"""Fetch a URL, an archive, a git ref or a chart into in-memory files. This package is independent of CRDs."""
