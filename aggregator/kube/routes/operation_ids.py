"""Find the served versions whose operations have the same operationId."""

import re
from collections.abc import Iterable, Iterator

from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.routes.templates import encode_path_members
from aggregator.kube.types import KubeTypes

_OPERATION_ID_REGEX = re.compile(rb'"operationId":"(\w[^"]*)"')


def find_duplicate_operation_ids(versions: Iterable[ServedVersion], types: KubeTypes) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each of `versions` that shares an operationId with an earlier one."""
    owners: dict[bytes, ServedVersion] = {}
    for served_version in versions:
        duplicates: dict[ServedVersion, list[str]] = {}
        for operation_id in _OPERATION_ID_REGEX.findall(
            encode_path_members(served_version, types, v2=True, omit_field_validation=False)
        ):
            if (owner := owners.setdefault(operation_id, served_version)) is not served_version:
                duplicates.setdefault(owner, []).append(operation_id.decode())
        for owner, (first_id, *other_ids) in duplicates.items():
            summary = f"operationId {first_id} and {len(other_ids)} more" if other_ids else f"operationId {first_id}"
            message = f"{served_version.version.name} shares the {summary} with {owner.kind} in {owner.api_version}"
            yield served_version.crd.build_diagnostic(Code.DUPLICATE_OPERATION_ID, message)
