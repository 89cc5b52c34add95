"""A cluster as a source: the watch on its CRDs, and its built-in APIs."""
