"""The protobuf wire format, in which the engine returns and accepts ASTs."""

from collections import defaultdict
from typing import Any

from aggregator.core.varint import decode_varint, encode_varint

type ProtobufMessage = defaultdict[int, list[Any]]
"""The values of each field of a message, by the field's number."""


def encode_field(field_number: int, value: int | str | bytes) -> bytes:
    """Encode `value` as the field `field_number` of a message."""
    if isinstance(value, int):
        return encode_varint(field_number * 8) + encode_varint(value % 2**64)
    data = value.encode() if isinstance(value, str) else value
    return encode_varint(field_number * 8 + 2) + encode_varint(len(data)) + data


def decode_message(data: bytes) -> ProtobufMessage:
    """Decode the message `data` into its fields."""
    fields: ProtobufMessage = defaultdict(list)
    offset = 0
    while offset < len(data):
        tag, offset = decode_varint(data, offset)
        field_number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            value, offset = decode_varint(data, offset)
            fields[field_number].append(value)
        else:
            size, offset = decode_varint(data, offset) if wire_type == 2 else (8, offset)
            fields[field_number].append(data[offset : offset + size])
            offset += size
    return fields


def decode_packed_varints(data: bytes) -> list[int]:
    """Decode a packed repeated field of varints."""
    numbers, offset = [], 0
    while offset < len(data):
        number, offset = decode_varint(data, offset)
        numbers.append(number)
    return numbers
