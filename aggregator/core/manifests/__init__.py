"""Parse YAML and JSON into documents, and find their line numbers."""
