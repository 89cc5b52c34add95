"""Encoding of an AST as the `cel.expr.Expr` message that the engine evaluates."""

import itertools
import struct
from collections.abc import Iterator

from aggregator.cel.ast import Call, Comprehension, Expr, Ident, ListLiteral, Literal, MapLiteral, Select
from aggregator.cel.engine.protobuf import encode_field
from aggregator.cel.types import UINT

_DOUBLE_TAG = b"\x29"


def encode_ast(tree: Expr) -> bytes:
    """Encode `tree`, which must not contain bytes literals."""
    return _encode_node(tree, itertools.count(1))


def _encode_node(node: Expr, node_ids: Iterator[int]) -> bytes:
    def encode_children(field_number: int, *children: Expr | None) -> bytes:
        return b"".join(encode_field(field_number, _encode_node(child, node_ids)) for child in children if child)

    match node:
        case Literal():
            kind_field, body = 3, _encode_constant(node)
        case Ident():
            kind_field, body = 4, encode_field(1, node.name)
        case Select():
            kind_field = 5
            body = encode_children(1, node.operand) + encode_field(2, node.field) + encode_field(3, node.test_only)
        case Call():
            kind_field = 6
            body = encode_children(1, node.target) + encode_field(2, node.function) + encode_children(3, *node.args)
        case ListLiteral():
            kind_field = 7
            body = encode_children(1, *node.items) + b"".join(encode_field(2, index) for index in node.optional_indexes)
        case MapLiteral():
            kind_field, body = 8, b""
            for index, (key, value) in enumerate(node.entries):
                entry = (
                    encode_field(1, next(node_ids))
                    + encode_children(3, key)
                    + encode_children(4, value)
                    + encode_field(5, index in node.optional_indexes)
                )
                body += encode_field(2, entry)
        case Comprehension():
            kind_field, body = 9, encode_children(2, node.iter_range)
            body += encode_field(3, node.accumulator) + encode_children(4, node.accumulator_init)
            body += (
                encode_children(5, node.loop_condition)
                + encode_children(6, node.loop_step)
                + encode_children(7, node.result)
            )
            body += b"".join(map(encode_field, (1, 8), node.variables, strict=False))
    return encode_field(2, next(node_ids)) + encode_field(kind_field, body)


def _encode_constant(literal: Literal) -> bytes:
    value = literal.value
    if value is None:
        return encode_field(1, 0)
    if type(value) is float:
        return _DOUBLE_TAG + struct.pack("<d", value)
    return encode_field(4 if literal.type == UINT else {bool: 2, int: 3, str: 6}[type(value)], value)
