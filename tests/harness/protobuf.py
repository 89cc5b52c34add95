"""Decodes v2 protobuf without a schema, sufficiently to compare two encodings of one document."""

import yaml

# The message-typed fields of each message type, by field number. `Any` contains YAML, which is compared by value.
_NESTED_MESSAGE_TYPES = {
    "Document": {8: "Paths", 9: "Schemas"},
    "Paths": {2: "NamedPathItem"},
    "NamedPathItem": {2: "PathItem"},
    "PathItem": {2: "Operation", 3: "Operation", 4: "Operation", 5: "Operation", 8: "Operation"},
    "Operation": {13: "NamedAny"},
    "Schemas": {1: "NamedSchema"},
    "NamedSchema": {2: "Schema"},
    "Schema": {20: "Any", 21: "OneSchema", 23: "OneSchema", 25: "Schemas", 31: "NamedAny"},
    "OneSchema": {1: "Schema"},
    "NamedAny": {2: "Any"},
}


def iter_fields(content):
    position = 0

    def read_varint():
        nonlocal position
        value = shift = 0
        while True:
            byte, position = content[position], position + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while position < len(content):
        tag = read_varint()
        if tag & 7 == 0:
            yield tag >> 3, read_varint()
        else:
            size = 8 if tag & 7 == 1 else read_varint()
            position += size
            yield tag >> 3, content[position - size : position]


def _decode_message(content, message_type):
    if message_type == "Any":
        return yaml.load(dict(iter_fields(content))[2], yaml.CSafeLoader)
    decoded = {}
    for field_number, value in iter_fields(content):
        field_type = _NESTED_MESSAGE_TYPES[message_type].get(field_number)
        decoded.setdefault(field_number, []).append(_decode_message(value, field_type) if field_type else value)
    for field_number, field_type in _NESTED_MESSAGE_TYPES[message_type].items():
        if field_type.startswith("Named") and field_number in decoded:
            decoded[field_number] = {pair[1][0].decode(): pair[2][0] for pair in decoded[field_number]}
    return decoded


def decode_definitions(content):
    return {
        name: schema
        for definitions in _decode_message(content, "Document")[9]
        for name, schema in definitions.get(1, {}).items()
    }
