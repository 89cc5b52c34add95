"""Builds and validates the example manifests of the reference pages."""

import json

import jsonschema
import yaml

from aggregator.views.reference.manifest import build_example_manifest
from tests.builders.crds import render_view


def get_page_manifest(served_version, snapshot):
    """Return the example manifest on the page of `served_version`, with its hints."""
    return build_example_manifest(served_version, served_version.version.schema.to_dict() or {}, snapshot.builtins)


def get_page_manifests(snapshot):
    """Return the YAML of each page's example manifest."""
    return [get_page_manifest(version, snapshot).yaml for version in snapshot.list_served_versions()]


def assert_manifests_match_json_schemas(snapshot):
    files = render_view("jsonschema", snapshot)
    for served_version, manifest in zip(snapshot.list_served_versions(), get_page_manifests(snapshot), strict=True):
        schema = json.loads(files[served_version.file_name].get_body().read())
        jsonschema.validators.validator_for(schema)(schema).validate(yaml.safe_load(manifest))
    return len(files)
