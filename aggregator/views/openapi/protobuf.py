"""Encode a complete or partial v2 document as gnostic's `openapi.v2.Document`.

Protobuf merges repeated occurrences of a message, so encoded fragments can be concatenated. Each `_build_*` function
returns an encoder. For the upstream encoding, see kube-openapi pkg/handler/handler.go, ToProtoBinary.
"""

import re
import struct
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from aggregator.core.cache import bounded_cache
from aggregator.core.data import JsonObject, encode_json
from aggregator.core.varint import encode_varint

type ProtobufEncoder = Callable[[Any], bytes]

# Protobuf wire types.
_VARINT = 0
_FIXED64 = 1
_LENGTH_DELIMITED = 2

_MAX_CACHED_VALUE_BYTES = 4096
# Valid in JSON, but a YAML parser rejects these or treats them as line breaks.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@cache
def _build_header_encoder(field_number: int) -> Callable[[int], bytes]:
    """Return a function that encodes the tag and length prefix of the length-delimited field `field_number`."""
    tag = encode_varint(field_number << 3 | _LENGTH_DELIMITED)
    return lru_cache(maxsize=1024)(lambda length: tag + encode_varint(length))


def _build_field(field_number: int, encode_content: ProtobufEncoder = str.encode) -> ProtobufEncoder:
    encode_header = _build_header_encoder(field_number)

    def encode_field(value: Any) -> bytes:
        payload = encode_content(value)
        return encode_header(len(payload)) + payload

    return encode_field


def _build_cached_string(field_number: int) -> ProtobufEncoder:
    """Return a caching encoder for a field whose values are short, recurring strings."""
    return bounded_cache(1024)(_build_field(field_number))


def _get_cache_key(value: Any) -> bytes | None:
    """Return `value` as JSON, which is much faster to encode than protobuf, or None if it is too large to cache."""
    encoded = encode_json(value)
    return encoded if len(encoded) <= _MAX_CACHED_VALUE_BYTES else None


_cache_encoder = bounded_cache(128, key=_get_cache_key)


def _build_varint(field_number: int) -> ProtobufEncoder:
    tag = encode_varint(field_number << 3 | _VARINT)
    return lambda value: tag + encode_varint(int(value) % (1 << 64)) if value else b""


def _build_double(field_number: int) -> ProtobufEncoder:
    tag = encode_varint(field_number << 3 | _FIXED64)
    return lambda value: tag + struct.pack("<d", value) if value else b""


def _build_repeated(field_number: int, encode_content: ProtobufEncoder = str.encode) -> ProtobufEncoder:
    encode_element = _build_field(field_number, encode_content)
    return lambda values: b"".join(map(encode_element, values))


_encode_name = _build_cached_string(1)


def _build_map(field_number: int, encode_content: ProtobufEncoder) -> ProtobufEncoder:
    """Return an encoder for a map, represented as repeated name-value pairs."""
    encode_pair_header = _build_header_encoder(field_number)
    encode_value_header = _build_header_encoder(2)

    def encode_pairs(values: JsonObject) -> bytes:
        chunks: list[bytes] = []
        for name, value in values.items():
            payload = encode_content(value)
            prefix = _encode_name(name) + encode_value_header(len(payload))
            chunks += (encode_pair_header(len(prefix) + len(payload)), prefix, payload)
        return b"".join(chunks)

    return encode_pairs


def _encode_yaml(value: Any) -> bytes:
    encoded = encode_json(value)
    if encoded.isascii() and b"\x7f" not in encoded:
        return encoded
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded.decode()).encode()


_encode_any = _build_field(2, _encode_yaml)


def _build_message(fields: dict[str, ProtobufEncoder], extensions_field: int = 0) -> ProtobufEncoder:
    """Return an encoder for a message. Keys not in `fields` are omitted, except `x-` keys with `extensions_field`."""
    encode_extension = _cache_encoder(_build_map(extensions_field, _encode_any))

    def encode_message(value: JsonObject) -> bytes:
        encoded = []
        for key, member in value.items():
            if key in fields:
                encoded.append(fields[key](member))
            elif extensions_field and key.startswith("x-"):
                encoded.append(encode_extension({key: member}))
        return b"".join(encoded)

    return encode_message


_SCHEMA_FIELDS: dict[str, ProtobufEncoder] = {}
_encode_schema = _build_message(_SCHEMA_FIELDS, extensions_field=31)
_encode_wrapped_schema = _build_field(1, _encode_schema)
_encode_named_schemas = _build_map(1, _encode_schema)
_encode_external_docs = _build_message({"description": _build_field(1), "url": _build_field(2)})


def _encode_schema_or_boolean(value: JsonObject | bool) -> bytes:
    return bytes([2 << 3 | _VARINT, value]) if isinstance(value, bool) else _encode_wrapped_schema(value)


_SCHEMA_FIELDS |= {
    "$ref": _build_cached_string(1),
    "format": _build_cached_string(2),
    "title": _build_field(3),
    "description": _build_field(4),
    "multipleOf": _build_double(6),
    "maximum": _build_double(7),
    "exclusiveMaximum": _build_varint(8),
    "minimum": _build_double(9),
    "exclusiveMinimum": _build_varint(10),
    "maxLength": _build_varint(11),
    "minLength": _build_varint(12),
    "pattern": _build_field(13),
    "maxItems": _build_varint(14),
    "minItems": _build_varint(15),
    "uniqueItems": _build_varint(16),
    "maxProperties": _build_varint(17),
    "minProperties": _build_varint(18),
    "required": _build_repeated(19),
    "enum": _build_repeated(20, _encode_any),
    "additionalProperties": _build_field(21, _encode_schema_or_boolean),
    "type": bounded_cache(8)(_build_field(22, _build_field(1))),
    "items": _build_field(23, _encode_wrapped_schema),
    "properties": _cache_encoder(_build_field(25, _encode_named_schemas)),
    "readOnly": _build_varint(27),
    "externalDocs": _build_field(29, _encode_external_docs),
    "example": _build_field(30, _encode_any),
}

_NON_BODY_PARAMETER_FIELDS = {
    "required": _build_varint(1),
    "in": _build_field(2),
    "description": _build_field(3),
    "name": _build_field(4),
}
_BODY_PARAMETER_FIELDS = {
    "description": _build_field(1),
    "name": _build_field(2),
    "in": _build_field(3),
    "required": _build_varint(4),
}
_QUERY_PARAMETER_FIELDS = _NON_BODY_PARAMETER_FIELDS | {
    "type": _build_field(6),
    "format": _build_field(7),
    "uniqueItems": _build_varint(20),
}
_PATH_OR_HEADER_PARAMETER_FIELDS = _NON_BODY_PARAMETER_FIELDS | {
    "type": _build_field(5),
    "format": _build_field(6),
    "uniqueItems": _build_varint(19),
}
_PARAMETER_ENCODERS = {
    "body": _build_field(1, _build_message(_BODY_PARAMETER_FIELDS | {"schema": _build_field(5, _encode_schema)})),
    "header": _build_field(2, _build_field(1, _build_message(_PATH_OR_HEADER_PARAMETER_FIELDS))),
    "query": _build_field(2, _build_field(3, _build_message(_QUERY_PARAMETER_FIELDS))),
    "path": _build_field(2, _build_field(4, _build_message(_PATH_OR_HEADER_PARAMETER_FIELDS))),
}


def _encode_parameter(value: JsonObject) -> bytes:
    return _PARAMETER_ENCODERS[value["in"]](value)


_encode_inline_parameter = _build_field(1, _encode_parameter)
_encode_parameter_reference = bounded_cache(512)(_build_field(2, _build_field(1)))


def _encode_parameter_or_reference(value: JsonObject) -> bytes:
    return _encode_parameter_reference(value["$ref"]) if "$ref" in value else _encode_inline_parameter(value)


_encode_response = _build_field(
    1, _build_message({"description": _build_field(1), "schema": _build_field(2, _encode_wrapped_schema)})
)
_encode_operation = _build_message(
    {
        "tags": _cache_encoder(_build_repeated(1)),
        "summary": _build_field(2),
        "description": _build_field(3),
        "operationId": _build_field(5),
        "produces": _cache_encoder(_build_repeated(6)),
        "consumes": _cache_encoder(_build_repeated(7)),
        "parameters": _cache_encoder(_build_repeated(8, _encode_parameter_or_reference)),
        "responses": _cache_encoder(_build_field(9, _build_map(1, _cache_encoder(_encode_response)))),
        "schemes": _cache_encoder(_build_repeated(10)),
        "deprecated": _build_varint(11),
    },
    extensions_field=13,
)
_METHOD_FIELD_NUMBERS = {"get": 2, "put": 3, "post": 4, "delete": 5, "options": 6, "head": 7, "patch": 8}
_encode_path_item = _build_message(
    {method: _build_field(field_number, _encode_operation) for method, field_number in _METHOD_FIELD_NUMBERS.items()}
    | {"parameters": _cache_encoder(_build_repeated(9, _encode_parameter_or_reference))}
)
_encode_api_key = _build_field(
    2,
    _build_message(
        {"type": _build_field(1), "name": _build_field(2), "in": _build_field(3), "description": _build_field(4)}
    ),
)

encode_document: Callable[[JsonObject], bytes] = _build_message(
    {
        "swagger": _build_field(1),
        "info": _build_field(2, _build_message({"title": _build_field(1), "version": _build_field(2)})),
        "paths": _build_field(8, _build_map(2, _encode_path_item)),
        "definitions": _build_field(9, _encode_named_schemas),
        "parameters": _build_field(10, _build_map(1, _encode_parameter)),
        "security": _build_repeated(12, _build_map(1, _build_repeated(1))),
        "securityDefinitions": _build_field(13, _build_map(1, _encode_api_key)),
    }
)
