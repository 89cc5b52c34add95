"""Input limits. docs/reference/limits.md documents each."""

MIB = 1 << 20

MAX_SCHEMA_DEPTH = 100
MAX_VALUE_DEPTH = 100
"""The nesting depth of a default, an example or an enum member."""
MAX_DOCUMENT_DEPTH = 400
"""The nesting depth of a manifest: up to two levels per schema level, plus the depth of a value."""
MAX_CRD_BYTES = 8 * MIB
MAX_CRD_VALUES = 500_000
MAX_DOCUMENT_BYTES = 16 * MIB
"""The text of one manifest, indentation and comments included. Lists are exempt."""
MAX_FILE_BYTES = 512 * MIB
MAX_SOURCE_ENTRIES = 50_000
"""The entries of an archive, or the files read at a git ref. Their total size is limited to MAX_FILE_BYTES."""
MAX_SUBCHART_DEPTH = 5
FETCH_TIMEOUT_SECONDS = 600
"""The timeout of one download, or of one git or Helm process."""
READ_TIMEOUT_SECONDS = 30
MAX_REDIRECTS = 10
MAX_FILTER_TERMS = 100
MAX_REQUEST_BYTES = 3 * MIB
"""kube-apiserver's limit for a request body. In CEL cost estimates, it bounds each value that has no other bound."""
MAX_RULE_INPUT_VALUES = 250_000
"""The JSON values that the CEL rules of one schema node read, which the engine copies."""
MAX_ERRORS_PER_OBJECT = 1000
MAX_YAML_WARNINGS = 5000
"""The warnings with one code in one document. Each holds a path of up to MAX_DOCUMENT_DEPTH segments."""
MAX_ERROR_TEXT_LENGTH = 16_384
"""Characters in the field path of an error, in the value that it quotes, and in its detail."""
MAX_DEFAULTS_BYTES = 3 * MIB // 2
"""The JSON that defaults add to one object. etcd stores no larger object."""
