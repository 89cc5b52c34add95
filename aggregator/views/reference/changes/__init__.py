"""Presents the results of `diff`: between two versions of a kind, and relative to the `--since` baseline."""
