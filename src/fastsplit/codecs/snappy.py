"""Snappy's framing format: chunks of a type byte, a 24-bit length, and at most 64 KiB of content."""

from collections.abc import Iterator

from fastsplit.codecs.codec import CompressionCodec
from fastsplit.codecs.input import CompressedInput

_MAGIC = b"\xff\x06\0\0sNaPpY"


class SnappyCodec(CompressionCodec):
    name = "snappy"
    suffixes = (".sz",)
    magics = (_MAGIC,)

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        import cramjam

        if input.read_exactly(len(_MAGIC)) != _MAGIC:
            raise input.corrupt("the file is not in Snappy's framing format")
        while header := input.peek(4):
            chunk = input.read_exactly(4 + int.from_bytes(header[1:], "little"))
            if not 0x80 <= header[0] < 0xFF:  # Those are padding, and may be longer than the library allows.
                yield bytes(cramjam.snappy.decompress(_MAGIC + chunk))
            elif _is_data(bytes([header[0] & 0x7F]) + chunk[1:]):  # No checksum covers the type byte.
                raise input.corrupt("the type of the Snappy chunk that ends here is damaged")


def _is_data(chunk: bytes) -> bool:
    """Whether the chunk has content, under a checksum that holds."""
    import cramjam

    try:
        return len(cramjam.snappy.decompress(_MAGIC + chunk)) > 0
    except cramjam.DecompressionError:
        return False
