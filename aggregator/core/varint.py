"""Protobuf's variable-length encoding of unsigned integers."""


def encode_varint(value: int) -> bytes:
    """Encode a non-negative `value`."""
    if value < 0x80:
        return value.to_bytes()
    return (value & 0x7F | 0x80).to_bytes() + encode_varint(value >> 7)


def decode_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the value that starts at `offset`, and the offset after it."""
    value = shift = 0
    while data[offset] >= 0x80:
        value |= (data[offset] & 0x7F) << shift
        offset, shift = offset + 1, shift + 7
    return value | data[offset] << shift, offset + 1
