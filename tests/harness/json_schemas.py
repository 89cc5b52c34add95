"""Builds validators from the JSON Schema view."""

import json

from jsonschema import Draft7Validator

from tests.builders.crds import render_view


def build_validators(snapshot):
    return {
        name: Draft7Validator(json.loads(document.get_body().read()))
        for name, document in render_view("jsonschema", snapshot).items()
    }
