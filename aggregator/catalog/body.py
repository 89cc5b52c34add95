"""A document's bytes, as a sequence of compressed chunks that other documents may share."""

import io
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from isal import isal_zlib

from aggregator.core.compressed import RAW_DEFLATE_WBITS, CompressedChunk

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_FINAL_DEFLATE_BLOCK = b"\x03\0"
_CHUNK_BYTES = 256 * 1024
"""Large enough for efficient writes, and small enough that a stalled client retains little memory."""


@dataclass(frozen=True, slots=True)
class Body:
    """A rendered document. It is stored as gzip, and can be sent compressed or uncompressed."""

    gzip_segments: tuple[bytes, ...]
    size: int
    gzip_size: int
    memory_size: int
    """The bytes of memory that this body retains, excluding shared chunks."""

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Compress `content` into a body."""
        return cls.join([content])

    @classmethod
    def join(cls, chunks: Iterable[CompressedChunk | bytes]) -> Self:
        """Concatenate `chunks`. Those that are already compressed are shared, not copied or recompressed."""
        segments = [_GZIP_HEADER]
        crc = size = memory_size = 0
        for chunk in chunks:
            compressed = CompressedChunk.from_bytes(chunk) if isinstance(chunk, bytes) else chunk
            memory_size += 8 if compressed is chunk else len(compressed.deflated)
            segments.append(compressed.deflated)
            crc = isal_zlib.crc32_combine(crc, compressed.crc32, compressed.uncompressed_size)
            size += compressed.uncompressed_size
        segments.append(_FINAL_DEFLATE_BLOCK + struct.pack("<II", crc, size & 0xFFFFFFFF))
        return cls(tuple(segments), size, sum(map(len, segments)), memory_size)

    def iter_gzip_chunks(self) -> Iterator[bytes]:
        """Yield the document as gzip. It is one gzip member, because some clients read only the first."""
        return _coalesce_segments(self.gzip_segments)

    def iter_chunks(self) -> Iterator[bytes]:
        """Yield the uncompressed document in chunks of at most `_CHUNK_BYTES`."""
        inflater = isal_zlib.decompressobj(RAW_DEFLATE_WBITS)
        for deflated in _coalesce_segments(self.gzip_segments[1:-1]):
            pending = deflated
            while chunk := inflater.decompress(pending, _CHUNK_BYTES):
                yield chunk
                pending = inflater.unconsumed_tail

    def read(self) -> bytes:
        """Return the whole uncompressed document."""
        content = io.BytesIO()
        content.writelines(self.iter_chunks())  # `join` would hold it twice
        return content.getvalue()


def _coalesce_segments(segments: tuple[bytes, ...]) -> Iterator[bytes]:
    start = size = 0
    for end, segment in enumerate(segments, 1):
        size += len(segment)
        if size >= _CHUNK_BYTES or end == len(segments):
            if len(segment) > 4 * _CHUNK_BYTES:
                # The segment is already in memory, so yielding it unjoined avoids a copy.
                yield from filter(None, (b"".join(segments[start : end - 1]), segment))
            else:
                yield b"".join(segments[start:end])
            start, size = end, 0
