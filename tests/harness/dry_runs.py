"""Compares validation results with a real kube-apiserver's dry-run responses."""

import re

from tests.harness.http import wait_until

_UNKNOWN_FIELD_PATTERN = re.compile(r'unknown field "([^"]*)"')


def get_collection_path(api_server, manifest):
    """Return the URL path of the collection in which `manifest` is created."""
    root = f"/apis/{manifest['apiVersion']}"
    resources = wait_until(lambda: api_server.request(root).json.get("resources"))
    resource = next(candidate for candidate in resources if candidate["kind"] == manifest["kind"])
    return f"{root}{'/namespaces/default' if resource['namespaced'] else ''}/{resource['name']}"


def _parse_causes(response):
    """Return the errors of `response` as (field, reason, message), or None for a rejection that names no fields."""
    if response.status in (200, 201):
        return set()
    if response.status == 422:
        return {(cause.get("field"), cause["reason"], cause["message"]) for cause in response.json["details"]["causes"]}
    assert response.status in (400, 500), response.content
    unknown_fields = (
        _UNKNOWN_FIELD_PATTERN.findall(response.json["message"])
        if "strict decoding" in response.json["message"]
        else None
    )
    return unknown_fields and {(field, "UnknownField", f'unknown field "{field}"') for field in unknown_fields}


def describe_mismatch(response, result, *, messages=True):
    """Return the errors that only `response` has and those that only `result` has, or None if they agree."""
    expected, actual = _parse_causes(response), {(error.field, error.reason, error.message) for error in result.errors}
    if expected is None:
        return None if actual else (response.json["message"], actual)
    if any(reason == "UnknownField" for _, reason, _ in expected):
        actual = {error for error in actual if error[1] == "UnknownField"}  # the API server omits the others
    if not messages:
        expected, actual = ({error[:2] for error in errors} for errors in (expected, actual))
    if expected == actual and not result.unchecked:
        return None
    return expected - actual, actual - expected, result.unchecked
