"""Extract the descriptions of built-in types from the models of the installed `kubernetes` package.

The models are parsed as text, because importing all of them takes seconds.
"""

import ast
import os
import re
from importlib.util import find_spec
from pathlib import Path

from aggregator.core.data import JsonObject
from aggregator.kube.types import load_bundled_types
from aggregator.schema.keywords import Schema
from aggregator.schema.walker import get_ref_name

_CLASS_REGEX = re.compile(r'\nclass \w+\(BaseModel\):\n    """\s*(.*)')
_FIELD_REGEX = re.compile(r'\n    (\w+): .*?Field\((.*?)description="((?:[^"\\]+|\\.)*)"')
_ALIAS_REGEX = re.compile(r'serialization_alias="([^"]*)"')
_END_OF_FIELDS = "\n    openapi_types: ClassVar"


def add_descriptions(schemas: dict[str, Schema], parameters: dict[str, JsonObject]) -> None:
    """Add descriptions to `schemas`, their fields and `parameters`, in place."""
    types = load_bundled_types()
    model_files = _find_model_files()
    for name, schema in schemas.items():
        group, version, kind = name.lower().split(".")[-3:]
        if name in types.schemas:
            # CRDs also reference these types, and v2 has only one definition per name.
            _copy_descriptions(types.schemas[name], schema)
        elif model_file := model_files.get(group + version + kind) or model_files.get(version + kind):
            _copy_descriptions(_read_model(model_file), schema)
    for name in schemas.keys() - types.schemas.keys():
        for field in schemas[name].get("properties", {}).values():
            # A model has no description for a field whose type is another model, so use that type's description.
            target = schemas[get_ref_name(field["allOf"][0]["$ref"])] if "allOf" in field else {}
            if "description" in target:
                field.setdefault("description", target["description"])
    for parameter in parameters.values():
        if bundled_parameter := types.parameters.get(parameter["name"]):
            parameter["description"] = bundled_parameter["description"]


def _find_model_files() -> dict[str, Path]:
    """Return the model files, keyed by lower-case model name without underscores."""
    package = find_spec("kubernetes")
    assert package
    assert package.origin
    directory = Path(package.origin).parent / "client" / "models"
    return {name.removesuffix(".py").replace("_", ""): directory / name for name in os.listdir(directory)}


def _read_model(model_file: Path) -> Schema:
    """Return a schema that contains only the descriptions in `model_file`."""
    text = model_file.read_text("utf-8").partition(_END_OF_FIELDS)[0]
    class_match = _CLASS_REGEX.search(text)
    if not class_match:
        return {}
    fields = {}
    for attribute, arguments, description in _FIELD_REGEX.findall(text, class_match.start()):
        alias = _ALIAS_REGEX.search(arguments)
        fields[alias[1] if alias else attribute] = {"description": _unescape_literal(description)}
    return {"description": _unescape_literal(class_match[1]), "properties": fields}


def _unescape_literal(literal: str) -> str:
    return str(ast.literal_eval(f'"""{literal} """')).strip() if "\\" in literal else literal.strip()


def _copy_descriptions(source: Schema, target: Schema) -> None:
    if "description" in source:
        target["description"] = source["description"]
    for name, field in target.get("properties", {}).items():
        _copy_descriptions(source.get("properties", {}).get(name, {}), field)
