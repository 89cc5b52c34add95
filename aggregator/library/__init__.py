"""The Python API, and the file-level drivers of `export`, `validate` and `diff`."""
