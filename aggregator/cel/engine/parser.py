"""Parsing with the engine, and decoding of its `cel.expr.ParsedExpr` message to an AST."""

import pickle
import struct
from functools import lru_cache

from aggregator.cel import macros
from aggregator.cel.ast import (
    Call,
    CompileError,
    Expr,
    Ident,
    ListLiteral,
    Literal,
    MapLiteral,
    Select,
    format_compile_error,
)
from aggregator.cel.engine import binding
from aggregator.cel.engine.protobuf import ProtobufMessage, decode_message, decode_packed_varints
from aggregator.cel.types import BOOL, BYTES, DOUBLE, INT, NULL, STRING, UINT


def parse_expression(text: str) -> Expr:
    """Parse `text` and expand its macros. Raises CompileError."""
    tree: Expr = pickle.loads(_parse_to_pickle(text))
    return tree


@lru_cache(maxsize=1024)
def _parse_to_pickle(text: str) -> bytes:
    """Parse `text` once. The type checker mutates the AST, so each caller needs a copy, and unpickling is fast."""
    parsed = decode_message(decode_message(binding.parse_to_protobuf(text))[2][0])
    positions = map(decode_message, decode_message(parsed[3][0])[4])
    offsets = {entry[1][0]: sum(entry[2]) for entry in positions}
    return pickle.dumps(_AstDecoder(text, offsets).decode_node(parsed[2][0]))


class _AstDecoder:
    def __init__(self, text: str, offsets: dict[int, int]) -> None:
        self._text = text
        self._offsets = offsets

    def decode_node(self, encoded: bytes) -> Expr:
        node = decode_message(encoded)
        kind = max(node)
        fields = decode_message(node[kind][0])
        offset = min(self._offsets.get(sum(node[2]), 0), len(self._text))
        match kind:
            case 3:
                return _decode_literal(fields, offset)
            case 4:
                return Ident(fields[1][0].decode(), offset=offset)
            case 5:
                if self._text[offset + 1 :].lstrip().startswith("`"):
                    raise CompileError(format_compile_error(self._text, offset + 1, "unsupported syntax: '`'"))
                return Select(self.decode_node(fields[1][0]), fields[2][0].decode(), offset=offset)
            case 6:
                target = self.decode_node(fields[1][0]) if fields[1] else None
                call = Call(fields[2][0].decode(), list(map(self.decode_node, fields[3])), target, offset=offset)
                return macros.expand_macro(call, self._text)
            case 7:
                return ListLiteral(
                    list(map(self.decode_node, fields[1])), decode_packed_varints(b"".join(fields[2])), offset=offset
                )
            case 8 if fields[1]:
                message = f"undeclared reference to '{fields[1][0].decode()}' (in container '')"
                raise CompileError(format_compile_error(self._text, offset, message))
            case 8:
                entries = list(map(decode_message, fields[2]))
                pairs = [(self.decode_node(entry[3][0]), self.decode_node(entry[4][0])) for entry in entries]
                return MapLiteral(pairs, [index for index, entry in enumerate(entries) if entry[5]], offset=offset)
        # The engine itself expands only optMap and optFlatMap.
        return macros.build_binding(
            fields[3][0].decode(), self.decode_node(fields[4][0]), self.decode_node(fields[7][0]), offset
        )


def _decode_literal(constant: ProtobufMessage, offset: int) -> Literal:
    ((kind, (value,)),) = constant.items()
    match kind:
        case 2:
            return Literal(bool(value), type=BOOL, offset=offset)
        case 3:
            return Literal(value - 2**64 if value >= 2**63 else value, type=INT, offset=offset)
        case 4:
            return Literal(value, type=UINT, offset=offset)
        case 5:
            return Literal(struct.unpack("<d", value)[0], type=DOUBLE, offset=offset)
        case 6:
            return Literal(value.decode(), type=STRING, offset=offset)
        case 7:
            return Literal(value, type=BYTES, offset=offset)
    return Literal(None, type=NULL, offset=offset)
