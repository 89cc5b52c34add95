"""Compressed chunks that can be concatenated into one gzip member without recompression."""

from typing import Self

import msgspec
from isal import isal_zlib

RAW_DEFLATE_WBITS = -15
GZIP_WBITS = 31


class CompressedChunk(msgspec.Struct, frozen=True, gc=False):
    """A chunk of a document, as a raw deflate stream without a final block."""

    deflated: bytes
    uncompressed_size: int
    crc32: int

    @classmethod
    def from_bytes(cls, content: bytes, *, high_compression: bool = False) -> Self:
        """Compress `content`. `high_compression` is three times slower, and helps only with long repeated sequences."""
        compressor = isal_zlib.compressobj(3 if high_compression else 1, isal_zlib.DEFLATED, RAW_DEFLATE_WBITS)
        # A sync flush ends on a byte boundary and leaves the stream open for the next chunk.
        buffers = compressor.compress(content), compressor.flush(isal_zlib.Z_SYNC_FLUSH)
        # Unlike `+`, `join` always copies.
        # The compressor's buffers are shrunk in place, and fragment the heap if kept.
        return cls(b"".join(buffers), len(content), isal_zlib.crc32(content))

    @property
    def memory_size(self) -> int:
        """The compressed size in bytes."""
        return len(self.deflated)

    def decompress(self) -> bytes:
        """Return the uncompressed bytes."""
        return isal_zlib.decompressobj(RAW_DEFLATE_WBITS).decompress(self.deflated)
