"""Format schema paths, which identify a type or an operation. `renaming` parses them."""

from aggregator.views.client.routes import OperationRoute

SCHEMA_PATH_EXTENSION = "x-place"
"""The extension that records the schema path of each type and operation, in the syntax of `--rename`."""


def format_operation_schema_path(kind_path: str, route: OperationRoute) -> str:
    """Return the schema path of an operation, such as Gateway:patchStatus."""
    return f"{kind_path}:{route.operation_key}"


def format_derived_schema_path(base_path: str, suffix: str) -> str:
    """Return the schema path of a list, event or patch type, such as Gateway.spec+Patch."""
    return f"{base_path}+{suffix}"
