"""Hadoop's own framing for Snappy and LZ4, which has no magic and no checksum.

    block = decoded length  { chunk length, raw Snappy or LZ4 }      Lengths are 32 bits, big-endian.
"""

from abc import abstractmethod
from collections.abc import Iterator

from fastsplit.codecs.codec import CompressionCodec
from fastsplit.codecs.input import CompressedInput

_LONGEST_CHUNK = 64 << 20  # 256 times Hadoop's default buffer. Text read as a length is always more.


class _HadoopBlockCodec(CompressionCodec):
    @abstractmethod
    def _decode_chunk(self, chunk: bytes, most: int) -> bytes | None:
        """The decoded chunk, or None if it would be longer than `most`."""

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        while input.peek(1):
            left = int.from_bytes(input.read_exactly(4))
            while left:
                length = int.from_bytes(input.read_exactly(4))
                decoded = None
                if 0 < length <= _LONGEST_CHUNK:
                    decoded = self._decode_chunk(input.read_exactly(length), min(left, _LONGEST_CHUNK))
                if decoded is None:
                    raise input.corrupt(f"the data is damaged, or is not {self.name} as its name says")
                left -= len(decoded)
                yield decoded


class HadoopSnappyCodec(_HadoopBlockCodec):
    name = "hadoop-snappy"
    suffixes = (".snappy",)

    def _decode_chunk(self, chunk: bytes, most: int) -> bytes | None:
        from cramjam import snappy

        return bytes(snappy.decompress_raw(chunk)) if snappy.decompress_raw_len(chunk) <= most else None


class HadoopLz4Codec(_HadoopBlockCodec):
    name = "hadoop-lz4"
    suffixes = (".lz4",)

    def _decode_chunk(self, chunk: bytes, most: int) -> bytes | None:
        from lz4 import block

        return bytes(block.decompress(chunk, uncompressed_size=min(most, 255 * len(chunk))))
