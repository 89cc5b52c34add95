"""Sources of CRDs and built-in APIs. Each source yields updates and is independent of its consumers."""
