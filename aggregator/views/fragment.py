"""The fragment of an OpenAPI document that one CRD version contributes."""

from collections.abc import Sequence
from dataclasses import dataclass

from aggregator.core.compressed import CompressedChunk


@dataclass(frozen=True, slots=True)
class OpenApiFragment:
    """Encoded paths and schemas. In JSON, each is a sequence of object members with a leading comma."""

    paths: CompressedChunk
    schemas: CompressedChunk

    @property
    def memory_size(self) -> int:
        """The memory size in bytes."""
        return self.paths.memory_size + self.schemas.memory_size


def compress_members(members: bytes) -> CompressedChunk:
    """Compress the JSON object `members`, with a leading comma unless they are empty."""
    return CompressedChunk.from_bytes(b"," + members if members else b"")


def strip_leading_comma(chunks: Sequence[CompressedChunk]) -> list[CompressedChunk | bytes]:
    """Return the non-empty `chunks` without the first comma, so that they can follow an opening brace."""
    non_empty = [chunk for chunk in chunks if chunk.uncompressed_size]
    return [non_empty[0].decompress().removeprefix(b","), *non_empty[1:]] if non_empty else []
