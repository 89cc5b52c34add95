"""Convert v3 paths and the schemas of built-in types to v2."""

import base64

from aggregator.core.cache import bounded_cache
from aggregator.core.data import JsonObject, encode_json
from aggregator.kube.operations import HTTP_METHODS
from aggregator.schema.keywords import JUNCTORS, SCHEMA_TYPES, V2_REF_PREFIX, V3_REF_PREFIX, Schema
from aggregator.schema.walker import edit_schema_in_place

_INLINE_PARAMETERS = ("name", "dryRun", "fieldValidation")
_SHARED_BODY_PREFIX = V2_REF_PREFIX + "io.k8s.apimachinery."
_TYPES_OR_NONE = (None, *SCHEMA_TYPES)


def convert_schema_to_v2(schema: Schema) -> Schema:
    """Convert the v3 `schema` to v2 in place, and return it."""
    edit_schema_in_place(schema, _convert_node)
    return schema


def _convert_node(node: Schema) -> None:
    if len(branches := node.get("allOf", ())) == 1 and "$ref" in branches[0]:
        node["$ref"] = branches[0]["$ref"]
    if {"type": "string"} in node.get("oneOf", ()):
        node.setdefault("type", "string")  # Quantity and IntOrString
    for keyword in (*JUNCTORS, "default", "nullable"):
        node.pop(keyword, None)
    # Any of the following constructs makes kubectl reject the whole document.
    if "$ref" in node:
        node["$ref"] = node["$ref"].replace(V3_REF_PREFIX, V2_REF_PREFIX)
        node.pop("type", None)
        node.pop("properties", None)
    if type(node.get("items")) is not dict:
        node.pop("items", None)
    if node.get("type") not in _TYPES_OR_NONE or (node.get("type") == "array" and "items" not in node):
        del node["type"]


class V2PathConverter:
    """Converts paths to v2, and collects the shared parameters for the top-level `parameters` object."""

    def __init__(self, consumes_without_body: tuple[str, ...] = ("*/*",)) -> None:
        self.shared_parameters: JsonObject = {}
        self._consumes_without_body = consumes_without_body

    def convert_paths(self, paths: JsonObject) -> JsonObject:
        """Return the v2 form of `paths`."""
        return {path: self._convert_path_item(item) for path, item in paths.items()}

    def _convert_path_item(self, item: JsonObject) -> JsonObject:
        converted: JsonObject = {
            method: self._convert_operation(item[method]) for method in HTTP_METHODS if method in item
        }
        if item.get("parameters"):
            converted["parameters"] = [self._convert_parameter(parameter) for parameter in item["parameters"]]
        return converted

    def _convert_operation(self, operation: JsonObject) -> JsonObject:
        converted = {key: value for key, value in operation.items() if key not in ("parameters", "requestBody")}
        parameters = [self._convert_parameter(parameter) for parameter in operation.get("parameters", ())]
        body = operation.get("requestBody", {})
        if schema := _convert_body_schema(body):
            parameter = {"name": "body", "in": "body", **_get_required_field(body), **schema}
            is_shared = schema["schema"].get("$ref", "").startswith(_SHARED_BODY_PREFIX)
            parameters.insert(0, self._share_parameter(parameter) if is_shared else parameter)
        if parameters:
            converted["parameters"] = parameters
        responses = operation.get("responses", {})
        converted["consumes"] = list(body.get("content", self._consumes_without_body))
        produces = (media_type for response in responses.values() for media_type in response.get("content", ()))
        converted["produces"] = list(dict.fromkeys(produces)) or ["application/json"]
        converted["schemes"] = ["https"]
        converted["responses"] = {
            code: {"description": response.get("description", ""), **_convert_body_schema(response)}
            for code, response in responses.items()
        }
        return converted

    def _convert_parameter(self, parameter: JsonObject) -> JsonObject:
        schema = parameter.get("schema", {})
        # The key order affects the hash in a shared parameter's name.
        converted = {key: schema[key] for key in ("uniqueItems", "type", "format") if key in schema}
        converted |= {key: parameter[key] for key in ("description", "name", "in") if key in parameter}
        converted |= _get_required_field(parameter)
        return converted if parameter["name"] in _INLINE_PARAMETERS else self._share_parameter(converted)

    def _share_parameter(self, parameter: JsonObject) -> JsonObject:
        name = f"{parameter['name']}-{_compute_short_hash(encode_json(parameter))}"
        self.shared_parameters[name] = parameter
        return {"$ref": f"#/parameters/{name}"}


def _get_required_field(parameter_or_body: JsonObject) -> JsonObject:
    return {"required": True} if parameter_or_body.get("required") else {}


def _convert_body_schema(body: JsonObject) -> JsonObject:
    for media in body.get("content", {}).values():
        if "schema" in media:
            return {"schema": convert_schema_to_v2(dict(media["schema"]))}
    return {}


@bounded_cache(512)
def _compute_short_hash(parameter_json: bytes) -> str:
    """Return six bytes of the 64-bit FNV-1 hash of `parameter_json`, with Go's HTML escaping, as base64.

    Mirrors the names of shared parameters (kube-openapi pkg/builder/parameters.go, collectSharedParameters and
    base64Hash).
    """
    for character in b"<>&":
        parameter_json = parameter_json.replace(bytes([character]), b"\\u%04x" % character)
    state = 0xCBF29CE484222325
    for byte in parameter_json:
        state = (state * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF) ^ byte
    return base64.urlsafe_b64encode(state.to_bytes(8, "big")[:6]).decode()
