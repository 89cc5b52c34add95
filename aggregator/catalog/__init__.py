"""The published CRDs and built-in APIs, and the cache of their rendered documents."""
